//! Most tokens are short plain text. Held in 16 bytes, they are copied without a loop or a branch.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use crate::{Error, Result};

/// A token's text if it is short and plain, and whether another token has the same bytes.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(16))]
pub(crate) struct Short {
    padded: [u8; Self::CAPACITY],
    /// Above `CAPACITY` if the token is not held here.
    len: u8,
    pub(crate) has_twin: bool,
}

impl Short {
    pub(crate) const CAPACITY: usize = 14;

    /// Plain text is UTF-8 without control characters, quotes or backslashes.
    fn new(bytes: &[u8]) -> Self {
        let mut short = Self {
            padded: [0; Self::CAPACITY],
            len: u8::MAX,
            has_twin: false,
        };
        let is_plain = || bytes.iter().all(|&byte| is_plain(byte)) && str::from_utf8(bytes).is_ok();
        if bytes.len() <= Self::CAPACITY && is_plain() {
            short.padded[..bytes.len()].copy_from_slice(bytes);
            short.len = bytes.len() as u8;
        }
        short
    }

    /// The text with padding after it, and its length.
    #[inline]
    pub(crate) fn text(&self) -> Option<(&[u8; Self::CAPACITY], usize)> {
        let len = usize::from(self.len);
        (len <= Self::CAPACITY).then_some((&self.padded, len))
    }

    pub(super) fn table<'a>(tokens: impl ExactSizeIterator<Item = &'a [u8]>) -> Result<Vec<Self>> {
        let (mut table, mut first_with) = (Vec::<Self>::new(), HashMap::new());
        table.try_reserve_exact(tokens.len())?;
        first_with
            .try_reserve(tokens.len())
            .map_err(|_| Error::OUT_OF_MEMORY)?;
        for (index, bytes) in tokens.enumerate() {
            table.push(Self::new(bytes));
            match first_with.entry(bytes) {
                Entry::Vacant(free) => _ = free.insert(index),
                Entry::Occupied(first) => {
                    table[*first.get()].has_twin = true;
                    table[index].has_twin = true;
                }
            }
        }
        Ok(table)
    }
}

/// Whether a byte can stand in a quoted string as it is.
pub(crate) fn is_plain(byte: u8) -> bool {
    byte >= b' ' && byte != b'"' && byte != b'\\'
}
