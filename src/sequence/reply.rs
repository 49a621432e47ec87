//! All of a reply's parts but its drafter and its logprobs, and the two ways in which they move.

use std::sync::{Mutex, MutexGuard, PoisonError};

use triomphe::Arc;

use super::peeks::Peeks;
use crate::constraint::{Grammar, Reasoning};
use crate::context::{Context, Log};
use crate::edits::Edits;
use crate::error::{ensure, failure};
use crate::memory::try_arc;
use crate::os::{hot, lock};
use crate::sample::{Stream, Usual, initial_feedback, next_feedback};
use crate::settings::Settings;
use crate::simd::prefetch_all;
use crate::text::{Pushed, Text};
use crate::token::index_of;
use crate::{Error, Finish, MEDIA_TOKEN, Result, SamplerParams, TokenId, Vocab};

#[derive(Debug)]
pub(super) struct Reply {
    pub(super) settings: Arc<Settings>,
    pub(super) usual: Option<Usual>,
    /// Whether the host has asked that tokens allocate nothing.
    pub(super) has_reserved: bool,
    pub(super) context: Context,
    pub(super) text: Text,
    pub(super) edits: Edits,
    pub(super) reasoning: Option<Reasoning>,
    pub(super) checks_draw_first: bool,
    /// Mirostat's limit or adaptive-p's mean after each token of output, if either is on.
    feedback: Log<f64>,
    /// What a peek changes, though any number of threads may peek.
    asked: Mutex<Asked>,
    /// The seed that was asked for, which `random` has unless it is `None`.
    seed: Option<u64>,
    pub(super) random: Stream,
    /// Why the last token ended the reply.
    ending: Option<Finish>,
    pub(super) error: Option<Error>,
}

#[derive(Debug)]
pub(super) struct Asked {
    pub(super) peeks: Peeks,
    pub(super) grammar: Option<Grammar>,
}

impl Reply {
    pub(super) fn new(vocab: &Vocab, params: SamplerParams) -> Result<Self> {
        let settings = Settings::new(vocab, params)?;
        let (seed, choice_index) = (settings.params.seed, settings.params.choice_index);
        let mut reply = Self {
            usual: Usual::of(&settings),
            has_reserved: false,
            context: Context::default(),
            text: Text::new(&settings)?,
            edits: Edits::new(&settings)?,
            reasoning: None,
            checks_draw_first: false,
            feedback: Log::default(),
            asked: Mutex::new(Asked {
                peeks: Peeks::default().try_clone()?,
                grammar: None,
            }),
            seed,
            random: Stream::new(seed, choice_index),
            ending: None,
            error: None,
            settings: try_arc(settings)?,
        };
        reply.end_if_no_output_is_wanted();
        Ok(reply)
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        let Asked { peeks, grammar } = &*self.lock();
        Ok(Self {
            settings: Arc::clone(&self.settings),
            context: self.context.try_clone()?,
            text: self.text.try_clone()?,
            edits: self.edits.try_clone()?,
            reasoning: self
                .reasoning
                .as_ref()
                .map(Reasoning::try_clone)
                .transpose()?,
            feedback: self.feedback.try_clone()?,
            asked: Mutex::new(Asked {
                peeks: peeks.try_clone()?,
                grammar: grammar.as_ref().map(Grammar::try_clone).transpose()?,
            }),
            error: self.error.clone(),
            ..*self
        })
    }

    /// After this, so many tokens with so many bytes can be pushed.
    pub(super) fn reserve(&mut self, n_tokens: usize, n_bytes: usize) -> Result<()> {
        self.make_room(n_tokens, n_bytes)?;
        self.has_reserved = true;
        Ok(())
    }

    #[inline(always)]
    fn make_room(&mut self, n_tokens: usize, n_bytes: usize) -> Result<()> {
        self.context.reserve(n_tokens)?;
        self.text.reserve(n_tokens, n_bytes)?;
        if self.edits.has_state() {
            self.edits.reserve(&self.settings, n_tokens)?;
        }
        if initial_feedback(&self.settings.params).is_some() {
            self.feedback.reserve(n_tokens)?;
        }
        let n_told = self
            .reasoning
            .as_mut()
            .map_or(Ok(n_tokens), |own| own.reserve(n_tokens))?;
        self.asked()
            .grammar
            .iter_mut()
            .try_for_each(|own| own.reserve(n_told))
    }

    pub(super) fn check_prompt_room(&self, n_tokens: usize) -> Result<()> {
        ensure!(
            self.context.output().is_empty(),
            "the output has begun, so the prompt cannot grow"
        );
        self.context.check_room(n_tokens)?;
        let (params, len) = (&self.settings.params, self.context.len() + n_tokens);
        // A prompt that is only scored may fill the context.
        let n_needed = len + usize::from(params.max_tokens != Some(0));
        let most = params.context_length.unwrap_or(usize::MAX);
        ensure!(
            n_needed <= most,
            "a prompt of {len} tokens leaves no room in a context_length of {most}"
        );
        Ok(())
    }

    pub(super) fn add_prompt(&mut self, tokens: &[TokenId]) -> Result<()> {
        self.check_prompt_room(tokens.len())?;
        let n_vocab = self.settings.vocab.n_tokens();
        for (i, &id) in tokens
            .iter()
            .enumerate()
            .filter(|own| *own.1 != MEDIA_TOKEN)
        {
            index_of(id, n_vocab).map_err(|error| error.at(format_args!("prompt[{i}]")))?;
        }
        self.context.reserve(tokens.len())?;
        self.edits.reserve(&self.settings, tokens.len())?;
        self.context.add_prompt(tokens);
        self.edits.push(&self.settings, &self.context, tokens.len());
        self.asked().peeks.clear();
        Ok(())
    }

    hot!(
        "reply",
        /// Adds a token of output. If that completes a banned phrase, the output ends up no longer than
        /// it was.
        pub(super) fn push(&mut self, token: TokenId, lesson: Option<f32>) -> Result<()> {
            self.make_room(1, self.settings.vocab.bytes(token)?.len())?;
            let (params, is_forced) = (&self.settings.params, !self.forced().is_empty());
            if let Some(old) = self.feedback() {
                self.feedback
                    .push(lesson.map_or(old, |lesson| next_feedback(params, old, lesson)));
            }
            self.context.push(token);
            if self.edits.has_state() {
                self.edits.push(&self.settings, &self.context, 1);
            }
            let (output, asked) = (self.context.output(), unlocked(&mut self.asked));
            let last = &output[output.len() - 1..];
            let told = self
                .reasoning
                .as_mut()
                .map_or(last, |own| own.push(output, is_forced));
            asked
                .grammar
                .iter_mut()
                .for_each(|own| own.push(told, output.len()));
            asked.peeks.clear();
            let reached = self.room().filter(|room| room.0 == 0).map(|room| room.1);
            match self.text.push(&self.settings, output, reached, is_forced) {
                Pushed::Open => {}
                Pushed::Ended(finish) => self.ending = Some(finish),
                Pushed::Phrase(began) => self.take_back(began),
            }
            Ok(())
        }
    );

    /// Asks for the lines that `push` will need, as far as their addresses are here.
    #[inline(always)]
    pub(super) fn prefetch_near(&self) {
        prefetch_all(&raw const *self.settings);
        prefetch_all(self.context.tokens().as_ptr_range().end);
        self.text.prefetch_near();
    }

    /// The same for those that they lead to, once they have had time to come.
    #[inline(always)]
    pub(super) fn prefetch_far(&self) {
        self.settings.vocab.prefetch();
        self.text.prefetch_far();
    }

    /// Goes back to where a banned phrase began. If it cannot, the reply ends short of the phrase.
    #[cold]
    fn take_back(&mut self, began: usize) {
        let (output, n_prompt) = (self.context.output(), self.context.n_prompt());
        let phrases = self.text.phrases.as_mut().expect("one has matched");
        let n_held = output.len() - began;
        let banned = self.edits.reserve_to_truncate(&self.settings, n_held);
        match banned.and_then(|()| phrases.ban(began, output)) {
            Ok(index) => self.truncate(n_prompt + index),
            Err(error) => {
                self.truncate(self.context.tokens().len() - 1);
                self.fail(error);
            }
        }
    }

    /// Becomes what it was before a position, at which it had not ended.
    fn truncate(&mut self, position: usize) {
        self.edits.truncate(&self.settings, &self.context, position);
        self.context.truncate(position);
        let n_output = self.context.output().len();
        self.text.truncate(n_output);
        self.feedback.truncate(n_output);
        self.reasoning
            .iter_mut()
            .for_each(|own| own.truncate(n_output));
        self.asked()
            .grammar
            .iter_mut()
            .for_each(|own| own.truncate(n_output));
        self.ending = None;
        self.end_if_no_output_is_wanted();
    }

    /// Goes back as the host asks, which also undoes what was tried or asked for at that place.
    pub(super) fn rewind(&mut self, position: usize) -> Result<()> {
        let n_undone = self.context.tokens().len() - position;
        if position > 0 {
            self.edits.reserve_to_truncate(&self.settings, n_undone)?;
        }
        if n_undone > 0 || self.ending.is_none() {
            self.truncate(position);
        }
        let n_output = self.context.output().len();
        self.text.phrases.iter_mut().for_each(|own| own.lift_bans());
        self.reasoning
            .iter_mut()
            .for_each(|own| own.forget_request_from(n_output));
        self.asked().peeks.clear();
        self.error = None;
        Ok(())
    }

    pub(super) fn reset(&mut self) {
        self.rewind(0).expect("an empty reply needs no memory");
        self.edits.bias = None;
        self.reseed(self.seed, self.random.choice_index);
    }

    pub(super) fn reseed(&mut self, seed: Option<u64>, choice_index: u32) {
        (self.seed, self.random) = (seed, Stream::new(seed, choice_index));
        self.asked().peeks.clear();
    }

    pub(super) fn fail(&mut self, error: Error) {
        self.text.close();
        self.error.get_or_insert(error);
    }

    fn end_if_no_output_is_wanted(&mut self) {
        if self.settings.params.max_tokens == Some(0) {
            self.text.close();
            self.ending = Some(Finish::MaxTokens);
        }
    }

    #[inline(always)]
    pub(super) fn finish(&self) -> Option<Finish> {
        self.error.as_ref().map(|_| Finish::Error).or(self.ending)
    }

    pub(super) fn check_unfinished(&self) -> Result<()> {
        self.finish().map_or(Ok(()), |finish| {
            Err(failure!(
                Finished,
                "the reply has ended ({finish:?}); it takes no more tokens"
            ))
        })
    }

    /// How many more tokens the nearer limit allows, and which it is.
    #[inline(always)]
    pub(super) fn room(&self) -> Option<(usize, Finish)> {
        let params = &self.settings.params;
        let limits = [
            (
                params.max_tokens,
                self.context.output().len(),
                Finish::MaxTokens,
            ),
            (
                params.context_length,
                self.context.len(),
                Finish::ContextLength,
            ),
        ];
        let rooms = limits
            .into_iter()
            .filter_map(|(limit, n_used, finish)| Some((limit?.saturating_sub(n_used), finish)));
        rooms.min_by_key(|&(n_left, _)| n_left)
    }

    #[inline(always)]
    pub(super) fn feedback(&self) -> Option<f64> {
        let initial = initial_feedback(&self.settings.params)?;
        Some(if self.feedback.len() == 0 {
            initial
        } else {
            self.feedback.last()
        })
    }

    /// The tokens that the reasoning budget forces next.
    #[inline(always)]
    pub(super) fn forced(&self) -> &[TokenId] {
        let n_output = self.context.output().len();
        let reasoning = self.reasoning.as_ref();
        reasoning.map_or(&[], |own| own.forced(n_output, self.text.is_in_character()))
    }

    pub(super) fn pauses_constraint(&self) -> bool {
        self.reasoning
            .as_ref()
            .is_some_and(Reasoning::pauses_constraint)
    }

    pub(super) fn asked(&mut self) -> &mut Asked {
        unlocked(&mut self.asked)
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Asked> {
        lock(&self.asked)
    }
}

/// A panic leaves the peeks valid, and the grammar marked to be told again.
fn unlocked(asked: &mut Mutex<Asked>) -> &mut Asked {
    asked.get_mut().unwrap_or_else(PoisonError::into_inner)
}
