//! The reachability matrix.

use sprs::CsMatI;

use super::{NodeId, Trie};
use crate::Result;
use crate::error::failure;
use crate::memory::TryGrow;
use crate::sort::SortCompactly;

impl Trie {
    /// The number of ones in [`reachability`](Self::reachability). It is below 2^31.
    pub fn n_reachable(&self) -> usize {
        let leaves = 0..self.n_tokens() as NodeId;
        leaves
            .map(|leaf| self.0.tree.prefix_of(leaf).len as usize + 2)
            .sum()
    }

    /// The CSR matrix with a row for each token and a column for each node, and 1 where the node
    /// is the token's leaf or an ancestor of it. A row of weights times this is every node's sum.
    pub fn reachability(&self) -> Result<CsMatI<f32, u32>> {
        let (tree, n_ones) = (&self.0.tree, self.n_reachable());
        let (mut row_starts, mut columns, mut ones) = (Vec::new(), Vec::new(), Vec::new());
        row_starts.try_reset(self.n_tokens() + 1)?;
        columns.try_reset(n_ones)?;
        ones.try_resize(n_ones, 1.0)?;
        row_starts.push(0);
        for leaf in 0..self.n_tokens() as NodeId {
            let start = columns.len();
            columns.push(leaf);
            columns.extend(
                tree.upwards(tree.parent_of(leaf))
                    .map(|place| tree.at(place).node),
            );
            columns[start..].sort_compactly();
            row_starts.push(columns.len() as u32);
        }
        let shape = (self.n_tokens(), self.n_nodes());
        CsMatI::try_new(shape, row_starts, columns, ones)
            .map_err(|(.., cause)| failure!(Internal, "a bug in logitkit: {cause}"))
    }
}
