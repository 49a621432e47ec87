//! The tokens that are still in the running, and their distribution.

use super::list::{self, Item};
use super::whole_row::{WholeRow, no_token_left};
use crate::Result;
use crate::edits::Edited;
use crate::memory::TryGrow;
use crate::os::hot;
use crate::probs::order::{FEW, Key, Selector};
use crate::probs::source::Source;
use crate::probs::sweep::{Moments, Sweep};
use crate::simd::{self, MASKED, PreciseExp};
use crate::summary::{Bound, Proof, Tail, prove};

/// Memory for one row at a time.
#[derive(Debug, Default)]
pub(super) struct Workspace {
    sweep: Sweep,
    pub(super) selector: Selector,
    pub(super) items: Vec<Item>,
}

/// Which tokens are kept. The first two become the last as filters cut them.
pub(super) enum Tokens<'a> {
    /// The row's unmasked ones. The items are only scratch.
    Row(WholeRow<'a>),
    /// The items and a tail, whose mass is taken at a bound. What the tail could change is unproven.
    WithTail(Tail, Bound),
    /// The items.
    List,
}

pub(super) struct Kept<'a> {
    pub(super) tokens: Tokens<'a>,
    pub(super) items: &'a mut Vec<Item>,
    pub(super) selector: &'a mut Selector,
    temperature: f64,
    max: Option<f32>,
    /// Known together with the items' weights, or the blocks' masses.
    mass: Option<f64>,
    /// Whether a result rests on the tail's mass.
    pub(super) has_used_bound: bool,
    /// A hash of the size of every cut.
    pub(super) cuts: u64,
}

/// The temperature of logits that are divided once more.
pub(super) fn divided(temperature: f64, by: f64) -> f64 {
    // Outside these the kernels' exponent would overflow, and the logits no longer matter.
    (temperature * by).clamp(simd::MIN_TEMPERATURE, 1e30)
}

impl<'a> Kept<'a> {
    pub(super) fn of_row(
        edited: Edited<'a>,
        raw: Option<&'a Sweep>,
        work: &'a mut Workspace,
    ) -> Result<Self> {
        // Room for the worst row now, so that no later one allocates.
        let Workspace {
            sweep,
            selector,
            items,
        } = work;
        sweep.reserve(edited.n_groups())?;
        selector.reserve(&edited)?;
        items.try_reset(edited.len())?;
        Ok(Self::new(
            Tokens::Row(WholeRow { edited, raw, sweep }),
            items,
            selector,
        ))
    }

    pub(super) fn of_list(
        keys: &[Key],
        tail: Tail,
        bound: Bound,
        work: &'a mut Workspace,
    ) -> Result<Self> {
        work.items.try_reset(keys.len())?;
        work.items.extend(keys.iter().copied().map(Item::new));
        let tokens = match tail.is_empty() {
            true if keys.is_empty() => return Err(no_token_left()),
            true => Tokens::List,
            false => Tokens::WithTail(tail, bound),
        };
        Ok(Self::new(tokens, &mut work.items, &mut work.selector))
    }

    fn new(tokens: Tokens<'a>, items: &'a mut Vec<Item>, selector: &'a mut Selector) -> Self {
        Self {
            tokens,
            items,
            selector,
            temperature: 1.0,
            max: None,
            mass: None,
            has_used_bound: false,
            cuts: 0,
        }
    }

    pub(super) fn row(&self) -> Option<&WholeRow<'a>> {
        match &self.tokens {
            Tokens::Row(row) => Some(row),
            _ => None,
        }
    }

    pub(super) fn tail(&self) -> Option<Tail> {
        match self.tokens {
            Tokens::WithTail(tail, _) => Some(tail),
            _ => None,
        }
    }

    /// Fails unless no token of the tail can reach `logit`.
    pub(super) fn prove_above_tail(&self, logit: f32) -> Proof<()> {
        prove(self.tail().is_none_or(|tail| logit > tail.ceiling))
    }

    pub(super) fn prove_no_tail(&self) -> Proof<()> {
        prove(self.tail().is_none())
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = Key> + Clone {
        self.items.iter().map(|item| item.key)
    }

    /// Any token, masked unless it is kept.
    pub(super) fn key_of(&self, index: usize) -> Proof<Key> {
        let key = match self.row() {
            Some(row) => Some(Key::new(row.edited.logit(index), index)),
            None => self.keys().find(|key| key.index() == index),
        };
        let key = key.unwrap_or(Key::new(MASKED, index));
        self.prove_above_tail(key.logit()).map(|()| key)
    }

    pub(super) fn temperature(&self) -> f64 {
        self.temperature
    }

    pub(super) fn divide_by(&mut self, temperature: f64) {
        let temperature = divided(self.temperature, temperature);
        if temperature != self.temperature {
            (self.temperature, self.mass) = (temperature, None);
        }
    }

    hot!(
        "chain",
        /// The largest logit. After this call a row's block maxima are known.
        pub(super) fn max(&mut self) -> Proof<f32> {
            let max = match (self.max, &mut self.tokens) {
                (Some(max), _) => return Ok(max),
                (None, Tokens::Row(row)) => row.find_maxima().map(|()| row.sweep.max)?,
                (None, _) => self.keys().min().map_or(MASKED, Key::logit),
            };
            self.prove_above_tail(max)?;
            Ok(*self.max.insert(max))
        }
    );

    hot!(
        "chain",
        /// The sum of exp((logit - max) / temperature). After this call a list's weights, or a row's
        /// block masses, are known.
        pub(super) fn mass(&mut self) -> Proof<f64> {
            if let Some(mass) = self.mass {
                return Ok(mass);
            }
            if let Tokens::Row(row) = &mut self.tokens {
                row.find_masses(self.temperature)?;
                self.max = Some(row.sweep.max);
                return Ok(*self.mass.insert(row.sweep.mass.max(1.0)));
            }
            self.weigh_items()?;
            let mut mass = list::mass(self.items);
            if let Tokens::WithTail(tail, bound) = self.tokens {
                mass = tail.total(mass, self.max()?, self.temperature, bound);
                self.has_used_bound = true;
            }
            Ok(*self.mass.insert(mass))
        }
    );

    /// `mass`, close enough for logprobs.
    pub(super) fn precise_mass(&mut self) -> Proof<f64> {
        let (mass, max) = (self.mass()?, self.max()?);
        let is_tight = |tail: Tail| tail.is_tight(mass, max, self.temperature);
        prove(self.tail().is_none_or(is_tight)).map(|()| mass)
    }

    pub(super) fn exp(&mut self) -> Proof<PreciseExp> {
        Ok(PreciseExp::new(self.max()?, self.temperature))
    }

    hot!(
        "chain",
        pub(super) fn weigh_items(&mut self) -> Proof<()> {
            self.exp().map(|exp| list::weigh(self.items, &exp))
        }
    );

    #[inline(never)]
    pub(super) fn moments(&mut self) -> Proof<Moments> {
        self.prove_no_tail()?;
        let max = self.max()?;
        if let Some(row) = self.row() {
            return Ok(row.sweep.moments(&row.edited, self.temperature));
        }
        let mass = self.mass()?;
        let gap = |item: &Item| f64::from(item.key.logit()) - f64::from(max);
        let weighted = self
            .items
            .iter()
            .map(|item| f64::from(item.weight) * gap(item));
        Ok(Moments::new(mass, weighted.sum(), self.temperature))
    }

    /// The number of tokens, and the standard deviation of their logits.
    #[inline(never)]
    pub(super) fn spread(&mut self) -> Proof<(usize, f64)> {
        self.prove_no_tail()?;
        let (max, mut sums) = (self.max()?, [0.0; 3]);
        let mut add = |parts: [f64; 3]| sums = [0, 1, 2].map(|i| sums[i] + parts[i]);
        let gaps = self
            .keys()
            .map(|key| f64::from(key.logit()) - f64::from(max));
        match self.row() {
            Some(row) => row.for_each_block(|_, block| add(simd::block_gap_powers(block, max))),
            None => gaps.for_each(|gap| add([1.0, gap, gap * gap])),
        }
        let [count, sum, sum_of_squares] = sums;
        let variance = sum_of_squares / count - (sum / count) * (sum / count);
        Ok((count as usize, variance.max(0.0).sqrt()))
    }

    /// The logit whose weight is exp(`log_weight`) times the best token's, rounded up.
    pub(super) fn logit_at(&mut self, log_weight: f64) -> Proof<f32> {
        Ok(list::at_least(
            f64::from(self.max()?) + self.temperature * log_weight,
        ))
    }

    hot!(
        "chain",
        /// Sees to it that the items include every token that reaches `threshold`.
        pub(super) fn collect(&mut self, threshold: f32) -> Proof<()> {
            self.max()?;
            if let Tokens::Row(row) = &self.tokens {
                list::collect(self.items, &row.edited, &row.sweep.maxima, threshold);
            }
            self.prove_above_tail(threshold)
        }
    );

    /// Keeps the first `n` items, and any tail.
    pub(super) fn keep_items(&mut self, n: usize) {
        self.items.truncate(n);
        if self.row().is_some() {
            self.tokens = Tokens::List;
        }
        (self.max, self.mass) = (None, None);
        self.cuts = self.cuts.wrapping_mul(1_000_003) ^ self.size();
    }

    pub(super) fn size(&self) -> u64 {
        2 * self.items.len() as u64 + u64::from(self.tail().is_some())
    }

    /// Makes every token an item.
    pub(super) fn list_all(&mut self) -> Proof<()> {
        self.collect(MASKED).map(|()| self.keep_items(usize::MAX))
    }

    /// Gives each item a new logit, at temperature 1. It follows `list_all`.
    #[inline(never)]
    pub(super) fn replace_logits(&mut self, mut logit: impl FnMut(&Item) -> f32) {
        for item in self.items.iter_mut() {
            item.key = Key::new(logit(item), item.key.index());
        }
        (self.temperature, self.max, self.mass) = (1.0, None, None);
    }

    /// Keeps the first `n` items and nothing else. They are the best, and fewer than `n` are all
    /// that there are.
    pub(super) fn cut(&mut self, n: usize) -> Proof<()> {
        if self.tail().is_some() {
            let last = self.keys().take(n).max().filter(|_| n <= self.items.len());
            self.prove_above_tail(last.map_or(MASKED, Key::logit))?;
        }
        self.tokens = Tokens::List;
        self.keep_items(n);
        Ok(())
    }

    /// Keeps every item, and any part of the tail.
    pub(super) fn cut_within_tail(&mut self) -> Proof<()> {
        self.prove_above_tail(self.keys().max().map_or(MASKED, Key::logit))?;
        if let Tokens::WithTail(tail, _) = &mut self.tokens {
            *tail = tail.masked();
        }
        self.keep_items(usize::MAX);
        Ok(())
    }

    hot!(
        "chain",
        /// Keeps the tokens that reach `threshold`, or the best one if none does.
        pub(super) fn keep_from(&mut self, threshold: f32) -> Proof<()> {
            /// With more blocks than this to visit, another pass over the row is cheaper than a list.
            const MOST_BLOCKS_TO_LIST: usize = 600;
            let max = self.max()?;
            if threshold > max {
                return self.keep_best(1);
            }
            if let Tokens::Row(WholeRow { edited, sweep, .. }) = &mut self.tokens
                && simd::count_above(&sweep.maxima, threshold, true) > MOST_BLOCKS_TO_LIST
            {
                edited.floor = edited.floor.max(threshold);
                let log_weight = (f64::from(threshold) - f64::from(max)) / self.temperature;
                let most_dropped = edited.len() as f64 * libm::exp(log_weight);
                self.mass = self.mass.filter(|_| most_dropped < 1e-7);
                return Ok(());
            }
            self.collect(threshold)?;
            if self.row().is_none() {
                self.items.retain(|item| item.key.logit() >= threshold);
            }
            self.cut(self.items.len())
        }
    );

    hot!(
        "chain",
        pub(super) fn keep_best(&mut self, k: usize) -> Proof<()> {
            if self.row().is_some_and(|row| k >= row.edited.len()) {
                return Ok(());
            }
            self.max()?;
            if let Tokens::WithTail(tail, _) = &mut self.tokens {
                self.items.retain(|item| item.key.logit() > tail.ceiling);
                // The places that are left bound the mass, however many tokens compete for them.
                if self.items.len() < k {
                    *tail = Tail::new(tail.ceiling, k - self.items.len());
                    self.keep_items(k);
                    return Ok(());
                }
            }
            match self.row() {
                // Later stages sort a short list anyway, and do nothing if it is in order.
                Some(_) => self.select(k, k <= FEW)?,
                None => {
                    list::set_priorities(self.items, |_| 0);
                    list::select(self.items, k);
                }
            }
            self.cut(k)
        }
    );

    /// Lists a row's best `k` tokens, and gives the logit of the next. The row is longer than that.
    pub(super) fn keep_best_above(&mut self, k: usize) -> Proof<f32> {
        self.keep_best(k + 1)?;
        let worst = (0..self.items.len()).max_by_key(|&i| self.items[i].key);
        let next = worst.filter(|_| self.items.len() > k);
        Ok(next.map_or(MASKED, |i| self.items.swap_remove(i).key.logit()))
    }

    /// The best `k` tokens, best first, with no change to what is kept. They have weights if
    /// `mass` has been called.
    pub(super) fn best(&mut self, k: usize) -> Proof<&[Item]> {
        let is_whole = self.tail().is_none();
        let best = self.up_to_best(k)?;
        prove(best.len() == k || is_whole).map(|()| best)
    }

    hot!(
        "chain",
        /// `best`, but only as many as lie above the tail.
        pub(super) fn up_to_best(&mut self, k: usize) -> Proof<&[Item]> {
            self.max()?;
            if self.row().is_some() {
                self.select(k, true)?;
                self.weigh_items()?;
                return Ok(self.items);
            }
            let ceiling = self.tail().map_or(MASKED, |tail| tail.ceiling);
            let best = list::best(self.items, k);
            Ok(&best[..best.partition_point(|item| item.key.logit() > ceiling)])
        }
    );

    /// Makes a row's best `k` tokens the items.
    fn select(&mut self, k: usize, is_sorted: bool) -> Result<()> {
        if let Tokens::Row(row) = &self.tokens {
            let top = if is_sorted {
                Selector::top
            } else {
                Selector::top_unsorted
            };
            let keys = top(self.selector, &row.edited, &row.sweep.maxima, k)?;
            self.items.clear();
            self.items.extend(keys.iter().copied().map(Item::new));
        }
        Ok(())
    }
}
