//! The order of tokens, higher logit first and then lower index: the best k, and one token's rank.

use fearless_simd::Simd;

use super::source::{Blocks, Source, reaching, set_bits};
use crate::Result;
use crate::memory::TryGrow;
use crate::os::hot;
use crate::simd::level::dispatch;
use crate::simd::{self, BLOCK, LANES, Lanes, MASKED};

/// A logit and its index in one integer. Better tokens have smaller keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key(u64);

impl Key {
    #[inline]
    pub(crate) fn new(logit: f32, index: usize) -> Self {
        // Adding zero makes -0 tie with 0.
        Self(u64::from(descending((logit + 0.0).to_bits())) << 32 | index as u64)
    }

    #[inline]
    pub(crate) fn logit(self) -> f32 {
        f32::from_bits(descending((self.0 >> 32) as u32))
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as u32 as usize
    }
}

/// Maps a float's bits to an integer that falls as the float rises. It is its own inverse.
#[inline]
fn descending(bits: u32) -> u32 {
    bits ^ (!((bits as i32 >> 31) as u32) >> 1)
}

/// The best of so few tokens are found on the stack, and put in order by counting.
pub(crate) const FEW: usize = 64;
/// The keys that `few_best` needs.
pub(crate) const FEW_ROOM: usize = most_gathered(FEW) + 1;

/// How many keys are gathered before they are trimmed to `k`. Waiting until they have doubled keeps
/// the work linear in any order.
const fn most_gathered(k: usize) -> usize {
    BLOCK + if k > FEW { 2 * k + BLOCK } else { FEW }
}

/// Finds the best tokens of a row from its block maxima.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selector {
    /// Room, of which a result is the start.
    keys: Vec<Key>,
    /// The length of the latest result, if it was `top`'s.
    n_sorted: usize,
    columns: Vec<Lanes>,
}

impl Selector {
    /// Makes room for any k.
    pub(crate) fn reserve(&mut self, source: &dyn Source) -> Result<()> {
        self.n_sorted = 0;
        let n_more = (source.len() + 1).saturating_sub(self.keys.len());
        self.keys.try_reserve(n_more)?;
        self.columns.try_reset(source.n_groups())
    }

    /// Asks for the lines that a few tokens will take.
    #[inline(always)]
    pub(super) fn prefetch(&self) {
        simd::prefetch_all(self.keys.as_ptr().cast::<[Key; FEW]>());
    }

    /// The best `k` unmasked tokens, best first.
    #[inline(always)]
    pub(crate) fn top(
        &mut self,
        source: &impl Source,
        maxima: &[Lanes],
        k: usize,
    ) -> Result<&[Key]> {
        self.select(&mut Blocks::of(source), source.len(), maxima, k, true)
    }

    /// What `top` gave, if that was the latest selection since `reserve`.
    pub(crate) fn last_top(&self) -> &[Key] {
        &self.keys[..self.n_sorted]
    }

    /// The same tokens in no order.
    pub(crate) fn top_unsorted(
        &mut self,
        source: &impl Source,
        maxima: &[Lanes],
        k: usize,
    ) -> Result<&[Key]> {
        self.select(&mut Blocks::of(source), source.len(), maxima, k, false)
    }

    hot!(
        "mass",
        fn select(
            &mut self,
            row: &mut Blocks,
            len: usize,
            maxima: &[Lanes],
            k: usize,
            sorts: bool,
        ) -> Result<&[Key]> {
            self.n_sorted = 0;
            let k = k.min(len);
            if k == 0 {
                return Ok(&[]);
            }
            let n_keys = (most_gathered(k).min(len) + 1).max(self.keys.len());
            self.keys.try_resize(n_keys, Key::default())?;
            let threshold = self.threshold(maxima, k)?;
            let n_best = select(row, maxima, threshold, k, sorts, &mut self.keys);
            self.n_sorted = if sorts { n_best } else { 0 };
            Ok(&self.keys[..n_best])
        }
    );

    /// A finite logit that the best `k` tokens all reach: the k-th largest of the maxima of
    /// 2k or more disjoint sets of blocks. Few other tokens reach it.
    #[inline(always)]
    pub(crate) fn threshold(&mut self, maxima: &[Lanes], k: usize) -> Result<f32> {
        match k {
            ..=FEW => Ok(threshold_of_few(maxima, k)),
            _ => self.threshold_of_many(maxima, k),
        }
    }

    #[inline(never)]
    fn threshold_of_many(&mut self, maxima: &[Lanes], k: usize) -> Result<f32> {
        let Some(n_columns) = n_columns(maxima, k) else {
            return Ok(f32::MIN);
        };
        self.columns.try_resize(n_columns, [MASKED; LANES])?;
        simd::column_maxima(maxima, &mut self.columns);
        let columns: &mut [u32] = bytemuck::cast_slice_mut(&mut self.columns);
        columns
            .iter_mut()
            .for_each(|bits| *bits = descending(*bits));
        let kth = *columns.select_nth_unstable(k - 1).1;
        Ok(f32::from_bits(descending(kth)).max(f32::MIN))
    }
}

/// [`Selector::top`] for a `k` from 1 to `FEW`. It writes the tokens to `keys`, and counts them.
#[inline(always)]
pub(crate) fn few_best(
    source: &impl Source,
    maxima: &[Lanes],
    k: usize,
    keys: &mut [Key; FEW_ROOM],
) -> usize {
    let threshold = threshold_of_few(maxima, k);
    select(&mut Blocks::of(source), maxima, threshold, k, true, keys)
}

/// The vectors that hold a threshold's sets of blocks, unless there are fewer than `k` blocks.
#[inline(always)]
fn n_columns(maxima: &[Lanes], k: usize) -> Option<usize> {
    (k <= maxima.len() * LANES).then(|| (2 * k).div_ceil(LANES).min(maxima.len()))
}

hot!(
    "best",
    fn threshold_of_few(maxima: &[Lanes], k: usize) -> f32 {
        const MOST: usize = 2 * FEW / LANES;
        let Some(n_columns) = n_columns(maxima, k) else {
            return f32::MIN;
        };
        let columns = &mut [[0.0; LANES]; MOST][..n_columns];
        simd::column_maxima(maxima, columns);
        simd::rank_all(columns, k, &mut [[0; LANES]; MOST]).max(f32::MIN)
    }
);

hot!(
    "best",
    /// Moves the best `k` tokens, which all reach `threshold`, to the start of `keys`, and counts
    /// them. There is room for one more than `most_gathered(k)`, or than the row.
    fn select(
        row: &mut Blocks,
        maxima: &[Lanes],
        threshold: f32,
        k: usize,
        sorts: bool,
        keys: &mut [Key],
    ) -> usize {
        let (n_keys, is_by_index) =
            dispatch!("best", simd => gather(simd, row, maxima, threshold, k, keys));
        match &mut keys[..n_keys] {
            keys if k <= FEW && is_by_index => sort_by_counting(keys),
            keys => order_start(keys, k, sorts),
        }
        n_keys.min(k)
    }
);

/// Counts the keys that it writes, and tells whether they are in order of index.
#[inline(always)]
fn gather(
    simd: impl Simd,
    row: &mut Blocks,
    maxima: &[Lanes],
    mut threshold: f32,
    k: usize,
    keys: &mut [Key],
) -> (usize, bool) {
    let (mut n_keys, mut is_by_index) = (0, true);
    for (chunk, of_chunk) in maxima.chunks(BLOCK / LANES).enumerate() {
        for place in set_bits(simd::lanes_at_least(of_chunk, threshold)) {
            if !is_by_index && of_chunk.as_flattened()[place] < threshold {
                continue;
            }
            let (index, block) = (chunk * BLOCK + place, row.get(chunk * BLOCK + place));
            let mut passing = simd::block_at_least(simd, simd::vectors(block), threshold);
            if n_keys + passing.count_ones() as usize > most_gathered(k) {
                // Later tokens lose ties, so they must be strictly better.
                threshold = trim(&mut keys[..n_keys], k).logit().next_up();
                (n_keys, is_by_index) = (k, false);
            }
            // Nearly every block has one or two, so they are taken in pairs without a branch.
            while passing != 0 {
                for _ in 0..2 {
                    let i = passing.trailing_zeros() as usize % BLOCK;
                    keys[n_keys] = Key::new(block[i], index * BLOCK + i);
                    n_keys += usize::from(passing != 0);
                    passing &= passing.wrapping_sub(1);
                }
            }
        }
    }
    (n_keys, is_by_index)
}

/// Moves the best `k` keys, of which there are at least that many, to the start, and gives the last.
#[cold]
fn trim(keys: &mut [Key], k: usize) -> Key {
    *keys.select_nth_unstable(k - 1).1
}

#[inline(never)]
fn order_start(mut keys: &mut [Key], k: usize, sorts: bool) {
    // A few too many are quicker to sort than to select from first.
    if keys.len() > k + if sorts { k.min(32) } else { 0 } {
        trim(keys, k);
        keys = &mut keys[..k];
    }
    if sorts {
        keys.sort_unstable();
    }
}

/// Sorts up to `most_gathered(FEW)` keys that come in order of index.
#[inline(always)]
fn sort_by_counting(keys: &mut [Key]) {
    const MOST: usize = most_gathered(FEW);
    if keys.len() < 2 {
        return;
    }
    let logits = &mut [[MASKED; LANES]; MOST / LANES][..keys.len().div_ceil(LANES)];
    let (mut indices, mut ranks) = ([0u32; MOST], [[0; LANES]; MOST / LANES]);
    for ((logit, index), key) in logits
        .as_flattened_mut()
        .iter_mut()
        .zip(&mut indices)
        .zip(&*keys)
    {
        (*logit, *index) = (key.logit(), key.index() as u32);
    }
    simd::rank_all(logits, 1, &mut ranks);
    // Equal logits have one rank, and take the places from it on in their order.
    let mut n_taken = [0u8; MOST];
    let tokens = logits.as_flattened().iter().zip(&indices[..keys.len()]);
    for ((&logit, &index), &rank) in tokens.zip(ranks.as_flattened()) {
        let n_before = &mut n_taken[rank as usize];
        keys[rank as usize + usize::from(*n_before)] = Key::new(logit, index as usize);
        *n_before += 1;
    }
}

/// The 1-based place of the token at `index`.
pub(crate) fn rank(source: &dyn Source, maxima: &[Lanes], index: usize) -> usize {
    let logit = source.logit(index);
    let (own_block, own_place) = (index / BLOCK, index % BLOCK);
    let mut spare = [0.0; BLOCK];
    let ahead = reaching(maxima, logit).map(|i| {
        let block = source.block(i, &mut spare);
        let earlier_ties = if i == own_block {
            &block[..own_place]
        } else {
            &[]
        };
        simd::count_above(simd::vectors(block), logit, i < own_block)
            + earlier_ties.iter().filter(|&&other| other == logit).count()
    });
    1 + ahead.sum::<usize>()
}
