//! The scored candidates for one token.

use super::evidence::{Evidence, MAX_MATCH, N_LEVELS, N_SHORT_LEVELS, Passage};
use super::features::{Candidate, MAX_CANDIDATES, N_SOURCES, USUAL_FORM, describe, situation};
use super::model::Model;
use crate::TokenId;
use crate::draft::index::Index;
use crate::draft::ngram::{Ngram, common_end};
use crate::draft::proposal::Match;

/// A run of right guesses makes the model too sure, and any copy may end or be edited.
const MOST_CHANCE: f32 = 0.98;

/// The request's own index, and the shared one if it can be had.
#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    pub(super) own: &'a Index,
    pub(super) shared: Option<&'a Index>,
}

/// What carries over from one token to the next.
#[derive(Clone, Copy, Debug)]
pub(super) struct Track {
    passages: [Passage; N_SOURCES],
    /// How often the likeliest token has come lately. It tells a copy from new text in a few tokens,
    /// where the weights would take hundreds.
    form: f32,
}

impl Default for Track {
    fn default() -> Self {
        Self {
            passages: Default::default(),
            form: USUAL_FORM,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Prediction {
    candidates: [Candidate; MAX_CANDIDATES],
    n_candidates: usize,
    situation: usize,
    track: Track,
}

impl Default for Prediction {
    fn default() -> Self {
        Self {
            candidates: [Candidate::NONE; MAX_CANDIDATES],
            n_candidates: 0,
            situation: 0,
            track: Track::default(),
        }
    }
}

impl Prediction {
    /// Predicts the token after `context`, which may end with tokens that are only drafted.
    pub(super) fn make(
        &mut self,
        sources: Sources,
        model: &Model,
        context: &[TokenId],
        Track { passages, form }: Track,
    ) -> [Evidence; N_SOURCES] {
        let (mut suffixes, mut n_suffixes) = ([Ngram::default(); N_LEVELS], 0);
        let is_copying = passages.iter().any(Passage::is_strong);
        let n_skipped = if is_copying { N_SHORT_LEVELS } else { 0 };
        for suffix in sources.own.lengths().ends(context).skip(n_skipped) {
            sources.own.warm(suffix);
            sources.shared.inspect(|index| index.warm(suffix));
            suffixes[n_suffixes] = suffix;
            n_suffixes += 1;
        }
        let suffixes = &suffixes[..n_suffixes];
        let evidence = [
            Evidence::gather(Some(sources.own), context, suffixes, passages[0]),
            Evidence::gather(sources.shared, context, suffixes, passages[1]),
        ];
        let (last_token, n_own) = (*context.last().unwrap_or(&0), sources.own.tokens().len());
        self.n_candidates = describe(&evidence, last_token, n_own, form, &mut self.candidates);
        self.situation = situation(&evidence);
        let passages = [evidence[0].passage, evidence[1].passage];
        self.track = Track { passages, form };
        model.score(self.situation, &mut self.candidates[..self.n_candidates]);
        evidence
    }

    /// The likeliest token, and its chance.
    pub(super) fn best(&self) -> Option<(TokenId, f32)> {
        let candidates = self.candidates[..self.n_candidates].iter();
        // Each is scored alone, but only one can be right.
        let sum: f32 = candidates.clone().map(|candidate| candidate.chance).sum();
        let best = candidates.max_by(|a, b| a.chance.total_cmp(&b.chance))?;
        Some((best.token, MOST_CHANCE.min(best.chance / sum.max(1.0))))
    }

    /// `is_best` is whether `token` is the likeliest one.
    pub(super) fn track_after(&self, token: TokenId, is_best: bool) -> Track {
        const PACE: f32 = 0.08;
        let Track { passages, form } = self.track;
        Track {
            passages: passages.map(|passage| passage.after(token)),
            form: form + PACE * (f32::from(u8::from(is_best)) - form),
        }
    }

    pub(super) fn teach(&self, model: &mut Model, token: TokenId) {
        if self.n_candidates > 0 {
            model.learn(self.situation, &self.candidates[..self.n_candidates], token);
        }
    }
}

/// The longest match that `token` followed. Of equals, the request's own.
pub(super) fn explain(
    sources: Sources,
    evidence: &[Evidence; N_SOURCES],
    (token, confidence): (TokenId, f32),
) -> Option<Match> {
    let indexes = [
        (sources.shared, &evidence[1], true),
        (Some(sources.own), &evidence[0], false),
    ];
    let matches = indexes
        .into_iter()
        .filter_map(|(index, evidence, is_in_memory)| {
            let place = evidence.place_of(token)?;
            let len = common_end(&index?.tokens()[..place], sources.own.tokens(), MAX_MATCH);
            Some(Match {
                is_in_memory,
                place,
                len,
                confidence,
            })
        });
    matches.max_by_key(|found| found.len)
}
