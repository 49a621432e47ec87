//! The values of the nodes that have one child, which are most of them.
//!
//! Such nodes form a chain above a leaf or a branch, and all have that source's value. Sources are
//! taken a block at a time, longest chain first. The chains' lowest nodes are then one gather from
//! the first-level cache, and each higher layer is a plain copy of the start of the layer below.
//!
//! That gather also sorts the leaves for the branches, which would miss the cache at each one in
//! token order. Chains of one length are in the order that the branches read them, and leaves
//! without a chain are parked after them, in as much room as the higher layers have yet to use.

use std::iter::zip;
use std::ops::Range;

use super::NodeId;
use super::tree::{Place, ROOT, Tree};
use crate::Result;
use crate::memory::TryGrow;
use crate::simd::prefetch_after;

const BLOCK_SOURCES: usize = 8192;

#[derive(Debug, Default)]
struct Block {
    sources: Range<usize>,
    first_node: usize,
    /// The source of each lowest node and then of each parked value, from the block's first.
    offsets: Vec<u16>,
    /// The number of nodes in each layer above the lowest.
    upper_layers: Vec<u16>,
    n_lowest: usize,
}

#[derive(Debug)]
pub(super) struct Chains {
    above_leaves: Vec<Block>,
    above_branches: Vec<Block>,
}

/// What is known of a source, before its chain is numbered.
#[derive(Clone, Copy, Default)]
struct Chain {
    len: u32,
    lowest: Place,
    /// The index of the branches' read of it.
    read: u32,
}

impl Chains {
    /// Numbers the nodes that are left after the leaves and branches, and points the branches'
    /// `reads` of leaves at the copies that `sort_leaves` makes.
    pub(super) fn number(tree: &mut Tree, reads: &mut [NodeId]) -> Result<Self> {
        let chains = chains_by_source(tree, reads)?;
        let n_leaves = tree.n_tokens();
        let above_leaves = number_blocks(tree, &chains, 0..n_leaves, true)?;
        let above_branches = number_blocks(tree, &chains, n_leaves..chains.len(), false)?;
        for block in &above_leaves {
            for (copy, &offset) in (block.first_node..).zip(&block.offsets) {
                let leaf = block.sources.start + usize::from(offset);
                // A trie of one token has no branch.
                if let Some(read) = reads.get_mut(chains[leaf].read as usize) {
                    *read = copy as NodeId;
                }
            }
        }
        Ok(Self {
            above_leaves,
            above_branches,
        })
    }

    /// Copies the leaves' values to where the branches read them.
    pub(super) fn sort_leaves(&self, values: &mut [f32]) {
        for block in &self.above_leaves {
            block.gather(values, 0);
        }
    }

    /// Gives the leaves their weights, and sorts them in the same pass.
    pub(super) fn set_and_sort_leaves(&self, weights: &[f32], values: &mut [f32]) {
        for block in &self.above_leaves {
            block.set_and_gather(&weights[block.sources.clone()], values);
        }
    }

    /// Finds the rest of the chains' values, once the branches have theirs.
    pub(super) fn fill(&self, values: &mut [f32]) {
        for block in &self.above_branches {
            block.gather(values, 0);
            block.copy_layers(values);
        }
        for block in &self.above_leaves {
            block.copy_layers(values);
        }
    }
}

/// Prefixes are read in order, because a walk up each chain would miss the cache at every node.
fn chains_by_source(tree: &Tree, reads: &[NodeId]) -> Result<Vec<Chain>> {
    let (mut chains, mut lens_above) = (Vec::new(), Vec::new());
    chains.try_resize(tree.n_numbered(), Chain::default())?;
    lens_above.try_resize(tree.prefixes.len(), 0)?;
    for (lowest, prefix) in (ROOT..).zip(&tree.prefixes) {
        let len = lens_above[lowest as usize] + 1;
        let chain = Chain {
            len,
            lowest,
            read: 0,
        };
        match (tree.own_tokens(prefix), tree.longer(prefix)) {
            (&[leaf], []) => chains[leaf as usize] = chain,
            ([], [only]) if tree.n_children(only) > 1 => chains[only.node as usize] = chain,
            ([], [_]) => lens_above[prefix.longer().start] = len,
            _ => {}
        }
    }
    for (read, &source) in (0..).zip(reads) {
        chains[source as usize].read = read;
    }
    Ok(chains)
}

fn number_blocks(
    tree: &mut Tree,
    chains: &[Chain],
    sources: Range<usize>,
    may_park: bool,
) -> Result<Vec<Block>> {
    let (mut blocks, mut ordered) = (Vec::new(), Vec::new());
    ordered.try_reset(BLOCK_SOURCES)?;
    for first in sources.clone().step_by(BLOCK_SOURCES) {
        let sources = first..sources.end.min(first + BLOCK_SOURCES);
        // The type that the branches are sorted as, which spares a second copy of the sort.
        let key = |(offset, chain): (_, &Chain)| [!chain.len, chain.read, offset, chain.lowest];
        ordered.clear();
        ordered.extend((0..).zip(&chains[sources.clone()]).map(key));
        ordered.sort_unstable();
        blocks.try_push(Block::number(tree, sources, &mut ordered, may_park)?)?;
    }
    Ok(blocks)
}

impl Block {
    /// Numbers the chains a layer at a time.
    fn number(
        tree: &mut Tree,
        sources: Range<usize>,
        ordered: &mut [[u32; 4]],
        may_park: bool,
    ) -> Result<Self> {
        let mut block = Self {
            sources,
            first_node: tree.n_numbered(),
            ..Self::default()
        };
        for layer in 0..!ordered[0][0] {
            let n_nodes = ordered.partition_point(|&[not_len, ..]| !not_len > layer);
            for [.., place] in &mut ordered[..n_nodes] {
                tree.number(*place);
                *place = tree.place_above(*place).unwrap_or(ROOT);
            }
            match layer {
                0 => block.n_lowest = n_nodes,
                _ => block.upper_layers.try_push(n_nodes as u16)?,
            }
        }
        let n_copies = match may_park {
            true => ordered.len().min(tree.n_numbered() - block.first_node),
            false => block.n_lowest,
        };
        block.offsets.try_reset(n_copies)?;
        let offsets = ordered[..n_copies]
            .iter()
            .map(|&[_, _, offset, _]| offset as u16);
        block.offsets.extend(offsets);
        Ok(block)
    }

    /// A batch's output is not in cache. Copying a line of weights for each line that is gathered
    /// hides some of the wait for it behind that work.
    fn set_and_gather(&self, weights: &[f32], values: &mut [f32]) {
        const LINE: usize = 16;
        const BYTES_AHEAD: usize = 2048;
        let (known, copies) = values.split_at_mut(self.first_node);
        let leaves = &mut known[self.sources.clone()];
        let mut n_done = 0;
        if let Some(whole) = weights.first_chunk::<BLOCK_SOURCES>() {
            let to_copy = zip(leaves.as_chunks_mut().0, whole.as_chunks::<LINE>().0);
            let offsets = self.offsets.as_chunks::<LINE>().0;
            let to_gather = zip(copies.as_chunks_mut::<LINE>().0, offsets);
            for ((leaves, weights), (copies, offsets)) in zip(to_copy, to_gather) {
                prefetch_after(leaves, BYTES_AHEAD);
                prefetch_after(copies, BYTES_AHEAD);
                // The next block's weights, and this one's upper layers.
                prefetch_after(weights, size_of_val(whole));
                prefetch_after(copies, size_of_val(whole));
                *leaves = *weights;
                for (copy, &offset) in zip(copies, offsets) {
                    *copy = whole[usize::from(offset) % BLOCK_SOURCES];
                }
            }
            n_done = offsets.len() * LINE;
        }
        leaves[n_done..].copy_from_slice(&weights[n_done..]);
        self.gather(values, n_done);
    }

    fn gather(&self, values: &mut [f32], n_done: usize) {
        let (known, copies) = values.split_at_mut(self.first_node);
        let offsets = self.offsets[n_done..].iter().map(|&own| usize::from(own));
        let pairs = zip(&mut copies[n_done..], offsets);
        let sources = &known[self.sources.start..];
        match sources.first_chunk::<BLOCK_SOURCES>() {
            // The remainder changes no offset, and spares the bounds check.
            Some(whole) => pairs.for_each(|(copy, offset)| *copy = whole[offset % BLOCK_SOURCES]),
            None => pairs.for_each(|(copy, offset)| *copy = sources[offset]),
        }
    }

    fn copy_layers(&self, values: &mut [f32]) {
        let (lowest, mut unknown) = values[self.first_node..].split_at_mut(self.n_lowest);
        for &n_nodes in &self.upper_layers {
            let (layer, later) = unknown.split_at_mut(n_nodes.into());
            layer.copy_from_slice(&lowest[..n_nodes.into()]);
            unknown = later;
        }
    }
}
