//! The demo model's logits and vocabulary, from the file that `dump_rows` writes.

use logitkit::{TokenKind, Vocab};
use rand::prelude::*;

/// Real logits, and the tokens that they are for.
pub struct Real {
    /// 100 rows.
    pub rows: Vec<Vec<f32>>,
    /// The model's vocabulary.
    pub vocab: Vocab,
}

impl Real {
    /// Reads the file that `LOGITKIT_REAL_ROWS` names, if that is set.
    pub fn load() -> Option<Self> {
        let path = std::env::var_os("LOGITKIT_REAL_ROWS")?;
        let file = std::fs::read(&path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        let mut rest = &file[..];
        let word =
            |rest: &mut &[u8]| u32::from_ne_bytes(rest.split_off(..4).unwrap().try_into().unwrap());
        let (n_vocab, n_rows) = (word(&mut rest), word(&mut rest));
        let rows = (0..n_rows)
            .map(|_| {
                (0..n_vocab)
                    .map(|_| f32::from_bits(word(&mut rest)))
                    .collect()
            })
            .collect();
        let kinds = [TokenKind::Text, TokenKind::Special, TokenKind::Eos];
        let tokens = (0..n_vocab).map(|_| {
            let (kind, size) = (word(&mut rest), word(&mut rest));
            (
                rest.split_off(..size as usize).unwrap(),
                kinds[kind as usize],
            )
        });
        let vocab = Vocab::new(tokens).unwrap();
        Some(Self { rows, vocab })
    }

    /// The rows at another size: each keeps its best 1,000 logits, draws the others from its
    /// remaining ones, and is shuffled.
    pub fn resized(&self, n_vocab: usize) -> Vec<Vec<f32>> {
        let mut rng = SmallRng::seed_from_u64(n_vocab as u64);
        let resize = |row: &Vec<f32>| {
            let mut sorted = row.clone();
            sorted.sort_unstable_by(|a, b| b.total_cmp(a));
            let (head, tail) = sorted.split_at(1000);
            let mut resized = head.to_vec();
            resized.resize_with(n_vocab, || *tail.choose(&mut rng).unwrap());
            resized.shuffle(&mut rng);
            resized
        };
        self.rows.iter().map(resize).collect()
    }
}
