//! Drafts for many sequences at once.

use std::time::Duration;

use logitkit::{CostCurve, DraftStrategy::*, Drafter, Pool, draft_batch};

use super::{drafter, emit, fresh_text};

fn batch(drafters: &mut [Drafter], n_other_rows: usize, pool: Option<&Pool>) -> Vec<Vec<i32>> {
    let mut jobs: Vec<_> = drafters.iter_mut().map(|one| one.job(16)).collect();
    draft_batch(&mut jobs, n_other_rows, pool).unwrap();
    jobs.iter().map(|job| job.draft().tokens.to_vec()).collect()
}

#[test]
fn a_batch_equals_single_drafts_with_or_without_threads() {
    let copying = |i: usize| {
        let mut one = drafter([Adaptive, Lookup, Weighted, Hybrid][i % 4], |_| ());
        emit(&mut one, &fresh_text(20, i as u64).repeat(3)[..30 + i % 30]);
        one
    };
    let drafters: Vec<_> = (0..200).map(copying).collect();
    let single = |one: &Drafter| one.clone().draft(16).unwrap().tokens.to_vec();
    let expected: Vec<_> = drafters.iter().map(single).collect();
    assert!(expected.iter().all(|draft| !draft.is_empty()));
    for pool in [None, Some(&Pool::new(3).unwrap())] {
        assert_eq!(batch(&mut drafters.clone(), 0, pool), expected);
    }
}

#[test]
fn spare_rows_go_to_the_surest_drafts() {
    // Up to 12 rows are as quick as one, and each after them is dear.
    let curve = CostCurve::new();
    for n_rows in (1..=34).cycle().take(34 * 4) {
        let millis = 10 + 40 * usize::saturating_sub(n_rows, 12) as u64;
        curve.report(n_rows, Duration::from_millis(millis)).unwrap();
    }
    let passage = fresh_text(100, 1);
    let mut drafters = [60, 1].map(|n_copied| {
        let mut one = drafter(Adaptive, |p| p.cost_curve = Some(curve.clone()));
        one.add_prompt(&passage).unwrap();
        one.accept(&passage[..n_copied]).unwrap();
        one
    });
    for (n_other_rows, n_spare) in [(0, 10), (6, 4), (10, 0)] {
        let drafts = batch(&mut drafters, n_other_rows, None);
        assert_eq!(drafts.concat().len(), n_spare, "{drafts:?}");
        assert!(drafts[0].len() >= 2 * drafts[1].len());
    }
}
