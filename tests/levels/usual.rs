//! The short way of the usual settings, against the whole chain and the f64 reference.

use logitkit::{Logprobs, Sampler, SamplerParams, Scale, Scanner, Stage, TokenLogprob};
use rand::prelude::*;

use crate::each_level;
use crate::sampling::check_step;
use crate::support::reference::Reference;
use crate::support::rows::{KINDS, Kind, MASKED, make_row};
use crate::support::sampling::{params, plain_vocab};
use crate::support::{real_or_skip, seeded};

/// Mostly usual, and otherwise just beyond that.
fn random_settings(rng: &mut SmallRng) -> SamplerParams {
    params(|params| {
        params.seed = Some(rng.random());
        params.top_k = *[1, 2, 7, 40, 40, 64, 65].choose(rng).unwrap();
        params.top_p = *[0.0, 0.5, 0.95, 0.999, 1.0].choose(rng).unwrap();
        params.min_p = *[0.0, 1e-4, 0.05, 1.0].choose(rng).unwrap();
        params.temperature = *[0.0, 0.1, 0.8, 1.0, 3.0].choose(rng).unwrap();
        params.top_logprobs = *[0, 3, 20, 64, 70].choose(rng).unwrap();
        params.min_keep = *[0, 1, 1, 1, 1, 2].choose(rng).unwrap();
        params.processed_logprobs = rng.random_ratio(1, 8);
        let later = [Stage::TopP, Stage::MinP, Stage::Temperature];
        params.order = (0..3).map(|_| *later.choose(rng).unwrap()).collect();
        let place = usize::from(rng.random_ratio(1, 4));
        params.order.insert(place, Stage::TopK);
    })
}

/// Every call gives the same bits, and the same errors, either way.
fn compare_with_the_chain(params: &SamplerParams, n_vocab: usize, rows: &[Vec<f32>]) {
    let vocab = plain_vocab(n_vocab);
    let mut edited = params.clone();
    // No reply here is long enough for it to ban a token.
    edited.no_repeat_ngram_size = 1000;
    let [short, long] = [params.clone(), edited].map(|params| {
        let mut sampler = Sampler::new(&vocab, params).unwrap();
        let mut logprobs = Logprobs::new();
        let step = |(index, row): (usize, &Vec<f32>)| {
            let mut kept = Vec::new();
            let peeked = sampler.peek(row, None, Some(&mut kept));
            kept.sort_by_key(|token| token.id);
            // Every third draw follows a refusal.
            let mut row = row.clone();
            if let (Ok(TokenLogprob { id, .. }), 2) = (&peeked, index % 3) {
                row[*id as usize] = MASKED;
            }
            let record = (index % 2 == 0).then_some(&mut logprobs);
            (peeked, kept, sampler.sample(&row, None, record))
        };
        let steps: Vec<_> = rows.iter().enumerate().map(step).collect();
        let arrays = logprobs.arrays();
        let recorded = (
            arrays.ids.to_vec(),
            arrays.logprobs.to_vec(),
            arrays.ranks.to_vec(),
        );
        (steps, recorded)
    });
    assert_eq!(short, long, "{params:?}");
}

proptest::proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn it_gives_the_chains_bits(seed: u64) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let n_vocab = *[3, 41, 128, 700, 2048, 2500, 9088].choose(rng).unwrap();
        let len = n_vocab + rng.random_range(0..2);
        let mut rows = KINDS.map(|kind| make_row(kind, len, seed)).to_vec();
        rows.push(vec![MASKED; len]);
        for fault in [f32::NAN, f32::INFINITY] {
            rows.push(make_row(Kind::Natural, len, seed));
            rows.last_mut().unwrap()[rng.random_range(0..len)] = fault;
        }
        rows.shuffle(rng);
        let params = random_settings(rng);
        each_level(|_| compare_with_the_chain(&params, n_vocab, &rows));
    }

    #[test]
    fn it_follows_the_reference(seed: u64) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let n_vocab = *[70, 700, 2048, 2500].choose(rng).unwrap();
        let (row, params) = (make_row(*KINDS[..8].choose(rng).unwrap(), n_vocab, seed), random_settings(rng));
        each_level(|_| {
            let mut sampler = Sampler::new(&plain_vocab(n_vocab), params.clone()).unwrap();
            assert!(check_step(&mut sampler, &params, &row, None));
        });
    }
}

/// Its room on the stack comes in three sizes.
#[test]
fn rows_at_each_limit_of_size() {
    let rng = &mut SmallRng::seed_from_u64(1);
    for limit in [65_536, 163_840, 327_680] {
        for n_vocab in [limit, limit + 1] {
            let mut rows = [Kind::Natural, Kind::Tied].map(|kind| make_row(kind, n_vocab, 3));
            rows[1][n_vocab - 1] = 100.0;
            let params = params(|params| (params.top_k, params.seed) = (40, Some(rng.random())));
            each_level(|_| compare_with_the_chain(&params, n_vocab, &rows));
        }
    }
}

#[test]
fn real_rows() {
    let Some(real) = real_or_skip() else { return };
    let rng = &mut SmallRng::seed_from_u64(2);
    for rows in real.rows.chunks(10) {
        let params = random_settings(rng);
        each_level(|_| compare_with_the_chain(&params, rows[0].len(), rows));
    }
}

#[test]
fn every_few_best_are_in_the_references_order() {
    let mut scanner = Scanner::new();
    for (kind, len) in KINDS
        .into_iter()
        .flat_map(|kind| [(kind, 190), (kind, 20_000)])
    {
        // Rounding makes ties among the best, within blocks and between them.
        let exact = make_row(kind, len, 4);
        let rounded = exact.iter().map(|logit| logit.round()).collect();
        for row in [exact, rounded] {
            let reference = Reference::new(&row);
            each_level(|_| {
                let mut scan = scanner.scan(&row, Scale::Logit).unwrap();
                for k in 0..=70 {
                    let ids = scan.top(k).unwrap().iter().map(|token| token.id as usize);
                    assert_eq!(ids.collect::<Vec<_>>(), reference.top(k), "{kind:?}");
                }
            });
        }
    }
}
