//! Calls that score rows, against a plain softmax in f64.

use std::ptr::{null, null_mut};

use logitkit::ffi::*;

use super::World;
use crate::call::{check_statuses, lent};
use crate::host::Host;

/// What a valid row's results should be.
pub struct Truth<'a> {
    logits: &'a [f32],
    max: f64,
    log_mass: f64,
}

impl<'a> Truth<'a> {
    pub fn new(logits: &'a [f32]) -> Self {
        assert!(
            logits.iter().all(|&logit| logit < f32::INFINITY),
            "a bad row passed"
        );
        let max = f64::from(logits.iter().copied().fold(f32::NEG_INFINITY, f32::max));
        assert!(max.is_finite(), "a masked row passed");
        let mass: f64 = logits
            .iter()
            .map(|&logit| (f64::from(logit) - max).exp())
            .sum();
        Self {
            logits,
            max,
            log_mass: mass.ln(),
        }
    }

    fn logit(&self, id: i32) -> f32 {
        self.logits
            .get(id as usize)
            .copied()
            .unwrap_or(f32::NEG_INFINITY)
    }

    pub fn logprob(&self, id: i32) -> f64 {
        f64::from(self.logit(id)) - self.max - self.log_mass
    }

    pub fn check_value(&self, id: i32, scale: lgk_scale, value: f32) {
        let expected = match scale {
            LGK_SCALE_LOGPROB => self.logprob(id),
            LGK_SCALE_PROBABILITY => self.logprob(id).exp(),
            _ => self.logit(id).into(),
        };
        // A logprob past the range of a float may be given as its end, or as -inf.
        let is_tiny = expected < f32::MIN.into() && value <= f32::MIN;
        let is_near = (f64::from(value) - expected).abs() <= 2e-5 * expected.abs().clamp(1.0, 1e39);
        assert!(is_tiny || is_near, "token {id} has {value}, not {expected}");
    }

    fn check_top(&self, top: &[lgk_token_logprob], k: usize, scale: lgk_scale) {
        let mut ids: Vec<_> = (0..self.logits.len() as i32)
            .filter(|&id| self.logit(id).is_finite())
            .collect();
        ids.sort_by(|&a, &b| self.logit(b).partial_cmp(&self.logit(a)).unwrap());
        ids.truncate(k);
        assert_eq!(top.iter().map(|token| token.id).collect::<Vec<_>>(), ids);
        top.iter()
            .for_each(|token| self.check_value(token.id, scale, token.logprob));
    }

    fn check_entry(&self, entry: lgk_entry, scale: lgk_scale) {
        self.check_value(entry.id, scale, entry.logprob);
        let own = self.logit(entry.id);
        let is_ahead = |&(&logit, id): &(&f32, i32)| logit > own || (logit == own && id < entry.id);
        let n_ahead = self.logits.iter().zip(0..).filter(is_ahead).count();
        assert!(own.is_infinite() || entry.rank as usize == n_ahead + 1);
    }
}

/// What holds even if a summary lied.
pub fn check_range(scale: lgk_scale, value: f32) {
    let range = match scale {
        LGK_SCALE_LOGPROB => f32::NEG_INFINITY..=0.0,
        LGK_SCALE_PROBABILITY => 0.0..=1.0,
        _ => f32::NEG_INFINITY..=f32::MAX,
    };
    assert!(range.contains(&value), "{value} is not on scale {scale}");
}

pub fn query(host: &mut Host, n_vocab: usize, scale: lgk_scale) -> (lgk_query, Vec<i32>) {
    let ids = host.few_tokens(n_vocab, 3);
    let usual_k = host.pick(&[5, 5, 20, n_vocab]);
    let query = lgk_query {
        k: host.size(usual_k),
        ids: host.array(&ids),
        n_ids: ids.len(),
        scale,
        reserved: host.reserved(),
        ..readied!(lgk_query_init)
    };
    (query, ids)
}

pub fn act(world: &mut World, host: &mut Host) -> Option<()> {
    let (n_vocab, pool) = (host.vocab_size(), world.pools.optional(host));
    match host.below(8) {
        0 => top_logprobs(host, n_vocab),
        1 => merge(host, n_vocab),
        2 => softmax_in_place(host, n_vocab, pool),
        3 => softmax(host, n_vocab, pool),
        _ => score(host, n_vocab, pool),
    }
    Some(())
}

fn top_logprobs(host: &mut Host, n_vocab: usize) {
    let (logits, k) = (host.logits(n_vocab), host.size(n_vocab));
    let (top, n_top) = (host.outs(k.min(n_vocab)), host.out());
    if call!(lgk_top_logprobs(
        host.array(&logits),
        n_vocab,
        k,
        top.pointer,
        n_top.pointer
    )) == LGK_OK
    {
        Truth::new(&logits).check_top(&top.first(n_top.get()), k, LGK_SCALE_LOGPROB);
    }
}

fn score(host: &mut Host, n_vocab: usize, pool: *mut lgk_pool) {
    let (n_rows, scale) = (host.n_rows(n_vocab), host.constant(3));
    let (rows, (query, ids)) = (host.rows(n_rows, n_vocab, &[]), query(host, n_vocab, scale));
    let tokens: Vec<_> = (0..n_rows).map(|_| host.token(n_vocab)).collect();
    let given = if host.one_in(2) {
        host.keep(&tokens).cast_const()
    } else {
        null()
    };
    let top_capacity = host.capacity(query.k.min(rows.n_elements));
    let (top, n_top) = (
        host.outs(n_rows * top_capacity),
        host.outs(n_rows).unspoiled(),
    );
    let (chosen, id_logprobs) = (host.outs(n_rows), host.outs(n_rows * ids.len()));
    let (entropy, statuses) = (host.optional_outs(n_rows), host.outs(n_rows).unspoiled());
    let scores = host.versioned(lgk_scores {
        top: top.pointer,
        top_capacity,
        n_top: n_top.pointer,
        chosen: chosen.pointer,
        id_logprobs: id_logprobs.pointer,
        entropy: entropy.pointer,
        statuses: statuses.pointer,
        ..readied!(lgk_scores_init)
    });
    let status = call!(lgk_rows_score(
        rows.pointer,
        given,
        host.versioned(query).pointer,
        pool,
        scores.pointer
    ));
    if statuses.is_unwritten(0..n_rows) {
        return assert!(status != LGK_OK || n_rows == 0);
    }
    check_statuses(status, &statuses.all());
    let (top, n_top, id_logprobs) = (top.all(), n_top.all(), id_logprobs.all());
    for (row, status) in statuses.all().into_iter().enumerate() {
        if status != LGK_OK {
            assert!(chosen.is_unwritten(row..row + 1));
            continue;
        }
        let top = &top[row * top_capacity..][..n_top[row]];
        top.iter()
            .for_each(|token| check_range(scale, token.logprob));
        assert!(
            entropy
                .all()
                .get(row)
                .is_none_or(|&entropy| (0.0..17.0).contains(&entropy))
        );
        if rows.is_honest {
            let truth = Truth::new(&rows.logits[row]);
            truth.check_top(top, query.k, scale);
            for (&id, &value) in ids.iter().zip(&id_logprobs[row * ids.len()..]) {
                truth.check_value(id, scale, value);
            }
            if !given.is_null() {
                truth.check_entry(chosen.all()[row], scale);
            }
        }
    }
}

fn softmax(host: &mut Host, n_vocab: usize, pool: *mut lgk_pool) {
    let (n_rows, scale) = (host.n_rows(n_vocab), host.constant(3));
    let rows = host.rows(n_rows, n_vocab, &[]);
    let capacity = host.capacity(rows.n_elements);
    let (values, statuses) = (host.outs(n_rows * capacity), host.outs(n_rows).unspoiled());
    let status = call!(lgk_rows_softmax(
        rows.pointer,
        scale,
        pool,
        values.pointer,
        capacity,
        statuses.pointer
    ));
    if !rows.is_well_formed {
        return;
    }
    if statuses.is_unwritten(0..n_rows) {
        return assert!(status != LGK_OK || n_rows == 0);
    }
    check_statuses(status, &statuses.all());
    let all = values.all();
    for (row, status) in statuses.all().into_iter().enumerate() {
        let n_written = if status == LGK_OK { rows.n_elements } else { 0 };
        assert!(values.is_unwritten(row * capacity + n_written..(row + 1) * capacity));
        let written = &all[row * capacity..][..n_written];
        written.iter().for_each(|&value| check_range(scale, value));
        if status == LGK_OK && rows.is_honest && rows.dtype != LGK_DTYPE_CANDIDATES {
            let truth = Truth::new(&rows.logits[row]);
            written
                .iter()
                .zip(0..)
                .for_each(|(&value, id)| truth.check_value(id, scale, value));
        }
    }
}

fn softmax_in_place(host: &mut Host, n_vocab: usize, pool: *mut lgk_pool) {
    let (logits, scale) = (
        [host.logits(n_vocab), host.logits(n_vocab)],
        host.constant(3),
    );
    let values = host.keep(&[&logits[0][..], &logits[1], &[0.0]].concat());
    let rows = lgk_rows {
        data: values.cast(),
        n_rows: 2,
        n_vocab,
        ..readied!(lgk_rows_init)
    };
    let shift = usize::from(host.one_in(8));
    if call!(lgk_rows_softmax(
        &rows,
        scale,
        pool,
        values.wrapping_add(shift),
        n_vocab,
        null_mut()
    )) == LGK_OK
    {
        assert_eq!(shift, 0, "an overlap passed");
        for (logits, values) in logits.iter().zip(lent(values, 2 * n_vocab).chunks(n_vocab)) {
            let truth = Truth::new(logits);
            values
                .iter()
                .zip(0..)
                .for_each(|(&value, id)| truth.check_value(id, scale, value));
        }
    }
}

fn merge(host: &mut Host, n_vocab: usize) {
    let (logits, is_honest) = (host.logits(n_vocab), !host.one_in(4));
    let pieces = logits
        .chunks(n_vocab.div_ceil(1 + host.below(3)))
        .take(host.pick(&[3, 3, 3, 0]));
    let shards: Vec<_> = pieces.map(|piece| host.summary(piece, is_honest)).collect();
    let pointers: Vec<_> = shards
        .iter()
        .map(|&shard| host.required(shard).pointer.cast_const())
        .collect();
    let (entries, n_entries) = (
        host.room(shards.iter().map(|shard| shard.n_entries).sum()),
        host.out(),
    );
    let whole = host.summary(&logits, true);
    let merged = host.required(whole);
    let status = call!(lgk_summary_merge(
        host.array(&pointers),
        shards.len(),
        entries.pointer,
        entries.len,
        n_entries.pointer,
        merged.pointer
    ));
    if status != LGK_OK {
        return;
    }
    let rows = lgk_rows {
        data: merged.pointer.cast(),
        n_vocab,
        dtype: LGK_DTYPE_SUMMARY,
        ..readied!(lgk_rows_init)
    };
    let (query, top, mut n_top) = (
        lgk_query {
            k: 2,
            ..readied!(lgk_query_init)
        },
        host.outs(2),
        0,
    );
    let mut scores = lgk_scores {
        top: top.pointer,
        top_capacity: 2,
        n_top: &raw mut n_top,
        ..readied!(lgk_scores_init)
    };
    if call!(lgk_rows_score(&rows, null(), &query, null(), &mut scores)) == LGK_OK && is_honest {
        Truth::new(&logits).check_top(&top.first(n_top), 2, LGK_SCALE_LOGPROB);
    }
}
