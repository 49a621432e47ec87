//! The values of the nodes that have several children.
//!
//! A child that has one child itself is skipped for the leaf or branch below it, its source. A
//! branch's height is one more than its highest source's. Branches of one height and fan-out are
//! numbered together, so that each group is one loop with nothing to mispredict.

use std::cell::Cell;

use super::NodeId;
use super::tree::{Place, Tree};
use crate::Result;
use crate::memory::TryGrow;

/// A level rounds to f32 at most four times, so this many stay within 4e-6. Higher branches pass
/// their sums on in f64.
const MAX_SHORT_HEIGHT: u32 = 16;

type Values = [Cell<f32>];

#[derive(Clone, Copy, Debug)]
struct Group {
    fan_out: u32,
    n_nodes: u32,
}

#[derive(Debug, Default)]
pub(super) struct Branches {
    short: Vec<Group>,
    tall: Vec<Group>,
    n_tall: usize,
    /// Where each branch in turn reads its sources.
    pub(super) sources: Vec<NodeId>,
}

/// How two values make one.
pub(super) trait Combine {
    const IDENTITY: f64;

    fn of<T: Copy + PartialOrd + std::ops::Add<Output = T>>(a: T, b: T) -> T;
}

impl Branches {
    /// Numbers the branches, which follow the leaves.
    pub(super) fn number(tree: &mut Tree) -> Result<Self> {
        let ordered = in_order_of_work(tree)?;
        ordered.iter().for_each(|&[.., place]| tree.number(place));

        let (mut branches, sources) = (Self::default(), sources_by_place(tree)?);
        // Every leaf and branch but the topmost is a source once.
        branches.sources.try_reset(tree.n_numbered())?;
        for &[.., place] in &ordered {
            let prefix = tree.at(place);
            branches.sources.extend(tree.own_tokens(prefix));
            branches.sources.extend(&sources[prefix.longer()]);
        }
        for alike in ordered.chunk_by(|a, b| a[..2] == b[..2]) {
            let ([height, fan_out, ..], n_nodes) = (alike[0], alike.len() as u32);
            if height <= MAX_SHORT_HEIGHT {
                branches.short.try_push(Group { fan_out, n_nodes })?;
            } else {
                branches.tall.try_push(Group { fan_out, n_nodes })?;
                branches.n_tall += alike.len();
            }
        }
        Ok(branches)
    }

    /// The room that `fill` needs in `precise`.
    pub(super) fn n_tall(&self) -> usize {
        self.n_tall
    }

    /// Finds the branches' values, given the leaves'.
    pub(super) fn fill<C: Combine>(
        &self,
        values: &mut [f32],
        n_leaves: usize,
        precise: &mut [f64],
    ) {
        // Sources lie on both sides of the values that are being written.
        let values = Cell::from_mut(values).as_slice_of_cells();
        let (mut n_known, mut sources) = (n_leaves, &self.sources[..]);
        for group in &self.short {
            let (fan_out, n_nodes) = (group.fan_out as usize, group.n_nodes as usize);
            let (own, later) = sources.split_at(fan_out * n_nodes);
            fill_group::<C>(values, own, fan_out, &values[n_known..][..n_nodes]);
            (n_known, sources) = (n_known + n_nodes, later);
        }
        let fan_outs = self
            .tall
            .iter()
            .flat_map(|group| (0..group.n_nodes).map(|_| group.fan_out));
        for (index, fan_out) in fan_outs.enumerate() {
            let (own, later) = sources.split_at(fan_out as usize);
            let own = own.iter().map(|&source| {
                let tall = precise.get((source as usize).wrapping_sub(n_known));
                tall.copied()
                    .unwrap_or(values[source as usize].get().into())
            });
            precise[index] = own.fold(C::IDENTITY, C::of);
            values[n_known + index].set(precise[index] as f32);
            sources = later;
        }
    }
}

/// Each branch's height, fan-out, rank by bytes and place. The rank keeps reads nearly in order.
fn in_order_of_work(tree: &Tree) -> Result<Vec<[u32; 4]>> {
    let (mut heights, mut branches) = (Vec::new(), Vec::new());
    heights.try_resize(tree.prefixes.len(), 0)?;
    for (place, prefix) in tree.prefixes.iter().enumerate().rev() {
        let fan_out = tree.n_children(prefix) as u32;
        let below = heights[prefix.longer()].iter().copied().max().unwrap_or(0);
        heights[place] = below + u32::from(fan_out > 1);
        if fan_out > 1 {
            branches.try_push([below + 1, fan_out, prefix.start, place as Place])?;
        }
    }
    branches.sort_unstable();
    Ok(branches)
}

/// For each prefix, the leaf or branch whose value it has.
fn sources_by_place(tree: &Tree) -> Result<Vec<NodeId>> {
    let mut sources = Vec::new();
    sources.try_resize(tree.prefixes.len(), 0)?;
    for (place, prefix) in tree.prefixes.iter().enumerate().rev() {
        sources[place] = match (tree.own_tokens(prefix), &sources[prefix.longer()]) {
            (&[only], []) | ([], &[only]) => only,
            _ => prefix.node,
        };
    }
    Ok(sources)
}

fn fill_group<C: Combine>(known: &Values, sources: &[NodeId], fan_out: usize, values: &Values) {
    match fan_out {
        2 => fill_narrow::<C, 2>(known, sources, values),
        3 => fill_narrow::<C, 3>(known, sources, values),
        4 => fill_narrow::<C, 4>(known, sources, values),
        5 => fill_narrow::<C, 5>(known, sources, values),
        6 => fill_narrow::<C, 6>(known, sources, values),
        7 => fill_narrow::<C, 7>(known, sources, values),
        8 => fill_narrow::<C, 8>(known, sources, values),
        _ => fill_wide::<C>(known, sources, fan_out, values),
    }
}

// Out of line, because a copy inside `fill` keeps its pointers on the stack.
#[inline(never)]
fn fill_narrow<C: Combine, const N: usize>(known: &Values, sources: &[NodeId], values: &Values) {
    for (value, sources) in values.iter().zip(sources.as_chunks::<N>().0) {
        value.set(in_pairs::<C, N>(known, sources));
    }
}

#[inline(never)]
fn fill_wide<C: Combine>(known: &Values, sources: &[NodeId], fan_out: usize, values: &Values) {
    for (value, sources) in values.iter().zip(sources.chunks_exact(fan_out)) {
        let (eights, rest) = sources.as_chunks();
        let eights = eights.iter().map(|eight| in_pairs::<C, 8>(known, eight));
        let parts = eights.chain(rest.iter().map(|&source| known[source as usize].get()));
        value.set(parts.map(f64::from).fold(C::IDENTITY, C::of) as f32);
    }
}

/// Combines up to eight values in three rounds.
#[inline(always)]
fn in_pairs<C: Combine, const N: usize>(known: &Values, sources: &[NodeId; N]) -> f32 {
    let mut values = [0.0; N];
    for (value, &source) in values.iter_mut().zip(sources) {
        *value = known[source as usize].get();
    }
    for gap in [4, 2, 1] {
        for index in 0..gap.min(N.saturating_sub(gap)) {
            values[index] = C::of(values[index], values[index + gap]);
        }
    }
    values[0]
}
