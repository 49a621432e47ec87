//! Finds stop strings in text that arrives a byte at a time.
//!
//! One Knuth-Morris-Pratt state for each string also tells how much of the text's end could
//! still become one, which a search for whole matches does not.

use crate::Result;
use crate::memory::{TryGrow, try_to_vec};

#[derive(Debug)]
pub(super) struct StopStrings(Vec<Pattern>);

#[derive(Debug)]
struct Pattern {
    bytes: Vec<u8>,
    /// For each length matched, the next shorter one that is matched too.
    fallbacks: Vec<u16>,
}

impl Pattern {
    fn new(text: &str) -> Result<Self> {
        let mut pattern = Self {
            bytes: try_to_vec(text.as_bytes())?,
            fallbacks: Vec::new(),
        };
        pattern.fallbacks.try_resize(text.len() + 1, 0)?;
        for len in 1..text.len() {
            pattern.fallbacks[len + 1] =
                pattern.advance(pattern.fallbacks[len], pattern.bytes[len]);
        }
        Ok(pattern)
    }

    fn advance(&self, mut matched: u16, byte: u8) -> u16 {
        while self.bytes.get(usize::from(matched)) != Some(&byte) {
            if matched == 0 {
                return 0;
            }
            matched = self.fallbacks[usize::from(matched)];
        }
        matched + 1
    }
}

/// A stop string that the text has just completed.
pub(super) struct Found {
    pub(super) index: usize,
    pub(super) len: usize,
}

impl StopStrings {
    pub(super) fn new(strings: &[String]) -> Result<Self> {
        let mut patterns = Vec::new();
        for text in strings {
            patterns.try_push(Pattern::new(text)?)?;
        }
        Ok(Self(patterns))
    }

    /// `matched` has a length for each string. Of strings that end together, the longest wins.
    pub(super) fn advance(&self, matched: &mut [u16], byte: u8) -> Option<Found> {
        let mut found: Option<Found> = None;
        for (index, (pattern, matched)) in self.0.iter().zip(matched).enumerate() {
            *matched = pattern.advance(*matched, byte);
            let len = pattern.bytes.len();
            if usize::from(*matched) == len && found.as_ref().is_none_or(|other| other.len < len) {
                found = Some(Found { index, len });
            }
        }
        found
    }
}
