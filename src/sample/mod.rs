//! Sampling: sparse edits, then temperature and filters, then the draw, then text and stops.

mod bad_words;
mod batch;
mod bias;
mod draw;
mod edits;
mod filters;
mod formulas;
mod history;
mod kept;
mod list;
mod mask;
mod mirostat;
mod needs;
mod overlay;
mod params;
mod pick;
mod processed;
mod random;
mod repeats;
mod reply;
mod retry;
mod sampler;
mod speculation;
mod stop_strings;
mod tail;
mod validate;

pub use bad_words::{BadWords, MAX_BAD_WORD_TOKENS, MAX_BAD_WORDS};
pub use batch::{SampleJob, sample_batch};
pub use bias::{Bias, PREFER_BIAS};
pub use history::MAX_SEQUENCE;
pub use mask::{apply_mask, whitelist_mask};
pub use params::{Mirostat, OutputKind, Preset, SamplerParams, Schedule, Stage};
pub use reply::Finish;
pub use sampler::Sampler;
pub(crate) use sampler::with_kept_list;
pub use validate::{MAX_STRING_BYTES, MAX_STRINGS};
