//! Changing a row of logits in place.

use half::{bf16, f16};

use super::logits::{Element, LogitsTensor};
use super::store::{download, upload};
use crate::error::ensure;
use crate::memory::TryGrow;
use crate::token::index_of;
use crate::{Result, TokenId};

/// With more edits than this, moving a device's whole row is quicker than a transfer for each.
const MOST_SINGLE_EDITS: usize = 8;

impl LogitsTensor {
    /// Adds `amounts[i]` to the logit of `ids[i]`, and masks each token whose bit of `mask` is clear.
    ///
    /// An amount of -inf bans. A sum saturates, so nothing else masks a token. NaN and +inf stay in
    /// the row, to be reported when it is read.
    pub fn patch(
        &mut self,
        row: usize,
        ids: &[TokenId],
        amounts: &[f32],
        mask: Option<&[u32]>,
    ) -> Result<()> {
        let (n_vocab, n_rows, size) = (self.n_vocab, self.n_rows, self.element.size());
        ensure!(row < n_rows, "row is {row}, but the tensor has {n_rows}");
        ensure!(
            ids.len() == amounts.len(),
            "there are {} amounts for {} ids",
            amounts.len(),
            ids.len()
        );
        for (&id, &amount) in ids.iter().zip(amounts) {
            index_of(id, n_vocab)?;
            ensure!(amount < f32::INFINITY, "the bias of token {id} is {amount}");
        }
        let (n_words, needed) = (mask.map_or(usize::MAX, <[_]>::len), n_vocab.div_ceil(32));
        ensure!(
            n_words >= needed,
            "the mask has {n_words} words, but {n_vocab} tokens need {needed}"
        );

        let (element, start) = (self.element, row * self.stride);
        let patch_row = |logits: &mut [u8]| {
            for (&id, &amount) in ids.iter().zip(amounts) {
                element.add(&mut logits[id as usize * size..][..size], amount);
            }
            let Some(mask) = mask else { return };
            for (id, logit) in logits.chunks_exact_mut(size).enumerate() {
                if mask[id / 32] >> (id % 32) & 1 == 0 {
                    element.add(logit, f32::NEG_INFINITY);
                }
            }
        };
        let is_on_host = self.is_on_host()?;
        // SAFETY: the contract of `new`; the row and the ids are within the tensor.
        unsafe {
            if is_on_host {
                let first = (*self.tensor).data.cast::<u8>().add(start);
                patch_row(std::slice::from_raw_parts_mut(first, self.row_bytes()));
            } else if mask.is_none() && ids.len() <= MOST_SINGLE_EDITS {
                for (&id, &amount) in ids.iter().zip(amounts) {
                    let (logit, offset) = (&mut [0; 4][..size], start + id as usize * size);
                    download(self.tensor, offset, logit);
                    element.add(logit, amount);
                    upload(self.tensor, offset, logit);
                }
            } else {
                let mut logits = Vec::new();
                logits.try_resize(self.row_bytes(), 0)?;
                download(self.tensor, start, &mut logits);
                patch_row(&mut logits);
                upload(self.tensor, start, &logits);
            }
        }
        Ok(())
    }
}

impl Element {
    fn add(self, bytes: &mut [u8], amount: f32) {
        let (logit, max) = match self {
            Self::F32 => (
                f32::from_ne_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]),
                f32::MAX,
            ),
            Self::F16 => (
                f16::from_ne_bytes([bytes[0], bytes[1]]).to_f32(),
                f16::MAX.to_f32(),
            ),
            Self::Bf16 => (
                bf16::from_ne_bytes([bytes[0], bytes[1]]).to_f32(),
                bf16::MAX.to_f32(),
            ),
        };
        if !logit.is_finite() {
            return;
        }
        let sum = if amount.is_finite() {
            (logit + amount).clamp(-max, max)
        } else {
            amount
        };
        match self {
            Self::F32 => bytes.copy_from_slice(&sum.to_ne_bytes()),
            Self::F16 => bytes.copy_from_slice(&f16::from_f32(sum).to_ne_bytes()),
            Self::Bf16 => bytes.copy_from_slice(&bf16::from_f32(sum).to_ne_bytes()),
        }
    }
}
