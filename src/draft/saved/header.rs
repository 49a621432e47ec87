//! The start of a saved memory, and the reasons to refuse one.

use std::hash::Hasher;

use twox_hash::XxHash64;

use crate::error::{check_limit, ensure, failure};
use crate::{MAX_VOCAB, Result, TokenId, TokenKind, Vocab};

/// The most bytes of a saved [`DraftMemory`](crate::DraftMemory).
pub const MAX_SAVED_BYTES: usize = 1 << 30;

const MAGIC: &[u8; 8] = b"LGKDRAFT";
const VERSION: u32 = 1;

/// The checksum covers all that follows it.
const CHECKED_FROM: usize = 20;
pub(super) const HEADER_BYTES: usize = 48;

/// A record leaves out its key's first byte, so the directory has to tell that.
pub(super) const DIRECTORY_BITS: std::ops::RangeInclusive<u32> = 8..=26;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Header {
    pub(super) directory_bits: u32,
    /// The tokens that were counted.
    pub(super) n_tokens: u64,
    /// Every id is below it.
    pub(super) n_ids: u32,
    /// 0 if it was saved without a vocabulary.
    pub(super) fingerprint: u64,
}

impl Header {
    /// Where the directory ends and the records start.
    pub(super) fn records_start(&self) -> usize {
        HEADER_BYTES + 4 * ((1 << self.directory_bits) + 1)
    }

    pub(super) fn read(bytes: &[u8]) -> Result<Self> {
        check_limit("a saved memory's size", bytes.len(), MAX_SAVED_BYTES)?;
        let (len, start) = (bytes.len(), &bytes[..bytes.len().min(MAGIC.len())]);
        ensure!(
            MAGIC.starts_with(start),
            "this is not a saved draft memory: it does not start with LGKDRAFT"
        );
        let number = |start: usize, len: usize| {
            let digits = bytes.iter().skip(start).take(len).rev();
            digits.fold(0, |number, &byte| number << 8 | u64::from(byte))
        };
        let version = number(8, 4);
        if version > VERSION.into() {
            return Err(failure!(
                Unsupported,
                "the saved memory has format {version}, from a newer logitkit; this one reads format {VERSION}"
            ));
        }
        ensure!(
            len >= HEADER_BYTES,
            "the saved memory is cut short: it has {len} bytes, less than its header"
        );
        let (stated_len, len) = (number(20, 4), len as u64);
        ensure!(
            len >= stated_len,
            "the saved memory is cut short: it has {len} of its {stated_len} bytes"
        );
        ensure!(
            len == stated_len,
            "the saved memory is damaged: it has {len} bytes, and should have {stated_len}"
        );
        ensure!(
            number(12, 8) == XxHash64::oneshot(0, &bytes[CHECKED_FROM..]),
            "the saved memory is damaged: its checksum is wrong"
        );
        let header = Self {
            fingerprint: number(24, 8),
            n_tokens: number(32, 8),
            n_ids: number(40, 4) as u32,
            directory_bits: number(44, 4) as u32,
        };
        ensure!(
            version > 0
                && header.n_ids as usize <= MAX_VOCAB
                && DIRECTORY_BITS.contains(&header.directory_bits)
                && header.records_start() <= bytes.len(),
            "the saved memory is damaged: a figure in its header is out of range"
        );
        Ok(header)
    }

    /// Fills in the start of bytes that are otherwise complete.
    pub(super) fn write(&self, bytes: &mut [u8]) {
        let len = bytes.len() as u32;
        bytes[..8].copy_from_slice(MAGIC);
        bytes[8..12].copy_from_slice(&VERSION.to_le_bytes());
        bytes[20..24].copy_from_slice(&len.to_le_bytes());
        bytes[24..32].copy_from_slice(&self.fingerprint.to_le_bytes());
        bytes[32..40].copy_from_slice(&self.n_tokens.to_le_bytes());
        bytes[40..44].copy_from_slice(&self.n_ids.to_le_bytes());
        bytes[44..48].copy_from_slice(&self.directory_bits.to_le_bytes());
        let checksum = XxHash64::oneshot(0, &bytes[CHECKED_FROM..]);
        bytes[12..20].copy_from_slice(&checksum.to_le_bytes());
    }

    /// Fails if it is for another vocabulary. Otherwise it is for this one from now on.
    pub(super) fn bind(&mut self, vocab: &Vocab) -> Result<()> {
        let (stated, given) = (self.fingerprint, fingerprint(vocab)?);
        ensure!(
            stated == 0 || stated == given,
            "the memory is for another vocabulary: its fingerprint is {stated:016x}, and this one's is {given:016x}"
        );
        let (n_ids, n_tokens) = (self.n_ids as usize, vocab.n_tokens());
        ensure!(
            n_ids <= n_tokens,
            "the memory is for another vocabulary: it has token {}, and this one has {n_tokens} tokens",
            n_ids - 1
        );
        self.fingerprint = given;
        Ok(())
    }
}

/// Of the text tokens alone: the models of a family differ in their special tokens and their padding.
fn fingerprint(vocab: &Vocab) -> Result<u64> {
    let mut hasher = XxHash64::with_seed(0);
    for id in 0..vocab.n_tokens() as TokenId {
        let bytes = vocab.bytes(id)?;
        if vocab.kind(id)? == TokenKind::Text && !bytes.is_empty() {
            hasher.write(&((bytes.len() as u64) << 32 | id as u64).to_le_bytes());
            hasher.write(bytes);
        }
    }
    Ok(hasher.finish().max(1))
}
