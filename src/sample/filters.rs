//! The filters that take more than a threshold. Each leaves at least `min_keep` tokens.

use super::kept::{Kept, Tokens};
use super::list::{self, Item};
use crate::os::hot;
use crate::probs::order::Key;
use crate::probs::sweep::Sweep;
use crate::simd::MASKED;
use crate::summary::Proof;

pub(super) fn top_p(kept: &mut Kept, p: f64, min_keep: usize) -> Proof<()> {
    if p >= 1.0 {
        return Ok(());
    }
    let target = p * kept.mass()?;
    keep_mass(kept, target, None, min_keep)
}

pub(super) fn min_p(kept: &mut Kept, p: f64, min_keep: usize) -> Proof<()> {
    let threshold = kept.logit_at(libm::log(p))?;
    let is_short = |best: &[Item]| best[best.len() - 1].key.logit() < threshold;
    match min_keep > 1 && is_short(kept.best(min_keep)?) {
        true => kept.keep_best(min_keep),
        false => kept.keep_from(threshold),
    }
}

#[inline(never)]
pub(super) fn typical(kept: &mut Kept, p: f64, min_keep: usize) -> Proof<()> {
    // Unlike top-p, it takes tokens until their mass is above p.
    let target = (p * kept.mass()?).next_up();
    // A token's surprise is as far from the entropy as its logit is from the mean logit.
    let mean = f64::from(kept.max()?) + kept.moments()?.mean_gap;
    keep_mass(kept, target, Some(mean), min_keep)
}

hot!(
    "chain",
    /// Keeps the fewest first tokens whose mass reaches `target`. They come in order of their logit's
    /// distance from `centre`, if there is one, and then of rank.
    fn keep_mass(kept: &mut Kept, target: f64, centre: Option<f64>, min_keep: usize) -> Proof<()> {
        let distance = |logit: f32| centre.map_or(0.0, |centre| (f64::from(logit) - centre).abs());
        let priority = |logit: f32| (distance(logit) as f32).to_bits();
        let mut thresholds = Thresholds::default();
        loop {
            let threshold = thresholds.collect_more(kept, target)?;
            let (items, is_all) = (&mut *kept.items, threshold == MASKED);
            let passes_centre = centre.is_none_or(|centre| f64::from(threshold) <= centre);
            if !is_all && (!passes_centre || items.len() < min_keep || list::mass(items) < target) {
                continue;
            }
            list::set_priorities(items, |key: Key| priority(key.logit()));
            let mut reached = list::select_mass(items, target);
            if reached.is_some_and(|n| n < min_keep) {
                list::select(items, min_keep - 1);
                reached = Some(min_keep);
            }
            let n = reached.unwrap_or(items.len());
            // No token that was left out may come before the last one taken.
            if is_all || items[n - 1].priority <= priority(threshold.next_down()) {
                return match reached {
                    Some(n) => kept.cut(n),
                    None => kept.cut_within_tail(),
                };
            }
        }
    }
);

/// Ever lower logits: one that few tokens reach, a guess at the one needed, and then growing steps.
#[derive(Default)]
struct Thresholds {
    round: i32,
    last: f32,
}

impl Thresholds {
    /// Collects and weighs a row's tokens down to the next threshold, and returns it.
    fn collect_more(&mut self, kept: &mut Kept, target: f64) -> Proof<f32> {
        let (temperature, Tokens::Row(row)) = (kept.temperature(), &kept.tokens) else {
            return Ok(MASKED);
        };
        self.last = match self.round {
            0 => kept.selector.threshold(&row.sweep.maxima, 16)?,
            1 => guess_threshold(row.sweep, self.last, temperature, target),
            2..7 => self.last - (temperature * 1.5f64.powi(self.round - 2)) as f32,
            _ => MASKED,
        };
        self.round += 1;
        if self.last <= f32::MIN {
            self.last = MASKED;
        }
        kept.collect(self.last)?;
        kept.weigh_items().map(|()| self.last)
    }
}

/// A logit below `start` whose tokens probably have a little more than `target` between them.
#[inline(never)]
fn guess_threshold(sweep: &Sweep, start: f32, temperature: f64, target: f64) -> f32 {
    const N_STEPS: u32 = 32;
    let at = |step: u32| start - (temperature * 0.4 * f64::from(step)) as f32;
    let most_left = 0.85 * (sweep.mass - target);
    let is_enough = |&step: &u32| {
        sweep
            .guess_mass_below(at(step))
            .is_none_or(|m| m <= most_left)
    };
    at((1..N_STEPS).find(is_enough).unwrap_or(N_STEPS))
}

/// Removes all but the last of the tokens whose probability reaches `threshold`.
#[inline(never)]
pub(super) fn xtc(kept: &mut Kept, threshold: f64, min_keep: usize) -> Proof<()> {
    let log_weight = libm::log(threshold * kept.mass()?);
    let least = kept.logit_at(log_weight)?;
    kept.collect(least)?;
    let top_choices = kept.keys().filter(|key| key.logit() >= least);
    let (n_dropped @ 1.., Some(last)) = (top_choices.clone().skip(1).count(), top_choices.max())
    else {
        return Ok(());
    };
    if min_keep > 1 && kept.best(n_dropped + min_keep)?.len() < n_dropped + min_keep {
        return Ok(());
    }
    if kept.row().is_some() {
        kept.collect(MASKED)?;
    }
    kept.items.retain(|item| item.key >= last);
    kept.keep_items(usize::MAX);
    Ok(())
}

/// Cuts where the sorted probabilities have had a share `z` of their absolute second differences.
#[inline(never)]
pub(super) fn tail_free(kept: &mut Kept, z: f64, min_keep: usize) -> Proof<()> {
    /// With less than this in all, the differences are taken as equal.
    const FLAT: f64 = 1e-6;
    kept.prove_no_tail()?;
    let (mass, mut k) = (kept.mass()?, 64);
    loop {
        let best = kept.best(k)?;
        let weight = |i: usize| f64::from(best[i].weight);
        let bend = |i: usize| ((weight(i) - weight(i + 1)) - (weight(i + 1) - weight(i + 2))).abs();
        let places = 0..best.len().saturating_sub(2);
        let cut_at = |bend: &dyn Fn(usize) -> f64, total: f64| {
            let mut sum = 0.0;
            places.clone().find(|&i| {
                sum += bend(i);
                sum > z * total && i >= min_keep.max(1)
            })
        };
        let total: f64 = places.clone().map(bend).sum();
        let cut = match total > FLAT * mass {
            true => cut_at(&bend, total),
            false if best.len() < k => cut_at(&|_| 1.0, places.len() as f64),
            false => None,
        };
        // The differences not yet seen sum to at most twice the weight where they start.
        if best.len() < k || (cut.is_some() && cut == cut_at(&bend, total + 2.0 * weight(k - 2))) {
            return cut.map_or(Ok(()), |n| kept.keep_best(n));
        }
        k *= 8;
    }
}
