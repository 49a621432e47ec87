//! The scored hypotheses for one token.

use super::features::Scene;
use super::findings::{CopyState, Findings, N_GUESSERS, Sources};
use super::model::{Hypothesis, Model};
use super::nominees::{Candidates, MAX_HYPOTHESES};
use crate::draft::index::common_end;
use crate::draft::proposal::Match;
use crate::draft::recent::MAX_MATCH;
use crate::{MEDIA_TOKEN, TokenId};

/// A run of right guesses makes the model too sure, and any copy may end or be edited.
const MOST_CHANCE: f32 = 0.98;

#[derive(Clone, Copy, Debug)]
pub struct Prediction {
    hypotheses: [Hypothesis; MAX_HYPOTHESES],
    n_hypotheses: usize,
    state: CopyState,
    guesses: [TokenId; N_GUESSERS],
}

impl Default for Prediction {
    fn default() -> Self {
        Self {
            hypotheses: [Hypothesis::NONE; MAX_HYPOTHESES],
            n_hypotheses: 0,
            state: CopyState::default(),
            guesses: [MEDIA_TOKEN; N_GUESSERS],
        }
    }
}

impl Prediction {
    /// Predicts the token after `context`, which ends with `n_drafted` tokens that the request's text
    /// does not have.
    pub fn make<'a>(
        &mut self,
        (sources, model): (Sources<'a>, &Model),
        (context, n_drafted): (&[TokenId], usize),
        state: CopyState,
    ) -> Findings<'a> {
        let findings = Findings::gather(sources, context, &state);
        let mut candidates = Candidates::default();
        candidates.fill(&findings);
        let scene = Scene {
            sources,
            findings: &findings,
            candidates: &candidates,
            context,
            state: &state,
            n_own: sources.own.tokens().len() + n_drafted,
        };
        let mut best_lane = None;
        self.n_hypotheses = 0;
        for (hypothesis, lane) in self.hypotheses.iter_mut().zip(candidates.best()) {
            (hypothesis.token, hypothesis.keys) = (candidates.tokens[lane], scene.keys(lane));
            model.prefetch(hypothesis);
            scene.describe(
                lane,
                *best_lane.get_or_insert(lane),
                hypothesis.clear_features(),
            );
            self.n_hypotheses += 1;
        }
        let hypotheses = &mut self.hypotheses[..self.n_hypotheses];
        model.score(hypotheses);

        let [own, recent] = &findings.texts;
        let [saved, best] = [findings.saved_guess(), self.best().map(|best| best.0)]
            .map(|guess| guess.unwrap_or(MEDIA_TOKEN));
        self.guesses = [own.match_next, recent.match_next, saved, best];
        self.state = CopyState {
            passages: [own.passage, recent.passage],
            ..state
        };
        findings
    }

    /// Each token, and its features.
    pub fn hypotheses(&self) -> impl Iterator<Item = (TokenId, &[f32])> {
        (self.hypotheses[..self.n_hypotheses].iter()).map(|one| (one.token, one.features()))
    }

    /// The likeliest token, and its chance.
    pub fn best(&self) -> Option<(TokenId, f32)> {
        let hypotheses = self.hypotheses[..self.n_hypotheses].iter();
        let best = hypotheses.max_by(|a, b| a.chance.total_cmp(&b.chance))?;
        Some((best.token, MOST_CHANCE.min(best.chance)))
    }

    pub fn state_after(&self, token: TokenId) -> CopyState {
        self.state.after(token, self.guesses)
    }

    pub fn teach(&self, model: &mut Model, token: TokenId) {
        model.learn(&self.hypotheses[..self.n_hypotheses], token);
    }
}

/// The longest match that `token` followed. Of equals, the request's own.
pub fn explain(
    sources: Sources,
    findings: &Findings,
    (token, confidence): (TokenId, f32),
) -> Option<Match> {
    let (context, [own, recent]) = (sources.own.tokens(), &findings.texts);
    let found = |is_in_memory, place, len| Match {
        is_in_memory,
        place,
        len,
        confidence,
    };
    let has_token = |order: &usize| findings.saved[*order].iter().any(|entry| entry.0 == token);
    let in_saved = (0..findings.saved.len()).rfind(has_token);
    let in_recent = recent.place_of(token).and_then(|place| {
        let before = &sources.recent?.text().through(place)?[..MAX_MATCH];
        Some(common_end(before, context, MAX_MATCH))
    });
    let in_memory = in_saved.map(|order| order + 1).max(in_recent);
    let in_own = (own.place_of(token)).map(|place| {
        found(
            false,
            place,
            common_end(&context[..place], context, MAX_MATCH),
        )
    });
    let matches = [in_memory.map(|len| found(true, len, len)), in_own];
    matches.into_iter().flatten().max_by_key(|found| found.len)
}
