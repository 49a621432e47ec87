//! Growth that reports a lack of memory instead of aborting the host, and per-thread scratch.

use std::cell::Cell;
use std::thread::LocalKey;

use crate::Result;

pub(crate) trait TryGrow<T> {
    /// Empties the vector and makes room for `capacity` items.
    fn try_reset(&mut self, capacity: usize) -> Result<()>;

    fn try_resize(&mut self, len: usize, filler: T) -> Result<()>
    where
        T: Clone;

    fn try_push(&mut self, item: T) -> Result<()>;

    fn try_extend(&mut self, items: &[T]) -> Result<()>
    where
        T: Clone;
}

impl<T> TryGrow<T> for Vec<T> {
    #[inline]
    fn try_reset(&mut self, capacity: usize) -> Result<()> {
        self.clear();
        Ok(self.try_reserve(capacity)?)
    }

    #[inline]
    fn try_resize(&mut self, len: usize, filler: T) -> Result<()>
    where
        T: Clone,
    {
        self.try_reserve(len.saturating_sub(self.len()))?;
        self.resize(len, filler);
        Ok(())
    }

    #[inline]
    fn try_push(&mut self, item: T) -> Result<()> {
        self.try_reserve(1)?;
        self.push(item);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, items: &[T]) -> Result<()>
    where
        T: Clone,
    {
        self.try_reserve(items.len())?;
        self.extend_from_slice(items);
        Ok(())
    }
}

pub(crate) fn try_to_vec<T: Clone>(items: &[T]) -> Result<Vec<T>> {
    let mut copy = Vec::new();
    copy.try_extend(items)?;
    Ok(copy)
}

/// A copy with room for `capacity` bytes, which is at least its length.
pub(crate) fn try_to_string(text: &str, capacity: usize) -> Result<String> {
    let mut copy = String::new();
    copy.try_reserve_exact(capacity)?;
    copy.push_str(text);
    Ok(copy)
}

/// Lends this thread's scratch value. A nested call, or one made while the thread shuts down,
/// gets a fresh value.
pub(crate) fn with_scratch<T: Default, R>(
    scratch: &'static LocalKey<Cell<T>>,
    work: impl FnOnce(&mut T) -> R,
) -> R {
    let mut value = scratch.try_with(Cell::take).unwrap_or_default();
    let result = work(&mut value);
    let _ = scratch.try_with(|cell| cell.set(value));
    result
}
