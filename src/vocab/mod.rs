//! Each token's bytes and kind.

mod short;

use std::sync::atomic::{AtomicU64, Ordering};

use triomphe::Arc;

pub(crate) use short::{Short, is_plain};

use crate::error::{check_limit, ensure};
use crate::memory::{TryGrow, try_arc, try_to_vec};
use crate::simd::prefetch_all;
use crate::token::{check_vocab_size, index_of};
use crate::{Result, TokenId};

/// The most bytes that one token may have.
pub const MAX_TOKEN_BYTES: usize = 1 << 20;

/// The most bytes that a vocabulary's tokens may have together.
pub const MAX_VOCAB_BYTES: usize = 1 << 30;

/// What a token is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TokenKind {
    /// Text, or one byte of it.
    #[default]
    Text,
    /// A control token, whose bytes are only its name.
    Special,
    /// A special token that ends a reply. There may be several.
    Eos,
}

/// An immutable vocabulary. Clones share its memory.
#[derive(Clone, Debug)]
pub struct Vocab(Arc<Tokens>);

#[derive(Debug)]
struct Tokens {
    bytes: Vec<u8>,
    /// Token i is `bytes[offsets[i]..offsets[i + 1]]`.
    offsets: Vec<u32>,
    kinds: Vec<TokenKind>,
    eos_ids: Vec<TokenId>,
    short: Vec<Short>,
    serial: u64,
}

impl Vocab {
    /// Copies the tokens, in order of id. Their bytes may be empty, repeated or not UTF-8.
    pub fn new<B: AsRef<[u8]>>(tokens: impl IntoIterator<Item = (B, TokenKind)>) -> Result<Self> {
        Self::try_new(tokens.into_iter().map(Ok))
    }

    pub(crate) fn try_new<B: AsRef<[u8]>>(
        tokens: impl Iterator<Item = Result<(B, TokenKind)>>,
    ) -> Result<Self> {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let mut all = Tokens {
            bytes: Vec::new(),
            offsets: try_to_vec(&[0])?,
            kinds: Vec::new(),
            eos_ids: Vec::new(),
            short: Vec::new(),
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
        };
        for (id, token) in tokens.enumerate() {
            check_vocab_size(id + 1)?;
            let added = token.and_then(|(bytes, kind)| all.push(bytes.as_ref(), kind));
            added.map_err(|error| error.at(format_args!("token {id}")))?;
        }
        ensure!(
            !all.kinds.is_empty(),
            "a vocabulary needs at least one token"
        );
        all.short = Short::table((0..all.kinds.len()).map(|index| all.bytes_at(index)))?;
        try_arc(all).map(Self)
    }

    /// The number of tokens.
    pub fn n_tokens(&self) -> usize {
        self.0.kinds.len()
    }

    /// A token's bytes.
    #[inline(always)]
    pub fn bytes(&self, id: TokenId) -> Result<&[u8]> {
        Ok(self.0.bytes_at(index_of(id, self.n_tokens())?))
    }

    #[inline]
    pub(crate) fn short(&self, id: TokenId) -> Option<&Short> {
        self.0.short.get(id as usize)
    }

    /// A token's kind.
    #[inline(always)]
    pub fn kind(&self, id: TokenId) -> Result<TokenKind> {
        Ok(self.0.kinds[index_of(id, self.n_tokens())?])
    }

    #[inline(always)]
    pub(crate) fn prefetch(&self) {
        prefetch_all(&raw const *self.0);
    }

    /// Asks for the first lines that `bytes` and `kind` read.
    #[inline(always)]
    pub(crate) fn prefetch_token(&self, index: usize) {
        prefetch_all(self.0.offsets.as_ptr().wrapping_add(index));
        prefetch_all(self.0.kinds.as_ptr().wrapping_add(index));
    }

    /// The tokens that end a reply, in order of id.
    pub fn eos_ids(&self) -> &[TokenId] {
        &self.0.eos_ids
    }

    /// Tells vocabularies apart, even one that is made where another was freed. Never 0.
    pub(crate) fn serial(&self) -> u64 {
        self.0.serial
    }
}

impl Tokens {
    #[inline]
    fn bytes_at(&self, index: usize) -> &[u8] {
        &self.bytes[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    fn push(&mut self, bytes: &[u8], kind: TokenKind) -> Result<()> {
        check_token_size(bytes.len())?;
        let end = self.bytes.len() + bytes.len();
        ensure!(
            end <= MAX_VOCAB_BYTES,
            "the tokens so far have {end} bytes; the limit is {MAX_VOCAB_BYTES}"
        );
        if kind == TokenKind::Eos {
            self.eos_ids.try_push(self.kinds.len() as TokenId)?;
        }
        self.bytes.try_extend(bytes)?;
        self.offsets.try_push(end as u32)?;
        self.kinds.try_push(kind)
    }
}

pub(crate) fn check_token_size(size: usize) -> Result<()> {
    check_limit("its size in bytes", size, MAX_TOKEN_BYTES)
}
