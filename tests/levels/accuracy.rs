//! Every level against the f64 reference.

use logitkit::half::{bf16, f16};
use logitkit::{Candidate, Row, Scale, Scanner};
use proptest::prelude::*;
use rand::prelude::*;

use crate::each_level;
use crate::support::reference::{Reference, assert_logprob, entropy, tolerance};
use crate::support::rows::{KINDS, Kind, MASKED, make_row};
use crate::support::{real_or_skip, seeded};

/// Around each boundary: vector, block, group of blocks, and block of block maxima.
const LENGTHS: [usize; 22] = [
    1, 2, 7, 15, 16, 17, 127, 128, 129, 255, 256, 257, 2047, 2048, 2049, 2175, 2176, 4095, 4097,
    16_383, 16_384, 16_385,
];

/// Checks all that a scan gives. `logits` is what `row` holds, by id.
fn check_scan(row: Row, logits: &[f32], ks: &[usize]) {
    let reference = Reference::new(logits);
    let last = logits.len() - 1;
    let mut scanner = Scanner::new();
    each_level(|_| {
        let mut scan = scanner.scan(row, Scale::Logprob).unwrap();
        for &k in ks {
            let top = scan.top(k).unwrap();
            let ids: Vec<_> = top.iter().map(|token| token.id as usize).collect();
            assert_eq!(ids, reference.top(k), "top {k}");
            for token in top {
                assert_logprob(token.logprob, reference.logprobs[token.id as usize]);
            }
        }
        for id in [
            0,
            last / 2,
            last,
            reference.order[0],
            reference.order[last.min(30)],
        ] {
            let entry = scan.entry(id as i32).unwrap();
            assert_logprob(entry.logprob, reference.logprobs[id]);
            assert_eq!(entry.rank as usize, reference.rank(id), "the rank of {id}");
        }
        let (found, expected) = (scan.entropy(), entropy(&reference.logprobs));
        assert!(
            (f64::from(found) - expected).abs() < 1e-5,
            "entropy {found}, not {expected}"
        );
    });
}

#[test]
fn every_kind_of_row_at_every_boundary() {
    for kind in KINDS {
        for len in LENGTHS {
            let row = make_row(kind, len, len as u64);
            check_scan((&row).into(), &row, &[0, 1, 20, 129, len, usize::MAX]);
        }
    }
}

#[test]
fn rows_of_a_real_size() {
    for kind in KINDS {
        let row = make_row(kind, 151_936, 3);
        check_scan((&row).into(), &row, &[20, 1187, 1188, 5000]);
    }
}

#[test]
fn real_rows() {
    let Some(real) = real_or_skip() else { return };
    for row in real
        .rows
        .iter()
        .chain(real.resized(151_936).iter().step_by(4))
    {
        check_scan(row.into(), row, &[20]);
    }
}

/// A tail of equal logits gives every rough exponential the same error, so nothing averages out.
#[test]
fn the_error_bound_holds_when_all_errors_have_one_sign() {
    let mut scanner = Scanner::new();
    let mut row = vec![0.0f32; 8192];
    each_level(|_| {
        for step in 0..300 {
            let tail = -6.0 - step as f32 * 0.0517;
            row.fill(tail);
            row[3] = 0.0;
            let found = scanner
                .scan(&row, Scale::Logprob)
                .unwrap()
                .value(3)
                .unwrap();
            assert_logprob(found, -(8191.0 * f64::from(tail).exp()).ln_1p());
        }
    });
}

#[test]
fn a_lone_token_is_certain() {
    let mut scanner = Scanner::new();
    each_level(|_| {
        for logit in [0.0, -7.3, 440.0, f32::MAX, f32::MIN] {
            let mut row = vec![MASKED; 5000];
            row[4321] = logit;
            let value =
                |scanner: &mut Scanner, scale| scanner.scan(&row, scale).unwrap().value(4321);
            assert_eq!(value(&mut scanner, Scale::Logprob).unwrap().to_bits(), 0);
            assert_eq!(value(&mut scanner, Scale::Probability), Ok(1.0));
        }
    });
}

fn any_row() -> impl Strategy<Value = Vec<f32>> {
    (
        proptest::sample::select(&KINDS[..]),
        1..6000usize,
        any::<u64>(),
    )
        .prop_map(|(kind, len, seed)| make_row(kind, len, seed))
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_row_plus_any_constant(
        row in any_row(),
        constant in proptest::sample::select(&[0.0f32, 60.0, -85.0, 440.0, -1e4, 3e6, -1e12][..]),
        k in 0..300usize,
    ) {
        let row: Vec<f32> = row.iter().map(|logit| logit + constant).collect();
        check_scan((&row).into(), &row, &[k]);
    }

    #[test]
    fn half_precision_rows(len in 1..5000usize, seed: u64, kind in 0..8usize) {
        let row = make_row(KINDS[kind], len, seed);
        let halves: Vec<_> = row.iter().map(|&logit| f16::from_f32(logit)).collect();
        let widened: Vec<_> = halves.iter().map(|half| half.to_f32()).collect();
        check_scan((&halves).into(), &widened, &[20]);
        let halves: Vec<_> = row.iter().map(|&logit| bf16::from_f32(logit)).collect();
        let widened: Vec<_> = halves.iter().map(|half| half.to_f32()).collect();
        check_scan((&halves).into(), &widened, &[20]);
    }

    #[test]
    fn candidates_in_any_order(len in 1..3000usize, seed: u64, is_shuffled: bool, is_tied: bool) {
        let row = make_row(if is_tied { Kind::Tied } else { Kind::Natural }, len, seed);
        let candidate = |(&logit, id)| Candidate { id, logit, p: f32::NAN };
        let mut candidates: Vec<_> = row.iter().zip(0..).map(candidate).collect();
        if is_shuffled {
            candidates.shuffle(&mut SmallRng::seed_from_u64(seed));
        }
        check_scan((&candidates).into(), &row, &[20, len]);
    }

    #[test]
    fn whole_rows_on_every_scale(row in any_row()) {
        let reference = Reference::new(&row);
        let mut scanner = Scanner::new();
        each_level(|_| {
            for scale in [Scale::Logprob, Scale::Probability, Scale::Logit] {
                let mut values = vec![f32::NAN; row.len()];
                let mut scan = scanner.scan(&row, scale).unwrap();
                scan.write_all(&mut values).unwrap();
                for ((&value, &logit), &logprob) in values.iter().zip(&row).zip(&reference.logprobs) {
                    match scale {
                        Scale::Logprob => assert_logprob(value, logprob),
                        Scale::Logit => assert_eq!(value, logit),
                        _ if logit == MASKED => assert_eq!(value, 0.0),
                        _ => {
                            let error = (f64::from(value) - logprob.exp()).abs();
                            assert!(value <= 1.0 && error <= logprob.exp() * tolerance(logprob) + 2e-38);
                        }
                    }
                }
                // A token has one value, however it is asked for.
                for token in scan.top(20).unwrap().to_vec() {
                    assert_eq!(token.logprob.to_bits(), values[token.id as usize].to_bits());
                    assert_eq!(token.logprob.to_bits(), scan.value(token.id).unwrap().to_bits());
                }
                let mut in_place = row.clone();
                scanner.normalise(&mut in_place, scale).unwrap();
                assert_eq!(in_place, values);
            }
        });
    }
}
