//! Tells a draw that follows a refusal from the draw that was refused.
//!
//! A refusal says where the first random number fell, so using that number again would favour the
//! tokens next to the refused ones. A retry differs in its mask, or else its row has lost the token
//! that was peeked. Only that token is looked up: a search for every -inf would slow the pass, and
//! a summary could not tell of those in its tail.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::memory::TryGrow;
use crate::{Result, TokenId};

/// Which of a position's draws this is. The default is the first, without a mask.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Attempt {
    pub(super) mask_digest: u64,
    /// How many tokens in succession were peeked under that mask, and then masked in the row.
    pub(super) n_refused: u32,
}

/// The tokens peeked at this position, each after the refusal of the one before, with their masks'
/// digests. It has those without a mask, and those under the latest.
#[derive(Debug)]
pub(super) struct Peeks(Mutex<Vec<(u64, TokenId)>>);

impl Peeks {
    pub(super) fn new() -> Result<Self> {
        /// So that the usual retries allocate nothing.
        const ROOM: usize = 4;
        let mut peeks = Vec::new();
        peeks.try_reset(ROOM)?;
        Ok(Self(Mutex::new(peeks)))
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        let copy = Self::new()?;
        copy.lock().try_extend(&self.lock())?;
        Ok(copy)
    }

    pub(super) fn clear(&mut self) {
        let peeks = self.0.get_mut();
        peeks.unwrap_or_else(PoisonError::into_inner).clear();
    }

    /// `is_masked` tells whether the row itself masks the token at an index.
    pub(super) fn attempt(
        &self,
        mask_digest: u64,
        is_masked: &dyn Fn(usize) -> Result<bool>,
    ) -> Result<Attempt> {
        let mut n_refused = 0;
        for &(_, token) in self.lock().iter().filter(|peek| peek.0 == mask_digest) {
            if !is_masked(token as usize)? {
                break;
            }
            n_refused += 1;
        }
        Ok(Attempt {
            mask_digest,
            n_refused,
        })
    }

    /// Makes `token` the one whose refusal leads from this attempt to the next.
    pub(super) fn note(&self, attempt: Attempt, token: TokenId) -> Result<()> {
        let (mut peeks, digest) = (self.lock(), attempt.mask_digest);
        let mut alike = peeks.iter().filter(|peek| peek.0 == digest);
        if alike.nth(attempt.n_refused as usize) == Some(&(digest, token)) {
            return Ok(());
        }
        peeks.try_reserve(1)?;
        let mut refused = 0..attempt.n_refused;
        peeks.retain(|peek| match peek.0 == digest {
            true => refused.next().is_some(),
            false => peek.0 == 0,
        });
        peeks.push((digest, token));
        Ok(())
    }

    // Any tokens are valid ones, so a panic cannot spoil them.
    fn lock(&self) -> MutexGuard<'_, Vec<(u64, TokenId)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
