//! The drafter alone.

mod adaptive;
mod batch;
mod budget;
mod context;
mod cost;
mod reference;
mod saved;
mod sharing;
mod strategies;

use logitkit::{DraftParams, DraftStrategy, Drafter, TokenId};
use rand::prelude::*;

fn drafter(strategy: DraftStrategy, set: impl FnOnce(&mut DraftParams)) -> Drafter {
    let mut params = DraftParams::preset(strategy);
    set(&mut params);
    Drafter::new(params).unwrap()
}

/// Tokens that are all but sure not to repeat.
fn fresh_text(len: usize, seed: u64) -> Vec<TokenId> {
    let rng = &mut SmallRng::seed_from_u64(seed);
    (0..len).map(|_| rng.random_range(0..1 << 24)).collect()
}

/// Emits `output` as a host would, and returns the length of each step's draft.
fn emit(drafter: &mut Drafter, mut output: &[TokenId]) -> Vec<usize> {
    let mut lengths = Vec::new();
    while !output.is_empty() {
        let draft = drafter.draft(usize::MAX).unwrap().tokens;
        let n_right = draft.iter().zip(output).take_while(|(a, b)| a == b).count();
        lengths.push(draft.len());
        let (emitted, rest) = output.split_at(output.len().min(n_right + 1));
        assert_eq!(drafter.accept(emitted), Ok(n_right));
        output = rest;
    }
    lengths
}
