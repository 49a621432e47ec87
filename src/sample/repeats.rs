//! DRY and no-repeat n-grams: the tokens that would extend a repetition.

use super::params::span;
use super::settings::Settings;
use crate::{MEDIA_TOKEN, TokenId};

/// Finds where the end of the tokens occurred before, in linear time (the Z algorithm).
#[derive(Debug, Default)]
pub(super) struct Repeats {
    /// `lengths[d]` tokens that end d before the end equal the last `lengths[d]`.
    lengths: Vec<u32>,
    found: Vec<(TokenId, u32)>,
}

impl Repeats {
    pub(super) fn reserve(&mut self, n_tokens: usize) -> crate::Result<()> {
        self.lengths.clear();
        self.found.clear();
        self.lengths.try_reserve(n_tokens)?;
        Ok(self.found.try_reserve(n_tokens)?)
    }

    /// Each token that has followed the last `min_length` or more tokens, once, with the longest
    /// run of them that it followed.
    pub(super) fn find(&mut self, tokens: &[TokenId], min_length: u32) -> &[(TokenId, u32)] {
        let n = tokens.len();
        let back = |distance: usize| tokens[n - 1 - distance];
        self.lengths.clear();
        self.lengths.resize(n, 0);
        self.found.clear();
        // The match that reaches furthest back covers the distances from `start` to `end`.
        let (mut start, mut end) = (0, 0);
        for distance in 1..n {
            let mut length = match distance < end {
                true => (self.lengths[distance - start] as usize).min(end - distance),
                false => 0,
            };
            while distance + length < n
                && back(distance + length) == back(length)
                && back(length) != MEDIA_TOKEN
            {
                length += 1;
            }
            if distance + length > end {
                (start, end) = (distance, distance + length);
            }
            self.lengths[distance] = length as u32;
            if length as u32 >= min_length && back(distance - 1) != MEDIA_TOKEN {
                self.found.push((back(distance - 1), length as u32));
            }
        }
        self.found
            .sort_unstable_by_key(|&(id, length)| (id, std::cmp::Reverse(length)));
        self.found.dedup_by_key(|&mut (id, _)| id);
        &self.found
    }

    /// The tokens that would complete an n-gram of `size` a second time.
    pub(super) fn ngram_completions<'a>(
        &'a mut self,
        tokens: &'a [TokenId],
        size: u32,
    ) -> impl Iterator<Item = TokenId> {
        // The very first token follows nothing, but is a 1-gram.
        let first = tokens.first().filter(|&&id| size == 1 && id != MEDIA_TOKEN);
        self.find(tokens, size - 1)
            .iter()
            .map(|&(id, _)| id)
            .chain(first.copied())
    }

    /// What DRY subtracts from each token's logit. The last `n_unbroken` tokens have no breaker.
    pub(super) fn dry_penalties<'a>(
        &'a mut self,
        tokens: &'a [TokenId],
        n_unbroken: usize,
        settings: &'a Settings,
    ) -> impl Iterator<Item = (TokenId, f32)> {
        let Settings { params, vocab, .. } = settings;
        let tokens = &tokens[tokens.len().saturating_sub(span(params.dry_range))..];
        let allowed = params.dry_allowed_length;
        let found = self.find(tokens, allowed);
        found.iter().filter_map(move |&(id, length)| {
            let excess = length.min(n_unbroken as u32).checked_sub(allowed)?;
            let growth = f64::from(params.dry_base).powi(excess as i32);
            let penalty = (f64::from(params.dry_multiplier) * growth).min(f32::MAX.into());
            let bytes = vocab.bytes(id).unwrap_or_default();
            (!settings.breakers.any_in(bytes)).then_some((id, penalty as f32))
        })
    }
}
