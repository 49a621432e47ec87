//! Every node's sum and maximum.

use logitkit::half::{bf16, f16};
use logitkit::ndarray::{Array2, s};
use logitkit::trie::Input::{Logits, Weights};
use logitkit::trie::Reduction::{Max, Sum};
use logitkit::trie::Trie;
use logitkit::{Candidate, ErrorKind, Pool, Row};
use proptest::prelude::*;

use crate::reference::{Reference, assert_close, check_against_matrix, reduced, sums};
use crate::support::{assert_fails, assert_invalid, assert_near, seeded};
use crate::vocabs::{WEIGHTS, any_vocab, example, logits, of_text, weights};

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn every_node_matches_both_oracles(vocab in any_vocab(), seed: u64) {
        let (trie, reference) = (Trie::new(&vocab).unwrap(), Reference::new(&vocab));
        let (weights, logits) = (weights(trie.n_tokens(), seed), logits(trie.n_tokens(), seed));
        for reduction in [Sum, Max] {
            reference.check_reduce(&trie, &weights, Weights, reduction);
            reference.check_reduce(&trie, &logits, Logits, reduction);
        }
        // As weights, these are often all negative, and some are -inf.
        reference.check_reduce(&trie, &logits, Weights, Max);
        check_against_matrix(&trie, &weights);
    }
}

#[test]
fn the_documented_example() {
    let trie = example();
    let nodes = ["", "a", "b", "ab"].map(|prefix| trie.find(prefix.as_bytes()).unwrap() as usize);
    let (sums, maxima) = (
        sums(&trie, &WEIGHTS),
        reduced(&trie, &WEIGHTS, Weights, Max),
    );
    assert_near(&nodes.map(|node| sums[node]), &[1.0, 0.3, 0.2, 0.2]);
    assert_near(&nodes.map(|node| maxima[node]), &[0.5, 0.2, 0.2, 0.2]);
}

#[test]
fn vocabularies_of_any_size_around_a_block() {
    for n_tokens in [8191, 8192, 8193, 16_384, 40_000] {
        let trie = of_text((0..n_tokens).map(|id| format!("{}{}", id * 7, "-".repeat(id % 5))));
        check_against_matrix(&trie, &weights(n_tokens, 1));
    }
}

/// In f32, each small weight would be rounded away as it was added to the large one.
#[test]
fn small_weights_survive_in_a_deep_or_wide_trie() {
    let deep = of_text((0..3000).rev().map(|len| "a".repeat(len)));
    let wide = of_text(["a"; 3000]);
    let mut weights = [5e-8; 3000];
    weights[0] = 1.0;
    for trie in [deep, wide] {
        check_against_matrix(&trie, &weights);
        assert_close(
            sums(&trie, &weights)[trie.root() as usize].into(),
            1.0 + 2999.0 * 5e-8,
        );
        assert_eq!(
            reduced(&trie, &[-2.0; 3000], Weights, Max),
            vec![-2.0; trie.n_nodes()]
        );
    }
}

#[test]
fn every_kind_of_row_gives_the_same_values() {
    let trie = example();
    let reduce = |row: Row, input| {
        let mut values = [0.0; 8];
        trie.reduce(row, input, Sum, &mut values).map(|()| values)
    };
    let row = [0.5, 2.0, 0.0, 1.25];
    for input in [Logits, Weights] {
        let expected = Ok(reduce(Row::F32(&row), input).unwrap());
        assert_eq!(reduce(Row::F16(&row.map(f16::from_f32)), input), expected);
        assert_eq!(reduce(Row::Bf16(&row.map(bf16::from_f32)), input), expected);
    }
    let candidates = [(2, 1.0), (0, 3.0)].map(|(id, logit)| Candidate { id, logit, p: 0.0 });
    let dense = [3.0, f32::NEG_INFINITY, 1.0, f32::NEG_INFINITY];
    assert_eq!(
        reduce(Row::from(&candidates), Logits),
        Ok(reduce(Row::F32(&dense), Logits).unwrap())
    );
    assert_invalid(
        reduce(Row::from(&candidates), Weights),
        "holds logits, not weights",
    );
}

#[test]
fn a_bad_row_is_named_and_writes_nothing() {
    use ErrorKind::{AllMasked, InvalidArgument, InvalidLogits, InvalidWeights};
    let (nan, inf) = (f32::NAN, f32::INFINITY);
    let cases: [(&[f32], _, _, _, _); 10] = [
        (
            &[0.0; 3],
            Weights,
            Sum,
            InvalidArgument,
            "has 3 values, but the trie has 4 tokens",
        ),
        (
            &[0.0; 5],
            Logits,
            Max,
            InvalidArgument,
            "has 5 values, but the trie has 4 tokens",
        ),
        (
            &[0.0, nan, 0.0, 0.0],
            Weights,
            Sum,
            InvalidWeights,
            "token 1 is NaN",
        ),
        (
            &[0.0, 0.0, -nan, 0.0],
            Weights,
            Max,
            InvalidWeights,
            "token 2 is NaN",
        ),
        (
            &[-0.0, 0.0, 0.0, -1e-45],
            Weights,
            Sum,
            InvalidWeights,
            "token 3 is -1e-45",
        ),
        (
            &[inf, 0.0, 0.0, 0.0],
            Weights,
            Sum,
            InvalidWeights,
            "token 0 is inf",
        ),
        (
            &[3e38, 3e38, 0.0, 0.0],
            Weights,
            Sum,
            InvalidWeights,
            "sum to 6.000e38",
        ),
        (
            &[0.0, nan, 0.0, 0.0],
            Logits,
            Sum,
            InvalidLogits,
            "index 1 is NaN",
        ),
        (
            &[0.0, 0.0, inf, 0.0],
            Logits,
            Max,
            InvalidLogits,
            "index 2 is +inf",
        ),
        (&[-inf; 4], Logits, Sum, AllMasked, "masked"),
    ];
    let (trie, mut values) = (example(), [7.0; 8]);
    for (row, input, reduction, kind, cause) in cases {
        assert_fails(trie.reduce(row, input, reduction, &mut values), kind, cause);
        assert_eq!(values, [7.0; 8]);
    }
    assert_invalid(
        trie.reduce(&WEIGHTS, Weights, Sum, &mut [0.0; 9]),
        "9 values, but the trie has 8",
    );
    assert_eq!(
        sums(&trie, &[3e38, 0.0, 0.0, 0.0])[trie.root() as usize],
        3e38
    );
}

#[test]
fn a_batch_equals_its_rows_and_a_bad_one_fails_alone() {
    let trie = of_text((0..500).map(|id| (id * 3).to_string()));
    let mut padded = Array2::from_shape_vec((6, 510), weights(6 * 510, 1)).unwrap();
    padded[[4, 17]] = -1.0;
    padded[[2, 505]] = f32::NAN;
    let rows = padded.slice(s![.., ..500]);
    for pool in [None, Some(&Pool::new(3).unwrap())] {
        let mut values = Array2::zeros((6, trie.n_nodes()));
        let failures = trie
            .reduce_batch(&rows, Weights, Sum, values.view_mut(), pool)
            .unwrap();
        assert_eq!(
            Vec::from_iter(failures.iter().map(|failure| failure.row)),
            [4]
        );
        for (index, (row, values)) in rows.outer_iter().zip(values.outer_iter()).enumerate() {
            let expected = match index {
                4 => vec![0.0; trie.n_nodes()],
                _ => sums(&trie, row.as_slice().unwrap()),
            };
            assert_eq!(values.to_vec(), expected);
        }
        let too_few = trie.reduce_batch(&rows, Weights, Sum, values.slice_mut(s![1.., ..]), pool);
        assert_invalid(too_few, "the output has 5 rows, but the input has 6");
    }
}
