//! Softmax and log-softmax of a batch.

use std::sync::{Mutex, PoisonError};

use ndarray::{ArrayViewMut1, ArrayViewMut2, Axis};

use super::score::check_batch_size;
use super::{Pool, Rows, Scale, Scanner};
use crate::error::{ensure, invalid};
use crate::memory::TryGrow;
use crate::os::with_scratch;
use crate::sort::SortCompactly;
use crate::{Error, Result};

/// A row of a batch that failed, and whose output was left as it was.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RowError {
    /// The row's index.
    pub row: usize,
    /// Why it failed.
    pub error: Error,
}

/// Writes every token's value on `scale` for each row. Returns the rows that failed, in order.
pub fn softmax(
    rows: &dyn Rows,
    scale: Scale,
    values: ArrayViewMut2<f32>,
    pool: Option<&Pool>,
) -> Result<Vec<RowError>> {
    for_each_row(rows.n_rows(), values, pool, &|scanner, index, values| {
        scanner.scan(rows.row(index)?, scale)?.write_all(values)
    })
}

/// [`softmax`] with the logits replaced by their values.
pub fn softmax_in_place(
    logits: ArrayViewMut2<f32>,
    scale: Scale,
    pool: Option<&Pool>,
) -> Result<Vec<RowError>> {
    for_each_row(logits.nrows(), logits, pool, &|scanner, _, logits| {
        scanner.normalise(logits, scale)
    })
}

type RowWork<'a> = dyn Fn(&mut Scanner, usize, &mut [f32]) -> Result<()> + Sync + 'a;

pub(crate) fn for_each_row(
    n_inputs: usize,
    rows: ArrayViewMut2<f32>,
    pool: Option<&Pool>,
    work: &RowWork,
) -> Result<Vec<RowError>> {
    let n_outputs = rows.nrows();
    ensure!(
        n_inputs == n_outputs,
        "the output has {n_outputs} rows, but the input has {n_inputs}"
    );
    check_batch_size(n_outputs)?;
    with_scratch(|failures: &mut Vec<RowError>| {
        // Once a row has been written, the call can no longer fail as a whole.
        failures.try_reset(n_outputs)?;
        visit_rows(rows, pool, work, failures);
        if failures.is_empty() {
            return Ok(Vec::new());
        }
        failures.sort_compactly_by(|a, b| a.row.cmp(&b.row));
        Ok(std::mem::take(failures))
    })
}

fn visit_rows(
    mut rows: ArrayViewMut2<f32>,
    pool: Option<&Pool>,
    work: &RowWork,
    failures: &mut Vec<RowError>,
) {
    let failures = Mutex::new(failures);
    let visit = |row: usize, values: ArrayViewMut1<f32>| {
        let result = match values.into_slice() {
            Some(values) => with_scratch(|scanner: &mut Scanner| work(scanner, row, values)),
            None => Err(invalid!("a row's values must be adjacent in memory")),
        };
        if let Err(error) = result {
            let mut failures = failures.lock().unwrap_or_else(PoisonError::into_inner);
            failures.push(RowError { row, error });
        }
    };
    let len = Pool::part_len(pool, rows.nrows());
    let parts = rows.axis_chunks_iter_mut(Axis(0), len).enumerate();
    Pool::share(pool, parts, &|(i, mut part)| {
        for (row, values) in (i * len..).zip(part.outer_iter_mut()) {
            visit(row, values);
        }
    });
}
