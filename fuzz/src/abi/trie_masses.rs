//! The calls that give a trie a row, against sums in f64.

use logitkit::ffi::*;

use super::probs::Truth;
use super::trie::Trie;
use crate::call::check_statuses;
use crate::host::{Host, Rows};

/// Rows for a trie, and what their numbers are.
pub fn weighed_rows(host: &mut Host, n_rows: usize, n_tokens: usize) -> (Rows, lgk_trie_input) {
    let input = host.constant(2);
    if input != LGK_TRIE_INPUT_WEIGHTS || host.one_in(4) {
        return (host.rows(n_rows, n_tokens, &[]), input);
    }
    let weight = |logit: f32| {
        if logit == f32::NEG_INFINITY {
            0.0
        } else {
            logit.abs()
        }
    };
    let rows = (0..n_rows)
        .map(|_| host.logits(n_tokens).into_iter().map(weight).collect())
        .collect();
    (host.rows_of(rows, n_tokens), input)
}

impl Trie {
    fn weights_under(&self, prefix: &[u8], row: &[f32], input: lgk_trie_input) -> Vec<f64> {
        let ids = self.tokens_under(prefix);
        if input == LGK_TRIE_INPUT_WEIGHTS {
            return ids.map(|id| row[id].into()).collect();
        }
        let truth = Truth::new(&row[..row.len().min(self.spellings.len())]);
        ids.map(|id| truth.logprob(id as i32).exp()).collect()
    }

    pub fn reduce(&self, host: &mut Host, pool: *mut lgk_pool, prefix: &[u8]) {
        let (n_rows, reduction, capacity) =
            (host.below(4), host.constant(2), host.capacity(self.n_nodes));
        let (rows, input) = weighed_rows(host, n_rows, self.spellings.len());
        let (values, statuses) = (
            host.outs::<f32>(n_rows * capacity),
            host.outs(n_rows).unspoiled(),
        );
        let status = call!(lgk_trie_reduce(
            host.spoil(self.handle.0),
            rows.pointer,
            input,
            reduction,
            pool,
            values.pointer,
            capacity,
            statuses.pointer,
        ));
        if statuses.is_unwritten(0..n_rows) {
            return assert!(status != LGK_OK || n_rows == 0);
        }
        check_statuses(status, &statuses.all());
        for (row, status) in statuses.all().into_iter().enumerate() {
            let n_written = if status == LGK_OK { self.n_nodes } else { 0 };
            assert!(values.is_unwritten(row * capacity + n_written..(row + 1) * capacity));
            if let Some(node) = self
                .node_of(prefix)
                .filter(|_| status == LGK_OK && rows.is_honest)
            {
                let weights = self
                    .weights_under(prefix, &rows.logits[row], input)
                    .into_iter();
                let expected = match reduction {
                    LGK_TRIE_REDUCE_SUM => weights.sum(),
                    _ => weights.fold(f64::NEG_INFINITY, f64::max),
                };
                check_near(
                    values.all()[row * capacity + node as usize].into(),
                    expected,
                );
            }
        }
    }

    pub fn prefix_mass(&self, host: &mut Host, prefix: &[u8]) {
        let ((rows, input), mass) = (weighed_rows(host, 1, self.spellings.len()), host.out());
        let given = host.array(prefix).cast();
        if call!(lgk_trie_prefix_mass(
            self.handle.0,
            rows.pointer,
            input,
            given,
            prefix.len(),
            mass.pointer
        )) == LGK_OK
            && rows.is_honest
        {
            check_near(
                mass.get(),
                self.weights_under(prefix, &rows.logits[0], input)
                    .iter()
                    .sum(),
            );
        }
    }

    pub fn next_bytes(&self, host: &mut Host, prefix: &[u8]) {
        let ((rows, input), next) = (
            weighed_rows(host, 1, self.spellings.len()),
            host.required(readied!(lgk_next_bytes_init)),
        );
        let given = host.array(prefix).cast();
        if call!(lgk_trie_next_bytes(
            self.handle.0,
            rows.pointer,
            input,
            given,
            prefix.len(),
            next.pointer
        )) == LGK_OK
        {
            let next = next.get();
            let slots = next
                .bytes
                .into_iter()
                .chain([next.end_of_token, next.eos, next.special]);
            check_near(
                slots
                    .inspect(|&slot| assert!(slot >= 0.0))
                    .map(f64::from)
                    .sum(),
                1.0,
            );
        }
    }
}

fn check_near(found: f64, expected: f64) {
    assert!(
        found == expected || (found - expected).abs() <= 1e-4 * expected.abs() + 1e-33,
        "{found} is not {expected}"
    );
}
