//! The next token's chances: evidence from the texts, its features, and the model that scores them.

mod evidence;
mod findings;

mod nominees;

mod features;

mod prior;

mod model;

mod prediction;

pub(super) use evidence::lengths;
pub(super) use findings::{CopyState, Sources};
pub(super) use model::Model;
pub(super) use prediction::{Prediction, explain};
