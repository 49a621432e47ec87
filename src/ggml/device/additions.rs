//! A trie's sums as a few rounds of independent additions.
//!
//! In depth-first order a node's leaves are a range. Each range is split at its most aligned
//! boundary, so ranges share their parts, and the rounds grow with the logarithm of the vocabulary
//! and not with the trie's depth. Nothing is subtracted, so small sums stay accurate.

use hashbrown::HashMap;

use crate::memory::{TryGrow, try_to_vec};
use crate::{Error, Result};

const NONE: u32 = u32::MAX;

/// Values are numbered: the tokens' weights, and then each round's results.
#[derive(Debug, Default)]
pub(super) struct Additions {
    /// For each round, the first operands and the second ones.
    pub(super) rounds: Vec<[Vec<i32>; 2]>,
    /// For each node, its value.
    pub(super) nodes: Vec<i32>,
    pub(super) n_values: usize,
}

/// A value before the rounds' sizes are known. Round 0 is the weights.
#[derive(Clone, Copy, Default)]
struct Value {
    round: u32,
    index: u32,
}

#[derive(Default)]
struct Planner {
    /// The tokens in depth-first order.
    order: Vec<u32>,
    known: HashMap<(u32, u32), Value>,
    rounds: Vec<Vec<[Value; 2]>>,
}

impl Additions {
    /// `parents` has `u32::MAX` for the root, and `leaves` a node for each token.
    pub(super) fn plan(parents: &[u32], leaves: &[u32]) -> Result<Self> {
        let (mut planner, mut values) = (Planner::default(), Vec::new());
        let ranges = depth_first(parents, leaves, &mut planner.order)?;
        for &(start, end) in &ranges {
            values.try_push(planner.sum(start, end)?)?;
        }
        let mut firsts = try_to_vec(&[0, leaves.len()])?;
        for round in &planner.rounds {
            firsts.try_push(firsts[firsts.len() - 1] + round.len())?;
        }
        let numbered = |values: &mut dyn ExactSizeIterator<Item = &Value>| {
            let mut numbers = Vec::new();
            numbers.try_reset(values.len())?;
            numbers.extend(
                values.map(|value| firsts[value.round as usize] as i32 + value.index as i32),
            );
            Ok::<_, Error>(numbers)
        };
        let mut rounds = Vec::new();
        for round in &planner.rounds {
            let side = |i: usize| numbered(&mut round.iter().map(|pair| &pair[i]));
            rounds.try_push([side(0)?, side(1)?])?;
        }
        Ok(Self {
            rounds,
            nodes: numbered(&mut values.iter())?,
            n_values: firsts[firsts.len() - 1],
        })
    }

    /// The same rounds with maxima, on the host: ggml has no operation for the greater of two.
    pub(super) fn maxima(
        &self,
        weights: &[f32],
        nodes: &mut [f32],
        values: &mut Vec<f32>,
    ) -> Result<()> {
        values.try_reset(self.n_values)?;
        values.extend(weights);
        for [first, second] in &self.rounds {
            for (&a, &b) in first.iter().zip(second) {
                values.push(values[a as usize].max(values[b as usize]));
            }
        }
        for (node, &value) in nodes.iter_mut().zip(&self.nodes) {
            *node = values[value as usize];
        }
        Ok(())
    }
}

impl Planner {
    fn sum(&mut self, start: u32, end: u32) -> Result<Value> {
        if end - start == 1 {
            return Ok(Value {
                round: 0,
                index: self.order[start as usize],
            });
        }
        if let Some(&value) = self.known.get(&(start, end)) {
            return Ok(value);
        }
        let shift = (start ^ (end - 1)).ilog2();
        let middle = (end - 1) >> shift << shift;
        let parts = [self.sum(start, middle)?, self.sum(middle, end)?];
        let round = 1 + parts[0].round.max(parts[1].round);
        self.rounds
            .try_resize(self.rounds.len().max(round as usize), Vec::new())?;
        let additions = &mut self.rounds[round as usize - 1];
        let value = Value {
            round,
            index: additions.len() as u32,
        };
        additions.try_push(parts)?;
        self.known
            .try_reserve(1)
            .map_err(|_| Error::OUT_OF_MEMORY)?;
        self.known.insert((start, end), value);
        Ok(value)
    }
}

/// Lists the tokens in `order`, and gives each node's range of them. It uses no recursion, since a
/// token may be very long.
fn depth_first(parents: &[u32], leaves: &[u32], order: &mut Vec<u32>) -> Result<Vec<(u32, u32)>> {
    let [mut tokens, mut children, mut siblings] = [const { Vec::new() }; 3];
    for list in [&mut tokens, &mut children, &mut siblings] {
        list.try_resize(parents.len(), NONE)?;
    }
    leaves
        .iter()
        .zip(0..)
        .for_each(|(&leaf, token)| tokens[leaf as usize] = token);
    let mut node = NONE;
    for (&parent, child) in parents.iter().zip(0..) {
        match parent {
            NONE => node = child,
            _ => {
                siblings[child as usize] = std::mem::replace(&mut children[parent as usize], child)
            }
        }
    }
    let mut ranges = Vec::new();
    ranges.try_resize(parents.len(), (0, 0))?;
    order.try_reset(leaves.len())?;
    while node != NONE {
        let at = node as usize;
        match children[at] {
            NONE => {
                order.extend((tokens[at] != NONE).then_some(tokens[at]));
                ranges[at].1 = order.len() as u32;
                node = parents[at];
            }
            child => {
                children[at] = siblings[child as usize];
                ranges[child as usize].0 = order.len() as u32;
                node = child;
            }
        }
    }
    Ok(ranges)
}
