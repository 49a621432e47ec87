//! One context's record: its key, how often it came, and what most often followed it.

use crate::memory::TryGrow;
use crate::{Result, TokenId};

/// Contexts of one token up to this many are counted.
pub const MAX_ORDER: usize = 4;
pub const MAX_SUCCESSORS: usize = 8;

/// A record is known by the high bits of its context's key. The others are as many as an id has.
pub(super) const KEY_SHIFT: u32 = 24;

/// A total stops here. That also lets new text outweigh what many saves have piled up.
pub(super) const MAX_TOTAL: u32 = (1 << 13) - 1;

/// Under a larger total, a successor has so many parts of it in place of a count.
const N_PARTS: u32 = u8::MAX as u32;

const HEAD_BYTES: usize = 6;

/// What followed one context.
#[derive(Clone, Copy, Debug, Default)]
pub struct Successors<'a> {
    /// 0 if the context is not known.
    pub total: u32,
    /// The most frequent first: an id in three bytes, and its parts in one.
    entries: &'a [[u8; 4]],
}

impl<'a> Successors<'a> {
    /// Takes the first record off `bytes`, with the low 32 bits of its key.
    #[inline]
    pub(super) fn take(bytes: &mut &'a [u8]) -> Option<(u32, Self)> {
        let (&[a, b, c, d, e, f], rest) = bytes.split_first_chunk::<HEAD_BYTES>()?;
        let sizes = usize::from(u16::from_le_bytes([e, f]));
        let (entries, rest) = rest.split_at_checked(4 * (sizes % MAX_SUCCESSORS + 1))?;
        let (total, entries) = ((sizes / MAX_SUCCESSORS) as u32, entries.as_chunks().0);
        *bytes = rest;
        Some((u32::from_le_bytes([a, b, c, d]), Self { total, entries }))
    }

    /// Each token and its count, the most frequent first.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (TokenId, f32)> {
        let scale = self.total.max(N_PARTS) as f32 / N_PARTS as f32;
        // Only a forged record has more parts than its total.
        let most = self.total.min(N_PARTS);
        self.entries.iter().map(move |&entry| {
            let entry = u32::from_le_bytes(entry);
            let parts = most.min(entry >> KEY_SHIFT);
            ((entry % (1 << KEY_SHIFT)) as TokenId, parts as f32 * scale)
        })
    }
}

/// A record that is being counted.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counted {
    pub(super) key: u64,
    pub(super) total: u32,
    /// What is added to a successor's parts before they are rounded down.
    pub(super) rounding: f32,
    /// The most frequent first, and of equals the first to come. Some at the end may be empty.
    best: [(TokenId, f32); MAX_SUCCESSORS],
}

impl Counted {
    pub(super) fn new(key: u64, total: u32) -> Self {
        Self {
            key,
            total,
            rounding: 0.5,
            best: Default::default(),
        }
    }

    /// Each token comes once.
    pub(super) fn offer(&mut self, token: TokenId, count: f32) {
        if let Some(place) = self.best.iter().position(|other| count > other.1) {
            self.best.copy_within(place..MAX_SUCCESSORS - 1, place + 1);
            self.best[place] = (token, count);
        }
    }

    fn entries(&self) -> impl Iterator<Item = u32> {
        let scale = N_PARTS as f32 / self.total.max(N_PARTS) as f32;
        let seen = self.best.iter().take_while(|(_, count)| *count > 0.0);
        seen.map(move |&(token, count)| {
            let parts = ((count * scale + self.rounding) as u32).clamp(1, N_PARTS);
            parts << KEY_SHIFT | token as u32
        })
    }

    /// 0 if it has no successor, and so no record.
    pub(super) fn n_bytes(&self) -> usize {
        match self.entries().count() {
            0 => 0,
            n_entries => HEAD_BYTES + 4 * n_entries,
        }
    }

    pub(super) fn write(&self, bytes: &mut Vec<u8>) -> Result<()> {
        let sizes =
            self.total.min(MAX_TOTAL) as usize * MAX_SUCCESSORS + self.entries().count() - 1;
        bytes.try_extend(&(self.key as u32).to_le_bytes())?;
        bytes.try_extend(&(sizes as u16).to_le_bytes())?;
        (self.entries()).try_for_each(|entry| bytes.try_extend(&entry.to_le_bytes()))
    }
}
