//! The n-gram index: a text, and for each n-gram a chain through all its occurrences.
//!
//! An occurrence is known by its *place*: the index, among the tokens held, of the token that
//! follows it. So the text's own end is never an occurrence. The table leads to an n-gram's first
//! place, that links to the latest, and each later one links to the one before. Both ends of a
//! chain are thus one step away, and adding a token can be undone exactly.
//!
//! A *position* counts the evicted tokens too, and so is what the caller knows.

use std::ops::Range;

use super::MAX_NGRAM;
use super::firsts::{BUCKET_BYTES, ENTRIES_PER_BUCKET, Firsts, MAX_PLACES, Probe};
use super::ngram::{Lengths, Ngram};
use crate::error::ensure;
use crate::{MEDIA_TOKEN, Result, TokenId};

/// Growing means filling a new table, so the index grows by as much as this allows.
const BYTES_PER_TOKEN: usize = 96;

#[derive(Debug)]
pub(super) struct Index {
    lengths: Lengths,
    tokens: Vec<TokenId>,
    /// For each place that is indexed and each level; 0 if no n-gram of that length ends there.
    links: Vec<u32>,
    firsts: Firsts,
    n_indexed: usize,
    /// The last tokens, which are held but not to be found.
    n_hidden: usize,
    n_evicted: usize,
    capacity: usize,
    max_tokens: usize,
}

/// All the occurrences of one n-gram.
#[derive(Clone, Copy, Debug)]
pub(super) struct Chain {
    pub(super) level: usize,
    pub(super) earliest: usize,
    pub(super) latest: usize,
}

impl Index {
    pub(super) fn new(lengths: Lengths, max_bytes: usize) -> Self {
        let n_groups = max_bytes / group_bytes(&lengths);
        Self {
            lengths,
            tokens: Vec::new(),
            links: Vec::new(),
            firsts: Firsts::default(),
            n_indexed: 0,
            n_hidden: 0,
            n_evicted: 0,
            capacity: 0,
            max_tokens: (n_groups * ENTRIES_PER_BUCKET).min(MAX_PLACES),
        }
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        let (mut tokens, mut links) = (Vec::new(), Vec::new());
        tokens.try_reserve_exact(self.capacity)?;
        tokens.extend(&self.tokens);
        links.try_reserve_exact(self.capacity * self.lengths.n_levels())?;
        links.extend(&self.links);
        let firsts = self.firsts.try_clone()?;
        Ok(Self {
            tokens,
            links,
            firsts,
            ..*self
        })
    }

    pub(super) fn lengths(&self) -> &Lengths {
        &self.lengths
    }

    /// The tokens that are held.
    #[inline]
    pub(super) fn tokens(&self) -> &[TokenId] {
        &self.tokens
    }

    /// Those of them that can be found, and copied.
    pub(super) fn visible(&self) -> &[TokenId] {
        &self.tokens[..self.n_indexed]
    }

    /// The position after the last token.
    pub(super) fn end(&self) -> usize {
        self.n_evicted + self.tokens.len()
    }

    pub(super) fn n_evicted(&self) -> usize {
        self.n_evicted
    }

    pub(super) fn n_bytes(&self) -> usize {
        let n_words = self.tokens.capacity() + self.links.capacity();
        n_words * size_of::<u32>() + self.firsts.n_bytes()
    }

    #[inline]
    pub(super) fn warm(&self, ngram: Ngram) {
        self.firsts.warm(ngram);
    }

    /// The occurrences of an n-gram that `text` ends with.
    #[inline(always)]
    pub(super) fn chain(&self, text: &[TokenId], ngram: Ngram) -> Option<Chain> {
        if self.n_indexed == 0 {
            return None;
        }
        let (level, earliest) = (ngram.level(), self.probe(text, ngram).place?);
        let latest = self.links[self.link(earliest, level)] as usize;
        Some(Chain {
            level,
            earliest,
            latest,
        })
    }

    /// The occurrence before the one at `place`. It is 0 for the earliest, and for 0.
    #[inline]
    pub(super) fn before(&self, place: usize, level: usize) -> usize {
        let link = self.links[self.link(place, level)] as usize;
        if link < place { link } else { 0 }
    }

    /// The latest first.
    pub(super) fn places(&self, chain: Chain) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(chain.latest), move |&place| {
            Some(self.before(place, chain.level)).filter(|&place| place > 0)
        })
    }

    /// The position of each occurrence's first token, the latest first. `ngram` is not empty.
    pub(super) fn find<'a>(&'a self, ngram: &'a [TokenId]) -> impl Iterator<Item = usize> {
        let longest = self.lengths.ends(ngram).last();
        let chain = longest.and_then(|end| self.chain(ngram, end));
        let unindexed = longest.map_or(0, |_| self.n_indexed)..=self.tokens.len();
        let can_match = !ngram.contains(&MEDIA_TOKEN);
        let indexed = chain.into_iter().flat_map(|chain| self.places(chain));
        (unindexed.rev().chain(indexed))
            .filter(move |&place| can_match && self.tokens[..place].ends_with(ngram))
            .map(|place| self.n_evicted + place - ngram.len())
    }

    /// Makes room, after which `n_more` tokens can be added without failing.
    pub(super) fn reserve(&mut self, n_more: usize) -> Result<()> {
        let needed = self
            .tokens
            .len()
            .saturating_add(n_more)
            .min(self.max_tokens);
        if needed <= self.capacity {
            return Ok(());
        }
        let affordable = needed * ENTRIES_PER_BUCKET * BYTES_PER_TOKEN / group_bytes(&self.lengths);
        let capacity = affordable
            .clamp(needed + needed / 5, 2 * needed)
            .max(64)
            .min(self.max_tokens);
        let n_levels = self.lengths.n_levels();
        self.tokens
            .try_reserve_exact(capacity - self.tokens.len())?;
        self.links
            .try_reserve_exact(capacity * n_levels - self.links.len())?;
        self.firsts.remake(n_levels, capacity)?;
        self.capacity = capacity;
        self.for_each_ngram(0..self.n_indexed, |this, place, ngram| {
            if this.links[place * n_levels + ngram.level()] as usize >= place {
                let empty = this.firsts.probe(ngram, |_| false);
                this.firsts.insert(empty, place);
            }
        });
        Ok(())
    }

    /// Adds tokens that `reserve` made room for. Visible ones make the hidden visible too.
    pub(super) fn extend(&mut self, mut tokens: &[TokenId], are_visible: bool) {
        self.n_hidden = if are_visible {
            0
        } else {
            self.n_hidden + tokens.len()
        };
        let len = self.tokens.len() + tokens.len();
        if len > self.max_tokens {
            // The index is then built anew, so a quarter goes at once.
            let n_dropped = len - (self.max_tokens - self.max_tokens / 4);
            let n_old = n_dropped.min(self.tokens.len());
            self.unindex_from(0);
            self.tokens.drain(..n_old);
            tokens = &tokens[n_dropped - n_old..];
            self.n_evicted += n_dropped;
        }
        self.tokens.extend_from_slice(tokens);
        self.index_rest();
    }

    /// Fails unless `insert` has room for this many tokens at the position.
    pub(super) fn check_room_at(&self, position: usize, n_tokens: usize) -> Result<()> {
        let room = if self.n_evicted > position {
            0
        } else {
            self.max_tokens - self.tokens.len()
        };
        ensure!(
            n_tokens < room,
            "there are {n_tokens} tokens, but max_bytes leaves room for {}",
            room.saturating_sub(1)
        );
        Ok(())
    }

    /// Adds visible tokens and a boundary at a position that has room. It evicts nothing.
    pub(super) fn insert(&mut self, position: usize, tokens: &[TokenId]) -> Result<()> {
        self.reserve(tokens.len() + 1)?;
        let place = position - self.n_evicted;
        self.unindex_from(place);
        self.tokens.extend_from_slice(tokens);
        self.tokens.push(MEDIA_TOKEN);
        self.tokens[place..].rotate_right(tokens.len() + 1);
        self.index_rest();
        Ok(())
    }

    /// Removes a range of positions. Those after it move down.
    pub(super) fn remove(&mut self, positions: Range<usize>) {
        let first_hidden = self.end() - self.n_hidden;
        self.n_hidden -= positions
            .end
            .saturating_sub(positions.start.max(first_hidden));
        let place = |position: usize| position.saturating_sub(self.n_evicted);
        let places = place(positions.start)..place(positions.end);
        self.n_evicted -= positions.len() - places.len();
        if !places.is_empty() {
            self.unindex_from(places.start);
            self.tokens.drain(places);
            self.index_rest();
        }
    }

    #[inline]
    fn link(&self, place: usize, level: usize) -> usize {
        place * self.lengths.n_levels() + level
    }

    #[inline(always)]
    fn probe(&self, text: &[TokenId], ngram: Ngram) -> Probe {
        let wanted = &text[text.len() - ngram.len()..];
        self.firsts.probe(ngram, |place| {
            // Not `ends_with`, which calls memcmp for a token or two.
            let before = self.tokens[place - wanted.len()..place].iter();
            before.zip(wanted).all(|(a, b)| a == b)
        })
    }

    /// Hashes run some places ahead of their visits, so that the table's cache misses overlap.
    #[inline(always)]
    fn for_each_ngram(
        &mut self,
        mut places: Range<usize>,
        visit: impl Fn(&mut Self, usize, Ngram),
    ) {
        let mut waiting = [(0, Ngram::default()); MAX_NGRAM];
        while !places.is_empty() {
            let mut n_waiting = 0;
            for place in places
                .by_ref()
                .take(MAX_NGRAM / self.lengths.n_levels().max(1))
            {
                for ngram in self.lengths.ends(&self.tokens[..place]) {
                    waiting[n_waiting] = (place as u32, ngram);
                    n_waiting += 1;
                }
            }
            waiting[..n_waiting]
                .iter()
                .for_each(|&(_, ngram)| self.warm(ngram));
            for &(place, ngram) in &waiting[..n_waiting] {
                visit(self, place as usize, ngram);
            }
        }
    }

    fn index_rest(&mut self) {
        let end = self.tokens.len().saturating_sub(self.n_hidden);
        let n_levels = self.lengths.n_levels();
        self.links.resize(end * n_levels, 0);
        self.for_each_ngram(self.n_indexed..end, |this, place, ngram| {
            let found = this.probe(&this.tokens[..place], ngram);
            let link = |place| place * n_levels + ngram.level();
            this.links[link(place)] = place as u32;
            match found.place {
                Some(first) => this.links.swap(link(place), link(first)),
                None => this.firsts.insert(found, place),
            }
        });
        self.n_indexed = end;
    }

    /// It may go further back, when to start again is quicker.
    fn unindex_from(&mut self, mut start: usize) {
        if start >= self.n_indexed {
            return;
        }
        let n_levels = self.lengths.n_levels();
        if start < self.n_indexed / 2 {
            self.firsts.clear();
            (start, self.n_indexed) = (0, 0);
        }
        for place in (start..self.n_indexed).rev() {
            for ngram in self.lengths.ends(&self.tokens[..place]) {
                let found = self.probe(&self.tokens[..place], ngram);
                let link = |place| place * n_levels + ngram.level();
                match found.place {
                    Some(first) if first < place => self.links.swap(link(place), link(first)),
                    _ => self.firsts.remove(found),
                }
            }
        }
        self.links.truncate(start * n_levels);
        self.n_indexed = start;
    }
}

/// What as many tokens take as fill one bucket at each level.
fn group_bytes(lengths: &Lengths) -> usize {
    let n_words = ENTRIES_PER_BUCKET * (1 + lengths.n_levels());
    n_words * size_of::<u32>() + lengths.n_levels() * BUCKET_BYTES
}
