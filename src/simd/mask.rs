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
