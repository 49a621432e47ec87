//! Random numbers that depend on their place, and on nothing that was drawn before.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

use crate::os::{hot, random_bits};

/// What a number is for, and which of a step's for that purpose it is, below 128.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Draw(u8),
    Xtc(u8),
    Accept(u8),
}

/// Which of a place's draws this is. The default is the first, without a mask.
///
/// A refusal says where the first random number fell, so using that number again would favour the
/// tokens next to the refused ones.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Attempt {
    pub(crate) mask_digest: u64,
    /// How many tokens in succession were peeked under that mask, and then masked in the row.
    pub(crate) n_refused: u32,
    /// How often a banned phrase has sent the reply back.
    pub(crate) n_retries: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Stream {
    pub(crate) seed: u64,
    pub(crate) choice_index: u32,
}

impl Stream {
    pub(crate) fn new(seed: Option<u64>, choice_index: u32) -> Self {
        // Many clients read a number as a double, and have to be able to send it back.
        let seed = seed.unwrap_or_else(|| random_bits() >> (u64::BITS - f64::MANTISSA_DIGITS));
        Self { seed, choice_index }
    }

    hot!(
        "reply",
        /// In [0, 1). An index takes 28 bits.
        pub(super) fn uniform(
            self,
            output_index: usize,
            attempt: Attempt,
            purpose: Purpose,
        ) -> f64 {
            let (is_coin, round) = match purpose {
                Purpose::Draw(round) => (false, round),
                Purpose::Xtc(round) => (true, round),
                Purpose::Accept(round) => (true, 128 + round),
            };
            let key = [
                self.seed,
                u64::from(attempt.n_refused) << 32 | u64::from(self.choice_index),
                (attempt.n_retries as u64) << 36 | u64::from(round) << 28 | output_index as u64,
                attempt.mask_digest << 1 | u64::from(is_coin),
            ];
            let bits = ChaCha8Rng::from_seed(bytemuck::cast(key.map(u64::to_le))).next_u64();
            (bits >> 11) as f64 / (1u64 << 53) as f64
        }
    );
}
