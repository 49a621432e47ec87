//! The thread that empties a queue.

use std::cell::Cell;
use std::sync::{Arc, PoisonError};
use std::thread::{Builder, JoinHandle};

use super::backend::Engine;
use super::job::Job;
use super::{Shared, State, lock};
use crate::memory::TryGrow;
use crate::{Error, ErrorKind, Result};

thread_local!(static IS_WORKER: Cell<bool> = const { Cell::new(false) });

/// Whether this is a callback, where waiting for a worker could be waiting for itself.
pub(super) fn is_this_thread() -> bool {
    IS_WORKER.get()
}

pub(super) fn start(shared: Arc<Shared>, mut engine: Engine) -> Result<JoinHandle<()>> {
    let mut batch = Vec::new();
    batch.try_reset(shared.capacity)?;
    let work = move || {
        IS_WORKER.set(true);
        while take_batch(&shared, &mut batch) {
            engine.run(&shared.trie, &mut batch);
        }
    };
    let builder = Builder::new().name("logitkit-queue".to_owned());
    builder.spawn(work).map_err(|cause| {
        Error::new(
            ErrorKind::OutOfMemory,
            format!("cannot start the queue's thread: {cause}"),
        )
    })
}

/// Waits for requests and takes them all. False once the queue is closed and empty.
fn take_batch(shared: &Shared, batch: &mut Vec<Job>) -> bool {
    let is_idle = |state: &mut State| state.waiting.is_empty() && !state.is_closed;
    let state = shared.has_news.wait_while(lock(&shared.state), is_idle);
    let mut state = state.unwrap_or_else(PoisonError::into_inner);
    if state.waiting.is_empty() {
        return false;
    }
    std::mem::swap(&mut state.waiting, batch);
    state.n_taken += batch.len() as u64;
    state.n_batches += 1;
    true
}
