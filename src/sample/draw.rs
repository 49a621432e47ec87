//! From a uniform number to a token.
//!
//! The number walks the best `HEAD` tokens by rank and then the others by id. A summary of a row
//! that lists only its best tokens therefore usually gives the same token as the whole row.

use super::kept::Kept;
use super::list::{self, Item};
use crate::Result;
use crate::probs::order::Key;
use crate::probs::source::{MASKED, Source};
use crate::probs::summary::prove;
use crate::simd::{self, BLOCK, Block};

const HEAD: usize = 64;
/// Most draws end this early, and fewer tokens are quicker to find.
const SHORT_HEAD: usize = 8;

pub(super) fn draw(kept: &mut Kept, uniform: f64) -> Result<Key> {
    let target = uniform * kept.mass()?;
    if !kept.is_list()
        && let Ok(key) = walk(kept.best(SHORT_HEAD)?, target)
    {
        return Ok(key);
    }
    let head = kept.up_to_best(HEAD)?;
    let (best, n_head) = (head[0].key, head.len());
    let rest = match walk(head, target) {
        Ok(key) => return Ok(key),
        Err(rest) => rest,
    };
    prove(!kept.has_tail())?;
    let in_tail = match kept.is_list() {
        true => walk_list(&mut kept.work.items[n_head..], rest),
        false => walk_row(kept, rest)?,
    };
    // What rounding leaves over goes to the token where it matters least.
    Ok(in_tail.unwrap_or(best))
}

/// The item that `target` falls in, or what is left of it.
fn walk(items: &[Item], mut target: f64) -> Result<Key, f64> {
    for item in items {
        target -= f64::from(item.weight);
        if target < 0.0 {
            return Ok(item.key);
        }
    }
    Err(target)
}

fn walk_list(tail: &mut [Item], target: f64) -> Option<Key> {
    list::set_priorities(tail, |key| key.index() as u32);
    let n = list::select_mass(tail, target.next_up())?;
    Some(tail[n - 1].key)
}

/// Skips whole blocks by their masses. `work.items` holds the head.
fn walk_row(kept: &mut Kept, mut target: f64) -> Result<Option<Key>> {
    let exp = kept.exp()?;
    let last_of_head = kept.work.items[kept.work.items.len() - 1].key;
    let sweep = &kept.work.sweep;
    let tail_of = |index: usize| -> Block {
        let mut spare = [0.0; BLOCK];
        let block = kept.row.block(index, &mut spare);
        let is_tail = |i: usize| Key::new(block[i], index * BLOCK + i) > last_of_head;
        std::array::from_fn(|i| if is_tail(i) { block[i] } else { MASKED })
    };
    let blocks = sweep
        .masses
        .as_flattened()
        .iter()
        .zip(sweep.maxima.as_flattened());
    for (index, (&mass, &max)) in blocks.enumerate() {
        // Summed again without the head's tokens: subtracting them would cancel.
        let has_head = Key::new(max, index * BLOCK) <= last_of_head;
        let mass = f64::from(if has_head {
            simd::block_mass(&tail_of(index), &exp)
        } else {
            mass
        });
        if target >= mass {
            target -= mass;
            continue;
        }
        let logits = tail_of(index);
        let mut items: [Item; BLOCK] =
            std::array::from_fn(|i| Item::new(Key::new(logits[i], index * BLOCK + i)));
        list::weigh(&mut items, &exp);
        // The block's mass may be a rough one, so the share of it is what carries over.
        return Ok(walk(&items, target / mass * list::mass(&items)).ok());
    }
    Ok(None)
}
