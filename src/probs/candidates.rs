//! llama.cpp's candidate array as a dense row of its own.

use super::row::Candidate;
use super::sweep::check_logit;
use crate::error::ensure;
use crate::memory::TryGrow;
use crate::simd;
use crate::simd::MASKED;
use crate::token::{check_vocab_size, index_of};
use crate::{MAX_VOCAB, Result, TokenId};

/// The candidates in order of id, so that ties fall as they would in a whole row.
#[derive(Clone, Debug, Default)]
pub(crate) struct Unpacked {
    pub(crate) logits: Vec<f32>,
    /// Empty when each id equals its index.
    ids: Vec<TokenId>,
    pairs: Vec<(TokenId, f32)>,
}

impl Unpacked {
    pub(super) fn load(&mut self, candidates: &[Candidate]) -> Result<()> {
        self.ids.clear();
        if self.load_in_id_order(candidates)? {
            return Ok(());
        }
        self.pairs.try_reset(candidates.len())?;
        for (index, candidate) in candidates.iter().enumerate() {
            checked_id(index, candidate)?;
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

    /// The candidates as a row of `n_vocab` logits. Absent tokens are masked.
    #[inline(never)]
    pub(crate) fn spread(&mut self, candidates: &[Candidate], n_vocab: usize) -> Result<&[f32]> {
        check_vocab_size(candidates.len())?;
        if self.load_in_id_order(candidates)? {
            self.logits.try_resize(n_vocab, MASKED)?;
            return Ok(&self.logits);
        }
        // NaN marks a token that has not been seen yet.
        self.logits.clear();
        self.logits.try_resize(n_vocab, f32::NAN)?;
        for (index, candidate) in candidates.iter().enumerate() {
            if let Some(logit) = self.logits.get_mut(checked_id(index, candidate)?) {
                ensure!(
                    logit.is_nan(),
                    "token id {} is in the row twice",
                    candidate.id
                );
                *logit = candidate.logit;
            }
        }
        self.logits
            .iter_mut()
            .for_each(|logit| *logit = logit.max(MASKED));
        Ok(&self.logits)
    }

    /// Copies the logits, and tells whether each id is its index.
    fn load_in_id_order(&mut self, candidates: &[Candidate]) -> Result<bool> {
        self.logits.try_resize(candidates.len(), 0.0)?;
        Ok(simd::unpack_in_id_order(
            bytemuck::cast_slice(candidates),
            &mut self.logits,
        ))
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

fn checked_id(index: usize, candidate: &Candidate) -> Result<usize> {
    check_logit(index, candidate.logit)?;
    index_of(candidate.id, MAX_VOCAB).map_err(|error| error.at(format_args!("index {index}")))
}
