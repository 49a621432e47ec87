//! One layer of a small neural network.

use fearless_simd::prelude::*;

use super::level::dispatch;
use super::{LANES, load, splat};

pub(crate) const N_UNITS: usize = 2 * LANES;
pub(crate) type Units = [f32; N_UNITS];

/// Each unit's weighted sum of the inputs, or 0 if that is negative. There is a row of weights for
/// each input. Inputs come in fours, of which many are all 0.
#[inline(never)]
pub(crate) fn rectified_sums(inputs: &[[f32; 4]], weights: &[[Units; 4]]) -> Units {
    dispatch!(simd => {
        // Four sums apart, so that no addition waits for the one before.
        let mut sums = [[splat(simd, 0.0); N_UNITS / LANES]; 2];
        for (inputs, rows) in inputs.iter().zip(weights) {
            if bytemuck::cast::<_, u128>(*inputs) != 0 {
                for (i, (&input, row)) in inputs.iter().zip(rows).enumerate() {
                    for (sum, lanes) in sums[i % 2].iter_mut().zip(row.as_chunks().0) {
                        *sum = load(simd, lanes).mul_add(input, *sum);
                    }
                }
            }
        }
        let mut units = [0.0; N_UNITS];
        for (i, lanes) in units.as_chunks_mut().0.iter_mut().enumerate() {
            *lanes = (sums[0][i] + sums[1][i]).max(0.0).to_array();
        }
        units
    })
}
