//! An index with one entry for each position, however many lengths of n-gram it is found by.
//!
//! A position is filed under the one token before it. When that token has come `N_SEEN` times
//! since, it is filed under the two before it, then three, and so on. So the latest occurrences of
//! any n-gram are among those filed under it and under its shorter ends.

use super::buckets::{BUCKETS_PER_PAGE, Buckets, Entry, N_LABEL_BITS, N_SEEN};
use super::ring::{MAX_MATCH, Ring, TOKENS_PER_PAGE};
use crate::draft::keys::{Keys, MAX_KEYED, keys_of};
use crate::simd::prefetch;
use crate::{MEDIA_TOKEN, Result, TokenId};

/// The lengths of suffix whose successors are counted. A length's place here is its level.
pub const LENGTHS: [usize; 5] = [1, 2, 3, 5, MAX_KEYED];
pub const N_LEVELS: usize = LENGTHS.len();

/// An entry has 32 bits of a position, which have to tell held text from evicted text.
const MAX_PAGES: usize = (1 << 28) / TOKENS_PER_PAGE;

/// Positions that are filed together, so that their cache misses overlap.
const BATCH: usize = 32;

#[derive(Debug)]
pub struct Recent {
    text: Ring,
    buckets: Buckets,
    /// The position where the text that is still to be indexed starts.
    n_indexed: usize,
    max_pages: usize,
}

impl Recent {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            text: Ring::default(),
            buckets: Buckets::default(),
            n_indexed: 0,
            max_pages: MAX_PAGES.min(max_bytes / (Ring::PAGE_BYTES + Buckets::PAGE_BYTES)),
        }
    }

    #[inline]
    pub fn text(&self) -> &Ring {
        &self.text
    }

    pub fn n_bytes(&self) -> usize {
        self.text.n_pages() * Ring::PAGE_BYTES + self.buckets.n_pages() * Buckets::PAGE_BYTES
    }

    /// It keeps its pages, since to free them would take long.
    pub fn clear(&mut self) {
        self.text.clear();
        self.buckets.clear();
        self.n_indexed = 0;
    }

    /// Adds a sequence and a boundary. It cannot be found until `index` has got to it.
    pub fn append(&mut self, tokens: &[TokenId]) -> Result<()> {
        self.text.reserve(tokens.len() + 1, self.max_pages)?;
        self.text.extend(tokens);
        self.text.extend(&[MEDIA_TOKEN]);
        self.n_indexed = self.n_indexed.max(self.text.held().start);
        Ok(())
    }

    /// Indexes up to `n_tokens` more, and returns how many are left.
    pub fn index(&mut self, n_tokens: usize) -> usize {
        let held = self.text.held();
        let end = held.end.min(self.n_indexed + n_tokens);
        let n_buckets = (end - held.start) as u64 * BUCKETS_PER_PAGE as u64;
        (self.buckets).grow_to(n_buckets.div_ceil(TOKENS_PER_PAGE as u64) as usize);
        for start in (self.n_indexed..end).step_by(BATCH) {
            self.file(start, BATCH.min(end - start));
        }
        self.n_indexed = end;
        held.end - end
    }

    /// Each round files some entries, and leaves those that made room for the next.
    fn file(&mut self, start: usize, mut n_entries: usize) {
        let mut entries: [Entry; BATCH] = std::array::from_fn(|i| Entry {
            hash: 0,
            position: (start + i) as u32,
        });
        while n_entries > 0 {
            let mut n_hashed = 0;
            for i in 0..n_entries {
                if let Some(entry) = self.at_next_level(entries[i]) {
                    self.buckets.prefetch(entry.hash);
                    (entries[n_hashed], n_hashed) = (entry, n_hashed + 1);
                }
            }
            n_entries = 0;
            for i in 0..n_hashed {
                if let Some(dropped) = self.buckets.insert(entries[i]) {
                    self.fetch(dropped.position);
                    (entries[n_entries], n_entries) = (dropped, n_entries + 1);
                }
            }
        }
    }

    #[inline]
    fn at_next_level(&self, Entry { hash, position }: Entry) -> Option<Entry> {
        let level = (hash % (1 << N_LABEL_BITS)) as usize;
        let text = self.text.through(self.widen(position))?;
        let key = keys_of(&text[..MAX_MATCH]).nth(LENGTHS.get(level)? - 1)?;
        let hash = hash_of(key, level);
        Some(Entry { hash, position })
    }

    #[inline]
    fn widen(&self, position: u32) -> usize {
        let end = self.text.held().end;
        end.wrapping_sub((end as u32).wrapping_sub(position) as usize)
    }

    #[inline]
    fn fetch(&self, position: u32) -> Option<(usize, &[TokenId; MAX_MATCH + 1])> {
        let position = self.widen(position);
        let text = self.text.through(position)?;
        prefetch(&text[MAX_MATCH - MAX_KEYED]);
        prefetch(&text[MAX_MATCH]);
        Some((position, text))
    }

    #[inline]
    pub fn prefetch(&self, keys: &Keys) {
        hashes(keys).for_each(|hash| self.buckets.prefetch(hash));
    }

    /// Visits positions that follow the context's last token, with their token and how many before
    /// it match, up to `MAX_KEYED`. For each level, the first that match so far are the latest.
    #[inline]
    pub fn for_each_match(
        &self,
        context: &[TokenId],
        keys: &Keys,
        mut visit: impl FnMut(usize, TokenId, usize),
    ) {
        const WIDTH: usize = MAX_KEYED.next_multiple_of(4);
        let (mut found, mut n_found) = ([(0, &[0; MAX_MATCH + 1]); N_LEVELS * N_SEEN], 0);
        for hash in hashes(keys) {
            self.buckets.for_each_position(hash, |position| {
                if let Some(held) = self.fetch(position) {
                    (found[n_found], n_found) = (held, n_found + 1);
                }
            });
        }
        // Where the context has no keys, it ends with what no text has.
        let (mut end, len) = ([MEDIA_TOKEN - 1; WIDTH], keys.all().len());
        end[WIDTH - len..].copy_from_slice(&context[context.len() - len..]);
        for &(position, text) in &found[..n_found] {
            let differs = |i: usize| u32::from(text[MAX_MATCH - WIDTH + i] != end[i]) << i;
            let differences = (0..WIDTH).fold(1, |bits, i| bits | differs(i));
            visit(
                position,
                text[MAX_MATCH],
                WIDTH - 1 - differences.ilog2() as usize,
            );
        }
    }
}

/// Its label is the level that the entry goes to next.
#[inline]
fn hash_of(key: u64, level: usize) -> u32 {
    ((key >> (32 + N_LABEL_BITS)) << N_LABEL_BITS) as u32 + level as u32 + 1
}

#[inline]
fn hashes(keys: &Keys) -> impl Iterator<Item = u32> {
    (0..N_LEVELS).map_while(|level| Some(hash_of(*keys.all().get(LENGTHS[level] - 1)?, level)))
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use crate::draft::index::common_end;

    /// The positions, latest first, that a scan of the held text finds for each level.
    fn scanned(text: &[TokenId], start: usize, context: &[TokenId]) -> [Vec<usize>; N_LEVELS] {
        LENGTHS.map(|n| {
            let matches = |&position: &usize| common_end(&text[..position], context, n) == n;
            let latest_first = (start..text.len()).rev();
            latest_first.filter(matches).take(N_SEEN).collect()
        })
    }

    fn searched(recent: &Recent, text: &[TokenId], context: &[TokenId]) -> [Vec<usize>; N_LEVELS] {
        let mut found = [const { Vec::new() }; N_LEVELS];
        recent.for_each_match(context, &Keys::of(context), |position, next, len| {
            assert_eq!(next, text[position]);
            assert_eq!(len, common_end(&text[..position], context, MAX_KEYED));
            for (positions, n) in found.iter_mut().zip(LENGTHS) {
                if n <= len && positions.len() < N_SEEN {
                    assert!(!positions.contains(&position));
                    positions.push(position);
                }
            }
        });
        found
    }

    #[test]
    fn it_finds_nearly_all_that_a_scan_does_and_nothing_else_while_it_grows_and_evicts() {
        let rng = &mut SmallRng::seed_from_u64(1);
        let (mut recent, mut text) = (Recent::new(300_000), Vec::new());
        let (mut n_expected, mut n_found) = (0, 0);
        for round in 0..400 {
            if round == 300 {
                recent.clear();
                text.clear();
            }
            // Words of Zipf's frequencies, and a passage from earlier.
            let start = text.len();
            let len = rng.random_range(20..if round % 97 == 96 { 15_000 } else { 200 });
            text.extend((0..len).map(|_| 3000f64.powf(rng.random()) as TokenId));
            let earlier = rng.random_range(0..=text.len() - 20);
            text.extend_from_within(earlier..earlier + 20);
            recent.append(&text[start..]).unwrap();
            text.push(MEDIA_TOKEN);
            while recent.index(rng.random_range(1..100)) > 0 {}

            let held = recent.text().held();
            assert!(held.end == text.len() && recent.n_bytes() <= 300_000);
            let context = &text[..rng.random_range(held.clone())];
            let found = searched(&recent, &text, context);
            for (found, expected) in found.iter().zip(scanned(&text, held.start, context)) {
                assert!(found.iter().all(|position| held.contains(position)));
                n_expected += expected.len();
                n_found += expected.iter().filter(|one| found.contains(one)).count();
            }
        }
        assert!(
            n_found > 3000 && n_found * 100 > n_expected * 95,
            "{n_found} of {n_expected}"
        );
    }
}
