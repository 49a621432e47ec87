//! Sequences of tokens that must not be completed.

use super::lists::{MAX_STRING_BYTES, check_ids};
use crate::error::{check_limit, ensure};
use crate::memory::{TryGrow, try_to_vec, try_write};
use crate::simd::MASKED;
use crate::sort::SortCompactly;
use crate::token::check_vocab_size;
use crate::{MAX_VOCAB, Result, TokenId};

/// The most sequences in a list of bad words.
pub const MAX_BAD_WORDS: usize = 1 << 18;
/// The most tokens in one of them.
pub const MAX_BAD_WORD_TOKENS: usize = 1024;

/// Bans the last token of each sequence whenever the output ends with the rest of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BadWords {
    tokens: Vec<TokenId>,
    /// Where each sequence ends in `tokens`.
    ends: Vec<u32>,
}

impl BadWords {
    /// No bad words.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a sequence. One of a single token is always banned.
    pub fn add_tokens(&mut self, tokens: &[TokenId]) -> Result<&mut Self> {
        self.add_all(&[tokens])
    }

    /// Adds a word as `tokenize` spells it, both with and without a space before it.
    pub fn add_text(
        &mut self,
        text: &str,
        mut tokenize: impl FnMut(&str) -> Result<Vec<TokenId>>,
    ) -> Result<&mut Self> {
        check_limit("a bad word's size in bytes", text.len(), MAX_STRING_BYTES)?;
        self.check_room(2)?;
        let bare = text.trim_start_matches(' ');
        ensure!(!bare.is_empty(), "a bad word is empty, or only spaces");
        let mut spaced = String::new();
        try_write(&mut spaced, format_args!(" {bare}"))?;
        self.add_all(&[&tokenize(bare)?, &tokenize(&spaced)?])
    }

    /// The tokens that may not follow `output`, ascending.
    pub fn banned_after(&self, output: &[TokenId]) -> Result<Vec<TokenId>> {
        let mut banned = Vec::new();
        self.completions(output)
            .try_for_each(|id| banned.try_push(id))?;
        banned.sort_compactly();
        banned.dedup();
        Ok(banned)
    }

    /// Masks those tokens in a row, in place.
    pub fn apply(&self, output: &[TokenId], logits: &mut [f32]) -> Result<()> {
        check_vocab_size(logits.len())?;
        self.check_ids(logits.len())?;
        self.completions(output)
            .for_each(|id| logits[id as usize] = MASKED);
        Ok(())
    }

    fn completions(&self, output: &[TokenId]) -> impl Iterator<Item = TokenId> {
        let mut start = 0;
        self.ends.iter().filter_map(move |&end| {
            let sequence = &self.tokens[std::mem::replace(&mut start, end as usize)..end as usize];
            let (last, rest) = sequence.split_last()?;
            // Nearly all differ in the latest token, so that is compared first.
            let is_next =
                rest.is_empty() || (rest.last() == output.last() && output.ends_with(rest));
            is_next.then_some(*last)
        })
    }

    /// Every sequence's tokens, and where each ends among them.
    pub(crate) fn parts(&self) -> (&[TokenId], &[u32]) {
        (&self.tokens, &self.ends)
    }

    pub(crate) fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            tokens: try_to_vec(&self.tokens)?,
            ends: try_to_vec(&self.ends)?,
        })
    }

    pub(crate) fn check_ids(&self, n_vocab: usize) -> Result<()> {
        check_ids("bad_words", &self.tokens, n_vocab)
    }

    fn check_room(&self, n_more: usize) -> Result<()> {
        check_limit(
            "the number of bad words",
            self.ends.len() + n_more,
            MAX_BAD_WORDS,
        )
    }

    fn add_all(&mut self, sequences: &[&[TokenId]]) -> Result<&mut Self> {
        self.check_room(sequences.len())?;
        for tokens in sequences {
            ensure!(!tokens.is_empty(), "a bad word has no tokens");
            check_limit(
                "a bad word's length in tokens",
                tokens.len(),
                MAX_BAD_WORD_TOKENS,
            )?;
            check_ids("bad_words", *tokens, MAX_VOCAB)?;
        }
        self.tokens
            .try_reserve(sequences.iter().map(|tokens| tokens.len()).sum())?;
        self.ends.try_reserve(sequences.len())?;
        for tokens in sequences {
            self.tokens.extend_from_slice(tokens);
            self.ends.push(self.tokens.len() as u32);
        }
        Ok(self)
    }
}
