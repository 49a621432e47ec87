//! How many tokens are worth drafting when each has the same cost.
//!
//! Tokens per unit of time is greatest when each step maximises the tokens that it expects, less
//! those that its time would yield at the usual rate (Dinkelbach's method). Time is counted in
//! steps without drafts, so that rate is the speed-up.

/// An accepted token is worth less than one: left to the next step, it would have cost no row, and
/// the rest of its draft could often have followed it.
const TOKEN_WORTH: f64 = 0.83;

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_faster_a_reply_goes_the_surer_a_token_has_to_be() {
        let mut throughput = Throughput::default();
        assert_eq!(throughput.break_even(0.83), 1.0);
        // Three tokens in the time of one and a half.
        (0..2000).for_each(|_| throughput.add_step(&[1.0, 1.0], 1.5));
        assert!((throughput.break_even(0.083) - 0.2).abs() < 1e-6);
    }
}
