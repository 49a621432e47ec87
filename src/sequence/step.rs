//! The calls that emit tokens: a whole draft at once, or a row at a time.

use super::drafted::Sequence;
use super::reply::Reply;
use crate::error::{check_limit, ensure};
use crate::os::hot;
use crate::sample::{Choice, check_proposal};
use crate::token::index_of;
use crate::{Error, Finish, MAX_DRAFT, Result, Row, Rows, TokenId, TokenLogprob};

/// What a step emitted.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step<'a> {
    /// The accepted part of the draft, and then one token more unless the reply ended first. Those
    /// that may begin a banned phrase are held back for a later step, so none is ever taken back.
    pub tokens: &'a [TokenId],
    /// How many of the draft's tokens were accepted.
    pub n_accepted: usize,
    /// The text that the settings' [`OutputKind`](crate::OutputKind) asks for.
    pub text: &'a str,
    /// Where the tokens' positions start in [`Sequence::logprobs`].
    pub first_position: usize,
    /// The context's length. The model has not seen its last token, so the KV cache keeps one less.
    /// After a banned phrase it is less than it was.
    pub n_context: usize,
    /// That token, which is the next to decode.
    pub last_token: Option<TokenId>,
    /// Why the reply ended, if it has.
    pub finish: Option<Finish>,
    /// The cause of [`Finish::Error`].
    pub error: Option<&'a Error>,
}

/// Each row's mask, if it has one.
pub(crate) type Masks<'a> = dyn Fn(usize) -> Result<Option<&'a [u32]>> + 'a;
/// What each of a draft's tokens was drawn from.
pub(crate) type Proposals<'a> = dyn Fn(usize) -> Result<&'a [TokenLogprob]> + 'a;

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
        self.step_with(draft, None, rows, &masks_of(masks, rows)?)
    }

    /// [`step`](Self::step) for a draft that a model drew at random, each token from the distinct
    /// tokens and logprobs in `drawn_from`, which need not be normalised.
    ///
    /// Rejection sampling accepts more of it than matching does. The tokens have the same
    /// distribution as without a draft, but are not those that the seed would give.
    pub fn step_sampled(
        &mut self,
        draft: &[TokenId],
        drawn_from: &[&[TokenLogprob]],
        rows: &dyn Rows,
        masks: &[Option<&[u32]>],
    ) -> Result<Step<'_>> {
        let (n_lists, n_draft) = (drawn_from.len(), draft.len());
        ensure!(
            n_lists == n_draft,
            "drawn_from has {n_lists} lists for a draft of {n_draft} tokens"
        );
        self.step_with(
            draft,
            Some(&|index| Ok(drawn_from[index])),
            rows,
            &masks_of(masks, rows)?,
        )
    }

    hot!(
        "step",
        pub(crate) fn step_with(
            &mut self,
            draft: &[TokenId],
            mut proposals: Option<&Proposals>,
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
                let check = || self.sampler.0.check_sizes(rows.row(index)?, masks(index)?);
                check().map_err(at_row(index))?;
            }
            if let Some(proposals) = proposals {
                for (index, &token) in draft.iter().enumerate() {
                    let check = || {
                        check_proposal(token, proposals(index)?, self.sampler.vocab().n_tokens())
                    };
                    check().map_err(|error| error.at(format_args!("drawn_from[{index}]")))?;
                }
            }
            self.prepare(n_rows)?;
            self.drafter.set_draft(draft)?;

            let n_before = self.sampler.output().len();
            // After a banned phrase that began in this step, the row there is simply sampled again.
            while let Some(index) = self.sampler.output().len().checked_sub(n_before) {
                // The drafter's copy, since a C caller's draft may lie among the reply's own tokens.
                let drafted = self.drafter.last_draft().tokens.get(index).copied();
                let reply = &mut self.sampler.0;
                let mut sample = || {
                    let choice = match (drafted, proposals) {
                        (Some(token), Some(proposals)) => {
                            Choice::Proposed(token, proposals(index)?)
                        }
                        _ => Choice::Draw,
                    };
                    reply.draw(
                        rows.row(index)?,
                        masks(index)?,
                        choice,
                        self.logprobs.as_mut(),
                    )
                };
                let token = sample()
                    .map_err(|error| reply.fail(at_row(index)(error)))
                    .ok();
                let stands = reply.context.output().len() > n_before + index;
                if !stands {
                    // What was learned of the draft's tokens would bias a second test of them.
                    proposals = None;
                    self.follow_output();
                }
                if self.finish().is_some() || (stands && token != drafted) {
                    break;
                }
            }
            self.report(n_before)
        }
    );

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
        let reply = &mut self.sampler.0;
        match (row, self.logprobs.as_mut()) {
            (Some(row), logprobs) => _ = reply.sample(row, mask, Choice::Given(token), logprobs)?,
            (None, Some(logprobs)) => logprobs.all_or_nothing(|logprobs| {
                logprobs.append_empty(token, None)?;
                reply.push(token, None)
            })?,
            (None, None) => reply.push(token, None)?,
        }
        self.follow_output();
        self.report(n_before)
    }

    /// Says which draft the next commits verify, if it is not the one proposed.
    pub fn set_draft(&mut self, draft: &[TokenId]) -> Result<()> {
        self.check_draft(draft)?;
        self.drafter.set_draft(draft)
    }

    #[inline(always)]
    fn check_draft(&self, draft: &[TokenId]) -> Result<()> {
        check_limit("the draft's length", draft.len(), MAX_DRAFT)?;
        for (i, &id) in draft.iter().enumerate() {
            let index = index_of(id, self.sampler.vocab().n_tokens());
            index.map_err(|error| error.at(format_args!("draft[{i}]")))?;
        }
        Ok(())
    }

    /// After this, the drafter cannot fail to take `n_tokens`.
    #[inline(always)]
    fn prepare(&mut self, n_tokens: usize) -> Result<()> {
        self.sampler.0.check_unfinished()?;
        let (n_scored, n_prompt) = (self.n_scored, self.sampler.0.context.n_prompt());
        ensure!(
            n_scored == 0 || n_scored == n_prompt,
            "only {n_scored} of the prompt's {n_prompt} tokens are scored; score the rest first"
        );
        self.sampler.0.context.check_room(n_tokens)?;
        self.drafter.reserve(n_tokens)
    }

    hot!(
        "step",
        /// Brings the drafter and the constraint up to date with an output that had `n_before` tokens.
        fn report(&mut self, n_before: usize) -> Result<Step<'_>> {
            let reply = &mut self.sampler.0;
            let n_accepted = match reply.context.output().get(n_before..) {
                Some(tokens) => self.drafter.absorb(tokens),
                None => self.drafter.rewind(reply.context.len()).map(|()| 0)?,
            };
            if reply.error.is_none()
                && let Some(Err(error)) = reply
                    .asked()
                    .grammar
                    .as_mut()
                    .map(|own| own.host().map(drop))
            {
                reply.fail(error);
            }
            let finish = reply.finish();
            if finish.is_some() && reply.error.is_none() {
                // A memory that cannot grow costs other requests some speed, and this one nothing.
                let _ = self.drafter.share();
            }
            let Reply {
                settings,
                context,
                text,
                error,
                ..
            } = reply;
            let first = std::mem::replace(&mut self.n_given, text.n_final());
            Ok(Step {
                tokens: &context.output()[first..self.n_given],
                n_accepted,
                text: text.take(settings.params.output_kind),
                first_position: self.n_scored + first,
                n_context: context.len(),
                last_token: context.last(),
                finish,
                error: error.as_ref(),
            })
        }
    );
}

fn masks_of<'a>(
    masks: &'a [Option<&[u32]>],
    rows: &dyn Rows,
) -> Result<impl Fn(usize) -> Result<Option<&'a [u32]>> + use<'a>> {
    let (n_masks, n_rows) = (masks.len(), rows.n_rows());
    ensure!(
        n_masks == 0 || n_masks == n_rows,
        "there are {n_masks} masks for {n_rows} rows"
    );
    let masks: &'a [Option<&'a [u32]>] = masks;
    Ok(move |index: usize| Ok(masks.get(index).copied().flatten()))
}
