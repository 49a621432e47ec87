//! The pass over a row, one group of blocks at a time.

use fearless_simd::{f32x16, prelude::*};

use super::exp::{Grade, RoughExp, RoughSum};
use super::fold::{fold_maxima, fold_sums};
use super::level::{Backend, dispatch};
use super::{Group, LANES, Lanes, load, splat, vectors};
use crate::os::hot;

/// What a sweep learns of a group, apart from each block's figures.
pub(crate) struct Swept {
    pub(crate) max: f32,
    /// Always set by a NaN, which leaves every figure meaningless. Overflow can set it too.
    pub(crate) may_hold_nan: bool,
}

/// Each block's figures before they are reduced across lanes. One serves a whole row.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Sweeper {
    maxima: [Lanes; LANES],
    sums: [Lanes; LANES],
}

/// Finds each block's maximum. `by_lane` is scratch.
#[inline(always)]
pub(crate) fn group_maxima(
    group: &Group,
    by_lane: &mut [Lanes; LANES],
    maxima: &mut Lanes,
) -> Swept {
    dispatch!("pass", simd => {
        // `max` may drop a NaN; a sum never does.
        let mut witness = splat(simd, 0.0);
        for (block, lane_max) in group.iter().zip(&mut *by_lane) {
            let mut max = splat(simd, f32::NEG_INFINITY);
            let mut sum = splat(simd, -0.0);
            for [a, b] in vectors(block).as_chunks().0 {
                prefetch_ahead(simd, a);
                prefetch_ahead(simd, b);
                let (a, b) = (load(simd, a), load(simd, b));
                max = max.max(a.max(b));
                sum += a + b;
            }
            witness += sum;
            *lane_max = *max;
        }
        *maxima = fold_maxima(simd, by_lane);
        swept(load(simd, maxima), witness)
    })
}

/// Compiles the body for each grade, with its degree as a constant.
macro_rules! by_grade {
    ($grade:expr, $degree:ident => $body:expr) => {
        by_grade!($grade, $degree => $body; Linear 1, Quadratic 2, Cubic 3, Quartic 4)
    };
    ($grade:expr, $degree:ident => $body:expr; $($name:ident $value:literal),+) => {
        match $grade {$(
            Grade::$name => {
                const $degree: u8 = $value;
                $body
            }
        )+}
    };
}

impl Sweeper {
    hot!(
        "sum",
        /// Finds each block's maximum and rough sum of exponentials. The sums hold only if `exp`
        /// reaches the maximum found.
        pub(crate) fn masses(
            &mut self,
            group: &Group,
            exp: &RoughExp,
            grade: Grade,
            maxima: &mut Lanes,
            masses: &mut Lanes,
        ) -> Swept {
            if exp.is_shifted() {
                return self.shifted_masses(group, exp, grade, maxima, masses);
            }
            by_grade!(grade, DEGREE => dispatch!("sum", simd => {
                self.masses_at::<_, DEGREE, false>(simd, group, exp, maxima, masses)
            }))
        }
    );

    /// Apart, since few rows need it.
    #[inline(never)]
    fn shifted_masses(
        &mut self,
        group: &Group,
        exp: &RoughExp,
        grade: Grade,
        maxima: &mut Lanes,
        masses: &mut Lanes,
    ) -> Swept {
        by_grade!(grade, DEGREE => dispatch!(simd => {
            self.masses_at::<_, DEGREE, true>(simd, group, exp, maxima, masses)
        }))
    }

    #[inline(always)]
    fn masses_at<S: Backend, const DEGREE: u8, const SHIFTED: bool>(
        &mut self,
        simd: S,
        group: &Group,
        exp: &RoughExp,
        maxima: &mut Lanes,
        masses: &mut Lanes,
    ) -> Swept {
        let lost_bits = self.fused::<_, DEGREE, SHIFTED>(simd, group, *exp);
        *maxima = fold_maxima(simd, &self.maxima);
        *masses = fold_sums(simd, &self.sums);
        // An infinite mass comes from NaN too, and zero times it is NaN.
        swept(load(simd, maxima), load(simd, masses) * 0.0 + lost_bits)
    }

    #[inline(always)]
    fn fused<S: Backend, const DEGREE: u8, const SHIFTED: bool>(
        &mut self,
        simd: S,
        group: &Group,
        exp: RoughExp,
    ) -> f32x16<S> {
        let mut sum = RoughSum::new(simd);
        let never = unknown_zero::<S>();
        for (i, block) in group.iter().enumerate() {
            let mut max = splat(simd, f32::NEG_INFINITY);
            for (place, lanes) in vectors(block).iter().enumerate() {
                if place > 0 && never >> place & 1 == 1 {
                    break;
                }
                prefetch_ahead(simd, lanes);
                let logits = load(simd, lanes);
                max = if place == 0 { logits } else { max.max(logits) };
                exp.add::<S, DEGREE, SHIFTED>(logits, &mut sum);
            }
            self.maxima[i] = *max;
            self.sums[i] = *sum.take::<DEGREE>();
        }
        sum.lost_bits.bitcast()
    }
}

#[inline(always)]
fn swept<S: Simd>(maxima: f32x16<S>, witness: f32x16<S>) -> Swept {
    Swept {
        max: maxima.reduce_max(),
        may_hold_nan: witness.is_nan().any_true(),
    }
}

/// Only AVX-512 has the registers for a whole block. Elsewhere the compiler reads all of it first,
/// and spills, unless branches that it cannot rule out keep the unrolled vectors in order.
#[inline(always)]
fn unknown_zero<S: Simd>() -> u32 {
    match S::f32s::LEN {
        LANES => 0,
        _ => std::hint::black_box(0),
    }
}

/// The CPU's own prefetcher stops at each page, and falls behind while the vector units are busy.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn prefetch_ahead<S: Simd>(simd: S, lanes: &Lanes) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse2) = simd.level().as_sse2() {
        const BYTES_AHEAD: usize = 2048;
        super::prefetch::prefetch_address(
            sse2,
            lanes.as_ptr().wrapping_byte_add(BYTES_AHEAD).cast(),
        );
    }
}
