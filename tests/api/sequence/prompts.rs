//! A prompt's logprobs, ahead of the output's.

use logitkit::Row;

use super::{chosen_logprobs, greedy, step};
use crate::support::{R, R_LOGPROBS, assert_invalid, assert_near};

const ABCD: &[&str] = &["a", "b", "c", "d"];

#[test]
fn a_prompt_is_scored_in_batches_without_its_padding() {
    let mut sequence = greedy(ABCD, |p| p.sampler.top_logprobs = 1);
    let row = Row::from(&[2.0, 1.0, 0.0, -1.0, 9.0]);
    sequence.add_prompt(&[3, 2, 1]).unwrap();
    sequence.record_prompt(&row, None).unwrap();
    assert_invalid(
        sequence.step(&[], &row, &[]),
        "only 2 of the prompt's 3 tokens are scored",
    );
    sequence.record_prompt(&&[row; 2][..], None).unwrap();
    assert_eq!(step(&mut sequence, &[], &[R]).first_position, 3);
    let logprobs = chosen_logprobs(&sequence);
    assert!(logprobs[0].is_nan());
    assert_near(
        &logprobs[1..],
        &[R_LOGPROBS[2], R_LOGPROBS[1], R_LOGPROBS[0]],
    );
    assert_eq!(sequence.logprobs().unwrap().get(1).unwrap().ids, [0, 2]);
    assert_invalid(sequence.record_prompt(&row, None), "the output has begun");
    assert_invalid(sequence.add_prompt(&[0]), "the output has begun");

    sequence.rewind(2).unwrap();
    assert_eq!(sequence.logprobs().unwrap().arrays().tokens, [3, 2]);
}

#[test]
fn a_prompt_can_be_scored_when_no_output_is_wanted() {
    let mut sequence = greedy(ABCD, |p| p.sampler.max_tokens = Some(0));
    sequence.add_prompt(&[0, 1]).unwrap();
    sequence.record_prompt(&Row::from(&R), None).unwrap();
    assert_near(&chosen_logprobs(&sequence)[1..], &[R_LOGPROBS[1]]);

    let mut silent = greedy(ABCD, |p| p.logprobs = None);
    assert_invalid(
        silent.record_prompt(&Row::from(&R), None),
        "logprobs are off",
    );
}
