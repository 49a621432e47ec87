//! A row as the sampler sees it. The caller's logits are neither changed nor copied: edits and
//! masks are applied to a block when it is read.

use super::mask::block_bits;
use crate::memory::TryGrow;
use crate::probs::source::{Dense, MASKED, Source, blocks_of_group, set_bits};
use crate::simd::{self, BLOCK, Block, Group, LANES};
use crate::{Result, TokenId};

/// The logits that differ from the row's.
#[derive(Debug, Default)]
pub(super) struct Overlay {
    /// By token. Only those that `edited` marks mean anything.
    logits: Vec<f32>,
    /// By block, a bit for each token.
    edited: Vec<u128>,
    edited_blocks: Vec<usize>,
}

impl Overlay {
    pub(super) fn reset(&mut self, n_vocab: usize) -> Result<()> {
        self.edited_blocks
            .drain(..)
            .for_each(|block| self.edited[block] = 0);
        if self.logits.len() < n_vocab {
            let n_blocks = n_vocab.div_ceil(BLOCK).next_multiple_of(LANES);
            self.edited_blocks.try_reserve(n_blocks)?;
            self.edited.try_resize(n_blocks, 0)?;
            self.logits.try_resize(n_vocab, 0.0)?;
        }
        Ok(())
    }

    /// `change` must leave NaN and +inf as they are, for the pass to find.
    #[inline]
    pub(super) fn edit(&mut self, row: &Dense, id: TokenId, change: impl FnOnce(f32) -> f32) {
        let index = id as usize;
        self.logits[index] = change(self.logit(row, index));
        let bits = &mut self.edited[index / BLOCK];
        if *bits == 0 {
            self.edited_blocks.push(index / BLOCK);
        }
        *bits |= 1 << (index % BLOCK);
    }

    pub(super) fn ban(&mut self, row: &Dense, id: TokenId) {
        self.edit(row, id, masked);
    }

    #[inline]
    fn logit(&self, row: &Dense, index: usize) -> f32 {
        let is_edited = self.edited[index / BLOCK] >> (index % BLOCK) & 1 == 1;
        if is_edited {
            self.logits[index]
        } else {
            row.logit(index)
        }
    }
}

/// A fault is an error even where it is masked, so that it does not depend on the settings.
fn masked(logit: f32) -> f32 {
    if logit < f32::INFINITY { MASKED } else { logit }
}

/// A row with its edits, its masks, and a floor below which tokens are masked.
pub(super) struct Edited<'a> {
    pub(super) row: Dense<'a>,
    pub(super) overlay: &'a Overlay,
    pub(super) masks: [Option<&'a [u32]>; 2],
    pub(super) floor: f32,
}

impl Edited<'_> {
    /// The only blocks that differ from the row's, unless any of them may.
    pub(super) fn changed_blocks(&self) -> Option<&[usize]> {
        let is_sparse = self.masks.iter().all(Option::is_none) && self.floor == MASKED;
        is_sparse.then_some(&self.overlay.edited_blocks)
    }

    fn allowed(&self, block: usize) -> u128 {
        self.masks
            .iter()
            .flatten()
            .fold(u128::MAX, |bits, mask| bits & block_bits(mask, block))
    }
}

impl Source for Edited<'_> {
    fn len(&self) -> usize {
        self.row.len()
    }

    fn logit(&self, index: usize) -> f32 {
        let logit = self.overlay.logit(&self.row, index);
        let is_allowed = self.allowed(index / BLOCK) >> (index % BLOCK) & 1 == 1;
        if is_allowed && logit >= self.floor {
            logit
        } else {
            masked(logit)
        }
    }

    #[inline]
    fn block<'s>(&'s self, index: usize, spare: &'s mut Block) -> &'s Block {
        let (edited, allowed) = (self.overlay.edited[index], self.allowed(index));
        if edited == 0 && allowed == u128::MAX && self.floor == MASKED {
            return self.row.block(index, spare);
        }
        self.row.copy_padded(index * BLOCK, spare);
        set_bits(edited).for_each(|i| spare[i] = self.overlay.logits[index * BLOCK + i]);
        if allowed != u128::MAX {
            simd::mask_unless(spare, allowed);
        }
        if self.floor > MASKED {
            simd::mask_below(spare, self.floor);
        }
        spare
    }

    fn group<'s>(&'s self, index: usize, spares: &'s mut [Block; LANES]) -> Group<'s> {
        match self.changed_blocks() {
            Some([]) => self.row.group(index, spares),
            _ => blocks_of_group(self, index, spares),
        }
    }
}
