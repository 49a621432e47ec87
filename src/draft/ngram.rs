//! The lengths of n-gram that an index knows, and the hashes of a text's last n-grams.

use std::sync::LazyLock;

use super::MAX_NGRAM;
use crate::os::random_bits;
use crate::{MEDIA_TOKEN, TokenId};

/// Random, so that nobody can write a prompt whose n-grams collide. No result depends on it.
static MULTIPLIER: LazyLock<u64> = LazyLock::new(|| random_bits() | 1);

/// Lengths of n-gram, shortest first. A length's place among them is its level.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lengths {
    lengths: [u8; MAX_NGRAM],
    n_levels: usize,
    multiplier: u64,
}

impl Lengths {
    pub(super) fn such_that(is_wanted: impl Fn(usize) -> bool) -> Self {
        let mut all = Self {
            lengths: [0; MAX_NGRAM],
            n_levels: 0,
            multiplier: *MULTIPLIER,
        };
        for n in (1..=MAX_NGRAM).filter(|&n| is_wanted(n)) {
            all.lengths[all.n_levels] = n as u8;
            all.n_levels += 1;
        }
        all
    }

    #[inline]
    pub(super) fn n_levels(&self) -> usize {
        self.n_levels
    }

    /// The n-grams that `text` ends with, shortest first. None reaches back across media.
    #[inline(always)]
    pub(super) fn ends<'a>(&'a self, text: &'a [TokenId]) -> impl Iterator<Item = Ngram> {
        let (mut state, mut start) = (self.multiplier, text.len());
        let levels = self.lengths[..self.n_levels].iter().zip(0..);
        levels.map_while(
            #[inline(always)]
            move |(&len, level)| {
                let first = text.len().checked_sub(len.into())?;
                let mut signs = 0;
                for &token in text[first..start].iter().rev() {
                    state = (state ^ token as u64).wrapping_mul(self.multiplier);
                    signs |= token;
                }
                start = first;
                let hash =
                    ((state ^ (state >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32;
                (signs >= 0).then_some(Ngram { hash, level, len })
            },
        )
    }
}

/// One of the n-grams at the end of some text.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Ngram {
    pub(super) hash: u32,
    level: u8,
    len: u8,
}

impl Ngram {
    #[inline]
    pub(super) fn level(self) -> usize {
        self.level.into()
    }

    #[inline]
    pub(super) fn len(self) -> usize {
        self.len.into()
    }
}

/// How many tokens, up to `limit`, two texts end with alike. Media is like nothing.
#[inline]
pub(super) fn common_end(a: &[TokenId], b: &[TokenId], limit: usize) -> usize {
    let pairs = a.iter().rev().zip(b.iter().rev()).take(limit);
    pairs
        .take_while(|&(a, b)| a == b && *a != MEDIA_TOKEN)
        .count()
}
