//! llama.cpp's candidate array as a dense row of its own.

use super::row::Candidate;
use super::sweep::check_logit;
use crate::error::ensure;
use crate::memory::TryGrow;
use crate::token::index_of;
use crate::{MAX_VOCAB, Result, TokenId};

/// The candidates in order of id, so that ties fall as they would in a whole row.
#[derive(Clone, Debug, Default)]
pub(super) struct Unpacked {
    pub(super) logits: Vec<f32>,
    /// Empty when each id equals its index.
    ids: Vec<TokenId>,
    pairs: Vec<(TokenId, f32)>,
}

impl Unpacked {
    pub(super) fn load(&mut self, candidates: &[Candidate]) -> Result<()> {
        self.ids.clear();
        self.logits.try_resize(candidates.len(), 0.0)?;
        if crate::simd::unpack_in_id_order(bytemuck::cast_slice(candidates), &mut self.logits) {
            return Ok(());
        }
        self.pairs.try_reset(candidates.len())?;
        for (index, candidate) in candidates.iter().enumerate() {
            check_logit(index, candidate.logit)?;
            index_of(candidate.id, MAX_VOCAB).map_err(|e| e.at(format_args!("index {index}")))?;
            self.pairs.push((candidate.id, candidate.logit));
        }
        self.pairs.sort_unstable_by_key(|&(id, _)| id);
        self.ids.try_reserve(candidates.len())?;
        for (&(id, logit), slot) in self.pairs.iter().zip(&mut self.logits) {
            ensure!(
                self.ids.last() != Some(&id),
                "token id {id} is in the row twice"
            );
            self.ids.push(id);
            *slot = logit;
        }
        Ok(())
    }

    pub(super) fn id_at(&self, index: usize) -> TokenId {
        self.ids.get(index).copied().unwrap_or(index as TokenId)
    }

    /// Where the token is, if it is a candidate.
    pub(super) fn find(&self, id: TokenId) -> Result<Option<usize>> {
        let index = index_of(id, MAX_VOCAB)?;
        Ok(match self.ids.is_empty() {
            true => (index < self.logits.len()).then_some(index),
            false => self.ids.binary_search(&id).ok(),
        })
    }
}
