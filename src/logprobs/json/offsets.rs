//! `text_offset`: where each token starts in the text, in code points.

use std::sync::Mutex;

use super::{Position, Text, Writer};
use crate::{Result, TokenKind, Vocab};

/// Counts the code points of text as a lossy UTF-8 decoder would give it.
#[derive(Clone, Copy, Debug, Default)]
struct CodePoints {
    n_started: u64,
    /// The bytes so far of a character that is not complete.
    open: [u8; 4],
    n_open: usize,
}

impl CodePoints {
    /// Adds text, and returns the index of the character that holds its first byte.
    fn add(&mut self, bytes: &[u8]) -> u64 {
        let Some((&first, rest)) = bytes.split_first() else {
            return self.n_started - u64::from(self.n_open > 0);
        };
        self.add_byte(first);
        let index = self.n_started - 1;
        rest.iter().for_each(|&byte| self.add_byte(byte));
        index
    }

    fn add_byte(&mut self, byte: u8) {
        if self.n_open > 0 && self.extends_open(byte) {
            return;
        }
        self.n_started += 1;
        self.n_open = 0;
        if !byte.is_ascii() {
            self.extends_open(byte);
        }
    }

    fn extends_open(&mut self, byte: u8) -> bool {
        self.open[self.n_open] = byte;
        match str::from_utf8(&self.open[..=self.n_open]) {
            Ok(_) => self.n_open = 0,
            Err(error) if error.error_len().is_none() => self.n_open += 1,
            Err(_) => return false,
        }
        true
    }
}

/// The count before a position, for one way of spelling the tokens.
#[derive(Clone, Copy, Debug, Default)]
struct Cursor {
    spelling: (u64, bool),
    position: usize,
    count: CodePoints,
}

/// Where the last range began, so that a stream does not count its whole text for each delta, even
/// if it writes one twice.
#[derive(Debug, Default)]
pub(crate) struct OffsetCache(Mutex<Cursor>);

impl Clone for OffsetCache {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl<'a> Writer<'a> {
    pub(super) fn text_offsets(&self, out: &mut Text) -> Result<()> {
        let cache = &self.buffer.offset_cache.0;
        let spelling = (
            self.vocab.map_or(0, Vocab::serial),
            self.params.skip_special,
        );
        let cached = cache.lock().ok().map(|cursor| *cursor);
        let usable = cached.filter(|c| c.spelling == spelling && c.position <= self.range.start);
        let Cursor {
            position,
            mut count,
            ..
        } = usable.unwrap_or_default();
        for index in position..self.range.start {
            count.add(self.text(&self.buffer.position(index))?);
        }
        if let Ok(mut cursor) = cache.lock() {
            let position = self.range.start;
            *cursor = Cursor {
                spelling,
                position,
                count,
            };
        }
        out.array(self.positions(), |out, position| {
            let offset = count.add(self.text(&position)?);
            out.integer(self.params.text_offset.saturating_add(offset))
        })
    }

    fn text(&self, position: &Position<'a>) -> Result<&'a [u8]> {
        if self.params.skip_special && self.kind(position.token) != TokenKind::Text {
            return Ok(&[]);
        }
        self.token_bytes(position)
    }
}
