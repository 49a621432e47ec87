//! Rows to time a method on, in or out of cache.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// Rows that are each visited once in a pass, so that no branch predictor learns one.
pub struct Workload<T> {
    /// The rows.
    pub rows: Vec<Vec<T>>,
    /// Copies that together are larger than any cache, or none if rows are timed in cache.
    cold_copies: Vec<Vec<Vec<T>>>,
    n_passes: Cell<usize>,
}

impl<T: Copy> Workload<T> {
    /// Each row is copied just before it is timed, as if the model had just written it.
    pub fn in_cache(rows: Vec<Vec<T>>) -> Self {
        Self {
            rows,
            cold_copies: Vec::new(),
            n_passes: Cell::new(0),
        }
    }

    /// Each row is timed a gigabyte of reading after it was last touched.
    pub fn out_of_cache(rows: Vec<Vec<T>>) -> Self {
        let size: usize = rows.iter().map(|row| size_of_val(&row[..])).sum();
        Self {
            cold_copies: vec![rows.clone(); (1usize << 30).div_ceil(size)],
            ..Self::in_cache(rows)
        }
    }

    /// The mean time of `work`, which takes a row and its index.
    pub fn pass(&self, mut work: impl FnMut(&[T], usize)) -> Duration {
        let pass = self.n_passes.replace(self.n_passes.get() + 1);
        let cold = self.cold_copies.get(pass % self.cold_copies.len().max(1));
        let mut fresh = Vec::new();
        let mut total = Duration::ZERO;
        for (index, row) in self.rows.iter().enumerate() {
            let row = match cold {
                Some(copies) => &copies[index],
                None => {
                    fresh.clone_from(row);
                    &fresh
                }
            };
            let start = Instant::now();
            work(row, index);
            total += start.elapsed();
        }
        total / self.rows.len() as u32
    }
}
