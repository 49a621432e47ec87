//! Saved counts against a map from each context to its successors.

use std::collections::BTreeMap;

use rand::prelude::*;

use super::record::{MAX_ORDER, MAX_SUCCESSORS, MAX_TOTAL};
use super::{MAX_SAVED_BYTES, Saved, Tally};
use crate::draft::keys::keys_of;
use crate::{MEDIA_TOKEN, TokenId};

fn counted(text: &[TokenId]) -> BTreeMap<&[TokenId], BTreeMap<TokenId, f64>> {
    let mut all = BTreeMap::<_, BTreeMap<_, _>>::new();
    for window in (1..=MAX_ORDER).flat_map(|order| text.windows(order + 1)) {
        if !window.contains(&MEDIA_TOKEN) {
            let (&token, context) = window.split_last().unwrap();
            *all.entry(context).or_default().entry(token).or_default() += 1.0;
        }
    }
    all
}

fn saved(earlier: Option<&Saved>, text: &[TokenId]) -> Saved {
    let tally = Tally::new(earlier.map(Saved::counts), text, None).unwrap();
    Saved::open(Box::new(tally.to_bytes(MAX_SAVED_BYTES).unwrap()), None).unwrap()
}

/// `slack` is the error allowed in a share, once the total is too large for exact counts.
fn assert_counts(saved: &Saved, text: &[TokenId], slack: f64) {
    let expected = counted(text);
    assert_eq!(saved.counts().records().count(), expected.len());
    for (context, successors) in expected {
        let found = saved.counts().find(keys_of(context).last().unwrap());
        let total: f64 = successors.values().sum();
        assert_eq!(found.total, MAX_TOTAL.min(total as u32));
        assert_eq!(found.iter().len(), MAX_SUCCESSORS.min(successors.len()));
        let mut in_order: Vec<_> = successors.values().collect();
        in_order.sort_by(|a, b| b.total_cmp(a));
        for ((token, count), at_this_rank) in found.iter().zip(in_order) {
            let share = f64::from(count) / f64::from(found.total);
            for expected in [successors[&token], *at_this_rank] {
                let allowed = if total > 255.0 { slack } else { 0.0 };
                assert!((share - expected / total).abs() <= allowed, "{context:?}");
            }
        }
    }
}

/// Ids of Zipf's frequencies, from all over their range, and boundaries.
fn random_text(seed: u64, len: usize, n_words: f64) -> Vec<TokenId> {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let word = |_| match rng.random_ratio(1, 30) {
        true => MEDIA_TOKEN,
        false => (1 << 24) / n_words.powf(rng.random()) as TokenId - 1,
    };
    (0..len).map(word).chain([MEDIA_TOKEN]).collect()
}

#[test]
fn it_has_each_contexts_total_and_most_frequent_successors() {
    for (seed, (len, n_words)) in (0..).zip([(0, 2.0), (3, 9.0), (5000, 900.0), (60_000, 12.0)]) {
        let text = random_text(seed, len, n_words);
        assert_counts(&saved(None, &text), &text, 1.0 / 255.0);
    }
}

#[test]
fn counts_add_up_over_saves() {
    let (mut text, mut so_far) = (Vec::new(), None);
    for (seed, len) in (0..).zip([10, 0, 3000, 100, 9000]) {
        let more = random_text(seed, len, 9.0);
        text.extend(&more);
        let sum = saved(so_far.as_ref(), &more);
        assert_counts(so_far.insert(sum), &text, 2.0 / 255.0);
    }
}

#[test]
fn many_small_saves_move_a_large_count() {
    let (old, new) = ([1, 2, MEDIA_TOKEN].repeat(600), [1, 3, MEDIA_TOKEN]);
    let sum = (0..600).fold(saved(None, &old), |so_far, _| saved(Some(&so_far), &new));
    assert_counts(&sum, &[old, new.repeat(600)].concat(), 0.08);
}
