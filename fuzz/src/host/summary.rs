//! Summaries of rows, honest or not, and their fetches.

use std::ffi::c_void;

use logitkit::ffi::*;

use super::Host;

/// `row` is the number of logits at `user_data`.
unsafe extern "C" fn fetch(
    user_data: *mut c_void,
    row: usize,
    logits: *mut f32,
    n_logits: usize,
) -> lgk_status {
    assert!(n_logits <= row, "{n_logits} logits are asked of {row}");
    // SAFETY: both have that many.
    unsafe { logits.copy_from(user_data.cast(), n_logits) };
    LGK_OK
}

unsafe extern "C" fn fail(_: *mut c_void, row: usize, _: *mut f32, _: usize) -> lgk_status {
    if row.is_multiple_of(2) {
        // SAFETY: the text is NUL-terminated.
        unsafe { lgk_set_last_error(c"the device is \xff gone".as_ptr()) };
    }
    LGK_INTERNAL_ERROR
}

impl Host<'_> {
    pub fn summary(&mut self, logits: &[f32], is_honest: bool) -> lgk_summary {
        let mut summary = lgk_summary {
            n_vocab: logits.len(),
            fetch: Some(fetch),
            user_data: self.keep(logits).cast(),
            row: logits.len(),
            is_void: (self.rarely() || !logits.iter().all(|&logit| logit < f32::INFINITY)).into(),
            temperature: self.pick(&[1.0, 1.0, 0.5, 0.8, 2.0]),
            ..readied!(lgk_summary_init)
        };
        let mut entries = Vec::new();
        if summary.is_void == 0 {
            entries = self.summarise(logits, &mut summary);
        }
        if !is_honest {
            self.falsify(&mut summary, &mut entries);
        }
        (summary.entries, summary.n_entries) = (self.keep(&entries), entries.len());
        summary
    }

    fn summarise(&mut self, logits: &[f32], summary: &mut lgk_summary) -> Vec<lgk_entry> {
        let all = logits.iter().zip(0..).map(|(&logprob, id)| lgk_entry {
            id,
            logprob,
            rank: 0,
        });
        let mut entries: Vec<_> = all.collect();
        entries.sort_by(|a, b| b.logprob.partial_cmp(&a.logprob).unwrap());
        if self.one_in(2) {
            entries
                .iter_mut()
                .zip(1..)
                .for_each(|(entry, rank)| entry.rank = rank);
        }
        let n_best = self
            .pick(&[8, 3, 1, 0, 64, 150, usize::MAX])
            .min(logits.len());
        let mut others = entries.split_off(n_best);
        for _ in 0..self.below(3).min(others.len()) {
            entries.push(others.remove(self.below(others.len())));
        }
        summary.floor = others
            .first()
            .map_or(f32::NEG_INFINITY, |best| best.logprob);
        for other in others.iter().filter(|other| other.logprob.is_finite()) {
            let gap = f64::from(other.logprob) - f64::from(summary.floor);
            summary.tail += gap.exp();
            summary.tempered_tail += (gap / f64::from(summary.temperature)).exp();
        }
        entries.reverse();
        entries
    }

    fn falsify(&mut self, summary: &mut lgk_summary, entries: &mut Vec<lgk_entry>) {
        let (n_vocab, index) = (summary.n_vocab, self.below(entries.len()));
        match (self.below(12), entries.get_mut(index)) {
            (0, _) => summary.floor = self.float(-10.0, 10.0),
            (1, _) => summary.tail = self.float(0.0, 2.0 * n_vocab as f32).into(),
            (2, _) => summary.tempered_tail = self.float(0.0, 2.0 * n_vocab as f32).into(),
            (3, _) => summary.temperature = self.odd_float(),
            (4, _) => (summary.is_void, summary.reserved) = (self.constant(2), self.reserved()),
            (5, _) => {
                summary.user_data = {
                    let other = self.logits(n_vocab);
                    self.keep(&other).cast()
                }
            }
            (6, Some(entry)) => entry.id = self.token(n_vocab),
            (7, Some(entry)) => entry.logprob = self.float(-10.0, 10.0),
            (8, Some(entry)) => entry.rank = self.size(n_vocab) as u32,
            (9, _) => entries.truncate(index),
            _ if self.one_in(8) => summary.fetch = None,
            _ if self.one_in(8) => summary.n_vocab = self.size(n_vocab),
            _ => summary.fetch = Some(fail),
        }
    }
}
