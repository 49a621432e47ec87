//! Comparisons of many values with one threshold.

use fearless_simd::prelude::*;

use super::level::dispatch;
use super::{BLOCK, LANES, Lanes, load, splat};

/// Bit i is set where value i reaches `threshold`. It takes at most a block of values.
#[inline(always)]
pub(crate) fn lanes_at_least(values: &[Lanes], threshold: f32) -> u128 {
    debug_assert!(values.len() * LANES <= BLOCK);
    dispatch!("best", simd => {
        let threshold = splat(simd, threshold);
        let Ok(block) = <&[Lanes; BLOCK / LANES]>::try_from(values) else {
            return bits_at_least(values, threshold);
        };
        // With a fixed length the loop unrolls, and the bits stay in registers.
        bits_at_least(block, threshold)
    })
}

#[inline(always)]
fn bits_at_least<S: Simd>(values: &[Lanes], threshold: fearless_simd::f32x16<S>) -> u128 {
    let mut bits = 0;
    for (i, lanes) in values.iter().enumerate() {
        let reached = load(threshold.token(), lanes).simd_ge(threshold);
        bits |= u128::from(reached.to_bitmask() as u16) << (i * LANES);
    }
    bits
}

/// Counts the values above `threshold`, and those equal to it if `with_ties`.
pub(crate) fn count_above(values: &[Lanes], threshold: f32, with_ties: bool) -> usize {
    dispatch!(simd => {
        let mut counts = fearless_simd::i32x16::splat(simd, 0);
        if with_ties {
            for lanes in values {
                counts -= load(simd, lanes).simd_ge(threshold).to_vector();
            }
        } else {
            for lanes in values {
                counts -= load(simd, lanes).simd_gt(threshold).to_vector();
            }
        }
        counts.reduce_sum() as usize
    })
}

/// Deals `values` out to `columns` in turn, and keeps the largest that each receives.
#[inline(always)]
pub(crate) fn column_maxima(values: &[Lanes], columns: &mut [Lanes]) {
    let stride = columns.len();
    dispatch!("best", simd => {
        for (first, column) in columns.iter_mut().enumerate() {
            let mut max = splat(simd, f32::NEG_INFINITY);
            let mut index = first;
            while let Some(lanes) = values.get(index) {
                max = max.max(load(simd, lanes));
                index += stride;
            }
            *column = *max;
        }
    })
}

/// Counts, for each value, those that are larger, and gives the k-th largest.
///
/// It compares every pair. For a few values that is quicker than a sort, having no branch to guess.
#[inline(always)]
pub(crate) fn rank_all(values: &[Lanes], k: usize, ranks: &mut [[i32; LANES]]) -> f32 {
    dispatch!("best", simd => {
        let mut kth = splat(simd, f32::INFINITY);
        for (lanes, ranks) in values.iter().zip(ranks) {
            let (own, mut counts) = (load(simd, lanes), fearless_simd::i32x16::splat(simd, 0));
            for others in values {
                for &other in others {
                    counts -= own.simd_lt(other).to_vector();
                }
            }
            kth = kth.min(counts.simd_lt(k as i32).select(own, kth));
            *ranks = *counts;
        }
        kth.reduce_min()
    })
}

/// The block holds no NaN.
pub(crate) fn block_max(block: &super::Block) -> f32 {
    dispatch!(simd => {
        let [first, rest @ ..] = super::vectors(block);
        let mut max = load(simd, first);
        for lanes in rest {
            max = max.max(load(simd, lanes));
        }
        max.reduce_max()
    })
}
