//! Token ids and the figures that go with them.

use crate::error::{check_limit, invalid};
use crate::{Error, Result};

/// A token's index in the vocabulary.
pub type TokenId = i32;

/// Stands in a prompt for what is not a token, such as part of an image.
pub const MEDIA_TOKEN: TokenId = -1;

/// The most tokens that a row or a vocabulary may have.
pub const MAX_VOCAB: usize = 1 << 24;

/// A token and its logprob, or its value on another [`Scale`](crate::Scale) if one was asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct TokenLogprob {
    /// The token.
    pub id: TokenId,
    /// Its natural-log probability.
    pub logprob: f32,
}

/// A [`TokenLogprob`] with the token's place in its row.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Entry {
    /// The token.
    pub id: TokenId,
    /// Its natural-log probability, or -inf if it is masked.
    pub logprob: f32,
    /// 1 for the best token. Of equal logits the lower id ranks first. 0 means not known.
    pub rank: u32,
}

/// The id as an index into `n_vocab` tokens.
#[inline(always)]
pub(crate) fn index_of(id: TokenId, n_vocab: usize) -> Result<usize> {
    let index = usize::try_from(id).ok().filter(|&index| index < n_vocab);
    index.ok_or_else(|| outside(id, n_vocab))
}

#[cold]
fn outside(id: TokenId, n_vocab: usize) -> Error {
    invalid!("token id {id} is outside [0, {n_vocab})")
}

pub(crate) fn check_vocab_size(n_vocab: usize) -> Result<()> {
    check_limit("n_vocab", n_vocab, MAX_VOCAB)
}
