//! The buffer as the JSON that OpenAI's and llama.cpp's clients read.

mod completions;
mod decimal;
mod line;
mod lists;
mod params;
mod text;
mod writer;

use std::ops::RangeBounds;

pub use params::{JsonParams, JsonShape};
use text::Text;
use writer::Writer;

use crate::{Logprobs, Result, Vocab};

impl Logprobs {
    /// Appends the JSON of a range of positions to `json`, which an error leaves as it was.
    ///
    /// A token's text is the bytes given with it, or else those in `vocab`.
    pub fn write_json(
        &self,
        range: impl RangeBounds<usize>,
        vocab: Option<&Vocab>,
        params: impl Into<JsonParams>,
        json: &mut Vec<u8>,
    ) -> Result<()> {
        let writer = Writer {
            buffer: self,
            range: self.check_range(range)?,
            vocab,
            params: params.into(),
        };
        writer.params.check(self.scale())?;
        let len = json.len();
        // Owned, so that the compiler knows that writing text cannot change the vector's length.
        let mut text = Text(std::mem::take(json));
        let written = match writer.params.shape {
            JsonShape::Chat => writer.chat(&mut text),
            JsonShape::Completions => writer.completions(&mut text),
            JsonShape::Llama => writer.llama(&mut text),
            JsonShape::LlamaClassic => writer.llama_classic(&mut text),
        };
        *json = text.0;
        written.inspect_err(|_| json.truncate(len))
    }

    /// [`write_json`](Self::write_json) into a new string.
    pub fn to_json(
        &self,
        range: impl RangeBounds<usize>,
        vocab: Option<&Vocab>,
        params: impl Into<JsonParams>,
    ) -> Result<String> {
        let mut json = Vec::new();
        self.write_json(range, vocab, params, &mut json)?;
        Ok(String::from_utf8(json).expect("the writer escapes or replaces what is not UTF-8"))
    }
}
