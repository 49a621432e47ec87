//! One reply from start to end: draft, verify, stop and record.

mod gaps;
mod step;

use std::ops::Range;

use gaps::Gaps;
pub use step::Step;

use crate::error::{ensure, invalid};
use crate::probs::row::Unpadded;
use crate::{
    Draft, DraftJob, DraftParams, DraftStrategy, Drafter, Error, Finish, Logprobs, Pool, Query,
    Result, Rows, Sampler, SamplerParams, Scale, TokenId, Vocab, draft_batch,
};

/// A sequence's settings.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SequenceParams {
    /// How tokens are drawn, when the reply stops, and what is recorded beside each token.
    pub sampler: SamplerParams,
    /// With `None`, there are no drafts but the caller's own.
    pub draft: Option<DraftParams>,
    /// The scale to record on. With `None`, nothing is recorded.
    pub logprobs: Option<Scale>,
}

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
    sampler: Sampler,
    drafter: Drafter,
    /// The prompt's positions, if it is scored, and then one for each token of output.
    logprobs: Option<Logprobs>,
    n_scored: usize,
    gaps: Gaps,
    error: Option<Error>,
}

impl Clone for Sequence {
    fn clone(&self) -> Self {
        self.try_clone().expect("there is memory for a copy")
    }
}

impl Sequence {
    /// Checks the settings. An error names the field and its range.
    pub fn new(vocab: &Vocab, params: SequenceParams) -> Result<Self> {
        let sampler = Sampler::new(vocab, params.sampler)?;
        let asked = sampler.params();
        ensure!(
            params.logprobs.is_some()
                || (asked.top_logprobs == 0
                    && asked.logprob_ids.is_empty()
                    && !asked.processed_logprobs),
            "top_logprobs, logprob_ids or processed_logprobs is set, but logprobs are off"
        );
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
            sampler,
            drafter,
            logprobs: params.logprobs.map(Logprobs::with_scale).transpose()?,
            n_scored: 0,
            gaps: Gaps::default(),
            error: None,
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
            n_scored: self.n_scored,
            gaps: self.gaps.try_clone()?,
            error: self.error.clone(),
        })
    }

    /// Starts a new reply with the same settings and memory. The prompt is forgotten too.
    pub fn reset(&mut self) {
        self.sampler.reset();
        self.drafter.reset();
        self.logprobs.iter_mut().for_each(Logprobs::clear);
        self.gaps.truncate(0);
        (self.n_scored, self.error) = (0, None);
    }

    /// Replaces the settings' seed and choice index, as for a clone that is another choice.
    pub fn reseed(&mut self, seed: Option<u64>, choice_index: u32) {
        self.sampler.reseed(seed, choice_index);
    }

    /// Makes room for more tokens, their bytes and their logprobs, so that steps allocate nothing.
    pub fn reserve(&mut self, n_tokens: usize, n_bytes: usize) -> Result<()> {
        self.sampler.check_room(n_tokens)?;
        let (params, n_vocab) = (self.sampler.params(), self.sampler.vocab().n_tokens());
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
        self.sampler.check_prompt_room(tokens.len())?;
        self.drafter.reserve(tokens.len())?;
        self.sampler.add_prompt(tokens)?;
        self.drafter.add_prompt(tokens)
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
        let query = Query {
            k: sampler.params().top_logprobs,
            ids: &sampler.params().logprob_ids,
            scale: logprobs.scale(),
            entropy: false,
        };
        logprobs.record_prompt(&Unpadded { rows, n_vocab }, sampler.tokens(), &query, pool)?;
        self.n_scored = logprobs.len();
        Ok(())
    }

    /// Drafts up to `max_len` tokens: none if that is better, and none that would pass a limit.
    pub fn draft(&mut self, max_len: usize) -> Result<Draft<'_>> {
        draft_batch(&mut [self.draft_job(max_len)], 0, None)?;
        Ok(self.drafter.last_draft())
    }

    /// [`draft`](Self::draft) as a part of [`draft_batch`].
    pub fn draft_job(&mut self, max_len: usize) -> DraftJob<'_> {
        let n_left = match self.finish() {
            Some(_) => 0,
            None => self.sampler.room().map_or(usize::MAX, |room| room.0),
        };
        // The last token that there is room for needs no row of its own.
        self.drafter.job(max_len.min(n_left.saturating_sub(1)))
    }

    /// Goes back to just after the context's first `len` tokens: penalties, Mirostat, text, stops,
    /// logprobs and finish. The same rows then give the same reply again.
    pub fn rewind(&mut self, len: usize) -> Result<()> {
        let own = self.len();
        ensure!(
            len <= own,
            "the length is {len}, but there are {own} tokens"
        );
        let full_len = self.gaps.full_len(len);
        self.sampler.rewind(full_len)?;
        self.gaps.truncate(full_len);
        self.sampler.set_n_removed(self.gaps.n_tokens());
        (self.n_scored, self.error) = (self.n_scored.min(full_len), None);
        if let Some(logprobs) = &mut self.logprobs {
            logprobs.truncate(self.n_scored + self.sampler.output().len());
        }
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
            self.gaps.add(start..end)?;
            self.sampler.set_n_removed(self.gaps.n_tokens());
        }
        self.drafter.remove(start..end)
    }

    /// The tokens of the context: prompt and output, less those removed.
    pub fn len(&self) -> usize {
        self.sampler.n_context()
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

    fn n_prompt(&self) -> usize {
        self.sampler.tokens().len() - self.sampler.output().len()
    }
}

pub(crate) fn no_logprobs() -> Error {
    invalid!("logprobs are off in this sequence's settings")
}
