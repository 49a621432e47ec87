//! What a sampler would like in a row's summary.

use super::Sampler;
use crate::TokenId;

impl Sampler {
    /// The temperature to sum a row at, for the token that comes `n_ahead` after the next.
    pub fn summary_temperature(&self, n_ahead: usize) -> f32 {
        let step = self.output().len().saturating_add(n_ahead);
        let temperature = self.params().temperature_at(step) as f32;
        if temperature > 0.0 { temperature } else { 1.0 }
    }

    /// Tokens whose logits a summary should have, the most useful first; some may come twice. Any
    /// may be left out, since that can only cause a fetch.
    pub fn summary_ids(&self) -> impl Iterator<Item = TokenId> {
        let params = self.params();
        let biased = |is_raised: bool| {
            let alike = params
                .bias
                .iter()
                .filter(move |bias| (bias.1 > 0.0) == is_raised);
            alike.map(|bias| bias.0)
        };
        let is_early = self.output().len() < params.min_tokens;
        biased(true)
            .chain(params.logprob_ids.iter().copied())
            .chain(biased(false))
            .chain(self.settings.end_ids().take_while(move |_| is_early))
            .chain(self.settings.banned_after(self.output()))
            .chain(self.history.uses().map(|used| used.0))
    }
}
