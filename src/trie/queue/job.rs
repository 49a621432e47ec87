//! A request inside the queue.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::NodeValues;
use crate::Result;
use crate::error::caught;
use crate::trie::{Input, Reduction};

pub(super) struct Job {
    /// At first the row, where the leaves' values will be.
    pub(super) values: Result<NodeValues>,
    pub(super) input: Input,
    pub(super) reduction: Reduction,
    pub(super) callback: Box<dyn FnOnce(Result<NodeValues>) + Send>,
}

impl Job {
    /// A failure becomes the job's answer.
    pub(super) fn attempt(
        &mut self,
        work: impl FnOnce(Input, Reduction, &mut [f32]) -> Result<()>,
    ) {
        let Ok(values) = &mut self.values else { return };
        if let Err(error) = caught(|| work(self.input, self.reduction, values)) {
            self.values = Err(error);
        }
    }

    pub(super) fn answer(self) {
        // One callback's panic must not cost the other requests their answers.
        let _ = catch_unwind(AssertUnwindSafe(|| (self.callback)(self.values)));
    }
}
