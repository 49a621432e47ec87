//! The few tokens that are worth scoring, chosen by their counts alone.

use super::findings::{Findings, N_TEXTS, Sources};
use crate::TokenId;
use crate::draft::recent::{MAX_MATCH, N_LEVELS};
use crate::draft::saved::MAX_ORDER;

/// Others would hardly ever be drafted.
pub(super) const MAX_HYPOTHESES: usize = 4;

/// Nor would one with less than this share of the best one's score.
const LEAST_SHARE: f32 = 0.12;

/// How many of each saved context's successors are looked at.
const N_MOST_FREQUENT: usize = 2;

/// The chance given to a token that was never seen.
const UNSEEN: f32 = 0.002;

/// A token's count at each level, and the estimates that follow from those.
#[derive(Clone, Copy, Default)]
pub(super) struct Nominee {
    pub(super) token: TokenId,
    pub(super) counts: [[u8; N_LEVELS]; N_TEXTS],
    pub(super) saved_counts: [f32; MAX_ORDER],
    /// By each text, and by the saved counts.
    pub(super) estimates: [f32; N_TEXTS + 1],
    pub(super) score: f32,
}

/// Fills in the best first, and returns how many.
#[inline]
pub(super) fn nominate(
    sources: Sources,
    findings: &Findings,
    best: &mut [Nominee; MAX_HYPOTHESES],
) -> usize {
    const MOST: usize = N_TEXTS * (2 + 2 * N_LEVELS) + MAX_ORDER * N_MOST_FREQUENT;
    let (mut tokens, mut n_tokens) = ([-1; MOST], 0);
    let mut offer = |token| {
        tokens[n_tokens] = token;
        n_tokens += usize::from(token >= 0 && !tokens[..n_tokens].contains(&token));
    };
    (findings.texts.iter()).for_each(|text| text.nominate(&mut offer));
    let n_ids = sources.saved.map_or(0, |counts| counts.n_ids()) as TokenId;
    for successors in &findings.saved {
        let most_frequent = successors.iter().take(N_MOST_FREQUENT).map(|entry| entry.0);
        most_frequent
            .filter(|&token| token < n_ids)
            .for_each(&mut offer);
    }
    for &token in &tokens[..n_tokens] {
        let mut nominee = count(findings, token);
        for other in best.iter_mut() {
            if nominee.score > other.score {
                std::mem::swap(other, &mut nominee);
            }
        }
    }
    let is_serious = |nominee: &&Nominee| nominee.score > LEAST_SHARE * best[0].score;
    best.iter().take_while(is_serious).count()
}

/// Each length's estimate is the prior of the next longer one.
#[inline]
fn count(findings: &Findings, token: TokenId) -> Nominee {
    let mut nominee = Nominee {
        token,
        ..Nominee::default()
    };
    for (i, text) in findings.texts.iter().enumerate() {
        let mut estimate = UNSEEN;
        for level in text.levels() {
            let (count, prior_weight) = (text.count_of(level, token), 2 + u8::from(level == 0));
            estimate = (f32::from(count) + f32::from(prior_weight) * estimate)
                / f32::from(text.totals[level] + prior_weight);
            nominee.counts[i][level] = count;
        }
        nominee.estimates[i] = estimate.min(0.995);
        nominee.score += estimate;
        if text.passage.next == token {
            nominee.score += text.passage.strength as f32 / MAX_MATCH as f32;
        }
    }
    let mut estimate = UNSEEN;
    for (successors, slot) in findings.saved.iter().zip(&mut nominee.saved_counts) {
        if successors.total > 0 {
            let entry = successors.iter().find(|entry| entry.0 == token);
            let prior_weight = 1.5 * successors.iter().len() as f32;
            *slot = entry.map_or(0.0, |entry| entry.1);
            estimate = (*slot + prior_weight * estimate) / (successors.total as f32 + prior_weight);
        }
    }
    nominee.estimates[N_TEXTS] = estimate.min(0.995);
    nominee.score += 1.3 * (estimate - UNSEEN);
    nominee
}
