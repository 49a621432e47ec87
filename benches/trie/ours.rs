//! Our trie, as a C host calls it.

use std::ptr::{null, null_mut};

use logitkit::Vocab;
use logitkit::ffi::*;
use logitkit_benches::{check, defaults};

pub struct CVocab(*mut lgk_vocab);

impl CVocab {
    pub fn new(vocab: &Vocab) -> Self {
        let token = |id| {
            (
                lgk_bytes::from(vocab.bytes(id).unwrap()),
                vocab.kind(id).unwrap() as u32,
            )
        };
        let (tokens, kinds): (Vec<_>, Vec<_>) = (0..vocab.n_tokens() as i32).map(token).unzip();
        let mut handle = null_mut();
        // SAFETY: both arrays have the stated length.
        check(unsafe { lgk_vocab_new(tokens.as_ptr(), kinds.as_ptr(), tokens.len(), &mut handle) });
        Self(handle)
    }
}

impl Drop for CVocab {
    fn drop(&mut self) {
        // SAFETY: the handle is this value's own.
        unsafe { lgk_vocab_free(self.0) }
    }
}

pub struct CTrie(*mut lgk_trie);

fn rows_of(values: &[f32], n_rows: usize) -> lgk_rows {
    lgk_rows {
        data: values.as_ptr().cast(),
        n_rows,
        n_vocab: values.len() / n_rows,
        ..defaults(lgk_rows_init)
    }
}

impl CTrie {
    pub fn new(vocab: &CVocab) -> Self {
        let mut handle = null_mut();
        // SAFETY: the vocabulary is live.
        check(unsafe { lgk_trie_new(vocab.0, null(), &mut handle) });
        Self(handle)
    }

    pub fn n_nodes(&self) -> usize {
        // SAFETY: the handle is live.
        unsafe { lgk_trie_n_nodes(self.0) }
    }

    pub fn sum(&self, rows: &[f32], n_rows: usize, input: lgk_trie_input, sums: &mut [f32]) {
        let (rows, capacity, sums) = (
            rows_of(rows, n_rows),
            sums.len() / n_rows,
            sums.as_mut_ptr(),
        );
        // SAFETY: every pointer is to a live value of the stated length.
        check(unsafe {
            lgk_trie_reduce(
                self.0,
                &rows,
                input,
                LGK_TRIE_REDUCE_SUM,
                null(),
                sums,
                capacity,
                null_mut(),
            )
        });
    }

    pub fn next_bytes(&self, row: &[f32], input: lgk_trie_input, prefix: &[u8]) -> lgk_next_bytes {
        let (row, mut next) = (rows_of(row, 1), defaults(lgk_next_bytes_init));
        let (prefix, size) = (prefix.as_ptr().cast(), prefix.len());
        // SAFETY: every pointer is to a live value of the stated length.
        check(unsafe { lgk_trie_next_bytes(self.0, &row, input, prefix, size, &mut next) });
        next
    }
}

impl Drop for CTrie {
    fn drop(&mut self) {
        // SAFETY: the handle is this value's own.
        unsafe { lgk_trie_free(self.0) }
    }
}
