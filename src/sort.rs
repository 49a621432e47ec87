//! Sorting in little code. The standard library's sort adds about 6 KB for each type and order, so
//! it is kept for lists that are long or on every token's path.

use std::cmp::Ordering;

pub(crate) trait SortCompactly<T> {
    /// `sort_unstable_by`, as a heapsort.
    fn sort_compactly_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    fn sort_compactly(&mut self)
    where
        T: Ord,
    {
        self.sort_compactly_by(T::cmp);
    }
}

impl<T> SortCompactly<T> for [T] {
    #[inline(never)]
    fn sort_compactly_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        let len = self.len();
        // The first steps build the heap, and each later one moves its largest item behind it.
        for step in (0..len + len / 2).rev() {
            if step < len {
                self.swap(0, step);
            }
            let (heap, mut parent) = (&mut self[..step.min(len)], step.saturating_sub(len));
            while let Some(children @ [first, ..]) = heap.get(2 * parent + 1..) {
                let is_second = children.get(1).is_some_and(|it| compare(first, it).is_lt());
                let child = 2 * parent + 1 + usize::from(is_second);
                if compare(&heap[parent], &heap[child]).is_ge() {
                    break;
                }
                heap.swap(parent, child);
                parent = child;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_short_list_is_sorted_as_by_the_standard_library() {
        for len in 0..=6_u32 {
            for digits in 0..len.pow(len) {
                let mut ours: Vec<_> = (0..len).map(|i| digits / len.pow(i) % len).collect();
                let mut expected = ours.clone();
                expected.sort_unstable();
                ours.sort_compactly();
                assert_eq!(ours, expected);
            }
        }
    }
}
