//! A backend that the host supplies.

use std::fmt::{Debug, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};

use ndarray::ArrayView2;

use super::job::Job;
use crate::Result;
use crate::error::failure;
use crate::memory::TryGrow;
use crate::trie::input::weigh_in_place;
use crate::trie::{Reduction, Trie};

/// The host's way to reduce a queue's batches.
pub trait CustomBackend: Debug + Send {
    /// Writes every node's value for each row. It runs on the worker, once for a batch's sums and
    /// once for its maxima, if it has any. An error or a panic fails those requests with
    /// [`ErrorKind::BackendFailed`](crate::ErrorKind::BackendFailed), and the queue goes on.
    fn reduce(&mut self, batch: Batch<'_>) -> Result<(), Box<dyn std::error::Error>>;
}

/// The work for a [`CustomBackend`]. Bad requests have been taken out, and logits have become
/// probabilities.
#[derive(Debug)]
#[non_exhaustive]
pub struct Batch<'a> {
    /// What a node holds of its children's values.
    pub reduction: Reduction,
    /// One row or more, without padding, with a weight for each token.
    pub weights: ArrayView2<'a, f32>,
    /// For each row, room for a value for each node.
    pub values: Vec<&'a mut [f32]>,
}

pub(super) struct Custom {
    backend: Box<dyn CustomBackend>,
    /// The rows side by side, so that a device takes them in one upload.
    weights: Vec<f32>,
}

impl Custom {
    pub(super) fn new(backend: Box<dyn CustomBackend>) -> Self {
        let weights = Vec::new();
        Self { backend, weights }
    }

    pub(super) fn compute(&mut self, trie: &Trie, jobs: &mut [Job]) {
        let n_tokens = trie.n_tokens();
        for job in &mut *jobs {
            job.attempt(|input, reduction, row| {
                weigh_in_place(&mut row[..n_tokens], input, reduction)
            });
        }
        for reduction in [Reduction::Sum, Reduction::Max] {
            if let Err(error) = self.reduce(reduction, n_tokens, jobs) {
                let alike = jobs.iter_mut().filter(|job| job.reduction == reduction);
                alike.for_each(|job| job.attempt(|_, _, _| Err(error.clone())));
            }
        }
    }

    fn reduce(&mut self, reduction: Reduction, n_tokens: usize, jobs: &mut [Job]) -> Result<()> {
        let mut values = Vec::new();
        self.weights.clear();
        for job in jobs.iter_mut().filter(|job| job.reduction == reduction) {
            if let Ok(row) = &mut job.values {
                self.weights.try_extend(&row[..n_tokens])?;
                values.try_push(&mut row[..])?;
            }
        }
        if values.is_empty() {
            return Ok(());
        }
        let weights = ArrayView2::from_shape((values.len(), n_tokens), &self.weights);
        let batch = Batch {
            reduction,
            weights: weights.expect("each row has a weight for each token"),
            values,
        };
        let failed = |cause: &dyn Display| failure!(BackendFailed, "the backend failed: {cause}");
        let reduce = || self.backend.reduce(batch).map_err(|cause| failed(&cause));
        catch_unwind(AssertUnwindSafe(reduce)).unwrap_or_else(|_| Err(failed(&"it panicked")))
    }
}
