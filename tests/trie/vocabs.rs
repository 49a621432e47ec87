//! Vocabularies and rows to test on.

use logitkit::TokenKind::{Eos, Special, Text};
use logitkit::Vocab;
use logitkit::trie::Trie;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

/// The weights of the documented example.
pub const WEIGHTS: [f32; 4] = [0.1, 0.2, 0.2, 0.5];

pub fn example_vocab() -> Vocab {
    Vocab::new([("a", Text), ("b", Text), ("ab", Text), ("<eos>", Eos)]).unwrap()
}

pub fn example() -> Trie {
    Trie::new(&example_vocab()).unwrap()
}

pub fn of_text<B: AsRef<[u8]>>(tokens: impl IntoIterator<Item = B>) -> Trie {
    Trie::new(&Vocab::new(tokens.into_iter().map(|bytes| (bytes, Text))).unwrap()).unwrap()
}

/// Short strings of few bytes, so that they often share a prefix or are equal.
pub fn any_bytes() -> impl Strategy<Value = Vec<u8>> + Clone {
    prop_oneof![
        4 => vec(select(&b"\0ab\xff"[..]), 0..5),
        2 => vec(0..14u8, 0..3),
        1 => vec(select(&b"\0\0\0\0\0a"[..]), 0..40),
    ]
}

pub fn any_vocab() -> impl Strategy<Value = Vocab> {
    let kind = prop_oneof![20 => Just(Text), 1 => Just(Special), 1 => Just(Eos)];
    let token = (any_bytes(), kind);
    prop_oneof![vec(token.clone(), 1..5), vec(token, 1..300)]
        .prop_map(|tokens| Vocab::new(tokens).unwrap())
}

/// Widely spread, with some masked but never the first.
pub fn logits(n_tokens: usize, seed: u64) -> Vec<f32> {
    let mut rng = SmallRng::seed_from_u64(seed);
    let (spread, shift) = (
        rng.random_range(0.1..100.0),
        rng.random_range(-500.0..500.0),
    );
    let logit = |id| match id > 0 && rng.random_bool(0.2) {
        true => f32::NEG_INFINITY,
        false => shift + spread * rng.random::<f32>(),
    };
    (0..n_tokens).map(logit).collect()
}

/// Over 60 orders of magnitude, with some zeros of both signs.
pub fn weights(n_tokens: usize, seed: u64) -> Vec<f32> {
    let mut rng = SmallRng::seed_from_u64(seed);
    let spread = rng.random_range(0.1..30.0);
    let weight = |_| match rng.random_range(0..10) {
        0 => 0.0,
        1 => -0.0,
        _ => 10f32.powf(rng.random_range(-spread..spread)),
    };
    (0..n_tokens).map(weight).collect()
}
