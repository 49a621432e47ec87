//! Banned phrases: where one began, which tokens may begin one, and the bans that came of them.

use triomphe::Arc;

use super::patterns::{Patterns, State};
use crate::context::Log;
use crate::error::failure;
use crate::memory::{TryGrow, try_arc};
use crate::{Result, TokenId};

/// Each ban costs a draw, so this bounds a step's time.
const MOST_BANS_AT_A_PLACE: usize = 256;

/// How far the search had come after a token.
#[derive(Clone, Copy, Debug, Default)]
struct Mark {
    state: State,
    /// The token that starts a character which is not complete, or else the next token.
    open_since: u32,
    n_read: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Cause {
    /// The token began a phrase that later ones completed.
    Began(TokenId),
    Completed(TokenId),
    /// No token was left, so those that only began a phrase are allowed again.
    #[default]
    DeadEnd,
}

#[derive(Clone, Copy, Debug, Default)]
struct Ban {
    index: u32,
    cause: Cause,
    /// The bans made up to this one. It counts those that went with the tokens before them.
    n_retries: usize,
}

/// Tokens are numbered from the output's first.
#[derive(Debug)]
pub(crate) struct Phrases {
    patterns: Arc<Patterns>,
    ignores_case: bool,
    most_retries: usize,
    marks: Log<Mark>,
    /// By index.
    bans: Log<Ban>,
    /// The tokens that may have been sent, and so are never taken back.
    n_final: usize,
}

/// A character's bytes as they are matched.
fn fold(character: char, ignores_case: bool, mut read: impl FnMut(u8)) {
    let mut read = |own: char| own.encode_utf8(&mut [0; 4]).bytes().for_each(&mut read);
    match character {
        _ if !ignores_case => read(character),
        // Both forms have one capital.
        'ς' => read('σ'),
        _ => character.to_lowercase().for_each(read),
    }
}

impl Phrases {
    pub(crate) fn new(phrases: &[String], ignores_case: bool, most_retries: u32) -> Result<Self> {
        let mut folded = Vec::new();
        for phrase in phrases {
            let mut bytes = Vec::new();
            // No lower case is more than half as long again.
            bytes.try_reset(2 * phrase.len())?;
            for character in phrase.chars() {
                fold(character, ignores_case, |byte| bytes.push(byte));
            }
            folded.try_push(bytes)?;
        }
        Ok(Self {
            patterns: try_arc(Patterns::new(&folded)?)?,
            ignores_case,
            most_retries: most_retries as usize,
            marks: Log::default(),
            bans: Log::default(),
            n_final: 0,
        })
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            patterns: Arc::clone(&self.patterns),
            marks: self.marks.try_clone()?,
            bans: self.bans.try_clone()?,
            ..*self
        })
    }

    #[inline(never)]
    pub(super) fn reserve(&mut self, n_tokens: usize) -> Result<()> {
        self.marks.reserve(n_tokens)?;
        self.bans.reserve(n_tokens)
    }

    /// Reads a token's text. If that completes a phrase, it gives the token where the phrase began.
    #[inline(never)]
    pub(super) fn push(&mut self, text: &str, leaves_open: bool) -> Option<usize> {
        let (mut mark, index) = (self.marks.last(), self.marks.len() as u32);
        let mut start = None;
        for character in text.chars() {
            fold(character, self.ignores_case, |byte| {
                mark.state = self.patterns.advance(mark.state, byte);
                mark.n_read += 1;
                let longest = self.patterns.endings(mark.state).next();
                start = start.or(longest.map(|(_, len)| mark.n_read - len));
            });
        }
        mark.open_since = match leaves_open {
            true if text.is_empty() => mark.open_since,
            true => index,
            false => index + 1,
        };
        self.marks.push(mark);
        if start.is_none() {
            let begun = match self.patterns.len(mark.state) {
                0 => mark.open_since as usize,
                len => self.token_at(mark.n_read - len),
            };
            self.settle(begun);
        }
        start.map(|start| self.token_at(start))
    }

    /// Takes a token that has to stand, whatever it says.
    #[inline(never)]
    pub(super) fn push_forced(&mut self) {
        self.marks.push(Mark {
            state: State::default(),
            open_since: self.marks.len() as u32 + 1,
            ..self.marks.last()
        });
        self.settle(self.marks.len());
    }

    /// The bans at the next token stay.
    pub(super) fn truncate(&mut self, n_tokens: usize) {
        self.marks.truncate(n_tokens);
        self.bans.truncate(self.n_bans_before(n_tokens + 1));
        self.n_final = self.n_final.min(n_tokens);
    }

    /// Forgets the bans at the next token, so that a rewind draws as it did the first time.
    pub(crate) fn lift_bans(&mut self) {
        self.bans.truncate(self.n_bans_before(self.marks.len()));
    }

    /// Bans the token where a phrase `began`, or else the first after it that can still be taken
    /// back, and gives its index.
    pub(crate) fn ban(&mut self, began: usize, output: &[TokenId]) -> Result<usize> {
        let n_bans_at = |index| self.causes_at(index).len();
        let last = output.len() - 1;
        let mut index = began.max(self.n_final);
        while index < last && self.is_dead_end(index) {
            index += 1;
        }
        // Not from `index`, which a rewind can change by making more tokens final.
        let n_earlier = self.bans.after(self.n_bans_before(began)).n_retries;
        if self.n_retries() - n_earlier >= self.most_retries
            || n_bans_at(index) >= MOST_BANS_AT_A_PLACE
        {
            index = last;
        }
        if n_bans_at(index) >= MOST_BANS_AT_A_PLACE {
            return Err(failure!(
                AllMasked,
                "{MOST_BANS_AT_A_PLACE} tokens in turn made a banned phrase at one place"
            ));
        }
        let cause = if index < last {
            Cause::Began
        } else {
            Cause::Completed
        };
        self.add_ban(index, cause(output[index]));
        Ok(index)
    }

    /// Where no token is left, as when a grammar allows only the start of a phrase, this lets the
    /// phrase begin, to be turned aside later. It tells whether that allows any token again.
    pub(crate) fn give_way(&mut self) -> Result<bool> {
        let index = self.marks.len();
        let helps = !self.is_dead_end(index)
            && self
                .causes_at(index)
                .any(|own| matches!(own, Cause::Began(_)));
        if helps {
            self.bans.reserve(1)?;
            self.add_ban(index, Cause::DeadEnd);
        }
        Ok(helps)
    }

    /// The tokens that may not come next.
    pub(crate) fn banned(&self) -> impl Iterator<Item = TokenId> {
        let is_dead_end = self.is_dead_end(self.marks.len());
        self.causes_at(self.marks.len())
            .filter_map(move |cause| match cause {
                Cause::Began(token) => (!is_dead_end).then_some(token),
                Cause::Completed(token) => Some(token),
                Cause::DeadEnd => None,
            })
    }

    pub(crate) fn n_retries(&self) -> usize {
        self.bans.last().n_retries
    }

    /// Makes the first tokens final.
    pub(crate) fn settle(&mut self, n_tokens: usize) {
        self.n_final = self.n_final.max(n_tokens);
    }

    pub(super) fn n_final(&self) -> usize {
        self.n_final
    }

    fn add_ban(&mut self, index: usize, cause: Cause) {
        let n_retries = self.n_retries() + 1;
        self.bans.truncate(self.n_bans_before(index + 1));
        self.bans.push(Ban {
            index: index as u32,
            cause,
            n_retries,
        });
    }

    fn causes_at(&self, index: usize) -> impl ExactSizeIterator<Item = Cause> {
        let places = self.n_bans_before(index)..self.n_bans_before(index + 1);
        places.map(|place| self.bans[place].cause)
    }

    fn is_dead_end(&self, index: usize) -> bool {
        self.causes_at(index).any(|cause| cause == Cause::DeadEnd)
    }

    fn n_bans_before(&self, index: usize) -> usize {
        self.bans
            .partition_point(|ban| (ban.index as usize) < index)
    }

    /// The token that holds the first byte of the character which starts at a byte read.
    fn token_at(&self, place: usize) -> usize {
        let token = self.marks.partition_point(|mark| mark.n_read <= place);
        match self.marks.after(token) {
            before if before.n_read == place => before.open_since as usize,
            _ => token,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phrase_is_traced_to_its_first_token_and_that_is_held_back() {
        let mut phrases = Phrases::new(&["Delve".into()], true, 16).unwrap();
        phrases.reserve(4).unwrap();
        for text in ["We", " D", "EL"] {
            assert_eq!(phrases.push(text, false), None);
            assert_eq!(phrases.n_final(), 1);
        }
        assert_eq!(phrases.push("ve in", false), Some(1));
        assert_eq!(phrases.ban(1, &[10, 11, 12, 13]), Ok(1));
        phrases.truncate(1);
        assert_eq!(phrases.banned().collect::<Vec<_>>(), [11]);
    }
}
