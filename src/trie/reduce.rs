//! Every node's sum or maximum.

use std::ops::Add;

use ndarray::ArrayViewMut2;

use super::Trie;
use super::branches::Combine;
use super::input::{Input, Reduction, check_weights, weigh_in_place, with_dense};
use crate::error::ensure;
use crate::memory::TryGrow;
use crate::os::with_scratch;
use crate::probs::softmax::for_each_row;
use crate::probs::source::Dense;
use crate::{Pool, Result, Row, RowError, Rows, Scale, Scanner};

struct Sum;

impl Combine for Sum {
    const IDENTITY: f64 = -0.0;

    #[inline(always)]
    fn of<T: Add<Output = T>>(a: T, b: T) -> T {
        a + b
    }
}

struct Max;

impl Combine for Max {
    const IDENTITY: f64 = f64::NEG_INFINITY;

    #[inline(always)]
    fn of<T: PartialOrd>(a: T, b: T) -> T {
        if a > b { a } else { b }
    }
}

impl Trie {
    /// Writes a value for each node. On failure `values` is left as it was.
    pub fn reduce<'a>(
        &self,
        row: impl Into<Row<'a>>,
        input: Input,
        reduction: Reduction,
        values: &mut [f32],
    ) -> Result<()> {
        self.check_output(values.len())?;
        let row = row.into();
        with_scratch(|scanner: &mut Scanner| {
            self.reduce_row(scanner, row, input, reduction, values)
        })
    }

    /// [`reduce`](Self::reduce) for each row, shared out among the pool's threads if there is one.
    /// Returns the rows that failed, in order.
    pub fn reduce_batch(
        &self,
        rows: &dyn Rows,
        input: Input,
        reduction: Reduction,
        values: ArrayViewMut2<f32>,
        pool: Option<&Pool>,
    ) -> Result<Vec<RowError>> {
        self.check_output(values.ncols())?;
        for_each_row(rows.n_rows(), values, pool, &|scanner, index, values| {
            self.reduce_row(scanner, rows.row(index)?, input, reduction, values)
        })
    }

    fn check_output(&self, len: usize) -> Result<()> {
        let n_nodes = self.n_nodes();
        ensure!(
            len == n_nodes,
            "the output has {len} values, but the trie has {n_nodes} nodes"
        );
        Ok(())
    }

    fn reduce_row(
        &self,
        scanner: &mut Scanner,
        row: Row,
        input: Input,
        reduction: Reduction,
        values: &mut [f32],
    ) -> Result<()> {
        let n_leaves = self.n_tokens();
        self.fill(reduction, values, &mut |values| {
            with_dense(row, input, n_leaves, |dense| match input {
                Input::Logits => {
                    let scan = scanner.scan(dense, Scale::Probability)?;
                    scan.write_all(&mut values[..n_leaves])?;
                    self.0.chains.sort_leaves(values);
                    Ok(())
                }
                Input::Weights => self.copy_weights(dense, reduction, values),
            })
        })
    }

    /// [`reduce`](Self::reduce) for a row that is at the start of `values`.
    pub(super) fn reduce_in_place(
        &self,
        input: Input,
        reduction: Reduction,
        values: &mut [f32],
    ) -> Result<()> {
        self.fill(reduction, values, &mut |values| {
            weigh_in_place(&mut values[..self.n_tokens()], input, reduction)?;
            self.0.chains.sort_leaves(values);
            Ok(())
        })
    }

    /// Nothing can fail once `set_and_sort_leaves` has succeeded.
    fn fill(
        &self,
        reduction: Reduction,
        values: &mut [f32],
        set_and_sort_leaves: &mut dyn FnMut(&mut [f32]) -> Result<()>,
    ) -> Result<()> {
        let (branches, n_leaves) = (&self.0.branches, self.n_tokens());
        with_scratch(|precise: &mut Vec<f64>| {
            precise.try_resize(branches.n_tall(), 0.0)?;
            set_and_sort_leaves(values)?;
            match reduction {
                Reduction::Sum => branches.fill::<Sum>(values, n_leaves, precise),
                Reduction::Max => branches.fill::<Max>(values, n_leaves, precise),
            }
            self.0.chains.fill(values);
            Ok(())
        })
    }

    /// Writes nothing unless all the weights are good.
    fn copy_weights(&self, weights: Dense, reduction: Reduction, values: &mut [f32]) -> Result<()> {
        if let Dense::F32(weights) = weights {
            check_weights(weights, reduction)?;
            self.0.chains.set_and_sort_leaves(weights, values);
            return Ok(());
        }
        with_scratch(|widened: &mut Vec<f32>| {
            widened.try_resize(self.n_tokens(), 0.0)?;
            weights.copy_to(0, widened);
            self.copy_weights(Dense::F32(widened), reduction, values)
        })
    }
}
