//! What a host would write for itself.

use std::collections::HashMap;

use logitkit::{TokenKind, Vocab};

fn spellings(vocab: &Vocab) -> impl Iterator<Item = (&[u8], u32)> {
    (0..vocab.n_tokens() as i32).map(|id| match vocab.kind(id).unwrap() {
        TokenKind::Text => (vocab.bytes(id).unwrap(), id as u32),
        _ => (&[][..], id as u32),
    })
}

/// A map of children for each node, as in genlm. A leaf's key is 256 plus its token.
pub fn build(vocab: &Vocab) -> Vec<HashMap<u32, u32>> {
    let mut nodes = vec![HashMap::new()];
    for (bytes, token) in spellings(vocab) {
        let mut node = 0;
        for key in bytes.iter().map(|&byte| byte.into()).chain([256 + token]) {
            let next = nodes.len() as u32;
            node = *nodes[node as usize].entry(key).or_insert(next);
            if node == next {
                nodes.push(HashMap::new());
            }
        }
    }
    nodes
}

/// The tokens in order of their bytes, so that a binary search finds those with a prefix.
pub struct Sorted<'a>(Vec<(&'a [u8], u32)>);

impl<'a> Sorted<'a> {
    pub fn new(vocab: &'a Vocab) -> Self {
        let mut tokens: Vec<_> = spellings(vocab).collect();
        tokens.sort_unstable();
        Self(tokens)
    }

    pub fn starting_with(&self, prefix: &[u8]) -> &[(&'a [u8], u32)] {
        let tokens = &self.0[self.0.partition_point(|token| token.0 < prefix)..];
        &tokens[..tokens.partition_point(|token| token.0.starts_with(prefix))]
    }

    /// A slot for each byte, and one for the end of the token.
    pub fn next_bytes(&self, row: &[f32], is_logits: bool, prefix: &[u8]) -> [f32; 257] {
        let tokens = self.starting_with(prefix);
        let values = tokens.iter().map(|token| row[token.1 as usize]);
        let max = is_logits.then(|| values.clone().fold(f32::MIN, f32::max));
        let mut slots = [0.0; 257];
        for ((bytes, _), value) in tokens.iter().zip(values) {
            let slot = bytes.get(prefix.len()).map_or(256, |&byte| byte.into());
            slots[slot] += max.map_or(value, |max| (value - max).exp());
        }
        let total: f32 = slots.iter().sum();
        slots.map(|mass| mass / total)
    }
}
