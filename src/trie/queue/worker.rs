//! The thread that empties a queue.

use std::sync::PoisonError;

use triomphe::Arc;

use super::backend::Engine;
use super::job::Job;
use super::{Shared, State, lock};
use crate::Result;
use crate::error::caught;
use crate::memory::TryGrow;
use crate::os::{Local, Thread};

pub(super) fn start(shared: Arc<Shared>, mut engine: Engine) -> Result<Thread> {
    let mut batch = Vec::new();
    batch.try_reset(shared.capacity)?;
    Thread::spawn(c"logitkit-queue", Local::of_queue_worker(), move || {
        // The host's backend may panic as it is dropped.
        let _ = caught(move || {
            while take_batch(&shared, &mut batch) {
                engine.run(&shared.trie, &mut batch);
            }
            Ok(())
        });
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
