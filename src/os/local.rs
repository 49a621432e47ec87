//! What a thread keeps between calls.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};

use super::hot;
use crate::memory::TryGrow;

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

    hot!(
        "sum",
        pub(super) fn take(&self, kind: TypeId) -> Option<Box<dyn Any + Send>> {
            let mut scratch = self.scratch.borrow_mut();
            let place = scratch.iter().rposition(|value| value.0 == kind)?;
            Some(scratch.swap_remove(place).1)
        }
    );

    hot!(
        "mass",
        /// Without room for it, the value is dropped, which only costs the next call time.
        pub(super) fn keep(&self, kind: TypeId, value: Box<dyn Any + Send>) {
            let _ = self.scratch.borrow_mut().try_push((kind, value));
        }
    );
}
