//! The tokens that are still in the running, and their distribution.
//!
//! They start as the whole row, known only by its block figures, and become a list once a filter
//! has made them few. Each figure is computed when it is first needed, so a chain that starts
//! with top-k never takes the row's exponentials.
//!
//! From a summary they start as a list and a tail. Until a cut falls above the tail, whatever the
//! tail could change is `UNPROVEN`.

use super::list::{self, Item};
use super::overlay::Edited;
use super::tail::Tail;
use crate::probs::order::{Key, Selector};
use crate::probs::source::{MASKED, Source, reaching};
use crate::probs::summary::{UNPROVEN, prove};
use crate::probs::sweep::{Moments, Sweep};
use crate::simd::{self, BLOCK, PreciseExp};
use crate::{Error, ErrorKind, Result};

/// Memory for one row at a time.
#[derive(Debug, Default)]
pub(super) struct Workspace {
    pub(super) sweep: Sweep,
    pub(super) selector: Selector,
    pub(super) items: Vec<Item>,
}

pub(super) struct Kept<'a> {
    pub(super) row: Edited<'a>,
    pub(super) work: &'a mut Workspace,
    /// The pass that raw logprobs have already made over the unedited row.
    raw: Option<&'a Sweep>,
    temperature: f64,
    /// Whether the kept tokens are `work.items`. If not, they are the row's unmasked ones.
    is_list: bool,
    max: Option<f32>,
    /// Known together with the items' weights, or the blocks' masses.
    mass: Option<f64>,
    pub(super) n_vocab: usize,
    /// The kept tokens that are not in the list.
    tail: Option<Tail>,
    /// Whether the tail's mass has been used, and a hash of the size of every cut.
    pub(super) trace: (bool, u64),
}

impl<'a> Kept<'a> {
    pub(super) fn new(
        row: Edited<'a>,
        raw: Option<&'a Sweep>,
        work: &'a mut Workspace,
    ) -> Result<Self> {
        // Room for the worst row now, so that no later one allocates.
        work.sweep.reserve(&row)?;
        work.selector.reserve(&row)?;
        work.items.clear();
        work.items.try_reserve(row.len())?;
        Ok(Self {
            n_vocab: row.len(),
            tail: None,
            trace: (false, 0),
            row,
            work,
            raw,
            temperature: 1.0,
            is_list: false,
            max: None,
            mass: None,
        })
    }

    pub(super) fn is_list(&self) -> bool {
        self.is_list
    }

    /// As many of the unedited row's best tokens as the step happened to find, best first.
    pub(super) fn raw_top(&self) -> &[Key] {
        match self.row.is_unedited() {
            true => self.work.selector.last_top(),
            false => &[],
        }
    }

    /// `work.items` has a summary's tokens. `row` is empty, and is never read.
    pub(super) fn with_tail(
        row: Edited<'a>,
        n_vocab: usize,
        tail: Tail,
        work: &'a mut Workspace,
    ) -> Self {
        Self {
            row,
            work,
            raw: None,
            temperature: 1.0,
            is_list: true,
            max: None,
            mass: None,
            n_vocab,
            tail: Some(tail),
            trace: (false, 0),
        }
    }

    /// Fails unless no unlisted token can reach `logit`.
    pub(super) fn prove_above_tail(&self, logit: f32) -> Result<()> {
        prove(
            self.tail
                .is_none_or(|tail| logit > tail.ceiling || tail.is_empty()),
        )
    }

    /// Fails unless every kept token is known.
    pub(super) fn prove_no_tail(&self) -> Result<()> {
        self.prove_above_tail(MASKED)
    }

    pub(super) fn has_tail(&self) -> bool {
        self.tail.is_some()
    }

    /// Any token, masked unless it is kept.
    pub(super) fn key_of(&self, index: usize) -> Result<Key> {
        if !self.is_list {
            return Ok(Key::new(self.row.logit(index), index));
        }
        let listed = self
            .work
            .items
            .iter()
            .map(|item| item.key)
            .find(|key| key.index() == index);
        let key = listed.unwrap_or(Key::new(MASKED, index));
        self.prove_above_tail(key.logit()).map(|()| key)
    }

    pub(super) fn temperature(&self) -> f64 {
        self.temperature
    }

    pub(super) fn set_temperature(&mut self, temperature: f64) {
        // Below this the kernels' exponent would overflow, and only ties are left to draw from.
        let temperature = temperature.max(simd::MIN_TEMPERATURE);
        if temperature != self.temperature {
            (self.temperature, self.mass) = (temperature, None);
        }
    }

    /// The largest logit. After this call a row's block maxima are known.
    pub(super) fn max(&mut self) -> Result<f32> {
        if let Some(max) = self.max {
            return Ok(max);
        }
        let sweep = &mut self.work.sweep;
        let max = if self.is_list {
            self.work
                .items
                .iter()
                .map(|item| item.key)
                .min()
                .map_or(MASKED, |key| key.logit())
        } else if self.row.is_sparse() {
            match self.raw {
                Some(raw) => sweep.copy_maxima(raw),
                None => sweep.find_maxima(&self.row.row)?,
            }
            update_maxima(sweep, &self.row)?;
            sweep.max
        } else {
            sweep.find_maxima(&self.row).map_err(blame_settings)?;
            sweep.max
        };
        prove(self.tail.is_none_or(|tail| max > tail.ceiling))?;
        Ok(*self.max.insert(max))
    }

    /// The sum of exp((logit - max) / temperature). After this call a list's weights, or a row's
    /// block masses, are known.
    pub(super) fn mass(&mut self) -> Result<f64> {
        if let Some(mass) = self.mass {
            return Ok(mass);
        }
        if self.is_list {
            let exp = self.exp()?;
            list::weigh(&mut self.work.items, &exp);
            let mut mass = list::mass(&self.work.items);
            if let Some(tail) = self.tail {
                (mass, self.trace.0) = (tail.total(mass, self.max()?, self.temperature), true);
            }
            return Ok(*self.mass.insert(mass));
        }
        let sweep = &mut self.work.sweep;
        /// With more edited blocks than this, a pass is cheaper than summing each again.
        const MOST_BLOCKS_TO_PATCH: usize = 200;
        let edited = self.row.edited_blocks();
        if self.temperature == 1.0 && self.row.is_sparse() && edited.len() <= MOST_BLOCKS_TO_PATCH {
            // The same steps with raw logprobs or without, so that they cannot change the draw.
            match self.raw.filter(|raw| raw.has_masses()) {
                Some(raw) => sweep.copy_masses(raw),
                None => sweep.find_masses(&self.row.row, 1.0)?,
            }
            if !edited.is_empty() {
                let raw_max = sweep.max;
                update_maxima(sweep, &self.row)?;
                sweep.update_masses(&self.row, edited, raw_max)?;
            }
        } else {
            sweep
                .find_masses(&self.row, self.temperature)
                .map_err(blame_settings)?;
        }
        self.max = Some(sweep.max);
        Ok(*self.mass.insert(sweep.mass.max(1.0)))
    }

    /// `mass`, close enough for logprobs.
    pub(super) fn precise_mass(&mut self) -> Result<f64> {
        let (mass, max) = (self.mass()?, self.max()?);
        prove(
            self.tail
                .is_none_or(|tail| tail.is_tight(mass, max, self.temperature)),
        )?;
        Ok(mass)
    }

    pub(super) fn exp(&mut self) -> Result<PreciseExp> {
        Ok(PreciseExp::new(self.max()?, self.temperature))
    }

    pub(super) fn moments(&mut self) -> Result<Moments> {
        prove(!self.has_tail())?;
        let max = self.max()?;
        if !self.is_list {
            return Ok(self.work.sweep.moments(&self.row, self.temperature));
        }
        let mass = self.mass()?;
        let gap = |item: &Item| f64::from(item.key.logit()) - f64::from(max);
        let weighted = self
            .work
            .items
            .iter()
            .map(|item| f64::from(item.weight) * gap(item));
        Ok(Moments::new(mass, weighted.sum(), self.temperature))
    }

    /// The number of tokens, and the standard deviation of their logits.
    pub(super) fn spread(&mut self) -> Result<(usize, f64)> {
        prove(!self.has_tail())?;
        let max = self.max()?;
        let mut sums = [0.0; 3];
        let mut add = |parts: [f64; 3]| sums = [0, 1, 2].map(|i| sums[i] + parts[i]);
        if self.is_list {
            let gaps = self
                .work
                .items
                .iter()
                .map(|item| f64::from(item.key.logit()) - f64::from(max));
            gaps.for_each(|gap| add([1.0, gap, gap * gap]));
        } else {
            let mut spare = [0.0; BLOCK];
            reaching(&self.work.sweep.maxima, f32::MIN)
                .for_each(|i| add(simd::block_gap_powers(self.row.block(i, &mut spare), max)));
        }
        let [count, sum, sum_of_squares] = sums;
        let variance = sum_of_squares / count - (sum / count) * (sum / count);
        Ok((count as usize, variance.max(0.0).sqrt()))
    }

    /// The logit whose weight is exp(`log_weight`) times the best token's, rounded up.
    pub(super) fn logit_at(&mut self, log_weight: f64) -> Result<f32> {
        Ok(list::at_least(
            f64::from(self.max()?) + self.temperature * log_weight,
        ))
    }

    /// Fills `work.items` with a row's tokens that reach `threshold`, without keeping them yet.
    pub(super) fn collect(&mut self, threshold: f32) -> Result<()> {
        self.max()?;
        list::collect(
            &mut self.work.items,
            &self.row,
            &self.work.sweep.maxima,
            threshold,
        );
        Ok(())
    }

    /// Keeps the first `n` of `work.items`, and any tail.
    pub(super) fn keep_items(&mut self, n: usize) {
        self.work.items.truncate(n);
        (self.is_list, self.max, self.mass) = (true, None, None);
        self.trace.1 = self.trace.1.wrapping_mul(1_000_003) ^ self.work.items.len() as u64;
    }

    /// Keeps the first `n` of `work.items` and nothing else. They are the best, and fewer than `n`
    /// are all that there are.
    pub(super) fn cut(&mut self, n: usize) -> Result<()> {
        if self.has_tail() {
            let taken = self
                .work
                .items
                .get(..n)
                .map(|items| items.iter().map(|item| item.key));
            let last = taken.map_or(Ok(MASKED), |keys| {
                keys.max().map(Key::logit).ok_or(UNPROVEN)
            });
            self.max()?;
            self.prove_above_tail(last?)?;
            self.tail = None;
        }
        self.keep_items(n);
        Ok(())
    }

    /// Keeps the tokens that reach `threshold`, or the best one if none does.
    pub(super) fn keep_from(&mut self, threshold: f32) -> Result<()> {
        /// With more blocks than this to visit, another pass over the row is cheaper than a list.
        const MOST_BLOCKS_TO_LIST: usize = 600;
        let max = self.max()?;
        if threshold > max {
            return self.keep_best(1);
        }
        if self.is_list {
            self.prove_above_tail(threshold)?;
            self.tail = None;
            self.work.items.retain(|item| item.key.logit() >= threshold);
        } else if simd::count_above(&self.work.sweep.maxima, threshold, true) > MOST_BLOCKS_TO_LIST
        {
            self.row.floor = self.row.floor.max(threshold);
            let log_weight = (f64::from(threshold) - f64::from(max)) / self.temperature;
            let most_dropped = self.row.len() as f64 * libm::exp(log_weight);
            self.mass = self.mass.filter(|_| most_dropped < 1e-7);
            return Ok(());
        } else {
            self.collect(threshold)?;
        }
        self.keep_items(usize::MAX);
        Ok(())
    }

    pub(super) fn keep_best(&mut self, k: usize) -> Result<()> {
        if self.is_list {
            list::set_priorities(&mut self.work.items, |_| 0);
            list::select(&mut self.work.items, k);
        } else if k < self.row.len() {
            self.max()?;
            let Workspace {
                sweep,
                selector,
                items,
            } = &mut *self.work;
            // Later stages sort a short list anyway, and do nothing if it is in order.
            let top = if k <= list::FEW {
                Selector::top
            } else {
                Selector::top_unsorted
            };
            let keys = top(selector, &self.row, &sweep.maxima, k)?;
            items.clear();
            items.extend(keys.iter().copied().map(Item::new));
        } else {
            return Ok(());
        }
        self.cut(k)
    }

    /// The best `k` tokens, best first, with no change to what is kept. They have weights if
    /// `mass` has been called.
    pub(super) fn best(&mut self, k: usize) -> Result<&[Item]> {
        let has_tail = self.prove_no_tail().is_err();
        let best = self.up_to_best(k)?;
        prove(best.len() == k || !has_tail).map(|()| best)
    }

    /// `best`, but only as many as lie above the tail.
    pub(super) fn up_to_best(&mut self, k: usize) -> Result<&[Item]> {
        if self.is_list {
            self.max()?;
            let ceiling = self.tail.map_or(MASKED, |tail| tail.ceiling);
            let best = list::best(&mut self.work.items, k);
            return Ok(&best[..best.partition_point(|item| item.key.logit() > ceiling)]);
        }
        let exp = self.exp()?;
        let Workspace {
            sweep,
            selector,
            items,
        } = &mut *self.work;
        items.clear();
        items.extend(
            selector
                .top(&self.row, &sweep.maxima, k)?
                .iter()
                .copied()
                .map(Item::new),
        );
        list::weigh(items, &exp);
        Ok(items)
    }
}

/// From the unedited row's maxima to a sparsely edited one's.
fn update_maxima(sweep: &mut Sweep, row: &Edited) -> Result<()> {
    let maxima = sweep.maxima.as_flattened_mut();
    for &index in row.edited_blocks() {
        maxima[index] = row.block_max(index, maxima[index]);
    }
    sweep.update_max(row).map_err(blame_settings)
}

fn blame_settings(error: Error) -> Error {
    let message = "no token is left: each is masked (-inf), banned or not in the mask";
    match error.kind() {
        ErrorKind::AllMasked => Error::new(ErrorKind::AllMasked, message),
        _ => error,
    }
}
