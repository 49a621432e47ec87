//! AVX-512, AVX2 and NEON give the same bits, at any alignment and thread count.

use logitkit::ndarray::ArrayView2;
use logitkit::{Pool, Query, Scale, Scanner, Scores, SimdLevel};

use crate::each_level;
use crate::support::rows::{KINDS, Kind, make_row};

/// FNV-1a over 32-bit words.
pub struct Digest(pub u64);

impl Digest {
    pub fn new() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }

    pub fn add(&mut self, word: u32) {
        self.0 = (self.0 ^ u64::from(word)).wrapping_mul(0x100_0000_01b3);
    }

    fn add_row(&mut self, scanner: &mut Scanner, row: &[f32]) {
        for scale in [Scale::Logprob, Scale::Probability] {
            let mut scan = scanner.scan(row, scale).unwrap();
            for token in scan.top(50).unwrap() {
                self.add(token.id as u32);
                self.add(token.logprob.to_bits());
            }
            self.add(scan.entry(row.len() as i32 / 2).unwrap().rank);
            self.add(scan.entropy().to_bits());
        }
    }
}

/// No CPU has every level, so they meet in this number. A change to the kernels' arithmetic
/// changes it: take the new one from any level, and the others must then match it.
const SHARED_DIGEST: u64 = 10_572_638_957_763_975_082;

#[test]
fn vector_levels_give_the_same_bits() {
    let mut scanner = Scanner::new();
    each_level(|level| {
        if level == SimdLevel::Portable {
            return;
        }
        let mut digest = Digest::new();
        for kind in KINDS {
            for (len, seed) in [
                (1, 0),
                (100, 1),
                (2049, 2),
                (9000, 3),
                (9000, 4),
                (49_152, 5),
            ] {
                digest.add_row(&mut scanner, &make_row(kind, len, seed));
            }
        }
        assert_eq!(digest.0, SHARED_DIGEST, "at {level}");
    });
}

#[test]
fn alignment_changes_nothing() {
    let row = make_row(Kind::Natural, 5000, 9);
    let mut scanner = Scanner::new();
    each_level(|_| {
        let digests = [0, 1, 2, 3, 5, 8, 15].map(|offset| {
            let padded = [&[f32::NAN; 16][..offset], &row, &[f32::NAN; 16]].concat();
            let mut digest = Digest::new();
            digest.add_row(&mut scanner, &padded[offset..offset + row.len()]);
            digest.0
        });
        assert_eq!(digests, [digests[0]; 7]);
    });
}

#[test]
fn threads_change_nothing() {
    let logits: Vec<f32> = (0..20)
        .flat_map(|i| make_row(KINDS[i % 10], 3000, i as u64))
        .collect();
    let rows = ArrayView2::from_shape((20, 3000), &logits).unwrap();
    let chosen: Vec<i32> = (0..20).map(|row| row * 101).collect();
    let mut query = Query::top(20);
    query.entropy = true;
    let score = |pool: Option<&Pool>| {
        let mut scores = Scores::new();
        scores.compute(&rows, Some(&chosen), &query, pool).unwrap();
        scores
            .iter()
            .map(|score| score.unwrap().clone())
            .collect::<Vec<_>>()
    };
    each_level(|_| {
        for n_threads in [1, 3] {
            assert_eq!(score(Some(&Pool::new(n_threads).unwrap())), score(None));
        }
    });
}
