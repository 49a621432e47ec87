//! Which rows pay under a measured cost curve.
//!
//! However a guess is cut into drafts, the reply reaches the same place: the first token that
//! differs from the guess. So the best cut is the one that is expected to get there soonest. A token
//! that is left out of this step is not lost, since the next step can draft it, and on a CPU several
//! short drafts often beat a long one whose end is likely to be wasted.

use super::cost::Shape;
use crate::MAX_DRAFT;

/// Under a curve, no token with less chance than this is considered.
pub const LEAST_CHANCE: f32 = 0.04;

/// Noise can make more rows seem quicker, but no row is free.
const LEAST_ROW_COST: f64 = 0.005;

/// Later steps are planned with at most this many rows for a sequence, to bound the work.
const MAX_LATER_ROWS: usize = 64;

/// A guess that was cut short is taken to go on as it ended, but no surer than this.
const MAX_GOING_ON: f32 = 0.99;

/// What it costs to add rows to a step that has `n_rows` without drafts. The unit is one row's
/// share of a later step, since that is what a drafted token saves.
pub struct Prices<'a> {
    shape: &'a Shape,
    n_rows: usize,
    unit: f64,
    /// The first few prices in later steps, each for one sequence: its own row, and i more.
    steps: [f32; MAX_LATER_ROWS],
}

impl<'a> Prices<'a> {
    /// `max_len` is that of the longest draft on offer.
    pub fn new(shape: &'a Shape, n_sequences: usize, n_rows: usize, max_len: usize) -> Self {
        // Rows that the last step did not have are a prompt's, and will soon be gone.
        let n_later = shape.last_rows.clamp(n_sequences, n_rows);
        let mut prices = Self {
            shape,
            n_rows,
            unit: shape.at(n_later) / n_later as f64,
            steps: [1.0; MAX_LATER_ROWS],
        };
        for n_extra in 1..MAX_LATER_ROWS.min(max_len + 1) {
            prices.steps[n_extra] += prices.of(n_later, n_extra) as f32;
        }
        prices
    }

    fn of(&self, n_rows: usize, n_extra: usize) -> f64 {
        let added = (self.shape.hoped(n_rows + n_extra) - self.shape.at(n_rows)) / self.unit;
        added.max(LEAST_ROW_COST * n_extra as f64)
    }

    /// Shows `offer` each token's chance, and the time that drafting it now is expected to save.
    ///
    /// `chances` has, for each token, that of its acceptance with all before it. `is_cut_short` says
    /// that only a limit on the draft's length ended the guess.
    pub fn appraise(&self, chances: &[f32], is_cut_short: bool, mut offer: impl FnMut(f32, f32)) {
        let len = chances.len();
        if len == 0 {
            return;
        }
        let steps = &self.steps[..MAX_LATER_ROWS.min(len + 1)];
        let reached = |n_tokens: usize| n_tokens.checked_sub(1).map_or(1.0, |i| chances[i]);
        let going_on = match is_cut_short {
            true => (reached(len) / reached(len - 1)).min(MAX_GOING_ON),
            false => 0.0,
        };

        // `left[i]` is the time to the first miss once i tokens are out, times the chance of that.
        let mut left = [0.0; MAX_DRAFT + MAX_LATER_ROWS + 1];
        // Past the guess's end every place is like the next, so all steps there are of one size.
        let (mut all_right, mut steady) = (1.0, f32::INFINITY);
        for step in steps {
            all_right *= going_on;
            steady = steady.min(step / (1.0 - all_right));
        }
        left[len] = reached(len) * steady;
        for i in len..len + steps.len() {
            left[i + 1] = left[i] * going_on;
        }
        for i in (1..len).rev() {
            let times = steps.iter().zip(&left[i + 1..]);
            left[i] = times.fold(f32::INFINITY, |best, (step, rest)| {
                best.min(chances[i - 1] * step + rest)
            });
        }
        for (i, &chance) in chances.iter().enumerate() {
            offer(chance, left[i + 1] - left[i + 2]);
        }
    }

    /// How many of the tokens on offer to take, given what each would save. The curve need not be
    /// convex, so every number is tried.
    pub fn best_extra_rows(&self, savings: impl Iterator<Item = f32>) -> usize {
        let (mut best, mut best_gain, mut saved) = (0, 0.0, 0.0);
        for (saving, n_extra) in savings.zip(1..) {
            saved += f64::from(saving);
            let gain = saved - self.of(self.n_rows, n_extra);
            if gain > best_gain {
                (best, best_gain) = (n_extra, gain);
            }
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `time` is that of a step by its rows.
    fn extra_rows(time: fn(f64) -> f64, chances: &[f32], is_cut_short: bool) -> usize {
        let points: Vec<_> = (1..34).map(f64::from).map(|n| (n, time(n))).collect();
        let (shape, mut savings) = (Shape::through(&points, [5; _], 1), Vec::new());
        let prices = Prices::new(&shape, 1, 1, chances.len());
        prices.appraise(chances, is_cut_short, |_, saving| savings.push(saving));
        prices.best_extra_rows(savings.into_iter())
    }

    #[test]
    fn rows_are_added_while_they_pay() {
        let time = |n_rows| 0.75 + 0.25 * n_rows;
        assert_eq!(extra_rows(time, &[0.9, 0.5, 0.2], false), 2);
        assert_eq!(extra_rows(time, &[0.25, 0.2, 0.1], false), 0);
    }

    #[test]
    fn a_dear_second_row_is_worth_only_a_long_draft() {
        let time = |n_rows| {
            if n_rows == 1.0 {
                1.0
            } else {
                2.25 + 0.125 * n_rows
            }
        };
        assert_eq!(extra_rows(time, &[1.0], false), 0);
        assert_eq!(extra_rows(time, &[1.0, 1.0, 1.0], false), 3);
    }

    #[test]
    fn a_long_guess_is_drafted_in_parts_where_rows_are_dear() {
        let chances: Vec<_> = (1..=32).map(|i| 0.96_f32.powi(i)).collect();
        // Of all sizes, 8 rows give the most tokens for their time: 7.0 in 3.8.
        assert_eq!(extra_rows(|n_rows| 0.6 + 0.4 * n_rows, &chances, true), 7);
        assert_eq!(extra_rows(|n_rows| 1.0 + 0.01 * n_rows, &chances, true), 32);
    }
}
