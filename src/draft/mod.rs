//! Guesses at the next tokens, from text that has been seen before.

mod adaptive;
mod batch;
mod cost;
mod drafter;
mod firsts;
mod fuzzy;
mod index;
mod lookup;
mod memory;
mod ngram;
mod params;
mod plan;
mod proposal;
mod stats;
mod weighted;

pub(crate) use batch::check_n_rows;
pub use batch::{DraftJob, draft_batch};
pub use cost::CostCurve;
pub use drafter::Drafter;
pub use memory::{DraftMemory, DraftMemoryStats, MIN_MEMORY_BYTES};
pub use params::{DraftParams, DraftStrategy, MAX_DRAFT, MAX_NGRAM, MIN_INDEX_BYTES};
pub use proposal::{Draft, DraftSource};
pub use stats::DraftStats;
