//! The bias, bad words and masks by themselves.

use std::collections::BTreeMap;

use logitkit::{BadWords, Bias, MAX_BAD_WORD_TOKENS, apply_mask, whitelist_mask};

use crate::support::rows::MASKED;
use crate::support::{R, assert_invalid};

#[test]
fn biases_add_up_and_a_ban_is_final() {
    let mut bias = Bias::new();
    bias.add(0, 1.0).unwrap().prefer(0).unwrap().ban(1).unwrap();
    bias.add_all(
        BTreeMap::from([(0, -0.5), (1, 100.0), (2, 2.0)])
            .iter()
            .map(|(&id, &x)| (id, x)),
    )
    .unwrap();
    assert_eq!([0, 1, 2, 3].map(|id| bias.get(id)), [5.5, MASKED, 2.0, 0.0]);
    let mut row = [2.0, 1.0, MASKED, -1.0];
    bias.apply(&mut row).unwrap();
    assert_eq!(row, [7.5, MASKED, MASKED, -1.0]);
}

#[test]
fn a_huge_bias_neither_overflows_nor_bans() {
    let mut bias = Bias::new();
    bias.add_all([(0, f32::MAX), (0, f32::MAX), (1, f32::MIN)])
        .unwrap();
    let mut row = [1e38, -1e38];
    bias.apply(&mut row).unwrap();
    assert_eq!(row, [f32::MAX, f32::MIN]);
}

#[test]
fn a_wrong_bias_changes_nothing() {
    let mut bias = Bias::new();
    assert_invalid(
        bias.add_all([(0, 1.0), (1, f32::NAN)]),
        "the bias of token 1 is NaN",
    );
    assert_invalid(bias.add(0, f32::INFINITY), "is inf");
    assert_invalid(bias.ban(-1), "token id -1");
    assert_eq!(bias, Bias::new());
    let mut row = R;
    assert_invalid(
        bias.ban(0).unwrap().ban(4).unwrap().apply(&mut row),
        "token id 4 is outside [0, 4)",
    );
    assert_eq!(row, R);
}

#[test]
fn a_word_is_banned_with_and_without_its_space() {
    let tokenize = |text: &str| Ok(if text == "cat" { vec![1, 2] } else { vec![3] });
    for word in ["cat", " cat"] {
        let mut words = BadWords::new();
        words.add_text(word, tokenize).unwrap();
        assert_eq!(words.banned_after(&[]), Ok(vec![3]));
        assert_eq!(words.banned_after(&[1, 0]), Ok(vec![3]));
        assert_eq!(words.banned_after(&[0, 1]), Ok(vec![2, 3]));
        let mut row = R;
        words.apply(&[1], &mut row).unwrap();
        assert_eq!(row, [2.0, 1.0, MASKED, MASKED]);
    }
}

#[test]
fn a_long_bad_word_needs_all_of_its_start() {
    let mut words = BadWords::new();
    words
        .add_tokens(&[5, 6, 7])
        .unwrap()
        .add_tokens(&[6, 7])
        .unwrap()
        .add_tokens(&[4, 6, 8])
        .unwrap();
    assert_eq!(words.banned_after(&[5, 6]), Ok(vec![7]));
    assert_eq!(words.banned_after(&[9, 4, 6]), Ok(vec![7, 8]));
}

#[test]
fn a_wrong_bad_word_changes_nothing() {
    let mut words = BadWords::new();
    assert_invalid(words.add_tokens(&[]), "no tokens");
    assert_invalid(
        words.add_tokens(&[1; MAX_BAD_WORD_TOKENS + 1]),
        "the limit is 1024",
    );
    assert_invalid(words.add_text("  ", |_| Ok(vec![1])), "only spaces");
    assert_invalid(
        words.add_text("a", |text| Ok(vec![1 - text.len() as i32])),
        "token id -1",
    );
    assert_eq!(words, BadWords::new());
}

#[test]
fn masks_have_a_bit_for_each_token() {
    let mask = whitelist_mask(&[0, 33, 199], 200).unwrap();
    assert_eq!(mask, [1, 2, 0, 0, 0, 0, 128]);
    let mut row = [1.0; 200];
    assert_invalid(
        apply_mask(&mask[..6], &mut row),
        "6 words, but 200 tokens need 7",
    );
    apply_mask(&mask, &mut row).unwrap();
    assert_eq!(
        (0..200).filter(|&id| row[id] != MASKED).collect::<Vec<_>>(),
        [0, 33, 199]
    );
    assert_invalid(whitelist_mask(&[], 200), "whitelist is empty");
    assert_invalid(whitelist_mask(&[200], 200), "token id 200");
}

#[test]
fn a_mask_keeps_the_bits_of_allowed_logits() {
    let original = [-0.0, 0.0, 1e-45, f32::MIN].repeat(50);
    let mut row = original.clone();
    apply_mask(&[u32::MAX; 7], &mut row).unwrap();
    for (new, old) in row.iter().zip(&original) {
        assert_eq!(new.to_bits(), old.to_bits());
    }
}
