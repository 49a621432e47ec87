//! Growing JSON text: lists, and strings of any length.

use super::line::{LARGE, Line, SMALL};
use crate::Result;
use crate::memory::TryGrow;
use crate::vocab::is_plain;

const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

/// JSON being written. Every method fails only for lack of memory.
pub(super) struct Text(pub(super) Vec<u8>);

impl Text {
    #[inline(always)]
    pub(super) fn raw(&mut self, text: &str) -> Result<()> {
        self.0.try_extend(text.as_bytes())
    }

    /// The items with commas between them, and `brackets` around.
    #[inline]
    pub(super) fn list<T>(
        &mut self,
        brackets: [&str; 2],
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.raw(brackets[0])?;
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.raw(",")?;
            }
            write(self, item)?;
        }
        self.raw(brackets[1])
    }

    #[inline]
    pub(super) fn array<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        write: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.list(["[", "]"], items, write)
    }

    /// Writes at most `room` bytes.
    #[inline(always)]
    pub(super) fn line(&mut self, room: usize, write: impl FnOnce(&mut Line)) -> Result<()> {
        let start = self.0.len();
        match room {
            // A fixed size is cleared inline.
            ..=SMALL => self.0.try_extend(&[0; SMALL])?,
            LARGE => self.0.try_extend(&[0; LARGE])?,
            _ => self.0.try_resize(start + room, 0)?,
        }
        let mut line = Line {
            room: &mut self.0[start..start + room],
            len: 0,
        };
        write(&mut line);
        let end = start + line.len;
        self.0.truncate(end);
        Ok(())
    }

    pub(super) fn integer(&mut self, value: impl itoa::Integer) -> Result<()> {
        self.line(SMALL, |line| line.integer(value))
    }

    pub(super) fn number(&mut self, value: Option<f32>) -> Result<()> {
        self.line(SMALL, |line| line.number(value))
    }

    /// A string, with U+FFFD for whatever is not UTF-8.
    pub(super) fn string(&mut self, bytes: &[u8]) -> Result<()> {
        self.raw("\"")?;
        if bytes.iter().all(|&byte| is_plain(byte) && byte.is_ascii()) {
            self.0.try_extend(bytes)?;
        } else {
            for chunk in bytes.utf8_chunks() {
                chunk
                    .valid()
                    .bytes()
                    .try_for_each(|byte| self.escaped(byte))?;
                if !chunk.invalid().is_empty() {
                    self.raw("\u{fffd}")?;
                }
            }
        }
        self.raw("\"")
    }

    /// A string of `prefix` and then `\xNN` for each byte.
    pub(super) fn hex_string(&mut self, prefix: &str, bytes: &[u8]) -> Result<()> {
        self.raw("\"")?;
        self.raw(prefix)?;
        for &byte in bytes {
            self.raw(r"\\x")?;
            self.hex(byte)?;
        }
        self.raw("\"")
    }

    fn escaped(&mut self, byte: u8) -> Result<()> {
        match byte {
            _ if is_plain(byte) => self.0.try_push(byte),
            b'"' | b'\\' => self.0.try_extend(&[b'\\', byte]),
            b'\n' => self.raw(r"\n"),
            b'\r' => self.raw(r"\r"),
            b'\t' => self.raw(r"\t"),
            _ => self.raw(r"\u00").and_then(|()| self.hex(byte)),
        }
    }

    fn hex(&mut self, byte: u8) -> Result<()> {
        self.0
            .try_extend(&[byte >> 4, byte & 15].map(|digit| HEX_DIGITS[usize::from(digit)]))
    }
}
