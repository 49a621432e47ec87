//! An edited row, known by its block figures. Each is computed when it is first needed, so a chain
//! that starts with top-k never takes the row's exponentials.

use super::list::{self, Item};
use crate::edits::Edited;
use crate::os::hot;
use crate::probs::order::Key;
use crate::probs::source::{Source, reaching};
use crate::probs::sweep::Sweep;
use crate::simd::{self, BLOCK, Block, MASKED, PreciseExp};
use crate::{Error, ErrorKind, Result};

pub(super) fn no_token_left() -> Error {
    let message = "no token is left: each is masked (-inf), banned or not in the mask";
    Error::new(ErrorKind::AllMasked, message)
}

pub(super) struct WholeRow<'a> {
    pub(super) edited: Edited<'a>,
    /// The pass that has already been made over the unedited row.
    pub(super) raw: Option<&'a Sweep>,
    pub(super) sweep: &'a mut Sweep,
}

impl WholeRow<'_> {
    /// Fills in the sweep's maxima.
    pub(super) fn find_maxima(&mut self) -> Result<()> {
        if !self.edited.is_sparse() {
            return self.sweep.find_maxima(&self.edited).map_err(blame_settings);
        }
        match self.raw {
            Some(raw) => self.sweep.copy_maxima(raw),
            None => self.sweep.find_maxima(&self.edited.row)?,
        }
        self.update_maxima()
    }

    /// Fills in the whole sweep.
    pub(super) fn find_masses(&mut self, temperature: f64) -> Result<()> {
        let row = self.edited;
        let blocks = row.edited_blocks();
        if temperature != 1.0 || !row.is_sparse() || blocks.len() > Edited::MOST_BLOCKS_TO_PATCH {
            return self
                .sweep
                .find_masses(&row, temperature)
                .map_err(blame_settings);
        }
        // The same steps with raw logprobs or without, so that they cannot change the draw.
        match self.raw.filter(|raw| raw.has_masses()) {
            Some(raw) => self.sweep.copy_masses(raw),
            None => self.sweep.find_masses(&row.row, 1.0)?,
        }
        if blocks.is_empty() {
            return Ok(());
        }
        let raw_max = self.sweep.max;
        self.update_maxima()?;
        self.sweep.update_masses(&row, blocks, raw_max)
    }

    hot!(
        "chain",
        /// From the unedited row's maxima to a sparsely edited one's.
        fn update_maxima(&mut self) -> Result<()> {
            let maxima = self.sweep.maxima.as_flattened_mut();
            for &index in self.edited.edited_blocks() {
                maxima[index] = self.edited.block_max(index, maxima[index]);
            }
            self.sweep.update_max(&self.edited).map_err(blame_settings)
        }
    );

    /// Visits each block that has an unmasked token. The maxima are known.
    pub(super) fn for_each_block(&self, mut visit: impl FnMut(usize, &Block)) {
        let mut spare = [0.0; BLOCK];
        let unmasked = reaching(&self.sweep.maxima, f32::MIN);
        unmasked.for_each(|index| visit(index, self.edited.block(index, &mut spare)));
    }

    /// The token that `target` falls in, among those after `last_of_head` taken by id. It skips whole
    /// blocks by their masses.
    #[inline(never)]
    pub(super) fn walk(&self, last_of_head: Key, mut target: f64, exp: &PreciseExp) -> Option<Key> {
        let rest_of = |index: usize| -> Block {
            let mut spare = [0.0; BLOCK];
            let block = self.edited.block(index, &mut spare);
            let is_rest = |i: usize| Key::new(block[i], index * BLOCK + i) > last_of_head;
            std::array::from_fn(|i| if is_rest(i) { block[i] } else { MASKED })
        };
        let (masses, maxima) = (
            self.sweep.masses.as_flattened(),
            self.sweep.maxima.as_flattened(),
        );
        for (index, (&mass, &max)) in masses.iter().zip(maxima).enumerate() {
            // Summed again without the head's tokens: subtracting them would cancel.
            let mass = f64::from(match Key::new(max, index * BLOCK) <= last_of_head {
                true => simd::block_mass(&rest_of(index), exp),
                false => mass,
            });
            if target >= mass {
                target -= mass;
                continue;
            }
            let logits = rest_of(index);
            let mut items: [Item; BLOCK] =
                std::array::from_fn(|i| Item::new(Key::new(logits[i], index * BLOCK + i)));
            list::weigh(&mut items, exp);
            // The block's mass may be a rough one, so the share of it is what carries over.
            return list::walk(&items, target / mass * list::mass(&items)).ok();
        }
        None
    }
}

fn blame_settings(error: Error) -> Error {
    match error.kind() {
        ErrorKind::AllMasked => no_token_left(),
        _ => error,
    }
}
