//! Reduces 16 vectors to one that holds the result of each.
//!
//! Transposing while reducing takes a third of the shuffles of 16 separate reductions. At any
//! register width, lanes meet in the same order: those 8 apart, then 4, 2 and 1.

use fearless_simd::{f32x4, f32x16, prelude::*};

use super::{LANES, Lanes, load};

#[inline(always)]
pub(super) fn fold_maxima<S: Simd>(simd: S, vectors: &[Lanes; LANES]) -> Lanes {
    fold::<S, true>(simd, vectors)
}

#[inline(always)]
pub(super) fn fold_sums<S: Simd>(simd: S, vectors: &[Lanes; LANES]) -> Lanes {
    fold::<S, false>(simd, vectors)
}

#[inline(always)]
fn join<S: Simd, V: SimdBase<S>, const MAX: bool>(a: V, b: V) -> V {
    if MAX { a.max(b) } else { a + b }
}

#[inline(always)]
fn fold<S: Simd, const MAX: bool>(simd: S, vectors: &[Lanes; LANES]) -> Lanes {
    #[cfg(target_arch = "x86_64")]
    if let fearless_simd::Level::Avx2(avx2) = simd.level() {
        return fold_avx2::<MAX>(avx2, vectors);
    }
    // Straight-line code, because loops over an array of registers leave it in memory.
    macro_rules! tree {
        ($leaf:ident, $i:expr;) => {
            $leaf::<S, MAX>(simd, &vectors[$i])
        };
        ($leaf:ident, $i:expr; $apart:literal $($rest:literal)*) => {
            zip::<S, _, MAX>(tree!($leaf, $i; $($rest)*), tree!($leaf, $i + $apart; $($rest)*))
        };
    }
    if S::f32s::LEN == LANES {
        return tree!(whole, 0; 1 2 4 8).to_array();
    }
    let low = tree!(quarter, 0; 1 2).combine(tree!(quarter, 4; 1 2));
    let high = tree!(quarter, 8; 1 2).combine(tree!(quarter, 12; 1 2));
    low.combine(high).to_array()
}

/// Halves the lanes of each of the vectors interleaved in `a` and `b`, and interleaves them all.
#[inline(always)]
fn zip<S: Simd, V: SimdBase<S>, const MAX: bool>(a: V, b: V) -> V {
    let (low, high) = a.interleave(b);
    join::<S, V, MAX>(low, high)
}

#[inline(always)]
fn whole<S: Simd, const MAX: bool>(simd: S, lanes: &Lanes) -> f32x16<S> {
    load(simd, lanes)
}

#[inline(always)]
fn quarter<S: Simd, const MAX: bool>(simd: S, lanes: &Lanes) -> f32x4<S> {
    let (low, high) = load(simd, lanes).split();
    let (low, high) = join::<S, _, MAX>(low, high).split();
    join::<S, _, MAX>(low, high)
}

// AVX2 has no full-width interleave, so the generic form pays for two shuffles in place of one.
#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn fold_avx2<const MAX: bool>(avx2: Avx2, vectors: &[Lanes; LANES]) -> Lanes {
        use std::arch::x86_64::*;

        let join = |a, b| match MAX {
            true => _mm256_max_ps(a, b),
            false => _mm256_add_ps(a, b),
        };
        let eight = |i: usize| {
            let [low, high]: [__m256; 2] = bytemuck::cast(vectors[i]);
            join(low, high)
        };
        let four = |i| {
            let (a, b) = (eight(i), eight(i + 4));
            let low = _mm256_permute2f128_ps::<0x20>(a, b);
            join(low, _mm256_permute2f128_ps::<0x31>(a, b))
        };
        let zip = |a, b| join(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
        let one = |i| zip(zip(four(i), four(i + 2)), zip(four(i + 1), four(i + 3)));
        bytemuck::cast([one(0), one(8)])
    }
);
