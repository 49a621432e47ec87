//! Settings that have been checked against a vocabulary, and arranged for each step to read.

use super::choices::{Mirostat, Schedule, Stage};
use super::lists::check_ids;
use super::params::SamplerParams;
use crate::memory::TryGrow;
use crate::sort::SortCompactly;
use crate::{Query, Result, Scale, TokenId, Vocab};

/// It never changes, and so is shared by clones.
#[derive(Debug)]
pub(crate) struct Settings {
    /// `shown_special` is sorted, and `logprob_ids` has each token once.
    pub(crate) params: SamplerParams,
    pub(crate) vocab: Vocab,
    /// The stages that are on, penalties and DRY too, in the order that they run.
    pub(crate) stages: Vec<Stage>,
    /// Each stop id, ascending, with its first index in `params`.
    stop_ids: Vec<(TokenId, u32)>,
}

impl Settings {
    pub(crate) fn new(vocab: &Vocab, mut params: SamplerParams) -> Result<Self> {
        let n_vocab = vocab.n_tokens();
        params.check()?;
        // The whitelist is checked when its mask is made.
        for (name, ids) in params.id_lists() {
            check_ids(name, ids, n_vocab)?;
        }
        params.bias.check_ids(n_vocab)?;
        params.bad_words.check_ids(n_vocab)?;
        params.shown_special.sort_compactly();
        drop_repeats(&mut params.logprob_ids, n_vocab)?;
        let mut stop_ids = Vec::new();
        stop_ids.try_reset(params.stop_ids.len())?;
        stop_ids.extend(params.stop_ids.iter().copied().zip(0..));
        stop_ids.sort_compactly();
        stop_ids.dedup_by_key(|stop| stop.0);
        Ok(Self {
            stages: stages_of(&params)?,
            stop_ids,
            vocab: vocab.clone(),
            params,
        })
    }

    /// What a recorded position holds.
    pub(crate) fn query(&self, scale: Scale) -> Query<'_> {
        Query {
            k: self.params.top_logprobs,
            ids: &self.params.logprob_ids,
            scale,
            entropy: false,
        }
    }

    /// The tokens that `min_tokens` masks.
    pub(crate) fn end_ids(&self) -> impl Iterator<Item = TokenId> {
        let eos_ids = self.vocab.eos_ids().iter().copied();
        eos_ids.chain(self.stop_ids.iter().map(|stop| stop.0))
    }

    pub(crate) fn stop_index(&self, token: TokenId) -> Option<usize> {
        let place = self.stop_ids.binary_search_by_key(&token, |stop| stop.0);
        Some(self.stop_ids[place.ok()?].1 as usize)
    }
}

fn stages_of(params: &SamplerParams) -> Result<Vec<Stage>> {
    let is_unlisted = |stage: &&Stage| !params.order.contains(stage);
    let n_leading = params.order.iter().take_while(|own| own.is_edit()).count();
    let (leading, rest) = params.order.split_at(n_leading);
    let all = [Stage::Penalties].iter().filter(is_unlisted).chain(leading);
    let all = all
        .chain([Stage::Dry].iter().filter(is_unlisted))
        .chain(rest);
    let all = all.chain(Stage::ALL.iter().filter(is_unlisted));
    let mut stages = Vec::new();
    for &stage in all.filter(|&&stage| is_on(params, stage)) {
        stages.try_push(stage)?;
    }
    Ok(stages)
}

fn is_on(params: &SamplerParams, stage: Stage) -> bool {
    match stage {
        Stage::Penalties => params.repetition_penalty != 1.0 || params.counts_tokens(),
        Stage::Dry => params.dry_multiplier > 0.0,
        Stage::Temperature => params.temperature != 1.0 || params.schedule != Schedule::Constant,
        _ if params.mirostat != Mirostat::Off => false,
        Stage::TopK => params.top_k > 0 || params.adaptive_top_k,
        Stage::TopP => params.top_p < 1.0 || params.adaptive_top_p,
        Stage::MinP => params.min_p > 0.0,
        Stage::TopNSigma => params.top_n_sigma > 0.0,
        Stage::Typical => params.typical_p < 1.0,
        // No two tokens can both be above a half.
        Stage::Xtc => params.xtc_probability > 0.0 && params.xtc_threshold <= 0.5,
        Stage::TailFree => params.tail_free_z < 1.0,
    }
}

fn drop_repeats(ids: &mut Vec<TokenId>, n_vocab: usize) -> Result<()> {
    if ids.len() > 1 {
        let mut is_seen = Vec::new();
        is_seen.try_resize(n_vocab, false)?;
        ids.retain(|&id| !std::mem::replace(&mut is_seen[id as usize], true));
    }
    Ok(())
}
