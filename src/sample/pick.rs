//! One step from a row to a token. It reads the sampler's state and changes none of it.

use std::cell::Cell;

use super::draw::draw;
use super::edits::find_edits;
use super::filters::Step;
use super::history::History;
use super::kept::{Kept, Workspace};
use super::mask::check_mask;
use super::overlay::{Edited, Overlay};
use super::processed;
use super::random::Purpose;
use super::repeats::Repeats;
use super::sampler::Settings;
use crate::memory::{TryGrow, with_scratch};
use crate::probs::candidates::Unpacked;
use crate::probs::order::Key;
use crate::probs::source::{Dense, MASKED};
use crate::{Query, Result, Row, Scale, Scanner, Score, TokenId, TokenLogprob};

/// A thread's memory for sampling. Samplers share it, so each holds only its own state.
#[derive(Default)]
struct Scratch {
    unpacked: Unpacked,
    raw: Scanner,
    repeats: Repeats,
    overlay: Overlay,
    work: Workspace,
    score: Score,
}

pub(super) struct Picker<'a> {
    pub(super) settings: &'a Settings,
    pub(super) history: &'a History,
    pub(super) step: Step<'a>,
    /// A token to take in place of the one drawn.
    pub(super) forced: Option<TokenId>,
}

/// A step's outcome, while its scratch memory is still lent.
pub(super) struct Picked<'a, 'b> {
    key: Key,
    is_greedy: bool,
    kept: &'a mut Kept<'b>,
    /// The position to record, if a scale for one was given.
    pub(super) score: &'a Score,
}

impl Picked<'_, '_> {
    pub(super) fn token(&self) -> TokenId {
        self.key.index() as TokenId
    }

    /// The token's logprob among those that were kept.
    pub(super) fn logprob(&mut self) -> Result<f32> {
        Ok(processed::Values::new(self.kept, Scale::Logprob)?.of(self.key.logit()))
    }

    /// Every token that could have been drawn, in no order.
    pub(super) fn list_kept(&mut self, scale: Scale, tokens: &mut Vec<TokenLogprob>) -> Result<()> {
        let values = processed::Values::new(self.kept, scale)?;
        if self.is_greedy {
            self.kept.keep_best(1)?;
        }
        processed::list_all(self.kept, values, tokens)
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
        thread_local!(static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) });
        with_scratch(&SCRATCH, |scratch| {
            let scratch = scratch.get_or_insert_default();
            let (key, mut kept, score) = self.pick_in(row, mask, record, scratch)?;
            finish(Picked {
                key,
                is_greedy: self.step.is_greedy(),
                kept: &mut kept,
                score,
            })
        })
    }

    fn pick_in<'s>(
        &'s self,
        row: Row<'s>,
        mask: Option<&'s [u32]>,
        record: Option<Scale>,
        scratch: &'s mut Scratch,
    ) -> Result<(Key, Kept<'s>, &'s Score)> {
        let Settings {
            params,
            vocab,
            whitelist,
            ..
        } = self.settings;
        let Scratch {
            unpacked,
            raw,
            repeats,
            overlay,
            work,
            score,
        } = scratch;
        mask.map_or(Ok(()), |mask| check_mask(mask, vocab.n_tokens()))?;
        let row = dense(row, vocab.n_tokens(), unpacked)?;
        let query = record.map(|scale| Query {
            k: params.top_logprobs,
            ids: &params.logprob_ids,
            scale,
            entropy: false,
        });
        let raw_query = query.filter(|_| !params.processed_logprobs);
        let mut raw = raw_query
            .map(|query| raw.scan(row, query.scale))
            .transpose()?;

        find_edits(self.settings, self.history, &row, repeats, overlay)?;
        let masks = [whitelist.as_deref(), mask];
        let edited = Edited {
            row,
            overlay,
            masks,
            floor: MASKED,
        };
        let mut kept = Kept::new(edited, raw.as_ref().map(|scan| scan.sweep()), work)?;
        let drawn = if self.step.is_greedy() {
            kept.best(1)?[0].key
        } else {
            self.step.filter(&mut kept)?;
            draw(
                &mut kept,
                self.step.random.uniform(self.step.index, Purpose::Draw),
            )?
        };
        let key = self.forced.map_or(drawn, |id| kept.key_of(id as usize));

        if let Some(query) = &query {
            score.top.try_reset(query.k.min(vocab.n_tokens()))?;
            match &mut raw {
                Some(scan) => score.fill(scan, Some(key.index() as TokenId), query)?,
                None => processed::score(&mut kept, key, query, score)?,
            }
        }
        Ok((key, kept, score))
    }
}

fn dense<'a>(row: Row<'a>, n_vocab: usize, unpacked: &'a mut Unpacked) -> Result<Dense<'a>> {
    Ok(match row.unpadded(n_vocab)? {
        Row::F32(logits) => Dense::F32(logits),
        Row::F16(logits) => Dense::F16(logits),
        Row::Bf16(logits) => Dense::Bf16(logits),
        Row::Candidates(candidates) => Dense::F32(unpacked.spread(candidates, n_vocab)?),
    })
}
