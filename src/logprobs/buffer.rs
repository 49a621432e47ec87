//! The flat buffer: its arrays, and the operations on whole positions.

use std::ops::{Bound, Range, RangeBounds};

use super::offsets::OffsetCache;
use super::own_bytes::OwnBytes;
use super::position::Position;
use super::stats::{RunningStats, Stats};
use crate::error::{ensure, invalid};
use crate::memory::{TryGrow, try_to_vec};
use crate::os::hot;
use crate::{Entry, Result, Scale, TokenId};

/// The most entries, and the most positions, that a buffer may hold.
pub const MAX_ENTRIES: usize = i32::MAX as usize;

/// The logprobs of a run of tokens, at 12 bytes an entry and 16 a position.
///
/// Positions are added at the end and never change.
///
/// ```
/// use logitkit::{Logprobs, Query, Row};
///
/// let mut logprobs = Logprobs::new();
/// logprobs.record(&Row::from(&[2.0, 1.0, 0.0, -1.0]), &[3], &Query::top(2), None)?;
/// let last = logprobs.get(-1)?;
/// assert_eq!((last.ids, last.n_listed), (&[0, 1, 3][..], 2));
/// # Ok::<(), logitkit::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Logprobs {
    scale: Scale,
    offsets: Vec<u32>,
    tokens: Vec<TokenId>,
    n_listed: Vec<u32>,
    chosen_indices: Vec<i32>,
    ids: Vec<TokenId>,
    logprobs: Vec<f32>,
    ranks: Vec<u32>,
    own_bytes: OwnBytes,
    stats: RunningStats,
    pub(super) offset_cache: OffsetCache,
}

/// A buffer's arrays. Position p owns the entries `offsets[p]..offsets[p + 1]`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Arrays<'a> {
    /// Per position, and one more.
    pub offsets: &'a [u32],
    /// Per position: the chosen token.
    pub tokens: &'a [TokenId],
    /// Per position: how many of its entries are alternatives.
    pub n_listed: &'a [u32],
    /// Per position: which of its entries is the chosen token's, or -1 if it is empty.
    pub chosen_indices: &'a [i32],
    /// Per entry.
    pub ids: &'a [TokenId],
    /// Per entry.
    pub logprobs: &'a [f32],
    /// Per entry; 0 where it is not known.
    pub ranks: &'a [u32],
}

impl Default for Logprobs {
    fn default() -> Self {
        Self::new()
    }
}

impl Logprobs {
    /// An empty buffer of logprobs, as a sampled reply starts.
    pub fn new() -> Self {
        Self::with_scale(Scale::Logprob).expect("there is memory for an empty buffer")
    }

    /// An empty buffer of logprobs or of logits. JSON derives probabilities from logprobs.
    pub fn with_scale(scale: Scale) -> Result<Self> {
        ensure!(
            scale != Scale::Probability,
            "a buffer holds logprobs or logits, not probabilities"
        );
        Ok(Self {
            scale,
            offsets: try_to_vec(&[0])?,
            tokens: Vec::new(),
            n_listed: Vec::new(),
            chosen_indices: Vec::new(),
            ids: Vec::new(),
            logprobs: Vec::new(),
            ranks: Vec::new(),
            own_bytes: OwnBytes::default(),
            stats: RunningStats::default(),
            offset_cache: OffsetCache::default(),
        })
    }

    /// A buffer as a prompt starts: with the empty position of a token that nothing predicts.
    pub fn for_prompt(scale: Scale, first_token: TokenId) -> Result<Self> {
        let mut buffer = Self::with_scale(scale)?;
        buffer.append_empty(first_token, None)?;
        Ok(buffer)
    }

    /// Whether the values are logprobs or logits.
    pub fn scale(&self) -> Scale {
        self.scale
    }

    /// The number of positions.
    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// Whether there are no positions.
    pub fn is_empty(&self) -> bool {
        self.tokens.is_empty()
    }

    /// Totals, kept up to date as positions are added.
    pub fn stats(&self) -> Stats {
        self.stats.latest
    }

    /// The arrays themselves.
    pub fn arrays(&self) -> Arrays<'_> {
        Arrays {
            offsets: &self.offsets,
            tokens: &self.tokens,
            n_listed: &self.n_listed,
            chosen_indices: &self.chosen_indices,
            ids: &self.ids,
            logprobs: &self.logprobs,
            ranks: &self.ranks,
        }
    }

    /// One position. A negative index counts from the end.
    pub fn get(&self, index: isize) -> Result<Position<'_>> {
        let len = self.len() as isize;
        ensure!(
            (-len..len).contains(&index),
            "index {index} is outside the {len} positions"
        );
        Ok(self.position(index.rem_euclid(len) as usize))
    }

    /// Every position in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Position<'_>> {
        (0..self.len()).map(|index| self.position(index))
    }

    hot!(
        "record",
        /// Makes room for this many more positions and entries, so that adding them allocates nothing.
        pub fn reserve(&mut self, n_positions: usize, n_entries: usize) -> Result<()> {
            self.check_room(n_positions, n_entries)?;
            self.offsets.try_grow(n_positions)?;
            self.tokens.try_grow(n_positions)?;
            self.n_listed.try_grow(n_positions)?;
            self.chosen_indices.try_grow(n_positions)?;
            self.stats.reserve(n_positions)?;
            self.ids.try_grow(n_entries)?;
            self.logprobs.try_grow(n_entries)?;
            self.ranks.try_grow(n_entries)
        }
    );

    /// Appends a range of another buffer's positions.
    pub fn extend(&mut self, other: &Self, range: impl RangeBounds<usize>) -> Result<()> {
        let range = other.check_range(range)?;
        self.check_scale(other.scale)?;
        self.reserve(range.len(), other.n_entries_in(&range))?;
        self.all_or_nothing(|this| {
            range
                .into_iter()
                .try_for_each(|i| this.copy(other.position(i)))
        })
    }

    /// Appends a range of its own positions.
    pub(crate) fn repeat(&mut self, range: Range<usize>) -> Result<()> {
        let range = self.check_range(range)?;
        self.check_room(range.len(), self.n_entries_in(&range))?;
        self.extend(&self.slice(range)?, ..)
    }

    fn n_entries_in(&self, positions: &Range<usize>) -> usize {
        (self.offsets[positions.end] - self.offsets[positions.start]) as usize
    }

    /// A copy of a range of positions.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let mut slice = Self::with_scale(self.scale)?;
        slice.extend(self, range)?;
        Ok(slice)
    }

    /// Keeps at most the first `len` positions, and all the memory.
    pub fn truncate(&mut self, len: usize) {
        let len = len.min(self.len());
        // These may hold the start of a position that was never closed.
        let n_entries = self.offsets[len] as usize;
        self.ids.truncate(n_entries);
        self.logprobs.truncate(n_entries);
        self.ranks.truncate(n_entries);
        self.own_bytes.truncate(len);
        if len == self.len() {
            return;
        }
        self.offsets.truncate(len + 1);
        self.tokens.truncate(len);
        self.n_listed.truncate(len);
        self.chosen_indices.truncate(len);
        self.offset_cache.truncate(len);
        self.stats.truncate(len);
        for position in self.stats.latest.n_positions..len {
            self.count(position);
        }
    }

    /// Removes every position, and keeps the memory.
    pub fn clear(&mut self) {
        self.truncate(0);
    }

    pub(super) fn position(&self, index: usize) -> Position<'_> {
        let entries = self.offsets[index] as usize..self.offsets[index + 1] as usize;
        Position {
            token: self.tokens[index],
            ids: &self.ids[entries.clone()],
            logprobs: &self.logprobs[entries.clone()],
            ranks: &self.ranks[entries],
            n_listed: self.n_listed[index] as usize,
            chosen_index: self.chosen_indices[index].try_into().ok(),
            index,
            own_bytes: &self.own_bytes,
        }
    }

    pub(super) fn check_range(&self, range: impl RangeBounds<usize>) -> Result<Range<usize>> {
        let len = self.len();
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => len,
        };
        ensure!(
            start <= end && end <= len,
            "[{start}, {end}) is not a range of the {len} positions"
        );
        Ok(start..end)
    }

    pub(crate) fn check_scale(&self, scale: Scale) -> Result<()> {
        let own = self.scale;
        ensure!(
            scale == own,
            "the scale is {scale:?}, but the buffer's is {own:?}"
        );
        Ok(())
    }

    pub(crate) fn check_room(&self, n_positions: usize, n_entries: usize) -> Result<()> {
        if n_positions <= MAX_ENTRIES - self.len() && n_entries <= MAX_ENTRIES - self.ids.len() {
            return Ok(());
        }
        Err(invalid!(
            "{n_positions} more positions and {n_entries} more entries pass the limit of {MAX_ENTRIES}"
        ))
    }

    /// Undoes whatever `add` added if it fails.
    pub(crate) fn all_or_nothing(
        &mut self,
        add: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let len = self.len();
        add(self).inspect_err(|_| self.truncate(len))
    }

    /// Adds an entry to the position being built. `reserve` has made room for it.
    pub(super) fn push_entry(&mut self, entry: Entry, bytes: Option<&[u8]>) -> Result<()> {
        self.push_bytes(bytes)?;
        self.ids.push(entry.id);
        self.logprobs.push(entry.logprob);
        self.ranks.push(entry.rank);
        Ok(())
    }

    /// Gives bytes to the next entry, or to the token of a position that stays empty.
    pub(super) fn push_bytes(&mut self, bytes: Option<&[u8]>) -> Result<()> {
        let (position, entry) = (self.len(), self.open_ids().len());
        bytes.map_or(Ok(()), |bytes| self.own_bytes.push(position, entry, bytes))
    }

    /// The entries of the position being built.
    pub(super) fn open_ids(&self) -> &[TokenId] {
        &self.ids[self.offsets[self.len()] as usize..]
    }

    hot!(
        "record",
        /// Ends the position being built. `token` is among its entries, unless it has none.
        pub(super) fn close_position(&mut self, token: TokenId, n_listed: usize) {
            let chosen = self.open_ids().iter().position(|&id| id == token);
            self.offsets.push(self.ids.len() as u32);
            self.tokens.push(token);
            self.n_listed.push(n_listed as u32);
            self.chosen_indices
                .push(chosen.map_or(-1, |index| index as i32));
            self.count(self.len() - 1);
        }
    );

    hot!(
        "record",
        fn count(&mut self, position: usize) {
            let (first, end) = (
                self.offsets[position] as usize,
                self.offsets[position + 1] as usize,
            );
            let chosen = usize::try_from(self.chosen_indices[position]).ok();
            self.stats.push(
                end - first,
                chosen.map(|index| self.logprobs[first + index]),
            );
        }
    );

    fn copy(&mut self, position: Position) -> Result<()> {
        if position.own_bytes.is_empty() {
            self.ids.extend_from_slice(position.ids);
            self.logprobs.extend_from_slice(position.logprobs);
            self.ranks.extend_from_slice(position.ranks);
        } else if position.ids.is_empty() {
            self.push_bytes(position.token_bytes())?;
        } else {
            for index in 0..position.ids.len() {
                self.push_entry(position.entry(index), position.bytes(index))?;
            }
        }
        self.close_position(position.token, position.n_listed);
        Ok(())
    }
}
