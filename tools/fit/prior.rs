//! Fits the network that the adaptive drafter starts from, and prints `src/draft/adaptive/prior.rs`.
//!
//! It replays conversations in each of the ways that a drafter is used. The hypotheses for one token
//! are one example, and the loss is that of a softmax over them and "none of them".

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use logitkit::{DraftMemory, DraftParams, Drafter};
use logitkit_test_support::trace::{self, Conversation, Turn};
use ndarray::{Array, Array1, Array2, ArrayView2, Axis, Dimension, Zip};
use rand::prelude::*;

const USAGE: &str = "usage: cargo run --release --example fit-prior -- SAVED FILE...
SAVED is a saved memory of other text, which the corpus example makes.
Each line of a file is {\"turns\": [{\"prompt\": [ids], \"output\": [ids]}]}.";

const N_UNITS: usize = 32;
const MEMORY_BYTES: usize = 256 << 20;

/// Each replay gives this many examples to a pass, so that no file outweighs another.
const N_FROM_REPLAY: usize = 40_000;
const N_PASSES: usize = 20;
const BATCH: usize = 256;
const RATE: f32 = 0.01;
const DECAY: f32 = 0.02;

struct Example {
    /// A row for each hypothesis.
    features: Vec<f32>,
    are_right: Vec<bool>,
}

fn replay(
    conversations: &[Conversation],
    memory: Option<DraftMemory>,
) -> logitkit::Result<Vec<Example>> {
    let (mut examples, mut params) = (Vec::new(), DraftParams::default());
    params.memory = memory;
    for conversation in conversations {
        let mut drafter = Drafter::new(params.clone())?;
        for turn in conversation {
            drafter.add_prompt(&turn.prompt)?;
            for &token in &turn.output {
                let (mut features, mut are_right) = (Vec::new(), Vec::new());
                for (guess, row) in drafter.hypotheses() {
                    features.extend(row);
                    are_right.push(guess == token);
                }
                if !are_right.is_empty() {
                    examples.push(Example {
                        features,
                        are_right,
                    });
                }
                drafter.accept(&[token])?;
            }
            drafter.share()?;
        }
    }
    Ok(examples)
}

/// Alone, with a new memory, with the corpus, and after a restart on what the first half left saved.
fn replays(
    conversations: &[Conversation],
    corpus: &DraftMemory,
) -> logitkit::Result<[Vec<Example>; 4]> {
    let (first, second) = conversations.split_at(conversations.len() / 2);
    let before = DraftMemory::new(MEMORY_BYTES)?;
    replay(first, Some(before.clone()))?;
    let restarted = DraftMemory::open(before.save(None, None)?, None, MEMORY_BYTES)?;
    Ok([
        replay(conversations, None)?,
        replay(conversations, Some(DraftMemory::new(MEMORY_BYTES)?))?,
        replay(conversations, Some(corpus.fork(MEMORY_BYTES)?))?,
        replay(second, Some(restarted))?,
    ])
}

/// Recorded conversations have few copies with edits, so this makes one from the end of each. Tokens
/// are changed, added and dropped at random, and some words are renamed throughout.
fn edited_copies(conversations: &[Conversation], rng: &mut SmallRng) -> Vec<Conversation> {
    let copy = |turn: &Turn| {
        let whole = [&turn.prompt[..], &turn.output].concat();
        let (passage, mut output) = (&whole[whole.len().saturating_sub(200)..], Vec::new());
        let chance = 0.1 * rng.random::<f64>().powi(2);
        let renamed = passage.choose(rng).copied();
        for &token in passage {
            let is_edited = rng.random_bool(chance);
            for _ in 0..usize::from(is_edited) * [0, 1, 1, 1, 2, 4].choose(rng).unwrap() {
                output.push(rng.random_range(0..30_000));
            }
            if !is_edited || rng.random_bool(0.3) {
                output.push(token + i32::from(Some(token) == renamed));
            }
        }
        let prompt = [passage, &[1, 2]].concat();
        vec![Turn { prompt, output }]
    };
    let last_turns = conversations.iter().filter_map(|turns| turns.last());
    last_turns.take(15).map(copy).collect()
}

/// Weights that AdamW moves.
struct Fitted<D: Dimension> {
    values: Array<f32, D>,
    means: Array<f32, D>,
    squares: Array<f32, D>,
}

impl<D: Dimension> Fitted<D> {
    fn random(shape: D, rng: &mut SmallRng) -> Self {
        Self {
            values: Array::from_shape_simple_fn(shape.clone(), || rng.random_range(-0.2..0.2)),
            means: Array::zeros(shape.clone()),
            squares: Array::from_elem(shape, 1e-4),
        }
    }

    fn step(&mut self, gradient: &Array<f32, D>, rate: f32) {
        let parts = Zip::from(&mut self.values)
            .and(&mut self.means)
            .and(&mut self.squares);
        parts.and(gradient).for_each(|value, mean, square, &slope| {
            *mean += 0.1 * (slope - *mean) + 1e-20;
            *square += 0.003 * (slope * slope - *square) + 1e-20;
            *value -= rate * (*mean / (square.sqrt() + 1e-8) + DECAY * *value);
        });
    }
}

/// Returns the hidden weights, the output's, and the last pass's mean loss.
fn fit(replays: &[Vec<Example>], n_steps: usize) -> (Array2<f32>, Array1<f32>, f32) {
    let rng = &mut SmallRng::seed_from_u64(1);
    let n_features = replays[0][0].features.len() / replays[0][0].are_right.len();
    let mut hidden = Fitted::random(ndarray::Ix2(n_features, N_UNITS), rng);
    let mut output = Fitted::random(ndarray::Ix1(N_UNITS), rng);
    let (mut rows, mut mean_loss) = (Vec::new(), 0.0);
    for step in 0..n_steps {
        let batch: [&Example; BATCH] =
            std::array::from_fn(|_| replays.choose(rng).unwrap().choose(rng).unwrap());
        rows.clear();
        batch
            .iter()
            .for_each(|one| rows.extend_from_slice(&one.features));
        let inputs = ArrayView2::from_shape((rows.len() / n_features, n_features), &rows).unwrap();
        let mut units = inputs.dot(&hidden.values).mapv_into(|sum| sum.max(0.0));

        // Each hypothesis's odds, and then the loss's slope for its log-odds.
        let (mut slopes, mut loss) = (units.dot(&output.values).mapv_into(f32::exp), 0.0);
        let mut rest = slopes.as_slice_mut().unwrap();
        for Example { are_right, .. } in batch {
            let odds = rest.split_off_mut(..are_right.len()).unwrap();
            let all_odds = 1.0 + odds.iter().sum::<f32>();
            loss += all_odds.ln();
            for (odds, &is_right) in odds.iter_mut().zip(are_right) {
                loss -= if is_right { odds.ln() } else { 0.0 };
                *odds = (*odds / all_odds - f32::from(u8::from(is_right))) / BATCH as f32;
            }
        }
        let weight = 1.0 / (step + 1).min(n_steps / N_PASSES + 1) as f32;
        mean_loss += weight * (loss / BATCH as f32 - mean_loss);

        let rate = RATE * (1.0 - step as f32 / n_steps as f32);
        let mut output_gradient = Array1::zeros(N_UNITS);
        for (mut units, &slope) in units.axis_iter_mut(Axis(0)).zip(&slopes) {
            output_gradient.scaled_add(slope, &units);
            units.zip_mut_with(&output.values, |unit, weight| {
                *unit = if *unit > 0.0 { slope * weight } else { 0.0 }
            });
        }
        hidden.step(&inputs.t().dot(&units), rate);
        output.step(&output_gradient, rate);
    }
    (hidden.values, output.values, mean_loss)
}

fn as_rust(hidden: &Array2<f32>, output: &Array1<f32>) -> Result<String, std::fmt::Error> {
    let step = hidden.fold(0.0, |most: f32, weight| most.max(weight.abs())) / 127.0;
    let output = output
        .mapv(|weight| (weight * 1000.0).round() / 1000.0)
        .to_vec();
    let mut text = format!(
        "//! The network's weights, as `tools/fit/prior.rs` printed them. `docs/drafting.md` says from what.\n\n\
         #[rustfmt::skip]\n\
         #[allow(clippy::approx_constant)]\n\
         pub(super) const OUTPUT: [f32; {N_UNITS}] = {output:?};\n\n\
         /// What 1 in `HIDDEN` stands for.\n\
         pub(super) const STEP: f32 = {step:.5};\n\n\
         /// A row for each feature, and a column for each hidden unit.\n\
         #[rustfmt::skip]\n\
         pub(super) const HIDDEN: [[i8; {N_UNITS}]; {}] = [\n",
        hidden.nrows()
    );
    for row in hidden.rows() {
        let steps = row.mapv(|weight| (weight / step).round() as i8).to_vec();
        writeln!(text, "    {steps:?},")?;
    }
    Ok(text + "];")
}

fn report(corpus: &DraftMemory, paths: &[PathBuf]) -> Result<String, Box<dyn Error>> {
    let (mut all, mut copies) = (Vec::new(), Vec::new());
    let rng = &mut SmallRng::seed_from_u64(1);
    for path in paths {
        let conversations = trace::read(path)?;
        all.extend(replays(&conversations, corpus)?);
        copies.extend(edited_copies(&conversations, rng));
    }
    copies.shuffle(rng);
    all.extend(replays(&copies, corpus)?);
    all.retain(|examples| !examples.is_empty());
    if all.is_empty() {
        return Err(format!("there is no output with a repeat to learn from\n{USAGE}").into());
    }
    let (hidden, output, loss) = fit(&all, N_PASSES * all.len() * N_FROM_REPLAY / BATCH);
    eprintln!("log loss {loss:.4}");
    Ok(as_rust(&hidden, &output)?)
}

fn run() -> Result<String, Box<dyn Error>> {
    let paths: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    match paths.split_first().ok_or(USAGE)? {
        (flag, _) if flag == "--help" || flag == "-h" => Ok(USAGE.into()),
        (saved, paths) => report(&trace::open_memory(saved, MEMORY_BYTES)?, paths),
    }
}

fn main() -> ExitCode {
    match run() {
        Ok(report) => println!("{report}"),
        Err(error) => {
            eprintln!("error: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

#[test]
fn a_fit_learns_what_no_sum_of_counts_could_and_has_the_committed_shape() {
    // After 3 comes the one of 4 and 5 that did not come last time.
    let output = (0..200)
        .flat_map(|i| [1, 2, 3, 4 + i % 2, 100 + i])
        .collect();
    let prompt = vec![9];
    let examples = [replay(&[vec![Turn { prompt, output }]], None).unwrap()];
    let (hidden, output, loss) = fit(&examples, 200);
    assert!(loss < 0.1 * fit(&examples, 1).2, "{loss}");

    let committed = include_str!("../../src/draft/adaptive/prior.rs");
    let shape = |text: &str| text.replace(|c: char| c.is_ascii_digit() || c == '-', "");
    assert_eq!(
        shape(&as_rust(&hidden, &output).unwrap()),
        shape(committed.trim_end())
    );
}
