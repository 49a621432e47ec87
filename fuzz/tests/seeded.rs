//! The harnesses on fixed pseudo-random inputs, so that they keep working between real runs.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

fn feed(harness: fn(&[u8]), n_inputs: u64) {
    for seed in 0..n_inputs {
        let mut input = [0; 2048];
        SmallRng::seed_from_u64(seed).fill(&mut input[..]);
        let outcome = std::panic::catch_unwind(|| harness(&input));
        assert!(outcome.is_ok(), "the input of seed {seed} found a fault");
    }
}

fn functions_of_the_header() -> impl Iterator<Item = &'static str> {
    let lines = include_str!("../../include/logitkit.h").lines();
    let declarations = lines.filter(|line| !line.starts_with([' ', '/', '#']));
    declarations.filter_map(|line| {
        let name = line.split_once('(')?.0.rsplit([' ', '*']).next()?;
        name.starts_with("lgk_").then_some(name)
    })
}

#[test]
fn call_sequences_find_no_fault_and_every_function_succeeds_in_some() {
    feed(logitkit_fuzz::abi, 2000);
    assert!(functions_of_the_header().count() > 100);
    let reached = logitkit_fuzz::functions_reached();
    let missed: Vec<_> = functions_of_the_header()
        .filter(|name| !reached.contains(name))
        .collect();
    assert!(missed.is_empty(), "fuzz/src/abi has to call {missed:?}");
}

#[test]
fn json_matches_its_buffer() {
    feed(logitkit_fuzz::json, 300);
}

#[test]
fn forged_memories_do_no_harm() {
    feed(logitkit_fuzz::saved, 1000);
}
