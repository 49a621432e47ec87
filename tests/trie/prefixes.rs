//! Queries about one prefix.

use logitkit::half::{bf16, f16};
use logitkit::trie::Input::{Logits, Weights};
use logitkit::trie::{Healing, Trie};
use logitkit::{Candidate, ErrorKind, Row};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::reference::{Reference, allowed, sums};
use crate::support::{assert_fails, assert_invalid, assert_near, seeded};
use crate::vocabs::{any_bytes, any_vocab, example, logits, of_text, weights};

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn each_query_matches_the_reference(vocab in any_vocab(), prefixes in vec(any_bytes(), 8), seed: u64) {
        let (trie, reference) = (Trie::new(&vocab).unwrap(), Reference::new(&vocab));
        let (weights, logits) = (weights(trie.n_tokens(), seed), logits(trie.n_tokens(), seed));
        for prefix in &prefixes {
            reference.check_prefix(&trie, &weights, Weights, prefix);
            reference.check_prefix(&trie, &logits, Logits, prefix);
            for healing in [Healing::Consistent, Healing::Covering] {
                assert_eq!(allowed(&trie, prefix, healing), reference.healing(prefix, healing));
            }
        }
    }
}

#[test]
fn duplicate_spellings_keep_their_leaves_and_add_up() {
    let (trie, weights) = (of_text(["a", "\x61", "ab"]), [0.2, 0.3, 0.5]);
    assert_ne!(trie.leaf(0), trie.leaf(1));
    assert_near(
        &[sums(&trie, &weights)[trie.find(b"a").unwrap() as usize]],
        &[1.0],
    );
    let next = trie.next_bytes(&weights, Weights, b"a").unwrap();
    assert_near(
        &[next.end_of_token, next.bytes[usize::from(b'b')]],
        &[0.5, 0.5],
    );
}

#[test]
fn only_the_subtree_is_checked() {
    let (trie, row) = (example(), [1.0, f32::NAN, 1.0, f32::INFINITY]);
    assert_eq!(trie.prefix_mass(&row, Weights, b"a"), Ok(2.0));
    for input in [Logits, Weights] {
        assert_eq!(
            trie.next_bytes(&row, input, b"a").unwrap().end_of_token,
            0.5
        );
        assert_invalid(
            trie.next_bytes(&row[..3], input, b"z"),
            "the row has 3 values",
        );
    }
    assert_fails(
        trie.next_bytes(&row, Weights, b"b"),
        ErrorKind::InvalidWeights,
        "token 1 is NaN",
    );
    assert_fails(
        trie.next_bytes(&row, Logits, b"b"),
        ErrorKind::InvalidLogits,
        "index 1 is NaN",
    );
    assert_fails(
        trie.prefix_mass(&row, Logits, b"a"),
        ErrorKind::InvalidLogits,
        "index 1 is NaN",
    );

    let negative = trie.prefix_mass(&[3.0, 0.0, -1.0, 0.0], Weights, b"a");
    assert_fails(negative, ErrorKind::InvalidWeights, "token 2 is -1.0");
    let infinite = trie.next_bytes(&[0.0, 0.0, f32::INFINITY, 0.0], Logits, b"a");
    assert_fails(infinite, ErrorKind::InvalidLogits, "index 2 is +inf");
}

#[test]
fn a_prefix_without_mass_has_its_own_error() {
    let (trie, masked) = (example(), f32::NEG_INFINITY);
    for (row, input) in [
        ([0.0, 1.0, -0.0, 1.0], Weights),
        ([masked, 1.0, masked, 1.0], Logits),
    ] {
        assert_fails(
            trie.next_bytes(&row, input, b"a"),
            ErrorKind::NoMass,
            "has probability 0",
        );
        assert_fails(
            trie.next_bytes(&row, input, b"z"),
            ErrorKind::NoMass,
            "no token starts",
        );
        assert_eq!(trie.prefix_mass(&row, input, b"a"), Ok(0.0));
        assert_eq!(trie.prefix_mass(&row, input, b"z"), Ok(0.0));
    }
}

#[test]
fn extreme_rows_keep_their_precision() {
    let trie = example();
    let unlikely = [-300.0, 0.0, -299.0, 0.0];
    assert_near(
        &[trie
            .next_bytes(&unlikely, Logits, b"a")
            .unwrap()
            .end_of_token],
        &[0.2689],
    );
    let mass = trie.prefix_mass(&unlikely, Logits, b"ab").unwrap();
    assert_near(&[(mass / (-299f64).exp()) as f32], &[0.5]);
    for weight in [f32::MAX, 1e-45] {
        assert_eq!(
            trie.next_bytes(&[weight; 4], Weights, b"a")
                .unwrap()
                .end_of_token,
            0.5
        );
    }
}

#[test]
fn every_kind_of_row_gives_the_same_answer() {
    let (trie, row) = (example(), [0.5, 2.0, 0.0, 1.25]);
    let query = |row: Row| {
        (
            trie.next_bytes(row, Logits, b"").unwrap(),
            trie.prefix_mass(row, Logits, b"a").unwrap(),
        )
    };
    let candidates = [3, 1, 0, 2].map(|id| Candidate {
        id,
        logit: row[id as usize],
        p: 0.0,
    });
    assert_eq!(
        query(Row::F16(&row.map(f16::from_f32))),
        query(Row::F32(&row))
    );
    assert_eq!(
        query(Row::Bf16(&row.map(bf16::from_f32))),
        query(Row::F32(&row))
    );
    assert_eq!(query(Row::Candidates(&candidates)), query(Row::F32(&row)));
}

#[test]
fn a_short_mask_is_refused() {
    let refused = of_text(["a"; 33]).healing_mask(b"a", Healing::Covering, &mut [0]);
    assert_invalid(
        refused,
        "the mask has 1 words, but the trie's tokens need 2",
    );
}
