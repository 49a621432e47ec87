//! Threads that share out the rows of a batch.

use std::thread::{Builder, JoinHandle};

use rayon::prelude::*;

use crate::error::ensure;
use crate::{Error, ErrorKind, Result};

/// The most threads that a [`Pool`] may have.
pub const MAX_THREADS: usize = 1024;

/// Worker threads for batch calls. Results do not depend on their number.
#[derive(Debug)]
pub struct Pool {
    // Dropped in this order: the threads are told to stop, and then waited for.
    workers: rayon::ThreadPool,
    _threads: JoinOnDrop,
}

/// Rayon leaves its threads to end in their own time, when the host may have unloaded their code.
#[derive(Debug, Default)]
struct JoinOnDrop(Vec<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        for thread in self.0.drain(..) {
            let _ = thread.join();
        }
    }
}

impl Pool {
    /// Starts `n_threads` threads, which end when the pool is dropped.
    pub fn new(n_threads: usize) -> Result<Self> {
        ensure!(
            (1..=MAX_THREADS).contains(&n_threads),
            "n_threads is {n_threads}; it must be in [1, {MAX_THREADS}]"
        );
        let mut threads = JoinOnDrop::default();
        let workers = rayon::ThreadPoolBuilder::new()
            .num_threads(n_threads)
            .spawn_handler(|worker| {
                let builder = Builder::new().name(format!("logitkit-{}", worker.index()));
                threads.0.push(builder.spawn(|| worker.run())?);
                Ok(())
            })
            .build()
            .map_err(|cause| {
                let message = format!("cannot start {n_threads} threads: {cause}");
                Error::new(ErrorKind::OutOfMemory, message)
            })?;
        Ok(Self {
            workers,
            _threads: threads,
        })
    }

    /// The pool's threads, if there is a pool and more than one item to share out.
    pub(crate) fn workers(pool: Option<&Self>, n_items: usize) -> Option<&rayon::ThreadPool> {
        pool.filter(|_| n_items > 1).map(|pool| &pool.workers)
    }

    pub(crate) fn for_each<T: Send>(
        pool: Option<&Self>,
        items: &mut [T],
        work: impl Fn((usize, &mut T)) + Send + Sync,
    ) {
        match Self::workers(pool, items.len()) {
            Some(workers) => workers.install(|| items.par_iter_mut().enumerate().for_each(work)),
            None => items.iter_mut().enumerate().for_each(work),
        }
    }
}
