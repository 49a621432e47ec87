//! The calls that make a sequence emit tokens, against a twin that takes one row at a time.

use std::ptr::null;

use logitkit::ffi::*;

use super::sequence::Sequence;
use crate::allocator;
use crate::call::{lent, lent_text};
use crate::host::Host;

impl Sequence {
    pub fn step(&mut self, host: &mut Host) {
        let n_vocab = self.drawable.n_vocab;
        let mut draft = std::mem::take(&mut self.draft);
        if host.one_in(4) {
            draft = host.few_tokens(n_vocab, 4);
        }
        let n_rows = if host.rarely() {
            host.below(4)
        } else {
            draft.len() + 1
        };
        let n_favoured = host.pick(&[n_rows, n_rows, 1, 0]).min(draft.len());
        let rows = host.rows(n_rows, n_vocab, &draft[..n_favoured]);
        let ((masks, given_masks, n_words), step) = (
            host.masks(n_rows, n_vocab),
            host.required(readied!(lgk_step_init)),
        );
        let status = call!(lgk_sequence_step(
            host.spoil(self.twins.first.0),
            host.array(&draft),
            draft.len(),
            rows.pointer,
            given_masks,
            n_words,
            step.pointer,
        ));
        allocator::relent();
        if status != LGK_OK {
            return self.twins.check();
        }
        let (step, twin) = (step.get(), self.twins.twin.0);
        let tokens = self.check_step(step);
        assert_eq!(
            step.n_accepted,
            tokens
                .iter()
                .zip(&draft)
                .take_while(|(a, b)| a == b)
                .count()
        );
        assert!(step.n_tokens <= step.n_accepted + 1);
        if step.error == LGK_OUT_OF_MEMORY {
            return self.twins.renew_twin();
        }
        let n_rows_read = tokens.len() + usize::from(step.finish == LGK_FINISH_ERROR);
        for (row, mask) in masks.iter().enumerate().take(n_rows_read) {
            tokens
                .get(row)
                .inspect(|&&token| self.drawable.check(token, &rows, row, mask));
            let mut plain = readied!(lgk_step_init);
            must!(lgk_sequence_step(
                twin,
                null(),
                0,
                &rows.singles[row],
                &mask.pointer,
                n_words,
                &mut plain
            ));
        }
        self.twins.check();
    }

    /// With the row that a token was peeked from, a commit is the same as a step.
    pub fn commit(&mut self, host: &mut Host) {
        let (n_vocab, first) = (self.drawable.n_vocab, self.twins.first.0);
        let (rows, mask, drawn) = (
            host.row(n_vocab),
            host.mask(n_vocab),
            host.out::<lgk_token_logprob>(),
        );
        let (n_words, step) = (mask.words.len(), host.required(readied!(lgk_step_init)));
        let (kept, n_kept) = (host.room(n_vocab), host.optional_outs(1));
        let is_peeked = host.one_in(2)
            && call!(lgk_sequence_peek(
                first,
                rows.pointer,
                mask.pointer,
                n_words,
                drawn.pointer,
                kept.pointer,
                kept.len,
                n_kept.pointer
            )) == LGK_OK;
        if is_peeked {
            // A peek is remembered until the sequence moves on.
            self.twins.renew_twin();
        }
        let twin = self.twins.twin.0;
        let token = if is_peeked {
            drawn.get().id
        } else {
            host.token(n_vocab)
        };
        let given = if is_peeked || host.one_in(2) {
            rows.pointer
        } else {
            null()
        };
        let status = call!(lgk_sequence_commit(
            host.spoil(first),
            token,
            given,
            mask.pointer,
            n_words,
            step.pointer
        ));
        allocator::relent();
        if status == LGK_OK {
            assert_eq!(self.check_step(step.get()), [token]);
            let mut plain = readied!(lgk_step_init);
            if is_peeked && rows.is_honest && rows.dtype != LGK_DTYPE_SUMMARY {
                must!(lgk_sequence_step(
                    twin,
                    null(),
                    0,
                    given,
                    &mask.pointer,
                    n_words,
                    &mut plain
                ));
            } else {
                must!(lgk_sequence_commit(
                    twin,
                    token,
                    given,
                    mask.pointer,
                    n_words,
                    &mut plain
                ));
            }
        }
        self.twins.check();
    }

    /// Checks a step against the sequence's state, and gives its tokens.
    fn check_step(&self, step: lgk_step) -> Vec<i32> {
        let (tokens, state) = (lent(step.tokens, step.n_tokens), self.twins.state());
        let has_failed = step.finish == LGK_FINISH_ERROR;
        assert_ne!(
            step.error,
            LGK_INTERNAL_ERROR,
            "{}",
            lent_text(step.error_message)
        );
        assert_eq!(step.error != LGK_OK, has_failed);
        assert_eq!(!lent_text(step.error_message).is_empty(), has_failed);
        assert!(has_failed || !tokens.is_empty());
        assert!(
            state.sampler.tokens.ends_with(&tokens) && state.text.ends_with(&lent_text(step.text))
        );
        assert_eq!(
            (step.finish, step.n_context),
            (state.sampler.finish, state.n_context)
        );
        if let Some(positions) = state.positions {
            assert!(
                positions[step.first_position..]
                    .iter()
                    .map(|position| &position.token)
                    .eq(&tokens)
            );
        }
        tokens
    }
}
