//! The sampler at every level against the f64 reference: what it keeps, draws and records.

use std::collections::BTreeMap;

use logitkit::{
    ErrorKind, Logprobs, MEDIA_TOKEN, Mirostat, Preset, Sampler, SamplerParams, Schedule,
    SimdLevel, Stage,
};
use rand::prelude::*;

use crate::each_level;
use crate::identity::Digest;
use crate::support::random_params::{random_edits, random_filters, random_host_settings};
use crate::support::reference::{Reference, assert_logprob, log_softmax, tolerance};
use crate::support::reference_sampler::{ReferenceStep, span_of_draw};
use crate::support::rows::{KINDS, Kind, make_row};
use crate::support::sampling::{params, plain_vocab};
use crate::support::{assert_fails, real_or_skip, seeded};

/// Takes one step from `row`, and checks all of it. False if no token was left.
pub fn check_step(
    sampler: &mut Sampler,
    params: &SamplerParams,
    row: &[f32],
    mask: Option<&[u32]>,
) -> bool {
    check_later_step(
        sampler,
        params,
        row,
        mask,
        &mut params.adaptive_target.into(),
    )
}

/// The same, with adaptive-p's state, which it moves on.
fn check_later_step(
    sampler: &mut Sampler,
    params: &SamplerParams,
    row: &[f32],
    mask: Option<&[u32]>,
    mean_chance: &mut f64,
) -> bool {
    let mean_before = *mean_chance;
    let before = sampler.clone();
    let (prompt, output) = before
        .tokens()
        .split_at(before.tokens().len() - before.output().len());
    let reference = |slack| ReferenceStep {
        params,
        prompt,
        output,
        mask,
        mu: before.mirostat_mu(),
        mean_chance: mean_before,
        slack,
    };
    let exact = reference(0.0).distribution(row);
    let mut kept = Vec::new();
    let peeked = sampler.peek(row, mask, Some(&mut kept));
    if exact.is_empty() {
        assert_fails(peeked, ErrorKind::AllMasked, "masked");
        return false;
    }
    let (peeked, kept) = (
        peeked.unwrap(),
        kept.iter().map(|token| (token.id as usize, token.logprob)),
    );
    let kept: BTreeMap<usize, f32> = kept.collect();

    // A greedy step could draw one token only, but its logprobs cover all.
    let is_greedy = reference(0.0).is_greedy();
    let n_drawable = if is_greedy { 1 } else { usize::MAX };
    let is_ours = |expected: &Vec<(usize, f64)>| {
        let expected = &expected[..expected.len().min(n_drawable)];
        expected.len() == kept.len() && expected.iter().all(|token| kept.contains_key(&token.0))
    };
    // Many tokens can lie within 1e-5 of a boundary, so the search for ours is a bisection.
    let mut slacks = (-1e-5, 1e-5);
    let nearby = (0..30).map(|_| {
        let slack = (slacks.0 + slacks.1) / 2.0;
        let expected = reference(slack).distribution(row);
        *(if expected.len() < kept.len() {
            &mut slacks.0
        } else {
            &mut slacks.1
        }) = slack;
        (slack, expected)
    });
    let n_exact = exact.len();
    let expected = std::iter::once((0.0, exact))
        .chain(nearby)
        .find(|found| is_ours(&found.1));
    let (slack, expected) =
        expected.unwrap_or_else(|| panic!("kept {}, not {n_exact}: {params:?}", kept.len()));

    // A penalised logit, or an adaptive temperature, is itself rounded.
    let has_adaptive_p = reference(0.0).has_adaptive_p();
    let is_rounded =
        has_adaptive_p || !before.tokens().is_empty() || params.schedule == Schedule::Adaptive;
    let looseness = if is_rounded { 10.0 } else { 1.0 };
    let exact: BTreeMap<usize, f64> = expected.iter().copied().collect();
    let check_value = |id: usize, found: f32| {
        // A temperature in proportion to an entropy of nearly 0 has few correct digits.
        if params.schedule == Schedule::Adaptive && exact[&id] < -1000.0 {
            return assert!(found < -500.0);
        }
        let error = (f64::from(found) - exact[&id]).abs();
        assert!(
            error <= looseness * tolerance(exact[&id]),
            "{id}: {found}, not {}: {params:?}",
            exact[&id]
        );
    };
    kept.iter()
        .for_each(|(&id, &logprob)| check_value(id, logprob));
    if is_greedy {
        assert_eq!(peeked.id as usize, expected[0].0);
    } else if has_adaptive_p {
        // It leaves the unlikely tokens equal but for rounding, so `api` tests the draw.
        let untransformed = reference(slack).after_stages(row);
        let drawn = untransformed
            .iter()
            .find(|token| token.0 == peeked.id as usize);
        *mean_chance +=
            (1.0 - f64::from(params.adaptive_decay)) * (drawn.unwrap().1.exp() - mean_before);
    } else {
        let (uniform, (start, end)) = (
            reference(0.0).uniform(0, 0, row.len()),
            span_of_draw(&expected, peeked.id as usize),
        );
        assert!(
            start - 1e-5 <= uniform && uniform <= end + 1e-5,
            "{uniform} is not in {start}..{end}"
        );
    }

    let mut logprobs = Logprobs::new();
    assert_eq!(
        sampler.sample(row, mask, Some(&mut logprobs)),
        Ok(peeked.id)
    );
    let position = logprobs.get(0).unwrap();
    let chosen = position.chosen().unwrap();
    let listed: Vec<_> = position.listed().map(|entry| entry.id as usize).collect();
    if params.processed_logprobs && has_adaptive_p {
        assert_eq!(listed.len(), expected.len().min(params.top_logprobs));
        for (entry, best) in position.listed().zip(&expected) {
            check_value(entry.id as usize, entry.logprob);
            check_value(best.0, entry.logprob);
        }
        assert_eq!(chosen.logprob, peeked.logprob);
    } else if params.processed_logprobs {
        let best = expected.iter().map(|token| token.0);
        assert_eq!(
            listed,
            best.clone().take(params.top_logprobs).collect::<Vec<_>>()
        );
        assert_eq!(
            best.clone().position(|id| id == chosen.id as usize),
            Some(chosen.rank as usize - 1)
        );
        position
            .listed()
            .for_each(|entry| check_value(entry.id as usize, entry.logprob));
        assert_eq!(chosen.logprob, peeked.logprob);
    } else {
        let raw = Reference::new(row);
        assert_eq!(
            (listed, chosen.rank as usize),
            (raw.top(params.top_logprobs), raw.rank(chosen.id as usize))
        );
        assert_logprob(chosen.logprob, raw.logprobs[chosen.id as usize]);
    }
    true
}

fn random_case(
    seed: u64,
    n_steps: usize,
    more_settings: fn(&mut SamplerParams, &mut SmallRng),
    mut step: impl FnMut(&mut Sampler, &SamplerParams, &[f32], Option<&[u32]>) -> bool,
) {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let n_vocab = *[3, 60, 130, 700, 2500].choose(rng).unwrap();
    let row = make_row(*KINDS[..8].choose(rng).unwrap(), n_vocab, seed);
    let likely: Vec<i32> = Reference::new(&row)
        .order
        .iter()
        .take(5)
        .map(|&id| id as i32)
        .collect();
    let mut params = params(|params| params.seed = Some(seed));
    (
        params.choice_index,
        params.top_logprobs,
        params.processed_logprobs,
    ) = (rng.random_range(0..2), 4, rng.random());
    random_filters(&mut params, rng);
    random_edits(&mut params, &likely, n_vocab, rng);
    more_settings(&mut params, rng);
    let mut sampler = Sampler::new(&plain_vocab(n_vocab), params.clone()).unwrap();
    let vocabulary = [&likely[..3], &[MEDIA_TOKEN]].concat();
    let prompt: Vec<i32> = (0..rng.random_range(0..25))
        .map(|_| *vocabulary.choose(rng).unwrap())
        .collect();
    sampler.add_prompt(&prompt).unwrap();
    for _ in 0..n_steps {
        let mask: Option<Vec<u32>> = rng
            .random_ratio(1, 5)
            .then(|| (0..n_vocab.div_ceil(32)).map(|_| rng.random()).collect());
        if !step(&mut sampler, &params, &row, mask.as_deref()) {
            return;
        }
    }
}

proptest::proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_settings(seed: u64) {
        each_level(|_| random_case(seed, 4, |_, _| (), check_step));
    }

    #[test]
    fn any_settings_of_the_hosts(seed: u64) {
        each_level(|_| {
            let mut mean_chance = None;
            random_case(seed, 4, random_host_settings, |sampler, params, row, mask| {
                let mean_chance = mean_chance.get_or_insert(params.adaptive_target.into());
                check_later_step(sampler, params, row, mask, mean_chance)
            });
        });
    }
}

type Setting = fn(&mut SamplerParams);

/// Settings that between them take every path through a row of real size.
const WIDE_SETTINGS: [Setting; 16] = [
    |_| (),
    |p| p.temperature = 2.0,
    |p| p.top_p = 0.95,
    |p| (p.temperature, p.top_p) = (2.0, 0.99),
    |p| (p.temperature, p.min_p, p.top_p) = (3.0, 1e-3, 0.9),
    |p| (p.order, p.temperature, p.min_p, p.top_k) = (vec![Stage::MinP], 4.0, 1e-9, 30_000),
    |p| (p.typical_p, p.top_n_sigma) = (0.9, 5.0),
    |p| (p.xtc_probability, p.xtc_threshold) = (1.0, 0.02),
    |p| (p.mirostat, p.mirostat_tau) = (Mirostat::V2, 14.0),
    |p| (p.mirostat, p.mirostat_tau) = (Mirostat::V1, 9.0),
    |p| *p = p.clone().with(Preset::LlamaCpp).with(Preset::Basic),
    |p| *p = p.clone().with(Preset::Adaptive),
    |p| p.tail_free_z = 0.95,
    |p| (p.min_p, p.top_p, p.min_keep) = (0.9, 0.1, 3000),
    |p| p.adaptive_target = 0.3,
    |p| (p.temperature, p.top_p, p.order) = (1.5, 0.9, [Stage::TopP, Stage::Temperature].repeat(2)),
];

fn check_wide_rows(rows: &[Vec<f32>], stride: usize) {
    let vocab = plain_vocab(rows[0].len());
    each_level(|_| {
        for (i, set) in WIDE_SETTINGS.iter().enumerate() {
            for (row, seed) in rows.iter().zip(0..).skip(i % stride).step_by(stride) {
                let mut params = params(set);
                (params.seed, params.top_logprobs, params.processed_logprobs) =
                    (Some(seed), 20, true);
                let mut sampler = Sampler::new(&vocab, params.clone()).unwrap();
                assert!(check_step(&mut sampler, &params, row, None));
            }
        }
    });
}

#[test]
fn rows_of_a_real_size() {
    check_wide_rows(
        &[Kind::Natural, Kind::Flat].map(|kind| make_row(kind, 90_000, 2)),
        1,
    );
}

#[test]
fn real_rows() {
    let Some(real) = real_or_skip() else { return };
    check_wide_rows(&real.rows, 12);
    check_wide_rows(&real.resized(151_936), 34);
}

/// The pass spends its error budget on the raw row, whose mass may be mostly in the edited token.
#[test]
fn editing_a_dominant_token_keeps_the_accuracy() {
    let vocab = plain_vocab(20_000);
    each_level(|_| {
        for (step, amount) in (0..40).flat_map(|step| [-2.9, -8.0, 25.0, 50.0].map(|x| (step, x))) {
            let mut row = vec![-9.0 - step as f32 * 0.37; 20_000];
            (row[3], row[700]) = (0.0, -2.95);
            let mut params = params(|p| _ = p.bias.add(3, amount).unwrap());
            params.processed_logprobs = step % 2 == 0;
            let mut sampler = Sampler::new(&vocab, params.clone()).unwrap();
            let found = sampler.peek(&row, None, None).unwrap();
            assert_eq!(
                sampler.sample(&row, None, Some(&mut Logprobs::new())),
                Ok(found.id)
            );
            row[3] = amount;
            let logits: Vec<f64> = row.iter().map(|&logit| logit.into()).collect();
            assert_logprob(found.logprob, log_softmax(&logits)[found.id as usize]);
        }
    });
}

#[test]
fn extreme_rows_and_settings_give_finite_results() {
    let vocab = plain_vocab(3000);
    each_level(|_| {
        for (set, kind) in WIDE_SETTINGS
            .iter()
            .flat_map(|set| KINDS.map(|kind| (set, kind)))
        {
            let row = make_row(kind, 3000, 5);
            for temperature in [1e-45, 1e-38, 1e-5, 1e6] {
                let mut params = params(set);
                (params.temperature, params.repetition_penalty) = (temperature, 1e-6);
                (params.top_logprobs, params.processed_logprobs) = (3000, true);
                let (mut sampler, mut logprobs) =
                    (Sampler::new(&vocab, params).unwrap(), Logprobs::new());
                for _ in 0..2 {
                    let token = sampler.sample(&row, None, Some(&mut logprobs)).unwrap();
                    assert!(row[token as usize].is_finite() && sampler.mirostat_mu().is_finite());
                }
                assert!(
                    logprobs
                        .arrays()
                        .logprobs
                        .iter()
                        .all(|x| x.is_finite() && *x <= 0.0)
                );
            }
        }
    });
}

/// As in `identity`.
const SHARED_DIGEST: u64 = 11_916_783_586_247_587_079;

#[test]
fn vector_levels_draw_the_same_tokens() {
    each_level(|level| {
        let mut digest = Digest::new();
        for seed in 0..150 {
            random_case(
                seed,
                6,
                |_, _| (),
                |sampler, _, row, mask| {
                    let mut logprobs = Logprobs::new();
                    let token = sampler.sample(row, mask, Some(&mut logprobs));
                    digest.add(*token.as_ref().unwrap_or(&-1) as u32);
                    logprobs
                        .arrays()
                        .logprobs
                        .iter()
                        .for_each(|value| digest.add(value.to_bits()));
                    token.is_ok()
                },
            );
        }
        assert!(
            level == SimdLevel::Portable || digest.0 == SHARED_DIGEST,
            "{} at {level}",
            digest.0
        );
    });
}
