//! The ways from a row to a token: by its summary if that proves one, and otherwise by the whole row.

use super::chain::{Chain, initial_feedback};
use super::constrained::blame_constraint;
use super::request::{Choice, Request};
use super::turn::{Finish, Raw, Turn, TurnScratch};
use crate::constraint::{AnswerCache, Answers, Asker};
use crate::edits::PenaltyTable;
use crate::edits::mask::check_mask;
use crate::memory::TryGrow;
use crate::os::{addresses_of, hot, with_scratch};
use crate::probs::candidates::Unpacked;
use crate::probs::order::Key;
use crate::probs::source::{Dense, Source};
use crate::simd::{MASKED, prefetch_lines};
use crate::summary::{Proof, Shortlist, Tail, prove, proven};
use crate::{Constraint, Result, Row, Scale, Scanner};

/// A thread's memory for sampling. Replies share it, so each holds only its own state.
#[derive(Default)]
pub(super) struct Scratch {
    unpacked: Unpacked,
    pub(super) scanner: Scanner,
    shortlist: Shortlist,
    answers: AnswerCache,
    pub(super) turn: TurnScratch,
}

/// Whether this thread's memory has grown to fit such a row.
#[inline(never)]
pub(crate) fn has_room_for(n_vocab: usize) -> bool {
    with_scratch(|own: &mut Scratch| Ok(own.turn.work.items.capacity() >= n_vocab)) == Ok(true)
}

/// Comes to a token, and hands it to `finish`.
#[inline(always)]
pub(crate) fn pick(
    request: Request,
    row: Row,
    constraint: Option<&mut dyn Constraint>,
    finish: &mut Finish,
) -> Result<()> {
    let (params, n_vocab) = (&request.settings.params, request.settings.vocab.n_tokens());
    request
        .mask
        .map_or(Ok(()), |mask| check_mask(mask, n_vocab))?;
    let (row, chain) = (row.unpadded(n_vocab)?, Chain::new(request));
    let constraint = constraint.filter(|_| match request.choice {
        Choice::Forced(_) => false,
        Choice::Given(_) => request.needs_kept() || initial_feedback(params).is_some(),
        Choice::Draw | Choice::Proposed(..) => true,
    });
    with_scratch(
        #[inline(always)]
        |scratch: &mut Scratch| {
            let Scratch {
                unpacked,
                scanner,
                shortlist,
                answers,
                turn: scratch,
            } = scratch;
            let mut turn = Turn {
                finish,
                raw: Raw::Unread,
                chain,
            };
            if constraint.is_some() {
                prefetch_lines(addresses_of!("grammar"));
            }
            let mut asker = constraint
                .map(|host| Asker::new(host, answers, n_vocab))
                .transpose()?;
            let row = match row {
                Row::F32(logits) => Dense::F32(logits),
                Row::F16(logits) => Dense::F16(logits),
                Row::Bf16(logits) => Dense::Bf16(logits),
                Row::Candidates(candidates) => Dense::F32(unpacked.spread(candidates, n_vocab)?),
                Row::Summary(summary) => {
                    if proven(shortlist.load(&summary))?.is_some() {
                        turn.raw = Raw::Shortlist(shortlist);
                        if proven(from_shortlist(
                            &mut turn,
                            shortlist,
                            asker.as_mut(),
                            scratch,
                        ))?
                        .is_some()
                        {
                            return Ok(());
                        }
                    }
                    Dense::F32(summary.fetch(&mut unpacked.logits)?)
                }
            };
            // A constraint's rounds share one pass, and a forced token's row may have a fault too.
            let needs_maxima = matches!(request.choice, Choice::Forced(_))
                || (asker.is_some() && chain.temperature_of_mass(false).is_none());
            let scale = request.record.filter(|_| !params.processed_logprobs);
            turn.raw = match scale.or(needs_maxima.then_some(Scale::Logit)) {
                Some(scale) => Raw::Scan(scanner.scan(row, scale)?),
                None => Raw::Unread,
            };
            proven(turn.count_attempt(&|index| Ok(row.logit(index))))?;
            let picked = match &mut asker {
                Some(asker) => turn
                    .draw_constrained(row, asker, scratch)
                    .map_err(blame_constraint),
                None => from_row(&mut turn, row, scratch),
            };
            proven(picked).map(|done| done.expect("a whole row has no tail"))
        },
    )
}

hot!(
    "chain",
    fn from_row(turn: &mut Turn, row: Dense, scratch: &mut TurnScratch) -> Proof<()> {
        if let Choice::Forced(token) = turn.chain.request.choice {
            return turn.force(token, row.logit(token as usize), scratch);
        }
        let table = turn.edit_row(row, scratch)?;
        if let Some(table) = table.filter(|own| own.only_lowers && turn.chain.needs_only_the_best())
            && proven(from_best_unpenalised(turn, row, table, scratch))?.is_some()
        {
            return Ok(());
        }
        turn.draw_from_row((row, table, None), scratch, &mut |_| Ok(true))
            .map(drop)
    }
);

/// Penalises only the tokens that were best before, which spares a pass that penalises all.
#[inline(never)]
fn from_best_unpenalised(
    turn: &mut Turn,
    row: Dense,
    table: &PenaltyTable,
    scratch: &mut TurnScratch,
) -> Proof<()> {
    const N_LISTED: usize = 128;
    let mut kept = turn.kept_of(turn.edited(row, &scratch.overlay, None), &mut scratch.work)?;
    let tail = Tail::new(kept.keep_best_above(N_LISTED)?, row.len());
    let edited = turn.edited(row, &scratch.overlay, Some(table));
    scratch.listed.try_reset(N_LISTED)?;
    let indices = kept.keys().map(Key::index);
    scratch
        .listed
        .extend(indices.map(|index| Key::new(edited.logit(index), index)));
    turn.draw_from_list(tail, scratch, &mut |_| Ok(()))
}

#[inline(never)]
fn from_shortlist(
    turn: &mut Turn,
    list: &Shortlist,
    mut asker: Option<&mut Asker>,
    scratch: &mut TurnScratch,
) -> Proof<()> {
    if let Choice::Forced(token) = turn.chain.request.choice {
        return turn.force(token, list.logit(token as usize)?, scratch);
    }
    let request = turn.chain.request;
    let answers = asker.as_ref().map(|own| own.answers());
    let checks_draw = match request.choice {
        Choice::Draw if request.checks_draw_first => true,
        Choice::Given(_) if request.checks_draw_first => {
            prove(answers.is_none()).map(|()| false)?
        }
        _ if turn.can_redraw() && answers != Some(Answers::Mask) => {
            prove(answers.is_none() || !request.needs_kept()).map(|()| true)?
        }
        _ => false,
    };
    turn.count_attempt(&|index| list.logit(index))?;
    turn.find_edits(&|index| list.ceiling_of(index), false, scratch)?;
    let (edited, mut tail) = (
        turn.edited(Dense::F32(&[]), &scratch.overlay, None),
        list.tail,
    );
    scratch.listed.try_reset(list.entries.len())?;
    for (index, logit) in list
        .entries
        .iter()
        .map(|own| (own.id as usize, own.logprob))
    {
        let logit = edited.overlay.edit_of(index).unwrap_or(logit);
        if logit > MASKED && edited.allows(index) {
            scratch.listed.push(Key::new(logit, index));
        }
    }
    let unlisted = edited
        .overlay
        .edits()
        .filter(|edit| list.find(edit.0).is_none());
    unlisted.for_each(|(_, logit)| tail.edit(logit));
    if edited.masks.iter().any(Option::is_some) {
        tail = tail.masked();
    }
    if let Some(asker) = asker.take_if(|_| !checks_draw) {
        asker.retain_allowed(&mut scratch.listed)?;
        tail = tail.masked();
    }
    // A draw that is refused is made again from the whole row.
    turn.draw_from_list(tail, scratch, &mut |key| match &mut asker {
        Some(asker) => prove(asker.check(key.index())?),
        None => Ok(()),
    })
}
