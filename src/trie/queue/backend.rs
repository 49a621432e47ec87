//! Where a queue's batches are computed.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::NodeValues;
use crate::trie::{Input, Reduction, Trie};
use crate::{Error, ErrorKind, Pool, Result};

/// Where a queue's batches are computed. These give the same values, bit for bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// On the worker, which answers each request as soon as it is done.
    Sequential,
    /// On threads of the queue's own, which share out each batch.
    Parallel {
        /// Their number.
        n_threads: usize,
    },
}

type Callback = Box<dyn FnOnce(Result<NodeValues>) + Send>;

/// A request inside the queue.
pub(super) struct Job {
    /// At first the row, where the leaves' values will be.
    values: Result<NodeValues>,
    input: Input,
    reduction: Reduction,
    callback: Callback,
}

impl Job {
    pub(super) fn new(
        values: NodeValues,
        input: Input,
        reduction: Reduction,
        callback: Callback,
    ) -> Self {
        Self {
            values: Ok(values),
            input,
            reduction,
            callback,
        }
    }

    fn compute(&mut self, trie: &Trie) {
        let Ok(values) = &mut self.values else { return };
        let reduce = AssertUnwindSafe(|| trie.reduce_in_place(self.input, self.reduction, values));
        let panicked = |_| {
            Err(Error::new(
                ErrorKind::Internal,
                "a bug in logitkit: a panic",
            ))
        };
        if let Err(error) = catch_unwind(reduce).unwrap_or_else(panicked) {
            self.values = Err(error);
        }
    }

    fn answer(self) {
        // One callback's panic must not cost the other requests their answers.
        let _ = catch_unwind(AssertUnwindSafe(|| (self.callback)(self.values)));
    }
}

/// A [`Backend`] with what it needs to run.
pub(super) enum Engine {
    Sequential,
    Parallel(Pool),
}

impl Engine {
    pub(super) fn new(backend: Backend) -> Result<Self> {
        Ok(match backend {
            Backend::Sequential => Self::Sequential,
            Backend::Parallel { n_threads } => Self::Parallel(Pool::new(n_threads)?),
        })
    }

    /// Answers every job, in order and on this thread.
    pub(super) fn run(&self, trie: &Trie, batch: &mut Vec<Job>) {
        match self {
            Self::Sequential => batch.drain(..).for_each(|mut job| {
                job.compute(trie);
                job.answer();
            }),
            Self::Parallel(pool) => {
                Pool::for_each(Some(pool), batch, |(_, job)| job.compute(trie));
                batch.drain(..).for_each(Job::answer);
            }
        }
    }
}
