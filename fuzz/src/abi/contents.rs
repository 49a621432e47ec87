//! What a buffer of logprobs holds, read back through the ABI.

use logitkit::ffi::*;

use super::handles::Owned;
use super::probs::check_range;
use crate::call::{lent, lent_bytes};
use crate::host::NO_BYTES;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub id: i32,
    pub value: f32,
    pub rank: u32,
    pub bytes: Option<Vec<u8>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Position {
    pub token: i32,
    pub bytes: Option<Vec<u8>>,
    pub entries: Vec<Entry>,
    pub n_listed: usize,
}

impl Position {
    pub fn chosen(&self) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.id == self.token)
    }
}

/// No call tells a buffer's scale, but one can be extended only by its like.
pub fn scale_of(buffer: *const lgk_logprobs) -> lgk_scale {
    let mut other = Owned(std::ptr::null_mut());
    must!(lgk_logprobs_new(LGK_SCALE_LOGPROB, &mut other.0));
    match ask!(lgk_logprobs_extend(other.0, buffer, 0, 0)) {
        LGK_OK => LGK_SCALE_LOGPROB,
        _ => LGK_SCALE_LOGIT,
    }
}

/// All that a buffer holds, checked on the way.
pub fn contents(buffer: *const lgk_logprobs) -> Vec<Position> {
    let (mut arrays, mut stats) = (
        readied!(lgk_logprobs_arrays_init),
        readied!(lgk_logprobs_stats_init),
    );
    must!(lgk_logprobs_get_arrays(buffer, &mut arrays));
    must!(lgk_logprobs_get_stats(buffer, &mut stats));
    let (len, scale) = (ask!(lgk_logprobs_n_positions(buffer)), scale_of(buffer));
    let positions: Vec<_> = (0..len)
        .map(|index| position(buffer, index as isize))
        .collect();
    let ids: Vec<_> = positions
        .iter()
        .flat_map(|position| &position.entries)
        .map(|entry| entry.id)
        .collect();
    assert_eq!(lent(arrays.ids, arrays.n_entries), ids);
    assert_eq!(lent(arrays.offsets, len + 1)[len] as usize, ids.len());
    lent(arrays.logprobs, ids.len())
        .into_iter()
        .for_each(|value| check_range(scale, value));
    let chosen = || {
        positions
            .iter()
            .filter_map(|position| Some(position.chosen()?.value))
    };
    assert_eq!(
        (stats.n_positions, stats.n_entries, stats.n_scored),
        (len, ids.len(), chosen().count())
    );
    assert_eq!(stats.min, chosen().fold(f32::INFINITY, f32::min));
    assert_eq!(stats.sum, chosen().map(f64::from).sum::<f64>());
    positions
}

fn position(buffer: *const lgk_logprobs, index: isize) -> Position {
    let mut found = readied!(lgk_position_init);
    must!(lgk_logprobs_get_position(buffer, index, &mut found));
    let own_bytes = |entry: isize| {
        let mut bytes = NO_BYTES;
        must!(lgk_logprobs_get_bytes(buffer, index, entry, &mut bytes));
        (!bytes.data.is_null()).then(|| lent_bytes(bytes))
    };
    let len = found.n_entries;
    let (mut ids, values, ranks) = (
        lent(found.ids, len),
        lent(found.logprobs, len),
        lent(found.ranks, len),
    );
    let entry = |i: usize| Entry {
        id: ids[i],
        value: values[i],
        rank: ranks[i],
        bytes: own_bytes(i as isize),
    };
    let entries = (0..len).map(entry).collect();
    let chosen = ids.iter().position(|&id| id == found.token);
    assert_eq!(found.chosen_index, chosen.map_or(-1, |index| index as i32));
    assert_eq!(len, found.n_listed.max(chosen.map_or(0, |index| index + 1)));
    ids.sort_unstable();
    assert!(
        ids.windows(2).all(|pair| pair[0] < pair[1]),
        "a token is listed twice"
    );
    Position {
        token: found.token,
        bytes: own_bytes(-1),
        entries,
        n_listed: found.n_listed,
    }
}
