//! The few tokens that are worth scoring, chosen by their counts alone.
//!
//! All the candidates are counted at once, each in a lane, since a branch for each would be a guess.

use std::array::from_fn;

use super::findings::{Findings, N_TEXTS};
use crate::TokenId;
use crate::draft::recent::{MAX_MATCH, N_LEVELS};
use crate::draft::saved::MAX_ORDER;

/// Others would hardly ever be drafted.
pub(super) const MAX_HYPOTHESES: usize = 4;

/// Nor would one with less than this share of the best one's score.
const LEAST_SHARE: f32 = 0.12;

/// How many of each saved context's successors are candidates.
const N_MOST_FREQUENT: usize = 2;

/// The chance given to a token that was never seen.
const UNSEEN: f32 = 0.002;

const N_LANES: usize = 12;
type Lanes<T> = [T; N_LANES];

/// A lane that has no candidate. It equals no successor.
const EMPTY: TokenId = TokenId::MIN;

/// Tokens, their counts at each length, and the estimates that follow from those.
#[derive(Default)]
pub(super) struct Candidates {
    pub(super) tokens: Lanes<TokenId>,
    pub(super) counts: [[Lanes<f32>; N_LEVELS]; N_TEXTS],
    pub(super) saved_counts: [Lanes<f32>; MAX_ORDER],
    /// By each text, and by the saved counts.
    pub(super) estimates: [Lanes<f32>; N_TEXTS + 1],
    pub(super) scores: Lanes<f32>,
}

impl Candidates {
    #[inline]
    pub(super) fn fill(&mut self, findings: &Findings) {
        self.tokens = nominate(findings);
        self.count(findings);
    }

    /// Each length's estimate is the prior of the next longer one.
    #[inline]
    fn count(&mut self, findings: &Findings) {
        let Self { tokens, scores, .. } = self;
        let add = |sums: &mut Lanes<f32>, token, amount: f32| {
            for (sum, &candidate) in sums.iter_mut().zip(&*tokens) {
                *sum += if candidate == token { amount } else { 0.0 };
            }
        };
        let refine = |estimates: &mut Lanes<f32>, counts: &Lanes<f32>, total: f32, prior: f32| {
            let scale = (total + prior).recip();
            *estimates = from_fn(|i| (counts[i] + prior * estimates[i]) * scale);
        };
        self.estimates = [[UNSEEN; N_LANES]; _];
        for (i, text) in findings.texts.iter().enumerate() {
            for level in text.levels() {
                let mut counts = [0; N_LANES];
                for next in text.successors[level] {
                    counts = from_fn(|lane| counts[lane] + i32::from(tokens[lane] == next));
                }
                self.counts[i][level] = counts.map(|count| count as f32);
                let (total, prior) = (
                    text.totals[level].into(),
                    if level == 0 { 3.0 } else { 2.0 },
                );
                refine(&mut self.estimates[i], &self.counts[i][level], total, prior);
            }
            add(
                scores,
                text.passage.next,
                text.passage.strength as f32 / MAX_MATCH as f32,
            );
        }
        for (successors, counts) in findings.saved.iter().zip(&mut self.saved_counts) {
            if successors.total > 0 {
                successors
                    .iter()
                    .for_each(|(token, count)| add(counts, token, count));
                let (total, prior) = (
                    successors.total as f32,
                    1.5 * successors.iter().len() as f32,
                );
                refine(&mut self.estimates[N_TEXTS], counts, total, prior);
            }
        }
        let [own, recent, saved] = &self.estimates;
        *scores = from_fn(|i| match tokens[i] {
            EMPTY => 0.0,
            _ => scores[i] + own[i] + recent[i] + 1.3 * saved[i],
        });
    }

    /// The lanes that are worth scoring, the best first.
    #[inline]
    pub(super) fn best(&self) -> impl Iterator<Item = usize> {
        // A positive float's bits are in its order, and the last of them can name its lane.
        let mut ranks: Lanes<u32> = from_fn(|i| (self.scores[i].to_bits() | 15) - i as u32);
        let mut least = f32::MIN_POSITIVE;
        (0..MAX_HYPOTHESES).map_while(move |_| {
            let lane = 15 - ranks.iter().fold(0, |most, &rank| rank.max(most)) as usize % 16;
            let score = *self.scores.get(lane)?;
            (ranks[lane], least) = (0, least.max(LEAST_SHARE * score));
            (score > least).then_some(lane)
        })
    }
}

/// If there are too many, those from the shortest contexts are left out.
#[inline]
fn nominate(findings: &Findings) -> Lanes<TokenId> {
    let (mut tokens, mut len) = ([EMPTY; N_LANES], 0);
    let mut offer = |token: TokenId| {
        let is_new = tokens
            .iter()
            .fold(token >= 0, |is_new, &other| is_new & (other != token));
        // With no store to a single lane, which would stall the next comparison.
        let lane = if is_new { len } else { -1 };
        tokens = from_fn(|i| if i as i32 == lane { token } else { tokens[i] });
        len += i32::from(is_new);
    };
    for text in &findings.texts {
        offer(text.match_next);
        offer(text.passage.next);
    }
    for level in (0..N_LEVELS).rev() {
        for text in findings
            .texts
            .iter()
            .filter(|text| text.levels().contains(&level))
        {
            text.nominate(level, &mut offer);
        }
        for (token, _) in findings
            .saved
            .get(level)
            .iter()
            .flat_map(|all| all.iter().take(N_MOST_FREQUENT))
        {
            offer(if token < findings.n_saved_ids {
                token
            } else {
                EMPTY
            });
        }
    }
    tokens
}
