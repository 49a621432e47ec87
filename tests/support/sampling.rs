//! Shorthand for sampler tests.

use logitkit::{Row, Sampler, SamplerParams, TokenKind, Vocab};

pub fn text_vocab<B: AsRef<[u8]>>(tokens: impl IntoIterator<Item = B>) -> Vocab {
    Vocab::new(tokens.into_iter().map(|bytes| (bytes, TokenKind::Text))).unwrap()
}

pub fn plain_vocab(n_tokens: usize) -> Vocab {
    text_vocab(std::iter::repeat_n("x", n_tokens))
}

/// The default settings with a fixed seed, and then `set`.
pub fn params(set: impl FnOnce(&mut SamplerParams)) -> SamplerParams {
    let mut params = SamplerParams::default();
    params.seed = Some(1);
    set(&mut params);
    params
}

pub fn sampler(n_vocab: usize, set: impl FnOnce(&mut SamplerParams)) -> Sampler {
    Sampler::new(&plain_vocab(n_vocab), params(set)).unwrap()
}

/// The kept tokens and their logprobs, by id.
pub fn kept<'a>(sampler: &Sampler, row: impl Into<Row<'a>>) -> (Vec<i32>, Vec<f32>) {
    let mut kept = Vec::new();
    sampler.peek(row, None, Some(&mut kept)).unwrap();
    kept.sort_by_key(|token| token.id);
    kept.iter().map(|token| (token.id, token.logprob)).unzip()
}
