//! Reduces 16 vectors to one that holds the result of each.
//!
//! Transposing while reducing takes a third of the shuffles of 16 separate reductions. At any
//! register width, lanes meet in the same order: those 8 apart, then 4, 2 and 1.

use fearless_simd::prelude::*;

use super::{LANES, Lanes};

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
    let width = S::f32s::LEN;
    let join = join::<S, S::f32s, MAX>;
    let mut results = [0.0; LANES];
    for first in (0..LANES).step_by(width) {
        let mut registers = [S::f32s::splat(simd, 0.0); LANES];
        for (register, lanes) in registers.iter_mut().zip(&vectors[first..first + width]) {
            let part = |i: usize| &lanes[i * width..][..width];
            *register = S::f32s::from_slice(simd, part(0));
            if width == 4 {
                let odd = join(
                    S::f32s::from_slice(simd, part(1)),
                    S::f32s::from_slice(simd, part(3)),
                );
                *register = join(join(*register, S::f32s::from_slice(simd, part(2))), odd);
            } else if width == 8 {
                *register = join(*register, S::f32s::from_slice(simd, part(1)));
            }
        }
        for level in 1..=width.ilog2() {
            let half = width >> level;
            for i in 0..half {
                let (low, high) = registers[i].interleave(registers[i + half]);
                registers[i] = join(low, high);
            }
        }
        registers[0].store_slice(&mut results[first..first + width]);
    }
    results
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
