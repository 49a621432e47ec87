//! Samplers: their state, and the calls that take no row.

use std::ptr::null_mut;

use logitkit::ffi::*;

use super::handles::{Observe, Twins};
use super::sample::sample_batch;
use super::sampler_params::{evaluate_formulas, params, seed};
use super::{World, buffer};
use crate::call::{LGK_RANDOM_SEED, lent, lent_text};
use crate::host::{Host, Mask, Rows};

#[derive(Debug, PartialEq)]
pub struct State {
    pub tokens: Vec<i32>,
    pub n_prompt: usize,
    pub finish: lgk_finish,
    seed: u64,
    mirostat_mu: f64,
    stop_index: i32,
}

impl From<lgk_sampler_state> for State {
    fn from(state: lgk_sampler_state) -> Self {
        let lgk_sampler_state {
            n_prompt,
            finish,
            seed,
            mirostat_mu,
            stop_index,
            ..
        } = state;
        assert!(seed != LGK_RANDOM_SEED && mirostat_mu.is_finite());
        assert_eq!(
            stop_index >= 0,
            matches!(finish, LGK_FINISH_STOP_ID | LGK_FINISH_STOP_STRING)
        );
        let tokens = lent(state.tokens, n_prompt + state.n_output);
        Self {
            tokens,
            n_prompt,
            finish,
            seed,
            mirostat_mu,
            stop_index,
        }
    }
}

impl Observe for lgk_sampler {
    type State = State;

    fn clone_into(handle: *mut Self, copy: *mut *mut Self) -> lgk_status {
        call!(lgk_sampler_clone(handle, copy))
    }

    fn observe(handle: *mut Self) -> State {
        let mut state = readied!(lgk_sampler_state_init);
        must!(lgk_sampler_get_state(handle, &mut state));
        state.into()
    }
}

/// Which tokens may be drawn, whatever the row.
#[derive(Clone)]
pub struct Drawable {
    pub n_vocab: usize,
    pub whitelist: Option<Vec<i32>>,
}

impl Drawable {
    pub fn check(&self, token: i32, rows: &Rows, row: usize, mask: &Mask) {
        assert!(
            (token as usize) < self.n_vocab && mask.allows(token as usize),
            "token {token} is not allowed"
        );
        assert!(
            self.whitelist
                .as_ref()
                .is_none_or(|ids| ids.contains(&token))
        );
        assert!(
            !rows.is_honest || rows.logits[row][token as usize].is_finite(),
            "token {token} is masked"
        );
    }
}

pub struct Sampler {
    pub twins: Twins<lgk_sampler>,
    pub drawable: Drawable,
}

fn new(world: &mut World, host: &mut Host) -> Option<Sampler> {
    let vocab = world.vocabs.choose(host)?;
    let (vocab, n_vocab) = (host.spoil(vocab.handle.0), vocab.tokens.len());
    let (params, whitelist) = params(world, host, n_vocab);
    let params = if host.rarely() && whitelist.is_none() {
        null_mut()
    } else {
        host.versioned(params).pointer
    };
    let twins = Twins::new(|sampler| call!(lgk_sampler_new(vocab, params, sampler)))?;
    Some(Sampler {
        twins,
        drawable: Drawable { n_vocab, whitelist },
    })
}

pub fn act(world: &mut World, host: &mut Host) -> Option<()> {
    if world.samplers.wants_more(host) {
        let sampler = new(world, host);
        world.samplers.add(sampler);
    }
    if world.buffers.0.is_empty() {
        world.buffers.add(buffer::new(host, 8));
    }
    let buffer = world.buffers.optional(host);
    let sampler = world.samplers.choose(host)?;
    match host.below(32) {
        0..10 => sampler.sample(host, buffer),
        10..14 => sampler.peek(host),
        14..16 => sampler.apply(host),
        16..18 => sample_batch(world, host),
        18 => {
            let (twins, drawable) = (sampler.twins.try_clone(host)?, sampler.drawable.clone());
            world.samplers.add(Some(Sampler { twins, drawable }));
        }
        19 => evaluate_formulas(world, host),
        20 if host.one_in(4) => world.samplers.free_one(host),
        _ => sampler.change(host),
    }
    Some(())
}

/// Asks what a summary should hold, through `get_needs`.
pub fn check_needs(
    host: &mut Host,
    n_vocab: usize,
    get_needs: impl FnOnce(usize, *mut i32, usize, *mut usize, *mut f32) -> lgk_status,
) {
    let (ids, n_ids, temperature) = (host.room(8), host.out(), host.out());
    if get_needs(
        host.size(4),
        ids.pointer,
        ids.len,
        n_ids.pointer,
        temperature.pointer,
    ) == LGK_OK
    {
        assert!(
            ids.first(n_ids.get())
                .iter()
                .all(|&id| (id as usize) < n_vocab)
        );
        assert!(temperature.get() > 0.0 && temperature.get().is_finite());
    }
}

impl Sampler {
    fn change(&mut self, host: &mut Host) {
        let (twins, n_vocab) = (&mut self.twins, self.drawable.n_vocab);
        let has_ended = twins.state().finish != LGK_FINISH_NONE;
        match host.below(12) {
            0..3 if has_ended => {
                _ = twins.change_first(|sampler| call!(lgk_sampler_reset(sampler)))
            }
            0..3 => {
                let (token, logprob) = (host.token(n_vocab), [host.float(-10.0, 0.0)]);
                let logprob = if host.one_in(2) {
                    host.keep(&logprob)
                } else {
                    null_mut()
                };
                twins.change(host, |sampler| {
                    call!(lgk_sampler_accept(sampler, token, logprob))
                });
            }
            3..6 => {
                let tokens = host.tokens(n_vocab, 1500);
                let given = host.array(&tokens);
                twins.change(host, |sampler| {
                    call!(lgk_sampler_add_prompt(sampler, given, tokens.len()))
                });
            }
            6 | 7 => {
                let text = host.out();
                twins.both(
                    host,
                    |sampler| call!(lgk_sampler_take_text(sampler, text.pointer)),
                    || lent_text(text.get()),
                );
            }
            8 => _ = twins.change_first(|sampler| call!(lgk_sampler_reset(host.spoil(sampler)))),
            9 => {
                _ = twins.change_first(|sampler| {
                    call!(lgk_sampler_reseed(sampler, seed(host), host.size(3) as u32))
                })
            }
            10 => {
                call!(lgk_sampler_reserve(
                    twins.first.0,
                    host.size(300),
                    host.size(300)
                ));
                twins.check();
            }
            _ => {
                let sampler = host.spoil(twins.first.0);
                call!(lgk_sampler_get_state(
                    sampler,
                    host.required(readied!(lgk_sampler_state_init)).pointer
                ));
                check_needs(
                    host,
                    n_vocab,
                    |n_ahead, ids, capacity, n_ids, temperature| {
                        call!(lgk_sampler_get_needs(
                            sampler,
                            n_ahead,
                            ids,
                            capacity,
                            n_ids,
                            temperature
                        ))
                    },
                );
            }
        }
    }
}
