//! What a thread keeps between calls.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};

use super::with_local;
use crate::Result;
use crate::memory::{TryGrow, try_box};

pub(crate) const MESSAGE_CAPACITY: usize = 512;

pub(crate) struct Local {
    /// The C ABI's last error. A plain array, so that reporting needs no more memory.
    pub(crate) message: Cell<[u8; MESSAGE_CAPACITY]>,
    pub(super) is_queue_worker: bool,
    /// The values that are not lent out.
    scratch: RefCell<Vec<(TypeId, Box<dyn Any + Send>)>>,
}

impl Local {
    pub(crate) fn new() -> Self {
        Self {
            message: Cell::new([0; MESSAGE_CAPACITY]),
            is_queue_worker: false,
            scratch: RefCell::default(),
        }
    }

    pub(crate) fn of_queue_worker() -> Self {
        Self {
            is_queue_worker: true,
            ..Self::new()
        }
    }

    fn take(&self, kind: TypeId) -> Option<Box<dyn Any + Send>> {
        let mut scratch = self.scratch.borrow_mut();
        let place = scratch.iter().rposition(|value| value.0 == kind)?;
        Some(scratch.swap_remove(place).1)
    }

    /// Without room for it, the value is dropped, which only costs the next call time.
    fn keep(&self, kind: TypeId, value: Box<dyn Any + Send>) {
        let _ = self.scratch.borrow_mut().try_push((kind, value));
    }
}

/// Lends this thread's scratch value of a type, as its last user left it. A nested call gets another.
pub(crate) fn with_scratch<T: Default + Send + 'static, R>(
    work: impl FnOnce(&mut T) -> Result<R>,
) -> Result<R> {
    let kind = TypeId::of::<T>();
    with_local(|local| {
        let mut value = local.take(kind).map_or_else(fresh::<T>, Ok)?;
        let result = work(value.downcast_mut().expect("it is kept under its type"));
        local.keep(kind, value);
        result
    })?
}

#[cold]
fn fresh<T: Default + Send + 'static>() -> Result<Box<dyn Any + Send>> {
    Ok(try_box(T::default())?)
}
