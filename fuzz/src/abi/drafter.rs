//! Drafters, against a plain copy of their context.

use std::ptr::null;

use logitkit::ffi::*;

use super::World;
use super::draft_params::Settings;
use super::handles::{Observe, Twins};
use crate::call::check_statuses;
use crate::host::Host;

#[derive(Debug, PartialEq)]
pub struct State {
    pub n_context: usize,
    n_evicted: usize,
    totals: [u64; 4],
    found: (lgk_draft_source, usize, usize),
}

impl State {
    pub fn new(stats: lgk_draft_stats, found: lgk_draft_match) -> Self {
        assert!(
            stats.n_accepted <= stats.n_drafted.min(stats.n_emitted)
                && stats.n_evicted <= stats.n_context
        );
        assert!((0.0..=1.0).contains(&found.confidence), "{found:?}");
        Self {
            n_context: stats.n_context,
            n_evicted: stats.n_evicted,
            totals: [
                stats.n_drafts,
                stats.n_drafted,
                stats.n_accepted,
                stats.n_emitted,
            ],
            found: (found.source, found.position, found.length),
        }
    }
}

impl Observe for lgk_drafter {
    type State = State;

    fn clone_into(handle: *mut Self, copy: *mut *mut Self) -> lgk_status {
        call!(lgk_drafter_clone(handle, copy))
    }

    fn observe(handle: *mut Self) -> State {
        let mut found = readied!(lgk_draft_match_init);
        must!(lgk_drafter_get_match(handle, &mut found));
        State::new(stats(handle), found)
    }
}

fn stats(drafter: *mut lgk_drafter) -> lgk_draft_stats {
    let mut stats = readied!(lgk_draft_stats_init);
    must!(lgk_drafter_get_stats(drafter, &mut stats));
    stats
}

pub struct Drafter {
    twins: Twins<lgk_drafter>,
    settings: Settings,
    context: Vec<i32>,
    draft: Vec<i32>,
}

pub fn act(world: &mut World, host: &mut Host) -> Option<()> {
    if world.drafters.wants_more(host) {
        let settings = Settings::new(world, host);
        let twins = Twins::new(|drafter| {
            call!(lgk_drafter_new(
                host.versioned(settings.params).pointer,
                drafter
            ))
        })?;
        world.drafters.add(Some(Drafter {
            twins,
            settings,
            context: Vec::new(),
            draft: Vec::new(),
        }));
    }
    let (n_vocab, drafter) = (world.n_vocab(), world.drafters.choose(host)?);
    match host.below(32) {
        0..8 => drafter.draft(host),
        8..11 => drafter.find(host, n_vocab),
        11 => {
            let (settings, context) = (drafter.settings.clone(), drafter.context.clone());
            let twins = drafter.twins.try_clone(host)?;
            world.drafters.add(Some(Drafter {
                twins,
                settings,
                context,
                draft: Vec::new(),
            }));
        }
        12 | 13 => {
            let (batch, pool) = (world.drafters.batch(host), world.pools.optional(host));
            let handles: Vec<_> = batch
                .iter()
                .map(|&index| world.drafters.0[index].twins.first.0)
                .collect();
            let drafts = draft_batch(
                host,
                &handles,
                |(handles, n, lengths, n_other, tokens, capacity, n_tokens, statuses)| {
                    call!(lgk_drafter_draft_batch(
                        handles, n, lengths, n_other, pool, tokens, capacity, n_tokens, statuses
                    ))
                },
            );
            for (row, draft) in drafts {
                let drafter = &mut world.drafters.0[batch[row]];
                drafter.twins.renew_twin();
                drafter.take(draft);
            }
            world
                .drafters
                .0
                .iter()
                .for_each(|drafter| drafter.twins.check());
        }
        14 if host.one_in(4) => world.drafters.free_one(host),
        _ => drafter.change(host, n_vocab),
    }
    Some(())
}

type BatchArguments<T> = (
    *const *mut T,
    usize,
    *const usize,
    usize,
    *mut i32,
    usize,
    *mut usize,
    *mut lgk_status,
);

/// Gives the index and the draft of each handle that has one.
pub fn draft_batch<T>(
    host: &mut Host,
    handles: &[*mut T],
    call: impl FnOnce(BatchArguments<T>) -> lgk_status,
) -> Vec<(usize, Vec<i32>)> {
    let (n, capacity) = (handles.len(), host.pick(&[8, 64, 1, 0]));
    let handles: Vec<_> = handles.iter().map(|&handle| host.spoil(handle)).collect();
    let lengths = host
        .one_in(2)
        .then(|| (0..n).map(|_| host.size(8)).collect::<Vec<_>>());
    let given_lengths = lengths
        .as_ref()
        .map_or(null(), |lengths| host.keep(lengths).cast_const());
    let (tokens, n_tokens, statuses) = (
        host.outs(n * capacity),
        host.outs(n),
        host.outs(n).unspoiled(),
    );
    let status = call((
        host.array(&handles),
        n,
        given_lengths,
        host.size(8),
        tokens.pointer,
        capacity,
        n_tokens.pointer,
        statuses.pointer,
    ));
    check_statuses(status, &statuses.all());
    let draft_of = |row: usize| {
        let len = n_tokens.all()[row];
        assert!(len <= capacity && lengths.as_ref().is_none_or(|lengths| len <= lengths[row]));
        (row, tokens.all()[row * capacity..][..len].to_vec())
    };
    (0..n)
        .filter(|&row| statuses.all()[row] == LGK_OK)
        .map(draft_of)
        .collect()
}

impl Drafter {
    fn draft(&mut self, host: &mut Host) {
        // The twins teach a shared memory in turn, and so have learned different things.
        if !self.settings.params.memory.is_null() {
            self.twins.renew_twin();
        }
        let capacity = host.pick(&[8, 8, 64, 1, 0, 1100]);
        let (tokens, n_tokens) = (host.outs(capacity), host.out());
        let draft = |drafter| {
            call!(lgk_drafter_draft(
                drafter,
                tokens.pointer,
                capacity,
                n_tokens.pointer
            ))
        };
        if let Some(draft) = self
            .twins
            .both(host, draft, || tokens.first(n_tokens.get()))
        {
            self.take(draft);
        }
    }

    fn take(&mut self, draft: Vec<i32>) {
        self.settings.check_draft(&draft, LGK_MAX_VOCAB);
        let (source, position, length) = self.twins.state().found;
        assert_eq!(source == LGK_SOURCE_NONE, draft.is_empty());
        if source == LGK_SOURCE_CONTEXT {
            let is_exact = matches!(
                self.settings.params.strategy,
                LGK_DRAFT_LOOKUP | LGK_DRAFT_PROMPT_LOOKUP | LGK_DRAFT_WEIGHTED
            );
            assert_eq!(self.context[position + length], draft[0]);
            assert!(!is_exact || self.context.ends_with(&self.context[position..][..length]));
        }
        self.draft = draft;
    }

    fn find(&mut self, host: &mut Host, n_vocab: usize) {
        let ngram = match host.one_in(4) {
            true => host.few_tokens(n_vocab, 4),
            false => self.context[host.below(self.context.len())..]
                .iter()
                .copied()
                .take(1 + host.below(12))
                .collect(),
        };
        let (given, positions, n_positions) = (host.array(&ngram), host.room(12), host.out());
        let find = |drafter: *mut lgk_drafter| {
            call!(lgk_drafter_find(
                drafter,
                given,
                ngram.len(),
                positions.pointer,
                positions.len,
                n_positions.pointer
            ))
        };
        if let Some(found) = self
            .twins
            .both(host, find, || positions.first(n_positions.get()))
        {
            let held = self.twins.state().n_evicted..self.context.len();
            let all = held.rev().filter(|&start| {
                self.context[start..].starts_with(&ngram) && !ngram.contains(&LGK_MEDIA_TOKEN)
            });
            assert_eq!(found, all.take(positions.len).collect::<Vec<_>>());
        }
    }

    fn change(&mut self, host: &mut Host, n_vocab: usize) {
        let Self { twins, context, .. } = self;
        let mut tokens = host.tokens(n_vocab, if context.len() < 3000 { 2000 } else { 100 });
        let kind = host.below(20);
        if kind < 4 {
            tokens.truncate(2);
            tokens.splice(
                ..0,
                self.draft.drain(..).take(host.pick(&[usize::MAX, 1, 2])),
            );
        }
        let (given, len) = (host.array(&tokens), tokens.len());
        match kind {
            0..7 => {
                tokens.truncate(if self.settings.params.strategy == LGK_DRAFT_ADAPTIVE {
                    300
                } else {
                    len
                });
                let n_accepted = host.optional_outs::<usize>(1);
                let accept = |drafter| {
                    call!(lgk_drafter_accept(
                        drafter,
                        given,
                        tokens.len(),
                        n_accepted.pointer
                    ))
                };
                if let Some(counts) = twins.both(host, accept, || n_accepted.all()) {
                    assert!(counts.iter().all(|&count| count <= tokens.len()));
                    context.extend(tokens);
                }
            }
            7..11 => {
                if twins.change(host, |drafter| {
                    call!(lgk_drafter_add_prompt(drafter, given, len))
                }) {
                    context.extend(tokens);
                }
            }
            11 | 12 => {
                _ = twins.change(host, |drafter| {
                    call!(lgk_drafter_add_reference(drafter, given, len))
                })
            }
            13 => {
                _ = twins.change(host, |drafter| {
                    call!(lgk_drafter_set_draft(drafter, given, len))
                })
            }
            14 => {
                let n_kept = context.len().wrapping_sub(host.size(context.len()));
                if twins.change(host, |drafter| call!(lgk_drafter_rewind(drafter, n_kept))) {
                    context.truncate(n_kept);
                }
            }
            15 | 16 => {
                let (start, end) = host.range(context.len());
                if twins.change(host, |drafter| {
                    call!(lgk_drafter_remove(drafter, start, end))
                }) {
                    context.drain(start..end);
                }
            }
            17 => _ = twins.change(host, |drafter| call!(lgk_drafter_share(drafter))),
            18 => _ = call!(lgk_drafter_reserve(twins.first.0, reservation(host))),
            _ => {
                if twins.change(host, |drafter| call!(lgk_drafter_reset(drafter))) {
                    context.clear();
                }
            }
        }
        let stats = stats(twins.first.0);
        assert_eq!(stats.n_context, context.len());
        assert!(stats.n_bytes <= self.settings.params.max_bytes);
    }
}

/// Not so many tokens that they just fit in memory, which would leave none for a clone.
pub fn reservation(host: &mut Host) -> usize {
    let n_tokens = host.size(500);
    if n_tokens < 1 << 23 {
        n_tokens % 2000
    } else {
        n_tokens
    }
}
