//! Allocation that reports a lack of memory instead of aborting the host.

use std::alloc::Layout;

use std::mem::MaybeUninit;

use triomphe::Arc;

pub(crate) use crate::error::try_write;
use crate::error::{Error, Result, Untold};

pub(crate) trait TryGrow<T> {
    /// Empties the vector and makes room for `capacity` items.
    fn try_reset(&mut self, capacity: usize) -> Result<()>;

    fn try_resize(&mut self, len: usize, filler: T) -> Result<()>
    where
        T: Clone;

    /// `try_reserve` for an array that has to stay flat, and must not pause a step to be moved.
    fn try_grow(&mut self, n_more: usize) -> Result<()>;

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
    fn try_grow(&mut self, n_more: usize) -> Result<()> {
        Ok(self.try_reserve(room_to_ask(self, self.capacity(), n_more))?)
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

/// glibc may copy a block that grows to under 32 MiB, but remaps a larger one. So an array that takes
/// long to copy goes there at once; pages cost nothing until they are written.
#[inline]
pub(crate) fn room_to_ask<T>(items: &[T], capacity: usize, n_more: usize) -> usize {
    const QUICK_TO_COPY: usize = 1 << 19;
    const REMAPPED: usize = 32 << 20;
    match capacity - items.len() < n_more && size_of_val(items) >= QUICK_TO_COPY {
        true => n_more.max((REMAPPED / size_of::<T>()).saturating_sub(items.len())),
        false => n_more,
    }
}

// Out of line, since constructors and clones make dozens of copies each.
#[inline(never)]
pub(crate) fn try_to_vec<T: Clone>(items: &[T]) -> Result<Vec<T>> {
    let mut copy = Vec::new();
    copy.try_reserve_exact(items.len())?;
    copy.extend_from_slice(items);
    Ok(copy)
}

/// A copy with room for `capacity` bytes, which is at least its length.
#[inline(never)]
pub(crate) fn try_to_string(text: &str, capacity: usize) -> Result<String> {
    let mut copy = String::new();
    copy.try_reserve_exact(capacity)?;
    copy.push_str(text);
    Ok(copy)
}

#[allow(unsafe_code, reason = "`Box::try_new_uninit` is not stable")]
pub(crate) fn try_room_for<T>() -> Result<Box<MaybeUninit<T>>> {
    if size_of::<T>() == 0 {
        return Ok(Box::new_uninit());
    }
    // SAFETY: the size is not 0, and a box may own the global allocator's memory of its layout.
    unsafe {
        let room = std::alloc::alloc(Layout::new::<T>());
        let boxed = (!room.is_null()).then(|| Box::from_raw(room.cast()));
        boxed.ok_or(Error::OUT_OF_MEMORY)
    }
}

pub(crate) fn try_box<T>(value: T) -> Result<Box<T>> {
    Ok(Box::write(try_room_for()?, value))
}

/// An array that is too large to pass through the stack.
pub(crate) fn try_page<T: Clone, const N: usize>(filler: T) -> Result<Box<[T; N]>> {
    let mut items = Vec::new();
    items.try_reserve_exact(N)?;
    items.resize(N, filler);
    items.try_into().map_err(|_| Error::OUT_OF_MEMORY)
}

impl Error {
    /// As a callback's failure. A box of nothing needs no memory.
    pub(crate) fn boxed(self) -> Box<dyn std::error::Error> {
        match try_box(self) {
            Ok(error) => error,
            Err(_) => Box::new(Untold),
        }
    }
}

/// The standard library's `Arc` has no stable way to do this.
pub(crate) fn try_arc<T>(value: T) -> Result<Arc<T>> {
    Arc::try_new(value).map_err(|_| Error::OUT_OF_MEMORY)
}
