//! Comparisons of many values with one threshold.

use fearless_simd::prelude::*;

use super::level::dispatch;
use super::{BLOCK, LANES, Lanes, load, splat};

/// Bit i is set where value i reaches `threshold`. It takes at most a block of values.
#[inline(always)]
pub(crate) fn lanes_at_least(values: &[Lanes], threshold: f32) -> u128 {
    debug_assert!(values.len() * LANES <= BLOCK);
    dispatch!("best", simd => match values.try_into() {
        Ok(block) => block_at_least(simd, block, threshold),
        Err(_) => bits_at_least(simd, values, threshold),
    })
}

#[inline(always)]
fn bits_at_least<S: Simd>(simd: S, values: &[Lanes], threshold: f32) -> u128 {
    let mut bits = 0;
    for (i, lanes) in values.iter().enumerate() {
        let reached = load(simd, lanes).simd_ge(threshold);
        bits |= u128::from(reached.to_bitmask() as u16) << (i * LANES);
    }
    bits
}

/// `lanes_at_least` for a whole block, within another kernel.
#[inline(always)]
pub(crate) fn block_at_least<S: Simd>(
    simd: S,
    block: &[Lanes; BLOCK / LANES],
    threshold: f32,
) -> u128 {
    #[cfg(target_arch = "x86_64")]
    if let fearless_simd::Level::Avx2(avx2) = simd.level() {
        return block_at_least_avx2(avx2, block, threshold);
    }
    bits_at_least(simd, block, threshold)
}

// Packed to bytes, four vectors' results leave in one move.
#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn block_at_least_avx2(avx2: Avx2, block: &[Lanes; BLOCK / LANES], threshold: f32) -> u128 {
        use std::arch::x86_64::*;

        let vectors: &[[f32; 8]; BLOCK / 8] = bytemuck::cast_ref(block);
        let reached = |i: usize| {
            let (values, least) = (bytemuck::cast(vectors[i]), _mm256_set1_ps(threshold));
            _mm256_castps_si256(_mm256_cmp_ps::<_CMP_LE_OQ>(least, values))
        };
        let pair = |i| _mm256_packs_epi32(reached(i), reached(i + 1));
        let word = |i| {
            let bytes = _mm256_packs_epi16(pair(i), pair(i + 2));
            // Packing works within each half of a register.
            let places = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
            _mm256_movemask_epi8(_mm256_permutevar8x32_epi32(bytes, places))
        };
        bytemuck::cast([word(0), word(4), word(8), word(12)])
    }
);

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
