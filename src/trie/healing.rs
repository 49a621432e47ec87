//! Token healing: the tokens that can stand where some bytes have been taken off a prompt.

use super::Trie;
use super::tree::ROOT;
use crate::Result;
use crate::error::ensure;

/// Which tokens a healing mask allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Healing {
    /// Those that start with the prefix, and those of a byte or more that the prefix starts with.
    /// After one of the second sort, the rest of the prefix is still to be healed.
    Consistent,
    /// Only those that start with the prefix.
    Covering,
}

impl Trie {
    /// Writes the bit mask of the tokens that fit `prefix`, in the form that the sampler takes, and
    /// returns their number, which may be 0. The empty prefix allows every token.
    pub fn healing_mask(&self, prefix: &[u8], healing: Healing, mask: &mut [u32]) -> Result<usize> {
        let (n_words, needed) = (mask.len(), self.n_tokens().div_ceil(32));
        ensure!(
            n_words >= needed,
            "the mask has {n_words} words, but the trie's tokens need {needed}"
        );
        mask.fill(0);
        let mut n_allowed = 0;
        let mut allow = |tokens: &[u32]| {
            n_allowed += tokens.len();
            for &token in tokens {
                mask[token as usize / 32] |= 1 << (token % 32);
            }
        };
        let tree = &self.0.tree;
        let mut reached = tree.at(ROOT);
        for &byte in prefix {
            // The root's own tokens have no bytes, so they would never use the prefix up.
            if healing == Healing::Consistent && reached.len > 0 {
                allow(tree.own_tokens(reached));
            }
            match tree.step(reached, byte) {
                Some(next) => reached = next,
                None => return Ok(n_allowed),
            }
        }
        allow(tree.tokens(reached));
        Ok(n_allowed)
    }
}
