//! The values of the nodes that have one child, which are most of them.
//!
//! Such nodes form a chain above a leaf or a branch, and all have that source's value. Sources are
//! taken a block at a time, longest chain first. The chains' lowest nodes are then one gather from
//! the first-level cache, and each higher layer is a plain copy of the start of the layer below.

use super::tree::{Place, ROOT, Tree};
use crate::Result;
use crate::memory::TryGrow;

const BLOCK_SOURCES: usize = 4096;

#[derive(Debug, Default)]
struct Block {
    /// Each chain's source, from the block's first.
    offsets: Vec<u16>,
    /// The number of nodes in each layer above the lowest.
    upper_layers: Vec<u16>,
}

#[derive(Debug)]
pub(super) struct Chains {
    n_sources: usize,
    blocks: Vec<Block>,
}

impl Chains {
    /// Numbers the nodes that are left after the leaves and branches.
    pub(super) fn number(tree: &mut Tree) -> Result<Self> {
        let (n_sources, above) = (tree.n_numbered(), chains_by_source(tree)?);
        let (mut blocks, mut chains) = (Vec::new(), Vec::new());
        chains.try_reset(BLOCK_SOURCES)?;
        for above in above.chunks(BLOCK_SOURCES) {
            let in_block = (0..).zip(above).filter(|(_, (len, _))| *len > 0);
            // The type that the branches are sorted as, which spares a second copy of the sort.
            chains.extend(
                in_block.map(|(offset, &(len, lowest))| [u32::MAX - len, offset, len, lowest]),
            );
            chains.sort_unstable();
            blocks.try_push(Block::number(tree, &mut chains)?)?;
        }
        Ok(Self { n_sources, blocks })
    }

    /// Finds the chains' values, given the leaves' and the branches'.
    pub(super) fn fill(&self, values: &mut [f32]) {
        let (sources, mut unknown) = values.split_at_mut(self.n_sources);
        for (block, sources) in self.blocks.iter().zip(sources.chunks(BLOCK_SOURCES)) {
            let (lowest, later) = unknown.split_at_mut(block.offsets.len());
            unknown = later;
            match <&[f32; BLOCK_SOURCES]>::try_from(sources) {
                // The remainder changes no offset, and spares the bounds check.
                Ok(whole) => block.gather(lowest, |offset| whole[offset % BLOCK_SOURCES]),
                Err(_) => block.gather(lowest, |offset| sources[offset]),
            }
            for &n_nodes in &block.upper_layers {
                let (layer, later) = unknown.split_at_mut(n_nodes.into());
                unknown = later;
                layer.copy_from_slice(&lowest[..n_nodes.into()]);
            }
        }
    }
}

/// The length and the lowest node of the chain above each source. Prefixes are read in order,
/// because a walk up each chain would miss the cache at every node.
fn chains_by_source(tree: &Tree) -> Result<Vec<(u32, Place)>> {
    let (mut chains, mut lens_above) = (Vec::new(), Vec::new());
    chains.try_resize(tree.n_numbered(), (0, ROOT))?;
    lens_above.try_resize(tree.prefixes.len(), 0)?;
    for (place, prefix) in tree.prefixes.iter().enumerate() {
        let len = lens_above[place] + 1;
        match (tree.own_tokens(prefix), tree.longer(prefix)) {
            (&[leaf], []) => chains[leaf as usize] = (len, place as Place),
            ([], [only]) if tree.n_children(only) > 1 => {
                chains[only.node as usize] = (len, place as Place)
            }
            ([], [_]) => lens_above[prefix.longer().start] = len,
            _ => {}
        }
    }
    Ok(chains)
}

impl Block {
    /// Numbers the chains a layer at a time, which empties the list.
    fn number(tree: &mut Tree, chains: &mut Vec<[u32; 4]>) -> Result<Self> {
        let mut block = Self::default();
        block.offsets.try_reset(chains.len())?;
        block
            .offsets
            .extend(chains.iter().map(|&[_, offset, ..]| offset as u16));
        loop {
            chains.retain_mut(|[.., n_left, place]| {
                tree.number(*place);
                *place = tree.place_above(*place).unwrap_or(*place);
                *n_left -= 1;
                *n_left > 0
            });
            if chains.is_empty() {
                return Ok(block);
            }
            block.upper_layers.try_push(chains.len() as u16)?;
        }
    }

    #[inline(always)]
    fn gather(&self, lowest: &mut [f32], source: impl Fn(usize) -> f32) {
        for (value, &offset) in lowest.iter_mut().zip(&self.offsets) {
            *value = source(offset.into());
        }
    }
}
