//! The bytes under which each token sits.

use std::fmt::{self, Display};

use crate::error::{check_limit, ensure, invalid};
use crate::memory::try_to_vec;
use crate::{MAX_TOKEN_BYTES, Result, TokenId, TokenKind, Vocab};

#[derive(Debug)]
pub(super) struct Spellings {
    vocab: Vocab,
    respelled_eos: Option<(u32, Vec<u8>)>,
}

impl Spellings {
    pub(super) fn new(vocab: &Vocab) -> Self {
        Self {
            vocab: vocab.clone(),
            respelled_eos: None,
        }
    }

    pub(super) fn with_eos(vocab: &Vocab, old_eos: &[u8], new_eos: &[u8]) -> Result<Self> {
        ensure!(!new_eos.is_empty(), "new_eos is empty");
        check_limit("the size of new_eos", new_eos.len(), MAX_TOKEN_BYTES)?;
        let mut spellings = Self::new(vocab);
        let eos = [TokenKind::Eos, TokenKind::Special, TokenKind::Text]
            .into_iter()
            .find_map(|kind| {
                spellings
                    .named(old_eos)
                    .find(|&token| spellings.kind(token) == kind)
            })
            .ok_or_else(|| invalid!("old_eos is \"{}\", which is no token", excerpt(old_eos)))?;
        if let Some(token) = spellings.named(new_eos).next() {
            let new_eos = excerpt(new_eos);
            return Err(invalid!(
                "new_eos is \"{new_eos}\", which is already token {token}"
            ));
        }
        spellings.respelled_eos = Some((eos, try_to_vec(new_eos)?));
        Ok(spellings)
    }

    fn named(&self, name: &[u8]) -> impl Iterator<Item = u32> {
        (0..self.n_tokens() as u32).filter(move |&token| self.name(token) == name)
    }

    pub(super) fn n_tokens(&self) -> usize {
        self.vocab.n_tokens()
    }

    /// The token's bytes in the vocabulary.
    #[inline]
    pub(super) fn name(&self, token: u32) -> &[u8] {
        self.vocab.bytes(token as TokenId).expect("it is a token")
    }

    #[inline]
    pub(super) fn kind(&self, token: u32) -> TokenKind {
        match self.respelled_eos {
            Some((eos, _)) if eos == token => TokenKind::Eos,
            _ => self.vocab.kind(token as TokenId).expect("it is a token"),
        }
    }

    /// A special token's name is not text, so its spelling is empty.
    #[inline]
    pub(super) fn of(&self, token: u32) -> &[u8] {
        match &self.respelled_eos {
            Some((eos, bytes)) if *eos == token => bytes,
            _ if self.kind(token) == TokenKind::Text => self.name(token),
            _ => &[],
        }
    }
}

/// The start of the caller's bytes, for a message.
pub(super) fn excerpt(bytes: &[u8]) -> impl Display {
    const SHOWN: usize = 64;
    let rest = if bytes.len() > SHOWN { "..." } else { "" };
    let shown = bytes[..bytes.len().min(SHOWN)].escape_ascii();
    fmt::from_fn(move |f| write!(f, "{shown}{rest}"))
}
