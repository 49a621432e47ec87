//! Working memory that a thread keeps for its next call.

use std::any::{Any, TypeId};

use super::with_local;
use crate::Result;
use crate::memory::try_box;

/// Lends this thread's scratch value of a type, as its last user left it. A nested call gets another.
#[inline(always)]
pub(crate) fn with_scratch<T: Default + Send + 'static, R>(
    work: impl FnOnce(&mut T) -> Result<R>,
) -> Result<R> {
    let kind = TypeId::of::<T>();
    with_local(
        #[inline(always)]
        |local| {
            let mut value = local.take(kind).map_or_else(fresh::<T>, Ok)?;
            // SAFETY: it is kept under its type. `downcast_mut` would ask again, by a cold call.
            let result = work(unsafe { &mut *(&raw mut *value).cast::<T>() });
            local.keep(kind, value);
            result
        },
    )?
}

#[cold]
fn fresh<T: Default + Send + 'static>() -> Result<Box<dyn Any + Send>> {
    Ok(try_box(T::default())?)
}
