//! What the trie must compute, straight from the definitions and in f64.

use std::collections::BTreeMap;

use logitkit::trie::{Healing, Input, NextBytes, Reduction, Trie};
use logitkit::{TokenKind, Vocab};

pub struct Reference {
    /// Each token's place in the trie, and its kind.
    pub tokens: Vec<(Vec<u8>, TokenKind)>,
}

impl Reference {
    pub fn new(vocab: &Vocab) -> Self {
        let token = |id| match vocab.kind(id).unwrap() {
            TokenKind::Text => (vocab.bytes(id).unwrap().to_vec(), TokenKind::Text),
            kind => (Vec::new(), kind),
        };
        let tokens = (0..vocab.n_tokens() as i32).map(token).collect();
        Self { tokens }
    }

    /// Every distinct prefix, with the sum or maximum over the tokens that start with it.
    pub fn reduce(&self, weights: &[f64], reduction: Reduction) -> BTreeMap<&[u8], f64> {
        let mut values = BTreeMap::new();
        for ((bytes, _), &weight) in self.tokens.iter().zip(weights) {
            for len in 0..=bytes.len() {
                let combine = |value: &mut f64| match reduction {
                    Reduction::Sum => *value += weight,
                    _ => *value = value.max(weight),
                };
                values
                    .entry(&bytes[..len])
                    .and_modify(combine)
                    .or_insert(weight);
            }
        }
        values
    }

    /// The mass of each byte after the prefix, and then of end of token, EOS and special.
    pub fn next_masses(&self, weights: &[f64], prefix: &[u8]) -> [f64; 259] {
        let mut masses = [0.0; 259];
        for ((bytes, kind), weight) in self.tokens.iter().zip(weights) {
            let slot = match (bytes.strip_prefix(prefix), kind) {
                (None, _) => continue,
                (Some(&[byte, ..]), _) => byte.into(),
                (_, TokenKind::Text) => 256,
                (_, TokenKind::Eos) => 257,
                _ => 258,
            };
            masses[slot] += weight;
        }
        masses
    }

    pub fn healing(&self, prefix: &[u8], healing: Healing) -> Vec<i32> {
        let fits = |bytes: &[u8]| {
            let is_part = !bytes.is_empty() && prefix.starts_with(bytes);
            bytes.starts_with(prefix) || (healing == Healing::Consistent && is_part)
        };
        let ids = 0..self.tokens.len() as i32;
        ids.filter(|&id| fits(&self.tokens[id as usize].0))
            .collect()
    }

    #[track_caller]
    pub fn check_reduce(&self, trie: &Trie, row: &[f32], input: Input, reduction: Reduction) {
        let (values, weights) = (reduced(trie, row, input, reduction), weights_of(row, input));
        let expected = self.reduce(&weights, reduction);
        assert_eq!(values.len(), expected.len() + weights.len());
        let leaves = (0..).map(|id| trie.leaf(id).unwrap()).zip(&weights);
        let prefixes = expected
            .iter()
            .map(|(bytes, value)| (trie.find(bytes).unwrap(), value));
        for (node, &expected) in leaves.take(weights.len()).chain(prefixes) {
            let found = f64::from(values[node as usize]);
            match (input, reduction) {
                (Input::Weights, Reduction::Max) => assert_eq!(found, expected),
                _ => assert_close(found, expected),
            }
        }
    }

    #[track_caller]
    pub fn check_prefix(&self, trie: &Trie, row: &[f32], input: Input, prefix: &[u8]) {
        let masses = self.next_masses(&weights_of(row, input), prefix);
        let total: f64 = masses.iter().sum();
        assert_close(trie.prefix_mass(row, input, prefix).unwrap(), total);
        match trie.next_bytes(row, input, prefix) {
            Ok(next) => slots(&next)
                .zip(masses)
                .for_each(|(found, mass)| assert_close(found.into(), mass / total)),
            Err(error) => assert_eq!((error.kind(), total), (logitkit::ErrorKind::NoMass, 0.0)),
        }
    }
}

pub fn weights_of(row: &[f32], input: Input) -> Vec<f64> {
    let row = row.iter().map(|&value| f64::from(value));
    if input == Input::Weights {
        return row.collect();
    }
    let max = row.clone().fold(f64::MIN, f64::max);
    let total: f64 = row.clone().map(|logit| (logit - max).exp()).sum();
    row.map(|logit| (logit - max).exp() / total).collect()
}

pub fn slots(next: &NextBytes) -> impl Iterator<Item = f32> {
    next.bytes
        .into_iter()
        .chain([next.end_of_token, next.eos, next.special])
}

/// NaN shows any node that was missed.
pub fn reduced(trie: &Trie, row: &[f32], input: Input, reduction: Reduction) -> Vec<f32> {
    let mut values = vec![f32::NAN; trie.n_nodes()];
    trie.reduce(row, input, reduction, &mut values).unwrap();
    values
}

pub fn sums(trie: &Trie, weights: &[f32]) -> Vec<f32> {
    reduced(trie, weights, Input::Weights, Reduction::Sum)
}

/// The second oracle: weights times the reachability matrix.
#[track_caller]
pub fn check_against_matrix(trie: &Trie, weights: &[f32]) {
    let matrix = trie.reachability().unwrap();
    assert!(matrix.is_csr());
    assert_eq!(matrix.shape(), (trie.n_tokens(), trie.n_nodes()));
    assert_eq!(matrix.nnz(), trie.n_reachable());
    let weights_f64 = logitkit::ndarray::Array1::from(weights_of(weights, Input::Weights));
    let product = &matrix.map(|&one| f64::from(one)).transpose_view() * &weights_f64;
    for (&found, &expected) in sums(trie, weights).iter().zip(&product) {
        assert_close(found.into(), expected);
    }
}

/// The tokens of the healing mask.
pub fn allowed(trie: &Trie, prefix: &[u8], healing: Healing) -> Vec<i32> {
    let mut mask = vec![u32::MAX; trie.n_tokens().div_ceil(32) + 1];
    let n_allowed = trie.healing_mask(prefix, healing, &mut mask).unwrap();
    let is_set = |&id: &i32| mask[id as usize / 32] >> (id % 32) & 1 == 1;
    let ids: Vec<_> = (0..32 * mask.len() as i32).filter(is_set).collect();
    assert_eq!(ids.len(), n_allowed);
    ids
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64) {
    let is_close = (found - expected).abs() <= 1e-5 * expected.abs() + 1e-30;
    assert!(is_close, "{found:e} is not {expected:e}");
}
