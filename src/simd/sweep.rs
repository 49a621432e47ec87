//! The pass over a row, one group of blocks at a time.

use fearless_simd::{prelude::*, u32x16};

use super::exp::{Grade, RoughExp, RoughSum};
use super::fold::{fold_maxima, fold_sums};
use super::level::{Backend, dispatch};
use super::{Group, LANES, Lanes, load, splat, vectors};

/// What a sweep learns of a group, apart from each block's figures.
pub(crate) struct Swept {
    pub(crate) max: f32,
    /// Always set by a NaN, which leaves every figure meaningless. Overflow can set it too.
    pub(crate) may_hold_nan: bool,
}

/// Finds each block's maximum.
pub(crate) fn sweep_maxima(group: &Group, maxima: &mut Lanes) -> Swept {
    dispatch!(simd => {
        let mut lane_maxima = [[0.0; LANES]; LANES];
        // `max` may drop a NaN; a sum never does.
        let mut witness = splat(simd, 0.0);
        for (block, lane_max) in group.iter().zip(&mut lane_maxima) {
            let [first, rest @ ..] = vectors(block);
            let mut max = load(simd, first);
            let mut sum = max;
            for lanes in rest {
                let logits = load(simd, lanes);
                max = max.max(logits);
                sum += logits;
            }
            witness += sum;
            *lane_max = *max;
        }
        *maxima = fold_maxima(simd, &lane_maxima);
        Swept {
            max: load(simd, maxima).reduce_max(),
            may_hold_nan: witness.is_nan().any_true(),
        }
    })
}

/// Finds each block's maximum and rough sum of exponentials. The sums hold only if `exp`
/// reaches the maximum found.
pub(crate) fn sweep_masses(
    group: &Group,
    exp: &RoughExp,
    grade: Grade,
    maxima: &mut Lanes,
    masses: &mut Lanes,
) -> Swept {
    let sweep = match (grade, exp.is_shifted()) {
        (Grade::Linear, false) => sweep_at_degree::<1, false>,
        (Grade::Linear, true) => sweep_at_degree::<1, true>,
        (Grade::Quadratic, false) => sweep_at_degree::<2, false>,
        (Grade::Quadratic, true) => sweep_at_degree::<2, true>,
        (Grade::Cubic, false) => sweep_at_degree::<3, false>,
        (Grade::Cubic, true) => sweep_at_degree::<3, true>,
    };
    sweep(group, *exp, maxima, masses)
}

fn sweep_at_degree<const DEGREE: u8, const SHIFTED: bool>(
    group: &Group,
    exp: RoughExp,
    maxima: &mut Lanes,
    masses: &mut Lanes,
) -> Swept {
    dispatch!(simd => fused_sweep::<_, DEGREE, SHIFTED>(simd, group, exp, maxima, masses))
}

#[inline(always)]
fn fused_sweep<S: Backend, const DEGREE: u8, const SHIFTED: bool>(
    simd: S,
    group: &Group,
    exp: RoughExp,
    maxima: &mut Lanes,
    masses: &mut Lanes,
) -> Swept {
    let mut lane_maxima = [[0.0; LANES]; LANES];
    let mut lane_sums = [[0.0; LANES]; LANES];
    let mut sum = RoughSum {
        lanes: splat(simd, 0.0),
        lost_bits: u32x16::splat(simd, 0),
    };
    for (i, block) in group.iter().enumerate() {
        let [first, rest @ ..] = vectors(block);
        let mut max = load(simd, first);
        // Adding to -0 is the identity, so the compiler drops the first addition.
        sum.lanes = splat(simd, -0.0);
        exp.add::<S, DEGREE, SHIFTED>(max, &mut sum);
        for lanes in rest {
            let logits = load(simd, lanes);
            max = max.max(logits);
            exp.add::<S, DEGREE, SHIFTED>(logits, &mut sum);
        }
        lane_maxima[i] = *max;
        lane_sums[i] = *sum.lanes;
    }
    *maxima = fold_maxima(simd, &lane_maxima);
    *masses = fold_sums(simd, &lane_sums);
    let witness = load(simd, masses) + sum.lost_bits.bitcast::<fearless_simd::f32x16<S>>();
    Swept {
        max: load(simd, maxima).reduce_max(),
        may_hold_nan: witness.is_nan().any_true(),
    }
}
