//! Lossy UTF-8 decoding of bytes that arrive in pieces.

pub(super) const REPLACEMENT: &str = "\u{fffd}";

/// The first bytes of a character, which are not in the text yet.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Decoder {
    bytes: [u8; 4],
    len: u8,
}

impl Decoder {
    /// The most text that so many bytes can add, whatever came before them.
    pub(super) fn most_text(n_bytes: usize) -> usize {
        n_bytes.saturating_add(4).saturating_mul(REPLACEMENT.len())
    }

    pub(super) fn is_open(self) -> bool {
        self.len > 0
    }

    #[inline(always)]
    pub(super) fn read(&mut self, byte: u8, text: &mut String) {
        match byte.is_ascii() && !self.is_open() {
            true => text.push(byte.into()),
            false => self.read_any(byte, text),
        }
    }

    #[inline(never)]
    fn read_any(&mut self, byte: u8, text: &mut String) {
        let n_before = std::mem::take(&mut self.len);
        self.bytes[usize::from(n_before)] = byte;
        match str::from_utf8(&self.bytes[..=n_before.into()]) {
            Ok(character) => text.push_str(character),
            Err(error) if error.error_len().is_none() => self.len = n_before + 1,
            Err(_) => {
                text.push_str(REPLACEMENT);
                // The byte that broke a character may start another.
                if n_before > 0 {
                    self.read_any(byte, text);
                }
            }
        }
    }

    pub(super) fn close(&mut self, text: &mut String) {
        if std::mem::take(&mut self.len) > 0 {
            text.push_str(REPLACEMENT);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_character_is_replaced_and_the_next_one_stays() {
        let (mut decoder, mut text) = (Decoder::default(), String::new());
        for byte in *b"\xc3\xa9\xe2\x82a\xff\xf0\x9f" {
            decoder.read(byte, &mut text);
        }
        assert_eq!((&*text, decoder.is_open()), ("é\u{fffd}a\u{fffd}", true));
    }
}
