//! The buffer as the JSON that OpenAI's and llama.cpp's clients read.

mod completions;
mod line;
mod lists;
mod offsets;
mod text;

use std::ops::{Range, RangeBounds};

pub(super) use offsets::OffsetCache;
use text::Text;

use super::{Logprobs, Position};
use crate::error::{ensure, invalid};
use crate::vocab::Short;
use crate::{MEDIA_TOKEN, Result, Scale, TokenId, TokenKind, Vocab, simd};

/// Which API's JSON to write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum JsonShape {
    /// The `logprobs` object of an OpenAI chat completion. It leaves out EOS tokens.
    #[default]
    Chat,
    /// The `logprobs` object of an OpenAI text completion.
    Completions,
    /// llama.cpp's `completion_probabilities` array.
    Llama,
    /// That array as older llama.cpp and ik_llama.cpp have it: `content`, `probs`, `tok_str`.
    LlamaClassic,
}

/// A shape and its variations. One that the shape does not have is an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct JsonParams {
    /// The shape.
    pub shape: JsonShape,
    /// `Chat`: EOS tokens are not left out, as for a reply that went on past one.
    pub keep_eos: bool,
    /// `Llama`: `prob` and `top_probs` in place of `logprob` and `top_logprobs`.
    pub probs: bool,
    /// `Llama`: each element has the classic fields too.
    pub with_classic: bool,
    /// `Completions`: adds `content`, an array in the `Llama` shape and with its variations.
    pub with_content: bool,
    /// `Completions`: special tokens are not in the text, so they do not advance `text_offset`.
    pub skip_special: bool,
    /// `Completions`: the code points before the buffer's first position, such as a prompt's.
    pub text_offset: u64,
}

impl From<JsonShape> for JsonParams {
    fn from(shape: JsonShape) -> Self {
        Self {
            shape,
            ..Self::default()
        }
    }
}

impl JsonParams {
    fn check(&self, scale: Scale) -> Result<()> {
        let shape = self.shape;
        let is_completions = shape == JsonShape::Completions;
        let has_llama_list = shape == JsonShape::Llama || self.with_content;
        for (name, is_set, applies) in [
            ("keep_eos", self.keep_eos, shape == JsonShape::Chat),
            ("with_content", self.with_content, is_completions),
            ("skip_special", self.skip_special, is_completions),
            ("text_offset", self.text_offset != 0, is_completions),
            ("probs", self.probs, has_llama_list),
            ("with_classic", self.with_classic, has_llama_list),
        ] {
            ensure!(
                applies || !is_set,
                "{name} does not apply to the {shape:?} shape"
            );
        }
        let needs_logprobs = self.probs || self.with_classic || shape == JsonShape::LlamaClassic;
        ensure!(
            scale == Scale::Logprob || !needs_logprobs,
            "probabilities cannot be written from a buffer of logits"
        );
        Ok(())
    }
}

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
        let len = json.len();
        // Owned, so that the compiler knows that writing text cannot change the vector's length.
        let mut text = Text(std::mem::take(json));
        let written = writer.write(&mut text);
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

struct Writer<'a> {
    buffer: &'a Logprobs,
    range: Range<usize>,
    vocab: Option<&'a Vocab>,
    params: JsonParams,
}

impl<'a> Writer<'a> {
    fn write(&self, out: &mut Text) -> Result<()> {
        self.params.check(self.buffer.scale())?;
        match self.params.shape {
            JsonShape::Chat => self.chat(out),
            JsonShape::Completions => self.completions(out),
            JsonShape::Llama => self.llama(out),
            JsonShape::LlamaClassic => self.llama_classic(out),
        }
    }

    fn positions(&self) -> impl Iterator<Item = Position<'a>> {
        self.range.clone().map(|index| self.buffer.position(index))
    }

    /// `positions`, for writing every entry. A model's step leaves none of their text in cache, so
    /// it is loaded one position ahead.
    fn positions_with_text(&self) -> impl Iterator<Item = Position<'a>> {
        let prefetch_text = |index: usize| {
            if let Some(vocab) = self.vocab.filter(|_| index < self.range.end) {
                let ids = self.buffer.position(index).ids.iter();
                ids.filter_map(|&id| vocab.short(id))
                    .for_each(simd::prefetch);
            }
        };
        prefetch_text(self.range.start);
        self.positions()
            .inspect(move |position| prefetch_text(position.index + 1))
    }

    /// An entry's short form, unless it has bytes of its own.
    #[inline(always)]
    fn short(&self, position: &Position, entry: usize) -> Option<&'a Short> {
        self.vocab?
            .short(position.ids[entry])
            .filter(|_| position.bytes(entry).is_none())
    }

    /// Writes `before`, an entry's text, `between` and a number. `spell` is for text that is not
    /// short and plain.
    #[inline(always)]
    fn text_and_number(
        &self,
        (position, entry): (&Position<'a>, usize),
        [before, between]: [&str; 2],
        spell: impl FnOnce(&mut Text, &[u8]) -> Result<()>,
        number: f32,
        out: &mut Text,
    ) -> Result<()> {
        let Some(text) = self.short(position, entry).and_then(Short::text) else {
            out.raw(before)?;
            spell(out, self.entry_bytes(position, entry)?)?;
            out.raw(between)?;
            return out.number(Some(number));
        };
        out.line(
            line::SMALL,
            #[inline(always)]
            |line| {
                line.raw(before);
                line.short_string(text);
                line.raw(between);
                line.number(Some(number));
            },
        )
    }

    #[inline]
    fn entry_bytes(&self, position: &Position<'a>, entry: usize) -> Result<&'a [u8]> {
        self.bytes(position, position.ids[entry], position.bytes(entry))
    }

    fn token_bytes(&self, position: &Position<'a>) -> Result<&'a [u8]> {
        self.bytes(position, position.token, position.token_bytes())
    }

    #[inline]
    fn bytes(&self, position: &Position, id: TokenId, own: Option<&'a [u8]>) -> Result<&'a [u8]> {
        let bytes = match (own, self.vocab) {
            (Some(own), _) => Ok(own),
            _ if id == MEDIA_TOKEN => Ok(&[][..]),
            (None, Some(vocab)) => vocab.bytes(id),
            (None, None) => Err(invalid!(
                "token id {id} has no bytes, and there is no vocabulary"
            )),
        };
        bytes.map_err(|error| error.at(format_args!("position {}", position.index)))
    }

    fn kind(&self, id: TokenId) -> TokenKind {
        self.vocab
            .and_then(|vocab| vocab.kind(id).ok())
            .unwrap_or_default()
    }
}
