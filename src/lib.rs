//! Everything between a row of logits and the token that a client receives.
//!
//! - [`Scanner`] reads one row and gives its best tokens, any token's logprob and rank, its
//!   entropy or its softmax. [`Scores`] and [`softmax`] do so for batches.
//! - [`Logprobs`] stores a reply's logprobs in flat arrays, and writes them as JSON with the text
//!   of a [`Vocab`].
//! - [`Sampler`] draws a sequence's tokens, records their logprobs, and gives its text up to a stop.
//! - [`Drafter`] guesses the next tokens from n-grams, and [`Sequence`] ties it to a sampler and
//!   its logprobs, so that one step verifies a whole draft.
//! - [`trie`] sums the probability of every byte prefix of the next token.
//!
//! C and C++ hosts use `include/logitkit.h`, which exposes the same parts.

#![deny(unsafe_code)]

mod error;
mod memory;
mod sort;
mod token;

#[allow(unsafe_code)]
mod os;

mod simd;

mod summary;

mod probs;

mod vocab;

mod logprobs;

mod settings;

mod context;

mod text;

mod edits;

mod constraint;

mod sample;

mod draft;

mod sequence;

pub mod trie;

#[cfg(feature = "ggml")]
#[allow(unsafe_code)]
pub mod ggml;

#[allow(unsafe_code)]
mod boundary;

#[allow(unsafe_code)]
pub mod ffi;

pub use constraint::{
    Answers, Constraint, HostResult, MAX_REASONING_ENDS, MAX_REASONING_TOKENS, ReasoningParams,
};
pub use context::MAX_SEQUENCE;
pub use draft::{
    CostCurve, Draft, DraftJob, DraftMemory, DraftMemoryStats, DraftParams, DraftSource,
    DraftStats, DraftStrategy, Drafter, MAX_DRAFT, MAX_NGRAM, MAX_SAVED_BYTES, MIN_INDEX_BYTES,
    MIN_MEMORY_BYTES, draft_batch,
};
pub use edits::{apply_mask, whitelist_mask};
pub use error::{Error, ErrorKind, Result};
pub use logprobs::{
    Arrays, HostPosition, JsonParams, JsonShape, Logprobs, MAX_ENTRIES, Position, Stats,
};
pub use probs::{
    Candidate, Logit, MAX_ROWS, MAX_THREADS, Pool, Query, Row, RowError, Rows, Scale, Scan,
    Scanner, Score, Scores, softmax, softmax_in_place,
};
pub use sequence::{SampleJob, Sampler, Sequence, SequenceParams, Step, sample_batch};
pub use settings::{
    BadWords, Bias, MAX_BAD_WORD_TOKENS, MAX_BAD_WORDS, MAX_ORDER, MAX_PHRASE_BYTES, MAX_PHRASES,
    MAX_STRING_BYTES, MAX_STRINGS, Mirostat, OutputKind, PREFER_BIAS, Preset, SamplerParams,
    Schedule, Stage,
};
pub use simd::SimdLevel;
pub use summary::{Fetch, Summary};
pub use text::Finish;
pub use token::{Entry, MAX_VOCAB, MEDIA_TOKEN, TokenId, TokenLogprob};
pub use vocab::{MAX_TOKEN_BYTES, MAX_VOCAB_BYTES, TokenKind, Vocab};
pub use {half, ndarray};
