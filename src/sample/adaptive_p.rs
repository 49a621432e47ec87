//! llama.cpp's adaptive-p: favours tokens whose probability is near a target, and moves the target
//! so that the mean probability of those drawn stays there.

use super::kept::Kept;
use crate::memory::TryGrow;
use crate::summary::Proof;
use crate::{SamplerParams, TokenId};

/// The shape of the new logits around the target, as in llama.cpp.
const WIDTH: f64 = 0.3;
const PEAK: f64 = 5.0;
const SHARPNESS: f64 = 10.0;

pub(super) fn next_mean(params: &SamplerParams, mean: f64, probability: f32) -> f64 {
    let decay = f64::from(params.adaptive_decay);
    decay * mean + (1.0 - decay) * f64::from(probability)
}

/// `before` receives each token's probability as it was.
#[inline(never)]
pub(super) fn transform(
    kept: &mut Kept,
    params: &SamplerParams,
    mean: f64,
    before: &mut Vec<(TokenId, f32)>,
) -> Proof<()> {
    let target = (2.0 * f64::from(params.adaptive_target) - mean).clamp(0.0, 1.0);
    kept.list_all()?;
    let mass = kept.mass()?;
    before.try_reset(kept.items.capacity())?;
    kept.replace_logits(|item| {
        let probability = f64::from(item.weight) / mass;
        before.push((item.key.index() as TokenId, probability as f32));
        let distance = (probability - target).abs() / WIDTH;
        (PEAK - SHARPNESS * distance * distance / (1.0 + distance)) as f32
    });
    Ok(())
}
