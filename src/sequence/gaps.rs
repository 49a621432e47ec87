//! The tokens that context shifts have removed. The sampler keeps them; the model has lost them.

use std::ops::Range;

use crate::Result;
use crate::memory::try_to_vec;

/// Ranges of the sampler's tokens, in order and apart.
#[derive(Debug, Default)]
pub(super) struct Gaps(Vec<Range<usize>>);

impl Gaps {
    pub(super) fn try_clone(&self) -> Result<Self> {
        try_to_vec(&self.0).map(Self)
    }

    pub(super) fn n_tokens(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    /// How many tokens there are up to the last of the context's first `len`, removed ones too.
    pub(super) fn full_len(&self, len: usize) -> usize {
        let skip = |len, gap: &Range<usize>| {
            if gap.start < len {
                len + gap.len()
            } else {
                len
            }
        };
        self.0.iter().fold(len, skip)
    }

    /// Removes a range of the context that is not empty.
    pub(super) fn add(&mut self, range: Range<usize>) -> Result<()> {
        self.0.try_reserve(1)?;
        // It takes in the gaps within it and on either side.
        let gap = self.full_len(range.start)..self.full_len(range.end + 1) - 1;
        self.0.retain(|old| !gap.contains(&old.start));
        let index = self.0.partition_point(|old| old.start < gap.start);
        self.0.insert(index, gap);
        Ok(())
    }

    /// `full_len` is 0 or a result of [`full_len`](Self::full_len), so it splits no gap.
    pub(super) fn truncate(&mut self, full_len: usize) {
        self.0.retain(|gap| gap.start < full_len);
    }
}
