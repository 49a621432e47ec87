//! One step from a row to a token. It reads the sampler's state and changes none of it.

use super::draw::draw;
use super::edits::find_edits;
use super::filters::Step;
use super::history::History;
use super::kept::{Kept, Workspace};
use super::mask::{self, check_mask};
use super::overlay::{Edited, Overlay};
use super::processed;
use super::random::Purpose;
use super::repeats::Repeats;
use super::retry::{Attempt, Peeks};
use super::settings::Settings;
use super::tail::{Side, Tail};
use crate::memory::TryGrow;
use crate::os::with_scratch;
use crate::probs::candidates::Unpacked;
use crate::probs::order::Key;
use crate::probs::source::{Dense, MASKED, Source};
use crate::probs::summary::{Known, UNPROVEN, prove};
use crate::{Query, Result, Row, Scale, Scanner, Score, Summary, TokenId, TokenLogprob};

/// A thread's memory for sampling. Samplers share it, so each holds only its own state.
#[derive(Default)]
struct Scratch {
    unpacked: Unpacked,
    raw: Scanner,
    known: Known,
    repeats: Repeats,
    overlay: Overlay,
    work: Workspace,
    score: Score,
}

pub(super) struct Picker<'a> {
    pub(super) settings: &'a Settings,
    pub(super) history: &'a History,
    pub(super) peeks: &'a Peeks,
    pub(super) step: Step<'a>,
    /// A token to take in place of the one drawn.
    pub(super) forced: Option<TokenId>,
}

/// A step's outcome, while its scratch memory is still lent.
pub(super) struct Picked<'a> {
    key: Key,
    is_greedy: bool,
    pub(super) attempt: Attempt,
    kept: Kept<'a>,
    /// The position to record, if a scale for one was given.
    pub(super) score: &'a Score,
}

impl Picked<'_> {
    pub(super) fn token(&self) -> TokenId {
        self.key.index() as TokenId
    }

    /// The token's logprob among those that were kept.
    pub(super) fn logprob(&mut self) -> Result<f32> {
        Ok(processed::Values::new(&mut self.kept, Scale::Logprob)?.of(self.key.logit()))
    }

    /// Every token that could have been drawn, in no order.
    pub(super) fn list_kept(&mut self, scale: Scale, tokens: &mut Vec<TokenLogprob>) -> Result<()> {
        let values = processed::Values::new(&mut self.kept, scale)?;
        if self.is_greedy {
            self.kept.keep_best(1)?;
        }
        processed::list_all(&mut self.kept, values, tokens)
    }
}

impl Picker<'_> {
    pub(super) fn pick<R>(
        &self,
        row: Row,
        mask: Option<&[u32]>,
        record: Option<Scale>,
        finish: &mut dyn FnMut(Picked) -> Result<R>,
    ) -> Result<R> {
        with_scratch(|scratch: &mut Scratch| {
            let n_vocab = self.settings.vocab.n_tokens();
            mask.map_or(Ok(()), |mask| check_mask(mask, n_vocab))?;
            let (row, query) = (
                row.unpadded(n_vocab)?,
                record.map(|scale| self.query(scale)),
            );
            if let Row::Summary(summary) = &row {
                // `finish` does nothing lasting before its last use of the kept tokens.
                match self
                    .pick_in_summary(summary, mask, query, scratch)
                    .and_then(&mut *finish)
                {
                    Err(error) if error == UNPROVEN => {}
                    result => return result,
                }
            }
            finish(self.pick_in_row(row, mask, query, scratch)?)
        })
    }

    fn pick_in_row<'s>(
        &'s self,
        row: Row<'s>,
        mask: Option<&'s [u32]>,
        query: Option<Query>,
        scratch: &'s mut Scratch,
    ) -> Result<Picked<'s>> {
        let Scratch {
            unpacked,
            raw,
            repeats,
            overlay,
            work,
            score,
            ..
        } = scratch;
        let n_vocab = self.settings.vocab.n_tokens();
        let row = dense(row, n_vocab, unpacked)?;
        let raw_query = query.filter(|_| !self.settings.params.processed_logprobs);
        let raw = raw_query
            .map(|query| raw.scan(row, query.scale))
            .transpose()?;

        find_edits(self.settings, self.history, &row, repeats, overlay)?;
        let edited = self.edited(row, overlay, mask);
        let mut kept = Kept::new(edited, raw.as_ref().map(|scan| scan.sweep()), work)?;
        let step = self.step_with(mask, &|index| Ok(row.logit(index) == MASKED))?;
        let key = self.choose(&step, &mut kept)?;
        if let Some(query) = &query {
            score.top.try_reset(query.k.min(n_vocab))?;
            match raw.map(|scan| scan.with_known_top(kept.raw_top())) {
                Some(mut scan) => score.fill(&mut scan, Some(key.index() as TokenId), query)?,
                None => processed::score(&mut kept, key, query, score)?,
            }
        }
        Ok(picked(&step, key, kept, score))
    }

    fn pick_in_summary<'s>(
        &'s self,
        summary: &Summary,
        mask: Option<&'s [u32]>,
        query: Option<Query>,
        scratch: &'s mut Scratch,
    ) -> Result<Picked<'s>> {
        let Scratch {
            known,
            repeats,
            overlay,
            work,
            score,
            ..
        } = scratch;
        known.load(summary)?;
        find_edits(self.settings, self.history, known, repeats, overlay)?;
        let (known, overlay) = (&*known, &*overlay);
        let step = self.step_with(mask, &|index| {
            // Of a token that is not listed, this is only a ceiling.
            let is_masked = known.logit(index) == MASKED;
            prove(is_masked || known.find(index).is_some()).map(|()| is_masked)
        })?;
        let edits = || self.edited(Dense::F32(&[]), overlay, mask);
        let mut outcome = |side| {
            let tail = Tail::split(summary, known, &edits(), side, &mut work.items)?;
            let mut kept = Kept::with_tail(edits(), summary.n_vocab, tail, work);
            Ok::<_, crate::Error>((self.choose(&step, &mut kept)?, kept.trace))
        };
        let at_least @ (_, (used_tail, _)) = outcome(Side::Least)?;
        prove(!used_tail || at_least == outcome(Side::Most)?)?;

        let tail = Tail::split(summary, known, &edits(), Side::Middle, &mut work.items)?;
        let mut kept = Kept::with_tail(edits(), summary.n_vocab, tail, work);
        let key = self.choose(&step, &mut kept)?;
        if let Some(query) = &query {
            score.top.try_reset(query.k.min(summary.n_vocab))?;
            match self.settings.params.processed_logprobs {
                true => processed::score(&mut kept, key, query, score)?,
                false => known.score(Some(key.index() as TokenId), query, score)?,
            }
        }
        Ok(picked(&step, key, kept, score))
    }

    /// The step, as the attempt that this mask and row make it.
    fn step_with(
        &self,
        mask: Option<&[u32]>,
        is_masked: &dyn Fn(usize) -> Result<bool>,
    ) -> Result<Step<'_>> {
        let mut step = self.step;
        if !step.is_greedy() {
            let n_vocab = self.settings.vocab.n_tokens();
            let digest = mask.map_or(0, |mask| mask::digest(mask, n_vocab));
            step.attempt = self.peeks.attempt(digest, is_masked)?;
        }
        Ok(step)
    }

    fn choose(&self, step: &Step, kept: &mut Kept) -> Result<Key> {
        let drawn = if step.is_greedy() {
            kept.best(1)?[0].key
        } else {
            step.filter(kept)?;
            draw(kept, step.uniform(Purpose::Draw))?
        };
        self.forced.map_or(Ok(drawn), |id| kept.key_of(id as usize))
    }

    fn query(&self, scale: Scale) -> Query<'_> {
        Query {
            k: self.settings.params.top_logprobs,
            ids: &self.settings.params.logprob_ids,
            scale,
            entropy: false,
        }
    }

    fn edited<'s>(
        &'s self,
        row: Dense<'s>,
        overlay: &'s Overlay,
        mask: Option<&'s [u32]>,
    ) -> Edited<'s> {
        Edited {
            row,
            overlay,
            masks: [self.settings.whitelist.as_deref(), mask],
            floor: MASKED,
        }
    }
}

fn picked<'a>(step: &Step, key: Key, kept: Kept<'a>, score: &'a Score) -> Picked<'a> {
    Picked {
        key,
        is_greedy: step.is_greedy(),
        attempt: step.attempt,
        kept,
        score,
    }
}

/// The row has no padding.
fn dense<'a>(row: Row<'a>, n_vocab: usize, unpacked: &'a mut Unpacked) -> Result<Dense<'a>> {
    Ok(match row {
        Row::F32(logits) => Dense::F32(logits),
        Row::F16(logits) => Dense::F16(logits),
        Row::Bf16(logits) => Dense::Bf16(logits),
        Row::Summary(summary) => Dense::F32(summary.fetch(&mut unpacked.logits)?),
        Row::Candidates(candidates) => Dense::F32(unpacked.spread(candidates, n_vocab)?),
    })
}
