//! A hypothesis for the next token, described by numbers that do not depend on the vocabulary.
//!
//! The weights of `prior.rs` go by their order here, so any change needs a new fit.

use super::evidence::Evidence;
use super::findings::{CopyState, Findings, N_TEXTS, Sources, USUAL_HIT_RATE};
use super::nominees::Nominee;
use crate::TokenId;
use crate::draft::keys::keys_of;
use crate::draft::recent::N_LEVELS;
use crate::draft::saved::MAX_ORDER;

const N_WHOLE: usize = 3;
const N_FOR_TEXT: usize = 2 + N_LEVELS;

/// Features come in fours: some of the whole, and for each source some more and one for each length.
pub(super) const N_FOURS: usize = N_WHOLE + N_TEXTS * N_FOR_TEXT + 1 + MAX_ORDER;
pub(super) const N_KEYS: usize = 8;

type Four = [f32; 4];
pub(super) type Features = [Four; N_FOURS];

/// What all of a prediction's hypotheses are described by.
pub(super) struct Scene<'a> {
    pub(super) sources: Sources<'a>,
    pub(super) findings: &'a Findings<'a>,
    pub(super) context: &'a [TokenId],
    pub(super) state: &'a CopyState,
    /// The request's tokens, drafted ones too.
    pub(super) n_own: usize,
    pub(super) best_score: f32,
}

impl Scene<'_> {
    /// Every feature is scaled to about 1.
    #[inline]
    pub(super) fn describe(&self, nominee: &Nominee, features: &mut Features) {
        *features = [[0.0; 4]; N_FOURS];
        let (whole, rest) = features.split_at_mut(N_WHOLE);
        let (texts, saved) = rest.split_at_mut(N_TEXTS * N_FOR_TEXT);
        whole.copy_from_slice(&self.whole(nominee));
        let recent = self.sources.recent.map(|recent| recent.text().held());
        let ends = [
            Some(self.n_own),
            recent.filter(|held| !held.is_empty()).map(|held| held.end),
        ];
        for (i, fours) in texts.chunks_exact_mut(N_FOR_TEXT).enumerate() {
            if let Some(end) = ends[i] {
                self.text(i, end, nominee, fours);
            }
        }
        if let Some(counts) = self.sources.saved {
            let key = keys_of(&[nominee.token]).next();
            let frequency = key.map_or(0, |key| counts.find(key).total) as f32;
            saved[0] = [
                0.25 * log_odds(nominee.estimates[N_TEXTS]) + 1.0,
                0.2 * ln_1p(frequency) - 1.0,
                2.0 * (self.state.hit_rates[N_TEXTS] - USUAL_HIT_RATE),
                1.0,
            ];
            let orders = self.findings.saved.iter().zip(nominee.saved_counts);
            for (four, (successors, count)) in saved[1..].iter_mut().zip(orders) {
                if let Some((_, most)) = successors.iter().next() {
                    let total = successors.total as f32;
                    *four = [
                        count / (total + 0.5),
                        0.3 * ln_1p(count),
                        0.3 * ln_1p(total - count),
                        most / (total + 0.5),
                    ];
                }
            }
        }
    }

    fn whole(&self, nominee: &Nominee) -> [Four; N_WHOLE] {
        let (own, state) = (self.sources.own, self.state);
        let in_output = |place: usize| flag(place + state.n_output > self.n_own);
        // A word that the request has used is likely to come again, whatever comes before it.
        let alone = [nominee.token];
        let uses = (own.lengths().ends(&alone).next()).and_then(|end| own.chain(&alone, end));
        [
            [
                1.0,
                0.3 * rough_ln(nominee.score) + 0.5,
                nominee.score / self.best_score,
                flag(self.findings.texts[0].first_level > 0),
            ],
            [
                2.0 * (state.hit_rates[N_TEXTS + 1] - USUAL_HIT_RATE),
                2.0 * (state.streak - USUAL_HIT_RATE),
                0.2 * ln_1p(state.n_output.min(1024) as f32) - 1.0,
                (self.findings.texts[0].place_of(nominee.token)).map_or(0.0, in_output),
            ],
            uses.map_or([0.0; 4], |uses| {
                [
                    nearness(uses.latest, self.n_own),
                    in_output(uses.earliest),
                    0.5 * ln_1p(own.places(uses).take(4).count() as f32),
                    flag(self.n_own - uses.latest < 4),
                ]
            }),
        ]
    }

    fn text(&self, i: usize, end: usize, nominee: &Nominee, fours: &mut [Four]) {
        let (text, token): (&Evidence, _) = (&self.findings.texts[i], nominee.token);
        let log = |n: usize| 0.5 * ln_1p(n as f32);
        let (is_matched, is_followed) = (text.match_next == token, text.passage.next == token);
        let strength = log(text.passage.strength);
        fours[0] = [
            0.25 * log_odds(nominee.estimates[i]) + 1.5,
            flag(is_matched) * log(text.match_len),
            flag(!is_matched) * log(text.match_len),
            flag(is_followed) * strength,
        ];
        fours[1] = [
            flag(is_followed && text.passage.is_edited) * strength,
            flag(!is_followed) * strength,
            text.place_of(token)
                .map_or(0.0, |place| nearness(place, end)),
            2.0 * (self.state.hit_rates[i] - USUAL_HIT_RATE),
        ];
        for level in text.levels() {
            let (count, total) = (nominee.counts[i][level], text.totals[level]);
            fours[2 + level] = [
                f32::from(count) / f32::from(total + 1),
                log(count.into()),
                log((total - count).into()),
                flag(text.successors[level][0] == token),
            ];
        }
    }

    /// Hashes of facts that have too many values for a feature each, such as the last token.
    #[inline]
    pub(super) fn keys(&self, nominee: &Nominee) -> [u32; N_KEYS] {
        let (texts, token) = (&self.findings.texts, nominee.token);
        let back = |n: usize| *self.context.iter().rev().nth(n).unwrap_or(&0);
        let [own, recent] =
            (nominee.counts).map(|counts| counts[..3].iter().filter(|&&n| n > 0).count() as i32);
        let is_matched = |i: usize| i32::from(texts[i].match_next == token);
        let is_own_longer = i32::from(texts[0].match_len > texts[1].match_len);
        let followed = |i: usize| match texts[i].passage {
            passage if passage.next != token => 0,
            passage => 2 * (passage.strength + 1).ilog2() as i32 + i32::from(passage.is_edited),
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
fn flag(holds: bool) -> f32 {
    f32::from(u8::from(holds))
}

/// From 1.5 for the last token down to 0.2, for one that is 32,768 or more back.
#[inline]
fn nearness(place: usize, end: usize) -> f32 {
    1.5 - ln_1p(end.saturating_sub(place).min(1 << 15) as f32) / 8.0
}

#[inline]
fn log_odds(chance: f32) -> f32 {
    rough_ln(chance.max(1e-4) / (1.0 - chance))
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
