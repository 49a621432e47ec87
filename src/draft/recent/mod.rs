//! The live part of a shared memory: its latest text, and where that has the context's last tokens.

mod buckets;
mod cascade;
mod ring;

pub(super) use buckets::N_SEEN;
pub(super) use cascade::{LENGTHS, N_LEVELS, Recent};
pub(super) use ring::MAX_MATCH;
