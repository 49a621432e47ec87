//! What a sequence needs of its sampler: the room that is left, and a way back.

use super::mask::check_mask;
use super::{Finish, Sampler, SamplerParams};
use crate::{Result, Row, TokenId};

impl Sampler {
    pub(crate) fn params(&self) -> &SamplerParams {
        &self.settings.params
    }

    /// The tokens that count towards `context_length`.
    pub(crate) fn n_context(&self) -> usize {
        self.tokens().len() - self.n_removed
    }

    pub(crate) fn set_n_removed(&mut self, n_removed: usize) {
        self.n_removed = n_removed;
    }

    /// How many more tokens the nearer limit allows, and which it is.
    pub(crate) fn room(&self) -> Option<(usize, Finish)> {
        let params = self.params();
        let limits = [
            (params.max_tokens, self.output().len(), Finish::MaxTokens),
            (
                params.context_length,
                self.n_context(),
                Finish::ContextLength,
            ),
        ];
        let rooms = limits
            .into_iter()
            .filter_map(|(limit, n_used, finish)| Some((limit?.saturating_sub(n_used), finish)));
        rooms.min_by_key(|&(n_left, _)| n_left)
    }

    pub(crate) fn check_room(&self, n_more: usize) -> Result<()> {
        self.history.check_room(n_more).map(drop)
    }

    /// The faults that can be seen without reading a logit.
    pub(crate) fn check_sizes(&self, row: Row, mask: Option<&[u32]>) -> Result<()> {
        let n_vocab = self.vocab().n_tokens();
        mask.map_or(Ok(()), |mask| check_mask(mask, n_vocab))?;
        row.unpadded(n_vocab).map(drop)
    }

    /// [`output`](Self::output) and [`take_text`](Self::take_text) in one borrow.
    pub(crate) fn output_and_text(&mut self) -> (&[TokenId], &str) {
        let kind = self.settings.params.output_kind;
        (self.history.output(), self.reply.take_text(kind))
    }

    /// Ends the reply with [`Finish::Error`].
    pub(crate) fn fail(&mut self) {
        self.reply.fail();
    }

    /// Becomes what it was after its first `len` tokens.
    pub(crate) fn rewind(&mut self, len: usize) -> Result<()> {
        if len == self.tokens().len() && self.finish() != Some(Finish::Error) {
            self.peeks.clear();
            return Ok(());
        }
        self.history.truncate(&self.settings, len)?;
        self.peeks.clear();
        self.mus.truncate(self.history.output().len());
        self.reply.rewind(&self.settings, self.history.output());
        Ok(())
    }
}
