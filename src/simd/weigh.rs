//! Precise sums over a block, and over the figures of many blocks.

use fearless_simd::{f64x8, prelude::*};

use super::exp::{Grade, PreciseExp};
use super::level::dispatch;
use super::{Block, Lanes, load, splat, vectors};

/// The sum of a block's exponentials.
#[inline(always)]
pub(crate) fn block_mass(block: &Block, exp: &PreciseExp) -> f32 {
    let exp = *exp;
    dispatch!("mass", simd => {
        let mut mass = splat(simd, -0.0);
        for lanes in vectors(block) {
            mass += exp.of(load(simd, lanes));
        }
        mass.reduce_sum()
    })
}

/// The sum of a block's exponentials, and of each times its logit's gap to the maximum.
pub(crate) fn block_moments(block: &Block, exp: &PreciseExp) -> (f32, f32) {
    let exp = *exp;
    dispatch!(simd => {
        let mut mass = splat(simd, -0.0);
        let mut weighted_gap = mass;
        for lanes in vectors(block) {
            let gap = exp.gap(load(simd, lanes));
            let weight = exp.of_gap(gap);
            mass += weight;
            weighted_gap = weight.mul_add(gap, weighted_gap);
        }
        (mass.reduce_sum(), weighted_gap.reduce_sum())
    })
}

/// Over a block's unmasked tokens, the sums of their gaps to `max` to the powers 0, 1 and 2.
pub(crate) fn block_gap_powers(block: &Block, max: f32) -> [f64; 3] {
    dispatch!(simd => {
        let mut count = 0;
        // In f64, where no square overflows.
        let (mut sum, mut squares) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
        for lanes in vectors(block) {
            let logits = load(simd, lanes);
            let is_unmasked = logits.simd_gt(f32::NEG_INFINITY);
            count += is_unmasked.to_bitmask().count_ones();
            let (low, high) = is_unmasked.select(logits, splat(simd, max)).widen();
            let (low, high) = (low - f64::from(max), high - f64::from(max));
            sum += low + high;
            squares += low.mul_add(low, high * high);
        }
        [count.into(), sum.reduce_sum(), squares.reduce_sum()]
    })
}

/// The sum in f64.
#[inline(always)]
pub(crate) fn total(values: &[Lanes]) -> f64 {
    dispatch!("mass", simd => {
        let mut sum = f64x8::splat(simd, 0.0);
        for lanes in values {
            let (low, high) = load(simd, lanes).widen();
            sum += low + high;
        }
        sum.reduce_sum()
    })
}

/// The sum of the values whose key is below `limit`, within 0.1% at the largest size of row.
#[inline(always)]
pub(crate) fn rough_total_below(values: &[Lanes], keys: &[Lanes], limit: f32) -> f32 {
    dispatch!("mass", simd => {
        let zero = splat(simd, 0.0);
        let mut sum = zero;
        for (values, keys) in values.iter().zip(keys) {
            sum += load(simd, keys).simd_lt(limit).select(load(simd, values), zero);
        }
        sum.reduce_sum()
    })
}

#[inline(always)]
pub(crate) fn sum_and_counts_above(values: &Lanes, limits: [f32; 3]) -> (f32, [u32; 3]) {
    dispatch!("sum", simd => {
        let values = load(simd, values);
        let mut counts = [0; 3];
        for (count, limit) in counts.iter_mut().zip(limits) {
            *count = values.simd_gt(limit).to_bitmask().count_ones();
        }
        (values.reduce_sum(), counts)
    })
}

/// For each group's grade, masses, maxima and errors: puts the masses in `unit`, and bounds their
/// errors.
#[inline(always)]
pub(crate) fn rescale<'a>(
    unit: f32,
    groups: impl Iterator<Item = (Grade, ((&'a mut Lanes, &'a Lanes), &'a mut Lanes))>,
) {
    dispatch!("mass", simd => {
        for (grade, ((masses, maxima), errors)) in groups {
            // A rough exponential is never quite zero.
            let is_masked = load(simd, maxima).simd_eq(f32::NEG_INFINITY);
            let scaled = load(simd, masses) * (unit * grade.leading_coefficient());
            let scaled = is_masked.select(splat(simd, 0.0), scaled);
            *masses = *scaled;
            *errors = (scaled * grade.error()).to_array();
        }
    })
}
