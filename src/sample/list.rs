//! Kept tokens, one by one. They are in no order, and are cut by selection, never by a sort.

use crate::os::hot;
use crate::probs::order::{FEW, Key};
use crate::probs::source::{Source, reaching, set_bits};
use crate::simd::{self, BLOCK, Lanes, PreciseExp};

/// An item, or its weight alone.
pub(super) trait Weighed {
    fn weight(&self) -> f64;
}

impl Weighed for f32 {
    fn weight(&self) -> f64 {
        (*self).into()
    }
}

impl Weighed for Item {
    fn weight(&self) -> f64 {
        self.weight.into()
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Item {
    pub(super) key: Key,
    /// Orders items ahead of their key, for the cut that is being made.
    pub(super) priority: u32,
    /// exp((logit - max) / temperature), once the list has been weighed.
    pub(super) weight: f32,
}

impl Item {
    pub(super) fn new(key: Key) -> Self {
        Self {
            key,
            priority: 0,
            weight: 0.0,
        }
    }

    fn place(&self) -> (u32, Key) {
        (self.priority, self.key)
    }
}

/// Replaces `items`, which has room for the whole row, with the tokens that reach `threshold`.
pub(super) fn collect(items: &mut Vec<Item>, row: &dyn Source, maxima: &[Lanes], threshold: f32) {
    items.clear();
    let threshold = threshold.max(f32::MIN);
    let mut spare = [0.0; BLOCK];
    reaching(maxima, threshold).for_each(|index| {
        let block = row.block(index, &mut spare);
        let item = |i: usize| Item::new(Key::new(block[i], index * BLOCK + i));
        match simd::lanes_at_least(simd::vectors(block), threshold) {
            u128::MAX => items.extend((0..BLOCK).map(item)),
            passing => set_bits(passing).for_each(|i| items.push(item(i))),
        }
    });
}

pub(super) fn weigh(items: &mut [Item], exp: &PreciseExp) {
    let mut weights = [0.0; BLOCK];
    for items in items.chunks_mut(BLOCK) {
        let weights = &mut weights[..items.len()];
        weights
            .iter_mut()
            .zip(&*items)
            .for_each(|(weight, item)| *weight = item.key.logit());
        simd::to_probabilities(weights, exp, 1.0);
        items
            .iter_mut()
            .zip(weights)
            .for_each(|(item, weight)| item.weight = *weight);
    }
}

#[inline]
pub(super) fn mass(items: &[impl Weighed]) -> f64 {
    // Four sums, because each addition must wait for the one before it.
    let (quads, rest) = items.as_chunks::<4>();
    let mut sums = [0.0; 4];
    for quad in quads {
        sums.iter_mut()
            .zip(quad)
            .for_each(|(sum, item)| *sum += item.weight());
    }
    sums.iter().sum::<f64>() + rest.iter().map(Weighed::weight).sum::<f64>()
}

/// The item that `target` falls in, or what is left of it.
pub(super) fn walk(items: &[Item], target: f64) -> Result<Key, f64> {
    place_of(items, target).map(|place| items[place].key)
}

/// `walk`, which gives the item's place.
#[inline]
pub(super) fn place_of(items: &[impl Weighed], mut target: f64) -> Result<usize, f64> {
    let place = items.iter().position(|item| {
        target -= item.weight();
        target < 0.0
    });
    place.ok_or(target)
}

/// The fewest first items whose mass reaches `target`.
#[inline]
pub(super) fn n_to_reach(items: &[impl Weighed], mut target: f64) -> Option<usize> {
    let last = items.iter().position(|item| {
        target -= item.weight();
        target <= 0.0
    });
    last.map(|place| place + 1)
}

pub(super) fn set_priorities(items: &mut [Item], priority: impl Fn(Key) -> u32) {
    items
        .iter_mut()
        .for_each(|item| item.priority = priority(item.key));
}

/// Moves the first `n` items by priority and key to the front, in no order.
pub(super) fn select(items: &mut [Item], n: usize) {
    if n < items.len() {
        items.select_nth_unstable_by_key(n, Item::place);
    }
}

/// Moves the best `n` tokens to the front, best first, and returns them.
pub(super) fn best(items: &mut [Item], n: usize) -> &mut [Item] {
    set_priorities(items, |_| 0);
    select(items, n);
    let n = n.min(items.len());
    items[..n].sort_unstable_by_key(Item::place);
    &mut items[..n]
}

hot!(
    "chain",
    /// Moves to the front the fewest first items, by priority and key, whose mass reaches `target`,
    /// with the last of them last. Returns their number, or `None` if all together fall short.
    pub(super) fn select_mass(items: &mut [Item], mut target: f64) -> Option<usize> {
        let mut range = 0..items.len();
        while range.len() > FEW {
            let (part, half) = (&mut items[range.clone()], range.len() / 2);
            select(part, half);
            let first_half = mass(&part[..half]);
            if first_half >= target {
                range.end = range.start + half;
            } else {
                target -= first_half;
                range.start += half;
            }
        }
        items[range.clone()].sort_unstable_by_key(Item::place);
        if let Some(n) = n_to_reach(&items[range.clone()], target) {
            return Some(range.start + n);
        }
        // A half that reached the target can miss it by rounding when it is summed in another order.
        (range.end < items.len()).then_some(range.end)
    }
);

/// The least f32 that is not below `value`.
#[inline(always)]
pub(super) fn at_least(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) < value {
        nearest.next_up()
    } else {
        nearest
    }
}

pub(super) fn sort_by_index(items: &mut [Item]) {
    set_priorities(items, |key| key.index() as u32);
    items.sort_unstable_by_key(Item::place);
}
