//! Keeps a host's constraint in step with the reply.
//!
//! Pushes and truncations are noted, and reach the host when it is next needed. So they cannot fail
//! half way, and a token that is taken back at once costs the host nothing.

use std::fmt;

use super::host::{Constraint, host_failure};
use crate::context::Log;
use crate::error::ensure;
use crate::settings::check_ids;
use crate::{Error, Result, TokenId};

pub(crate) struct Grammar {
    host: Box<dyn Constraint>,
    /// The tokens that the host is to have, each with the output's length after it.
    tokens: Log<(TokenId, u32)>,
    /// How many of them it has.
    n_told: usize,
    /// Whether it may have others after those.
    is_ahead: bool,
    /// From a draft, which has no way to end the reply.
    failure: Option<Error>,
}

impl fmt::Debug for Grammar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Grammar").finish_non_exhaustive()
    }
}

impl Grammar {
    pub(crate) fn new(host: Box<dyn Constraint>) -> Self {
        Self {
            host,
            tokens: Log::default(),
            n_told: 0,
            is_ahead: false,
            failure: None,
        }
    }

    pub(crate) fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            tokens: self.tokens.try_clone()?,
            host: self.host.try_clone().map_err(host_failure)?,
            failure: self.failure.clone(),
            ..*self
        })
    }

    #[inline(never)]
    pub(crate) fn reserve(&mut self, n_tokens: usize) -> Result<()> {
        self.tokens.reserve(n_tokens)
    }

    /// They stay for as long as the output has `n_output` tokens.
    #[inline(never)]
    pub(crate) fn push(&mut self, tokens: &[TokenId], n_output: usize) {
        tokens
            .iter()
            .for_each(|&id| self.tokens.push((id, n_output as u32)));
    }

    pub(crate) fn truncate(&mut self, n_output: usize) {
        let len = self
            .tokens
            .partition_point(|own| own.1 as usize <= n_output);
        self.tokens.truncate(len);
        self.is_ahead |= len < self.n_told;
        (self.n_told, self.failure) = (self.n_told.min(len), None);
    }

    /// The host, once it has been told everything.
    pub(crate) fn host(&mut self) -> Result<&mut dyn Constraint> {
        self.failure.take().map_or(Ok(()), Err)?;
        if self.is_ahead {
            self.host.truncate(self.n_told).map_err(host_failure)?;
        }
        // A push that fails may have been taken in part.
        self.is_ahead = true;
        while self.n_told < self.tokens.len() {
            self.host
                .push(self.tokens[self.n_told].0)
                .map_err(host_failure)?;
            self.n_told += 1;
        }
        self.is_ahead = false;
        Ok(&mut *self.host)
    }

    /// The tokens that are sure to come next, as many as there is room for.
    pub(crate) fn forced<'a>(&mut self, room: &'a mut [TokenId], n_vocab: usize) -> &'a [TokenId] {
        let mut ask = || {
            let (len, most) = (self.host()?.forced(room).map_err(host_failure)?, room.len());
            ensure!(
                len <= most,
                "the constraint forced {len} tokens, with room for {most}"
            );
            check_ids("the constraint's forced tokens", &room[..len], n_vocab).map(|()| len)
        };
        let len = ask().map_err(|error| self.failure = Some(error));
        &room[..len.unwrap_or(0)]
    }
}
