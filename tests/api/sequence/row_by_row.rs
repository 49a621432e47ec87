//! Peek and commit, as a host with a grammar uses them.

use logitkit::{ErrorKind, Mirostat, Row};

use super::{chosen_logprobs, greedy};
use crate::support::{R, R_LOGPROBS, assert_fails, assert_invalid, assert_near};

const ABCD: &[&str] = &["a", "b", "c", "d"];

#[test]
fn any_token_can_be_committed_with_its_true_logprob() {
    let mut sequence = greedy(ABCD, |p| p.sampler.top_logprobs = 2);
    assert_eq!(sequence.peek(&R, None, None).unwrap().id, 0);
    assert_eq!(sequence.peek(&R, Some(&[0b1100]), None).unwrap().id, 2);
    assert_eq!(
        sequence
            .commit(3, Some(Row::from(&R)), Some(&[0b1100]))
            .unwrap()
            .text,
        "d"
    );
    let position = sequence.logprobs().unwrap().get(0).unwrap();
    assert_eq!(
        (position.ids, position.ranks),
        (&[0, 1, 3][..], &[1, 2, 4][..])
    );
    assert_near(&chosen_logprobs(&sequence), &[R_LOGPROBS[3]]);
}

#[test]
fn a_forced_token_that_was_not_kept_has_no_processed_probability() {
    for (top_p, mask) in [(0.7, None), (1.0, Some(&[0b11][..]))] {
        let mut sequence = greedy(ABCD, |p| {
            (p.sampler.temperature, p.sampler.top_p) = (1.0, top_p);
            (p.sampler.top_logprobs, p.sampler.processed_logprobs) = (4, true);
        });
        for token in [1, 3] {
            sequence.commit(token, Some(Row::from(&R)), mask).unwrap();
        }
        assert_near(&chosen_logprobs(&sequence), &[-1.3133, f32::NEG_INFINITY]);
        let last = sequence.logprobs().unwrap().get(-1).unwrap();
        assert_eq!((last.ids, last.n_listed), (&[0, 1, 3][..], 2));
    }
}

#[test]
fn mirostat_learns_only_from_tokens_that_it_could_have_drawn() {
    let mut sequence = greedy(ABCD, |p| {
        (p.sampler.temperature, p.sampler.mirostat) = (1.0, Mirostat::V2)
    });
    let row = Row::from(&[0.0, 0.0, -50.0, -50.0]);
    let mus = [(3, Some(row)), (0, None), (1, Some(row))].map(|(token, row)| {
        sequence.commit(token, row, None).unwrap();
        sequence.sampler().mirostat_mu() as f32
    });
    assert_near(&mus, &[10.0, 10.0, 10.4]);
    assert!(chosen_logprobs(&sequence)[1].is_nan());
}

#[test]
fn commits_verify_a_draft() {
    let mut sequence = greedy(ABCD, |_| ());
    sequence.set_draft(&[1, 2, 3]).unwrap();
    assert_eq!(
        [1, 2, 0, 3].map(|id| sequence.commit(id, None, None).unwrap().n_accepted),
        [1, 1, 0, 0]
    );
    let stats = sequence.drafter().stats();
    assert_eq!((stats.n_drafted, stats.n_accepted), (3, 2));
}

#[test]
fn a_failed_commit_changes_nothing() {
    let mut sequence = greedy(ABCD, |_| ());
    let bad = Row::from(&[f32::NAN; 4]);
    assert_fails(
        sequence.commit(0, Some(bad), None),
        ErrorKind::InvalidLogits,
        "NaN",
    );
    assert_invalid(sequence.commit(4, None, None), "token id 4");
    assert_invalid(sequence.commit(0, None, Some(&[1])), "a mask, but no row");
    assert!(sequence.is_empty() && sequence.finish().is_none());
    assert!(sequence.logprobs().unwrap().is_empty());
}
