//! Element-wise conversions.

use fearless_simd::prelude::*;
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::exp::PreciseExp;
use super::level::{Backend, dispatch};
use super::{LANES, Lanes, load};
use crate::os::hot;

pub(crate) fn widen_f16(from: &[f16], to: &mut [f32]) {
    dispatch!(simd => widen_f16_on(simd, from, to))
}

#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn widen_f16_on<S: Backend>(simd: S, from: &[f16], to: &mut [f32]) {
    // `half` tests for F16C on every eight values, which costs more than converting them.
    #[cfg(target_arch = "x86_64")]
    if let (true, Some(avx2)) = (S::NATIVE, simd.level().as_avx2()) {
        return widen_f16_avx2(avx2, from, to);
    }
    from.convert_to_f32_slice(to);
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn widen_f16_avx2(avx2: Avx2, from: &[f16], to: &mut [f32]) {
        let (from, from_rest) = from.as_chunks::<8>();
        let (to, to_rest) = to.as_chunks_mut::<8>();
        for (from, to) in from.iter().zip(to) {
            *to = bytemuck::cast(std::arch::x86_64::_mm256_cvtph_ps(bytemuck::cast(*from)));
        }
        if !from_rest.is_empty() {
            from_rest.convert_to_f32_slice(to_rest);
        }
    }
);

pub(crate) fn widen_bf16(from: &[bf16], to: &mut [f32]) {
    dispatch!(_simd => {
        for (from, to) in from.iter().zip(to) {
            *to = f32::from_bits(u32::from(from.to_bits()) << 16);
        }
    })
}

/// Turns logits into logprobs. Only a masked token gets -inf, however wide the row's range.
#[inline(always)]
pub(crate) fn to_logprobs(values: &mut [f32], max: f32, log_mass: f32) {
    dispatch!("mass", _simd => {
        for value in values {
            let logprob = (*value - max) - log_mass;
            let floor = if *value < f32::MIN { *value } else { f32::MIN };
            // Adding zero turns -0 into 0.
            *value = if logprob < floor { floor } else { logprob + 0.0 };
        }
    })
}

hot!(
    "chain",
    /// Turns logits into their exponentials times `factor`.
    pub(crate) fn to_probabilities(values: &mut [f32], exp: &PreciseExp, factor: f32) {
        let (whole, rest) = values.as_chunks_mut::<LANES>();
        let mut padded = [f32::NEG_INFINITY; LANES];
        padded[..rest.len()].copy_from_slice(rest);
        for part in [whole, std::slice::from_mut(&mut padded)] {
            lanes_to_probabilities(part, exp, factor);
        }
        rest.copy_from_slice(&padded[..rest.len()]);
    }
);

#[inline(always)]
pub(crate) fn lanes_to_probabilities(values: &mut [Lanes], exp: &PreciseExp, factor: f32) {
    let exp = *exp;
    dispatch!("best", simd => {
        for lanes in values {
            *lanes = (exp.of(load(simd, lanes)) * factor).to_array();
        }
    })
}

/// Copies the logits out of (id, logit, p) records, and tells whether each id is its index.
pub(crate) fn unpack_in_id_order(records: &[[u32; 3]], logits: &mut [f32]) -> bool {
    dispatch!(_simd => {
        let mut misplaced = 0;
        for (index, (&[id, logit, _], to)) in records.iter().zip(logits).enumerate() {
            misplaced |= id ^ index as u32;
            *to = f32::from_bits(logit);
        }
        misplaced == 0
    })
}
