//! Random numbers that depend on their place, and on nothing that was drawn before.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

use super::retry::Attempt;
use crate::os::random_bits;

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Draw,
    Xtc,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Stream {
    pub(super) seed: u64,
    pub(super) choice_index: u32,
}

impl Stream {
    pub(super) fn new(seed: Option<u64>, choice_index: u32) -> Self {
        // Many clients read a number as a double, and have to be able to send it back.
        let seed = seed.unwrap_or_else(|| random_bits() >> (u64::BITS - f64::MANTISSA_DIGITS));
        Self { seed, choice_index }
    }

    /// In [0, 1).
    pub(super) fn uniform(self, output_index: usize, attempt: Attempt, purpose: Purpose) -> f64 {
        let key = [
            self.seed,
            u64::from(attempt.n_refused) << 32 | u64::from(self.choice_index),
            output_index as u64,
            attempt.mask_digest << 1 | purpose as u64,
        ];
        let bits = ChaCha8Rng::from_seed(bytemuck::cast(key.map(u64::to_le))).next_u64();
        (bits >> 11) as f64 / (1u64 << 53) as f64
    }
}
