//! Mirostat (Basu et al., arXiv 2007.14966): truncation that steers the surprise to a target.

use std::f64::consts::LN_2;

use super::kept::Kept;
use crate::summary::Proof;
use crate::{Mirostat, SamplerParams};

/// `logprob` is the token's among those that were kept.
pub(super) fn next_mu(params: &SamplerParams, mu: f64, logprob: f32) -> f64 {
    let surprise = -f64::from(logprob) / LN_2;
    mu - f64::from(params.mirostat_eta) * (surprise - f64::from(params.mirostat_tau))
}

#[inline(never)]
pub(super) fn truncate(version: Mirostat, mu: f64, n_vocab: usize, kept: &mut Kept) -> Proof<()> {
    if version == Mirostat::V2 {
        let log_weight = libm::log(kept.mass()?) - mu * LN_2;
        let threshold = kept.logit_at(log_weight)?;
        return kept.keep_from(threshold);
    }
    let k = zipf_k(zipf_exponent(kept)?, mu, n_vocab as f64);
    kept.keep_best(k)
}

/// A least-squares fit to the ratios of neighbours among the best 100 tokens.
fn zipf_exponent(kept: &mut Kept) -> Proof<f64> {
    let temperature = kept.temperature();
    let (mut products, mut squares) = (0.0, 0.0);
    for (pair, rank) in kept.best(100)?.windows(2).zip(1..) {
        let rank_ratio = libm::log1p(1.0 / f64::from(rank));
        let gap = f64::from(pair[0].key.logit()) - f64::from(pair[1].key.logit());
        products += rank_ratio * gap / temperature;
        squares += rank_ratio * rank_ratio;
    }
    Ok(products / squares)
}

fn zipf_k(exponent: f64, mu: f64, n_vocab: f64) -> usize {
    let excess = exponent - 1.0;
    let log_n = libm::log(n_vocab);
    let factor = if excess == 0.0 {
        1.0 / log_n
    } else {
        -excess / libm::expm1(-excess * log_n)
    };
    // In logs, because 2^mu overflows on text that stays predictable for long.
    let k = libm::exp((libm::log(factor) + mu * LN_2) / exponent);
    (k as usize).max(1)
}
