//! Searches a saved memory where it lies.
//!
//! Opening checks the header and the checksum alone. No read trusts the rest, so forged bytes can
//! give poor drafts and nothing worse.

use super::header::{HEADER_BYTES, Header};
use super::record::{KEY_SHIFT, MAX_ORDER, Successors};
use crate::draft::keys::Keys;
use crate::simd::prefetch;
use crate::{Result, Vocab};

/// A bucket has about four records. One that text was written to fill is read no further than this.
const MAX_SEARCHED: usize = 64;

pub struct Saved {
    bytes: Box<dyn AsRef<[u8]> + Send + Sync>,
    header: Header,
}

impl std::fmt::Debug for Saved {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.header.fmt(f)
    }
}

impl Saved {
    pub fn open(bytes: Box<dyn AsRef<[u8]> + Send + Sync>, vocab: Option<&Vocab>) -> Result<Self> {
        let mut header = Header::read((*bytes).as_ref())?;
        vocab.map_or(Ok(()), |vocab| header.bind(vocab))?;
        Ok(Self { bytes, header })
    }

    #[inline]
    pub fn counts(&self) -> Counts<'_> {
        let after_header = (*self.bytes).as_ref().get(HEADER_BYTES..);
        let directory_len = self.header.records_start() - HEADER_BYTES;
        let parts = after_header.and_then(|rest| rest.split_at_checked(directory_len));
        let (directory, records) = parts.unwrap_or_default();
        Counts {
            header: &self.header,
            directory: directory.as_chunks().0,
            records,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Counts<'a> {
    pub(super) header: &'a Header,
    /// Where each bucket's records start, and then where the last one's end.
    directory: &'a [[u8; 4]],
    records: &'a [u8],
}

impl<'a> Counts<'a> {
    pub fn n_bytes(&self) -> usize {
        HEADER_BYTES + size_of_val(self.directory) + self.records.len()
    }

    /// The tokens that were counted.
    pub fn n_tokens(&self) -> u64 {
        self.header.n_tokens
    }

    /// A record that has an id from here on is forged.
    #[inline]
    pub fn n_ids(&self) -> u32 {
        self.header.n_ids
    }

    #[inline]
    fn bucket_of(&self, key: u64) -> usize {
        (key >> (64 - self.header.directory_bits)) as usize
    }

    #[inline]
    fn bucket(&self, index: usize) -> &'a [u8] {
        let offset = |i: usize| {
            self.directory
                .get(i)
                .map(|&at| u32::from_le_bytes(at) as usize)
        };
        let range = offset(index).unwrap_or(0)..offset(index + 1).unwrap_or(0);
        self.records.get(range).unwrap_or_default()
    }

    /// Starts the first of the two loads that a search needs.
    #[inline]
    pub fn prefetch_directory(&self, keys: &Keys) {
        for &key in keys.all().iter().take(MAX_ORDER) {
            self.directory.get(self.bucket_of(key)).map(prefetch);
        }
    }

    /// Starts the second.
    #[inline]
    pub fn prefetch_records(&self, keys: &Keys) {
        for &key in keys.all().iter().take(MAX_ORDER) {
            let bucket = self.bucket(self.bucket_of(key));
            bucket.iter().step_by(48).take(3).for_each(prefetch);
        }
    }

    #[inline]
    pub fn find(&self, key: u64) -> Successors<'a> {
        let mut bucket = self.bucket(self.bucket_of(key));
        let mut records = (0..MAX_SEARCHED).map_while(|_| Successors::take(&mut bucket));
        let found = records.find(|record| record.0 == (key >> KEY_SHIFT) as u32);
        found.unwrap_or_default().1
    }

    /// Every record in the order of their keys, without those that break that order.
    pub(super) fn records(self) -> impl Iterator<Item = (u64, Successors<'a>)> {
        let (mut n_opened, mut n_read, mut bucket, mut last_key) = (0, 0, &[][..], None);
        std::iter::from_fn(move || {
            // Forged buckets may overlap, but no more than the whole is read.
            while n_opened < self.directory.len() && n_read <= self.records.len() {
                let Some((low, successors)) = Successors::take(&mut bucket) else {
                    bucket = self.bucket(n_opened);
                    (n_opened, n_read) = (n_opened + 1, n_read + bucket.len());
                    continue;
                };
                let first_byte = (n_opened as u64 - 1) >> (self.header.directory_bits - 8);
                let key = first_byte << 32 | u64::from(low);
                if last_key < Some(key) {
                    last_key = Some(key);
                    return Some((key, successors));
                }
            }
            None
        })
    }
}
