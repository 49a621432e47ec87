//! Random numbers that depend on their place, and on nothing that was drawn before.

use std::hash::{BuildHasher, RandomState};

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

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
        // Never all ones, which the C ABI reads as no seed.
        let seed = seed.unwrap_or_else(|| RandomState::new().hash_one(()) >> 1);
        Self { seed, choice_index }
    }

    /// In [0, 1).
    pub(super) fn uniform(self, output_index: usize, purpose: Purpose) -> f64 {
        let key = [
            self.seed,
            self.choice_index.into(),
            output_index as u64,
            purpose as u64,
        ];
        let bits = ChaCha8Rng::from_seed(bytemuck::cast(key.map(u64::to_le))).next_u64();
        (bits >> 11) as f64 / (1u64 << 53) as f64
    }
}
