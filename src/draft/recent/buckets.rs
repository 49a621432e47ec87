//! A hash table that keeps the latest few positions for each hash, and hands back what it drops.
//!
//! It grows by one bucket at a time, which takes half of an older one's entries (Litwin's linear
//! hashing), so it is never rebuilt. Nor does anything have to be removed: an entry for text that
//! has gone is the oldest, and so the next to be dropped.

use crate::memory::{TryGrow, try_page};
use crate::simd::prefetch;

/// Only an n-gram's latest occurrences count. That bounds the time and follows changes of subject.
pub const N_SEEN: usize = 8;

const N_SLOTS: usize = 16;

/// With 2.75 slots for each token of a page of text, few buckets overflow.
pub(super) const BUCKETS_PER_PAGE: usize = 352;

/// The low bits of a hash, which choose no bucket. They are never all 0, as in an empty slot.
pub(super) const N_LABEL_BITS: u32 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) hash: u32,
    /// Its low bits.
    pub(super) position: u32,
}

/// The latest first.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Bucket {
    hashes: [u32; N_SLOTS],
    positions: [u32; N_SLOTS],
}

impl Bucket {
    /// A bit for each slot that has the hash.
    #[inline]
    fn slots_of(&self, hash: u32) -> u32 {
        let bit = |slot: usize| u32::from(self.hashes[slot] == hash) << slot;
        (0..N_SLOTS).fold(0, |slots, slot| slots | bit(slot))
    }
}

#[derive(Debug, Default)]
pub(super) struct Buckets {
    pages: Vec<Box<[Bucket; BUCKETS_PER_PAGE]>>,
    len: usize,
}

impl Buckets {
    /// With its share of the list of pages.
    pub(super) const PAGE_BYTES: usize = BUCKETS_PER_PAGE * size_of::<Bucket>() + 32;

    pub(super) fn n_pages(&self) -> usize {
        self.pages.len()
    }

    pub(super) fn clear(&mut self) {
        self.len = 0;
    }

    /// Without the memory it stays as it is, and drops more.
    pub(super) fn grow_to(&mut self, len: usize) {
        while self.len < len {
            let new = self.len;
            if new == self.pages.len() * BUCKETS_PER_PAGE {
                let page = try_page(Bucket::default());
                if page.and_then(|page| self.pages.try_push(page)).is_err() {
                    return;
                }
            }
            self.len += 1;
            *self.at_mut(new) = Bucket::default();
            if let Some(bit) = new.checked_ilog2() {
                self.split(new - (1 << bit), new, bit);
            }
        }
    }

    fn split(&mut self, old: usize, new: usize, bit: u32) {
        let (whole, mut halves, mut lens) = (*self.at(old), [Bucket::default(); 2], [0; 2]);
        for (hash, position) in whole.hashes.into_iter().zip(whole.positions) {
            let side = (hash >> (N_LABEL_BITS + bit) & 1) as usize;
            (halves[side].hashes[lens[side]]) = hash;
            (halves[side].positions[lens[side]]) = position;
            lens[side] += 1;
        }
        [*self.at_mut(old), *self.at_mut(new)] = halves;
    }

    #[inline]
    fn at(&self, index: usize) -> &Bucket {
        &self.pages[index / BUCKETS_PER_PAGE][index % BUCKETS_PER_PAGE]
    }

    #[inline]
    fn at_mut(&mut self, index: usize) -> &mut Bucket {
        &mut self.pages[index / BUCKETS_PER_PAGE][index % BUCKETS_PER_PAGE]
    }

    #[inline]
    fn home(&self, hash: u32) -> Option<usize> {
        let half = 1 << self.len.checked_ilog2()?;
        let index = (hash >> N_LABEL_BITS) as usize % (2 * half);
        Some(index - if index < self.len { 0 } else { half })
    }

    /// Starts the loads that a search will need, so that several searches' cache misses overlap.
    #[inline]
    pub(super) fn prefetch(&self, hash: u32) {
        if let Some(home) = self.home(hash) {
            prefetch(&self.at(home).hashes[0]);
            prefetch(&self.at(home).positions[0]);
        }
    }

    /// The latest first.
    #[inline]
    pub(super) fn for_each_position(&self, hash: u32, mut visit: impl FnMut(u32)) {
        if let Some(bucket) = self.home(hash).map(|home| self.at(home)) {
            let mut slots = bucket.slots_of(hash);
            while slots != 0 {
                visit(bucket.positions[slots.trailing_zeros() as usize % N_SLOTS]);
                slots &= slots - 1;
            }
        }
    }

    /// Returns the entry that made room: the hash's oldest if it has `N_SEEN`, or else the bucket's.
    #[inline]
    pub(super) fn insert(&mut self, entry: Entry) -> Option<Entry> {
        let bucket = self.at_mut(self.home(entry.hash)?);
        let slots = bucket.slots_of(entry.hash);
        let last = match slots.count_ones() as usize >= N_SEEN {
            true => slots.ilog2() as usize,
            false => N_SLOTS - 1,
        };
        let push_front = |values: &mut [u32; N_SLOTS], value| {
            let old = *values;
            values[0] = value;
            for slot in 1..N_SLOTS {
                values[slot] = if slot <= last {
                    old[slot - 1]
                } else {
                    old[slot]
                };
            }
            old[last]
        };
        let hash = push_front(&mut bucket.hashes, entry.hash);
        let position = push_front(&mut bucket.positions, entry.position);
        (hash != 0).then_some(Entry { hash, position })
    }
}
