//! Finds stop strings in a reply, and how much of its end could still become one.
//!
//! A stop string may be in the text, or in the *spelling*: the text with the names of its hidden
//! tokens. There it has to take in a name whole or not at all, or a stop such as "|" would match
//! what nobody sees.

use std::ops::Range;

use triomphe::Arc;

use super::patterns::{Patterns, State};
use crate::Result;
use crate::context::Log;
use crate::memory::try_arc;

/// A stop string that the reply has just completed.
pub(super) struct Found {
    pub(super) index: usize,
    /// The part of it that is in the text.
    pub(super) text: Range<usize>,
    len: usize,
}

/// How far the search had come after a token.
#[derive(Clone, Copy, Debug, Default)]
struct Mark {
    in_text: State,
    in_spelling: State,
    /// The bytes read of each.
    n_text: usize,
    n_spelled: usize,
}

#[derive(Debug)]
pub(super) struct StopStrings {
    patterns: Arc<Patterns>,
    marks: Log<Mark>,
}

impl StopStrings {
    pub(super) fn new(strings: &[String]) -> Result<Self> {
        Ok(Self {
            patterns: try_arc(Patterns::new(strings)?)?,
            marks: Log::default(),
        })
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            patterns: Arc::clone(&self.patterns),
            marks: self.marks.try_clone()?,
        })
    }

    #[inline(never)]
    pub(super) fn reserve(&mut self, n_tokens: usize) -> Result<()> {
        self.marks.reserve(n_tokens)
    }

    /// Reads a hidden token's name or another's text, up to the first stop string to end if it
    /// `may_stop`. Of those that end together, the longest wins.
    #[inline(never)]
    pub(super) fn push(&mut self, name: &[u8], text: &str, may_stop: bool) -> Option<Found> {
        let (stops, mut mark) = (&*self.patterns, self.marks.last());
        let advance = |state, &byte| stops.advance(state, byte);
        mark.in_spelling = name.iter().fold(mark.in_spelling, advance);
        mark.n_spelled += name.len();
        let mut found = None;
        if may_stop && !name.is_empty() {
            found = self.found_in_spelling(mark);
        }
        for byte in text.bytes() {
            if found.is_some() {
                break;
            }
            mark.in_text = stops.advance(mark.in_text, byte);
            mark.in_spelling = stops.advance(mark.in_spelling, byte);
            (mark.n_text, mark.n_spelled) = (mark.n_text + 1, mark.n_spelled + 1);
            if may_stop {
                let all = self.found_in_text(mark).into_iter();
                let all = all.chain(self.found_in_spelling(mark));
                found = all.max_by_key(|found| found.len);
            }
        }
        mark.in_text = stops.still_open(mark.in_text);
        mark.in_spelling = stops.still_open(mark.in_spelling);
        self.marks.push(mark);
        found
    }

    pub(super) fn truncate(&mut self, n_tokens: usize) {
        self.marks.truncate(n_tokens);
    }

    /// How many of the text's last bytes may be part of a stop string.
    pub(super) fn n_held(&self) -> usize {
        let mark = self.marks.last();
        let (start, _) = self.place_in_text(mark, self.patterns.len(mark.in_spelling));
        self.patterns.len(mark.in_text).max(mark.n_text - start)
    }

    fn found_in_text(&self, mark: Mark) -> Option<Found> {
        let (index, len) = self.patterns.endings(mark.in_text).next()?;
        let text = mark.n_text - len..mark.n_text;
        Some(Found { index, text, len })
    }

    fn found_in_spelling(&self, mark: Mark) -> Option<Found> {
        let mut endings = self.patterns.endings(mark.in_spelling);
        endings.find_map(|(index, len)| {
            let (start, splits_a_name) = self.place_in_text(mark, len);
            let text = start..mark.n_text;
            (!splits_a_name).then_some(Found { index, text, len })
        })
    }

    /// Where the spelling's last `len` bytes start in the text, and whether that is within a name.
    fn place_in_text(&self, latest: Mark, len: usize) -> (usize, bool) {
        if len == 0 || latest.n_spelled == latest.n_text {
            return (latest.n_text - len, false);
        }
        let start = latest.n_spelled - len;
        let token = self.marks.partition_point(|own| own.n_spelled <= start);
        let before = self.marks.after(token);
        let after = match token < self.marks.len() {
            true => self.marks[token],
            false => latest,
        };
        let n_name = (after.n_spelled - after.n_text) - (before.n_spelled - before.n_text);
        let offset = start - before.n_spelled;
        let place = before.n_text + offset.saturating_sub(n_name);
        (place, (1..n_name).contains(&offset))
    }
}
