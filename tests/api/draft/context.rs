//! Shifts, references, statistics and bad input.

use logitkit::{DraftSource, DraftStrategy::*, MAX_DRAFT};
use rand::prelude::*;

use super::{drafter, emit, fresh_text};
use crate::support::assert_invalid;

#[test]
fn after_a_context_shift_drafts_equal_a_fresh_indexs() {
    let rng = &mut SmallRng::seed_from_u64(1);
    let text: Vec<i32> = (0..200).map(|_| rng.random_range(0..6)).collect();
    for strategy in [Lookup, Weighted, Hybrid, Adaptive] {
        let (mut shifted, mut fresh) = (drafter(strategy, |_| ()), drafter(strategy, |_| ()));
        shifted.add_prompt(&text[..100]).unwrap();
        shifted.remove(10..60).unwrap();
        fresh
            .add_prompt(&[&text[..10], &text[60..100]].concat())
            .unwrap();
        for &token in &text[100..] {
            assert_eq!(shifted.draft(8), fresh.draft(8));
            assert_eq!(shifted.accept(&[token]), fresh.accept(&[token]));
        }
    }
}

#[test]
fn a_reference_is_drafted_from_but_is_not_context() {
    let predicted = fresh_text(50, 1);
    for strategy in [Lookup, PromptLookup, Weighted, Fuzzy, Adaptive] {
        let mut drafter = drafter(strategy, |_| ());
        drafter.add_prompt(&[1, 2]).unwrap();
        drafter.add_reference(&[7, 8]).unwrap();
        drafter.add_reference(&predicted).unwrap();
        drafter.accept(&predicted[..20]).unwrap();
        let draft = drafter.draft(2).unwrap();
        assert_eq!(
            (draft.tokens, draft.source),
            (&predicted[20..22], DraftSource::Reference)
        );
        assert_eq!(draft.match_position + draft.match_len, 3 + 20);
        assert_eq!(drafter.len(), 22);
        assert!(drafter.positions(&predicted[..4]).unwrap().eq([2]));
        drafter.reset();
        drafter.add_prompt(&predicted[..20]).unwrap();
        assert_eq!(drafter.draft(2).unwrap().tokens, [0; 0]);
    }
}

#[test]
fn statistics_count_the_drafts_that_were_verified() {
    let mut drafter = drafter(Lookup, |_| ());
    drafter.add_prompt(&[1, 2, 3, 4, 5, 6, 7, 1]).unwrap();
    drafter.draft(5).unwrap();
    assert_eq!(drafter.draft(4).unwrap().tokens, [2, 3, 4, 5]);
    assert_eq!(
        [2, 3, 9, 5].map(|id| drafter.accept(&[id]).unwrap()),
        [1, 1, 0, 0]
    );
    drafter.set_draft(&[8, 8]).unwrap();
    assert_eq!(drafter.last_draft().source, DraftSource::None);
    assert_eq!(drafter.accept(&[8, 8, 8]), Ok(2));
    let stats = drafter.stats();
    assert_eq!(
        (
            stats.n_drafts,
            stats.n_drafted,
            stats.n_accepted,
            stats.n_emitted
        ),
        (2, 6, 4, 7)
    );
    assert_eq!(stats.acceptance_rate(), 4.0 / 6.0);
}

#[test]
fn a_clone_goes_on_as_the_original_does() {
    let text = fresh_text(40, 1).repeat(4);
    let mut original = drafter(Adaptive, |_| ());
    emit(&mut original, &text[..70]);
    original.draft(8).unwrap();
    let mut copy = original.clone();
    assert_eq!(copy.accept(&text[70..72]), original.accept(&text[70..72]));
    assert_eq!(
        emit(&mut copy, &text[72..]),
        emit(&mut original, &text[72..])
    );
}

#[test]
fn bad_input_is_named_and_changes_nothing() {
    let mut drafter = drafter(Lookup, |p| p.max_bytes = 1 << 16);
    drafter.add_prompt(&[1, 2, 1]).unwrap();
    assert_invalid(drafter.add_prompt(&[1, -2]), "prompt[1] is -2");
    assert_invalid(drafter.accept(&[2, -1]), "tokens[1] is -1");
    assert_invalid(drafter.add_reference(&[1 << 24]), "tokens[0] is 16777216");
    assert_invalid(
        drafter.add_reference(&[0; 10_000]),
        "max_bytes leaves room for",
    );
    assert_invalid(
        drafter.set_draft(&[0; MAX_DRAFT + 1]),
        "the draft's length is 1025",
    );
    assert_invalid(drafter.rewind(4), "there are 3 tokens");
    assert_invalid(drafter.remove(2..4), "[2, 4) is not a range");
    assert_invalid(drafter.reserve(usize::MAX), "the number of tokens");
    assert_eq!(
        (drafter.len(), drafter.draft(9).unwrap().tokens),
        (3, &[2, 1][..])
    );
}
