//! Buffers of logprobs.

use std::ptr::null;

use logitkit::ffi::*;

use super::World;
use super::contents::{Entry, Position, contents, scale_of};
use super::handles::Owned;
use super::probs::{Truth, query};
use crate::host::{Host, NO_BYTES};

pub fn new(host: &mut Host, n_vocab: usize) -> Option<Owned<lgk_logprobs>> {
    let scale = if host.rarely() {
        host.constant(3)
    } else {
        host.pick(&[0, 0, 0, LGK_SCALE_LOGIT])
    };
    Owned::new(|buffer| match host.one_in(4) {
        true => call!(lgk_logprobs_new_prompt(scale, host.token(n_vocab), buffer)),
        false => call!(lgk_logprobs_new(scale, buffer)),
    })
}

pub fn act(world: &mut World, host: &mut Host) -> Option<()> {
    if world.buffers.wants_more(host) {
        world.buffers.add(new(host, world.n_vocab()));
    }
    let buffer = world.buffers.choose(host)?.0;
    let len = ask!(lgk_logprobs_n_positions(buffer));
    match host.below(16) {
        0 => crate::json::write_any(world, host, buffer),
        1 => {
            let copy = Owned::new(|copy| call!(lgk_logprobs_clone(host.spoil(buffer), copy)))?;
            assert_eq!(contents(copy.0), contents(buffer));
            world.buffers.add(Some(copy));
        }
        2 => {
            let (start, end) = host.range(len);
            let slice = Owned::new(|slice| {
                call!(lgk_logprobs_slice(host.spoil(buffer), start, end, slice))
            })?;
            assert_eq!(contents(slice.0), contents(buffer)[start..end.min(len)]);
            world.buffers.add(Some(slice));
        }
        3 => {
            let (index, entry) = (
                host.size(2 * len).wrapping_sub(len) as isize,
                host.size(4).wrapping_sub(1) as isize,
            );
            call!(lgk_logprobs_get_position(
                buffer,
                index,
                host.required(readied!(lgk_position_init)).pointer
            ));
            call!(lgk_logprobs_get_bytes(
                buffer,
                index,
                entry,
                host.out().pointer
            ));
            call!(lgk_logprobs_get_arrays(
                buffer,
                host.required(readied!(lgk_logprobs_arrays_init)).pointer
            ));
            call!(lgk_logprobs_get_stats(
                buffer,
                host.required(readied!(lgk_logprobs_stats_init)).pointer
            ));
        }
        4 if host.one_in(4) => world.buffers.free_one(host),
        _ => change(world, host, buffer),
    }
    Some(())
}

/// Each kind of change updates `expected` if it succeeds.
fn change(world: &mut World, host: &mut Host, buffer: *mut lgk_logprobs) {
    let (mut expected, n_vocab) = (contents(buffer), world.n_vocab());
    let (len, handle) = (expected.len(), host.spoil(buffer));
    match host.below(16) {
        0..6 => expected.extend(append(host, handle, n_vocab, scale_of(buffer))),
        6..8 => {
            let (token, bytes) = (host.token(n_vocab), host.one_in(2).then(|| host.spelling()));
            let given = optional_bytes(host, &bytes);
            if call!(lgk_logprobs_append_empty(handle, token, given)) == LGK_OK {
                expected.push(Position {
                    token,
                    bytes,
                    entries: Vec::new(),
                    n_listed: 0,
                });
            }
        }
        8..12 => {
            let pool = world.pools.optional(host);
            expected.extend(record(host, buffer, n_vocab, pool, &expected));
        }
        12 => {
            let other = world.buffers.choose(host).map_or(buffer, |other| other.0);
            let added = contents(other);
            let (start, end) = host.range(added.len().min(100));
            if len < 100
                && call!(lgk_logprobs_extend(handle, host.spoil(other), start, end)) == LGK_OK
            {
                expected.extend_from_slice(&added[start..end.min(added.len())]);
            }
        }
        13 => {
            let n_kept = host.size(len);
            if call!(lgk_logprobs_truncate(handle, n_kept)) == LGK_OK {
                expected.truncate(n_kept);
            }
        }
        14 => _ = call!(lgk_logprobs_reserve(handle, host.size(300), host.size(300))),
        _ => {
            if call!(lgk_logprobs_reset(handle)) == LGK_OK {
                expected.clear();
            }
        }
    }
    assert_eq!(contents(buffer), expected);
}

fn optional_bytes(host: &mut Host, bytes: &Option<Vec<u8>>) -> *const lgk_bytes {
    let given = bytes.as_ref().map_or(NO_BYTES, |bytes| host.bytes(bytes));
    if bytes.is_none() && !host.one_in(4) {
        null()
    } else {
        host.keep(&[given])
    }
}

fn append(
    host: &mut Host,
    buffer: *mut lgk_logprobs,
    n_vocab: usize,
    scale: lgk_scale,
) -> Option<Position> {
    let (has_ranks, has_bytes) = (host.one_in(2), host.one_in(3));
    let entry = |host: &mut Host, id| Entry {
        id,
        value: match host.one_in(4) {
            true => -host.odd_float().abs(),
            false => host.float(-20.0, if scale == LGK_SCALE_LOGIT { 20.0 } else { 0.0 }),
        },
        rank: if has_ranks { host.size(9) as u32 } else { 0 },
        bytes: (has_bytes && !host.one_in(4)).then(|| host.spelling()),
    };
    let mut ids = host.few_tokens(n_vocab, 8);
    if !host.rarely() {
        ids.sort_unstable();
        ids.dedup();
    }
    let mut entries: Vec<_> = ids.iter().map(|&id| entry(host, id)).collect();
    let token = host.token(n_vocab);
    if !ids.contains(&token) {
        entries.push(entry(host, token));
    }
    let position = Position {
        token,
        bytes: None,
        entries,
        n_listed: ids.len(),
    };
    let (chosen, listed) = (position.chosen()?, &position.entries[..ids.len()]);
    let bytes = listed.iter().map(|entry| {
        entry
            .bytes
            .as_ref()
            .map_or(NO_BYTES, |bytes| host.bytes(bytes))
    });
    let bytes: Vec<_> = bytes.collect();
    let (values, ranks): (Vec<_>, Vec<_>) =
        listed.iter().map(|entry| (entry.value, entry.rank)).unzip();
    let given = lgk_host_position {
        token,
        logprob: chosen.value,
        rank: chosen.rank,
        reserved: host.reserved(),
        token_bytes: optional_bytes(host, &chosen.bytes),
        n_listed: ids.len(),
        ids: host.array(&ids),
        logprobs: host.array(&values),
        ranks: if has_ranks { host.keep(&ranks) } else { null() },
        bytes: if has_bytes { host.keep(&bytes) } else { null() },
        ..readied!(lgk_host_position_init)
    };
    let status = call!(lgk_logprobs_append(buffer, host.required(given).pointer));
    (status == LGK_OK).then(|| Position {
        bytes: chosen.bytes.clone(),
        ..position.clone()
    })
}

/// Records a reply's rows or a prompt's, and gives the positions that were added.
fn record(
    host: &mut Host,
    buffer: *mut lgk_logprobs,
    n_vocab: usize,
    pool: *mut lgk_pool,
    before: &[Position],
) -> Vec<Position> {
    let (n_rows, scale) = (host.n_rows(n_vocab + before.len() / 8), scale_of(buffer));
    let rows = host.rows(n_rows, n_vocab, &[]);
    let asked_scale = if host.rarely() {
        host.constant(3)
    } else {
        scale
    };
    let query = query(host, n_vocab.min(40), asked_scale).0;
    let query = if host.one_in(8) {
        null()
    } else {
        host.versioned(query).pointer.cast_const()
    };
    let mut tokens: Vec<_> = (0..n_rows)
        .map(|row| if row < 8 { host.token(n_vocab) } else { 0 })
        .collect();
    let mut first_scored = before.len();
    let status = if host.one_in(3) {
        if n_rows > 0 && host.one_in(4) {
            tokens[host.below(n_rows)] = LGK_MEDIA_TOKEN;
        }
        let known = before.iter().map(|position| position.token);
        let prompt: Vec<_> = known
            .chain(tokens)
            .chain(host.few_tokens(n_vocab, 2))
            .collect();
        first_scored = first_scored.max(1);
        call!(lgk_logprobs_record_prompt(
            buffer,
            rows.pointer,
            host.array(&prompt),
            prompt.len(),
            query,
            pool
        ))
    } else {
        call!(lgk_logprobs_record(
            buffer,
            rows.pointer,
            host.array(&tokens),
            query,
            pool
        ))
    };
    if status != LGK_OK {
        return Vec::new();
    }
    let mut after = contents(buffer);
    for (position, logits) in after.iter().skip(first_scored).zip(&rows.logits) {
        if rows.is_honest && !position.entries.is_empty() {
            let truth = Truth::new(logits);
            position
                .entries
                .iter()
                .for_each(|entry| truth.check_value(entry.id, scale, entry.value));
        }
    }
    after.split_off(before.len())
}
