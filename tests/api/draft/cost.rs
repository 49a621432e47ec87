//! Learning the cost curve, and drafting by it.

use std::time::Duration;

use logitkit::{CostCurve, DraftStrategy::Adaptive, MAX_ROWS};
use rand::prelude::*;

use super::{drafter, fresh_text};
use crate::support::assert_invalid;

/// A CPU on which a second row costs more than a whole step, and further ones little.
fn stepped(n_rows: usize) -> f64 {
    if n_rows == 1 {
        1.0
    } else {
        2.2 + 0.2 * n_rows as f64
    }
}

/// The speed-up on `output` when steps take `cost(n_rows)` give or take a fifth, with rare stalls.
fn simulate(curve: &CostCurve, prompt: &[i32], mut output: &[i32], cost: fn(usize) -> f64) -> f64 {
    let rng = &mut SmallRng::seed_from_u64(1);
    let mut drafter = drafter(Adaptive, |p| p.cost_curve = Some(curve.clone()));
    drafter.add_prompt(prompt).unwrap();
    let (n_tokens, mut total) = (output.len(), 0.0);
    while !output.is_empty() {
        let draft = drafter.draft(output.len() - 1).unwrap().tokens;
        let n_right = draft.iter().zip(output).take_while(|(a, b)| a == b).count();
        let n_rows = draft.len() + 1;
        let noise = if rng.random_ratio(1, 50) {
            20.0
        } else {
            rng.random_range(0.8..1.2)
        };
        curve
            .report(n_rows, Duration::from_secs_f64(0.01 * noise * cost(n_rows)))
            .unwrap();
        total += cost(n_rows);
        drafter.accept(&output[..=n_right]).unwrap();
        output = &output[n_right + 1..];
    }
    n_tokens as f64 / total
}

/// New text, in which a phrase of `len` tokens from earlier comes now and then.
fn with_phrases(len: usize) -> Vec<i32> {
    let (rng, mut text) = (&mut SmallRng::seed_from_u64(1), fresh_text(100, 0));
    for seed in 1..300 {
        let start = rng.random_range(0..text.len() - len);
        text.extend_from_within(start..start + len);
        text.extend(fresh_text(8, seed));
    }
    text
}

#[test]
fn short_drafts_are_made_only_where_they_pay() {
    let text = with_phrases(3);
    let on_stepped = simulate(&CostCurve::new(), &[], &text, stepped);
    let on_flat = simulate(&CostCurve::new(), &[], &text, |n_rows| {
        1.0 + 0.01 * n_rows as f64
    });
    assert!(
        on_stepped > 0.98 && on_flat > 1.15,
        "{on_stepped} {on_flat}"
    );
}

#[test]
fn a_copy_gets_long_drafts_though_short_ones_lose() {
    let (curve, passage) = (CostCurve::new(), fresh_text(1000, 1));
    simulate(&curve, &[], &with_phrases(3), stepped);
    let speed_up = simulate(&curve, &passage, &passage, stepped);
    assert!(speed_up > 0.9 * 33.0 / stepped(33), "{speed_up}");
}

#[test]
fn drafts_stop_when_rows_are_dear_and_resume_when_they_are_not() {
    let (curve, passage) = (CostCurve::new(), fresh_text(6000, 1));
    let dear = simulate(&curve, &passage, &passage, |n_rows| {
        1.5 * n_rows as f64 - 0.5
    });
    let cheap = simulate(&curve, &passage, &passage, |_| 1.0);
    assert!(dear > 0.9 && cheap > 2.0, "{dear} {cheap}");
}

#[test]
fn the_shape_is_learned_through_drift_and_stalls() {
    let curve = CostCurve::new();
    assert_eq!(curve.relative_cost(5), Ok(2.0));
    for (step, n_rows) in [1, 1, 2, 1, 16, 1, 100]
        .into_iter()
        .cycle()
        .take(700)
        .enumerate()
    {
        let level = if step % 31 == 0 {
            1.0
        } else {
            0.01 * (1.0 + step as f64 / 200.0)
        };
        curve
            .report(n_rows, Duration::from_secs_f64(level * stepped(n_rows)))
            .unwrap();
    }
    for n_rows in [1, 2, 9, 16, 100] {
        let ratio = curve.relative_cost(n_rows).unwrap() / stepped(n_rows);
        assert!((ratio - 1.0).abs() < 0.1, "{n_rows} rows: {ratio}");
    }
    curve.reset();
    assert_eq!(curve.relative_cost(5), Ok(2.0));
}

#[test]
fn any_reports_leave_a_usable_curve() {
    let (curve, rng) = (CostCurve::new(), &mut SmallRng::seed_from_u64(1));
    let times = [
        Duration::from_nanos(1),
        Duration::from_secs(1),
        Duration::MAX,
    ];
    let sizes = [1, 2, 3, 40, 41, 5000, MAX_ROWS];
    for _ in 0..2000 {
        curve
            .report(*sizes.choose(rng).unwrap(), *times.choose(rng).unwrap())
            .unwrap();
        let cost = curve.relative_cost(*sizes.choose(rng).unwrap()).unwrap();
        assert!(cost.is_finite() && cost > 0.0, "{cost}");
    }
    assert_invalid(curve.report(0, times[0]), "n_rows is 0");
    assert_invalid(curve.report(1, Duration::ZERO), "the time is 0");
    assert_invalid(curve.relative_cost(MAX_ROWS + 1), "n_rows is 1048577");
}
