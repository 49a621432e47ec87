//! The default drafter's time for a step, with its tokens' indexing and learning, as the context
//! grows. The peer is the scan for the longest suffix that servers have. Then the shared memory's
//! size and its longest pause.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use logitkit::{DraftMemory, DraftParams, Drafter, TokenId};
use logitkit_benches::{Session, peers::scan_for_suffix, time};
use logitkit_test_support::trace::Totals;
use rand::prelude::*;

/// The tokens of one pass, after which the context is rewound.
const N_OUTPUT: usize = 500;
const N_OUTPUTS: usize = 400;

/// Words of Zipf's frequencies, with now and then a passage from earlier.
fn mixed_text(len: usize) -> Vec<TokenId> {
    let (rng, mut text) = (&mut SmallRng::seed_from_u64(1), Vec::new());
    while text.len() < len {
        text.extend((0..20).map(|_| 50_000f64.powf(rng.random()) as TokenId));
        let start = rng.random_range(0..=text.len() - 20);
        text.extend_from_within(start..start + rng.random_range(0..20));
    }
    text
}

/// A context, and outputs that follow it. They differ, so that a pass finds nothing in cache.
struct Case {
    drafter: Drafter,
    text: Vec<TokenId>,
    len: usize,
    n_passes: usize,
}

impl Case {
    fn new(len: usize, make_text: fn(usize) -> Vec<TokenId>) -> RefCell<Self> {
        let mut text = make_text(len);
        text.truncate(len);
        // Like the context, outputs have single words and passages of it.
        let rng = &mut SmallRng::seed_from_u64(2);
        while text.len() < len + N_OUTPUT * N_OUTPUTS {
            for n_copied in [1; 20].into_iter().chain([rng.random_range(0..20)]) {
                let start = rng.random_range(0..len - n_copied);
                text.extend_from_within(start..start + n_copied);
            }
        }
        let mut params = DraftParams::default();
        params.cost_per_token = 0.05;
        let mut drafter = Drafter::new(params).unwrap();
        drafter.add_prompt(&text[..len]).unwrap();
        eprintln!("{len} tokens: {} bytes each", drafter.n_bytes() / len);
        RefCell::new(Self {
            drafter,
            text,
            len,
            n_passes: 0,
        })
    }

    fn output(&self) -> std::ops::Range<usize> {
        let start = self.len + self.n_passes % N_OUTPUTS * N_OUTPUT;
        start..start + N_OUTPUT
    }

    fn ours(&mut self) -> Duration {
        let (mut totals, output) = (Totals::default(), self.output());
        totals
            .replay_output(&mut self.drafter, &self.text[output])
            .unwrap();
        self.drafter.rewind(self.len).unwrap();
        self.n_passes += 1;
        totals.time_per_step()
    }

    /// A few steps are enough, and all would take long.
    fn peer(&self) -> Duration {
        const N_STEPS: usize = 20;
        let text = [&self.text[..self.len], &self.text[self.output()]].concat();
        let start = Instant::now();
        for len in (self.len..text.len()).step_by(N_OUTPUT / N_STEPS) {
            std::hint::black_box(scan_for_suffix(&text[..len]));
        }
        start.elapsed() / N_STEPS as u32
    }
}

/// The bytes for each token held, and the longest time to add a reply, until it has turned over a quarter.
fn fill_memory(max_bytes: usize) -> (f64, Duration) {
    const REPLY_LEN: usize = 1000;
    let text = mixed_text(max_bytes / 20);
    let replies = text.chunks(REPLY_LEN);
    let (mut times, mut n_tokens) = (vec![Duration::MAX; replies.len()], usize::MAX);
    // Each call counts at its best of three runs, which leaves the machine's own stalls out.
    for _ in 0..3 {
        let memory = DraftMemory::new(max_bytes).unwrap();
        for (least, reply) in times.iter_mut().zip(replies.clone()) {
            *least = time(|| memory.add(reply).unwrap()).min(*least);
        }
        let stats = memory.stats().unwrap();
        assert!(stats.n_evicted > 0);
        n_tokens = n_tokens.min(stats.n_tokens);
    }
    (
        max_bytes as f64 / n_tokens as f64,
        times.into_iter().max().unwrap(),
    )
}

fn main() {
    let mut session = Session::from_args();
    let texts: [(_, fn(usize) -> _); 2] = [("mixed", mixed_text), ("same", |len| vec![7; len])];
    for (name, make_text) in texts {
        let [short, long] = [10_000, 1_000_000].map(|len| Case::new(len, make_text));
        let ours = |case: &RefCell<Case>| case.borrow_mut().ours();
        for (size, case) in [("10k", &short), ("1m", &long)] {
            session.compare(
                &format!("step_{name}_{size}"),
                || ours(case),
                || case.borrow().peer(),
            );
        }
        session.compare(
            &format!("step_{name}_1m_vs_10k"),
            || ours(&long),
            || ours(&short),
        );
    }
    for n_mib in [1, 32, 256] {
        let (n_bytes, longest) = fill_memory(n_mib << 20);
        let micros = longest.as_secs_f64() * 1e6;
        session.note(
            &format!("memory_{n_mib}_mib"),
            format_args!("{n_bytes:.1} {micros:.0}"),
        );
    }
    session.finish();
}
