//! What one text knows about the next token.

use crate::TokenId;
use crate::draft::index::{Index, Lengths, Ngram, common_end};
use crate::draft::keys::Keys;
use crate::draft::recent::{LENGTHS, MAX_MATCH, N_LEVELS, N_SEEN, Recent};

pub fn lengths() -> Lengths {
    Lengths::such_that(|n| LENGTHS.contains(&n))
}

/// Within a long copy these add time and nothing else, so they are skipped.
pub(super) const N_SHORT_LEVELS: usize = 3;

/// What followed one token further back says little, and each look at it would miss the cache.
const UNIGRAM_RANGE: usize = 1 << 15;

/// Below every token, and media too.
const NOTHING: TokenId = -2;

/// Gives a text up to a place and with its token, if there is one. It may leave out all but the last
/// `MAX_MATCH` before the place.
pub(super) trait Through<'a>: Fn(usize) -> Option<&'a [TokenId]> + Copy {
    /// The token at a place, and how many of the context's last come before it.
    #[inline]
    fn match_at(self, place: usize, context: &[TokenId], limit: usize) -> (TokenId, usize) {
        match self(place)
            .filter(|_| place > 0)
            .and_then(<[_]>::split_last)
        {
            Some((&next, before)) => (next, common_end(before, context, limit)),
            None => (NOTHING, 0),
        }
    }
}

impl<'a, F: Fn(usize) -> Option<&'a [TokenId]> + Copy> Through<'a> for F {}

/// A passage that the output has been copying. It is followed through small edits, after which no
/// suffix would lead back to it for some tokens.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Passage {
    /// Of its next token, or 0.
    pub(super) place: usize,
    pub(super) next: TokenId,
    /// The match's length, halved at each edit.
    pub(super) strength: usize,
    pub(super) is_edited: bool,
}

impl Passage {
    pub(super) fn is_strong(&self) -> bool {
        !self.is_edited && self.strength >= LENGTHS[N_LEVELS - 1]
    }

    /// An edit may have added or dropped tokens, so this looks close by for the context's last.
    fn realign<'a>(&mut self, text: impl Through<'a>, context: &[TokenId]) {
        const SHIFTS: [isize; 9] = [0, -1, 1, -2, 2, -3, 3, -4, 4];
        let mut places = SHIFTS
            .iter()
            .filter_map(|&shift| self.place.checked_add_signed(shift));
        let fits = |&place: &usize| matches!(text.match_at(place, context, 1), (0.., 1));
        if let Some(place) = places.find(fits).filter(|&place| place != self.place) {
            (self.place, self.strength) = (place, MAX_MATCH.min(2 * self.strength + 1));
        }
    }

    pub(super) fn after(self, token: TokenId) -> Self {
        let is_copied = token == self.next;
        let strength = if is_copied {
            MAX_MATCH.min(self.strength + 1)
        } else {
            self.strength / 2
        };
        Self {
            place: if self.place > 0 && strength > 0 {
                self.place + 1
            } else {
                0
            },
            next: NOTHING,
            strength,
            is_edited: self.is_edited || !is_copied,
        }
    }
}

pub struct Evidence {
    /// The shorter ones were not looked up.
    pub(super) first_level: usize,
    /// Up to here, each level's suffix occurred before.
    pub(super) n_levels: usize,
    /// What followed each level's latest occurrences, the latest first, and where.
    pub(super) successors: [[TokenId; N_SEEN]; N_LEVELS],
    pub(super) places: [[usize; N_SEEN]; N_LEVELS],
    pub(super) totals: [u8; N_LEVELS],
    /// The longest match, and what followed it.
    pub(super) match_len: usize,
    pub(super) match_next: TokenId,
    pub(super) passage: Passage,
}

impl Evidence {
    /// The levels before `first_level` are not looked up.
    #[inline]
    pub(super) fn none(first_level: usize) -> Self {
        Self {
            first_level,
            n_levels: 0,
            successors: [[NOTHING; N_SEEN]; N_LEVELS],
            places: [[0; N_SEEN]; N_LEVELS],
            totals: [0; N_LEVELS],
            match_len: 0,
            match_next: NOTHING,
            passage: Passage {
                next: NOTHING,
                ..Passage::default()
            },
        }
    }

    pub(super) fn gather_own(
        &mut self,
        index: &Index,
        context: &[TokenId],
        suffixes: &[Ngram],
        passage: Passage,
    ) {
        let (longest, text) = (self.count(index, context, suffixes), index.tokens());
        self.follow(|place| text.get(..=place), context, longest, passage);
    }

    pub(super) fn gather_recent(
        &mut self,
        recent: &Recent,
        context: &[TokenId],
        keys: &Keys,
        passage: Passage,
    ) {
        let (mut longest, least) = ((0, 0), LENGTHS[self.first_level]);
        recent.for_each_match(context, keys, |place, next, len| {
            if len >= least && len > longest.0 {
                longest = (len, place);
            }
            for level in (self.first_level..N_LEVELS).take_while(|&level| LENGTHS[level] <= len) {
                let age = usize::from(self.totals[level]);
                if age < N_SEEN {
                    (self.successors[level][age], self.places[level][age]) = (next, place);
                    self.totals[level] += 1;
                }
            }
        });
        self.n_levels = LENGTHS.iter().filter(|&&len| len <= longest.0).count();
        let text = |place| recent.text().through(place).map(|text| &text[..]);
        longest.0 = text.match_at(longest.1, context, MAX_MATCH).1;
        self.follow(text, context, longest, passage);
    }

    /// Returns the length and the place of the longest suffix's latest match.
    fn count(&mut self, index: &Index, context: &[TokenId], suffixes: &[Ngram]) -> (usize, usize) {
        let (text, mut places, mut longest) = (index.tokens(), [0; N_LEVELS], (0, 0));
        for &suffix in suffixes {
            // A shorter suffix's latest occurrence is this one's too, if it matches so far back.
            if suffix.len() > longest.0 {
                let Some(chain) = index.chain(context, suffix) else {
                    break;
                };
                longest = (
                    common_end(&text[..chain.latest], context, MAX_MATCH),
                    chain.latest,
                );
            }
            places[suffix.level()] = longest.1;
            self.n_levels = suffix.level() + 1;
        }
        if self.n_levels == 0 {
            return longest;
        }
        let horizon = text.len().saturating_sub(UNIGRAM_RANGE);
        // All the chains take each step together and without branches, so their misses overlap.
        for age in 0..N_SEEN {
            for level in self.levels() {
                let place = &mut places[level];
                let next = text[*place];
                self.successors[level][age] = if *place > 0 { next } else { NOTHING };
                self.places[level][age] = *place;
                self.totals[level] += u8::from(*place > 0);
                *place = index.before(*place, level);
            }
            if places[0] < horizon {
                places[0] = 0;
            }
            if places.iter().fold(0, |any, place| any | place) == 0 {
                break;
            }
        }
        longest
    }

    fn follow<'a>(
        &mut self,
        text: impl Through<'a>,
        context: &[TokenId],
        (mut len, mut place): (usize, usize),
        mut passage: Passage,
    ) {
        let token_at = |place| text.match_at(place, context, 0).0;
        if token_at(passage.place) < 0 {
            passage = Passage::default();
        }
        if passage.is_edited && passage.place > 0 {
            passage.realign(text, context);
        }
        if place != passage.place {
            let followed_len = text.match_at(passage.place, context, MAX_MATCH).1;
            if followed_len >= len {
                (len, place) = (followed_len, passage.place);
            }
        }
        if len > 0 {
            (self.match_len, self.match_next) = (len, token_at(place));
            if place != passage.place && 2 * len >= passage.strength {
                passage = Passage {
                    place,
                    strength: len,
                    ..Passage::default()
                };
            }
        }
        passage.next = token_at(passage.place);
        self.passage = passage;
    }

    #[inline]
    pub(super) fn levels(&self) -> std::ops::Range<usize> {
        self.first_level..self.n_levels
    }

    /// Offers a level's latest and most frequent successor, which may be no tokens.
    #[inline]
    pub(super) fn nominate(&self, level: usize, mut offer: impl FnMut(TokenId)) {
        let seen = self.successors[level];
        offer(seen[0]);
        if self.totals[level] > 2 {
            // Each one's count, and below that how late it came.
            let mut ranks: [i32; N_SEEN] = std::array::from_fn(|age| -(age as i32) - 1);
            for next in seen {
                let count = |age: usize| i32::from((seen[age] == next) & (next >= 0));
                ranks = std::array::from_fn(|age| ranks[age] + N_SEEN as i32 * count(age));
            }
            offer(seen[!ranks.into_iter().fold(0, i32::max) as usize % N_SEEN]);
        }
    }

    /// The latest place where `token` followed the longest suffix that it has followed.
    #[inline]
    pub(super) fn place_of(&self, token: TokenId) -> Option<usize> {
        let mut found = if self.passage.next == token {
            self.passage.place
        } else {
            0
        };
        for level in self.levels() {
            let is_at = |age: usize| u32::from(self.successors[level][age] == token) << age;
            let ages = (0..N_SEEN).fold(0, |ages, age| ages | is_at(age));
            let place = self.places[level][ages.trailing_zeros() as usize % N_SEEN];
            found = std::hint::select_unpredictable(ages != 0, place, found);
        }
        (found > 0).then_some(found)
    }
}
