//! The temperature and the filters, each on what the one before it left.

use super::kept::Kept;
use super::list;
use super::mirostat;
use super::params::{Mirostat, SamplerParams, Schedule, Stage};
use super::random::{Purpose, Stream};
use super::retry::Attempt;
use crate::Result;
use crate::probs::order::Key;
use crate::probs::source::MASKED;
use crate::probs::sweep::Sweep;

/// What a step's filters depend on besides the row.
#[derive(Clone, Copy)]
pub(super) struct Step<'a> {
    pub(super) params: &'a SamplerParams,
    /// The token's index in the output.
    pub(super) index: usize,
    pub(super) random: Stream,
    pub(super) attempt: Attempt,
    pub(super) mu: f64,
}

impl Step<'_> {
    pub(super) fn is_greedy(&self) -> bool {
        let params = self.params;
        let can_warm = params.schedule == Schedule::Adaptive && params.temperature_range > 0.0;
        params.temperature_at(self.index) == 0.0 && !can_warm
    }

    pub(super) fn uniform(&self, purpose: Purpose) -> f64 {
        self.random.uniform(self.index, self.attempt, purpose)
    }

    pub(super) fn filter(&self, kept: &mut Kept) -> Result<()> {
        if self.params.mirostat == Mirostat::Off {
            return self
                .params
                .stages()
                .try_for_each(|stage| self.run(stage, kept));
        }
        self.run(Stage::Temperature, kept)?;
        mirostat::truncate(self.params.mirostat, self.mu, kept)
    }

    fn run(&self, stage: Stage, kept: &mut Kept) -> Result<()> {
        let params = self.params;
        match stage {
            Stage::Temperature => self.temperature(kept),
            Stage::TopK => {
                let mut k = usize::try_from(params.top_k)
                    .ok()
                    .filter(|&k| k > 0)
                    .unwrap_or(usize::MAX);
                if params.adaptive_top_k {
                    k = k.min(params.adaptive_k(kept.moments()?.entropy));
                }
                if k == usize::MAX {
                    Ok(())
                } else {
                    kept.keep_best(k)
                }
            }
            Stage::TopP if params.adaptive_top_p => {
                let p = params.adaptive_p(kept.moments()?.entropy);
                top_p(kept, p)
            }
            Stage::TopP => top_p(kept, params.top_p.into()),
            Stage::MinP if params.min_p > 0.0 => {
                let threshold = kept.logit_at(libm::log(params.min_p.into()))?;
                kept.keep_from(threshold)
            }
            Stage::TopNSigma if params.top_n_sigma > 0.0 => {
                let gap = f64::from(params.top_n_sigma) * kept.spread()?.1;
                let threshold = list::at_least(f64::from(kept.max()?) - gap);
                kept.keep_from(threshold)
            }
            Stage::Typical if params.typical_p < 1.0 => typical(kept, params.typical_p.into()),
            Stage::Xtc if self.excludes_top_choices() => xtc(kept, params.xtc_threshold.into()),
            Stage::MinP | Stage::TopNSigma | Stage::Typical | Stage::Xtc => Ok(()),
        }
    }

    fn temperature(&self, kept: &mut Kept) -> Result<()> {
        let temperature = match self.params.schedule {
            Schedule::Adaptive => self
                .params
                .adaptive_temperature(kept.moments()?.entropy, kept.spread()?.0),
            _ => self.params.temperature_at(self.index),
        };
        if temperature == 0.0 {
            return kept.keep_best(1);
        }
        kept.set_temperature(temperature);
        Ok(())
    }

    fn excludes_top_choices(&self) -> bool {
        let probability = f64::from(self.params.xtc_probability);
        // No two tokens can both be above a half.
        let can_exclude = probability > 0.0 && self.params.xtc_threshold <= 0.5;
        can_exclude && self.uniform(Purpose::Xtc) < probability
    }
}

fn top_p(kept: &mut Kept, p: f64) -> Result<()> {
    if p >= 1.0 {
        return Ok(());
    }
    let target = p * kept.mass()?;
    keep_mass(kept, target, None)
}

fn typical(kept: &mut Kept, p: f64) -> Result<()> {
    // Unlike top-p, it takes tokens until their mass is above p.
    let target = (p * kept.mass()?).next_up();
    // A token's surprise is as far from the entropy as its logit is from the mean logit.
    let mean = f64::from(kept.max()?) + kept.moments()?.mean_gap;
    keep_mass(kept, target, Some(mean))
}

/// Keeps the fewest first tokens whose mass reaches `target`. They come in order of their logit's
/// distance from `centre`, if there is one, and then of rank.
fn keep_mass(kept: &mut Kept, target: f64, centre: Option<f64>) -> Result<()> {
    let distance = |logit: f32| centre.map_or(0.0, |centre| (f64::from(logit) - centre).abs());
    let priority = |logit: f32| (distance(logit) as f32).to_bits();
    let mut thresholds = Thresholds::default();
    loop {
        let threshold = match kept.is_list() {
            true => MASKED,
            false => thresholds.collect_more(kept, target)?,
        };
        let items = &mut kept.work.items;
        let is_all = threshold == MASKED;
        let passes_centre = centre.is_none_or(|centre| f64::from(threshold) <= centre);
        if !is_all && (!passes_centre || list::mass(items) < target) {
            continue;
        }
        list::set_priorities(items, |key: Key| priority(key.logit()));
        let reached = list::select_mass(items, target);
        let n = reached.unwrap_or(items.len());
        // No token that was left out may come before the last one taken.
        if is_all || items[n - 1].priority <= priority(threshold.next_down()) {
            return kept.cut(reached.unwrap_or(usize::MAX));
        }
    }
}

/// Ever lower logits: one that few tokens reach, a guess at the one needed, and then growing steps.
#[derive(Default)]
struct Thresholds {
    round: i32,
    last: f32,
}

impl Thresholds {
    /// Collects and weighs the row's tokens down to the next threshold, and returns it.
    fn collect_more(&mut self, kept: &mut Kept, target: f64) -> Result<f32> {
        let (temperature, work) = (kept.temperature(), &mut *kept.work);
        self.last = match self.round {
            0 => work.selector.threshold(&work.sweep.maxima, 16)?,
            1 => guess_threshold(&work.sweep, self.last, temperature, target),
            2..7 => self.last - (temperature * 1.5f64.powi(self.round - 2)) as f32,
            _ => MASKED,
        };
        self.round += 1;
        if self.last <= f32::MIN {
            self.last = MASKED;
        }
        kept.collect(self.last)?;
        let exp = kept.exp()?;
        list::weigh(&mut kept.work.items, &exp);
        Ok(self.last)
    }
}

/// A logit below `start` whose tokens probably have a little more than `target` between them.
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
fn xtc(kept: &mut Kept, threshold: f64) -> Result<()> {
    let log_weight = libm::log(threshold * kept.mass()?);
    let least = kept.logit_at(log_weight)?;
    kept.prove_above_tail(least)?;
    if !kept.is_list() {
        kept.collect(least)?;
    }
    let top_choices = kept
        .work
        .items
        .iter()
        .map(|item| item.key)
        .filter(|key| key.logit() >= least);
    let (Some(best), Some(last)) = (top_choices.clone().min(), top_choices.max()) else {
        return Ok(());
    };
    if best != last {
        if !kept.is_list() {
            kept.collect(MASKED)?;
        }
        kept.work.items.retain(|item| item.key >= last);
        kept.keep_items(usize::MAX);
    }
    Ok(())
}
