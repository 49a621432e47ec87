//! A hypothesis for the next token, described by numbers that do not depend on the vocabulary.
//!
//! The weights of `prior.rs` go by their order here, so any change needs a new fit.

use super::findings::{CopyState, Findings, N_TEXTS, Sources, USUAL_HIT_RATE};
use super::nominees::Candidates;
use crate::TokenId;
use crate::draft::recent::N_LEVELS;
use crate::draft::saved::MAX_ORDER;

const N_WHOLE: usize = 3;
const N_FOR_TEXT: usize = 2 + N_LEVELS;

/// Features come in fours: some of the whole, and for each source some more and one for each length.
pub(super) const N_FOURS: usize = N_WHOLE + N_TEXTS * N_FOR_TEXT + 1 + MAX_ORDER;
pub(super) const N_KEYS: usize = 8;

type Four = [f32; 4];

/// What all of a prediction's hypotheses are described by.
pub(super) struct Scene<'a> {
    pub(super) sources: Sources<'a>,
    pub(super) findings: &'a Findings<'a>,
    pub(super) candidates: &'a Candidates,
    pub(super) context: &'a [TokenId],
    pub(super) state: &'a CopyState,
    /// The request's tokens, drafted ones too.
    pub(super) n_own: usize,
}

impl Scene<'_> {
    /// Every feature is scaled to about 1. They start as 0.
    #[inline]
    pub(super) fn describe(&self, lane: usize, best_lane: usize, features: &mut [Four]) {
        let (whole, rest) = features.split_at_mut(N_WHOLE);
        let (own, rest) = rest.split_at_mut(N_FOR_TEXT);
        let (recent, saved) = rest.split_at_mut(N_FOR_TEXT);
        let place = self.text(0, self.n_own, lane, own);
        whole.copy_from_slice(&self.whole(lane, best_lane, place));
        let held = self.sources.recent.map(|recent| recent.text().held());
        if let Some(held) = held.filter(|held| !held.is_empty()) {
            self.text(1, held.end, lane, recent);
        }
        if self.findings.n_saved_ids > 0 {
            self.saved(lane, saved);
        }
    }

    #[inline]
    fn whole(&self, lane: usize, best_lane: usize, place: Option<usize>) -> [Four; N_WHOLE] {
        let (own, state, scores) = (self.sources.own, self.state, &self.candidates.scores);
        let in_output = |place: usize| flag(place + state.n_output > self.n_own);
        // A word that the request has used is likely to come again, whatever comes before it.
        let alone = [self.candidates.tokens[lane]];
        let uses = (own.lengths().ends(&alone).next()).and_then(|end| own.chain(&alone, end));
        [
            [
                1.0,
                0.3 * rough_ln(scores[lane]) + 0.5,
                scores[lane] / scores[best_lane],
                flag(self.findings.texts[0].first_level > 0),
            ],
            [
                excess(state.hit_rates[N_TEXTS + 1]),
                excess(state.streak),
                0.2 * ln_1p(state.n_output.min(1024) as f32) - 1.0,
                place.map_or(0.0, in_output),
            ],
            uses.map_or([0.0; 4], |uses| {
                let before = own.before(uses.latest, uses.level);
                [
                    nearness(uses.latest, self.n_own),
                    in_output(uses.earliest),
                    flag(before > 0) * nearness(before, self.n_own),
                    flag(self.n_own - uses.latest < 4),
                ]
            }),
        ]
    }

    /// It returns where the text has the token.
    fn text(&self, i: usize, end: usize, lane: usize, fours: &mut [Four]) -> Option<usize> {
        let (text, token) = (&self.findings.texts[i], self.candidates.tokens[lane]);
        let (is_matched, is_followed) = (text.match_next == token, text.passage.next == token);
        let [len, strength] =
            [text.match_len, text.passage.strength].map(|n| 0.5 * ln_1p(n as u8 as f32));
        let place = text.place_of(token);
        fours[0] = [
            0.25 * log_odds(self.candidates.estimates[i][lane]) + 1.5,
            flag(is_matched) * len,
            flag(!is_matched) * len,
            flag(is_followed) * strength,
        ];
        fours[1] = [
            flag(is_followed & text.passage.is_edited) * strength,
            flag(!is_followed) * strength,
            flag(place.is_some()) * nearness(place.unwrap_or(0), end),
            excess(self.state.hit_rates[i]),
        ];
        for level in text.levels() {
            let (count, total) = (
                self.candidates.counts[i][level][lane],
                text.totals[level].into(),
            );
            fours[2 + level] =
                by_count(count, total, 0.5, flag(text.successors[level][0] == token));
        }
        place
    }

    #[inline]
    fn saved(&self, lane: usize, fours: &mut [Four]) {
        fours[0] = [
            0.25 * log_odds(self.candidates.estimates[N_TEXTS][lane]) + 1.0,
            self.candidates.estimates[N_TEXTS][lane],
            excess(self.state.hit_rates[N_TEXTS]),
            1.0,
        ];
        let orders = self
            .findings
            .saved
            .iter()
            .zip(&self.candidates.saved_counts);
        for (four, (successors, counts)) in fours[1..].iter_mut().zip(orders) {
            if let Some((_, most)) = successors.iter().next() {
                let total = successors.total as f32;
                *four = by_count(counts[lane], total, 0.3, most / (total + 1.0));
            }
        }
    }

    /// Hashes of facts that have too many values for a feature each, such as the last token.
    #[inline]
    pub(super) fn keys(&self, lane: usize) -> [u32; N_KEYS] {
        let (texts, token) = (&self.findings.texts, self.candidates.tokens[lane]);
        let back = |n: usize| *self.context.iter().rev().nth(n).unwrap_or(&0);
        let [own, recent] = (self.candidates.counts.each_ref()).map(|counts| {
            counts[..3]
                .iter()
                .map(|lanes| i32::from(lanes[lane] > 0.0))
                .sum::<i32>()
        });
        let is_matched = |i: usize| i32::from(texts[i].match_next == token);
        let is_own_longer = i32::from(texts[0].match_len > texts[1].match_len);
        let followed = |i: usize| {
            let passage = texts[i].passage;
            let kind = 2 * (passage.strength + 1).ilog2() as i32 + i32::from(passage.is_edited);
            i32::from(passage.next == token) * kind
        };
        let facts = [
            (
                back(0),
                is_matched(0) + 2 * is_matched(1) + 4 * is_own_longer,
            ),
            (token, 2 * own.min(1) + recent.min(1)),
            (back(0), token),
            (texts[0].match_next, token),
            (back(1), token),
            (followed(0), followed(1) + 16 * own),
            (token, own),
            (back(2), token),
        ];
        std::array::from_fn(|i| {
            let (a, b) = facts[i];
            let fact = (i as u64) << 60 ^ (a as u64) << 28 ^ b as u64;
            let mixed = fact.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            ((mixed ^ (mixed >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
        })
    }
}

#[inline]
fn by_count(count: f32, total: f32, scale: f32, other: f32) -> Four {
    let rest = (total - count).max(0.0);
    [
        count / (total + 1.0),
        scale * ln_1p(count),
        scale * ln_1p(rest),
        other,
    ]
}

#[inline]
fn excess(hit_rate: f32) -> f32 {
    2.0 * (hit_rate - USUAL_HIT_RATE)
}

#[inline]
fn flag(holds: bool) -> f32 {
    f32::from(u8::from(holds))
}

/// From 1.5 for the last token down to 0.2, for one that is 32,768 or more back.
#[inline]
fn nearness(place: usize, end: usize) -> f32 {
    1.5 - ln_1p(end.saturating_sub(place).min(1 << 15) as i32 as f32) / 8.0
}

#[inline]
fn log_odds(chance: f32) -> f32 {
    rough_ln(chance.max(1e-4)) - rough_ln((1.0 - chance).max(0.005))
}

#[inline]
fn ln_1p(x: f32) -> f32 {
    rough_ln(1.0 + x)
}

/// Within 0.06, from the float's own exponent. A feature needs no more.
#[inline]
fn rough_ln(x: f32) -> f32 {
    (x.to_bits() as i32 as f32 / (1 << 23) as f32 - 127.0) * std::f32::consts::LN_2
}
