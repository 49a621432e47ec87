//! The token trie on o200k_base, beside sprs's sparse products and the plain ways to build and to
//! query one. Our side goes through the C ABI, and every comparison first checks that both agree.

mod heap;
mod ours;
mod plain;
mod sparse;

use std::hint::black_box;

use logitkit::ffi::*;
use logitkit::ndarray::Array2;
use logitkit::{Scale, Scanner};
use logitkit_benches::{O200k, Session, Workload, real, time};

use ours::{CTrie, CVocab};
use sparse::Sparse;

const BATCH: usize = 32;

/// The peers sum in f32, one term after another.
fn assert_agree<'a>(ours: &[f32], theirs: impl IntoIterator<Item = &'a f32>) {
    for (index, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
        assert!(
            (ours - theirs).abs() <= 5e-3 * ours + 1e-30,
            "at {index}: {ours} and {theirs}"
        );
    }
}

fn softmax(logits: &[f32]) -> Vec<f32> {
    let mut row = logits.to_vec();
    Scanner::new()
        .normalise(&mut row, Scale::Probability)
        .unwrap();
    row
}

fn build(session: &mut Session, o200k: &O200k, vocab: &CVocab) {
    let (trie, heap) = heap::measure(|| CTrie::new(vocab));
    assert_eq!(trie.n_nodes(), plain::build(&o200k.vocab).len());
    session.note("trie_size", format_args!("{} {heap}", trie.n_nodes()));
    session.compare(
        "trie_build",
        || time(|| CTrie::new(vocab)),
        || time(|| plain::build(&o200k.vocab)),
    );
}

fn all_nodes(
    session: &mut Session,
    name: &str,
    trie: &CTrie,
    sparse: &Sparse,
    weights: &Workload<f32>,
) {
    let (mut ours, mut theirs) = (vec![0.0; trie.n_nodes()], vec![0.0; trie.n_nodes()]);
    let peer = sparse.fastest_for_one(&weights.rows[0], &mut theirs);
    trie.sum(&weights.rows[0], 1, LGK_TRIE_INPUT_WEIGHTS, &mut ours);
    peer.multiply(&weights.rows[0], &mut theirs);
    assert_agree(&ours, sparse.places.iter().map(|&place| &theirs[place]));
    session.compare(
        name,
        || weights.pass(|row, _| trie.sum(row, 1, LGK_TRIE_INPUT_WEIGHTS, &mut ours)),
        || weights.pass(|row, _| peer.multiply(row, &mut theirs)),
    );
}

/// The peer has our softmax.
fn from_logits(session: &mut Session, trie: &CTrie, sparse: &Sparse, logits: &[Vec<f32>]) {
    let (mut ours, mut theirs) = (vec![0.0; trie.n_nodes()], vec![0.0; trie.n_nodes()]);
    let mut probabilities = softmax(&logits[0]);
    let peer = sparse.fastest_for_one(&probabilities, &mut theirs);
    trie.sum(&logits[0], 1, LGK_TRIE_INPUT_LOGITS, &mut ours);
    peer.multiply(&probabilities, &mut theirs);
    assert_agree(&ours, sparse.places.iter().map(|&place| &theirs[place]));
    let (logits, mut scanner) = (Workload::in_cache(logits.to_vec()), Scanner::new());
    session.compare(
        "all_nodes_from_logits",
        || logits.pass(|row, _| trie.sum(row, 1, LGK_TRIE_INPUT_LOGITS, &mut ours)),
        || {
            logits.pass(|row, _| {
                let scan = scanner.scan(row, Scale::Probability).unwrap();
                scan.write_all(&mut probabilities).unwrap();
                peer.multiply(&probabilities, &mut theirs);
            })
        },
    );
}

/// The peer has its input and output transposed for free, so that it can vectorise across rows.
fn batch(session: &mut Session, name: &str, trie: &CTrie, sparse: &Sparse, logits: &[Vec<f32>]) {
    let weights: Vec<_> = logits.iter().flat_map(|row| softmax(row)).collect();
    let (n_tokens, n_nodes) = (logits[0].len(), trie.n_nodes());
    let columns = Array2::from_shape_fn((n_tokens, BATCH), |(token, row)| {
        weights[row * n_tokens + token]
    });
    let (mut ours, mut theirs) = (vec![0.0; BATCH * n_nodes], Array2::zeros((n_nodes, BATCH)));
    let peer = sparse.fastest_for_many(&columns, &mut theirs);
    trie.sum(&weights, BATCH, LGK_TRIE_INPUT_WEIGHTS, &mut ours);
    peer.multiply(&columns, &mut theirs);
    for (ours, theirs) in ours.chunks(n_nodes).zip(theirs.columns()) {
        assert_agree(ours, sparse.places.iter().map(|&place| &theirs[place]));
    }
    session.compare(
        name,
        || time(|| trie.sum(&weights, BATCH, LGK_TRIE_INPUT_WEIGHTS, &mut ours)) / BATCH as u32,
        || time(|| peer.multiply(&columns, &mut theirs)) / BATCH as u32,
    );
}

/// Each query has a row of its own, fresh from the model.
fn next_bytes(session: &mut Session, trie: &CTrie, o200k: &O200k, logits: &[Vec<f32>]) {
    let weights: Vec<_> = logits.iter().map(|row| softmax(row)).collect();
    let (real_prefixes, sorted) = (o200k.two_byte_prefixes(), plain::Sorted::new(&o200k.vocab));
    let (rows, logits) = (
        Workload::in_cache(weights),
        Workload::in_cache(logits.to_vec()),
    );
    let widest = real_prefixes
        .iter()
        .max_by_key(|prefix| sorted.starting_with(prefix).len());
    let widest = *widest.unwrap();
    let cases = [
        (
            "next_byte",
            &real_prefixes[..],
            &rows,
            LGK_TRIE_INPUT_WEIGHTS,
        ),
        (
            "next_byte_from_logits",
            &real_prefixes,
            &logits,
            LGK_TRIE_INPUT_LOGITS,
        ),
        ("next_byte_widest", &[widest], &rows, LGK_TRIE_INPUT_WEIGHTS),
        (
            "next_byte_at_root",
            &[&[][..]],
            &rows,
            LGK_TRIE_INPUT_WEIGHTS,
        ),
    ];
    for (name, prefixes, rows, input) in cases {
        let peer =
            |row: &[f32], prefix| sorted.next_bytes(row, input == LGK_TRIE_INPUT_LOGITS, prefix);
        for prefix in prefixes {
            let row = &rows.rows[0];
            assert_agree(
                &trie.next_bytes(row, input, prefix).bytes,
                &peer(row, prefix),
            );
        }
        let (mut ours, mut theirs) = (prefixes.iter().cycle(), prefixes.iter().cycle());
        session.compare(
            name,
            || rows.pass(|row, _| _ = black_box(trie.next_bytes(row, input, ours.next().unwrap()))),
            || rows.pass(|row, _| _ = black_box(peer(row, theirs.next().unwrap()))),
        );
    }
}

fn main() {
    let mut session = Session::from_args();
    let o200k = O200k::load();
    let vocab = CVocab::new(&o200k.vocab);
    let trie = CTrie::new(&vocab);
    let (sparse, real) = (Sparse::new(&o200k.vocab), real());
    let logits = real.resized(o200k.vocab.n_tokens());
    let weights = |logits: &[Vec<f32>]| logits[..BATCH].iter().map(|row| softmax(row)).collect();

    let (renumbered, fresh) = (sparse.renumbered(), Workload::in_cache(weights(&logits)));
    all_nodes(&mut session, "all_nodes", &trie, &sparse, &fresh);
    all_nodes(
        &mut session,
        "all_nodes_vs_renumbered",
        &trie,
        &renumbered,
        &fresh,
    );
    let cold = Workload::out_of_cache(weights(&logits));
    all_nodes(&mut session, "all_nodes_cold", &trie, &sparse, &cold);
    drop(cold);
    let (small, fresh) = (
        CTrie::new(&CVocab::new(&real.vocab)),
        Workload::in_cache(weights(&real.rows)),
    );
    all_nodes(
        &mut session,
        "all_nodes_49k",
        &small,
        &Sparse::new(&real.vocab),
        &fresh,
    );
    from_logits(&mut session, &trie, &sparse, &logits[..BATCH]);
    batch(&mut session, "batch32", &trie, &sparse, &logits[..BATCH]);
    batch(
        &mut session,
        "batch32_vs_renumbered",
        &trie,
        &renumbered,
        &logits[..BATCH],
    );
    next_bytes(&mut session, &trie, &o200k, &logits);
    build(&mut session, &o200k, &vocab);
    session.finish();
}
