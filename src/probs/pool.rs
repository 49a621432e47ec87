//! Threads that share out the rows of a batch.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use crate::Result;
use crate::error::ensure;
use crate::os::Workers;

/// The most threads that a [`Pool`] may have.
pub const MAX_THREADS: usize = 1024;

/// Worker threads for batch calls. Results do not depend on their number.
///
/// A batch runs on as many threads at once as the pool has, and the calling thread is one of them.
pub struct Pool(Workers);

impl Pool {
    /// Starts `n_threads` threads, which end when the pool is dropped.
    pub fn new(n_threads: usize) -> Result<Self> {
        ensure!(
            (1..=MAX_THREADS).contains(&n_threads),
            "n_threads is {n_threads}; it must be in [1, {MAX_THREADS}]"
        );
        Workers::new(n_threads).map(Self)
    }

    /// How many items to hand out at once: few enough that the threads end together.
    pub(crate) fn part_len(pool: Option<&Self>, n_items: usize) -> usize {
        const PARTS_PER_THREAD: usize = 16;
        (n_items / pool.map_or(1, |pool| pool.0.len() * PARTS_PER_THREAD)).max(1)
    }

    /// Each thread takes the next part until none is left.
    pub(crate) fn share<I: ExactSizeIterator + Send>(
        pool: Option<&Self>,
        parts: I,
        work: &(dyn Fn(I::Item) + Sync),
    ) {
        let n_threads = pool.map_or(1, |pool| pool.0.len().min(parts.len()));
        let Some(pool) = pool.filter(|_| n_threads > 1) else {
            return parts.for_each(work);
        };
        let parts = Mutex::new(parts);
        let next = || parts.lock().unwrap_or_else(PoisonError::into_inner).next();
        let take_parts = || std::iter::from_fn(next).for_each(work);
        pool.0.run(n_threads - 1, &take_parts);
    }

    pub(crate) fn for_each<T: Send>(
        pool: Option<&Self>,
        items: &mut [T],
        work: impl Fn((usize, &mut T)) + Sync,
    ) {
        let len = Self::part_len(pool, items.len());
        Self::share(pool, items.chunks_mut(len).enumerate(), &|(i, part)| {
            (i * len..).zip(part).for_each(&work)
        });
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.0.len()).finish()
    }
}
