//! Precise sums over a block, and over the figures of many blocks.

use fearless_simd::{f64x8, prelude::*};

use super::exp::PreciseExp;
use super::level::dispatch;
use super::{Block, Lanes, load, splat, vectors};

/// The sum of a block's exponentials.
pub(crate) fn block_mass(block: &Block, exp: &PreciseExp) -> f32 {
    let exp = *exp;
    dispatch!(simd => {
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

/// The sum in f64.
pub(crate) fn total(values: &[Lanes]) -> f64 {
    total_below(values, f32::INFINITY)
}

/// The sum in f64 of the values below `limit`.
pub(crate) fn total_below(values: &[Lanes], limit: f32) -> f64 {
    dispatch!(simd => {
        let mut sum = f64x8::splat(simd, 0.0);
        for lanes in values {
            let lanes = load(simd, lanes);
            let (low, high) = lanes.simd_lt(limit).select(lanes, splat(simd, 0.0)).widen();
            sum += low + high;
        }
        sum.reduce_sum()
    })
}
