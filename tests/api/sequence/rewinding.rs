//! Rewinds, context shifts, clones and resets.

use logitkit::{DraftParams, DraftStrategy, Finish, OutputKind};
use rand::prelude::*;

use super::world::{Outcome, World};
use super::{greedy, step};
use crate::support::{R, assert_invalid, seeded};

proptest::proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_rewind_restores_the_state_at_that_length(seed: u64) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let world = World::new(rng);
        let (mut sequence, mut earlier) = (world.start(), Vec::new());
        while sequence.finish().is_none() {
            earlier.push(Outcome::of(&sequence));
            world.step(&mut sequence, &[]);
        }
        let whole = Outcome::of(&sequence);
        for _ in 0..3 {
            let n_output = rng.random_range(0..earlier.len());
            sequence.rewind(world.prompt.len() + n_output).unwrap();
            assert_eq!(Outcome::of(&sequence), earlier[n_output]);
            sequence = sequence.clone();
            assert_eq!(world.finish(&mut sequence), whole);
        }
        let n_kept = rng.random_range(0..=world.prompt.len());
        sequence.rewind(n_kept).unwrap();
        sequence.add_prompt(&world.prompt[n_kept..]).unwrap();
        assert_eq!(world.finish(&mut sequence), whole);
        sequence.reset();
        sequence.add_prompt(&world.prompt).unwrap();
        assert_eq!(world.finish(&mut sequence), whole);
    }

    #[test]
    fn lengths_count_the_context_that_shifts_have_left(seed: u64) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let mut sequence = greedy(&["x"; 4], |_| ());
        // For each token of the context, how long the output was with it.
        let mut context: Vec<usize> = Vec::new();
        for _ in 0..60 {
            let start = rng.random_range(0..=context.len());
            let end = rng.random_range(start..=context.len().min(start + 4));
            match rng.random_range(0..10) {
                0 => {
                    sequence.rewind(end).unwrap();
                    context.truncate(end);
                    assert_eq!(sequence.sampler().output().len(), *context.last().unwrap_or(&0));
                }
                1..3 => {
                    sequence.remove(start..end).unwrap();
                    context.drain(start..end);
                }
                _ => {
                    assert_eq!(step(&mut sequence, &[], &[R]).n_context, context.len() + 1);
                    context.push(sequence.sampler().output().len());
                }
            }
            assert_eq!((sequence.len(), sequence.drafter().len()), (context.len(), context.len()));
            assert_eq!(sequence.logprobs().unwrap().len(), sequence.sampler().text().len());
        }
    }
}

#[test]
fn a_shift_makes_room_and_hides_its_tokens_from_drafts_alone() {
    let mut sequence = greedy(&["a", "b", "c", "d"], |p| {
        p.draft = Some(DraftParams::preset(DraftStrategy::Lookup));
        (p.sampler.context_length, p.sampler.repetition_penalty) = (Some(6), 10.0);
    });
    sequence.add_prompt(&[2, 0, 3, 2]).unwrap();
    assert_eq!(sequence.draft(1).unwrap().tokens, [0]);
    sequence.remove(1..2).unwrap();
    assert_eq!(sequence.draft(1).unwrap().tokens, [3]);
    let ended = step(&mut sequence, &[1, 0, 0], &[R; 4]);
    assert_eq!(
        (ended.text, ended.finish),
        ("baa", Some(Finish::ContextLength))
    );
    assert_invalid(
        sequence.remove(3..7),
        "[3, 7) is not a range of the 6 tokens",
    );
    assert_invalid(sequence.rewind(7), "there are 6 tokens");
}

#[test]
fn deltas_go_on_from_the_text_that_a_rewind_leaves() {
    let mut sequence = greedy(&["a", "b", "c", "d"], |p| {
        p.sampler.output_kind = OutputKind::Delta
    });
    assert_eq!(step(&mut sequence, &[0, 0], &[R; 3]).text, "aaa");
    sequence.rewind(1).unwrap();
    assert_eq!(sequence.commit(2, None, None).unwrap().text, "c");
    assert_eq!(sequence.sampler().text(), "ac");
}
