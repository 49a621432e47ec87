//! From logits to the values that the caller asked for.

use crate::simd::{self, PreciseExp};

/// How a token's value is given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scale {
    /// The natural log of its probability.
    #[default]
    Logprob,
    /// Its probability. Those below 1e-38 of the best token's may be given as 0.
    Probability,
    /// Its logit. This spares the pass its exponentials.
    Logit,
}

/// Every value of a row goes through here, so a token's value is the same wherever it appears.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Normaliser {
    Logprob { max: f32, log_mass: f32 },
    Probability { exp: PreciseExp, per_mass: f32 },
    Logit,
}

impl Normaliser {
    /// `mass` is the row's sum of exp(logit - max).
    #[inline(always)]
    pub(crate) fn new(scale: Scale, max: f32, mass: f64) -> Self {
        match scale {
            Scale::Logprob => Self::Logprob {
                max,
                log_mass: libm::log(mass.max(1.0)) as f32,
            },
            Scale::Probability => Self::Probability {
                exp: PreciseExp::new(max, 1.0),
                per_mass: mass.max(1.0).recip() as f32,
            },
            Scale::Logit => Self::Logit,
        }
    }

    #[inline(always)]
    pub(crate) fn apply(&self, logits: &mut [f32]) {
        match *self {
            Self::Logprob { max, log_mass } => simd::to_logprobs(logits, max, log_mass),
            Self::Probability { exp, per_mass } => simd::to_probabilities(logits, &exp, per_mass),
            Self::Logit => logits.iter_mut().for_each(|logit| *logit += 0.0),
        }
    }

    pub(crate) fn value(&self, mut logit: f32) -> f32 {
        self.apply(std::slice::from_mut(&mut logit));
        logit
    }
}
