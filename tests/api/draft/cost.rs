//! Learning the cost curve, and drafting by it.

use std::time::Duration;

use logitkit::{CostCurve, DraftStrategy::Adaptive, MAX_ROWS, draft_batch};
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

/// As measured with llama.cpp's 8-bit weights on a Zen 3, whose kernels take rows in pairs.
fn paired(n_rows: usize) -> f64 {
    match n_rows {
        1 => 1.0,
        2 => 2.1,
        _ => 1.4 + 0.4 * n_rows.next_multiple_of(2) as f64,
    }
}

/// The rows of each step on `output`, when steps take `cost(n_rows)` give or take a fifth, with rare
/// stalls.
fn steps(
    curve: &CostCurve,
    prompt: &[i32],
    mut output: &[i32],
    cost: fn(usize) -> f64,
    seed: u64,
) -> Vec<usize> {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let mut drafter = drafter(Adaptive, |p| p.cost_curve = Some(curve.clone()));
    drafter.add_prompt(prompt).unwrap();
    let mut steps = Vec::new();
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
        steps.push(n_rows);
        drafter.accept(&output[..=n_right]).unwrap();
        output = &output[n_right + 1..];
    }
    steps
}

/// The speed-up of those steps.
fn simulate(curve: &CostCurve, prompt: &[i32], output: &[i32], cost: fn(usize) -> f64) -> f64 {
    let steps = steps(curve, prompt, output, cost, 1);
    output.len() as f64 / steps.into_iter().map(cost).sum::<f64>()
}

/// A prompt that has a passage and starts its copy, and the rest of that copy, in which about one
/// token in 25 is changed.
fn edited_copy(len: usize, seed: u64) -> (Vec<i32>, Vec<i32>) {
    let (rng, mut prompt) = (
        &mut SmallRng::seed_from_u64(!seed),
        fresh_text(len + 12, seed),
    );
    let edit = |&token: &i32| token ^ i32::from(rng.random_ratio(1, 25));
    let output = prompt[12..].iter().map(edit).collect();
    prompt.extend_from_within(..12);
    (prompt, output)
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
fn a_first_short_reply_is_nearly_as_quick_as_under_a_known_curve() {
    for cost in [paired, stepped, |n_rows| 0.55 + 0.45 * n_rows as f64] {
        let [first, known] = [0, 5].map(|n_rounds| {
            let times = (0..40).flat_map(|seed| {
                let (curve, (prompt, output)) = (CostCurve::new(), edited_copy(110, seed));
                for n_rows in (1..=33).cycle().take(33 * n_rounds) {
                    (curve.report(n_rows, Duration::from_secs_f64(0.01 * cost(n_rows)))).unwrap();
                }
                steps(&curve, &prompt, &output, cost, seed)
            });
            40.0 * 110.0 / times.map(cost).sum::<f64>()
        });
        assert!(first > 0.93 * known && first > 1.35, "{first} {known}");
    }
}

#[test]
fn a_plain_step_is_tried_though_the_first_ones_had_drafts() {
    let (curve, (prompt, output)) = (CostCurve::new(), edited_copy(200, 1));
    (curve.report(17, Duration::from_secs_f64(0.01 * paired(17)))).unwrap();
    // Nothing has shown that rows are cheap.
    assert!(curve.relative_cost(17).unwrap() >= paired(17));
    assert!(steps(&curve, &prompt, &output, paired, 1).contains(&1));
    let ratio = curve.relative_cost(17).unwrap() / paired(17);
    assert!((0.7..1.4).contains(&ratio), "{ratio}");
}

#[test]
fn a_copy_is_drafted_beside_a_prompt() {
    let (prompt, output) = edited_copy(200, 1);
    let costs: [fn(f64) -> f64; 3] = [|n| 0.99 + 0.01 * n, |n| 0.6 + 0.4 * n, |n| 0.2 + 0.8 * n];
    for cost in costs {
        let curve = CostCurve::new();
        for n_rows in (1..=24).rev().cycle().take(24 * 5) {
            (curve.report(n_rows, Duration::from_secs_f64(cost(n_rows as f64)))).unwrap();
        }
        let mut drafter = drafter(Adaptive, |p| p.cost_curve = Some(curve.clone()));
        drafter.add_prompt(&prompt).unwrap();
        drafter.accept(&output[..8]).unwrap();
        let [alone, beside] = [0, 500].map(|n_other_rows| {
            let mut jobs = [drafter.job(32)];
            draft_batch(&mut jobs, n_other_rows, None).unwrap();
            jobs[0].draft().tokens.len()
        });
        assert!(beside >= alone.max(4), "{beside} and {alone}");
    }
}

#[test]
fn drafts_fill_the_sizes_that_kernels_prefer() {
    let in_fours = |n_rows: usize| 0.2 + 0.8 * (n_rows.div_ceil(4) + n_rows.min(2) - 1) as f64;
    let (prompt, output) = edited_copy(12_000, 1);
    let steps = steps(&CostCurve::new(), &prompt, &output, in_fours, 1);
    let later = steps[steps.len() / 2..]
        .iter()
        .filter(|&&n_rows| n_rows > 1);
    let n_unused: usize = later.clone().map(|n| n.next_multiple_of(4) - n).sum();
    // Sizes that were chosen blindly would leave 1.5 rows a step.
    let mean = n_unused as f64 / later.count() as f64;
    assert!(mean < 0.5, "{mean}");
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
fn slow_steps_after_a_change_of_size_do_not_make_drafts_look_cheap() {
    let (curve, mut last) = (CostCurve::new(), 1);
    let round = |n_rows| [1; 8].into_iter().chain([n_rows]);
    for n_rows in [16; 3].into_iter().chain([4; 100]).flat_map(round) {
        let change = if n_rows == last { 1.0 } else { 1.15 };
        (curve.report(n_rows, Duration::from_secs_f64(change * paired(n_rows)))).unwrap();
        last = n_rows;
    }
    for n_rows in [4, 16] {
        let ratio = curve.relative_cost(n_rows).unwrap() / paired(n_rows);
        assert!((1.0..1.2).contains(&ratio), "{n_rows} rows: {ratio}");
    }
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
