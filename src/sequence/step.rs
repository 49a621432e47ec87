//! The calls that emit tokens: a whole draft at once, or a row at a time.

use super::Sequence;
use crate::error::{check_limit, ensure};
use crate::token::index_of;
use crate::{Error, Finish, MAX_DRAFT, Result, Row, Rows, TokenId, TokenLogprob};

/// What a step emitted.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step<'a> {
    /// The accepted part of the draft, and then one token more unless the reply ended first.
    pub tokens: &'a [TokenId],
    /// How many of them were the draft's.
    pub n_accepted: usize,
    /// The text that the settings' [`OutputKind`](crate::OutputKind) asks for.
    pub text: &'a str,
    /// Where the tokens' positions start in [`Sequence::logprobs`].
    pub first_position: usize,
    /// The context's length. The model has not seen its last token, so the KV cache keeps one less.
    pub n_context: usize,
    /// Why the reply ended, if it has.
    pub finish: Option<Finish>,
    /// The cause of [`Finish::Error`].
    pub error: Option<&'a Error>,
}

/// Each row's mask, if it has one.
pub(crate) type Masks<'a> = dyn Fn(usize) -> Result<Option<&'a [u32]>> + 'a;

impl Sequence {
    /// Verifies a draft, which may be empty or the caller's own.
    ///
    /// `rows` are the model's for the context's last token and for each of the draft's. Each is
    /// sampled just as it would be without a draft, until a token differs from the draft's; later
    /// rows are not read. `masks` is empty, or has an item for each row.
    ///
    /// A row with NaN or with no token left ends the reply with [`Finish::Error`], after the tokens
    /// before it. That is not an `Err`, which means that nothing has changed.
    pub fn step(
        &mut self,
        draft: &[TokenId],
        rows: &dyn Rows,
        masks: &[Option<&[u32]>],
    ) -> Result<Step<'_>> {
        let (n_masks, n_rows) = (masks.len(), rows.n_rows());
        ensure!(
            n_masks == 0 || n_masks == n_rows,
            "there are {n_masks} masks for {n_rows} rows"
        );
        self.step_with(draft, rows, &|index| {
            Ok(masks.get(index).copied().flatten())
        })
    }

    pub(crate) fn step_with(
        &mut self,
        draft: &[TokenId],
        rows: &dyn Rows,
        masks: &Masks,
    ) -> Result<Step<'_>> {
        self.check_draft(draft)?;
        let (n_draft, n_rows) = (draft.len(), rows.n_rows());
        ensure!(
            n_rows == n_draft + 1,
            "there are {n_rows} rows, but a draft of {n_draft} tokens needs {}",
            n_draft + 1
        );
        let at_row = |index: usize| move |error: Error| error.at(format_args!("row {index}"));
        for index in 0..n_rows {
            let check = || self.sampler.check_sizes(rows.row(index)?, masks(index)?);
            check().map_err(at_row(index))?;
        }
        self.prepare(n_rows)?;
        self.drafter.set_draft(draft)?;

        let n_before = self.sampler.output().len();
        for index in 0..n_rows {
            let mut sample = || {
                let (row, mask) = (rows.row(index)?, masks(index)?);
                self.sampler
                    .sample_row(row, mask, None, self.logprobs.as_mut())
            };
            match sample().map_err(at_row(index)) {
                Ok(token) if self.is_drafted(index, token) && self.finish().is_none() => {}
                Ok(_) => break,
                Err(error) => {
                    self.sampler.fail();
                    self.error = Some(error);
                    break;
                }
            }
        }
        Ok(self.report(n_before))
    }

    /// The token that a step would draw from this row, with its processed logprob. The reply does
    /// not move on, so a host with a grammar can mask, peek again, and then
    /// [`commit`](Self::commit). `kept` and retries are as in
    /// [`Sampler::peek`](crate::Sampler::peek).
    pub fn peek<'a>(
        &self,
        row: impl Into<Row<'a>>,
        mask: Option<&[u32]>,
        kept: Option<&mut Vec<TokenLogprob>>,
    ) -> Result<TokenLogprob> {
        self.sampler.peek(row, mask, kept)
    }

    /// Emits any token. With the row and mask that it was peeked from, that is the same as a step.
    ///
    /// Without a row, as for a token that a grammar forces, its position has no values and Mirostat
    /// stays as it was. `n_accepted` is 1 if it is the latest draft's next token.
    pub fn commit(
        &mut self,
        token: TokenId,
        row: Option<Row>,
        mask: Option<&[u32]>,
    ) -> Result<Step<'_>> {
        index_of(token, self.sampler.vocab().n_tokens())?;
        ensure!(
            row.is_some() || mask.is_none(),
            "there is a mask, but no row"
        );
        self.prepare(1)?;
        let n_before = self.sampler.output().len();
        match (row, self.logprobs.as_mut()) {
            (Some(row), logprobs) => {
                _ = self.sampler.sample_row(row, mask, Some(token), logprobs)?
            }
            (None, Some(logprobs)) => logprobs.all_or_nothing(|logprobs| {
                logprobs.append_empty(token, None)?;
                self.sampler.accept(token, None)
            })?,
            (None, None) => self.sampler.accept(token, None)?,
        }
        Ok(self.report(n_before))
    }

    /// Says which draft the next commits verify, if it is not the one proposed.
    pub fn set_draft(&mut self, draft: &[TokenId]) -> Result<()> {
        self.check_draft(draft)?;
        self.drafter.set_draft(draft)
    }

    /// By the drafter's copy, since a C caller's draft may lie among the sampler's own tokens.
    fn is_drafted(&self, index: usize, token: TokenId) -> bool {
        self.drafter.last_draft().tokens.get(index) == Some(&token)
    }

    fn check_draft(&self, draft: &[TokenId]) -> Result<()> {
        check_limit("the draft's length", draft.len(), MAX_DRAFT)?;
        for (i, &id) in draft.iter().enumerate() {
            let index = index_of(id, self.sampler.vocab().n_tokens());
            index.map_err(|error| error.at(format_args!("draft[{i}]")))?;
        }
        Ok(())
    }

    /// After this, the drafter cannot fail to take `n_tokens`.
    fn prepare(&mut self, n_tokens: usize) -> Result<()> {
        self.sampler.check_unfinished()?;
        let (n_scored, n_prompt) = (self.n_scored, self.n_prompt());
        ensure!(
            n_scored == 0 || n_scored == n_prompt,
            "only {n_scored} of the prompt's {n_prompt} tokens are scored; score the rest first"
        );
        self.sampler.check_room(n_tokens)?;
        self.drafter.reserve(n_tokens)
    }

    /// Hands the drafter the output after its first `n_before` tokens.
    fn report(&mut self, n_before: usize) -> Step<'_> {
        let n_accepted = self.drafter.absorb(&self.sampler.output()[n_before..]);
        let (n_context, finish) = (self.len(), self.finish());
        if finish.is_some() && self.error.is_none() {
            // A memory that cannot grow costs other requests some speed, and this one nothing.
            let _ = self.drafter.share();
        }
        let (output, text) = self.sampler.output_and_text();
        Step {
            tokens: &output[n_before..],
            n_accepted,
            text,
            first_position: self.n_scored + n_before,
            n_context,
            finish,
            error: self.error.as_ref(),
        }
    }
}
