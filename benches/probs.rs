//! Top-k logprobs beside a partial sort, and their JSON beside nlohmann-json. Our side goes
//! through the C ABI, and every comparison first checks that both sides agree.

#[path = "probs/json.rs"]
mod json;

use std::hint::black_box;

use logitkit::ffi::*;
use logitkit::half::{bf16, f16};
use logitkit::{Candidate, SimdLevel};
use logitkit_benches::{N_VOCAB, Session, Workload, check, defaults, real};
use rand::distr::weighted::WeightedIndex;
use rand::prelude::*;

type PeerTopK = unsafe extern "C" fn(*const f32, usize, usize, i32, bool, *mut f32) -> f32;

unsafe extern "C" {
    fn peer_top_k(row: *const f32, n: usize, k: usize, id: i32, full: bool, kth: *mut f32) -> f32;
    fn peer_top_k_fast_math(
        row: *const f32,
        n: usize,
        k: usize,
        id: i32,
        full: bool,
        kth: *mut f32,
    ) -> f32;
    fn peer_read(row: *const f32, n: usize) -> u32;
}

/// The logprobs of the chosen token and of the k-th best.
type Answer = (f32, f32);

fn ours<T>(row: &[T], dtype: lgk_dtype, chosen: i32, top: &mut [lgk_token_logprob]) -> Answer {
    let (mut entry, mut n_top) = (lgk_entry::default(), 0);
    let rows = lgk_rows {
        data: row.as_ptr().cast(),
        n_vocab: row.len(),
        dtype,
        ..defaults(lgk_rows_init)
    };
    let query = lgk_query {
        k: top.len(),
        ..defaults(lgk_query_init)
    };
    let mut scores = lgk_scores {
        top: top.as_mut_ptr(),
        top_capacity: top.len(),
        n_top: &raw mut n_top,
        chosen: &raw mut entry,
        ..defaults(lgk_scores_init)
    };
    // SAFETY: every pointer is to a live value of the stated length.
    check(unsafe { lgk_rows_score(&rows, &chosen, &query, std::ptr::null(), &mut scores) });
    (entry.logprob, top[n_top - 1].logprob)
}

fn peer(method: PeerTopK, row: &[f32], k: usize, chosen: i32, full_sort: bool) -> Answer {
    let mut kth = 0.0;
    // SAFETY: k and the chosen id are within the row.
    let logprob = unsafe { method(row.as_ptr(), row.len(), k, chosen, full_sort, &mut kth) };
    (logprob, kth)
}

/// A token for each row, drawn at temperature 1.
fn draw(rows: &[Vec<f32>]) -> Vec<i32> {
    let mut rng = SmallRng::seed_from_u64(1);
    let draw = |row: &Vec<f32>| {
        let weights = row.iter().map(|&logit| f64::from(logit).exp());
        WeightedIndex::new(weights).unwrap().sample(&mut rng) as i32
    };
    rows.iter().map(draw).collect()
}

struct Case {
    workload: Workload<f32>,
    chosen: Vec<i32>,
    k: usize,
}

impl Case {
    fn new(workload: Workload<f32>, k: usize) -> Self {
        let chosen = draw(&workload.rows);
        Self {
            workload,
            chosen,
            k,
        }
    }

    fn time_ours(&mut self, session: &mut Session, name: &str) -> Option<f64> {
        let mut top = vec![Default::default(); self.k];
        for (row, &chosen) in self.workload.rows.iter().zip(&self.chosen).take(5) {
            let a = ours(row, LGK_DTYPE_F32, chosen, &mut top);
            let b = peer(peer_top_k, row, self.k, chosen, false);
            // The peer's f32 sum drifts this far, and it lists masked tokens.
            let agree = |a: f32, b: f32| (a - b).abs() < 5e-3 || b == f32::NEG_INFINITY;
            assert!(agree(a.0, b.0) && agree(a.1, b.1), "{name}: {a:?}, {b:?}");
        }
        session.measure(name, "logitkit", || {
            self.workload
                .pass(|row, i| _ = black_box(ours(row, LGK_DTYPE_F32, self.chosen[i], &mut top)))
        })
    }

    fn time_peer(
        &mut self,
        session: &mut Session,
        name: &str,
        method: PeerTopK,
        full_sort: bool,
    ) -> Option<f64> {
        session.measure(name, "peer", || {
            self.workload
                .pass(|row, i| _ = peer(method, row, self.k, self.chosen[i], full_sort))
        })
    }

    fn time_read(&mut self, session: &mut Session, name: &str) -> Option<f64> {
        // SAFETY: the length is the row's.
        let read = |row: &[f32], _| _ = unsafe { peer_read(row.as_ptr(), row.len()) };
        session.measure(name, "peer", || self.workload.pass(read))
    }

    fn compare(&mut self, session: &mut Session, name: &str) -> (Option<f64>, Option<f64>) {
        let times = (
            self.time_ours(session, name),
            self.time_peer(session, name, peer_top_k, false),
        );
        session.report(name, times.0, times.1);
        times
    }

    /// Our time on the same rows stored another way.
    fn time_as<T: Copy>(
        &self,
        session: &mut Session,
        name: &str,
        dtype: lgk_dtype,
        convert: fn(i32, f32) -> T,
    ) -> Option<f64> {
        let convert = |row: &Vec<f32>| row.iter().zip(0..).map(|(&x, id)| convert(id, x)).collect();
        let mut workload = Workload::in_cache(self.workload.rows.iter().map(convert).collect());
        let mut top = vec![Default::default(); self.k];
        session.measure(name, "logitkit", || {
            workload.pass(|row, i| _ = black_box(ours(row, dtype, self.chosen[i], &mut top)))
        })
    }
}

fn top20(session: &mut Session, rows: &[Vec<f32>]) {
    let mut case = Case::new(Workload::in_cache(rows.to_vec()), 20);
    let (best, partial_sort) = case.compare(session, "top20");
    for &level in SimdLevel::ALL {
        let name = format!("top20_{level}");
        if level.force().is_ok() {
            let time = case.time_ours(session, &name);
            session.report(&name, time, partial_sort);
        } else {
            eprintln!("{name} skipped: this CPU does not have that level");
        }
    }
    SimdLevel::best().force().unwrap();

    let time = case.time_peer(session, "top20_vs_full_sort", peer_top_k, true);
    session.report("top20_vs_full_sort", best, time);
    let time = case.time_peer(session, "top20_vs_fast_math", peer_top_k_fast_math, false);
    session.report("top20_vs_fast_math", best, time);
    let time = case.time_read(session, "top20_vs_read");
    session.report("top20_vs_read", best, time);

    let time = case.time_as(session, "top20_f16", LGK_DTYPE_F16, |_, x| f16::from_f32(x));
    session.report("top20_f16", time, partial_sort);
    let time = case.time_as(session, "top20_bf16", LGK_DTYPE_BF16, |_, x| {
        bf16::from_f32(x)
    });
    session.report("top20_bf16", time, partial_sort);
    let candidate = |id, logit| Candidate { id, logit, p: 0.0 };
    let time = case.time_as(session, "top20_candidates", LGK_DTYPE_CANDIDATES, candidate);
    session.report("top20_candidates", time, partial_sort);

    let mut cold = Case::new(Workload::out_of_cache(rows.to_vec()), 20);
    let (time, _) = cold.compare(session, "top20_cold");
    let read = cold.time_read(session, "top20_cold_vs_read");
    session.report("top20_cold_vs_read", time, read);
}

fn worst_cases(session: &mut Session, rows: &[Vec<f32>]) {
    type Change = fn(&mut [f32]);
    let changes: [(&str, Change); 5] = [
        ("real", |_| ()),
        ("ascending", |row| row.sort_unstable_by(f32::total_cmp)),
        ("descending", |row| {
            row.sort_unstable_by(|a, b| b.total_cmp(a))
        }),
        ("equal", |row| row.fill(1.5)),
        ("masked", |row| {
            row.chunks_mut(100)
                .for_each(|part| part[1..].fill(f32::NEG_INFINITY))
        }),
    ];
    for (kind, change) in changes {
        let mut rows: Vec<_> = rows.iter().step_by(20).cloned().collect();
        rows.iter_mut().for_each(|row| change(row));
        for k in [1, 20, 1000, 20_000, N_VOCAB] {
            let mut case = Case::new(Workload::in_cache(rows.clone()), k);
            case.compare(session, &format!("{kind}_k{k}"));
        }
    }
}

fn main() {
    let mut session = Session::from_args();
    let real = real();
    let rows = real.resized(N_VOCAB);
    top20(&mut session, &rows);
    for (name, rows) in [
        ("top20_32k", real.resized(32_000)),
        ("top20_49k", real.rows.clone()),
        ("top20_262k", real.resized(262_144)),
    ] {
        Case::new(Workload::in_cache(rows), 20).compare(&mut session, name);
    }
    worst_cases(&mut session, &rows);
    json::compare(&mut session, &real, &draw(&real.rows));
    session.finish();
}
