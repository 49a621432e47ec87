//! Finds stop strings in a reply, and how much of its end could still become one.
//!
//! A stop string may be in the text, or in the *spelling*: the text with the names of its hidden
//! tokens. There it has to take in a name whole or not at all, or a stop such as "|" would match
//! what nobody sees.

use std::collections::VecDeque;
use std::ops::Range;

use super::patterns::{Patterns, State};
use crate::Result;

/// A stop string that the reply has just completed.
pub(super) struct Found {
    pub(super) index: usize,
    /// The part of it that is in the text.
    pub(super) text: Range<usize>,
    len: usize,
}

#[derive(Clone, Debug)]
struct Hidden {
    spelling: Range<usize>,
    /// The length of the text before it.
    n_text: usize,
}

#[derive(Debug, Default)]
pub(super) struct StopSearch {
    in_text: State,
    in_spelling: State,
    /// The bytes read of each.
    n_text: usize,
    n_spelled: usize,
    /// The hidden tokens that a match can still reach back to.
    hidden: VecDeque<Hidden>,
}

impl StopSearch {
    /// It never allocates again, if a match can take in no more than `n_hidden` tokens.
    pub(super) fn new(n_hidden: usize) -> Result<Self> {
        let mut search = Self::default();
        search.hidden.try_reserve_exact(n_hidden)?;
        Ok(search)
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        let mut hidden = Self::new(self.hidden.capacity())?.hidden;
        hidden.extend(self.hidden.iter().cloned());
        Ok(Self { hidden, ..*self })
    }

    pub(super) fn clear(&mut self) {
        self.hidden.clear();
        *self = Self {
            hidden: std::mem::take(&mut self.hidden),
            ..Self::default()
        };
    }

    /// Reads new text, up to the first stop string to end if it `may_stop`. Of those that end
    /// together, the longest wins.
    pub(super) fn read(&mut self, stops: &Patterns, text: &str, may_stop: bool) -> Option<Found> {
        if stops.is_empty() {
            return None;
        }
        for byte in text.bytes() {
            self.in_text = stops.advance(self.in_text, byte);
            self.in_spelling = stops.advance(self.in_spelling, byte);
            (self.n_text, self.n_spelled) = (self.n_text + 1, self.n_spelled + 1);
            if may_stop {
                let all = self.found_in_text(stops).into_iter();
                let all = all.chain(self.found_in_spelling(stops));
                if let Some(found) = all.max_by_key(|found| found.len) {
                    return Some(found);
                }
            }
        }
        self.settle(stops);
        None
    }

    /// Reads the name of a token that adds no text.
    pub(super) fn skip(&mut self, stops: &Patterns, name: &[u8], may_stop: bool) -> Option<Found> {
        if stops.is_empty() || name.is_empty() {
            return None;
        }
        let advance = |state, &byte| stops.advance(state, byte);
        self.in_spelling = name.iter().fold(self.in_spelling, advance);
        self.hidden.push_back(Hidden {
            spelling: self.n_spelled..self.n_spelled + name.len(),
            n_text: self.n_text,
        });
        self.n_spelled += name.len();
        let found = self.found_in_spelling(stops).filter(|_| may_stop);
        self.settle(stops);
        found
    }

    /// How many of the text's last bytes may be part of a stop string.
    pub(super) fn n_held(&self, stops: &Patterns) -> usize {
        if stops.is_empty() {
            return 0;
        }
        let (start, _) = self.place_in_text(stops.len(self.in_spelling));
        stops.len(self.in_text).max(self.n_text - start)
    }

    /// Lets go of what can no longer become part of a match.
    fn settle(&mut self, stops: &Patterns) {
        self.in_text = stops.still_open(self.in_text);
        self.in_spelling = stops.still_open(self.in_spelling);
        let n_passed = self.n_hidden_before(self.n_spelled - stops.len(self.in_spelling));
        self.hidden.drain(..n_passed);
    }

    fn found_in_text(&self, stops: &Patterns) -> Option<Found> {
        let (index, len) = stops.endings(self.in_text).next()?;
        let text = self.n_text - len..self.n_text;
        Some(Found { index, text, len })
    }

    fn found_in_spelling(&self, stops: &Patterns) -> Option<Found> {
        stops.endings(self.in_spelling).find_map(|(index, len)| {
            let (start, splits_a_name) = self.place_in_text(len);
            let text = start..self.n_text;
            (!splits_a_name).then_some(Found { index, text, len })
        })
    }

    /// Where the spelling's last `len` bytes start in the text, and whether that is within a name.
    fn place_in_text(&self, len: usize) -> (usize, bool) {
        let start = self.n_spelled - len;
        match self.hidden.get(self.n_hidden_before(start)) {
            Some(Hidden { spelling, n_text }) => (
                n_text - spelling.start.saturating_sub(start),
                spelling.start < start,
            ),
            None => (self.n_text - len, false),
        }
    }

    fn n_hidden_before(&self, place: usize) -> usize {
        self.hidden
            .partition_point(|hidden| hidden.spelling.end <= place)
    }
}
