//! JSON's strings, numbers and lists.

use crate::Result;
use crate::memory::TryGrow;
use crate::vocab::{Short, is_plain};

/// JSON has no infinity. OpenAI's clients know this stand-in.
const MASKED_LOGPROB: &str = "-9999.0";
const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

/// Each byte in decimal with a comma after it, and that text's length.
static DECIMALS: [([u8; 4], u8); 256] = {
    let mut table = [([b','; 4], 0); 256];
    let mut byte = 0;
    while byte < 256 {
        let n_digits = 1 + (byte >= 10) as usize + (byte >= 100) as usize;
        let (mut place, mut rest) = (n_digits, byte);
        while place > 0 {
            place -= 1;
            table[byte].0[place] = b'0' + (rest % 10) as u8;
            rest /= 10;
        }
        table[byte].1 = n_digits as u8 + 1;
        byte += 1;
    }
    table
};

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

    pub(super) fn integer(&mut self, value: impl itoa::Integer) -> Result<()> {
        self.raw(itoa::Buffer::new().format(value))
    }

    /// The shortest text that reads back as the same f32.
    #[inline(always)]
    pub(super) fn number(&mut self, value: Option<f32>) -> Result<()> {
        match value {
            None => self.raw("null"),
            Some(f32::NEG_INFINITY) => self.raw(MASKED_LOGPROB),
            Some(value) => self.raw(zmij::Buffer::new().format_finite(value)),
        }
    }

    /// The bytes as an array of numbers.
    pub(super) fn byte_array(&mut self, bytes: &[u8]) -> Result<()> {
        let start = self.0.len();
        match bytes.len() {
            // A fixed size is written inline.
            ..=15 => self.0.try_extend(&[b'['; 64])?,
            len => self.0.try_resize(start + 4 * len + 2, b'[')?,
        }
        let text = &mut self.0[start..];
        let mut len = 1;
        for &byte in bytes {
            let (digits, n_used) = &DECIMALS[usize::from(byte)];
            text[len..len + 4].copy_from_slice(digits);
            len += usize::from(*n_used);
        }
        // The bracket replaces the last comma, if there is one.
        let last = (len - 1).max(1);
        text[last] = b']';
        self.0.truncate(start + last + 1);
        Ok(())
    }

    /// A string that needs no escapes, from the first `len` bytes of `padded`.
    #[inline(always)]
    pub(super) fn short_string(
        &mut self,
        padded: &[u8; Short::CAPACITY],
        len: usize,
    ) -> Result<()> {
        let start = self.0.len();
        self.0.try_extend(&[b'"'; Short::CAPACITY + 2])?;
        let text = &mut self.0[start + 1..];
        text[..Short::CAPACITY].copy_from_slice(padded);
        text[len] = b'"';
        self.0.truncate(start + len + 2);
        Ok(())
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
