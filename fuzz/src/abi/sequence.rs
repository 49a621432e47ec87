//! Sequences: their settings, their context and their drafts.

use std::ptr::{null, null_mut};

use logitkit::ffi::*;

use super::contents::{Position, contents};
use super::draft_params::Settings;
use super::drafter::{draft_batch, reservation};
use super::handles::{Observe, Twins};
use super::sampler::{Drawable, check_needs};
use super::sampler_params::{params, seed};
use super::{World, drafter, sampler};
use crate::call::lent_text;
use crate::host::{Host, NO_BYTES};

/// All that drafts must not change.
#[derive(Debug, PartialEq)]
pub struct State {
    pub sampler: sampler::State,
    pub text: String,
    pub positions: Option<Vec<Position>>,
    pub n_context: usize,
}

fn buffer_of(sequence: *mut lgk_sequence) -> Option<*const lgk_logprobs> {
    let mut buffer = null();
    (call!(lgk_sequence_get_logprobs(sequence, &mut buffer)) == LGK_OK).then_some(buffer)
}

impl Observe for lgk_sequence {
    type State = State;

    fn clone_into(handle: *mut Self, copy: *mut *mut Self) -> lgk_status {
        call!(lgk_sequence_clone(handle, copy))
    }

    fn observe(handle: *mut Self) -> State {
        let (mut state, mut text) = (readied!(lgk_sampler_state_init), NO_BYTES);
        let (mut stats, mut found) = (
            readied!(lgk_draft_stats_init),
            readied!(lgk_draft_match_init),
        );
        must!(lgk_sequence_get_state(handle, &mut state));
        must!(lgk_sequence_get_text(handle, &mut text));
        must!(lgk_sequence_get_draft_stats(handle, &mut stats));
        must!(lgk_sequence_get_draft_match(handle, &mut found));
        State {
            sampler: state.into(),
            text: lent_text(text),
            positions: buffer_of(handle).map(contents),
            n_context: drafter::State::new(stats, found).n_context,
        }
    }
}

/// The twin never drafts.
pub struct Sequence {
    pub twins: Twins<lgk_sequence>,
    pub drawable: Drawable,
    pub draft: Vec<i32>,
    settings: Settings,
}

fn new(world: &mut World, host: &mut Host) -> Option<Sequence> {
    let vocab = world.vocabs.choose(host)?;
    let (vocab, n_vocab) = (host.spoil(vocab.handle.0), vocab.tokens.len());
    let ((sampler, whitelist), settings) =
        (params(world, host, n_vocab), Settings::new(world, host));
    let records = sampler.top_logprobs > 0 || host.one_in(2);
    let params = lgk_sequence_params {
        sampler: host.versioned(sampler).pointer,
        draft: if host.one_in(8) {
            null_mut()
        } else {
            host.versioned(settings.params).pointer
        },
        logprobs: if host.rarely() {
            host.constant(2)
        } else {
            records.into()
        },
        scale: if records && host.one_in(3) {
            host.constant(3)
        } else {
            LGK_SCALE_LOGPROB
        },
        ..readied!(lgk_sequence_params_init)
    };
    let twins = Twins::new(|sequence| {
        call!(lgk_sequence_new(
            vocab,
            host.versioned(params).pointer,
            sequence
        ))
    })?;
    Some(Sequence {
        twins,
        drawable: Drawable { n_vocab, whitelist },
        draft: Vec::new(),
        settings,
    })
}

pub fn act(world: &mut World, host: &mut Host) -> Option<()> {
    if world.sequences.wants_more(host) {
        let sequence = new(world, host);
        world.sequences.add(sequence);
    }
    let (pool, sequence) = (world.pools.optional(host), world.sequences.choose(host)?);
    match host.below(32) {
        0..8 => {
            if !host.one_in(4) {
                sequence.draft(host);
            }
            sequence.step(host);
        }
        8..11 => sequence.commit(host),
        11 => {
            let (drawable, settings) = (sequence.drawable.clone(), sequence.settings.clone());
            let twins = sequence.twins.try_clone(host)?;
            world.sequences.add(Some(Sequence {
                twins,
                drawable,
                draft: Vec::new(),
                settings,
            }));
        }
        12 => {
            let batch = world.sequences.batch(host);
            let handles: Vec<_> = batch
                .iter()
                .map(|&index| world.sequences.0[index].twins.first.0)
                .collect();
            let drafts = draft_batch(
                host,
                &handles,
                |(handles, n, lengths, n_other, tokens, capacity, n_tokens, statuses)| {
                    call!(lgk_sequence_draft_batch(
                        handles, n, lengths, n_other, pool, tokens, capacity, n_tokens, statuses
                    ))
                },
            );
            drafts
                .into_iter()
                .for_each(|(row, draft)| world.sequences.0[batch[row]].take(draft));
        }
        13 => {
            let buffer = buffer_of(sequence.twins.first.0)?;
            crate::json::write_any(world, host, buffer);
        }
        14 | 15 => sequence.record_prompt(host, pool),
        16 if host.one_in(4) => world.sequences.free_one(host),
        _ => sequence.change(host),
    }
    Some(())
}

impl Sequence {
    fn draft(&mut self, host: &mut Host) {
        let (tokens, n_tokens) = (host.room(6), host.out());
        if call!(lgk_sequence_draft(
            host.spoil(self.twins.first.0),
            tokens.pointer,
            tokens.len,
            n_tokens.pointer
        )) == LGK_OK
        {
            self.take(tokens.first(n_tokens.get()));
        }
    }

    fn take(&mut self, draft: Vec<i32>) {
        self.settings.check_draft(&draft, self.drawable.n_vocab);
        self.draft = draft;
    }

    fn record_prompt(&mut self, host: &mut Host, pool: *mut lgk_pool) {
        let state = self.twins.state();
        let n_scored = state.positions.map_or(0, |positions| positions.len());
        let n_left = state.sampler.n_prompt.saturating_sub(n_scored.max(1));
        let n_rows = n_left.min(host.pick(&[20, 20, 2])) + usize::from(host.one_in(8));
        let rows = host.rows(n_rows, self.drawable.n_vocab, &[]);
        self.twins.change(host, |sequence| {
            call!(lgk_sequence_record_prompt(sequence, rows.pointer, pool))
        });
    }

    fn change(&mut self, host: &mut Host) {
        let (twins, n_vocab) = (&mut self.twins, self.drawable.n_vocab);
        let (n_context, first) = (twins.state().n_context, twins.first.0);
        let tokens = host.tokens(n_vocab, 2000);
        let (given, len) = (host.array(&tokens), tokens.len());
        match host.below(17) {
            0..4 => {
                _ = twins.change(host, |sequence| {
                    call!(lgk_sequence_add_prompt(sequence, given, len))
                })
            }
            4..8 => {
                let usual = host.pick(&[3, n_context]);
                let n_kept = n_context.wrapping_sub(host.size(usual));
                if twins.change(host, |sequence| {
                    call!(lgk_sequence_rewind(sequence, n_kept))
                }) {
                    assert_eq!(twins.state().n_context, n_kept);
                }
            }
            8 | 9 => {
                let (start, end) = host.range(n_context);
                if twins.change(host, |sequence| {
                    call!(lgk_sequence_remove(sequence, start, end))
                }) {
                    assert_eq!(twins.state().n_context, n_context - (end - start));
                }
            }
            10 => _ = call!(lgk_sequence_add_reference(first, given, len)),
            11 => _ = call!(lgk_sequence_set_draft(first, given, len)),
            12 => {
                _ = call!(lgk_sequence_reserve(
                    first,
                    reservation(host),
                    host.size(300)
                ))
            }
            13 => {
                _ = twins.change_first(|sequence| call!(lgk_sequence_reset(host.spoil(sequence))))
            }
            14 => {
                _ = twins.change_first(|sequence| {
                    call!(lgk_sequence_reseed(
                        sequence,
                        seed(host),
                        host.size(3) as u32
                    ))
                })
            }
            15 => _ = call!(lgk_sequence_share(host.spoil(first))),
            _ => check_needs(
                host,
                n_vocab,
                |n_ahead, ids, capacity, n_ids, temperature| {
                    call!(lgk_sequence_get_needs(
                        first,
                        n_ahead,
                        ids,
                        capacity,
                        n_ids,
                        temperature
                    ))
                },
            ),
        }
    }
}
