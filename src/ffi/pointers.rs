//! The caller's pointers, checked for all that can be checked: NULL, alignment and overflow.
//!
//! Each `unsafe fn` here needs its pointer to meet the contract in the parent module.

use std::alloc::Layout;
use std::fmt::Display;
use std::ops::Range;

use crate::Result;
use crate::error::{ensure, failure, invalid};
use crate::memory::try_room_for;

/// The addresses of `len` items at `pointer`. NULL is fine for none.
pub(super) fn span<T>(name: impl Display, pointer: *const T, len: usize) -> Result<Range<usize>> {
    let start = pointer.addr();
    if len == 0 {
        return Ok(start..start);
    }
    ensure!(!pointer.is_null(), "{name} is NULL");
    let alignment = align_of::<T>();
    ensure!(
        pointer.is_aligned(),
        "{name} ({pointer:p}) is not aligned to {alignment} bytes"
    );
    let end = Layout::array::<T>(len)
        .ok()
        .and_then(|layout| start.checked_add(layout.size()));
    Ok(start..end.ok_or_else(|| invalid!("{name}: {len} items do not fit in memory"))?)
}

pub(super) fn product(name: &str, a: usize, b: usize) -> Result<usize> {
    a.checked_mul(b)
        .ok_or_else(|| invalid!("{name}: {a} times {b} items do not fit in memory"))
}

pub(super) fn check_capacity(name: &str, capacity: usize, needed: usize) -> Result<()> {
    if capacity >= needed {
        return Ok(());
    }
    Err(failure!(
        BufferTooSmall,
        "{name} is {capacity}, but {needed} is needed"
    ))
}

pub(super) unsafe fn slice<'a, T>(
    name: impl Display,
    pointer: *const T,
    len: usize,
) -> Result<&'a [T]> {
    if span(name, pointer, len)?.is_empty() {
        return Ok(&[]);
    }
    // SAFETY: `span` checked the pointer and the size; the caller vouches for the memory.
    Ok(unsafe { std::slice::from_raw_parts(pointer, len) })
}

pub(super) unsafe fn slice_mut<'a, T>(
    name: &str,
    pointer: *mut T,
    len: usize,
) -> Result<&'a mut [T]> {
    if span(name, pointer, len)?.is_empty() {
        return Ok(&mut []);
    }
    // SAFETY: as in `slice`; the caller lends the memory to this call alone.
    Ok(unsafe { std::slice::from_raw_parts_mut(pointer, len) })
}

pub(super) unsafe fn optional_slice<'a, T>(
    name: &str,
    pointer: *const T,
    len: usize,
) -> Result<Option<&'a [T]>> {
    // SAFETY: the caller's contract.
    (!pointer.is_null())
        .then(|| unsafe { slice(name, pointer, len) })
        .transpose()
}

pub(super) unsafe fn reference<'a, T>(name: &str, pointer: *const T) -> Result<&'a T> {
    // SAFETY: the caller's contract.
    Ok(&unsafe { slice(name, pointer, 1) }?[0])
}

pub(super) unsafe fn optional<'a, T>(name: &str, pointer: *const T) -> Result<Option<&'a T>> {
    // SAFETY: the caller's contract.
    Ok(unsafe { optional_slice(name, pointer, 1) }?.map(|items| &items[0]))
}

pub(super) unsafe fn exclusive<'a, T>(name: &str, pointer: *mut T) -> Result<&'a mut T> {
    // SAFETY: the caller's contract; the type's thread rule makes this the only use.
    Ok(&mut unsafe { slice_mut(name, pointer, 1) }?[0])
}

/// Writes a list whose length the caller cannot know. `count` is set even if it does not fit.
pub(super) unsafe fn write_list<T: Copy>(
    name: &str,
    items: &[T],
    pointer: *mut T,
    capacity: usize,
    count: &Output<usize>,
) -> Result<()> {
    // SAFETY: the caller's contract.
    let output = unsafe { Output::array(name, pointer, capacity) }?;
    count.set(items.len());
    check_capacity("capacity", capacity, items.len())?;
    output.write(0, items);
    Ok(())
}

/// Memory for results. It is checked before a call does any work and written after, and is never
/// borrowed, so it may be uninitialised.
pub(super) struct Output<T> {
    pointer: *mut T,
    len: usize,
}

impl<T: Copy> Output<T> {
    pub(super) unsafe fn array(name: &str, pointer: *mut T, len: usize) -> Result<Self> {
        span(name, pointer, len)?;
        Ok(Self { pointer, len })
    }

    pub(super) unsafe fn one(name: &str, pointer: *mut T) -> Result<Self> {
        // SAFETY: the caller's contract.
        unsafe { Self::array(name, pointer, 1) }
    }

    /// Discards what is written if `pointer` is NULL.
    pub(super) unsafe fn optional(name: &str, pointer: *mut T, len: usize) -> Result<Self> {
        // SAFETY: the caller's contract.
        unsafe { Self::array(name, pointer, if pointer.is_null() { 0 } else { len }) }
    }

    pub(super) fn write(&self, start: usize, values: &[T]) {
        if self.pointer.is_null() || values.is_empty() {
            return;
        }
        assert!(start + values.len() <= self.len, "an output was overrun");
        // SAFETY: the range is within what the constructor's caller vouched for.
        unsafe {
            self.pointer
                .add(start)
                .copy_from(values.as_ptr(), values.len())
        }
    }

    pub(super) fn set(&self, value: T) {
        self.write(0, &[value]);
    }
}

/// Makes a handle and stores it at `out`, which is left alone on failure.
pub(super) unsafe fn create<T>(
    name: &str,
    out: *mut *mut T,
    make: impl FnOnce() -> Result<T>,
) -> Result<()> {
    // SAFETY: the caller's contract.
    let out = unsafe { Output::one(name, out) }?;
    // First, because `make` may do what cannot be undone.
    let room = try_room_for()?;
    out.set(Box::into_raw(Box::write(room, make()?)));
    Ok(())
}

pub(super) unsafe fn free<T>(handle: *mut T) {
    super::guard::guard(|| {
        if !handle.is_null() {
            // SAFETY: `create` made it, and the caller gives it up.
            drop(unsafe { Box::from_raw(handle) });
        }
        Ok(())
    });
}
