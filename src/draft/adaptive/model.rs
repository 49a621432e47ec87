//! Each hypothesis's chance of being the next token.
//!
//! A fitted network with one hidden layer gives the log-odds against "none of them". Its output
//! layer goes on learning here, by AdaGrad. So do weights for the features themselves, which suit it
//! to text unlike any that it was fitted on, and weights for facts about particular tokens.

use std::sync::LazyLock;

use super::features::{N_FOURS, N_KEYS};
use super::prior;
use crate::memory::{TryGrow, try_to_vec};
use crate::simd::{N_UNITS, Units, prefetch, rectified_sums};
use crate::{Result, TokenId};

const INPUT_RATE: f32 = 0.02;
const KEY_RATE: f32 = 0.2;

/// AdaGrad's steps shrink for ever. A limit on what it sums keeps a server that runs for months
/// able to learn.
const MAX_SQUARES: f32 = 400.0;

/// What the output layer weighs: the hidden units, and then the features.
type Inputs = [f32; N_UNITS + 4 * N_FOURS];
const ZEROS: Inputs = [0.0; _];

#[repr(align(64))]
struct Hidden([[Units; 4]; N_FOURS]);

static HIDDEN: LazyLock<Hidden> = LazyLock::new(|| {
    let mut hidden = Hidden([[[0.0; N_UNITS]; 4]; N_FOURS]);
    let weights = hidden.0.as_flattened_mut().as_flattened_mut().iter_mut();
    for (weight, &steps) in weights.zip(prior::HIDDEN.as_flattened()) {
        *weight = f32::from(steps) * prior::STEP;
    }
    hidden
});

#[derive(Clone, Copy, Debug)]
pub(super) struct Hypothesis {
    pub(super) token: TokenId,
    pub(super) chance: f32,
    pub(super) keys: [u32; N_KEYS],
    inputs: Inputs,
}

impl Hypothesis {
    pub(super) const NONE: Self = Self {
        token: 0,
        chance: 0.0,
        keys: [0; N_KEYS],
        inputs: ZEROS,
    };

    #[inline]
    pub(super) fn features(&self) -> &[f32] {
        &self.inputs[N_UNITS..]
    }

    #[inline]
    pub(super) fn clear_features(&mut self) -> &mut [[f32; 4]] {
        let features = &mut self.inputs[N_UNITS..];
        features.fill(0.0);
        features.as_chunks_mut().0
    }
}

#[derive(Debug)]
pub struct Model {
    output: Output,
    /// By the low bits of a key.
    keyed: Vec<Weight>,
}

#[derive(Clone, Copy, Debug)]
struct Output {
    values: Inputs,
    squares: Inputs,
}

#[derive(Clone, Copy, Debug)]
struct Weight {
    value: f32,
    squares: f32,
}

const UNTRAINED: Weight = Weight {
    value: 0.0,
    squares: 1.0,
};
const FITTED: Output = {
    let (mut values, squares) = (ZEROS, [UNTRAINED.squares; _]);
    *values.first_chunk_mut().unwrap() = prior::OUTPUT;
    Output { values, squares }
};

impl Model {
    pub fn for_one_request() -> Result<Self> {
        Self::new(1 << 12)
    }

    /// It takes at most a sixteenth of a memory's budget.
    pub fn for_many_requests(max_bytes: usize) -> Result<Self> {
        Self::new(1 << (max_bytes / 16 / size_of::<Weight>()).ilog2().min(16))
    }

    fn new(n_keyed: usize) -> Result<Self> {
        let (output, mut keyed) = (FITTED, Vec::new());
        keyed.try_resize(n_keyed, UNTRAINED)?;
        Ok(Self { output, keyed })
    }

    pub fn try_clone(&self) -> Result<Self> {
        let keyed = try_to_vec(&self.keyed)?;
        Ok(Self { keyed, ..*self })
    }

    pub fn forget(&mut self) {
        self.output = FITTED;
        self.keyed.fill(UNTRAINED);
    }

    pub fn n_bytes(&self) -> usize {
        size_of_val(&self.keyed[..])
    }

    #[inline]
    pub(super) fn prefetch(&self, hypothesis: &Hypothesis) {
        (hypothesis.keys.iter()).for_each(|&key| prefetch(&self.keyed[self.slot(key)]));
    }

    /// Sets each hypothesis's chance.
    pub(super) fn score(&self, hypotheses: &mut [Hypothesis]) {
        let (weights, mut all_odds) = (self.output.values.as_chunks::<N_KEYS>().0, 1.0);
        for hypothesis in hypotheses.iter_mut() {
            let units = rectified_sums(hypothesis.features().as_chunks().0, &HIDDEN.0);
            hypothesis.inputs[..N_UNITS].copy_from_slice(&units);
            let mut sums = hypothesis.keys.map(|key| self.keyed[self.slot(key)].value);
            for (weights, inputs) in weights
                .iter()
                .zip(hypothesis.inputs.as_chunks::<N_KEYS>().0)
            {
                sums = std::array::from_fn(|i| sums[i] + weights[i] * inputs[i]);
            }
            hypothesis.chance = sums.iter().sum::<f32>().min(30.0).exp();
            all_odds += hypothesis.chance;
        }
        (hypotheses.iter_mut()).for_each(|hypothesis| hypothesis.chance /= all_odds);
    }

    /// Learns from scored hypotheses, and the token that really came.
    pub(super) fn learn(&mut self, hypotheses: &[Hypothesis], token: TokenId) {
        let mut gradient = ZEROS;
        for hypothesis in hypotheses {
            let error = f32::from(u8::from(hypothesis.token == token)) - hypothesis.chance;
            for (sum, input) in gradient.iter_mut().zip(&hypothesis.inputs) {
                *sum += error * input;
            }
            for key in hypothesis.keys {
                let slot = self.slot(key);
                let Weight { value, squares } = &mut self.keyed[slot];
                adagrad(value, squares, error, KEY_RATE);
            }
        }
        let Output { values, squares } = &mut self.output;
        for ((value, squares), &gradient) in values.iter_mut().zip(squares).zip(&gradient) {
            adagrad(value, squares, gradient, INPUT_RATE);
        }
    }

    #[inline]
    fn slot(&self, key: u32) -> usize {
        key as usize & (self.keyed.len() - 1)
    }
}

#[inline]
fn adagrad(value: &mut f32, squares: &mut f32, gradient: f32, rate: f32) {
    let sum = *squares + gradient * gradient;
    *squares = if sum < MAX_SQUARES { sum } else { MAX_SQUARES };
    *value += rate * gradient / squares.sqrt();
}
