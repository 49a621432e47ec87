//! Lends a reply's parts to a draw from one row.

use super::reply::{Asked, Reply};
use crate::edits::mask::check_mask;
use crate::memory::TryGrow;
use crate::os::{addresses_of, hot};
use crate::probs::ahead::expect_masses;
use crate::sample::{Attempt, Choice, Drawn, Picked, Request, Room, Usual, has_room_for, pick};
use crate::simd::{MASKED, prefetch_all, prefetch_lines};
use crate::summary::Proof;
use crate::{ErrorKind, Logprobs, Result, Row, Scale, TokenId, TokenLogprob};

impl Asked {
    /// Whether the next draw is a first one, with no grammar to ask.
    #[inline(always)]
    fn is_plain(&self, row: Row) -> bool {
        let Row::F32(logits) = row else { return false };
        let is_unmasked = |peek: &(u64, TokenId)| logits.get(peek.1 as usize) != Some(&MASKED);
        self.grammar.is_none() && self.peeks.tokens.iter().all(is_unmasked)
    }
}

impl Reply {
    /// The faults that can be seen without reading a logit.
    pub(super) fn check_sizes(&self, row: Row, mask: Option<&[u32]>) -> Result<()> {
        let n_vocab = self.settings.vocab.n_tokens();
        mask.map_or(Ok(()), |mask| check_mask(mask, n_vocab))?;
        row.unpadded(n_vocab).map(drop)
    }

    /// `sample`, and once more if banned phrases had left no token.
    #[inline(always)]
    pub(super) fn draw(
        &mut self,
        row: Row,
        mask: Option<&[u32]>,
        choice: Choice,
        mut logprobs: Option<&mut Logprobs>,
    ) -> Result<TokenId> {
        let drawn = self.sample(row, mask, choice, logprobs.as_deref_mut());
        if drawn
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::AllMasked)
            && let Some(phrases) = &mut self.text.phrases
            && phrases.give_way()?
        {
            return self.sample(row, mask, choice, logprobs);
        }
        drawn
    }

    hot!(
        "pass",
        /// Comes to the next token, records it and pushes it.
        pub(super) fn sample(
            &mut self,
            row: Row,
            mask: Option<&[u32]>,
            choice: Choice,
            mut logprobs: Option<&mut Logprobs>,
        ) -> Result<TokenId> {
            let n_recorded = logprobs.as_ref().map(|own| own.len());
            let is_plain = matches!(choice, Choice::Draw) && self.asked().is_plain(row);
            let outcome = match (
                self.usual(row, mask).filter(|_| is_plain),
                logprobs.as_deref_mut(),
            ) {
                (Some((usual, logits)), None) => {
                    let mut room = Room::new();
                    let drawn = self.draw_usual(usual, logits, &mut room);
                    drawn.map(|drawn| (drawn.token(), None))
                }
                (Some((usual, logits)), Some(logprobs)) if usual.records_raw => self
                    .record_usual(usual, logits, logprobs)
                    .map(|token| (token, None)),
                (_, logprobs) => self.sample_any(row, mask, choice, logprobs),
            };
            let pushed =
                outcome.and_then(|(token, lesson)| self.push(token, lesson).map(|()| token));
            if let (Err(_), Some(logprobs), Some(len)) = (&pushed, logprobs, n_recorded) {
                logprobs.truncate(len);
            }
            pushed
        }
    );

    /// The short way and its logits, if the settings, the reply and the row all allow it.
    #[inline(always)]
    fn usual<'a>(&self, row: Row<'a>, mask: Option<&[u32]>) -> Option<(&Usual, &'a [f32])> {
        let (Some(usual), Row::F32(logits), None) = (&self.usual, row, mask) else {
            return None;
        };
        let logits = usual.row(logits, self.context.output().len())?;
        let is_free = self.finish().is_none()
            && self
                .edits
                .bias
                .as_ref()
                .is_none_or(|own| own.iter().len() == 0)
            && self.text.phrases.is_none()
            && self.forced().is_empty()
            // A later token may go the long way, whose memory a thread's first has to make.
            && (!self.has_reserved || has_room_for(logits.len()));
        is_free.then_some((usual, logits))
    }

    #[inline(always)]
    fn draw_usual<'k>(
        &self,
        usual: &Usual,
        logits: &[f32],
        room: &'k mut Room,
    ) -> Result<Drawn<'k>> {
        let place = (self.random, self.context.output().len());
        self.prefetch_near();
        usual.draw(logits, place, &self.settings.vocab, room, &|| {
            self.prefetch_far()
        })
    }

    hot!(
        "record",
        fn record_usual(
            &self,
            usual: &Usual,
            logits: &[f32],
            logprobs: &mut Logprobs,
        ) -> Result<TokenId> {
            expect_masses();
            prefetch_all(logprobs);
            self.prefetch_near();
            let query = self.settings.query(logprobs.scale());
            let place = (self.random, self.context.output().len());
            usual.draw_recorded(logits, place, &query, |score| {
                self.prefetch_far();
                logprobs.append_score(score)
            })
        }
    );

    hot!(
        "chain",
        /// Gives the token, and what it teaches.
        fn sample_any(
            &self,
            row: Row,
            mask: Option<&[u32]>,
            choice: Choice,
            mut logprobs: Option<&mut Logprobs>,
        ) -> Result<(TokenId, Option<f32>)> {
            let request = Request {
                choice,
                record: logprobs.as_ref().map(|own| own.scale()),
                reads_kept: false,
                ..self.request(mask)
            };
            let mut outcome = (0, None);
            self.pick(request, row, &mut self.lock(), &mut |picked| {
                outcome = (picked.token(), picked.lesson);
                Ok(logprobs
                    .as_mut()
                    .map_or(Ok(()), |own| own.append_score(picked.score))?)
            })?;
            Ok(outcome)
        }
    );

    hot!(
        "peek",
        /// If `check_n_kept` fails, so does the peek, and it is not remembered.
        pub(super) fn peek(
            &self,
            row: Row,
            mask: Option<&[u32]>,
            mut kept: Option<&mut Vec<TokenLogprob>>,
            check_n_kept: &dyn Fn(usize) -> Result<()>,
        ) -> Result<TokenLogprob> {
            let mut asked = self.lock();
            let (drawn, attempt, lesson) = match self.usual(row, mask) {
                // A greedy token's logprob needs the whole row's mass.
                Some((usual, logits)) if !usual.is_greedy && asked.is_plain(row) => {
                    let mut room = Room::new();
                    let drawn = self.draw_usual(usual, logits, &mut room)?;
                    let (token, all) = drawn.logprobs();
                    if let Some(kept) = &mut kept {
                        self.emptied(kept)?.extend(all);
                    }
                    (token, Attempt::default(), None)
                }
                _ => self.peek_any(row, mask, &mut asked, kept.as_deref_mut())?,
            };
            kept.map_or(Ok(()), |kept| check_n_kept(kept.len()))?;
            asked.peeks.note(attempt, drawn.id, lesson).map(|()| drawn)
        }
    );

    hot!(
        "chain",
        fn peek_any(
            &self,
            row: Row,
            mask: Option<&[u32]>,
            asked: &mut Asked,
            mut kept: Option<&mut Vec<TokenLogprob>>,
        ) -> Result<(TokenLogprob, Attempt, Option<f32>)> {
            let mut outcome = Default::default();
            self.pick(self.request(mask), row, asked, &mut |mut picked| {
                let (id, logprob) = (picked.token(), picked.logprob()?);
                if let Some(kept) = &mut kept {
                    picked.list_kept(Scale::Logprob, self.emptied(kept)?)?;
                }
                outcome = (TokenLogprob { id, logprob }, picked.attempt, picked.lesson);
                Ok(())
            })?;
            Ok(outcome)
        }
    );

    /// The kept tokens' processed logits.
    pub(super) fn process(
        &self,
        row: Row,
        mask: Option<&[u32]>,
        kept: &mut Vec<TokenLogprob>,
    ) -> Result<()> {
        self.pick(
            self.request(mask),
            row,
            &mut self.lock(),
            &mut |mut picked| picked.list_kept(Scale::Logit, self.emptied(kept)?),
        )
    }

    /// For once the draw has succeeded, so that a bad row leaves the caller's list alone.
    #[inline(always)]
    fn emptied<'k>(&self, kept: &'k mut Vec<TokenLogprob>) -> Result<&'k mut Vec<TokenLogprob>> {
        kept.try_reset(self.settings.vocab.n_tokens())
            .map(|()| kept)
    }

    fn request<'a>(&'a self, mask: Option<&'a [u32]>) -> Request<'a> {
        Request {
            settings: &self.settings,
            context: &self.context,
            edits: &self.edits,
            phrases: self.text.phrases.as_ref(),
            random: self.random,
            feedback: self.feedback().unwrap_or_default(),
            peeked: &[],
            choice: Choice::Draw,
            checks_draw_first: self.checks_draw_first,
            mask,
            record: None,
            reads_kept: true,
        }
    }

    hot!(
        "chain",
        fn pick(
            &self,
            request: Request,
            row: Row,
            Asked { peeks, grammar }: &mut Asked,
            finish: &mut dyn FnMut(Picked) -> Proof<()>,
        ) -> Result<()> {
            prefetch_lines(addresses_of!("chain"));
            self.prefetch_near();
            self.check_unfinished()?;
            let choice = match (request.choice, self.forced().first()) {
                (Choice::Given(given), Some(&forced)) if given != forced => request.choice,
                (_, Some(&forced)) => Choice::Forced(forced),
                (choice, None) => choice,
            };
            let grammar = grammar.as_mut().filter(|_| !self.pauses_constraint());
            let constraint = grammar.map(|own| own.host()).transpose()?;
            pick(
                Request {
                    choice,
                    peeked: &peeks.tokens,
                    ..request
                },
                row,
                constraint,
                finish,
            )
        }
    );
}
