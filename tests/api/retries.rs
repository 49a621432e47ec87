//! A draw after a refusal is independent of the refused one, however the host masks.

use logitkit::{Candidate, Row, Sampler, SamplerParams, Sequence, SequenceParams, apply_mask};

use crate::draws::{N_DRAWS, assert_fits};
use crate::summaries::Device;
use crate::support::rows::MASKED;
use crate::support::sampling::{params, plain_vocab, sampler};

const CHANCES: [f32; 8] = [0.3, 0.25, 0.15, 0.1, 0.08, 0.06, 0.04, 0.02];
const ALL: u32 = 0xff;
const GRAMMAR: u32 = 0b1111_1000;

/// Peeks with only the tokens of a mask allowed.
type Way = fn(&Sampler, u32) -> i32;

fn row_within(allowed: u32) -> [f32; 8] {
    let mut row = CHANCES.map(f32::ln);
    apply_mask(&[allowed], &mut row).unwrap();
    row
}

fn peek<'a>(sampler: &Sampler, row: impl Into<Row<'a>>, mask: Option<&[u32]>) -> i32 {
    sampler.peek(row, mask, None).unwrap().id
}

fn peek_summary(sampler: &Sampler, row: &[f32], mask: Option<&[u32]>) -> i32 {
    let (device, mut entries) = (Device::new(row), Vec::new());
    let summary = device.summarise(4, &[], 1.0, &mut entries);
    peek(sampler, Row::Summary(summary), mask)
}

const BY_MASK: Way = |sampler, allowed| peek(sampler, &row_within(ALL), Some(&[allowed]));
const IN_THE_ROW: Way = |sampler, allowed| peek(sampler, &row_within(allowed), None);
const SUMMARY_BY_MASK: Way = |sampler, mask| peek_summary(sampler, &row_within(ALL), Some(&[mask]));
const SUMMARY_OF_THE_ROW: Way = |sampler, mask| peek_summary(sampler, &row_within(mask), None);
const BY_REMOVAL: Way = |sampler, allowed| {
    let all = (0..).zip(row_within(allowed));
    let left = all.filter(|token| token.1 > MASKED);
    let left: Vec<_> = left
        .map(|(id, logit)| Candidate { id, logit, p: 0.0 })
        .collect();
    peek(sampler, &left, None)
};
const BY_BOTH: Way =
    |sampler, allowed| peek(sampler, &row_within(allowed | 2), Some(&[allowed | !2]));

const WAYS: [Way; 6] = [
    BY_MASK,
    IN_THE_ROW,
    SUMMARY_BY_MASK,
    SUMMARY_OF_THE_ROW,
    BY_REMOVAL,
    BY_BOTH,
];

/// Peeks until the grammar agrees. A refusal rules out `refused(token)`.
fn settle(sampler: &Sampler, way: Way, refused: fn(i32) -> u32) -> i32 {
    let mut allowed = ALL;
    loop {
        let token = way(sampler, allowed);
        if GRAMMAR >> token & 1 == 1 {
            return token;
        }
        allowed &= !refused(token);
    }
}

#[test]
fn retries_fit_the_distribution_under_the_grammar() {
    let expected = row_within(GRAMMAR).map(|logit| f64::from(logit).exp() / 0.3);
    let refusals: [fn(i32) -> u32; 2] = [|_| !GRAMMAR, |token| 1 << token];
    for way in WAYS {
        for refused in refusals {
            let (mut sampler, mut counts) = (sampler(8, |_| ()), [0; 8]);
            for _ in 0..N_DRAWS {
                let token = settle(&sampler, way, refused);
                counts[token as usize] += 1;
                sampler.accept(token, None).unwrap();
            }
            assert_fits(&counts, &expected);
        }
    }
}

#[test]
fn a_retry_tosses_the_coin_of_xtc_again() {
    for way in [BY_MASK, IN_THE_ROW] {
        // Greedy but for XTC, so a token tells how its coin fell.
        let mut sampler = sampler(8, |p| {
            *p = p.clone().with(logitkit::Preset::LlamaCpp);
            (p.xtc_probability, p.xtc_threshold, p.temperature) = (0.5, 0.05, 1e-4);
        });
        let mut counts = [0; 4];
        for _ in 0..N_DRAWS {
            let first = way(&sampler, ALL);
            let second = way(&sampler, ALL & !(1 << first));
            counts[2 * usize::from(first > 1) + usize::from(second > 1)] += 1;
            sampler.accept(second, None).unwrap();
        }
        assert_fits(&counts, &[0.25; 4]);
    }
}

#[test]
fn a_retry_can_be_repeated_and_is_what_a_step_draws() {
    for seed in 0..300 {
        let mut all = SequenceParams::default();
        all.sampler = params(|p| p.seed = Some(seed));
        let fresh = Sequence::new(&plain_vocab(8), all).unwrap();
        let step = |sequence: &Sequence, row: [f32; 8], mask: Option<&[u32]>| {
            let mut copy = sequence.clone();
            copy.step(&[], &Row::from(&row), &[mask]).unwrap().tokens[0]
        };
        let sequence = fresh.clone();
        let sampler = sequence.sampler();
        let first = IN_THE_ROW(sampler, ALL);
        let rest = ALL & !(1 << first);
        let second = IN_THE_ROW(sampler, rest);
        assert_eq!(step(&sequence, row_within(rest), None), second);
        assert_eq!(SUMMARY_OF_THE_ROW(sampler, rest), second);
        assert_eq!(IN_THE_ROW(sampler, ALL), first);
        assert_eq!(IN_THE_ROW(sampler, rest), second);
        assert_eq!(BY_MASK(sampler, ALL), first);
        // A mask gives its token whatever was peeked before.
        let masked = BY_MASK(sampler, rest);
        assert_eq!(step(&fresh, row_within(ALL), Some(&[rest])), masked);
    }
}

#[test]
fn refusals_are_forgotten_with_their_position() {
    let moves: [fn(&mut Sequence); 5] = [
        |sequence| sequence.reset(),
        |sequence| sequence.reseed(Some(5), 1),
        |sequence| sequence.rewind(0).unwrap(),
        |sequence| sequence.rewind(1).unwrap(),
        |sequence| _ = sequence.commit(0, None, None).unwrap(),
    ];
    for (seed, move_on) in (0..100).zip(moves.iter().cycle()) {
        let mut all = SequenceParams::default();
        all.sampler = params(|p: &mut SamplerParams| p.seed = Some(seed));
        let mut sequence = Sequence::new(&plain_vocab(8), all).unwrap();
        sequence.commit(0, None, None).unwrap();
        let mut twin = sequence.clone();
        let rest = ALL & !(1 << IN_THE_ROW(sequence.sampler(), ALL));
        let [own, twins] = [&mut sequence, &mut twin].map(|sequence| {
            move_on(sequence);
            IN_THE_ROW(sequence.sampler(), rest)
        });
        assert_eq!(own, twins);
    }
}
