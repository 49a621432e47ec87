//! Everything that changes single tokens' logits, in its fixed order.

use super::bias::{add_to_logit, change_logit};
use super::history::History;
use super::overlay::Overlay;
use super::repeats::Repeats;
use super::settings::Settings;
use crate::Result;
use crate::probs::source::{MASKED, Source};

pub(super) fn find_edits(
    settings: &Settings,
    history: &History,
    row: &impl Source,
    repeats: &mut Repeats,
    overlay: &mut Overlay,
) -> Result<()> {
    let params = &settings.params;
    overlay.reset(row.len())?;
    settings
        .banned_after(history.output())
        .for_each(|id| overlay.ban(row, id));
    if history.output().len() < params.min_tokens {
        settings.end_ids().for_each(|id| overlay.ban(row, id));
    }
    for (id, amount) in params.bias.iter() {
        match amount {
            MASKED => overlay.ban(row, id),
            _ => overlay.edit(row, id, |logit| add_to_logit(logit, amount)),
        }
    }
    for (id, distance, count) in history.uses() {
        let factor = params.repetition_penalty_at(distance);
        let presence = if count > 0 {
            params.presence_penalty
        } else {
            0.0
        };
        let amount = count as f32 * params.frequency_penalty + presence;
        let penalise = |logit: f32| {
            if logit > 0.0 {
                logit / factor
            } else {
                logit * factor
            }
        };
        overlay.edit(row, id, |logit| {
            change_logit(logit, |logit| penalise(logit) - amount)
        });
    }
    if params.dry_multiplier > 0.0 || params.no_repeat_ngram_size > 0 {
        repeats.reserve(history.capacity())?;
    }
    if params.dry_multiplier > 0.0 {
        for (id, penalty) in repeats.dry_penalties(history.tokens(), history.n_unbroken(), settings)
        {
            overlay.edit(row, id, |logit| add_to_logit(logit, -penalty));
        }
    }
    if params.no_repeat_ngram_size > 0 {
        let banned = repeats.ngram_completions(history.tokens(), params.no_repeat_ngram_size);
        banned.for_each(|id| overlay.ban(row, id));
    }
    Ok(())
}
