//! The tokens so far, and what the penalties need of them.

use hashbrown::HashMap;

use super::breaks::Breaks;
use super::params::span;
use super::settings::Settings;
use crate::error::check_limit;
use crate::memory::try_to_vec;
use crate::{Error, MEDIA_TOKEN, Result, TokenId};

/// The most tokens of prompt and output together.
pub const MAX_SEQUENCE: usize = 1 << 28;

#[derive(Clone, Copy, Debug, Default)]
struct Use {
    last_position: usize,
    /// The uses that the presence and frequency penalties count.
    count: u32,
}

#[derive(Debug)]
pub(super) struct History {
    tokens: Vec<TokenId>,
    n_prompt: usize,
    /// Only the tokens that a penalty still reaches, so a step costs no more as the text grows.
    uses: HashMap<TokenId, Use>,
    rules: Rules,
    breaks: Breaks,
}

#[derive(Clone, Copy, Debug)]
struct Rules {
    /// The latest tokens, whose distance is tracked.
    window: usize,
    counts_window: bool,
    counts_output: bool,
    n_vocab: usize,
}

impl History {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        let (params, n_vocab) = (&settings.params, settings.vocab.n_tokens());
        let counts = params.presence_penalty != 0.0 || params.frequency_penalty != 0.0;
        let counts_window = counts && params.penalties_count_prompt;
        let has_window = counts_window || params.repetition_penalty != 1.0;
        Ok(Self {
            tokens: Vec::new(),
            n_prompt: 0,
            uses: HashMap::new(),
            rules: Rules {
                window: if has_window {
                    span(params.penalty_range)
                } else {
                    0
                },
                counts_window,
                counts_output: counts && !counts_window,
                n_vocab,
            },
            breaks: Breaks::new(settings)?,
        })
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        let mut uses = HashMap::new();
        uses.try_reserve(self.uses.len())
            .map_err(|_| Error::OUT_OF_MEMORY)?;
        uses.extend(&self.uses);
        let tokens = try_to_vec(&self.tokens)?;
        Ok(Self {
            tokens,
            uses,
            breaks: self.breaks.try_clone()?,
            ..*self
        })
    }

    pub(super) fn clear(&mut self) {
        self.tokens.clear();
        self.n_prompt = 0;
        self.uses.clear();
        self.breaks.clear();
    }

    pub(super) fn tokens(&self) -> &[TokenId] {
        &self.tokens
    }

    pub(super) fn output(&self) -> &[TokenId] {
        &self.tokens[self.n_prompt..]
    }

    /// How many tokens follow the latest DRY breaker.
    pub(super) fn n_unbroken(&self) -> usize {
        self.tokens.len() - self.breaks.n_tokens()
    }

    pub(super) fn capacity(&self) -> usize {
        self.tokens.capacity()
    }

    /// Gives the length that `n_more` tokens would make.
    pub(super) fn check_room(&self, n_more: usize) -> Result<usize> {
        let len = self.tokens.len().saturating_add(n_more);
        check_limit("the number of tokens", len, MAX_SEQUENCE).map(|()| len)
    }

    /// Makes room, after which `n_more` tokens can be added without failing.
    pub(super) fn reserve(&mut self, n_more: usize) -> Result<()> {
        let len = self.check_room(n_more)?;
        self.tokens.try_reserve(n_more)?;
        match n_more {
            0 => Ok(()),
            _ => self.reserve_uses(len, n_more == 1),
        }
    }

    /// Makes room for the uses of `len` tokens, or just for those of the last of them.
    fn reserve_uses(&mut self, len: usize, is_one_more: bool) -> Result<()> {
        let Rules {
            window,
            counts_output,
            n_vocab,
            ..
        } = self.rules;
        let n_uses = len
            .min(n_vocab)
            .min(if counts_output { len } else { window });
        if n_uses == 0 {
            return Ok(());
        }
        // A table that is at most half full reuses removed slots, where a fuller one would grow.
        let half_full = (2 * (n_uses + 1)).saturating_sub(self.uses.len());
        let room = if is_one_more { 1 } else { half_full };
        self.uses
            .try_reserve(room)
            .map_err(|_| Error::OUT_OF_MEMORY)
    }

    pub(super) fn extend(&mut self, settings: &Settings, tokens: &[TokenId], are_prompt: bool) {
        let first = self.tokens.len();
        self.tokens.extend_from_slice(tokens);
        self.n_prompt += if are_prompt { tokens.len() } else { 0 };
        self.take_in(settings, first);
    }

    /// Keeps the first `len` tokens. Uses that had left the window return, so all are recounted.
    pub(super) fn truncate(&mut self, settings: &Settings, len: usize) -> Result<()> {
        self.reserve_uses(len, false)?;
        self.tokens.truncate(len);
        self.n_prompt = self.n_prompt.min(len);
        self.uses.clear();
        self.breaks.clear();
        self.take_in(settings, 0);
        Ok(())
    }

    fn take_in(&mut self, settings: &Settings, first: usize) {
        if self.rules.window > 0 || self.rules.counts_output {
            (first..self.tokens.len()).for_each(|position| self.count(position));
        }
        self.breaks.read(settings, &self.tokens, first);
    }

    /// Takes in the token at `position`, and lets go of the one that leaves the window.
    fn count(&mut self, position: usize) {
        let Rules {
            window,
            counts_window,
            counts_output,
            ..
        } = self.rules;
        let (token, is_prompt) = (self.tokens[position], position < self.n_prompt);
        let is_counted = counts_window || (counts_output && !is_prompt);
        if token != MEDIA_TOKEN && (window > 0 || (is_counted && counts_output)) {
            let used = self.uses.entry(token).or_default();
            used.last_position = position;
            used.count += u32::from(is_counted);
        }
        if let Some(leaving) = position.checked_sub(window)
            && let Some(used) = self.uses.get_mut(&self.tokens[leaving])
        {
            used.count -= u32::from(counts_window);
            if used.count == 0 && used.last_position == leaving {
                self.uses.remove(&self.tokens[leaving]);
            }
        }
    }

    /// Each token that may be penalised, with its distance and its count, in no order.
    pub(super) fn uses(&self) -> impl Iterator<Item = (TokenId, usize, u32)> {
        let len = self.tokens.len();
        self.uses
            .iter()
            .map(move |(&id, used)| (id, len - used.last_position, used.count))
    }
}
