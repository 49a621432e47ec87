//! A hash table from an n-gram to the place where it first occurs.
//!
//! It is not hashbrown's, whose sizes are powers of two: that alone would break the index's limit
//! of 100 bytes a token. Entries leave in the reverse of the order they came in, so a removal only
//! has to empty the slot.

use super::ngram::Ngram;
use crate::Result;
use crate::memory::try_to_vec;
use crate::simd::prefetch;

/// A place is stored in three bytes.
pub(super) const MAX_PLACES: usize = 1 << 24;

/// Of a bucket's eight slots, on average. A full bucket spills into the next.
pub(super) const ENTRIES_PER_BUCKET: usize = 6;
pub(super) const BUCKET_BYTES: usize = size_of::<Bucket>();

const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
const HIGH_BITS: u64 = 0x80 * EACH_BYTE;

#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(32))]
struct Bucket {
    /// A byte for each slot, so that all are compared at once: 0, or a high bit and 7 of the hash.
    tags: u64,
    places: [[u8; 3]; 8],
}

#[derive(Debug, Default)]
pub(super) struct Firsts {
    /// One region for each level.
    buckets: Vec<Bucket>,
    region_len: usize,
}

/// Where a search ended: at the entry, or at the empty slot that it would take.
pub(super) struct Probe {
    bucket: usize,
    slot: usize,
    tag: u64,
    pub(super) place: Option<usize>,
}

impl Firsts {
    pub(super) fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            buckets: try_to_vec(&self.buckets)?,
            ..*self
        })
    }

    pub(super) fn n_bytes(&self) -> usize {
        self.buckets.capacity() * BUCKET_BYTES
    }

    /// Empties the table and gives it a new size, or fails and leaves it alone.
    pub(super) fn remake(&mut self, n_levels: usize, n_entries: usize) -> Result<()> {
        let region_len = n_entries.div_ceil(ENTRIES_PER_BUCKET);
        let mut buckets = Vec::new();
        buckets.try_reserve_exact(n_levels * region_len)?;
        // The old table goes before the new one's pages are touched.
        *self = Self {
            buckets,
            region_len,
        };
        self.buckets
            .resize(n_levels * region_len, Bucket::default());
        Ok(())
    }

    pub(super) fn clear(&mut self) {
        self.buckets.fill(Bucket::default());
    }

    #[inline]
    fn home(&self, ngram: Ngram) -> usize {
        let in_region = (u64::from(ngram.hash) * self.region_len as u64) >> 32;
        ngram.level() * self.region_len + in_region as usize
    }

    /// Starts the load that a search will need, so that several searches' cache misses overlap.
    #[inline]
    pub(super) fn warm(&self, ngram: Ngram) {
        if let Some(bucket) = self.buckets.get(self.home(ngram)) {
            prefetch(&bucket.tags);
        }
    }

    #[inline(always)]
    pub(super) fn probe(&self, ngram: Ngram, is_it: impl Fn(usize) -> bool) -> Probe {
        let (mut bucket, tag) = (self.home(ngram), u64::from(ngram.hash as u8 | 0x80));
        loop {
            let Bucket { tags, places } = &self.buckets[bucket];
            let differences = tags ^ (tag * EACH_BYTE);
            // A borrow can mark a slot that differs, but never an empty one.
            let mut alike = differences.wrapping_sub(EACH_BYTE) & !differences & HIGH_BITS;
            while alike != 0 {
                let slot = alike.trailing_zeros() as usize / 8;
                let [low, middle, high] = places[slot];
                let place = u32::from_le_bytes([low, middle, high, 0]) as usize;
                if is_it(place) {
                    return Probe {
                        bucket,
                        slot,
                        tag,
                        place: Some(place),
                    };
                }
                alike &= alike - 1;
            }
            let empty = !tags & HIGH_BITS;
            if empty != 0 {
                let slot = empty.trailing_zeros() as usize / 8;
                return Probe {
                    bucket,
                    slot,
                    tag,
                    place: None,
                };
            }
            bucket += 1;
            if bucket == (ngram.level() + 1) * self.region_len {
                bucket -= self.region_len;
            }
        }
    }

    #[inline]
    pub(super) fn insert(&mut self, probe: Probe, place: usize) {
        let bucket = &mut self.buckets[probe.bucket];
        let [low, middle, high, _] = (place as u32).to_le_bytes();
        bucket.tags |= probe.tag << (8 * probe.slot);
        bucket.places[probe.slot] = [low, middle, high];
    }

    /// The entry is the last that its region gained.
    pub(super) fn remove(&mut self, probe: Probe) {
        self.buckets[probe.bucket].tags &= !(0xff << (8 * probe.slot));
    }
}
