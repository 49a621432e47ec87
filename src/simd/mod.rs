//! Vector kernels, written once over 16 logical lanes and compiled for each [`SimdLevel`].
//!
//! Every level adds the same numbers in the same order, which is what makes their results
//! bit-identical. Kernels know blocks and numbers; rows, tokens and errors live in `probs`.

mod convert;
mod exp;
mod fold;
mod layer;
pub(crate) mod level;
mod mask;
mod penalise;
mod prefetch;
mod select;
mod sweep;
mod weigh;
mod weights;

pub use level::SimdLevel;

pub(crate) use convert::{
    lanes_to_probabilities, to_logprobs, to_probabilities, unpack_in_id_order, widen_bf16,
    widen_f16,
};
pub(crate) use exp::{Grade, MIN_TEMPERATURE, PreciseExp, RoughExp};
pub(crate) use layer::{N_UNITS, Units, rectified_sums};
pub(crate) use mask::{digest_clear_bits, mask_below, mask_unless};
pub(crate) use penalise::penalise;
pub(crate) use prefetch::{
    kernels_of, prefetch, prefetch_after, prefetch_all, prefetch_lines, prefetch_start,
};
pub(crate) use select::{
    block_at_least, block_max, column_maxima, count_above, lanes_at_least, rank_all,
};
pub(crate) use sweep::{Sweeper, Swept, group_maxima};
pub(crate) use weigh::{
    block_gap_powers, block_mass, block_moments, rescale, rough_total_below, sum_and_counts_above,
    total,
};
pub(crate) use weights::{largest_bits, largest_magnitude_bits, max_or_nan, precise_sum};

pub(crate) const MASKED: f32 = f32::NEG_INFINITY;
pub(crate) const LANES: usize = 16;
/// Logits in a block: the unit that has a maximum and a mass, and is visited or skipped whole.
pub(crate) const BLOCK: usize = 128;

pub(crate) type Lanes = [f32; LANES];
pub(crate) type Block = [f32; BLOCK];
/// As many blocks as their maxima fill a vector.
pub(crate) type Group<'a> = [&'a Block; LANES];

/// Keeps vector loads within cache lines.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Aligned<T>(pub(crate) T);

#[inline(always)]
pub(crate) fn vectors(block: &Block) -> &[Lanes; BLOCK / LANES] {
    bytemuck::cast_ref(block)
}

#[inline(always)]
fn load<S: fearless_simd::Simd>(simd: S, lanes: &Lanes) -> fearless_simd::f32x16<S> {
    fearless_simd::SimdBase::load_array_ref(simd, lanes)
}

#[inline(always)]
fn splat<S: fearless_simd::Simd>(simd: S, value: f32) -> fearless_simd::f32x16<S> {
    fearless_simd::SimdBase::splat(simd, value)
}
