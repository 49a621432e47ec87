//! Small steps with known results: the faults that servers have had.

use logitkit::ndarray::{Array2, s};
use logitkit::{
    DraftMemory, DraftParams, DraftStrategy, ErrorKind, Finish, MIN_MEMORY_BYTES, Mirostat, Row,
    Sequence, SequenceParams,
};

use super::{chosen_logprobs, favouring, greedy, step, vocab_of};
use crate::memory::bytes_allocated;
use crate::support::{R, assert_fails, assert_invalid, assert_near};

const ABCD: &[&str] = &["a", "b", "c", "d"];

#[test]
fn accepted_tokens_have_true_logprobs() {
    let mut sequence = greedy(ABCD, |_| ());
    let step = step(&mut sequence, &[0, 0], &[R; 3]);
    assert_eq!(
        (step.tokens, step.n_accepted, step.n_context),
        (&[0; 3][..], 2, 3)
    );
    assert_near(&chosen_logprobs(&sequence), &[-0.4402; 3]);
}

#[test]
fn limits_hold_within_a_draft() {
    let rows = [0, 1, 2, 0].map(favouring::<3>);
    let mut sequence = greedy(&["a", "<eos>", "b"], |_| ());
    let ended = step(&mut sequence, &[0, 1, 2], &rows);
    assert_eq!(
        (ended.text, ended.tokens, ended.finish),
        ("a", &[0, 1][..], Some(Finish::Eos))
    );

    let mut sequence = greedy(&["a", "b", "c"], |p| p.sampler.max_tokens = Some(2));
    let ended = step(&mut sequence, &[0, 1, 2], &rows);
    assert_eq!((ended.text, ended.finish), ("ab", Some(Finish::MaxTokens)));
    assert_fails(
        sequence.step(&[], &Row::from(&rows[0]), &[]),
        ErrorKind::Finished,
        "MaxTokens",
    );
}

#[test]
fn tokens_after_a_stop_string_are_in_neither_logprobs_nor_usage() {
    let mut sequence = greedy(&["a", "X", "b"], |p| {
        p.sampler.stop_strings = vec!["X".into()]
    });
    assert_eq!(
        step(&mut sequence, &[0, 1, 2], &[0, 1, 2, 0].map(favouring::<3>)).text,
        "a"
    );
    assert_eq!(sequence.logprobs().unwrap().arrays().tokens, [0, 1]);
    assert_eq!(sequence.sampler().output(), [0, 1]);
}

#[test]
fn penalties_count_the_drafts_tokens() {
    let mut sequence = greedy(&["a", "b"], |p| p.sampler.frequency_penalty = 1.0);
    assert_eq!(
        step(&mut sequence, &[0, 0], &[[2.0, 1.5]; 3]).tokens,
        [0, 1]
    );
}

#[test]
fn a_bad_word_does_not_slip_through_a_draft() {
    let mut sequence = greedy(&["x"; 7], |p| {
        _ = p.sampler.bad_words.add_tokens(&[5, 6]).unwrap()
    });
    assert_eq!(
        step(&mut sequence, &[5, 6], &[5, 6, 0].map(favouring::<7>)).tokens,
        [5, 0]
    );
}

#[test]
fn each_row_has_its_own_mask() {
    let (mut sequence, rows) = (greedy(ABCD, |_| ()), [Row::from(&R); 3]);
    let masks = [Some(&[1 << 1][..]), Some(&[1 << 2]), None];
    assert_eq!(
        sequence.step(&[1, 1], &&rows[..], &masks).unwrap().tokens,
        [1, 2]
    );
}

#[test]
fn no_draft_passes_the_context_or_the_budget_or_holds_a_stop() {
    let drafted = |set: fn(&mut SequenceParams)| {
        let mut lookup = DraftParams::preset(DraftStrategy::Lookup);
        (lookup.max_draft, lookup.earliest) = (20, true);
        let mut sequence = greedy(&["a", "b", "c", "<eos>"], |p| {
            p.draft = Some(lookup);
            set(p);
        });
        sequence
            .add_prompt(&[0, 1, 1, 1, 1, 2, 1, 3, 1, 1, 1, 1, 2, 0])
            .unwrap();
        sequence.draft(8).unwrap().tokens.len()
    };
    assert_eq!(drafted(|p| p.sampler.ignore_eos = true), 8);
    assert_eq!(drafted(|_| ()), 6);
    assert_eq!(drafted(|p| p.sampler.stop_ids = vec![2]), 4);
    assert_eq!(drafted(|p| p.sampler.context_length = Some(16)), 1);
    assert_eq!(drafted(|p| p.sampler.max_tokens = Some(3)), 2);
    assert_eq!(drafted(|p| p.sampler.max_tokens = Some(0)), 0);
}

#[test]
fn a_bad_row_ends_the_reply_only_if_it_is_reached() {
    let rows = [R, R, [0.0, f32::NAN, 0.0, 0.0]];
    let mut sequence = greedy(ABCD, |p| p.sampler.stop_strings = vec!["aaab".into()]);
    let unharmed = step(&mut sequence, &[1, 0], &rows);
    assert_eq!(
        (unharmed.tokens, unharmed.text, unharmed.finish),
        (&[0][..], "", None)
    );
    let ended = step(&mut sequence, &[0, 0], &rows);
    assert_eq!(
        (ended.tokens, ended.text, ended.finish),
        (&[0, 0][..], "aaa", Some(Finish::Error))
    );
    assert_fails(
        Err::<(), _>(ended.error.unwrap().clone()),
        ErrorKind::InvalidLogits,
        "row 2: the logit at index 1",
    );
    sequence.rewind(3).unwrap();
    let resumed = step(&mut sequence, &[], &[favouring::<4>(2)]);
    assert_eq!(
        (resumed.text, resumed.finish, resumed.error),
        ("aaac", None, None)
    );
}

#[test]
fn rows_may_be_strided_and_padded() {
    let all = Array2::from_shape_fn((6, 5), |(row, id)| {
        if id == 4 || id == row / 2 {
            id as f32 + 1.0
        } else {
            0.0
        }
    });
    let mut sequence = greedy(ABCD, |_| ());
    assert_eq!(
        sequence
            .step(&[0, 1], &all.slice(s![..;2, ..]), &[])
            .unwrap()
            .text,
        "abc"
    );
}

#[test]
fn a_wrong_argument_is_named_and_changes_nothing() {
    let mut sequence = greedy(ABCD, |_| ());
    let (rows, short) = (
        &[Row::from(&R); 2][..],
        &[Row::from(&R), Row::from(&R[..3])][..],
    );
    assert_invalid(
        sequence.step(&[], &rows, &[]),
        "there are 2 rows, but a draft of 0 tokens needs 1",
    );
    assert_invalid(sequence.step(&[4], &rows, &[]), "draft[0]: token id 4");
    assert_invalid(
        sequence.step(&[0; 1025], &rows, &[]),
        "the draft's length is 1025",
    );
    assert_invalid(
        sequence.step(&[0], &short, &[]),
        "row 1: the row has 3 logits",
    );
    assert_invalid(
        sequence.step(&[0], &rows, &[None]),
        "there are 1 masks for 2 rows",
    );
    assert_invalid(
        sequence.step(&[0], &rows, &[None, Some(&[])]),
        "row 1: the mask has 0 words",
    );
    assert!(sequence.is_empty() && sequence.finish().is_none());

    let mut params = SequenceParams::default();
    params.sampler.top_logprobs = 5;
    assert_invalid(Sequence::new(&vocab_of(ABCD), params), "logprobs are off");
}

#[test]
fn a_finished_reply_is_shared_and_drafts_stay_in_the_vocabulary() {
    let memory = DraftMemory::new(MIN_MEMORY_BYTES).unwrap();
    let request = |n_vocab| {
        greedy(&vec!["x"; n_vocab], |p| {
            let draft = p.draft.insert(DraftParams::default());
            (draft.memory, draft.cost_per_token) = (Some(memory.clone()), 0.01);
            p.sampler.max_tokens = Some(30);
        })
    };
    let mut first = request(30);
    (0..30).for_each(|id| _ = first.commit(id, None, None).unwrap());
    let mut second = request(22);
    second.add_prompt(&Vec::from_iter(0..20)).unwrap();
    assert_eq!(second.draft(8).unwrap().tokens, [20, 21]);
}

#[test]
fn a_reply_that_the_host_ends_is_shared_once_on_request() {
    let memory = DraftMemory::new(MIN_MEMORY_BYTES).unwrap();
    let mut sequence = greedy(ABCD, |p| {
        p.draft.insert(DraftParams::default()).memory = Some(memory.clone());
    });
    (0..3).for_each(|id| _ = sequence.commit(id, None, None).unwrap());
    assert_eq!(memory.stats().unwrap().n_tokens, 0);
    for _ in 0..2 {
        sequence.share().unwrap();
        assert_eq!(memory.stats().unwrap().n_tokens, 4);
    }
}

#[test]
fn steps_allocate_nothing_within_reserved_capacity() {
    let mut sequence = greedy(ABCD, |p| {
        p.draft.insert(DraftParams::default()).cost_curve = Some(Default::default());
        (p.sampler.temperature, p.sampler.mirostat) = (0.3, Mirostat::V2);
        (p.sampler.top_logprobs, p.sampler.repetition_penalty) = (2, 1.1);
    });
    sequence.reserve(5000, 5000).unwrap();
    let (rows, mut draft) = ([Row::from(&R); 9], Vec::with_capacity(8));
    let mut step = || {
        sequence.draft(8).unwrap().tokens.clone_into(&mut draft);
        sequence.step(&draft, &&rows[..=draft.len()], &[]).unwrap();
    };
    step();
    assert_eq!(bytes_allocated(|| (0..500).for_each(|_| step())), 0);
    assert!(sequence.drafter().stats().n_accepted > 100);
}
