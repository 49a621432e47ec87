//! One sequence's sampler: its settings, its state, and the calls that move it on.

use triomphe::Arc;

use super::filters::Step;
use super::history::History;
use super::mirostat::{initial_mu, next_mu};
use super::params::{Mirostat, SamplerParams};
use super::pick::Picker;
use super::random::Stream;
use super::reply::{Finish, Reply};
use super::retry::{Attempt, Peeks};
use super::settings::Settings;
use crate::error::{ensure, failure};
use crate::memory::{try_arc, try_to_vec};
use crate::os::with_scratch;
use crate::probs::source::MASKED;
use crate::token::{check_vocab_size, index_of};
use crate::{Logprobs, MEDIA_TOKEN, Result, Row, Scale, TokenId, TokenLogprob, Vocab};

/// Draws one sequence's tokens, and turns them into text up to a stop.
///
/// Where a call takes a `mask`, token i is allowed if bit i % 32 of word i / 32 is set.
///
/// ```
/// use logitkit::{Finish, Logprobs, Sampler, SamplerParams, TokenKind, Vocab};
///
/// let vocab = Vocab::new([("no", TokenKind::Text), ("yes", TokenKind::Text)])?;
/// let mut params = SamplerParams::default();
/// params.top_p = 0.9;
/// params.max_tokens = Some(2);
/// let mut sampler = Sampler::new(&vocab, params)?;
/// let mut logprobs = Logprobs::new();
/// while sampler.finish().is_none() {
///     sampler.sample(&[0.0, 4.0], None, Some(&mut logprobs))?;
/// }
/// assert_eq!((sampler.text(), sampler.finish()), ("yesyes", Some(Finish::MaxTokens)));
/// # Ok::<(), logitkit::Error>(())
/// ```
#[derive(Debug)]
pub struct Sampler {
    pub(super) settings: Arc<Settings>,
    pub(super) history: History,
    pub(super) reply: Reply,
    /// The seed that was asked for, which `random` has unless it is `None`.
    seed: Option<u64>,
    random: Stream,
    pub(super) peeks: Peeks,
    /// Mirostat's limit after each token of output. Empty without Mirostat.
    pub(super) mus: Vec<f64>,
    /// The tokens that no longer count towards `context_length`.
    pub(super) n_removed: usize,
}

impl Clone for Sampler {
    fn clone(&self) -> Self {
        self.try_clone().expect("there is memory for a copy")
    }
}

impl Sampler {
    /// Checks the settings. An error names the field and its range.
    pub fn new(vocab: &Vocab, params: SamplerParams) -> Result<Self> {
        let settings = Settings::new(vocab, params)?;
        let params = &settings.params;
        Ok(Self {
            history: History::new(&settings)?,
            reply: Reply::new(&settings)?,
            seed: params.seed,
            random: Stream::new(params.seed, params.choice_index),
            peeks: Peeks::new()?,
            mus: Vec::new(),
            n_removed: 0,
            settings: try_arc(settings)?,
        })
    }

    /// `clone`, with a lack of memory as an error.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            settings: Arc::clone(&self.settings),
            history: self.history.try_clone()?,
            reply: self.reply.try_clone()?,
            peeks: self.peeks.try_clone()?,
            mus: try_to_vec(&self.mus)?,
            ..*self
        })
    }

    /// Starts a new sequence with the same settings and memory. The prompt is forgotten too.
    pub fn reset(&mut self) {
        self.history.clear();
        self.reply.clear(&self.settings);
        self.reseed(self.seed, self.random.choice_index);
        self.mus.clear();
        self.n_removed = 0;
    }

    /// Replaces the settings' seed and choice index, as for a clone that is another choice.
    pub fn reseed(&mut self, seed: Option<u64>, choice_index: u32) {
        (self.seed, self.random) = (seed, Stream::new(seed, choice_index));
        self.peeks.clear();
    }

    /// Makes room for more tokens and their bytes, so that adding them allocates nothing.
    pub fn reserve(&mut self, n_tokens: usize, n_bytes: usize) -> Result<()> {
        self.history.reserve(n_tokens)?;
        if self.has_mirostat() {
            self.mus.try_reserve(n_tokens)?;
        }
        self.reply.reserve(n_bytes)
    }

    /// Adds to the prompt, which may come in pieces and hold [`MEDIA_TOKEN`].
    pub fn add_prompt(&mut self, tokens: &[TokenId]) -> Result<()> {
        self.check_prompt_room(tokens.len())?;
        for (i, &id) in tokens
            .iter()
            .enumerate()
            .filter(|&(_, &id)| id != MEDIA_TOKEN)
        {
            index_of(id, self.vocab().n_tokens()).map_err(|e| e.at(format_args!("prompt[{i}]")))?;
        }
        self.history.reserve(tokens.len())?;
        self.history.extend(&self.settings, tokens, true);
        self.peeks.clear();
        Ok(())
    }

    pub(crate) fn check_prompt_room(&self, n_tokens: usize) -> Result<()> {
        ensure!(
            self.output().is_empty(),
            "the output has begun, so the prompt cannot grow"
        );
        self.history.check_room(n_tokens)?;
        let len = self.n_context() + n_tokens;
        if let Some(context) = self.params().context_length {
            // A prompt that is only scored may fill the context.
            let n_wanted = usize::from(self.params().max_tokens != Some(0));
            ensure!(
                len + n_wanted <= context,
                "a prompt of {len} tokens leaves no room in a context_length of {context}"
            );
        }
        Ok(())
    }

    /// Draws the next token and accepts it. Its position is appended to `logprobs`, on that
    /// buffer's scale, and that does not change which token is drawn.
    pub fn sample<'a>(
        &mut self,
        row: impl Into<Row<'a>>,
        mask: Option<&[u32]>,
        logprobs: Option<&mut Logprobs>,
    ) -> Result<TokenId> {
        self.sample_row(row.into(), mask, None, logprobs)
    }

    /// `forced` is a token of the vocabulary to take in place of the one drawn.
    pub(crate) fn sample_row(
        &mut self,
        row: Row,
        mask: Option<&[u32]>,
        forced: Option<TokenId>,
        mut logprobs: Option<&mut Logprobs>,
    ) -> Result<TokenId> {
        let n_recorded = logprobs.as_ref().map_or(0, |buffer| buffer.len());
        let scale = logprobs.as_ref().map(|buffer| buffer.scale());
        let steers = self.steers();
        let picker = Picker {
            forced,
            ..self.picker()?
        };
        let picked = picker.pick(row, mask, scale, &mut |mut picked| {
            let logprob = steers.then(|| picked.logprob()).transpose()?;
            let logprob = logprob.filter(|&logprob| logprob > MASKED);
            logprobs
                .as_mut()
                .map_or(Ok(()), |buffer| buffer.append_score(picked.score))?;
            Ok((picked.token(), logprob))
        });
        let accepted =
            picked.and_then(|(token, logprob)| self.accept(token, logprob).map(|()| token));
        accepted.inspect_err(|_| {
            logprobs
                .into_iter()
                .for_each(|buffer| buffer.truncate(n_recorded))
        })
    }

    /// The token that [`sample`](Self::sample) would draw. The reply does not move on.
    ///
    /// If a grammar refuses the token, mask it, by `mask` or in the row, and peek again. That draw
    /// is independent of this one.
    ///
    /// `kept` receives every token that could have been drawn, in no order, with its processed
    /// logprob.
    pub fn peek<'a>(
        &self,
        row: impl Into<Row<'a>>,
        mask: Option<&[u32]>,
        kept: Option<&mut Vec<TokenLogprob>>,
    ) -> Result<TokenLogprob> {
        self.peek_row(row.into(), mask, kept, &|_| Ok(()))
    }

    /// If `check_n_kept` fails, so does the peek, and it is not remembered.
    pub(crate) fn peek_row(
        &self,
        row: Row,
        mask: Option<&[u32]>,
        mut kept: Option<&mut Vec<TokenLogprob>>,
        check_n_kept: &dyn Fn(usize) -> Result<()>,
    ) -> Result<TokenLogprob> {
        self.picker()?.pick(row, mask, None, &mut |mut picked| {
            let (id, logprob) = (picked.token(), picked.logprob()?);
            if let Some(kept) = &mut kept {
                picked.list_kept(Scale::Logprob, kept)?;
                check_n_kept(kept.len())?;
            }
            self.peeks.note(picked.attempt, id)?;
            Ok(TokenLogprob { id, logprob })
        })
    }

    /// Replaces a row with its processed logits: edited, divided by the temperature, and masked
    /// unless kept. Padding is masked too. The sampler does not change.
    pub fn apply(&self, logits: &mut [f32], mask: Option<&[u32]>) -> Result<()> {
        check_vocab_size(logits.len())?;
        with_scratch(|kept: &mut Vec<TokenLogprob>| {
            let row = Row::F32(logits);
            self.picker()?.pick(row, mask, None, &mut |mut picked| {
                picked.list_kept(Scale::Logit, kept)
            })?;
            logits.fill(MASKED);
            kept.iter()
                .for_each(|token| logits[token.id as usize] = token.logprob);
            Ok(())
        })
    }

    /// Makes any token the next of the output.
    ///
    /// Mirostat learns from `logprob`, the token's processed logprob as [`peek`](Self::peek)
    /// gives it. Without one, as for a forced token, it stays as it was.
    pub fn accept(&mut self, token: TokenId, logprob: Option<f32>) -> Result<()> {
        self.check_unfinished()?;
        if let Some(logprob) = logprob {
            ensure!(
                (f32::MIN..=0.0).contains(&logprob),
                "logprob is {logprob}; it must be finite and at most 0"
            );
        }
        self.reserve(1, self.vocab().bytes(token)?.len())?;
        if self.has_mirostat() {
            let (params, mu) = (&self.settings.params, self.mirostat_mu());
            let logprob = logprob.filter(|_| self.steers());
            self.mus
                .push(logprob.map_or(mu, |logprob| next_mu(params, mu, logprob)));
        }
        self.history.extend(&self.settings, &[token], false);
        self.peeks.clear();
        let reached = self.room().filter(|&(n_left, _)| n_left == 0);
        self.reply
            .push(&self.settings, token, reached.map(|(_, limit)| limit));
        Ok(())
    }

    /// The text that the settings' [`OutputKind`](super::OutputKind) asks for.
    pub fn take_text(&mut self) -> &str {
        self.reply.take_text(self.settings.params.output_kind)
    }

    /// The text so far. Until the reply ends, it holds back a character that is not complete and
    /// whatever may be the start of a stop string.
    pub fn text(&self) -> &str {
        self.reply.text()
    }

    /// Why the reply ended, if it has.
    pub fn finish(&self) -> Option<Finish> {
        self.reply.finish
    }

    /// The prompt and the output.
    pub fn tokens(&self) -> &[TokenId] {
        self.history.tokens()
    }

    /// Every token accepted, the one that ended the reply too.
    pub fn output(&self) -> &[TokenId] {
        self.history.output()
    }

    /// The seed in use.
    pub fn seed(&self) -> u64 {
        self.random.seed
    }

    /// Mirostat's limit on surprise, in bits.
    pub fn mirostat_mu(&self) -> f64 {
        let initial = || initial_mu(&self.settings.params);
        self.mus.last().copied().unwrap_or_else(initial)
    }

    /// The vocabulary.
    pub fn vocab(&self) -> &Vocab {
        &self.settings.vocab
    }

    fn has_mirostat(&self) -> bool {
        self.settings.params.mirostat != Mirostat::Off
    }

    fn steers(&self) -> bool {
        self.has_mirostat() && !self.step().is_greedy()
    }

    fn step(&self) -> Step<'_> {
        Step {
            params: &self.settings.params,
            index: self.output().len(),
            random: self.random,
            attempt: Attempt::default(),
            mu: self.mirostat_mu(),
        }
    }

    fn picker(&self) -> Result<Picker<'_>> {
        self.check_unfinished()?;
        Ok(Picker {
            settings: &self.settings,
            history: &self.history,
            peeks: &self.peeks,
            step: self.step(),
            forced: None,
        })
    }

    pub(crate) fn check_unfinished(&self) -> Result<()> {
        let Some(finish) = self.finish() else {
            return Ok(());
        };
        Err(failure!(
            Finished,
            "the reply has ended ({finish:?}); it takes no more tokens"
        ))
    }
}
