//! Where a queue's batches are computed.

use super::custom::{Custom, CustomBackend};
use super::job::Job;
use crate::trie::Trie;
use crate::{Pool, Result};

/// Where a queue's batches are computed. The first two give the same values, bit for bit.
#[derive(Debug)]
#[non_exhaustive]
pub enum Backend {
    /// On the worker, which answers each request as soon as it is done.
    Sequential,
    /// On threads of the queue's own, which share out each batch.
    Parallel {
        /// Their number.
        n_threads: usize,
    },
    /// By the host's code, such as a sparse product on a device.
    Custom(Box<dyn CustomBackend>),
}

/// A [`Backend`] with what it needs to run.
pub(super) enum Engine {
    Sequential,
    Parallel(Pool),
    Custom(Custom),
}

impl Engine {
    pub(super) fn new(backend: Backend) -> Result<Self> {
        Ok(match backend {
            Backend::Sequential => Self::Sequential,
            Backend::Parallel { n_threads } => Self::Parallel(Pool::new(n_threads)?),
            Backend::Custom(backend) => Self::Custom(Custom::new(backend)),
        })
    }

    /// Answers every job, in order and on this thread.
    pub(super) fn run(&mut self, trie: &Trie, batch: &mut Vec<Job>) {
        let compute = |job: &mut Job| {
            job.attempt(|input, reduction, values| trie.reduce_in_place(input, reduction, values));
        };
        match self {
            Self::Sequential => batch.drain(..).for_each(|mut job| {
                compute(&mut job);
                job.answer();
            }),
            Self::Parallel(pool) => Pool::for_each(Some(pool), batch, |(_, job)| compute(job)),
            Self::Custom(custom) => custom.compute(trie, batch),
        }
        batch.drain(..).for_each(Job::answer);
    }
}
