//! The shapes with an object for each position: OpenAI chat, and both of llama.cpp's.

use super::{Position, Text, Writer};
use crate::{Result, TokenId, TokenKind};

fn probability(logprob: f32) -> f32 {
    libm::expf(logprob)
}

impl<'a> Writer<'a> {
    pub(super) fn chat(&self, out: &mut Text) -> Result<()> {
        let shown = self
            .positions()
            .filter(|position| self.kind(position.token) != TokenKind::Eos);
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
            let value = position.chosen().map(|entry| entry.logprob);
            self.open_token(position.token, self.token_bytes(&position)?, value, out)?;
            out.raw(match self.options.probs {
                true => r#","top_probs":"#,
                false => r#","top_logprobs":"#,
            })?;
            out.array(position.listed().enumerate(), |out, (index, entry)| {
                let bytes = self.entry_bytes(&position, index)?;
                self.open_token(entry.id, bytes, Some(entry.logprob), out)?;
                out.raw("}")
            })?;
            if self.options.with_classic {
                out.raw(",")?;
                self.classic_fields(&position, out)?;
            }
            out.raw("}")
        })
    }

    /// A token's object, without its closing brace.
    fn open_token(
        &self,
        id: TokenId,
        bytes: &[u8],
        value: Option<f32>,
        out: &mut Text,
    ) -> Result<()> {
        out.raw(r#"{"id":"#)?;
        out.integer(id)?;
        out.raw(r#","token":"#)?;
        out.string(bytes)?;
        out.raw(r#","bytes":"#)?;
        out.byte_array(bytes)?;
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
        classic_string(self.token_bytes(position)?, out)?;
        out.raw(r#","probs":"#)?;
        out.array(position.listed().enumerate(), |out, (index, entry)| {
            out.raw(r#"{"tok_str":"#)?;
            classic_string(self.entry_bytes(position, index)?, out)?;
            out.raw(r#","prob":"#)?;
            out.number(Some(probability(entry.logprob)))?;
            out.raw("}")
        })
    }
}

/// The classic shape has no `bytes`; its servers spell a lone byte of a character this way.
fn classic_string(bytes: &[u8], out: &mut Text) -> Result<()> {
    match bytes {
        [0x80..=0xff] => out.hex_string("byte: ", bytes),
        _ => out.string(bytes),
    }
}
