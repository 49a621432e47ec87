//! A row as the sampler sees it. The caller's logits are neither changed nor copied: edits and
//! masks are applied to a block when it is read.

use super::mask::{block_bits, has_bit};
use super::penalties::PenaltyTable;
use crate::memory::TryGrow;
use crate::os::hot;
use crate::probs::source::{Dense, Source, blocks_of_group, set_bits};
use crate::simd::{self, BLOCK, Block, Group, LANES, MASKED};
use crate::{Result, TokenId};

/// The logits that differ from the row's.
#[derive(Debug, Default)]
pub(crate) struct Overlay {
    /// By token. Only those that `edited` marks mean anything.
    logits: Vec<f32>,
    /// By block, a bit for each token.
    edited: Vec<u128>,
    edited_blocks: Vec<usize>,
}

impl Overlay {
    hot!(
        "chain",
        pub(crate) fn reset(&mut self, n_vocab: usize) -> Result<()> {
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
    );

    /// `change` must leave NaN and +inf as they are, for the pass to find.
    #[inline]
    pub(crate) fn edit(
        &mut self,
        row: &impl Fn(usize) -> f32,
        id: TokenId,
        change: impl FnOnce(f32) -> f32,
    ) {
        let index = id as usize;
        self.logits[index] = change(self.edit_of(index).unwrap_or_else(|| row(index)));
        let bits = &mut self.edited[index / BLOCK];
        if *bits == 0 {
            self.edited_blocks.push(index / BLOCK);
        }
        *bits |= 1 << (index % BLOCK);
    }

    /// Changes the logits that are edited already.
    pub(super) fn edit_all(&mut self, change: impl Fn(usize, f32) -> f32) {
        for &block in &self.edited_blocks {
            for index in set_bits(self.edited[block]).map(|i| block * BLOCK + i) {
                self.logits[index] = change(index, self.logits[index]);
            }
        }
    }

    pub(crate) fn ban(&mut self, row: &impl Fn(usize) -> f32, id: TokenId) {
        self.edit(row, id, masked);
    }

    #[inline]
    pub(crate) fn edit_of(&self, index: usize) -> Option<f32> {
        let is_edited = self.edited[index / BLOCK] >> (index % BLOCK) & 1 == 1;
        is_edited.then(|| self.logits[index])
    }

    /// Each edited token's index and new logit.
    pub(crate) fn edits(&self) -> impl Iterator<Item = (usize, f32)> {
        let tokens_of =
            |&block: &usize| set_bits(self.edited[block]).map(move |i| block * BLOCK + i);
        let tokens = self.edited_blocks.iter().flat_map(tokens_of);
        tokens.map(|index| (index, self.logits[index]))
    }
}

/// A fault is an error even where it is masked, so that it does not depend on the settings.
fn masked(logit: f32) -> f32 {
    if logit < f32::INFINITY { MASKED } else { logit }
}

/// A row with its edits, its masks, and a floor below which tokens are masked.
#[derive(Clone, Copy)]
pub(crate) struct Edited<'a> {
    pub(crate) row: Dense<'a>,
    pub(crate) overlay: &'a Overlay,
    /// For the tokens that the overlay lacks.
    pub(crate) penalties: Option<&'a PenaltyTable>,
    /// The whitelist, the caller's and the constraint's.
    pub(crate) masks: [Option<&'a [u32]>; 3],
    pub(crate) floor: f32,
}

impl Edited<'_> {
    /// With more edited blocks than this, a pass is cheaper than summing each again.
    pub(crate) const MOST_BLOCKS_TO_PATCH: usize = 200;

    /// Whether it differs from the row in single tokens at most.
    pub(crate) fn is_sparse(&self) -> bool {
        self.masks.iter().all(Option::is_none) && self.floor == MASKED && self.penalties.is_none()
    }

    pub(crate) fn is_unedited(&self) -> bool {
        self.is_sparse() && self.edited_blocks().is_empty()
    }

    pub(crate) fn allows(&self, index: usize) -> bool {
        self.masks.iter().flatten().all(|mask| has_bit(mask, index))
    }

    pub(crate) fn edited_blocks(&self) -> &[usize] {
        &self.overlay.edited_blocks
    }

    /// A sparse row's block maximum, given the unedited one. Most edits leave it as it is.
    pub(crate) fn block_max(&self, index: usize, raw_max: f32) -> f32 {
        let mut tokens = set_bits(self.overlay.edited[index]).map(|i| index * BLOCK + i);
        if tokens.all(|i| self.row.logit(i).max(self.overlay.logits[i]) < raw_max) {
            return raw_max;
        }
        simd::block_max(self.block(index, &mut [0.0; BLOCK]))
    }

    fn build(&self, first: usize, blocks: &mut [Block]) {
        self.row
            .copy_padded(first * BLOCK, blocks.as_flattened_mut());
        self.penalties
            .inspect(|own| own.apply_to_blocks(first, blocks));
        for (block, index) in blocks.iter_mut().zip(first..) {
            let edited = set_bits(self.overlay.edited[index]);
            edited.for_each(|i| block[i] = self.overlay.logits[index * BLOCK + i]);
        }
        for mask in self.masks.iter().flatten() {
            simd::mask_unless(blocks, |i| block_bits(mask, first + i));
        }
        if self.floor > MASKED {
            simd::mask_below(blocks, self.floor);
        }
    }
}

impl Source for Edited<'_> {
    fn len(&self) -> usize {
        self.row.len()
    }

    fn logit(&self, index: usize) -> f32 {
        let raw = self.row.logit(index);
        let penalised = || self.penalties.map_or(raw, |own| own.apply(index, raw));
        let logit = self.overlay.edit_of(index).unwrap_or_else(penalised);
        if self.allows(index) && logit >= self.floor {
            logit
        } else {
            masked(logit)
        }
    }

    #[inline]
    fn in_place(&self) -> &[Block] {
        match self.is_unedited() {
            true => self.row.in_place(),
            false => &[],
        }
    }

    #[inline]
    fn block<'s>(&'s self, index: usize, spare: &'s mut Block) -> &'s Block {
        if self.is_unedited() || (self.is_sparse() && self.overlay.edited[index] == 0) {
            return self.row.block(index, spare);
        }
        self.build(index, std::slice::from_mut(spare));
        spare
    }

    fn group<'s>(&'s self, index: usize, spares: &'s mut [Block; LANES]) -> Group<'s> {
        let blocks = index * LANES..(index + 1) * LANES;
        if !self.is_sparse() {
            self.build(blocks.start, spares);
            spares.each_ref()
        } else if self.edited_blocks().is_empty()
            || self.overlay.edited[blocks].iter().all(|&bits| bits == 0)
        {
            self.row.group(index, spares)
        } else {
            blocks_of_group(self, index, spares)
        }
    }
}
