//! A short way for the usual settings: greedy, or a top-k of a few tokens and then top-p and min-p.
//!
//! It does the chain's arithmetic in the chain's order, and so gives the same bits. But it runs
//! far less code and keeps its figures on the stack, which is what counts after a decode step.

use super::chain::initial_feedback;
use super::kept::divided;
use super::list;
use super::pick::Scratch;
use super::processed::Values;
use super::random::{Attempt, Purpose, Stream};
use crate::memory::TryGrow;
use crate::os::{addresses_of, hot, with_scratch};
use crate::probs::order::{self, FEW, Key};
use crate::probs::source::{Dense, Source};
use crate::probs::sweep::read_maxima;
use crate::settings::Settings;
use crate::simd::{self, BLOCK, LANES, Lanes, MASKED, PreciseExp};
use crate::{Query, Result, Schedule, Score, Stage, TokenId, TokenLogprob, Vocab};

/// The most vectors of block maxima that the stack is asked to hold.
const MOST_GROUPS: usize = 160;

#[derive(Clone, Copy, Debug)]
enum Cut {
    TopP {
        p: f64,
        temperature: f64,
    },
    /// The least logit that stays, less the best.
    MinP(f64),
}

/// All that such a draw needs of the settings, so that the pass need not wait for those to be read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Usual {
    n_vocab: usize,
    min_tokens: usize,
    k: usize,
    cuts: [Option<Cut>; 2],
    temperature: f64,
    pub(crate) is_greedy: bool,
    pub(crate) records_raw: bool,
}

/// A draw's outcome.
pub(crate) struct Drawn<'a> {
    /// Best first.
    kept: &'a [Key],
    key: Key,
    temperature: f64,
    mass: f64,
}

impl Usual {
    /// None unless the settings are of that kind, and edit nothing after `min_tokens`.
    pub(crate) fn of(settings: &Settings) -> Option<Self> {
        let (params, n_vocab) = (&settings.params, settings.vocab.n_tokens());
        let edits = settings.stages.iter().any(|stage| stage.is_edit())
            || params.bias.iter().len() > 0
            || !params.bad_words.parts().0.is_empty()
            || params.whitelist.is_some()
            || params.no_repeat_ngram_size > 0;
        let varies = params.schedule != Schedule::Constant
            || params.adaptive_top_k
            || params.adaptive_top_p
            || initial_feedback(params).is_some();
        if edits || varies || params.min_keep > 1 || n_vocab > MOST_GROUPS * LANES * BLOCK {
            return None;
        }
        let is_greedy = params.is_greedy_at(0);
        let (mut k, mut temperature) = (is_greedy.then_some(1), 1.0);
        let mut cuts = [None; 2];
        let mut free = cuts.iter_mut();
        for stage in settings.stages.iter().filter(|_| !is_greedy) {
            match (stage, k) {
                (Stage::Temperature, _) if params.temperature > 0.0 => {
                    temperature = divided(temperature, params.temperature.into());
                }
                (Stage::TopK, None) => k = Some(params.top_k as usize),
                (Stage::TopP, Some(_)) => {
                    let p = params.top_p.into();
                    *free.next()? = Some(Cut::TopP { p, temperature });
                }
                (Stage::MinP, Some(_)) => {
                    *free.next()? = Some(Cut::MinP(temperature * libm::log(params.min_p.into())));
                }
                _ => return None,
            }
        }
        Some(Self {
            n_vocab,
            min_tokens: params.min_tokens,
            k: k.filter(|&k| k <= FEW && k < n_vocab)?,
            cuts,
            temperature,
            is_greedy,
            records_raw: !params.processed_logprobs,
        })
    }

    /// The row without its padding, if it can be drawn from after so many tokens of output.
    #[inline(always)]
    pub(crate) fn row<'a>(&self, logits: &'a [f32], n_output: usize) -> Option<&'a [f32]> {
        logits
            .get(..self.n_vocab)
            .filter(|_| n_output >= self.min_tokens)
    }

    /// Draws the token at `index` of the output. `meanwhile` runs after the pass.
    #[inline(always)]
    pub(crate) fn draw<'k>(
        &self,
        logits: &[f32],
        (random, index): (Stream, usize),
        vocab: &Vocab,
        room: &'k mut Room,
        meanwhile: &impl Fn(),
    ) -> Result<Drawn<'k>> {
        let n_groups = Dense::F32(logits).n_groups();
        let best = |all: &mut [Lanes]| self.best(logits, &mut all[..n_groups], room, meanwhile);
        // Stack that is not needed would still be cleared, and fetched for that.
        let n_best = match n_groups {
            ..=32 => on_stack::<32, _>(best),
            33..=80 => on_stack::<80, _>(best),
            _ => on_stack::<MOST_GROUPS, _>(best),
        }?;
        let best = &room.0[..n_best];
        // One of these is usually drawn, and its text is wanted next.
        best.iter()
            .take(4)
            .for_each(|key| vocab.prefetch_token(key.index()));
        Ok(self.choose(best, random, index))
    }

    hot!(
        "pass",
        fn best(
            &self,
            logits: &[f32],
            maxima: &mut [Lanes],
            room: &mut Room,
            meanwhile: &impl Fn(),
        ) -> Result<usize> {
            let row = Dense::F32(logits);
            read_maxima(&row, maxima)?;
            meanwhile();
            Ok(order::few_best(&row, maxima, self.k, &mut room.0))
        }
    );

    hot!(
        "record",
        /// `draw`, from a pass that also gives `record` the token's position.
        pub(crate) fn draw_recorded(
            &self,
            logits: &[f32],
            (random, index): (Stream, usize),
            query: &Query,
            record: impl FnOnce(&Score) -> Result<()>,
        ) -> Result<TokenId> {
            with_scratch(
                #[inline(always)]
                |scratch: &mut Scratch| {
                    let (scanner, score) = (&mut scratch.scanner, &mut scratch.turn.results.score);
                    let (mut scan, mut room) = (scanner.scan(logits, query.scale)?, Room::new());
                    simd::prefetch_lines(addresses_of!("reply"));
                    simd::prefetch_lines(addresses_of!("record"));
                    let k = self.k.max(query.k.min(FEW));
                    let maxima = &scan.sweep().maxima;
                    let n_best = order::few_best(&Dense::F32(logits), maxima, k, &mut room.0);
                    let best = &room.0[..n_best];
                    let token = self
                        .choose(&best[..n_best.min(self.k)], random, index)
                        .token();
                    score.top.try_reset(query.k.min(self.n_vocab))?;
                    score.fill(&mut scan.with_known_top(best), Some(token), query)?;
                    record(score).map(|()| token)
                },
            )
        }
    );

    hot!(
        "reply",
        fn choose<'k>(&self, best: &'k [Key], random: Stream, index: usize) -> Drawn<'k> {
            let mut drawn = Drawn {
                kept: best,
                key: best[0],
                temperature: self.temperature,
                mass: 1.0,
            };
            if self.is_greedy {
                return drawn;
            }
            let mut room = [[MASKED; LANES]; FEW / LANES];
            for cut in self.cuts.iter().flatten() {
                let n_kept = match *cut {
                    Cut::TopP { p, temperature } => {
                        let (weights, mass) = weigh(drawn.kept, temperature, &mut room);
                        list::n_to_reach(weights, p * mass)
                    }
                    Cut::MinP(gap) => {
                        let least = list::at_least(f64::from(best[0].logit()) + gap);
                        drawn.kept.iter().position(|key| key.logit() < least)
                    }
                };
                drawn.kept = n_kept.map_or(drawn.kept, |n| &best[..n.max(1)]);
            }
            if drawn.kept.len() > 1 {
                let (weights, mass) = weigh(drawn.kept, self.temperature, &mut room);
                let target = random.uniform(index, Attempt::default(), Purpose::Draw(0)) * mass;
                // What rounding leaves over goes to the best token.
                (drawn.key, drawn.mass) =
                    (best[list::place_of(weights, target).unwrap_or(0)], mass);
            }
            drawn
        }
    );
}

hot!(
    "pass",
    /// A thread's scratch lies at the end of five pointers, each a cache miss after a decode step.
    fn on_stack<const N: usize, R>(work: impl FnOnce(&mut [Lanes]) -> R) -> R {
        work(&mut simd::Aligned([[0.0; LANES]; N]).0)
    }
);

/// For a draw's tokens.
pub(crate) struct Room([Key; order::FEW_ROOM]);

impl Room {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self([Key::default(); order::FEW_ROOM])
    }
}

hot!(
    "reply",
    /// The weights of tokens that come best first, and their sum.
    fn weigh<'w>(keys: &[Key], temperature: f64, room: &'w mut [Lanes]) -> (&'w [f32], f64) {
        let lanes = &mut room[..keys.len().div_ceil(LANES)];
        let logits = lanes.as_flattened_mut().iter_mut();
        logits.zip(keys).for_each(|(to, key)| *to = key.logit());
        simd::lanes_to_probabilities(lanes, &PreciseExp::new(keys[0].logit(), temperature), 1.0);
        let weights = &lanes.as_flattened()[..keys.len()];
        (weights, list::mass(weights))
    }
);

impl Drawn<'_> {
    pub(crate) fn token(&self) -> TokenId {
        self.key.index() as TokenId
    }

    /// The token and all that were kept, with their processed logprobs. The draw was not greedy.
    #[inline(always)]
    pub(crate) fn logprobs(&self) -> (TokenLogprob, impl Iterator<Item = TokenLogprob>) {
        let values = Values::logprobs(self.kept[0].logit(), self.temperature, self.mass);
        let kept = self.kept.iter().map(move |&key| values.token(key));
        (values.token(self.key), kept)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Preset, SamplerParams, TokenKind, Vocab};

    #[test]
    fn the_defaults_of_llama_cpp_and_greedy_are_usual() {
        let vocab = Vocab::new([("x", TokenKind::Text); 100]).unwrap();
        let k_of = |params| Usual::of(&Settings::new(&vocab, params).unwrap()).map(|own| own.k);
        let mut params = SamplerParams::default();
        assert_eq!(k_of(params.clone()), None);
        params = params.with(Preset::LlamaCpp).with(Preset::Basic);
        assert_eq!(k_of(params.clone()), Some(40));
        (params.temperature, params.greedy_in_order) = (0.0, false);
        assert_eq!(k_of(params.clone()), Some(1));
        params.no_repeat_ngram_size = 1000;
        assert_eq!(k_of(params), None);
    }
}
