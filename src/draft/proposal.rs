//! A draft, as the strategies build it and as the caller sees it.

use crate::TokenId;

/// Where a draft's match lies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DraftSource {
    /// Nowhere: the draft is empty, or the caller's own.
    #[default]
    None,
    /// The prompt or the output.
    Context,
    /// The references, which count as one text with one place between each two.
    Reference,
    /// The shared memory. No position is given.
    Memory,
}

/// A guess at the next tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Draft<'a> {
    /// It may be empty.
    pub tokens: &'a [TokenId],
    /// Where the first token was found.
    pub source: DraftSource,
    /// Where in that source the match starts.
    pub match_position: usize,
    /// The tokens that matched the end of the context.
    pub match_len: usize,
    /// From 0 to 1. Only the adaptive strategy's is a chance: that of the first token.
    pub confidence: f32,
}

/// What a strategy's first token rests on.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Match {
    pub(super) is_in_memory: bool,
    /// In the index, of the token after the match.
    pub(super) place: usize,
    pub(super) len: usize,
    pub(super) confidence: f32,
}

/// What a draft may hold.
#[derive(Clone, Copy)]
pub(super) struct Limits<'a> {
    pub(super) max_len: usize,
    pub(super) n_vocab: usize,
    /// Sorted.
    pub(super) excluded: &'a [TokenId],
}

impl Limits<'_> {
    /// Whether `token` may follow `len` others.
    pub(super) fn allows(&self, len: usize, token: TokenId) -> bool {
        len < self.max_len
            && (0..self.n_vocab as TokenId).contains(&token)
            && self.excluded.binary_search(&token).is_err()
    }

    /// The start of `text`, as far as it is allowed.
    pub(super) fn cut<'t>(&self, text: &'t [TokenId]) -> &'t [TokenId] {
        let allowed = text
            .iter()
            .enumerate()
            .take_while(|&(len, &id)| self.allows(len, id));
        &text[..allowed.count()]
    }
}
