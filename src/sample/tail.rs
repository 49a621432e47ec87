//! The tokens that a summary leaves out, after the sampler's edits.
//!
//! They are known only by a ceiling on their logits and by bounds on their mass. A step that needs
//! the mass runs at both bounds, and counts only if every cut and the draw come out the same.

use super::list::Item;
use super::overlay::Edited;
use crate::probs::order::Key;
use crate::probs::source::{MASKED, Source};
use crate::probs::summary::Known;
use crate::{Result, Summary};

/// What the device's sums and our own pass over the whole row may differ by, as a share of the mass.
const SLACK: f64 = 1e-5;
/// Logprobs need the mass this closely.
const TIGHT: f64 = 4e-6;

/// Which mass a run assumes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Side {
    Least,
    Middle,
    Most,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Tail {
    /// No unknown token has a greater logit.
    pub(super) ceiling: f32,
    floor: f32,
    /// Temperatures, and the mass at each in units of a token at the floor.
    measured: [(f64, f64); 2],
    n_vocab: usize,
    n_edited: usize,
    is_masked: bool,
    side: Side,
}

impl Tail {
    /// Fills `items` with the known tokens that are not masked, and describes the others.
    pub(super) fn split(
        summary: &Summary,
        known: &Known,
        edits: &Edited,
        side: Side,
        items: &mut Vec<Item>,
    ) -> Result<Self> {
        items.clear();
        items.try_reserve(known.entries().len())?;
        for entry in known.entries() {
            let index = entry.id as usize;
            let logit = edits.overlay.edit_of(index).unwrap_or(entry.logprob);
            if logit > MASKED && edits.allows(index) {
                items.push(Item::new(Key::new(logit, index)));
            }
        }
        let mut tail = Self {
            ceiling: summary.floor,
            floor: summary.floor,
            measured: [
                (1.0, summary.tail),
                (summary.temperature.into(), summary.tempered_tail),
            ],
            n_vocab: known.len(),
            n_edited: 0,
            is_masked: edits.masks.iter().any(Option::is_some),
            side,
        };
        // These were edited as if they lay at the floor, and no edit changes the order of two logits.
        for (_, logit) in edits
            .overlay
            .edits()
            .filter(|&(index, _)| known.find(index).is_none())
        {
            tail.ceiling = tail.ceiling.max(logit);
            tail.n_edited += 1;
        }
        Ok(tail)
    }

    /// Whether every unknown token is masked.
    pub(super) fn is_empty(&self) -> bool {
        self.ceiling == MASKED
    }

    /// The mass of all tokens, given that of the known ones. `max` is above the ceiling.
    pub(super) fn total(&self, known: f64, max: f32, temperature: f64) -> f64 {
        let (least, most) = self.bounds(max, temperature);
        match self.side {
            Side::Least => (known + least) * (1.0 - SLACK),
            Side::Middle => known + 0.5 * (least + most),
            Side::Most => (known + most) * (1.0 + SLACK),
        }
    }

    pub(super) fn is_tight(&self, total: f64, max: f32, temperature: f64) -> bool {
        let (least, most) = self.bounds(max, temperature);
        most - least <= TIGHT * total
    }

    fn bounds(&self, max: f32, temperature: f64) -> (f64, f64) {
        let weight = |logit: f32| libm::exp((f64::from(logit) - f64::from(max)) / temperature);
        // A schedule's temperature reaches the device as an f32.
        let is_this = |&&(other, _): &&(f64, f64)| (other / temperature - 1.0).abs() < 2e-7;
        let (least, most) = match self.measured.iter().find(is_this) {
            Some(&(_, mass)) if self.is_masked => (0.0, mass),
            Some(&(_, mass)) => ((mass - self.n_edited as f64).max(0.0), mass),
            None if temperature < 1.0 => (0.0, self.measured[0].1),
            None => (0.0, self.n_vocab as f64),
        };
        let n_raised = if self.ceiling > self.floor {
            self.n_edited
        } else {
            0
        };
        let raised = n_raised as f64 * weight(self.ceiling);
        (
            least * weight(self.floor),
            most * weight(self.floor) + raised,
        )
    }
}
