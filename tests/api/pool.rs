//! A pool's threads, as the rows of a batch see them.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Barrier, Mutex};
use std::thread;

use logitkit::{Pool, Query, Result, Row, Rows, Scores};

use crate::support::R;

/// Rows that run something when they are asked for.
struct Calling<F>(usize, F);

impl<F: Fn() + Sync> Rows for Calling<F> {
    fn n_rows(&self) -> usize {
        self.0
    }

    fn row(&self, _: usize) -> Result<Row<'_>> {
        self.1();
        Ok(Row::from(&R))
    }
}

fn score(pool: &Pool, n_rows: usize, for_each_row: impl Fn() + Sync) {
    let (rows, mut scores) = (Calling(n_rows, for_each_row), Scores::new());
    let query = Query::top(1);
    scores.compute(&rows, None, &query, Some(pool)).unwrap();
    assert!(scores.iter().all(|score| score.unwrap().top.len() == 1));
}

#[test]
fn a_batch_runs_on_as_many_threads_as_the_pool_has() {
    let (pool, together) = (Pool::new(3).unwrap(), Barrier::new(3));
    for _ in 0..50 {
        let threads = Mutex::new(HashSet::new());
        score(&pool, 12, || {
            together.wait();
            threads.lock().unwrap().insert(thread::current().id());
        });
        assert_eq!(threads.into_inner().unwrap().len(), 3);
    }
}

#[test]
fn callers_and_their_rows_may_use_one_pool_at_once() {
    let pool = Pool::new(2).unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| score(&pool, 300, || score(&pool, 5, || ())));
        }
    });
}

#[test]
fn a_helpers_panic_reaches_the_caller_and_spares_the_pool() {
    let (pool, together) = (Pool::new(2).unwrap(), Barrier::new(2));
    let caller = thread::current().id();
    let only_here = || {
        together.wait();
        if thread::current().id() != caller {
            resume_unwind(Box::new(()));
        }
    };
    assert!(catch_unwind(AssertUnwindSafe(|| score(&pool, 2, only_here))).is_err());
    score(&pool, 2, || _ = together.wait());
}
