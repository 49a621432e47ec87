//! DRY and no-repeat n-grams: the tokens that would extend a repetition.

use super::SamplerParams;
use super::params::span;
use crate::{MEDIA_TOKEN, TokenId, Vocab};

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

    /// What DRY subtracts from each token's logit.
    pub(super) fn dry_penalties<'a>(
        &'a mut self,
        tokens: &'a [TokenId],
        params: &'a SamplerParams,
        vocab: &'a Vocab,
    ) -> impl Iterator<Item = (TokenId, f32)> {
        let tokens = &tokens[tokens.len().saturating_sub(span(params.dry_range))..];
        let allowed = params.dry_allowed_length;
        let found = self.find(tokens, allowed);
        let breakers = Breakers {
            strings: &params.dry_breakers,
            vocab,
        };
        let longest = found.iter().map(|&(_, length)| length).max();
        let limit = longest.map_or(0, |longest| {
            breakers.n_tokens_after(tokens, longest as usize)
        });
        found.iter().filter_map(move |&(id, length)| {
            let excess = length.min(limit as u32).checked_sub(allowed)?;
            let growth = f64::from(params.dry_base).powi(excess as i32);
            let penalty = (f64::from(params.dry_multiplier) * growth).min(f32::MAX.into());
            (!breakers.is_in(id)).then_some((id, penalty as f32))
        })
    }
}

/// Breakers are matched on the tokens' bytes, so they need no tokenizer.
struct Breakers<'a> {
    strings: &'a [String],
    vocab: &'a Vocab,
}

impl Breakers<'_> {
    fn bytes(&self, id: TokenId) -> &[u8] {
        self.vocab.bytes(id).unwrap_or_default()
    }

    fn is_in(&self, id: TokenId) -> bool {
        let has = |breaker: &String| {
            self.bytes(id)
                .windows(breaker.len())
                .any(|part| part == breaker.as_bytes())
        };
        self.strings.iter().any(has)
    }

    /// How many tokens follow the latest breaker, or `enough` if that is fewer.
    fn n_tokens_after(&self, tokens: &[TokenId], enough: usize) -> usize {
        let ends_breaker = |&n_after: &usize| {
            let before = &tokens[..tokens.len() - n_after];
            let latest_bytes = || {
                before
                    .iter()
                    .rev()
                    .flat_map(|&id| self.bytes(id).iter().rev())
            };
            let is_ending = |breaker: &String| {
                breaker
                    .as_bytes()
                    .iter()
                    .rev()
                    .eq(latest_bytes().take(breaker.len()))
            };
            let last = before[before.len() - 1];
            !self.bytes(last).is_empty() && (self.is_in(last) || self.strings.iter().any(is_ending))
        };
        if self.strings.is_empty() {
            return enough;
        }
        (0..enough).find(ends_breaker).unwrap_or(enough)
    }
}
