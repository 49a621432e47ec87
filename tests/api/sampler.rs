//! The sampler's calls and state, with the faults that other servers have had.

use logitkit::half::f16;
use logitkit::{
    Candidate, ErrorKind, Logprobs, Mirostat, Pool, Preset, Query, Row, SampleJob, Sampler,
    SamplerParams, Scale, Schedule, sample_batch,
};

use crate::support::rows::{Kind, MASKED, make_row};
use crate::support::sampling::{kept, sampler};
use crate::support::{R, R_LOGPROBS, assert_fails, assert_invalid, assert_near};

const REVERSED: [f32; 4] = [-1.0, 0.0, 1.0, 2.0];

/// One step's token, and the ids and values that it recorded.
fn step(
    row: &[f32],
    scale: Scale,
    set: impl FnOnce(&mut SamplerParams),
) -> (i32, Vec<i32>, Vec<f32>) {
    let mut logprobs = Logprobs::with_scale(scale).unwrap();
    let token = sampler(row.len(), set)
        .sample(row, None, Some(&mut logprobs))
        .unwrap();
    (
        token,
        logprobs.arrays().ids.to_vec(),
        logprobs.arrays().logprobs.to_vec(),
    )
}

fn run(sampler: &mut Sampler, row: &[f32], n_tokens: usize) -> Vec<i32> {
    (0..n_tokens)
        .map(|_| sampler.sample(row, None, None).unwrap())
        .collect()
}

#[test]
fn a_biased_token_keeps_its_raw_logprob_and_rank() {
    let mut logprobs = Logprobs::new();
    let mut sampler = sampler(4, |p| {
        (p.temperature, p.top_logprobs) = (0.0, 2);
        p.bias.add(3, 100.0).unwrap();
    });
    assert_eq!(sampler.sample(&R, None, Some(&mut logprobs)), Ok(3));
    assert_eq!(
        (logprobs.arrays().ids, logprobs.arrays().ranks),
        (&[0, 1, 3][..], &[1, 2, 4][..])
    );
    assert_near(logprobs.arrays().logprobs, &[-0.4402, -1.4402, -3.4402]);
}

#[test]
fn banning_a_dominant_token_cancels_nothing() {
    let (_, ids, values) = step(&[100.0, 0.0, -1.0], Scale::Logprob, |p| {
        (p.top_logprobs, p.processed_logprobs) = (3, true);
        p.bias.ban(0).unwrap();
    });
    assert_eq!(ids, [1, 2]);
    assert_near(&values, &[-0.3133, -1.3133]);
}

#[test]
fn greedy_still_takes_the_softmax_and_lists_its_token_once() {
    for processed in [false, true] {
        let (token, ids, values) = step(&REVERSED, Scale::Logprob, |p| {
            (p.temperature, p.top_k, p.top_logprobs, p.processed_logprobs) = (0.0, 1, 2, processed);
        });
        assert_eq!((token, ids), (3, vec![3, 2]));
        assert_near(&values, &R_LOGPROBS[..2]);
    }
}

#[test]
fn the_four_modes_do_not_mix() {
    let values = |scale, temperature, processed| {
        let set = |p: &mut SamplerParams| {
            (p.temperature, p.top_p, p.top_logprobs, p.processed_logprobs) =
                (temperature, 0.7, 4, processed);
        };
        step(&R, scale, set).2
    };
    assert_near(&values(Scale::Logprob, 1.0, false), &R_LOGPROBS);
    let probabilities: Vec<_> = values(Scale::Logprob, 1.0, true)
        .iter()
        .map(|x| x.exp())
        .collect();
    assert_near(&probabilities, &[0.7311, 0.2689]);
    assert_eq!(values(Scale::Logit, 2.0, false), R);
    assert_eq!(values(Scale::Logit, 2.0, true), [1.0, 0.5]);
}

#[test]
fn requested_ids_are_recorded_unless_they_were_removed() {
    let ids = |top_k, processed| {
        let set = |p: &mut SamplerParams| {
            (p.top_k, p.logprob_ids, p.processed_logprobs) = (top_k, vec![3, 1, 0], processed);
        };
        step(&[20.0, 1.0, 0.0, -1.0], Scale::Logprob, set).1
    };
    assert_eq!(
        [ids(2, false), ids(0, true), ids(2, true)],
        [&[3, 1, 0][..], &[3, 1, 0], &[1, 0]]
    );
}

#[test]
fn raw_logprobs_are_those_of_the_row_alone() {
    let row = make_row(Kind::Natural, 9000, 4);
    let (token, ids, values) = step(&row, Scale::Logprob, |p| {
        (p.temperature, p.top_logprobs) = (3.0, 5)
    });
    let mut alone = Logprobs::new();
    alone
        .record(&Row::from(&row), &[token], &Query::top(5), None)
        .unwrap();
    assert_eq!(
        (alone.arrays().ids, alone.arrays().logprobs),
        (&ids[..], &values[..])
    );
}

#[test]
fn no_token_left_is_an_error() {
    let mut sampler = sampler(4, |p| {
        p.whitelist = Some(vec![3]);
        p.bad_words.add_tokens(&[3]).unwrap();
    });
    assert_fails(
        sampler.sample(&R, None, None),
        ErrorKind::AllMasked,
        "no token is left",
    );
}

#[test]
fn tiny_temperatures_stay_finite() {
    for temperature in [1e-5, 1e-38, 1e-45] {
        for scale in [Scale::Logprob, Scale::Logit] {
            let set = |p: &mut SamplerParams| {
                (p.temperature, p.top_logprobs, p.processed_logprobs) = (temperature, 4, true)
            };
            let (token, _, values) = step(&R, scale, set);
            assert!(
                token == 0 && values.len() == 4 && values.iter().all(|x| x.is_finite()),
                "{values:?}"
            );
        }
    }
}

#[test]
fn tiny_temperatures_keep_the_order_of_processed_logits() {
    for shift in [1.0, 1e6, -1e6] {
        let mut row = [10.0, 20.0, 15.0, -1.0].map(|logit: f32| logit + shift);
        sampler(4, |p| p.temperature = 1e-45)
            .apply(&mut row, None)
            .unwrap();
        assert!(
            row[1] > row[2] && row[2] > row[0] && row[0] > row[3],
            "{row:?}"
        );
    }
}

#[test]
fn an_adaptive_temperature_next_to_zero_stays_finite() {
    let (_, _, values) = step(&[18.0, 0.0, 0.0, 0.0], Scale::Logprob, |p| {
        (p.schedule, p.temperature, p.temperature_exponent) = (Schedule::Adaptive, 0.5, 50.0);
        p.processed_logprobs = true;
    });
    assert_eq!(values, [0.0]);
}

#[test]
fn an_empty_nucleus_keeps_the_best_token() {
    for top_p in [0.0, 1e-8] {
        assert_eq!(
            kept(&sampler(4, |p| p.top_p = top_p), &REVERSED),
            (vec![3], vec![0.0])
        );
    }
}

#[test]
fn boundaries_fall_where_the_rules_say() {
    let ids = |set: fn(&mut SamplerParams)| kept(&sampler(4, set), &[1.0; 4]).0;
    assert_eq!(ids(|p| p.top_k = 3), [0, 1, 2]);
    assert_eq!(ids(|p| p.top_p = 0.5), [0, 1]);
    assert_eq!(ids(|p| p.typical_p = 0.5), [0, 1, 2]);
    assert_eq!(ids(|p| p.min_p = 1.0), [0, 1, 2, 3]);
    assert_eq!(
        ids(|p| (p.xtc_probability, p.xtc_threshold) = (1.0, 0.25)),
        [3]
    );
}

#[test]
fn mirostat_learns_only_from_accepted_tokens() {
    let mut sampler = sampler(4, |p| p.mirostat = Mirostat::V2);
    let mut mus = vec![sampler.mirostat_mu()];
    run(&mut sampler, &[0.0; 4], 1);
    mus.push(sampler.mirostat_mu());
    let peeked = [(); 2].map(|()| sampler.peek(&[0.0; 4], None, None).unwrap());
    assert_eq!((peeked[0], sampler.mirostat_mu()), (peeked[1], mus[1]));
    sampler
        .accept(peeked[0].id, Some(peeked[0].logprob))
        .unwrap();
    sampler.accept(0, None).unwrap();
    mus.push(sampler.mirostat_mu());
    sampler.reset();
    mus.push(sampler.mirostat_mu());
    assert_near(
        &mus.iter().map(|&mu| mu as f32).collect::<Vec<_>>(),
        &[10.0, 10.3, 10.6, 10.0],
    );
}

#[test]
fn padding_is_never_sampled_or_listed() {
    let (mut sampler, mut logprobs) = (sampler(4, |p| p.top_logprobs = 9), Logprobs::new());
    for _ in 0..20 {
        sampler
            .sample(&[2.0, 1.0, 0.0, -1.0, 9.0], None, Some(&mut logprobs))
            .unwrap();
    }
    assert!(!logprobs.arrays().ids.contains(&4));
    assert_near(logprobs.get(0).unwrap().logprobs, &R_LOGPROBS);
}

#[test]
fn each_step_sees_the_ones_before_it() {
    let mut penalised = sampler(2, |p| (p.temperature, p.frequency_penalty) = (0.0, 1.0));
    assert_eq!(run(&mut penalised, &[2.0, 1.5], 2), [0, 1]);

    let mut masked = sampler(4, |_| ());
    assert_eq!(
        [0b10, 0b100].map(|mask| masked.sample(&R, Some(&[mask]), None)),
        [Ok(1), Ok(2)]
    );

    let mut censored = sampler(4, |p| {
        p.temperature = 0.0;
        p.bad_words.add_tokens(&[0, 0]).unwrap();
    });
    // A bad word is not completed from the prompt.
    censored.add_prompt(&[0]).unwrap();
    assert_eq!(run(&mut censored, &R, 4), [0, 1, 0, 1]);
}

#[test]
fn every_kind_of_row_gives_the_same_tokens() {
    let halves: Vec<_> = make_row(Kind::MostlyMasked, 3000, 1)
        .iter()
        .map(|&x| f16::from_f32(x))
        .collect();
    let floats: Vec<_> = halves.iter().map(|x| x.to_f32()).collect();
    let all: Vec<_> = floats
        .iter()
        .zip(0..)
        .map(|(&logit, id)| Candidate { id, logit, p: 0.0 })
        .collect();
    let some: Vec<_> = all
        .iter()
        .rev()
        .filter(|token| token.logit > MASKED)
        .copied()
        .collect();
    let tokens = [
        Row::from(&floats),
        Row::from(&halves),
        Row::from(&all),
        Row::from(&some),
    ]
    .map(|row| {
        let mut sampler = sampler(3000, |p| (p.top_p, p.repetition_penalty) = (0.9, 1.5));
        [(); 20].map(|()| sampler.sample(row, None, None).unwrap())
    });
    assert_eq!(tokens, [tokens[0]; 4]);
}

#[test]
fn a_draw_depends_on_the_seed_the_choice_and_the_position_alone() {
    let row = [0.0; 1000];
    let mut original = sampler(1000, |_| ());
    let tokens = run(&mut original, &row, 8);
    original.reset();
    original.add_prompt(&[5, 6]).unwrap();
    original.accept(0, None).unwrap();
    let mut copy = original.clone();
    assert_eq!(run(&mut original, &row, 7), tokens[1..]);
    assert_eq!(run(&mut copy, &row, 7), tokens[1..]);

    assert_ne!(
        run(&mut sampler(1000, |p| p.seed = Some(2)), &row, 8),
        tokens
    );
    let other_choice = run(&mut sampler(1000, |p| p.choice_index = 1), &row, 8);
    assert_ne!(other_choice, tokens);
    copy.reset();
    copy.reseed(Some(1), 1);
    assert_eq!(run(&mut copy, &row, 8), other_choice);
}

#[test]
fn without_a_seed_each_sequence_picks_one_that_can_be_replayed() {
    let mut unseeded = sampler(1000, |p| p.seed = None);
    let (seed, tokens) = (unseeded.seed(), run(&mut unseeded, &[0.0; 1000], 8));
    assert_eq!(
        run(&mut sampler(1000, |p| p.seed = Some(seed)), &[0.0; 1000], 8),
        tokens
    );
    unseeded.reset();
    assert_ne!(unseeded.seed(), seed);
}

#[test]
fn apply_leaves_the_processed_logits() {
    let mut row = [2.0, 1.0, 0.0, -1.0, 9.0];
    let sampler = sampler(4, |p| {
        (p.temperature, p.top_k) = (0.5, 2);
        p.bias.add(3, 4.0).unwrap();
    });
    sampler.apply(&mut row, Some(&[0b1110])).unwrap();
    assert_eq!(row, [MASKED, 2.0, MASKED, 6.0, MASKED]);
}

#[test]
fn a_prompt_that_is_only_scored_may_fill_the_context() {
    let mut sampler = sampler(4, |p| (p.context_length, p.max_tokens) = (Some(5), Some(0)));
    assert_invalid(sampler.add_prompt(&[0; 6]), "6 tokens leaves no room");
    sampler.add_prompt(&[0; 5]).unwrap();
    assert_eq!(sampler.finish(), Some(logitkit::Finish::MaxTokens));
}

#[test]
fn a_failed_call_names_its_cause_and_changes_nothing() {
    let mut sampler = sampler(4, |p| {
        (p.mirostat, p.context_length, p.top_logprobs) = (Mirostat::V1, Some(5), 2);
        p.bias.ban(1).unwrap();
    });
    assert_invalid(
        sampler.add_prompt(&[0, 4]),
        "prompt[1]: token id 4 is outside [0, 4)",
    );
    assert_invalid(
        sampler.add_prompt(&[0; 5]),
        "5 tokens leaves no room in a context_length of 5",
    );
    let mut logprobs = Logprobs::new();
    sampler.sample(&R, None, Some(&mut logprobs)).unwrap();
    let before = (
        sampler.tokens().to_vec(),
        sampler.mirostat_mu(),
        logprobs.stats(),
    );

    for records in [false, true] {
        let mut sample =
            |row: Row, mask| sampler.sample(row, mask, records.then_some(&mut logprobs));
        assert_invalid(
            sample(Row::from(&R[..3]), None),
            "the row has 3 logits, but the vocabulary has 4",
        );
        assert_invalid(
            sample(Row::from(&R), Some(&[])),
            "the mask has 0 words, but 4 tokens need 1",
        );
        assert_fails(
            sample(Row::from(&R), Some(&[0b10])),
            ErrorKind::AllMasked,
            "no token is left",
        );
        // A fault counts also where a ban or a mask covers it.
        for mask in [None, Some(&[0b1][..])] {
            let row = &[0.0, f32::INFINITY, 0.0, 0.0];
            assert_fails(
                sample(row.into(), mask),
                ErrorKind::InvalidLogits,
                "index 1 is +inf",
            );
        }
        let twice = &[Candidate {
            id: 2,
            logit: 0.0,
            p: 0.0,
        }; 2];
        assert_invalid(sample(twice.into(), None), "token id 2 is in the row twice");
    }
    assert_invalid(sampler.accept(-1, None), "token id -1");
    assert_invalid(sampler.accept(0, Some(f32::NAN)), "logprob is NaN");
    assert_invalid(sampler.add_prompt(&[0]), "the output has begun");
    assert_eq!(
        (
            sampler.tokens().to_vec(),
            sampler.mirostat_mu(),
            logprobs.stats()
        ),
        before
    );
}

#[test]
fn a_batch_equals_its_steps_one_by_one() {
    let row = make_row(Kind::Natural, 3000, 1);
    let presets = [
        Preset::Basic,
        Preset::Adaptive,
        Preset::Vllm,
        Preset::LlamaCpp,
    ];
    let alone = presets.map(|preset| sampler(3000, |p| *p = p.clone().with(preset)));
    for pool in [None, Some(&Pool::new(2).unwrap())] {
        let (mut samplers, mut logprobs) = (alone.clone(), Logprobs::new());
        let mut jobs: Vec<_> = samplers
            .iter_mut()
            .map(|sampler| SampleJob::new(sampler, &row))
            .collect();
        jobs[0].logprobs = Some(&mut logprobs);
        jobs[1].mask = Some(&[0; 94]);
        sample_batch(&mut jobs, pool);
        for (job, alone) in jobs.iter().zip(&alone) {
            assert_eq!(job.result, Some(alone.clone().sample(&row, job.mask, None)));
        }
        assert_eq!(samplers.map(|sampler| sampler.output().len()), [1, 0, 1, 1]);
        assert_eq!(logprobs.len(), 1);
    }
}
