//! Single rows and batches, with the faults that other servers have had.

use logitkit::ndarray::{Array2, ArrayView2, array, s};
use logitkit::{
    Candidate, ErrorKind, MAX_THREADS, MAX_VOCAB, Pool, Query, Row, Scale, Scanner, Scores,
    softmax, softmax_in_place,
};

use crate::support::rows::MASKED;
use crate::support::{R, R_LOGPROBS, assert_fails, assert_invalid, assert_near};

fn top<'a>(row: impl Into<Row<'a>>, k: usize, scale: Scale) -> (Vec<i32>, Vec<f32>) {
    let mut scanner = Scanner::new();
    let mut scan = scanner.scan(row.into(), scale).unwrap();
    scan.top(k)
        .unwrap()
        .iter()
        .map(|token| (token.id, token.logprob))
        .unzip()
}

fn candidates(pairs: &[(i32, f32)]) -> Vec<Candidate> {
    pairs
        .iter()
        .map(|&(id, logit)| Candidate { id, logit, p: 0.0 })
        .collect()
}

#[test]
fn the_normaliser_is_the_whole_rows_whatever_k_is() {
    for k in 1..=5 {
        assert_near(&top(&R, k, Scale::Logprob).1, &R_LOGPROBS[..k.min(4)]);
    }
}

#[test]
fn large_logits_do_not_overflow() {
    assert_eq!(
        top(&R.map(|x| x + 440.0), 4, Scale::Logprob),
        top(&R, 4, Scale::Logprob)
    );
}

#[test]
fn masked_tokens_are_never_listed() {
    assert_eq!(
        top(&[0.0, MASKED, MASKED], 3, Scale::Logprob),
        (vec![0], vec![0.0])
    );
}

#[test]
fn each_scale_gives_its_own_values() {
    let reversed = [-1.0, 0.0, 1.0, 2.0];
    assert_eq!(
        top(&reversed, 2, Scale::Logit),
        (vec![3, 2], vec![2.0, 1.0])
    );
    assert_near(&top(&reversed, 2, Scale::Logprob).1, &R_LOGPROBS[..2]);
    assert_near(&top(&reversed, 2, Scale::Probability).1, &[0.6439, 0.2369]);
}

#[test]
fn a_batch_answers_the_whole_query() {
    let mut query = Query::top(2);
    query.ids = &[2, 0];
    query.entropy = true;
    let mut scores = Scores::new();
    scores
        .compute(&Row::from(&R), Some(&[3]), &query, None)
        .unwrap();
    let score = scores.iter().next().unwrap().unwrap();
    let chosen = score.chosen.unwrap();
    assert_eq!(
        (chosen.id, chosen.rank, score.top[0].id, score.top[1].id),
        (3, 4, 0, 1)
    );
    assert_near(
        &[
            chosen.logprob,
            score.given[0].logprob,
            score.given[1].logprob,
            score.entropy.unwrap(),
        ],
        &[-3.4402, -2.4402, -0.4402, 0.9475],
    );
}

#[test]
fn padding_is_never_read() {
    let padded = array![[2.0, 1.0, 0.0, -1.0, 9.0], [-1.0, 0.0, 1.0, 2.0, f32::NAN]];
    let mut scores = Scores::new();
    scores
        .compute(&padded.slice(s![.., ..4]), None, &Query::top(9), None)
        .unwrap();
    let ids = |score: &logitkit::Score| score.top.iter().map(|t| t.id).collect::<Vec<_>>();
    let listed: Vec<_> = scores.iter().map(|score| ids(score.unwrap())).collect();
    assert_eq!(listed, [[0, 1, 2, 3], [3, 2, 1, 0]]);
}

#[test]
fn a_bad_row_fails_alone() {
    let rows = [
        Row::from(&R),
        Row::from(&[0.0, f32::NAN]),
        Row::from(&R),
        Row::from(&R),
    ];
    let mut scores = Scores::new();
    scores
        .compute(&&rows[..], Some(&[0, 0, 4, 1]), &Query::top(1), None)
        .unwrap();
    let results: Vec<_> = scores
        .iter()
        .map(|score| score.map_err(Clone::clone))
        .collect();
    assert_eq!(results[0].as_ref().unwrap().chosen.unwrap().rank, 1);
    assert_fails(
        results[1].clone(),
        ErrorKind::InvalidLogits,
        "index 1 is NaN",
    );
    assert_invalid(results[2].clone(), "chosen: token id 4 is outside [0, 4)");
    assert_eq!(results[3].as_ref().unwrap().chosen.unwrap().rank, 2);
}

#[test]
fn absent_candidates_are_masked_and_ties_go_by_id() {
    let row = candidates(&[(900, 1.0), (40, 1.0), (7, 0.0), (150_000, 3.0)]);
    assert_eq!(top(&row, 9, Scale::Logit).0, [150_000, 40, 900, 7]);
    let mut scanner = Scanner::new();
    let scan = scanner.scan(&row, Scale::Logit).unwrap();
    assert_eq!(scan.entry(900).unwrap().rank, 3);
    assert_eq!(
        scan.entry(8).map(|entry| (entry.logprob, entry.rank)),
        Ok((MASKED, 5))
    );
    let mut values = [0.0; 4];
    scan.write_all(&mut values).unwrap();
    assert_eq!(values, [1.0, 1.0, 0.0, 3.0]);
}

#[test]
fn bad_candidates_are_named() {
    let scan = |pairs| {
        Scanner::new()
            .scan(&candidates(pairs), Scale::Logprob)
            .map(drop)
    };
    assert_invalid(
        scan(&[(5, 0.0), (2, 0.0), (5, 1.0)]),
        "token id 5 is in the row twice",
    );
    assert_invalid(
        scan(&[(5, 0.0), (-2, 0.0)]),
        "index 1: token id -2 is outside",
    );
    assert_fails(
        scan(&[(5, 0.0), (2, f32::NAN)]),
        ErrorKind::InvalidLogits,
        "index 1 is NaN",
    );
}

#[test]
fn softmax_leaves_a_bad_rows_output_alone() {
    let logits = array![R, [MASKED; 4], R];
    let pool = Pool::new(2).unwrap();
    for pool in [None, Some(&pool)] {
        let mut values = Array2::from_elem((3, 4), 7.0);
        let failures = softmax(&logits.view(), Scale::Logprob, values.view_mut(), pool).unwrap();
        assert_eq!((failures.len(), failures[0].row), (1, 1));
        assert_near(
            values.as_slice().unwrap(),
            &[R_LOGPROBS, [7.0; 4], R_LOGPROBS].concat(),
        );

        let mut in_place = logits.clone();
        assert_eq!(
            softmax_in_place(in_place.view_mut(), Scale::Logprob, pool),
            Ok(failures)
        );
        assert_near(
            in_place.as_slice().unwrap(),
            &[R_LOGPROBS, [MASKED; 4], R_LOGPROBS].concat(),
        );
    }
}

#[test]
fn bad_arguments_are_named() {
    let mut scanner = Scanner::new();
    let scan = scanner.scan(&R, Scale::Logprob).unwrap();
    assert_invalid(scan.value(-1), "token id -1 is outside [0, 4)");
    assert_invalid(
        scan.write_all(&mut [0.0; 3]),
        "the output has 3 values, but the row has 4",
    );
    let too_long = vec![0.0f32; MAX_VOCAB + 1];
    assert_invalid(
        scanner.scan(&too_long, Scale::Logit),
        "the limit is 16777216",
    );
    assert_invalid(Pool::new(0), "n_threads is 0");
    assert_invalid(Pool::new(MAX_THREADS + 1), "n_threads is 1025");

    let mut scores = Scores::new();
    let query = Query::top(1);
    assert_invalid(
        scores.compute(&Row::from(&R), Some(&[]), &query, None),
        "0 chosen tokens for 1",
    );
    let square = ArrayView2::from_shape((2, 2), &R).unwrap();
    scores.compute(&square.t(), None, &query, None).unwrap();
    assert_invalid(
        scores.iter().next().unwrap().map_err(Clone::clone),
        "must be adjacent",
    );
}
