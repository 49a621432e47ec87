//! Where the latest DRY breaker ended. Breakers are matched on the tokens' bytes, so they need no
//! tokenizer, and as each token arrives, so a step reads no text again.

use super::params::span;
use super::patterns::{Patterns, State};
use super::settings::Settings;
use crate::memory::TryGrow;
use crate::{Result, TokenId};

/// A token that holds a breaker, or ends with the last part of one.
#[derive(Clone, Copy, Debug)]
struct Break {
    /// The bytes before it, or before that breaker.
    start: u64,
    /// The tokens up to its end.
    n_tokens: usize,
}

#[derive(Debug, Default)]
pub(super) struct Breaks {
    state: State,
    n_bytes: u64,
    /// The bytes that have left `dry_range`. A break that starts among them no longer counts.
    n_left: u64,
    /// The latest break, and before it those that it encloses, which stay in range longer.
    nested: Vec<Break>,
}

impl Breaks {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        let mut breaks = Self::default();
        if !settings.breakers.is_empty() {
            // Each but the innermost is of a breaker with another length.
            let most = settings.params.dry_breakers.len() + 1;
            breaks.nested.try_reset(most)?;
        }
        Ok(breaks)
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        let mut nested = Vec::new();
        nested.try_reserve_exact(self.nested.capacity())?;
        nested.extend(&self.nested);
        Ok(Self { nested, ..*self })
    }

    pub(super) fn clear(&mut self) {
        (self.state, self.n_bytes, self.n_left) = Default::default();
        self.nested.clear();
    }

    /// Takes in the tokens from `first` on.
    pub(super) fn read(&mut self, settings: &Settings, tokens: &[TokenId], first: usize) {
        if settings.breakers.is_empty() {
            return;
        }
        let bytes = |place: usize| settings.vocab.bytes(tokens[place]).unwrap_or_default();
        for place in first..tokens.len() {
            if let Some(start) = self.read_token(&settings.breakers, bytes(place)) {
                while self.nested.pop_if(|older| older.start <= start).is_some() {}
                let n_tokens = place + 1;
                self.nested.push(Break { start, n_tokens });
            }
            if let Some(leaving) = place.checked_sub(span(settings.params.dry_range)) {
                self.n_left += bytes(leaving).len() as u64;
            }
        }
    }

    /// The tokens up to the end of the latest break in range, or 0.
    pub(super) fn n_tokens(&self) -> usize {
        let latest = self.nested.iter().rfind(|own| own.start >= self.n_left);
        latest.map_or(0, |latest| latest.n_tokens)
    }

    /// Gives the start of the break that it makes.
    fn read_token(&mut self, breakers: &Patterns, bytes: &[u8]) -> Option<u64> {
        let (own_start, mut holds_one, mut ending) = (self.n_bytes, false, None);
        for (&byte, n_read) in bytes.iter().zip(1..) {
            self.state = breakers.advance(self.state, byte);
            ending = breakers.shortest_ending(self.state);
            holds_one |= ending.is_some_and(|len| len <= n_read);
        }
        self.n_bytes += bytes.len() as u64;
        match holds_one {
            true => Some(own_start),
            false => ending.map(|len| self.n_bytes - len as u64),
        }
    }
}
