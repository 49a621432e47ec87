//! The scored candidates for one token.

use super::evidence::{Evidence, MAX_MATCH, N_LEVELS, N_SHORT_LEVELS, Passage};
use super::features::{Candidate, MAX_CANDIDATES, N_SOURCES, describe, situation};
use super::model::Model;
use crate::TokenId;
use crate::draft::index::Index;
use crate::draft::ngram::{Ngram, common_end};
use crate::draft::proposal::Match;

/// The request's own index, and the shared one if it can be had.
#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    pub(super) own: &'a Index,
    pub(super) shared: Option<&'a Index>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Prediction {
    candidates: [Candidate; MAX_CANDIDATES],
    n_candidates: usize,
    situation: usize,
    passages: [Passage; N_SOURCES],
}

impl Default for Prediction {
    fn default() -> Self {
        Self {
            candidates: [Candidate::NONE; MAX_CANDIDATES],
            n_candidates: 0,
            situation: 0,
            passages: Default::default(),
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
        passages: [Passage; N_SOURCES],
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
        self.n_candidates = describe(&evidence, last_token, n_own, &mut self.candidates);
        self.situation = situation(&evidence);
        self.passages = [evidence[0].passage, evidence[1].passage];
        model.score(self.situation, &mut self.candidates[..self.n_candidates]);
        evidence
    }

    /// The likeliest token, and its chance.
    pub(super) fn best(&self) -> Option<(TokenId, f32)> {
        let candidates = self.candidates[..self.n_candidates].iter();
        // Each is scored alone, but only one can be right.
        let sum: f32 = candidates.clone().map(|candidate| candidate.chance).sum();
        let best = candidates.max_by(|a, b| a.chance.total_cmp(&b.chance))?;
        Some((best.token, best.chance / sum.max(1.0)))
    }

    pub(super) fn passages_after(&self, token: TokenId) -> [Passage; N_SOURCES] {
        self.passages.map(|passage| passage.after(token))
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
