//! The shapes with an object for each position: OpenAI chat, and both of llama.cpp's.

use super::{Position, Text, Writer};
use crate::{Result, TokenKind};

fn probability(logprob: f32) -> f32 {
    logprob.exp()
}

impl<'a> Writer<'a> {
    pub(super) fn chat(&self, out: &mut Text) -> Result<()> {
        let shown = self.positions().filter(|position| {
            self.options.keep_eos || self.kind(position.token) != TokenKind::Eos
        });
        out.raw(r#"{"content":"#)?;
        self.objects(shown, out)?;
        out.raw(r#","refusal":null}"#)
    }

    pub(super) fn llama(&self, out: &mut Text) -> Result<()> {
        self.objects(self.positions(), out)
    }

    pub(super) fn llama_classic(&self, out: &mut Text) -> Result<()> {
        out.array(self.positions(), |out, position| {
            out.raw("{")?;
            self.classic_fields(&position, out)?;
            out.raw("}")
        })
    }

    fn objects(&self, positions: impl Iterator<Item = Position<'a>>, out: &mut Text) -> Result<()> {
        out.array(positions, |out, position| {
            self.open_token(&position, position.chosen_index, out)?;
            out.raw(match self.options.probs {
                true => r#","top_probs":"#,
                false => r#","top_logprobs":"#,
            })?;
            out.array(0..position.n_listed, |out, entry| {
                self.open_token(&position, Some(entry), out)?;
                out.raw("}")
            })?;
            if self.options.with_classic {
                out.raw(",")?;
                self.classic_fields(&position, out)?;
            }
            out.raw("}")
        })
    }

    /// The object of an entry, or of an empty position's token, without its closing brace.
    fn open_token(
        &self,
        position: &Position<'a>,
        entry: Option<usize>,
        out: &mut Text,
    ) -> Result<()> {
        out.raw(r#"{"id":"#)?;
        out.integer(entry.map_or(position.token, |entry| position.ids[entry]))?;
        out.raw(r#","token":"#)?;
        let bytes = match entry {
            Some(entry) => {
                self.entry_string(position, entry, Text::string, out)?;
                self.entry_bytes(position, entry)?
            }
            None => {
                out.string(self.token_bytes(position)?)?;
                self.token_bytes(position)?
            }
        };
        out.raw(r#","bytes":"#)?;
        out.byte_array(bytes)?;
        let value = entry.map(|entry| position.logprobs[entry]);
        if self.options.probs {
            out.raw(r#","prob":"#)?;
            out.number(value.map(probability))
        } else {
            out.raw(r#","logprob":"#)?;
            out.number(value)
        }
    }

    fn classic_fields(&self, position: &Position<'a>, out: &mut Text) -> Result<()> {
        out.raw(r#""content":"#)?;
        classic_string(out, self.token_bytes(position)?)?;
        out.raw(r#","probs":"#)?;
        out.array(position.listed().enumerate(), |out, (index, entry)| {
            out.raw(r#"{"tok_str":"#)?;
            self.entry_string(position, index, classic_string, out)?;
            out.raw(r#","prob":"#)?;
            out.number(Some(probability(entry.logprob)))?;
            out.raw("}")
        })
    }
}

/// The classic shape has no `bytes`; its servers spell a lone byte of a character this way.
fn classic_string(out: &mut Text, bytes: &[u8]) -> Result<()> {
    match bytes {
        [0x80..=0xff] => out.hex_string("byte: ", bytes),
        _ => out.string(bytes),
    }
}
