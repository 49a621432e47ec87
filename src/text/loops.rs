//! Tells when the output ends with one block of tokens, over and over.

use crate::{SamplerParams, TokenId};

/// It needs no state. Blocks are compared from the far end, where they differ at once unless the
/// reply is about to end.
#[inline(never)]
pub(super) fn ends_in_loop(params: &SamplerParams, output: &[TokenId]) -> bool {
    let n_blocks = params.loop_repeats as usize;
    let longest = output.len().checked_div(n_blocks).unwrap_or(0);
    let periods = params.loop_min_period as usize..=longest.min(params.loop_max_period as usize);
    periods.into_iter().any(|period| {
        let blocks = &output[output.len() - n_blocks * period..];
        blocks[0] == blocks[period] && blocks.starts_with(&blocks[period..])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_block_must_be_whole_each_time_and_of_a_period_in_range() {
        let mut params = SamplerParams::default();
        (params.loop_repeats, params.loop_min_period) = (3, 2);
        assert!(ends_in_loop(&params, &[9, 1, 2, 1, 2, 1, 2]));
        assert!(!ends_in_loop(&params, &[9, 9, 2, 1, 2, 1, 2]));
        assert!(!ends_in_loop(&params, &[9, 7, 7, 7, 7, 7]));
    }
}
