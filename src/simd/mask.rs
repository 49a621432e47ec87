//! Masking tokens of a block in place. NaN and +inf stay, for the pass to report.

use fearless_simd::{mask32x16, prelude::*};

use super::level::dispatch;
use super::{Block, LANES, load, splat};

/// Masks each token whose bit in `allowed` is clear.
pub(crate) fn mask_unless(block: &mut Block, allowed: u128) {
    let words: [u16; 8] = bytemuck::cast(allowed.to_le_bytes());
    dispatch!(simd => {
        for (lanes, word) in block.as_chunks_mut::<LANES>().0.iter_mut().zip(words) {
            let logits = load(simd, lanes);
            let is_banned = mask32x16::from_bitmask(simd, u16::from_le(!word).into());
            let is_masked = is_banned & logits.simd_lt(f32::INFINITY);
            *lanes = is_masked.select(splat(simd, f32::NEG_INFINITY), logits).to_array();
        }
    })
}

pub(crate) fn mask_below(block: &mut Block, floor: f32) {
    dispatch!(simd => {
        for lanes in block.as_chunks_mut::<LANES>().0 {
            let logits = load(simd, lanes);
            *lanes = logits.simd_lt(floor).select(splat(simd, f32::NEG_INFINITY), logits).to_array();
        }
    })
}
