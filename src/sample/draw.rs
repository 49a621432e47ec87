//! From a uniform number to a token.
//!
//! The number walks the best `HEAD` tokens by rank and then the others by id. A summary of a row
//! that lists only its best tokens therefore usually gives the same token as the whole row.

use super::kept::Kept;
use super::list::{self, walk};
use crate::os::hot;
use crate::probs::order::Key;
use crate::summary::Proof;

const HEAD: usize = 64;
/// Most draws end this early, and fewer tokens are quicker to find.
const SHORT_HEAD: usize = 8;

hot!(
    "chain",
    pub(super) fn draw(kept: &mut Kept, uniform: f64) -> Proof<Key> {
        let target = uniform * kept.mass()?;
        if kept.row().is_some()
            && let Ok(key) = walk(kept.best(SHORT_HEAD)?, target)
        {
            return Ok(key);
        }
        let head = kept.up_to_best(HEAD)?;
        let (best, last, n_head) = (head[0].key, head[head.len() - 1].key, head.len());
        let target = match walk(head, target) {
            Ok(key) => return Ok(key),
            Err(left) => left,
        };
        kept.prove_no_tail()?;
        let exp = kept.exp()?;
        let drawn = match kept.row() {
            Some(row) => row.walk(last, target, &exp),
            None => {
                let rest = &mut kept.items[n_head..];
                list::set_priorities(rest, |key| key.index() as u32);
                list::select_mass(rest, target.next_up()).map(|n| rest[n - 1].key)
            }
        };
        // What rounding leaves over goes to the token where it matters least.
        Ok(drawn.unwrap_or(best))
    }
);
