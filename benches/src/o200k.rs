//! The o200k_base vocabulary, and real text in it.

use logitkit::{TokenKind, Vocab};
use rand::prelude::*;
use tiktoken_rs::CoreBPE;

/// The vocabulary and its tokenizer.
pub struct O200k {
    /// 199,999 tokens.
    pub vocab: Vocab,
    tokenizer: CoreBPE,
}

impl O200k {
    /// The ordinary tokens, whose ids have no gaps, and EOS.
    pub fn load() -> Self {
        let tokenizer = tiktoken_rs::o200k_base().unwrap();
        let text =
            (0..).map_while(|id| Some((tokenizer.decode_bytes(&[id]).ok()?, TokenKind::Text)));
        let eos = (tiktoken_rs::ENDOFTEXT.into(), TokenKind::Eos);
        let vocab = Vocab::new(text.chain([eos])).unwrap();
        Self { vocab, tokenizer }
    }

    /// The tokens of an English text.
    pub fn english(&self) -> Vec<i32> {
        let words: Vec<_> = include_str!("../../LICENSE-APACHE")
            .split_whitespace()
            .collect();
        let tokens = self.tokenizer.encode_ordinary(&words.join(" "));
        tokens.into_iter().map(|token| token as i32).collect()
    }

    /// The first two bytes of each token of that text that has as many. They are shuffled,
    /// so that any run of them is a fair sample.
    pub fn two_byte_prefixes(&self) -> Vec<&[u8]> {
        let start = |token| self.vocab.bytes(token).unwrap().get(..2);
        let mut prefixes: Vec<_> = self.english().into_iter().filter_map(start).collect();
        prefixes.shuffle(&mut SmallRng::seed_from_u64(1));
        prefixes
    }
}
