//! One whole step with 8 drafted tokens: draft, verify, sample, top-20 logprobs and their JSON.
//! Our side goes through the C ABI. A pass is one reply of 11 steps, whose drafts are all accepted.

use std::hint::black_box;
use std::ptr::{null, null_mut};
use std::time::Duration;

use logitkit::ffi::*;
use logitkit_benches::peers::{Chain, peer_json, scan_for_suffix};
use logitkit_benches::{N_VOCAB, O200k, Session, check, defaults, llama_defaults, real, time};

const N_DRAFT: usize = 8;
const N_ROWS: usize = N_DRAFT + 1;
const N_TOP: usize = 20;

/// The mean time of each part of a step.
#[derive(Clone, Copy, Default)]
struct Parts {
    draft: Duration,
    verify: Duration,
    json: Duration,
}

/// What both sides are given.
struct Reply {
    tokens: Vec<lgk_bytes>,
    /// English, and then the reply itself, so that there is something to draft.
    prompt: Vec<i32>,
    /// Each step's rows.
    steps: Vec<Vec<f32>>,
    /// What our sampler draws from them.
    output: Vec<i32>,
}

impl Reply {
    /// Gives `step` each step's index and rows, just after they are written, as a model would.
    fn pass(&self, rows: &mut Vec<f32>, mut step: impl FnMut(usize, &[f32]) -> Parts) -> Parts {
        let (mut mean, n_steps) = (Parts::default(), self.steps.len() as u32);
        for (index, logits) in self.steps.iter().enumerate() {
            rows.clone_from(logits);
            let parts = step(index, rows);
            mean.draft += parts.draft / n_steps;
            mean.verify += parts.verify / n_steps;
            mean.json += parts.json / n_steps;
        }
        mean
    }
}

fn rows_of(logits: &[f32]) -> lgk_rows {
    lgk_rows {
        data: logits.as_ptr().cast(),
        n_rows: logits.len() / N_VOCAB,
        n_vocab: N_VOCAB,
        ..defaults(lgk_rows_init)
    }
}

struct Ours {
    vocab: *mut lgk_vocab,
    sequence: *mut lgk_sequence,
    rows: Vec<f32>,
    json: Vec<u8>,
}

impl Ours {
    fn new(tokens: &[lgk_bytes], sampler: &lgk_sampler_params) -> Self {
        let draft = lgk_draft_params {
            cost_per_token: 0.05,
            ..defaults(lgk_draft_params_init)
        };
        let params = lgk_sequence_params {
            sampler,
            draft: &draft,
            logprobs: 1,
            ..defaults(lgk_sequence_params_init)
        };
        let (mut vocab, mut sequence) = (null_mut(), null_mut());
        // SAFETY: every pointer is to a live value of the stated length.
        unsafe {
            check(lgk_vocab_new(tokens.as_ptr(), null(), N_VOCAB, &mut vocab));
            check(lgk_sequence_new(vocab, &params, &mut sequence));
        }
        Self {
            vocab,
            sequence,
            rows: Vec::new(),
            json: vec![0; 1 << 16],
        }
    }

    fn start(&mut self, prompt: &[i32]) {
        // SAFETY: the handle is live.
        unsafe {
            check(lgk_sequence_reset(self.sequence));
            check(lgk_sequence_add_prompt(
                self.sequence,
                prompt.as_ptr(),
                prompt.len(),
            ));
        }
    }

    fn step(&mut self, draft: &[i32], logits: &[f32]) -> lgk_step {
        let (mut step, rows) = (defaults(lgk_step_init), rows_of(logits));
        let (draft, n_draft) = (draft.as_ptr(), draft.len());
        // SAFETY: the handle and the rows are live.
        check(unsafe {
            lgk_sequence_step(self.sequence, draft, n_draft, &rows, null(), 0, &mut step)
        });
        step
    }

    fn write_json(&mut self, start: usize) {
        let (json, capacity) = (self.json.as_mut_ptr().cast(), self.json.len());
        let (mut logprobs, mut size) = (null(), 0);
        // SAFETY: the handles and the buffer are live.
        unsafe {
            check(lgk_sequence_get_logprobs(self.sequence, &mut logprobs));
            check(lgk_logprobs_write_json(
                logprobs,
                start,
                usize::MAX,
                self.vocab,
                null(),
                json,
                capacity,
                &mut size,
            ));
        }
    }

    fn pass(&mut self, reply: &Reply) -> Parts {
        self.start(&reply.prompt);
        let mut rows = std::mem::take(&mut self.rows);
        let parts = reply.pass(&mut rows, |index, logits| {
            let (mut proposed, mut n_proposed) = ([0; N_DRAFT], 0);
            let proposed = proposed.as_mut_ptr();
            // The drafter's guess is timed, but the right one is verified, so every step has 9 rows.
            let right = &reply.output[index * N_ROWS..][..N_DRAFT];
            Parts {
                // SAFETY: the handle is live, and there is room for the draft.
                draft: time(|| unsafe {
                    check(lgk_sequence_draft(
                        self.sequence,
                        proposed,
                        N_DRAFT,
                        &mut n_proposed,
                    ));
                }),
                verify: time(|| assert_eq!(self.step(right, logits).n_tokens, N_ROWS)),
                json: time(|| self.write_json(index * N_ROWS)),
            }
        });
        self.rows = rows;
        parts
    }
}

impl Drop for Ours {
    fn drop(&mut self) {
        // SAFETY: the handles are not used again.
        unsafe {
            lgk_sequence_free(self.sequence);
            lgk_vocab_free(self.vocab);
        }
    }
}

struct Peer {
    chain: Chain,
    /// Holds a step's logprobs for the peer's JSON. Filling it is not timed.
    logprobs: *mut lgk_logprobs,
    rows: Vec<f32>,
}

impl Peer {
    fn new(sampler: &lgk_sampler_params) -> Self {
        let mut logprobs = null_mut();
        // SAFETY: the pointer is to a live value.
        check(unsafe { lgk_logprobs_new(LGK_SCALE_LOGPROB, &mut logprobs) });
        Self {
            chain: Chain::new(sampler),
            logprobs,
            rows: Vec::new(),
        }
    }

    fn pass(&mut self, reply: &Reply) -> Parts {
        self.chain.start(&reply.prompt);
        let context = [&reply.prompt[..], &reply.output].concat();
        let query = lgk_query {
            k: N_TOP,
            ..defaults(lgk_query_init)
        };
        reply.pass(&mut self.rows, |index, logits| {
            let n_context = reply.prompt.len() + index * N_ROWS;
            let draft = time(|| scan_for_suffix(&context[..n_context]));
            let sample = |row| _ = black_box(self.chain.sample(row));
            let verify = time(|| logits.chunks(N_VOCAB).for_each(sample));
            let (rows, chosen) = (rows_of(logits), context[n_context..].as_ptr());
            let mut arrays = defaults(lgk_logprobs_arrays_init);
            // SAFETY: the handle is live, and there is a token for each row.
            let json = unsafe {
                check(lgk_logprobs_reset(self.logprobs));
                check(lgk_logprobs_record(
                    self.logprobs,
                    &rows,
                    chosen,
                    &query,
                    null(),
                ));
                check(lgk_logprobs_get_arrays(self.logprobs, &mut arrays));
                time(|| peer_json(&arrays, reply.tokens.as_ptr(), LGK_SHAPE_CHAT))
            };
            Parts {
                draft,
                verify,
                json,
            }
        })
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again.
        unsafe { lgk_logprobs_free(self.logprobs) }
    }
}

fn main() {
    let mut session = Session::from_args();
    let o200k = O200k::load();
    let bytes = |id| o200k.vocab.bytes(id).unwrap().into();
    let rows = real().resized(N_VOCAB);
    let mut reply = Reply {
        tokens: (0..N_VOCAB as i32).map(bytes).collect(),
        prompt: o200k.english(),
        steps: rows.chunks_exact(N_ROWS).map(<[_]>::concat).collect(),
        output: Vec::new(),
    };
    reply.prompt.retain(|&id| id < N_VOCAB as i32);

    let mut sampler = defaults(lgk_sampler_params_init);
    llama_defaults(&mut sampler);
    (sampler.seed, sampler.top_logprobs) = (1, N_TOP);
    sampler.output_kind = LGK_OUTPUT_DELTA;
    let (mut ours, mut peer) = (Ours::new(&reply.tokens, &sampler), Peer::new(&sampler));
    // Without penalties, the tokens depend on the seed and the rows alone.
    for row in &rows[..reply.steps.len() * N_ROWS] {
        // SAFETY: a step emits at least one token.
        reply.output.push(unsafe { *ours.step(&[], row).tokens });
    }
    reply.prompt.extend(&reply.output);

    let lines: [(_, fn(Parts) -> _); 4] = [
        ("step", |parts| parts.draft + parts.verify + parts.json),
        ("step_draft", |parts| parts.draft),
        ("step_verify", |parts| parts.verify),
        ("step_json", |parts| parts.json),
    ];
    for (name, part) in lines {
        session.compare(name, || part(ours.pass(&reply)), || part(peer.pass(&reply)));
    }
    session.finish();
}
