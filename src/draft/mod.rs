//! Guesses at the next tokens, from text that has been seen before. Imports point up this list.

mod index;
mod keys;

mod recent;
mod saved;

mod proposal;
mod stats;

mod adaptive;

mod memory;
mod plan;

mod params;

mod strategies;

mod drafter;

mod batch;

pub(crate) use batch::check_n_rows;
pub use batch::{DraftJob, draft_batch};
pub use drafter::Drafter;
pub use index::MAX_NGRAM;
pub use memory::{DraftMemory, DraftMemoryStats, MIN_MEMORY_BYTES};
pub use params::{DraftParams, DraftStrategy, MAX_DRAFT, MIN_INDEX_BYTES};
pub use plan::CostCurve;
pub use proposal::{Draft, DraftSource};
pub use saved::MAX_SAVED_BYTES;
pub use stats::DraftStats;
