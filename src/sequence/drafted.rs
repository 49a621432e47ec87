//! A reply with its drafter and its logprobs: making it, drafting for it, and going back.

use std::ops::Range;

use super::params::SequenceParams;
use super::reply::Reply;
use super::sampler::Sampler;
use crate::constraint::{Grammar, Reasoning};
use crate::error::{ensure, invalid};
use crate::probs::row::Unpadded;
use crate::text::Phrases;
use crate::{
    Bias, Constraint, Draft, DraftJob, DraftParams, DraftStrategy, Drafter, Error, Finish,
    Logprobs, Pool, Result, Rows, TokenId, Vocab, draft_batch,
};

/// The most tokens that a constraint is asked to force at once.
const MOST_FORCED: usize = 64;

/// A sampler, a drafter and a buffer of logprobs that move together. Whatever is drafted, the
/// tokens, text, logprobs and finish are those of a run without drafts, bit for bit.
///
/// ```
/// use logitkit::{Row, Scale, Sequence, SequenceParams, TokenKind, Vocab};
///
/// let vocab = Vocab::new([("no", TokenKind::Text), ("yes", TokenKind::Text)])?;
/// let mut params = SequenceParams::default();
/// (params.sampler.temperature, params.logprobs) = (0.0, Some(Scale::Logprob));
/// let mut sequence = Sequence::new(&vocab, params)?;
/// let rows = [Row::from(&[0.0, 4.0]); 3];
/// let step = sequence.step(&[1, 0], &&rows[..], &[])?;
/// assert_eq!((step.tokens, step.n_accepted, step.text), (&[1, 1][..], 1, "yesyes"));
/// # Ok::<(), logitkit::Error>(())
/// ```
#[derive(Debug)]
pub struct Sequence {
    pub(super) sampler: Sampler,
    pub(super) drafter: Drafter,
    /// The prompt's positions, if it is scored, and then one for each token of output.
    pub(super) logprobs: Option<Logprobs>,
    pub(super) n_scored: usize,
    /// The tokens of output that steps have given.
    pub(super) n_given: usize,
}

impl Clone for Sequence {
    fn clone(&self) -> Self {
        self.try_clone().expect("there is memory for a copy")
    }
}

impl Sequence {
    /// Checks the settings. An error names the field and its range.
    pub fn new(vocab: &Vocab, params: SequenceParams) -> Result<Self> {
        params.check()?;
        let mut reply = Reply::new(vocab, params.sampler)?;
        let (phrases, retries) = (&params.banned_phrases, params.phrase_retries);
        if !phrases.is_empty() {
            reply.text.phrases = Some(Phrases::new(phrases, params.phrases_ignore_case, retries)?);
        }
        let reasoning = params
            .reasoning
            .map(|own| Reasoning::new(own, vocab.n_tokens()));
        reply.reasoning = reasoning.transpose()?;
        reply.checks_draw_first = params.checks_draw_first;
        let asked = &reply.settings.params;
        let off = || DraftParams::preset(DraftStrategy::Off);
        let mut drafter = Drafter::new(params.draft.unwrap_or_else(off))?;
        // A token that ends the reply comes from the row before it, so a row of its own is wasted.
        let eos_ids = if asked.ignore_eos {
            &[]
        } else {
            vocab.eos_ids()
        };
        drafter.restrict(vocab.n_tokens(), [eos_ids, &asked.stop_ids])?;
        Ok(Self {
            sampler: Sampler(reply),
            drafter,
            logprobs: params.logprobs.map(Logprobs::with_scale).transpose()?,
            n_scored: 0,
            n_given: 0,
        })
    }

    /// `clone`, with a lack of memory as an error.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            sampler: self.sampler.try_clone()?,
            drafter: self.drafter.try_clone()?,
            logprobs: self
                .logprobs
                .as_ref()
                .map(|all| all.slice(..))
                .transpose()?,
            ..*self
        })
    }

    /// Starts a new reply with the same settings and memory. The prompt is forgotten too.
    pub fn reset(&mut self) {
        self.sampler.reset();
        self.drafter.reset();
        self.logprobs.iter_mut().for_each(Logprobs::clear);
        (self.n_scored, self.n_given) = (0, 0);
    }

    /// Replaces the settings' seed and choice index, as for a clone that is another choice.
    pub fn reseed(&mut self, seed: Option<u64>, choice_index: u32) {
        self.sampler.reseed(seed, choice_index);
    }

    /// Makes room for more tokens, their bytes and their logprobs, so that steps allocate nothing.
    pub fn reserve(&mut self, n_tokens: usize, n_bytes: usize) -> Result<()> {
        let Reply {
            settings, context, ..
        } = &self.sampler.0;
        context.check_room(n_tokens)?;
        let (params, n_vocab) = (&settings.params, settings.vocab.n_tokens());
        let n_each = params.top_logprobs.min(n_vocab) + params.logprob_ids.len() + 1;
        // First, since it has a limit of its own.
        if let Some(logprobs) = &mut self.logprobs {
            logprobs.reserve(n_tokens, n_tokens.saturating_mul(n_each))?;
        }
        self.sampler.reserve(n_tokens, n_bytes)?;
        self.drafter.reserve(n_tokens)
    }

    /// Adds to the prompt, before any output. It may come in pieces, and hold
    /// [`MEDIA_TOKEN`](crate::MEDIA_TOKEN).
    pub fn add_prompt(&mut self, tokens: &[TokenId]) -> Result<()> {
        self.sampler.0.check_prompt_room(tokens.len())?;
        self.drafter.reserve(tokens.len())?;
        self.sampler.add_prompt(tokens)?;
        self.drafter.add_prompt(tokens)
    }

    /// Sets or removes the rule for what may come next, before any output. A reset keeps it.
    pub fn set_constraint(&mut self, constraint: Option<Box<dyn Constraint>>) -> Result<()> {
        self.check_constraint_may_change()?;
        self.sampler.0.asked().grammar = constraint.map(Grammar::new);
        Ok(())
    }

    pub(crate) fn check_constraint_may_change(&self) -> Result<()> {
        ensure!(
            self.sampler.output().is_empty(),
            "the output has begun, so the constraint cannot change"
        );
        Ok(())
    }

    /// Replaces the settings' bias from the next token on, until a reset.
    pub fn set_bias(&mut self, bias: &Bias) -> Result<()> {
        bias.check_ids(self.sampler.vocab().n_tokens())?;
        self.sampler.0.edits.bias = Some(bias.try_clone()?);
        Ok(())
    }

    /// Forces the closing of the block of reasoning, as if its budget had just run out. It tells
    /// whether there was one that was not being closed already.
    pub fn end_reasoning(&mut self) -> bool {
        let Reply {
            context, reasoning, ..
        } = &mut self.sampler.0;
        reasoning
            .as_mut()
            .is_some_and(|own| own.end(context.output().len()))
    }

    /// Adds text to draft from, as [`Drafter::add_reference`] does.
    pub fn add_reference(&mut self, tokens: &[TokenId]) -> Result<()> {
        self.drafter.add_reference(tokens)
    }

    /// Gives the shared memory the output so far, as [`Drafter::share`] does. A reply that ends by
    /// its own settings does this itself.
    pub fn share(&mut self) -> Result<()> {
        self.drafter.share()
    }

    /// Records the prompt's raw logprobs ahead of the output's, from its rows in consecutive
    /// batches, as [`Logprobs::record_prompt`] does.
    pub fn record_prompt(&mut self, rows: &dyn Rows, pool: Option<&Pool>) -> Result<()> {
        let (sampler, n_vocab) = (&self.sampler, self.sampler.vocab().n_tokens());
        let logprobs = self.logprobs.as_mut().ok_or_else(no_logprobs)?;
        ensure!(
            sampler.output().is_empty(),
            "the output has begun, so the prompt cannot be scored"
        );
        let query = sampler.0.settings.query(logprobs.scale());
        logprobs.record_prompt(&Unpadded { rows, n_vocab }, sampler.tokens(), &query, pool)?;
        self.n_scored = logprobs.len();
        Ok(())
    }

    /// Drafts up to `max_len` tokens: none if that is better, and none that would pass a limit.
    /// Tokens that the reasoning budget or the constraint forces are drafted first.
    pub fn draft(&mut self, max_len: usize) -> Result<Draft<'_>> {
        draft_batch(&mut [self.draft_job(max_len)], 0, None)?;
        Ok(self.drafter.last_draft())
    }

    /// [`draft`](Self::draft) as a part of [`draft_batch`].
    pub fn draft_job(&mut self, max_len: usize) -> DraftJob<'_> {
        let reply = &mut self.sampler.0;
        let n_left = match reply.finish() {
            Some(_) => 0,
            None => reply.room().map_or(usize::MAX, |room| room.0),
        };
        // The last token that there is room for needs no row of its own.
        let max_len = max_len.min(n_left.saturating_sub(1));
        if !reply.forced().is_empty() {
            return self.drafter.job_of(reply.forced(), max_len);
        }
        let (n_vocab, may_ask) = (
            reply.settings.vocab.n_tokens(),
            max_len > 0 && !reply.pauses_constraint(),
        );
        if let Some(grammar) = reply.asked().grammar.as_mut().filter(|_| may_ask)
            && let forced @ [_, ..] = grammar.forced(&mut [0; MOST_FORCED], n_vocab)
        {
            return self.drafter.job_of(forced, max_len);
        }
        let n_free = reply
            .reasoning
            .as_ref()
            .and_then(|own| own.n_left(reply.context.output().len()));
        self.drafter.job(max_len.min(n_free.unwrap_or(usize::MAX)))
    }

    /// Goes back to just after the context's first `len` tokens: penalties, Mirostat, text, stops,
    /// logprobs and finish. The same rows then give the same reply again.
    pub fn rewind(&mut self, len: usize) -> Result<()> {
        let own = self.len();
        ensure!(
            len <= own,
            "the length is {len}, but there are {own} tokens"
        );
        let position = self.sampler.0.context.position_after(len);
        self.sampler.0.rewind(position)?;
        self.n_scored = self.n_scored.min(position);
        self.follow_output();
        self.drafter.rewind(len)
    }

    /// Removes a range of the context, as a context shift does. Drafts and `context_length` no
    /// longer see those tokens; the text, the logprobs and the penalties keep them.
    pub fn remove(&mut self, range: Range<usize>) -> Result<()> {
        let (Range { start, end }, len) = (range, self.len());
        ensure!(
            start <= end && end <= len,
            "[{start}, {end}) is not a range of the {len} tokens"
        );
        if start < end {
            let Reply { context, text, .. } = &mut self.sampler.0;
            let n_before = context
                .remove(start..end)?
                .saturating_sub(context.n_prompt());
            // A banned phrase cannot go back to what the model has lost.
            text.phrases.iter_mut().for_each(|own| own.settle(n_before));
        }
        self.drafter.remove(start..end)
    }

    /// The tokens of the context: prompt and output, less those removed.
    pub fn len(&self) -> usize {
        self.sampler.0.context.len()
    }

    /// Whether the context is empty.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Why the reply ended, if it has.
    pub fn finish(&self) -> Option<Finish> {
        self.sampler.finish()
    }

    /// For the tokens, the whole text and the seed.
    pub fn sampler(&self) -> &Sampler {
        &self.sampler
    }

    /// For the last draft and the statistics.
    pub fn drafter(&self) -> &Drafter {
        &self.drafter
    }

    /// The prompt's positions if it was scored, and then one for each token of output.
    pub fn logprobs(&self) -> Option<&Logprobs> {
        self.logprobs.as_ref()
    }

    /// The C ABI keeps the buffer in a handle of its own between calls.
    pub(crate) fn replace_logprobs(&mut self, logprobs: Option<Logprobs>) -> Option<Logprobs> {
        std::mem::replace(&mut self.logprobs, logprobs)
    }

    /// Drops what was kept for tokens that have been taken back.
    pub(super) fn follow_output(&mut self) {
        let n_output = self.sampler.output().len();
        self.n_given = self.n_given.min(n_output);
        if let Some(logprobs) = &mut self.logprobs {
            logprobs.truncate(self.n_scored + n_output);
        }
    }
}

pub(crate) fn no_logprobs() -> Error {
    invalid!("logprobs are off in this sequence's settings")
}
