//! The calls that give a sampler a row.

use std::ptr::{null, null_mut};

use logitkit::ffi::*;

use super::World;
use super::contents::contents;
use super::handles::Owned;
use super::probs::check_range;
use super::sampler::Sampler;
use crate::allocator;
use crate::call::{LGK_END, check_statuses};
use crate::host::{Host, Mask, Rows};

impl Sampler {
    /// The twin draws without recording, and from plain floats where they say the same.
    fn follow(&mut self, host: &mut Host, rows: &Rows, row: usize, mask: &Mask, token: i32) {
        self.drawable.check(token, rows, row, mask);
        let (twin, n_words, mut drawn) = (
            self.twins.twin.0,
            mask.words.len(),
            lgk_token_logprob {
                id: -1,
                logprob: 0.0,
            },
        );
        if !rows.is_honest {
            // A lie may show or not, by whether recording fetches the row.
            return self.twins.renew_twin();
        }
        let mut logits = rows.logits[row].clone();
        logits.resize(self.drawable.n_vocab, f32::NEG_INFINITY);
        let dense = host.dense(&logits);
        must!(lgk_sampler_peek(
            twin,
            &dense,
            mask.pointer,
            n_words,
            &mut drawn,
            null_mut(),
            0,
            null_mut()
        ));
        assert_eq!(
            drawn.id, token,
            "dtype {} draws another token than floats",
            rows.dtype
        );
        if rows.dtype == LGK_DTYPE_SUMMARY {
            // Mirostat learns from a logprob that is only near the whole row's.
            return self.twins.renew_twin();
        }
        must!(lgk_sampler_sample(
            twin,
            &dense,
            mask.pointer,
            n_words,
            null_mut(),
            &mut drawn.id
        ));
        assert_eq!(drawn.id, token);
    }

    pub fn sample(&mut self, host: &mut Host, buffer: *mut lgk_logprobs) {
        let n_vocab = self.drawable.n_vocab;
        let (rows, mask, token) = (host.row(n_vocab), host.mask(n_vocab), host.out());
        let n_before = ask!(lgk_logprobs_n_positions(buffer));
        let sampler = host.spoil(self.twins.first.0);
        let status = call!(lgk_sampler_sample(
            sampler,
            rows.pointer,
            mask.pointer,
            mask.words.len(),
            buffer,
            token.pointer
        ));
        allocator::relent();
        if status == LGK_OK {
            self.follow(host, &rows, 0, &mask, token.get());
        }
        self.twins.check();
        check_recorded(buffer, n_before, (status == LGK_OK).then(|| token.get()));
    }

    pub fn peek(&mut self, host: &mut Host) {
        let n_vocab = self.drawable.n_vocab;
        let (rows, mask) = (host.row(n_vocab), host.mask(n_vocab));
        let (drawn, kept, n_kept) = (host.out(), host.room(n_vocab), host.optional_outs(1));
        let status = call!(lgk_sampler_peek(
            host.spoil(self.twins.first.0),
            rows.pointer,
            mask.pointer,
            mask.words.len(),
            drawn.pointer,
            kept.pointer,
            kept.len,
            n_kept.pointer,
        ));
        if status != LGK_OK {
            return;
        }
        // A peek is remembered until the sampler moves on.
        self.twins.renew_twin();
        let drawn: lgk_token_logprob = drawn.get();
        self.drawable.check(drawn.id, &rows, 0, &mask);
        assert!(
            (f32::MIN..=0.0).contains(&drawn.logprob),
            "{drawn:?} was drawn"
        );
        if let [count] = n_kept.all()[..] {
            let kept: Vec<lgk_token_logprob> = kept.first(count);
            kept.iter()
                .for_each(|token| self.drawable.check(token.id, &rows, 0, &mask));
            kept.iter()
                .for_each(|token| check_range(LGK_SCALE_LOGPROB, token.logprob));
            let mass: f64 = kept
                .iter()
                .map(|token| f64::from(token.logprob).exp())
                .sum();
            assert!(!rows.is_honest || kept.iter().any(|token| token.id == drawn.id));
            // A greedy step keeps one token, with its logprob among all.
            assert!(
                !rows.is_honest || count == 1 || (mass - 1.0).abs() < 1e-3,
                "the kept tokens have {mass}"
            );
        }
    }

    pub fn apply(&mut self, host: &mut Host) {
        let (len, mask) = (
            host.capacity(self.drawable.n_vocab),
            host.mask(self.drawable.n_vocab),
        );
        let logits = host.logits(len);
        let row = host.in_out(&logits);
        if call!(lgk_sampler_apply(
            self.twins.first.0,
            mask.pointer,
            mask.words.len(),
            row.pointer,
            len
        )) != LGK_OK
        {
            return assert!(
                row.all()
                    .iter()
                    .zip(logits)
                    .all(|(new, old)| new.to_bits() == old.to_bits())
            );
        }
        let processed = row.all();
        processed
            .iter()
            .for_each(|&logit| check_range(LGK_SCALE_LOGIT, logit));
        let mut kept = (0..len).filter(|&id| processed[id].is_finite()).peekable();
        assert!(kept.peek().is_some(), "no token is kept");
        assert!(
            kept.all(|id| id < self.drawable.n_vocab && mask.allows(id) && logits[id].is_finite())
        );
    }
}

fn check_recorded(buffer: *mut lgk_logprobs, n_before: usize, token: Option<i32>) {
    if !buffer.is_null() {
        let mut added = Owned(null_mut());
        must!(lgk_logprobs_slice(buffer, n_before, LGK_END, &mut added.0));
        assert!(
            contents(added.0)
                .iter()
                .map(|position| position.token)
                .eq(token)
        );
    }
}

pub fn sample_batch(world: &mut World, host: &mut Host) {
    let (batch, pool) = (world.samplers.batch(host), world.pools.optional(host));
    let n_vocab = world
        .samplers
        .0
        .iter()
        .map(|sampler| sampler.drawable.n_vocab)
        .max()
        .unwrap_or(1);
    let (rows, (masks, given_masks, n_words)) = (
        host.rows(batch.len(), n_vocab, &[]),
        host.masks(batch.len(), n_vocab),
    );
    let samplers: Vec<_> = batch
        .iter()
        .map(|&index| host.spoil(world.samplers.0[index].twins.first.0))
        .collect();
    let records = host.one_in(2);
    let buffer_of = |index: usize| {
        world
            .buffers
            .0
            .get(index)
            .filter(|_| records)
            .map_or(null_mut(), |buffer| buffer.0)
    };
    let buffers: Vec<_> = batch.iter().map(|&index| buffer_of(index)).collect();
    let lengths: Vec<_> = buffers
        .iter()
        .map(|&buffer| ask!(lgk_logprobs_n_positions(buffer)))
        .collect();
    let (tokens, statuses) = (host.outs(batch.len()), host.outs(batch.len()).unspoiled());
    let status = call!(lgk_sampler_sample_batch(
        host.array(&samplers),
        rows.pointer,
        given_masks,
        n_words,
        if records {
            host.keep(&buffers).cast_const()
        } else {
            null()
        },
        pool,
        tokens.pointer,
        statuses.pointer,
    ));
    allocator::relent();
    if !statuses.is_unwritten(0..batch.len()) {
        check_statuses(status, &statuses.all());
    }
    let drawn = |row: usize| (statuses.all()[row] == LGK_OK).then(|| tokens.all()[row]);
    for (row, &index) in batch.iter().enumerate() {
        if let Some(token) = drawn(row) {
            world.samplers.0[index].follow(host, &rows, row, &masks[row], token);
        }
        // One that comes twice may have been spoiled once, and so have run.
        if batch.iter().filter(|&&other| other == index).count() == 1 {
            check_recorded(buffers[row], lengths[row], drawn(row));
        }
    }
    world
        .samplers
        .0
        .iter()
        .for_each(|sampler| sampler.twins.check());
}
