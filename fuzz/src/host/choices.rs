//! Values from the fuzzer's input. Most are valid, so that calls get deep.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::Host;

const ODD_FLOATS: [f32; 18] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    1e-45,
    -1e-45,
    f32::MIN_POSITIVE,
    1e-6,
    0.999_999_94,
    -104.0,
    65504.0,
    1e6,
    -1e6,
    f32::MAX,
    f32::MIN,
    f32::NEG_INFINITY,
    f32::INFINITY,
    f32::NAN,
];

/// Parts of characters, things to escape, and the spellings that JSON gives to other bytes.
const FRAGMENTS: [&[u8]; 24] = [
    b"a",
    b"b",
    b"ab",
    b" ",
    b"\n",
    b"",
    b"\xc3\xa9",
    b"\xc3",
    b"\xa9",
    b"\xe2\x80",
    b"\xe2",
    b"\x80",
    b"\xf0\x9f",
    b"\x98\x80",
    b"\xed\xa0\x80",
    b"\xff",
    b"\"",
    b"\\",
    b"\0",
    b"\t\r\x1f\x7f",
    b"\xef\xbf\xbd",
    br"bytes:\xe2",
    br"byte: \x80",
    b"thirteen more",
];

impl Host<'_> {
    pub fn byte(&mut self) -> u8 {
        self.input.split_off_first().copied().unwrap_or(0)
    }

    pub fn word(&mut self) -> u32 {
        u32::from_le_bytes([(); 4].map(|()| self.byte()))
    }

    /// It is 0 if `end` is.
    pub fn below(&mut self, end: usize) -> usize {
        match end {
            0..=1 => 0,
            2..=256 => usize::from(self.byte()) % end,
            _ => usize::from(u16::from_le_bytes([self.byte(), self.byte()])) % end,
        }
    }

    pub fn one_in(&mut self, n: usize) -> bool {
        self.below(n) == n - 1
    }

    pub fn rarely(&mut self) -> bool {
        self.one_in(64)
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// For bulk data, which would use up the input.
    pub fn random(&mut self) -> SmallRng {
        SmallRng::seed_from_u64(self.below(1 << 16) as u64)
    }

    /// One of `n` constants, or rarely none of them.
    pub fn constant(&mut self, n: u32) -> u32 {
        match self.byte() {
            255 => self.pick(&[n, 1 << 31, u32::MAX]),
            byte => u32::from(byte) % n,
        }
    }

    pub fn reserved(&mut self) -> u32 {
        self.constant(1)
    }

    /// Mostly at most `usual`. It must not be the length of an array.
    pub fn size(&mut self, usual: usize) -> usize {
        if !self.one_in(16) {
            return self.below(usual + 1);
        }
        let power = self.pick(&[0, 6, 10, 16, 20, 24, 28, 31, 32, 62, 63]);
        let sizes = [1 << power, (1 << power) - 1, (1 << power) + 1];
        self.pick(&[
            usual + 1,
            usize::MAX,
            usize::MAX - 1,
            sizes[0],
            sizes[1],
            sizes[2],
        ])
    }

    /// The room to give for `needed` items.
    pub fn capacity(&mut self, needed: usize) -> usize {
        match self.below(16) {
            15 => self.below(needed),
            12..15 => needed + self.below(9),
            _ => needed,
        }
    }

    /// Mostly a range of `len` items.
    pub fn range(&mut self, len: usize) -> (usize, usize) {
        let start = self.size(len);
        if self.one_in(16) {
            return (start, crate::call::LGK_END);
        }
        (
            start,
            start.wrapping_add(self.size(len.saturating_sub(start))),
        )
    }

    pub fn odd_float(&mut self) -> f32 {
        match self.one_in(4) {
            true => f32::from_bits(self.word()),
            false => self.pick(&ODD_FLOATS),
        }
    }

    /// Mostly from `low` to `high`.
    pub fn float(&mut self, low: f32, high: f32) -> f32 {
        match self.byte() {
            232.. => self.odd_float(),
            byte => low + (high - low) * f32::from(byte) / 231.0,
        }
    }

    pub fn token(&mut self, n_vocab: usize) -> i32 {
        let last = n_vocab as i32 - 1;
        match self.byte() {
            253.. => self.pick(&[-1, -2, last + 1, (1 << 24) - 1, 1 << 24, i32::MIN, i32::MAX]),
            240.. => last,
            128.. => self.below(n_vocab) as i32,
            byte => i32::from(byte) % n_vocab.clamp(1, 4) as i32,
        }
    }

    pub fn few_tokens(&mut self, n_vocab: usize, most: usize) -> Vec<i32> {
        (0..self.below(most + 1))
            .map(|_| self.token(n_vocab))
            .collect()
    }

    /// Text that repeats itself, now and then up to `most` tokens of it.
    pub fn tokens(&mut self, n_vocab: usize, most: usize) -> Vec<i32> {
        let len = match self.below(16) {
            15 => self.below(most + 1),
            8..15 => self.below(most.min(100) + 1),
            _ => return self.few_tokens(n_vocab, 6),
        };
        let n_used = self.pick(&[4, 2, 1, 16, n_vocab]).clamp(1, n_vocab.max(1));
        let (period, noise) = (1 + self.below(40), self.pick(&[0.0, 0.02, 0.2, 1.0]));
        let (mut random, mut tokens) = (self.random(), Vec::with_capacity(len));
        for index in 0..len {
            tokens.push(match index < period || random.random_bool(noise) {
                true => random.random_range(0..n_used as i32),
                false => tokens[index - period],
            });
        }
        if len > 0 && self.one_in(8) {
            tokens[self.below(len)] = self.pick(&[-1, -1, -1, n_vocab as i32]);
        }
        tokens
    }

    /// A token's bytes, which need not be UTF-8.
    pub fn spelling(&mut self) -> Vec<u8> {
        match self.below(16) {
            15 => self.pick(&FRAGMENTS).repeat(self.below(80)),
            13..15 => (0..self.below(18)).map(|_| self.byte()).collect(),
            kind => (0..=kind % 3)
                .flat_map(|_| self.pick(&FRAGMENTS))
                .copied()
                .collect(),
        }
    }

    /// Mostly UTF-8 that `spelling` can give too.
    pub fn text(&mut self) -> Vec<u8> {
        match self.below(32) {
            31 => b"ab".repeat(self.pick(&[2048, 2049, 40_000])),
            30 => self.spelling(),
            _ => String::from_utf8_lossy(&self.spelling())
                .into_owned()
                .into(),
        }
    }
}
