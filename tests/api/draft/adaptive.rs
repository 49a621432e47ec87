//! The default strategy: when it drafts, and how well it knows its chances.

use logitkit::DraftStrategy::Adaptive;
use rand::prelude::*;

use super::{drafter, emit, fresh_text};

#[test]
fn drafts_stop_while_they_are_rejected_and_then_resume() {
    let mut drafter = drafter(Adaptive, |_| ());
    let passage = fresh_text(30, 1);
    drafter.add_prompt(&passage.repeat(3)).unwrap();
    // Each time the passage starts again, it goes on in a new way.
    let mut n_wasted = Vec::new();
    for surprise in fresh_text(200, 2) {
        drafter.accept(&passage[..6]).unwrap();
        n_wasted.push(emit(&mut drafter, &[surprise])[0]);
    }
    assert!(
        n_wasted[0] > 0 && n_wasted[20..].iter().all(|&n| n == 0),
        "{n_wasted:?}"
    );
    let n_steps = emit(&mut drafter, &fresh_text(40, 3).repeat(6)).len();
    assert!(n_steps < 40 + 30, "{n_steps}");
}

#[test]
fn noise_is_hardly_drafted() {
    let rng = &mut SmallRng::seed_from_u64(1);
    let noise: Vec<i32> = (0..5000).map(|_| rng.random_range(0..30)).collect();
    let n_drafted: usize = emit(&mut drafter(Adaptive, |_| ()), &noise).iter().sum();
    assert!(n_drafted < 50, "{n_drafted}");
}

/// Copies of one passage, in which each token is changed with this chance.
fn noisy_copies(chance: f64) -> Vec<i32> {
    let rng = &mut SmallRng::seed_from_u64(1);
    let pairs = fresh_text(100, 1)
        .repeat(100)
        .into_iter()
        .zip(fresh_text(10_000, 2));
    pairs
        .map(|(usual, new)| if rng.random_bool(chance) { new } else { usual })
        .collect()
}

#[test]
fn confidence_is_the_chance_of_acceptance() {
    for chance in [0.05, 0.2, 0.5] {
        let mut drafter = drafter(Adaptive, |p| p.cost_per_token = 0.0);
        let (mut expected, mut n_accepted) = (0.0, 0);
        for token in noisy_copies(chance) {
            expected += drafter.draft(1).unwrap().confidence;
            n_accepted += drafter.accept(&[token]).unwrap();
        }
        assert!(
            (expected / n_accepted as f32 - 1.0).abs() < 0.15,
            "{expected}, not {n_accepted}"
        );
    }
}

#[test]
fn dearer_tokens_make_shorter_drafts() {
    let mean_len = |cost| {
        let lengths = emit(
            &mut drafter(Adaptive, |p| p.cost_per_token = cost),
            &noisy_copies(0.1),
        );
        lengths.iter().sum::<usize>() as f64 / lengths.len() as f64
    };
    let means = [0.01, 0.1, 0.5, 1.0].map(mean_len);
    assert!(
        means.is_sorted_by(|a, b| a > b) && means[3] == 0.0,
        "{means:?}"
    );
}

#[test]
fn a_copy_is_followed_across_an_edit() {
    let mut drafter = drafter(Adaptive, |p| p.cost_per_token = 0.05);
    let text = noisy_copies(0.05);
    emit(&mut drafter, &text[..1000]);
    let passage = fresh_text(60, 9);
    drafter.add_prompt(&passage).unwrap();
    drafter.accept(&passage[..30]).unwrap();
    drafter.accept(&[5]).unwrap();
    assert_eq!(drafter.draft(3).unwrap().tokens, &passage[31..34]);
}
