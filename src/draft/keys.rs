//! Hashes of a text's last tokens. They are part of the saved format, so they can never change.

use crate::TokenId;

/// The longest n-gram that a memory looks up.
pub(super) const MAX_KEYED: usize = 10;

/// The keys of the last token, of the last two, and so on. None reaches back across media.
#[inline(always)]
pub(super) fn keys_of(text: &[TokenId]) -> impl Iterator<Item = u64> {
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
    text.iter().rev().scan(GOLDEN, |key, &token| {
        *key = (*key ^ (*key >> 32) ^ u64::try_from(token).ok()?).wrapping_mul(GOLDEN);
        Some(*key)
    })
}

/// Those keys, for one prediction's several searches.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Keys {
    keys: [u64; MAX_KEYED],
    len: usize,
}

impl Keys {
    #[inline]
    pub(super) fn of(text: &[TokenId]) -> Self {
        let mut all = Self::default();
        for (slot, key) in all.keys.iter_mut().zip(keys_of(text)) {
            (*slot, all.len) = (key, all.len + 1);
        }
        all
    }

    /// The shortest first.
    #[inline]
    pub(super) fn all(&self) -> &[u64] {
        &self.keys[..self.len]
    }
}
