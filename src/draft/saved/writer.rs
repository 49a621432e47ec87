//! Counts text, adds that to earlier counts, and lays the sum out as a saved memory.

use twox_hash::XxHash64;

use super::counts::Counts;
use super::header::{DIRECTORY_BITS, HEADER_BYTES, Header};
use super::record::{Counted, KEY_SHIFT, MAX_ORDER, MAX_SUCCESSORS, MAX_TOTAL};
use crate::draft::keys::keys_of;
use crate::memory::TryGrow;
use crate::{Result, TokenId, Vocab};

/// Room for the header and the smallest directory, and some to spare.
pub const MIN_SAVED_BYTES: usize = 4096;

/// The directory has an entry for about this many bytes of records: a cache line or two.
const BYTES_PER_BUCKET: usize = 64;

pub struct Tally<'a> {
    earlier: Option<Counts<'a>>,
    header: Header,
    /// A context's key in the high bits, and a token that followed it in the low ones. Sorted.
    pairs: Vec<u64>,
}

impl<'a> Tally<'a> {
    /// `text` has a negative id between its sequences.
    pub fn new(
        earlier: Option<Counts<'a>>,
        text: &[TokenId],
        vocab: Option<&Vocab>,
    ) -> Result<Self> {
        let mut header = earlier.map_or(Header::default(), |counts| *counts.header);
        let mut pairs = Vec::new();
        pairs.try_reset(MAX_ORDER * text.len())?;
        for (place, &token) in text.iter().enumerate().filter(|(_, token)| **token >= 0) {
            let keys = keys_of(&text[..place]).take(MAX_ORDER);
            pairs.extend(keys.map(|key| key >> KEY_SHIFT << KEY_SHIFT | token as u64));
            header.n_tokens = header.n_tokens.saturating_add(1);
            header.n_ids = header.n_ids.max(token as u32 + 1);
        }
        vocab.map_or(Ok(()), |vocab| header.bind(vocab))?;
        pairs.sort_unstable();
        Ok(Self {
            earlier,
            header,
            pairs,
        })
    }

    /// Visits every context, in the order of their keys.
    fn for_each(&self, visit: &mut dyn FnMut(&Counted) -> Result<()>) -> Result<()> {
        let mut old = self
            .earlier
            .into_iter()
            .flat_map(Counts::records)
            .peekable();
        let mut new = (self.pairs.chunk_by(|a, b| (a ^ b) >> KEY_SHIFT == 0))
            .map(|pairs| (pairs[0] >> KEY_SHIFT, pairs))
            .peekable();
        loop {
            let keys = [old.peek().map(|one| one.0), new.peek().map(|one| one.0)];
            let Some(key) = keys.into_iter().flatten().min() else {
                return Ok(());
            };
            let earlier = old.next_if(|one| one.0 == key).unwrap_or_default().1;
            let pairs = new.next_if(|one| one.0 == key).unwrap_or_default().1;

            let mut counted = Counted::new(key, earlier.total + pairs.len() as u32);
            // To the nearest part, a few new tokens at each save would never move a large count.
            if earlier.total > 0 && !pairs.is_empty() {
                let salt = XxHash64::oneshot(key, &self.header.n_tokens.to_le_bytes());
                counted.rounding = (f32::from(salt as u8) + 0.5) / 256.0;
            }
            let mut known = [(0, 0.0); MAX_SUCCESSORS];
            let known = &mut known[..earlier.iter().len()];
            (known.iter_mut().zip(earlier.iter())).for_each(|(slot, entry)| *slot = entry);
            for run in pairs.chunk_by(u64::eq) {
                let token = (run[0] % (1 << KEY_SHIFT)) as TokenId;
                match known.iter_mut().find(|entry| entry.0 == token) {
                    Some(entry) => entry.1 += run.len() as f32,
                    None => counted.offer(token, run.len() as f32),
                }
            }
            (known.iter()).for_each(|&(token, count)| counted.offer(token, count));
            if counted.n_bytes() > 0 {
                visit(&counted)?;
            }
        }
    }

    /// The rarest contexts are left out, as far as it takes to keep to `max_bytes`.
    pub fn to_bytes(&self, max_bytes: usize) -> Result<Vec<u8>> {
        let mut bytes_by_total = Vec::new();
        bytes_by_total.try_resize(MAX_TOTAL as usize + 1, 0)?;
        self.for_each(&mut |counted| {
            bytes_by_total[counted.total.min(MAX_TOTAL) as usize] += counted.n_bytes();
            Ok(())
        })?;
        let all_bytes: usize = bytes_by_total.iter().sum();
        let n_buckets = (all_bytes.min(max_bytes) / BYTES_PER_BUCKET).next_power_of_two();
        let header = Header {
            directory_bits: n_buckets.ilog2().max(*DIRECTORY_BITS.start()),
            ..self.header
        };
        let (records_start, mut n_started) = (header.records_start(), 0);
        // From here on, it is the room that the contexts of each total may take.
        let mut room = max_bytes - records_start;
        for n_bytes in bytes_by_total.iter_mut().rev() {
            *n_bytes = room.min(*n_bytes);
            room -= *n_bytes;
        }

        let mut bytes = Vec::new();
        bytes.try_reset(max_bytes - room)?;
        bytes.resize(records_start, 0);
        let mut start_buckets = |bytes: &mut [u8], last: usize| {
            let offset = (bytes.len() - records_start) as u32;
            bytes[HEADER_BYTES..].as_chunks_mut().0[n_started..=last].fill(offset.to_le_bytes());
            n_started = last + 1;
        };
        self.for_each(&mut |counted| {
            let room = &mut bytes_by_total[counted.total.min(MAX_TOTAL) as usize];
            if let Some(left) = room.checked_sub(counted.n_bytes()) {
                *room = left;
                let bucket = counted.key << KEY_SHIFT >> (64 - header.directory_bits);
                start_buckets(&mut bytes, bucket as usize);
                counted.write(&mut bytes)?;
            }
            Ok(())
        })?;
        start_buckets(&mut bytes, 1 << header.directory_bits);
        header.write(&mut bytes);
        Ok(bytes)
    }
}
