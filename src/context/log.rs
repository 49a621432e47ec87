//! A list that grows a page at a time, so that no step pauses to move it.

use std::ops::{Index, IndexMut};

use crate::Result;
use crate::memory::TryGrow;
use crate::simd::prefetch_all;

const PAGE: usize = 4096;

#[derive(Debug, Default)]
pub(crate) struct Log<T> {
    /// Only the first may have less room than `PAGE`, as most replies need.
    pages: Vec<Vec<T>>,
    len: usize,
    capacity: usize,
}

impl<T: Copy + Default> Log<T> {
    pub(crate) fn try_clone(&self) -> Result<Self> {
        let mut copy = Self::default();
        copy.reserve(self.len)?;
        for (own, page) in copy.pages.iter_mut().zip(&self.pages) {
            own.extend_from_slice(page);
        }
        let len = self.len;
        Ok(Self { len, ..copy })
    }

    #[inline]
    pub(crate) fn reserve(&mut self, n_more: usize) -> Result<()> {
        while self.capacity - self.len < n_more {
            self.grow()?;
        }
        Ok(())
    }

    #[cold]
    fn grow(&mut self) -> Result<()> {
        if self.pages.len() == self.capacity / PAGE {
            self.pages.try_push(Vec::new())?;
        }
        let (index, len) = (self.capacity / PAGE, (2 * self.capacity).clamp(32, PAGE));
        let page = &mut self.pages[index];
        page.try_reserve_exact(len - page.len())?;
        self.capacity = index * PAGE + len;
        Ok(())
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Asks for what `prefetch_end` reads.
    #[inline(always)]
    pub(crate) fn prefetch_page(&self) {
        prefetch_all(self.pages.as_ptr().wrapping_add(self.len / PAGE));
    }

    /// Asks for the place of the last item, which the next one follows.
    #[inline(always)]
    pub(crate) fn prefetch_end(&self) {
        if let Some(page) = self.pages.get(self.len / PAGE) {
            prefetch_all(page.as_ptr_range().end.wrapping_sub(1).cast::<[T; 2]>());
        }
    }

    /// There is room for it.
    pub(crate) fn push(&mut self, item: T) {
        self.pages[self.len / PAGE].push(item);
        self.len += 1;
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        for index in len / PAGE..self.len.div_ceil(PAGE) {
            self.pages[index].truncate(len.saturating_sub(index * PAGE));
        }
        self.len = self.len.min(len);
    }

    /// The last of the first `len` items, or the default.
    pub(crate) fn after(&self, len: usize) -> T {
        len.checked_sub(1)
            .map_or_else(T::default, |last| self[last])
    }

    pub(crate) fn last(&self) -> T {
        self.after(self.len)
    }

    /// How many items come before the first that fails the test. None after that one passes it.
    pub(crate) fn partition_point(&self, passes: impl Fn(&T) -> bool) -> usize {
        let (mut low, mut high) = (0, self.len);
        while low < high {
            let middle = low.midpoint(high);
            match passes(&self[middle]) {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        low
    }
}

impl<T> Index<usize> for Log<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self.pages[index / PAGE][index % PAGE]
    }
}

impl<T> IndexMut<usize> for Log<T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.pages[index / PAGE][index % PAGE]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_goes_on_from_the_middle_of_a_page() {
        let mut log = Log::default();
        log.reserve(3 * PAGE).unwrap();
        (0..3 * PAGE).for_each(|item| log.push(item));
        log.truncate(PAGE + 5);
        let mut copy = log.try_clone().unwrap();
        copy.reserve(PAGE).unwrap();
        (PAGE + 5..2 * PAGE + 5).for_each(|item| copy.push(item));
        assert_eq!((log.last(), copy.last()), (PAGE + 4, 2 * PAGE + 4));
        assert_eq!(copy.partition_point(|&item| item < 5000), 5000);
    }
}
