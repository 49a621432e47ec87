//! A saved memory: what followed each short context, as counts. `docs/saved-memory.md` has the format.

mod header;
mod record;

mod counts;

mod writer;

#[cfg(test)]
mod tests;

pub(super) use counts::{Counts, Saved};
pub use header::MAX_SAVED_BYTES;
pub(super) use record::{MAX_ORDER, Successors};
pub(super) use writer::{MIN_SAVED_BYTES, Tally};
