//! Threads and their own data, from the standard library.

use std::cell::OnceCell;
use std::ffi::{CStr, c_char};
use std::thread::{Builder, JoinHandle};

use super::Local;
use crate::error::failure;
use crate::{Error, Result};

thread_local!(static LOCAL: OnceCell<Local> = const { OnceCell::new() });

pub(crate) fn with_local<R>(work: impl FnOnce(&Local) -> R) -> Result<R> {
    let result = LOCAL.try_with(|local| work(local.get_or_init(Local::new)));
    result.map_err(|_| Error::OUT_OF_MEMORY)
}

pub(crate) fn last_message() -> *const c_char {
    with_local(|local| local.message.as_ptr().cast_const().cast()).unwrap_or(c"".as_ptr())
}

pub(crate) fn is_queue_worker() -> bool {
    with_local(|local| local.is_queue_worker) == Ok(true)
}

#[derive(Debug)]
pub(crate) struct Thread(JoinHandle<()>);

impl Thread {
    pub(crate) fn spawn<F>(name: &'static CStr, local: Local, work: F) -> Result<Self>
    where
        F: FnOnce() + Send + 'static,
    {
        let builder = Builder::new().name(name.to_string_lossy().into());
        let started = builder.spawn(|| {
            LOCAL.with(|own| _ = own.set(local));
            work();
        });
        let refusal = |cause| failure!(OutOfMemory, "cannot start a thread: {cause}");
        started.map(Self).map_err(refusal)
    }

    pub(crate) fn join(self) {
        let _ = self.0.join();
    }
}
