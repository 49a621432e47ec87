//! Running figures over a buffer's chosen tokens.

/// Totals over a [`Logprobs`](crate::Logprobs) buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// Positions, empty ones too.
    pub n_positions: usize,
    /// Entries: chosen tokens and alternatives.
    pub n_entries: usize,
    /// Positions whose chosen token has a value. The figures below are over these values.
    pub n_scored: usize,
    /// The least, or +inf if there is none.
    pub min: f32,
    /// The greatest, or -inf if there is none.
    pub max: f32,
    /// Their sum: the logprob of the whole text.
    pub sum: f64,
}

impl Default for Stats {
    fn default() -> Self {
        Self {
            n_positions: 0,
            n_entries: 0,
            n_scored: 0,
            min: f32::INFINITY,
            max: f32::NEG_INFINITY,
            sum: 0.0,
        }
    }
}

impl Stats {
    /// exp(-sum / n_scored), or 1 if nothing is scored. It means nothing for a buffer of logits.
    pub fn perplexity(&self) -> f64 {
        libm::exp(-self.sum / self.n_scored.max(1) as f64)
    }

    pub(super) fn add(&mut self, n_entries: usize, chosen: Option<f32>) {
        self.n_positions += 1;
        self.n_entries += n_entries;
        if let Some(value) = chosen {
            self.n_scored += 1;
            self.min = self.min.min(value);
            self.max = self.max.max(value);
            self.sum += f64::from(value);
        }
    }
}
