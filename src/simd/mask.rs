//! Masking tokens of a block in place. NaN and +inf stay, for the pass to report.

use fearless_simd::{f32x16, mask32x16, prelude::*};

use super::level::dispatch;
use super::{BLOCK, Block, LANES, Lanes, load, splat};

/// Masks each token whose bit is clear in what `allowed` gives for its block.
pub(crate) fn mask_unless(blocks: &mut [Block], allowed: impl Fn(usize) -> [u32; BLOCK / 32]) {
    dispatch!(simd => {
        for (index, block) in blocks.iter_mut().enumerate() {
            let words = allowed(index);
            for (i, lanes) in block.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                let logits = load(simd, lanes);
                let banned = (!words[i / 2] >> (i % 2 * LANES)) as u16;
                let is_masked = mask32x16::from_bitmask(simd, banned.into());
                *lanes = masked(logits, is_masked & logits.simd_lt(f32::INFINITY));
            }
        }
    })
}

pub(crate) fn mask_below(blocks: &mut [Block], floor: f32) {
    dispatch!(simd => {
        let floor = splat(simd, floor);
        for lanes in blocks.as_flattened_mut().as_chunks_mut::<LANES>().0 {
            let logits = load(simd, lanes);
            *lanes = masked(logits, logits.simd_lt(floor));
        }
    })
}

/// By addition, because a plain select compiles to a masked store, which is very slow on AMD.
/// Adding -0.0, unlike 0.0, keeps the sign of a zero.
#[inline(always)]
fn masked<S: Simd>(logits: f32x16<S>, is_masked: mask32x16<S>) -> Lanes {
    let simd = logits.token();
    (logits + is_masked.select(splat(simd, f32::NEG_INFINITY), splat(simd, -0.0))).to_array()
}

/// The sum of each word's clear bits times a factor for its place. Clearing a bit always moves it.
/// `last` follows the `words`.
pub(crate) fn digest_clear_bits(words: &[u32], last: u32) -> u64 {
    /// 2^32 over the golden ratio, whose multiples lie far apart.
    const SPREAD: u64 = 0x9e37_79b9;
    const LOW: u64 = u32::MAX as u64;
    let term = |word: u64, factor: u64| (!word & LOW) * (factor & LOW);
    let (pairs, odd) = words.as_chunks::<2>();
    // In pairs, because a vector multiplies the low halves of 64-bit lanes.
    let (mut sum, mut factor) = dispatch!(_simd => {
        let (mut sum, mut factor) = (0u64, 0u64);
        for &pair in pairs {
            let both = u64::from(pair[0]) | u64::from(pair[1]) << 32;
            sum = sum.wrapping_add(term(both, factor + SPREAD));
            factor += 2 * SPREAD;
            sum = sum.wrapping_add(term(both >> 32, factor));
        }
        (sum, factor)
    });
    for &word in odd.iter().chain([&last]) {
        factor += SPREAD;
        sum = sum.wrapping_add(term(word.into(), factor));
    }
    sum
}
