//! The values of the kept tokens: what a token was drawn from.

use super::kept::Kept;
use super::list;
use crate::memory::TryGrow;
use crate::probs::order::{self, Key};
use crate::probs::source::Source;
use crate::simd::{BLOCK, MASKED};
use crate::summary::Proof;
use crate::{Entry, Scale, Score, TokenId, TokenLogprob};

/// From a kept token's logit to its processed logprob or logit.
#[derive(Clone, Copy)]
pub(super) struct Values {
    origin: f32,
    per_temperature: f64,
    log_mass: f32,
}

impl Values {
    pub(super) fn new(kept: &mut Kept, scale: Scale) -> Proof<Self> {
        let (max, per_temperature) = (kept.max()?, kept.temperature().recip());
        let overflows = f64::from(max.abs()) * per_temperature >= f64::from(f32::MAX) / 2.0;
        let origin = match scale {
            // Logits that would overflow are shifted, which keeps their order and their softmax.
            Scale::Logit if overflows => max,
            Scale::Logit => 0.0,
            _ => {
                return Ok(Self::logprobs(
                    max,
                    kept.temperature(),
                    kept.precise_mass()?,
                ));
            }
        };
        Ok(Self {
            origin,
            per_temperature,
            log_mass: 0.0,
        })
    }

    #[inline(always)]
    pub(super) fn logprobs(max: f32, temperature: f64, mass: f64) -> Self {
        Self {
            origin: max,
            per_temperature: temperature.recip(),
            log_mass: libm::log(mass) as f32,
        }
    }

    /// At temperature 1 this rounds as raw logprobs do, so untouched rows give the same bits.
    pub(super) fn of(self, logit: f32) -> f32 {
        let scaled = (f64::from(logit - self.origin) * self.per_temperature) as f32;
        let value = (scaled - self.log_mass).clamp(f32::MIN, f32::MAX) + 0.0;
        if logit == MASKED { MASKED } else { value }
    }

    pub(super) fn token(self, key: Key) -> TokenLogprob {
        TokenLogprob {
            id: key.index() as TokenId,
            logprob: self.of(key.logit()),
        }
    }
}

/// Answers a query for logprobs from the kept tokens alone. `score.top` is empty and has room.
#[inline(never)]
pub(super) fn score(
    kept: &mut Kept,
    chosen: Key,
    query: &crate::Query,
    score: &mut Score,
) -> Proof<()> {
    let values = Values::new(kept, query.scale)?;
    score.top.extend(
        kept.best(query.k)?
            .iter()
            .map(|item| values.token(item.key)),
    );

    let rank = match kept.row() {
        // A given token that was not kept has no place among those that were.
        _ if chosen.logit() == MASKED => 0,
        Some(row) => order::rank(&row.edited, &row.sweep.maxima, chosen.index()),
        None => 1 + kept.keys().filter(|&key| key < chosen).count(),
    } as u32;
    let TokenLogprob { id, logprob } = values.token(chosen);
    score.chosen = Some(Entry { id, logprob, rank });

    if kept.row().is_none() && !query.ids.is_empty() {
        list::sort_by_index(kept.items);
    }
    score.given.try_reset(query.ids.len())?;
    for &id in query.ids {
        let items = &kept.items;
        let listed = || items.binary_search_by_key(&(id as usize), |item| item.key.index());
        let logit = match kept.row() {
            None => listed().map_or(MASKED, |place| items[place].key.logit()),
            Some(row) => row.edited.logit(id as usize),
        };
        if logit == MASKED {
            kept.prove_no_tail()?;
        }
        let logprob = values.of(logit);
        score.given.push(TokenLogprob { id, logprob });
    }
    Ok(())
}

/// Every kept token, in no order.
pub(super) fn list_all(
    kept: &mut Kept,
    values: Values,
    tokens: &mut Vec<TokenLogprob>,
) -> Proof<()> {
    kept.prove_no_tail()?;
    tokens.clear();
    let Some(row) = kept.row() else {
        tokens.extend(kept.keys().map(|key| values.token(key)));
        return Ok(());
    };
    row.for_each_block(|index, block| {
        let logprobs = block.map(|logit| values.of(logit));
        let all = logprobs.into_iter().zip((index * BLOCK) as TokenId..);
        let unmasked = all.filter(|&(logprob, _)| logprob > MASKED);
        tokens.extend(unmasked.map(|(logprob, id)| TokenLogprob { id, logprob }));
    });
    Ok(())
}
