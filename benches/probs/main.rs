//! Top-k logprobs beside a partial sort, and their JSON beside nlohmann-json. Our side goes
//! through the C ABI, and every comparison first checks that both sides agree.

mod json;

use std::hint::black_box;
use std::time::Duration;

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
        let mut top = vec![Default::default(); k];
        for (row, &id) in workload.rows.iter().zip(&chosen).take(5) {
            let (a, b) = (
                ours(row, LGK_DTYPE_F32, id, &mut top),
                peer(peer_top_k, row, k, id, false),
            );
            // The peer's f32 sum drifts this far, and it lists masked tokens.
            let agree = |a: f32, b: f32| (a - b).abs() < 5e-3 || b == f32::NEG_INFINITY;
            assert!(agree(a.0, b.0) && agree(a.1, b.1), "{a:?} is not {b:?}");
        }
        Self {
            workload,
            chosen,
            k,
        }
    }

    fn our_pass<T: Copy>(&self, workload: &Workload<T>, dtype: lgk_dtype) -> Duration {
        let mut top = vec![Default::default(); self.k];
        workload.pass(|row, i| _ = black_box(ours(row, dtype, self.chosen[i], &mut top)))
    }

    fn peer_pass(&self, method: PeerTopK, full_sort: bool) -> Duration {
        self.workload
            .pass(|row, i| _ = peer(method, row, self.k, self.chosen[i], full_sort))
    }

    fn read_pass(&self) -> Duration {
        // SAFETY: the length is the row's.
        let read = |row: &[f32], _| _ = unsafe { peer_read(row.as_ptr(), row.len()) };
        self.workload.pass(read)
    }

    fn against(&self, session: &mut Session, name: &str, peer: impl FnMut() -> Duration) {
        session.compare(name, || self.our_pass(&self.workload, LGK_DTYPE_F32), peer);
    }

    fn against_partial_sort(&self, session: &mut Session, name: &str) {
        self.against(session, name, || self.peer_pass(peer_top_k, false));
    }

    /// We get the rows stored another way. The peer still gets floats.
    fn stored_as<T: Copy>(
        &self,
        session: &mut Session,
        name: &str,
        dtype: lgk_dtype,
        convert: fn(i32, f32) -> T,
    ) {
        let convert = |row: &Vec<f32>| row.iter().zip(0..).map(|(&x, id)| convert(id, x)).collect();
        let workload = Workload::in_cache(self.workload.rows.iter().map(convert).collect());
        session.compare(
            name,
            || self.our_pass(&workload, dtype),
            || self.peer_pass(peer_top_k, false),
        );
    }
}

/// For the slowest peers.
fn every_20th(rows: &[Vec<f32>]) -> Vec<Vec<f32>> {
    rows.iter().step_by(20).cloned().collect()
}

fn top20(session: &mut Session, rows: &[Vec<f32>]) {
    let case = Case::new(Workload::in_cache(rows.to_vec()), 20);
    case.against_partial_sort(session, "top20");
    for &level in SimdLevel::ALL {
        let name = format!("top20_{level}");
        match level.force() {
            Ok(()) => case.against_partial_sort(session, &name),
            Err(_) => session.note(&name, "skipped"),
        }
    }
    SimdLevel::best().force().unwrap();
    let few = Case::new(Workload::in_cache(every_20th(rows)), 20);
    few.against(session, "top20_vs_full_sort", || {
        few.peer_pass(peer_top_k, true)
    });
    case.against(session, "top20_vs_fast_math", || {
        case.peer_pass(peer_top_k_fast_math, false)
    });
    case.against(session, "top20_vs_read", || case.read_pass());
    case.stored_as(session, "top20_f16", LGK_DTYPE_F16, |_, x| f16::from_f32(x));
    case.stored_as(session, "top20_bf16", LGK_DTYPE_BF16, |_, x| {
        bf16::from_f32(x)
    });
    let candidate = |id, logit| Candidate { id, logit, p: 0.0 };
    case.stored_as(session, "top20_candidates", LGK_DTYPE_CANDIDATES, candidate);

    let cold = Case::new(Workload::out_of_cache(rows.to_vec()), 20);
    cold.against_partial_sort(session, "top20_cold");
    cold.against(session, "top20_cold_vs_read", || cold.read_pass());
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
        let mut rows = every_20th(rows);
        rows.iter_mut().for_each(|row| change(row));
        for k in [1, 20, 1000, 20_000, N_VOCAB] {
            let case = Case::new(Workload::in_cache(rows.clone()), k);
            case.against_partial_sort(session, &format!("{kind}_k{k}"));
        }
    }
}

fn main() {
    let mut session = Session::from_args();
    session.note("simd_level", SimdLevel::best());
    let real = real();
    let rows = real.resized(N_VOCAB);
    top20(&mut session, &rows);
    for (name, rows) in [
        ("top20_32k", real.resized(32_000)),
        ("top20_49k", real.rows.clone()),
        ("top20_262k", real.resized(262_144)),
    ] {
        Case::new(Workload::in_cache(rows), 20).against_partial_sort(&mut session, name);
    }
    worst_cases(&mut session, &rows);
    json::compare(&mut session, &real, &draw(&real.rows));
    session.finish();
}
