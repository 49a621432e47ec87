//! A sampler's settings, arranged so that the size of a list does not multiply a step's cost.

use super::SamplerParams;
use super::mask::whitelist_mask;
use super::patterns::Patterns;
use crate::{Result, Vocab};

/// What never changes, and so is shared by clones.
#[derive(Debug)]
pub(super) struct Settings {
    pub(super) params: SamplerParams,
    pub(super) vocab: Vocab,
    pub(super) whitelist: Option<Vec<u32>>,
    pub(super) stop_strings: Patterns,
}

impl Settings {
    pub(super) fn new(vocab: &Vocab, params: SamplerParams) -> Result<Self> {
        let n_vocab = vocab.n_tokens();
        params.check()?;
        params.check_ids(n_vocab)?;
        let whitelist = params.whitelist.as_ref();
        let whitelist = whitelist.map(|ids| whitelist_mask(ids, n_vocab));
        Ok(Self {
            whitelist: whitelist.transpose()?,
            stop_strings: Patterns::new(&params.stop_strings)?,
            vocab: vocab.clone(),
            params,
        })
    }
}
