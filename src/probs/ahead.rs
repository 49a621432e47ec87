//! Fetches the code of a call ahead of its use, since a decode step has left none of it in cache.
//!
//! A line that is fetched on demand takes a trip to memory, and prefetched lines overlap theirs.

use std::ops::Range;

use crate::os::{addresses_of, hot};
use crate::simd::{kernels_of, prefetch_lines};

/// For the start of a call that will find a row's maxima.
#[inline(always)]
pub(crate) fn expect_maxima() {
    prefetch_lines(addresses_of!("pass"));
    prefetch_lines(kernels_of!("pass"));
}

/// For the start of a call that will sum a row.
#[inline(always)]
pub(crate) fn expect_masses() {
    prefetch_lines(addresses_of!("sum"));
    prefetch_lines(kernels_of!("sum"));
}

/// The code that follows a pass. It is asked for a little with each group, because all at once
/// would hold up the row's own lines.
pub(super) struct Later([Range<usize>; 4]);

impl Later {
    #[inline(always)]
    pub(super) fn after_maxima() -> Self {
        Self([
            kernels_of!("best"),
            addresses_of!("best"),
            addresses_of!("reply"),
            0..0,
        ])
    }

    #[inline(always)]
    pub(super) fn after_masses() -> Self {
        Self([
            kernels_of!("mass"),
            addresses_of!("mass"),
            kernels_of!("best"),
            addresses_of!("best"),
        ])
    }

    hot!(
        "entry",
        pub(super) fn fetch_some(&mut self) {
            /// The usual sizes of row then have groups enough.
            const BYTES: usize = 1024;
            if let Some(code) = self.0.iter_mut().find(|code| code.start < code.end) {
                prefetch_lines(code.start..code.end.min(code.start + BYTES));
                code.start += BYTES;
            }
        }
    );
}
