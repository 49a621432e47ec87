//! The sampler beside libllama's chain. A pass is one reply: a prompt of 64 tokens, then a token
//! from each row. Our side goes through the C ABI.

use std::ptr::{null, null_mut};
use std::time::Duration;

use logitkit::ffi::*;
use logitkit::{Scale, Scanner};
use logitkit_benches::{
    N_VOCAB, Session, Workload, check, defaults, llama_defaults, peers::Chain, real,
};

/// Something that turns a workload's rows into tokens.
trait Side {
    fn start(&mut self, prompt: &[i32]);
    fn sample(&mut self, row: &[f32]) -> i32;

    fn reply(
        &mut self,
        workload: &Workload<f32>,
        prompt: &[i32],
        tokens: &mut Vec<i32>,
    ) -> Duration {
        self.start(prompt);
        tokens.clear();
        workload.pass(|row, _| tokens.push(self.sample(row)))
    }
}

struct Ours {
    sampler: *mut lgk_sampler,
    logprobs: *mut lgk_logprobs,
}

impl Ours {
    fn new(params: &lgk_sampler_params) -> Self {
        let tokens = vec![lgk_bytes::from(&b" word"[..]); N_VOCAB];
        let (mut vocab, mut sampler, mut logprobs) = (null_mut(), null_mut(), null_mut());
        // SAFETY: every pointer is to a live value of the stated length.
        unsafe {
            check(lgk_vocab_new(tokens.as_ptr(), null(), N_VOCAB, &mut vocab));
            check(lgk_sampler_new(vocab, params, &mut sampler));
            lgk_vocab_free(vocab);
            if params.top_logprobs > 0 {
                check(lgk_logprobs_new(LGK_SCALE_LOGPROB, &mut logprobs));
            }
        }
        Self { sampler, logprobs }
    }
}

impl Side for Ours {
    fn start(&mut self, prompt: &[i32]) {
        // SAFETY: the handles are live.
        unsafe {
            check(lgk_sampler_reset(self.sampler));
            check(lgk_sampler_add_prompt(
                self.sampler,
                prompt.as_ptr(),
                prompt.len(),
            ));
            if !self.logprobs.is_null() {
                check(lgk_logprobs_reset(self.logprobs));
            }
        }
    }

    fn sample(&mut self, row: &[f32]) -> i32 {
        let rows = lgk_rows {
            data: row.as_ptr().cast(),
            n_vocab: row.len(),
            ..defaults(lgk_rows_init)
        };
        let mut token = 0;
        // SAFETY: the handles and the row are live.
        check(unsafe {
            lgk_sampler_sample(self.sampler, &rows, null(), 0, self.logprobs, &mut token)
        });
        token
    }
}

impl Drop for Ours {
    fn drop(&mut self) {
        // SAFETY: the handles are not used again.
        unsafe {
            lgk_sampler_free(self.sampler);
            lgk_logprobs_free(self.logprobs);
        }
    }
}

impl Side for Chain {
    fn start(&mut self, prompt: &[i32]) {
        Chain::start(self, prompt);
    }

    fn sample(&mut self, row: &[f32]) -> i32 {
        Chain::sample(self, row)
    }
}

fn compare(
    session: &mut Session,
    name: &str,
    workload: &Workload<f32>,
    ours: &mut dyn Side,
    params: &lgk_sampler_params,
) {
    let prompt: Vec<i32> = (0..64).map(|i| i * 2371).collect();
    let mut peer = Chain::new(params);
    let (mut our_tokens, mut their_tokens) = (Vec::new(), Vec::new());
    session.compare(
        name,
        || ours.reply(workload, &prompt, &mut our_tokens),
        || peer.reply(workload, &prompt, &mut their_tokens),
    );
    // The draws differ, but at up to temperature 1 each side often takes the best token. The tests
    // compare what they draw from.
    let mut scanner = Scanner::new();
    let mut n_best = |tokens: &[i32]| {
        let is_best = |&(row, &id): &(&Vec<f32>, &i32)| {
            scanner
                .scan(row, Scale::Logit)
                .unwrap()
                .entry(id)
                .unwrap()
                .rank
                == 1
        };
        workload.rows.iter().zip(tokens).filter(is_best).count()
    };
    let (a, b) = (n_best(&our_tokens), n_best(&their_tokens));
    let slack = if params.temperature == 0.0 { 0 } else { 20 };
    assert!(
        a.abs_diff(b) <= slack,
        "{name}: the best token {a} times, against {b}"
    );
}

type Setting = (&'static str, fn(&mut lgk_sampler_params));

const COMMON: [Setting; 5] = [
    ("greedy", |params| params.temperature = 0.0),
    ("default", llama_defaults),
    ("penalties", |params| {
        llama_defaults(params);
        (params.repetition_penalty, params.penalty_range) = (1.1, 64);
    }),
    ("temperature", |_| ()),
    ("top_p", |params| params.top_p = 0.95),
];

const OTHERS: [Setting; 5] = [
    ("mirostat2", |params| params.mirostat = LGK_MIROSTAT_V2),
    ("min_p", |params| params.min_p = 0.05),
    ("typical", |params| params.typical_p = 0.9),
    ("top_n_sigma", |params| params.top_n_sigma = 1.0),
    ("mirostat1", |params| params.mirostat = LGK_MIROSTAT_V1),
];

fn main() {
    let mut session = Session::from_args();
    let rows = real().resized(N_VOCAB);
    // A row at temperature 2 is its logits halved, so both sides get the same flat rows in any order.
    let flat = rows
        .iter()
        .step_by(4)
        .map(|row| row.iter().map(|logit| logit / 2.0).collect());
    let (flat, real) = (Workload::in_cache(flat.collect()), Workload::in_cache(rows));
    let all = [&COMMON[..], &OTHERS].concat();
    for (suffix, settings, workload, n_top) in [
        ("", &all[..], &real, 0),
        ("_logprobs", &COMMON, &real, 20),
        ("_flat", &all, &flat, 0),
        ("_in_chain", &COMMON, &real, 0),
    ] {
        for (name, set) in settings {
            let mut params = defaults(lgk_sampler_params_init);
            (params.seed, params.top_logprobs) = (1, n_top);
            set(&mut params);
            let mut ours: Box<dyn Side> = match suffix {
                "_in_chain" => Box::new(Chain::with_logitkit(&params)),
                _ => Box::new(Ours::new(&params)),
            };
            compare(
                &mut session,
                &format!("{name}{suffix}"),
                workload,
                &mut *ours,
                &params,
            );
        }
    }
    session.finish();
}
