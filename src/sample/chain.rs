//! The sampler chain: each stage on what the one before it left, and then the draw.

use super::draw::draw;
use super::kept::Kept;
use super::random::{Attempt, Purpose};
use super::request::{Choice, Request};
use super::{adaptive_p, filters, list, mirostat, rejection};
use crate::edits::EditsScratch;
use crate::os::hot;
use crate::probs::order::Key;
use crate::summary::Proof;
use crate::{MAX_ORDER, Mirostat, SamplerParams, Schedule, Stage, TokenId};

/// Mirostat's limit or adaptive-p's mean before the first token, if either is on.
pub(crate) fn initial_feedback(params: &SamplerParams) -> Option<f64> {
    match params.mirostat {
        Mirostat::Off => (params.adaptive_target >= 0.0).then_some(params.adaptive_target.into()),
        _ => Some(params.initial_mu()),
    }
}

#[inline(never)]
pub(crate) fn next_feedback(params: &SamplerParams, feedback: f64, lesson: f32) -> f64 {
    match params.mirostat {
        Mirostat::Off => adaptive_p::next_mean(params, feedback, lesson),
        _ => mirostat::next_mu(params, feedback, lesson),
    }
}

#[derive(Clone, Copy)]
pub(super) struct Chain<'a> {
    pub(super) request: Request<'a>,
    params: &'a SamplerParams,
    /// The token's index in the output.
    index: usize,
    pub(super) is_greedy: bool,
    /// Those of penalties and DRY among the first are applied as edits, and the second are run.
    pub(super) stages: (&'a [Stage], &'a [Stage]),
    pub(super) attempt: Attempt,
    /// How many draws a constraint has refused.
    pub(super) round: u8,
}

impl<'a> Chain<'a> {
    pub(super) fn new(request: Request<'a>) -> Self {
        let (params, stages) = (&request.settings.params, &request.settings.stages);
        let index = request.context.output().len();
        let is_greedy = params.is_greedy_at(index);
        let n_early = stages
            .iter()
            .take_while(|own| is_greedy || own.is_edit())
            .count();
        Self {
            request,
            params,
            index,
            is_greedy,
            stages: stages.split_at(n_early),
            attempt: Attempt::default(),
            round: 0,
        }
    }

    /// Whether masking a token leaves the others' odds as they were.
    pub(super) fn keeps_odds(&self) -> bool {
        let is_plain = |stage: &Stage| match stage {
            Stage::Temperature => self.params.schedule != Schedule::Adaptive,
            _ => stage.is_edit(),
        };
        self.is_greedy
            || (initial_feedback(self.params).is_none() && self.stages.1.iter().all(is_plain))
    }

    /// Whether it starts with a cut that the best few tokens can prove.
    pub(super) fn needs_only_the_best(&self) -> bool {
        let first = self.stages.1.iter().find(|&&own| own != Stage::Temperature);
        let cuts = matches!(first, Some(Stage::TopK | Stage::MinP));
        cuts || (self.is_greedy && !self.request.needs_kept())
    }

    /// The temperature at which the chain first needs the whole row's mass, unless it cuts before.
    pub(super) fn temperature_of_mass(&self, reads_kept: bool) -> Option<f64> {
        let mut temperature = 1.0;
        for stage in self.stages.1 {
            match stage {
                Stage::Temperature => temperature *= self.params.temperature_at(self.index),
                Stage::TopP | Stage::Xtc => break,
                _ => return None,
            }
        }
        (temperature > 0.0 && (reads_kept || !self.is_greedy)).then_some(temperature)
    }

    hot!(
        "chain",
        /// `before` is for adaptive-p.
        pub(super) fn choose(
            &self,
            kept: &mut Kept,
            edits: &EditsScratch,
            before: &mut Vec<(TokenId, f32)>,
        ) -> Proof<Key> {
            for (place, &stage) in self.stages.1.iter().enumerate() {
                self.run(stage, place, kept, edits)?;
            }
            let (params, feedback) = (self.params, self.request.feedback);
            if !self.is_greedy && params.mirostat != Mirostat::Off {
                let n_vocab = self.request.settings.vocab.n_tokens();
                mirostat::truncate(params.mirostat, feedback, n_vocab, kept)?;
            } else if !self.is_greedy && params.adaptive_target >= 0.0 {
                adaptive_p::transform(kept, params, feedback, before)?;
            }
            match self.request.choice {
                Choice::Given(id) | Choice::Forced(id) => {
                    kept.max().and_then(|_| kept.key_of(id as usize))
                }
                _ if self.is_greedy => Ok(kept.best(1)?[0].key),
                Choice::Draw => draw(kept, self.uniform(Purpose::Draw(self.round))),
                Choice::Proposed(id, drawn_from) => {
                    rejection::verify(kept, id, drawn_from, &|purpose| self.uniform(purpose))
                }
            }
        }
    );

    /// Whether a stage keeps the best tokens, and no fewer for being given more.
    fn is_monotonic(&self, stage: Stage) -> bool {
        match stage {
            Stage::Temperature => self.params.schedule != Schedule::Adaptive,
            Stage::TopK => !self.params.adaptive_top_k,
            Stage::TopP => !self.params.adaptive_top_p,
            _ => stage == Stage::MinP,
        }
    }

    fn uniform(&self, purpose: Purpose) -> f64 {
        self.request
            .random
            .uniform(self.index, self.attempt, purpose)
    }

    #[inline(always)]
    fn run(&self, stage: Stage, place: usize, kept: &mut Kept, edits: &EditsScratch) -> Proof<()> {
        let (params, min_keep) = (self.params, self.params.min_keep as usize);
        match stage {
            Stage::Temperature => self.temperature(kept),
            Stage::TopK => {
                let mut k = if params.top_k > 0 {
                    params.top_k as usize
                } else {
                    usize::MAX
                };
                if params.adaptive_top_k {
                    k = k.min(params.adaptive_k(kept.moments()?.entropy));
                }
                kept.keep_best(k)
            }
            Stage::TopP if params.adaptive_top_p => {
                let p = params.adaptive_p(kept.moments()?.entropy);
                filters::top_p(kept, p, min_keep)
            }
            Stage::TopP => filters::top_p(kept, params.top_p.into(), min_keep),
            Stage::MinP => {
                filters::min_p(kept, params.min_p.into(), min_keep)?;
                // Where the earlier cuts fell no longer matters, if this one fell before them.
                if self.stages.1[..place]
                    .iter()
                    .all(|&own| self.is_monotonic(own))
                {
                    kept.cuts = kept.size();
                }
                Ok(())
            }
            Stage::TopNSigma => {
                let gap = f64::from(params.top_n_sigma) * kept.spread()?.1;
                let threshold = list::at_least(f64::from(kept.max()?) - gap);
                kept.keep_from(threshold)
            }
            Stage::Typical => filters::typical(kept, params.typical_p.into(), min_keep),
            Stage::TailFree => filters::tail_free(kept, params.tail_free_z.into(), min_keep),
            Stage::Xtc => {
                let earlier = self.stages.1[..place].iter().filter(|&&own| own == stage);
                // A draw after a refusal has coins of its own.
                let coin = earlier.count() + MAX_ORDER * usize::from(self.round > 0);
                match self.uniform(Purpose::Xtc(coin as u8)) < params.xtc_probability.into() {
                    true => filters::xtc(kept, params.xtc_threshold.into(), min_keep),
                    false => Ok(()),
                }
            }
            Stage::Penalties | Stage::Dry => {
                let (
                    Request {
                        settings, context, ..
                    },
                    temperature,
                ) = (self.request, kept.temperature());
                kept.list_all()?;
                kept.replace_logits(|item| {
                    let logit = (f64::from(item.key.logit()) / temperature) as f32;
                    let (id, logit) =
                        (item.key.index() as TokenId, logit.clamp(f32::MIN, f32::MAX));
                    self.request
                        .edits
                        .apply((settings, context, edits), stage, id, logit)
                });
                Ok(())
            }
        }
    }

    fn temperature(&self, kept: &mut Kept) -> Proof<()> {
        let temperature = match self.params.schedule {
            Schedule::Adaptive => {
                let entropy = kept.moments()?.entropy;
                self.params.adaptive_temperature(entropy, kept.spread()?.0)
            }
            _ => self.params.temperature_at(self.index),
        };
        if temperature == 0.0 {
            return kept.keep_best(1);
        }
        kept.divide_by(temperature);
        Ok(())
    }
}
