//! No level lets a NaN or +inf through, wherever it is.

use logitkit::half::{bf16, f16};
use logitkit::{ErrorKind, Row, Scale, Scanner};

use crate::each_level;
use crate::support::assert_fails;
use crate::support::rows::{Kind, MASKED, make_row};

fn assert_refused(row: Row, kind: ErrorKind, cause: &str) {
    for scale in [Scale::Logprob, Scale::Logit] {
        assert_fails(Scanner::new().scan(row, scale), kind, cause);
    }
}

#[test]
fn nan_and_infinity_are_named_with_their_index() {
    const LEN: usize = 6200;
    // A peak at the start brings on the cheapest exponentials; a flat row, the dearest.
    let mut rows = [Kind::Natural, Kind::Flat, Kind::MostlyMasked]
        .map(|k| make_row(k, LEN, 1))
        .to_vec();
    for peak in [17.0, 21.0, 40.0] {
        let mut row = vec![0.0; LEN];
        row[20] = peak;
        rows.push(row);
    }
    rows.push(vec![MASKED; LEN]);
    let signalling = f32::from_bits(0x7f80_0001);
    let faults = [
        (f32::NAN, "NaN"),
        (-f32::NAN, "NaN"),
        (signalling, "NaN"),
        (f32::INFINITY, "+inf"),
    ];
    each_level(|_| {
        for row in &mut rows {
            for index in [
                0,
                1,
                15,
                16,
                127,
                128,
                2047,
                2048,
                4100,
                4223,
                6143,
                6144,
                LEN - 1,
            ] {
                for (fault, name) in faults {
                    let sound = std::mem::replace(&mut row[index], fault);
                    let cause = format!("the logit at index {index} is {name}");
                    assert_refused((&*row).into(), ErrorKind::InvalidLogits, &cause);
                    row[index] = sound;
                }
            }
        }
    });
}

#[test]
fn half_precision_faults_are_found_too() {
    each_level(|_| {
        let mut row = vec![f16::ONE; 300];
        row[299] = f16::NAN;
        assert_refused((&row).into(), ErrorKind::InvalidLogits, "index 299 is NaN");
        let mut row = vec![bf16::ONE; 300];
        row[8] = bf16::INFINITY;
        assert_refused((&row).into(), ErrorKind::InvalidLogits, "index 8 is +inf");
    });
}

#[test]
fn empty_and_fully_masked_rows_are_errors() {
    each_level(|_| {
        assert_refused(Row::F32(&[]), ErrorKind::InvalidLogits, "the row is empty");
        assert_refused(
            Row::Candidates(&[]),
            ErrorKind::InvalidLogits,
            "the row is empty",
        );
        for len in [1, 128, 5000] {
            let cause = format!("all {len} tokens of the row are masked");
            assert_refused((&vec![MASKED; len]).into(), ErrorKind::AllMasked, &cause);
        }
    });
}
