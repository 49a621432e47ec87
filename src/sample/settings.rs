//! A sampler's settings, arranged so that the size of a list does not multiply a step's cost.

use super::SamplerParams;
use super::bad_word_index::BadWordIndex;
use super::mask::whitelist_mask;
use super::patterns::Patterns;
use crate::memory::TryGrow;
use crate::{Result, TokenId, Vocab};

/// What never changes, and so is shared by clones.
#[derive(Debug)]
pub(super) struct Settings {
    /// `shown_special` is sorted, and `logprob_ids` has each token once.
    pub(super) params: SamplerParams,
    pub(super) vocab: Vocab,
    pub(super) whitelist: Option<Vec<u32>>,
    pub(super) stop_strings: Patterns,
    /// Empty without DRY.
    pub(super) breakers: Patterns,
    bad_words: BadWordIndex,
    /// Each stop id, ascending, with its first index in `params`.
    stop_ids: Vec<(TokenId, u32)>,
}

impl Settings {
    pub(super) fn new(vocab: &Vocab, mut params: SamplerParams) -> Result<Self> {
        let n_vocab = vocab.n_tokens();
        params.check()?;
        params.check_ids(n_vocab)?;
        params.shown_special.sort_unstable();
        keep_firsts(&mut params.logprob_ids, n_vocab)?;
        let mut stop_ids = Vec::new();
        stop_ids.try_reset(params.stop_ids.len())?;
        stop_ids.extend(params.stop_ids.iter().copied().zip(0..));
        stop_ids.sort_unstable();
        stop_ids.dedup_by_key(|stop| stop.0);
        let whitelist = params.whitelist.as_ref();
        let whitelist = whitelist.map(|ids| whitelist_mask(ids, n_vocab));
        Ok(Self {
            whitelist: whitelist.transpose()?,
            stop_strings: Patterns::new(&params.stop_strings)?,
            breakers: match params.dry_multiplier > 0.0 {
                true => Patterns::new(&params.dry_breakers)?,
                false => Patterns::default(),
            },
            bad_words: BadWordIndex::new(&params.bad_words)?,
            stop_ids,
            vocab: vocab.clone(),
            params,
        })
    }

    /// The tokens that would complete a bad word.
    pub(super) fn banned_after<'a>(
        &'a self,
        output: &'a [TokenId],
    ) -> impl Iterator<Item = TokenId> {
        self.bad_words.completions(&self.params.bad_words, output)
    }

    /// The tokens that `min_tokens` masks.
    pub(super) fn end_ids(&self) -> impl Iterator<Item = TokenId> {
        let eos_ids = self.vocab.eos_ids().iter().copied();
        eos_ids.chain(self.stop_ids.iter().map(|stop| stop.0))
    }

    pub(super) fn stop_index(&self, token: TokenId) -> Option<usize> {
        let place = self.stop_ids.binary_search_by_key(&token, |stop| stop.0);
        Some(self.stop_ids[place.ok()?].1 as usize)
    }
}

fn keep_firsts(ids: &mut Vec<TokenId>, n_vocab: usize) -> Result<()> {
    if ids.len() > 1 {
        let mut is_seen = Vec::new();
        is_seen.try_resize(n_vocab, false)?;
        ids.retain(|&id| !std::mem::replace(&mut is_seen[id as usize], true));
    }
    Ok(())
}
