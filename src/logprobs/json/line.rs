//! A short piece of JSON, written into room that is known to be enough.
//!
//! Nearly every entry is a short plain token. Written here, it needs no check for growth and no
//! call to memcpy, which together cost more than formatting its number.

use super::decimal::Decimal;
use crate::vocab::Short;

/// JSON has no infinity. OpenAI's clients know this stand-in.
const MASKED_LOGPROB: &str = "-9999.0";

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

/// Room for an f32, a short string and some punctuation.
pub(super) const SMALL: usize = 64;
/// Room for a short token's whole object.
pub(super) const LARGE: usize = 160;

/// Room for an f32 and its padding.
const NUMBER: usize = 24;

pub(super) struct Line<'a> {
    pub(super) room: &'a mut [u8],
    pub(super) len: usize,
}

impl Line<'_> {
    #[inline(always)]
    pub(super) fn raw(&mut self, text: &str) {
        self.padded(text.as_bytes(), text.len());
    }

    /// Copies all of `bytes`, whose size the compiler knows, and keeps the first `len`.
    #[inline(always)]
    fn padded(&mut self, bytes: &[u8], len: usize) {
        self.room[self.len..][..bytes.len()].copy_from_slice(bytes);
        self.len += len;
    }

    /// Most are copied as two parts that overlap.
    #[inline(always)]
    pub(super) fn integer(&mut self, value: impl itoa::Integer) {
        const N: usize = 3;
        let mut buffer = itoa::Buffer::new();
        let text = buffer.format(value);
        match (
            text.as_bytes().first_chunk::<N>(),
            text.as_bytes().last_chunk::<N>(),
        ) {
            (Some(first), Some(last)) if text.len() <= 2 * N => {
                self.padded(first, text.len() - N);
                self.padded(last, N);
            }
            _ => self.raw(text),
        }
    }

    /// The shortest text that reads back as the same f32.
    #[inline(always)]
    pub(super) fn number(&mut self, value: Option<f32>) {
        let room = self.room[self.len..].first_chunk_mut();
        self.len += write_number(value, room.expect("a line has room for its number"));
    }

    /// A string that needs no escapes, from the first `len` bytes of `padded`.
    #[inline(always)]
    pub(super) fn short_string(&mut self, (padded, len): (&[u8; Short::CAPACITY], usize)) {
        self.raw("\"");
        self.padded(padded, len);
        self.raw("\"");
    }

    /// The bytes as an array of numbers. It takes 4 bytes of room for each, and 2 more.
    #[inline(always)]
    pub(super) fn byte_array(&mut self, bytes: &[u8]) {
        self.raw("[");
        for &byte in bytes {
            let (digits, len) = &DECIMALS[usize::from(byte)];
            self.padded(digits, usize::from(*len));
        }
        // The bracket replaces the last comma.
        self.len -= usize::from(!bytes.is_empty());
        self.raw("]");
    }
}

/// Returns the length. One copy serves every shape, since a decode leaves no code in cache.
#[inline(never)]
fn write_number(value: Option<f32>, room: &mut [u8; NUMBER]) -> usize {
    let Some((value, decimal)) = value.and_then(|own| Some((own, Decimal::new(own)?))) else {
        return write_rare_number(value, room);
    };
    room[0] = b'-';
    let len = usize::from(value.is_sign_negative());
    let mut line = Line { room, len };
    let (whole, n_with_comma) = &DECIMALS[usize::from(decimal.whole)];
    line.padded(whole, usize::from(n_with_comma - 1));
    line.raw(".");
    line.padded(&decimal.fraction, decimal.n_decimals);
    line.len
}

#[inline(never)]
fn write_rare_number(value: Option<f32>, room: &mut [u8]) -> usize {
    let mut buffer = zmij::Buffer::new();
    let text = match value {
        None => "null",
        Some(f32::NEG_INFINITY) => MASKED_LOGPROB,
        Some(value) => buffer.format_finite(value),
    };
    room[..text.len()].copy_from_slice(text.as_bytes());
    text.len()
}
