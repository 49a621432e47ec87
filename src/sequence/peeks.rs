//! What was peeked at the next place, which tells a draw after a refusal from the refused one.

use crate::memory::TryGrow;
use crate::sample::Attempt;
use crate::{Result, TokenId};

#[derive(Debug, Default)]
pub(super) struct Peeks {
    /// Each token after the refusal of the one before, with its mask's digest. It has those without
    /// a mask, and those under the latest.
    pub(super) tokens: Vec<(u64, TokenId)>,
    /// The latest token, and what it would teach.
    pub(super) lesson: Option<(TokenId, f32)>,
}

impl Peeks {
    pub(super) fn try_clone(&self) -> Result<Self> {
        /// So that the usual retries allocate nothing.
        const ROOM: usize = 4;
        let mut tokens = Vec::new();
        tokens.try_reset(ROOM)?;
        tokens.try_extend(&self.tokens)?;
        Ok(Self { tokens, ..*self })
    }

    pub(super) fn clear(&mut self) {
        self.tokens.clear();
        self.lesson = None;
    }

    /// Makes `token` the one whose refusal leads from this attempt to the next.
    #[inline(always)]
    pub(super) fn note(
        &mut self,
        attempt: Attempt,
        token: TokenId,
        lesson: Option<f32>,
    ) -> Result<()> {
        let (peeks, digest) = (&mut self.tokens, attempt.mask_digest);
        let mut alike = peeks.iter().filter(|peek| peek.0 == digest);
        if alike.nth(attempt.n_refused as usize) != Some(&(digest, token)) {
            peeks.try_reserve(1)?;
            let mut refused = 0..attempt.n_refused;
            peeks.retain(|peek| match peek.0 == digest {
                true => refused.next().is_some(),
                false => peek.0 == 0,
            });
            peeks.push((digest, token));
        }
        self.lesson = lesson.map(|lesson| (token, lesson));
        Ok(())
    }
}
