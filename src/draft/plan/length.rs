//! How many tokens are worth drafting.
//!
//! Tokens per unit of time is greatest when each step maximises the tokens that it expects, less
//! those that its time would yield at the usual rate (Dinkelbach's method). Time is counted in
//! steps without drafts, so that rate is the speed-up.

use super::cost::Shape;

/// An accepted token is worth less than one: left to the next step, it would have cost no row, and
/// the rest of its draft could often have followed it.
const TOKEN_WORTH: f64 = 0.8;

/// Under a curve, no token with less chance than this is considered.
pub const LEAST_CHANCE: f32 = 0.04;

/// Under a curve a doubtful token is worth less still, since the best of many noisy costs and
/// chances looks better than it is. A sure one is worth a whole token.
const DOUBTFUL_WORTH: f64 = 0.4;

/// Noise can make more rows seem quicker, but no row is free.
const LEAST_ROW_COST: f64 = 0.005;

/// The recent speed-up, from what each step was expected to yield and to cost.
#[derive(Clone, Copy, Debug)]
pub struct Throughput {
    n_tokens: f64,
    time: f64,
}

impl Default for Throughput {
    fn default() -> Self {
        Self {
            n_tokens: 10.0,
            time: 10.0,
        }
    }
}

impl Throughput {
    /// What a step's time is worth under a curve. A draft that is refused there leaves its tokens to
    /// plain steps, and not to a shorter draft, so this lies between 1 and the speed-up.
    pub fn rate(&self) -> f64 {
        self.speed_up().sqrt()
    }

    fn speed_up(&self) -> f64 {
        self.n_tokens / self.time
    }

    /// `chances` has, for each drafted token, that of its acceptance with all before it.
    pub fn add_step(&mut self, chances: &[f32], time: f64) {
        const KEPT: f64 = 0.99;
        self.n_tokens = KEPT * self.n_tokens + 1.0 + f64::from(chances.iter().sum::<f32>());
        self.time = KEPT * self.time + time;
    }

    /// When each token has the same cost, those with more than this chance pay for themselves.
    pub fn break_even(&self, cost_per_token: f32) -> f32 {
        (f64::from(cost_per_token) * self.speed_up() / TOKEN_WORTH) as f32
    }
}

/// How many rows to add to a step that has `n_rows` without them, and the time that it then takes.
///
/// `chances` are those of the tokens on offer, best first, and `rate` is all the step's sequences'
/// rates together. The curve need not be convex, so every number is tried.
pub fn best_extra_rows(
    shape: &Shape,
    n_rows: usize,
    rate: f64,
    chances: impl Iterator<Item = f32>,
) -> (usize, f64) {
    let plain = shape.at(n_rows);
    let (mut best, mut best_gain, mut expected) = ((0, 1.0), 0.0, 0.0);
    for (chance, n_extra) in chances.zip(1..) {
        let chance = f64::from(chance);
        expected += chance * (DOUBTFUL_WORTH + (1.0 - DOUBTFUL_WORTH) * chance);
        let least = 1.0 + LEAST_ROW_COST * n_extra as f64 / n_rows as f64;
        let time = (shape.at(n_rows + n_extra) / plain).max(least);
        let gain = expected - rate * (time - 1.0);
        if gain > best_gain {
            (best, best_gain) = ((n_extra, time), gain);
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `times` are those of 1, 2, 3... rows.
    fn extra_rows(times: &[f64], chances: &[f32]) -> (usize, f64) {
        let points: Vec<_> = times
            .iter()
            .zip(1..)
            .map(|(&t, n)| (f64::from(n), t))
            .collect();
        best_extra_rows(&Shape::through(&points), 1, 1.0, chances.iter().copied())
    }

    #[test]
    fn rows_are_added_while_they_pay() {
        let times = [1.0, 1.25, 1.5, 1.75];
        assert_eq!(extra_rows(&times, &[0.9, 0.5, 0.3]), (2, 1.5));
        assert_eq!(extra_rows(&times, &[0.3, 0.2, 0.1]), (0, 1.0));
    }

    #[test]
    fn a_dear_second_row_is_worth_only_a_long_draft() {
        let times = [1.0, 2.5, 2.625, 2.75];
        assert_eq!(extra_rows(&times, &[1.0]), (0, 1.0));
        assert_eq!(extra_rows(&times, &[1.0, 1.0, 1.0]), (3, 2.75));
    }

    #[test]
    fn the_faster_a_reply_goes_the_surer_a_token_has_to_be() {
        let mut throughput = Throughput::default();
        assert_eq!(throughput.break_even(0.8), 1.0);
        // Three tokens in the time of one and a half.
        (0..2000).for_each(|_| throughput.add_step(&[1.0, 1.0], 1.5));
        assert!((throughput.break_even(0.08) - 0.2).abs() < 1e-6);
    }
}
