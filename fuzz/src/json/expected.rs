//! The JSON that docs/logprobs.md describes, built plainly.

use std::ops::Range;

use logitkit::ffi::*;
use serde_json::{Map, Value, json};

use crate::abi::contents::{Entry, Position, contents, scale_of};
use crate::abi::vocab::{Token, Vocab};
use crate::call::LGK_END;

pub struct Expected<'a> {
    pub buffer: *const lgk_logprobs,
    pub vocab: Option<&'a Vocab>,
    positions: Vec<Position>,
    scale: lgk_scale,
}

impl<'a> Expected<'a> {
    pub fn new(buffer: *const lgk_logprobs, vocab: Option<&'a Vocab>) -> Self {
        Self {
            buffer,
            vocab,
            positions: contents(buffer),
            scale: scale_of(buffer),
        }
    }

    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// Cuts a good range short, so that its entries and their bytes count at most `budget`.
    pub fn within(&self, budget: usize, (start, end): (usize, usize)) -> (usize, usize) {
        let last = if end == LGK_END { self.len() } else { end };
        let weight = |entry: &Entry| 16 + self.bytes(entry.id, &entry.bytes).map_or(0, <[_]>::len);
        let mut spent = 0;
        let mut positions = self.positions.get(start..last).into_iter().flatten();
        let n_before = positions.position(|position| {
            spent += position.entries.iter().map(weight).sum::<usize>();
            spent > budget
        });
        (start, n_before.map_or(end, |n_before| start + n_before))
    }

    /// None if the request is bad, or a token has no bytes.
    pub fn json(&self, params: lgk_json_params, range: Range<usize>) -> Option<Value> {
        let lgk_json_params {
            shape,
            flags,
            text_offset,
            ..
        } = params;
        let has_probs = shape == LGK_SHAPE_LLAMA_CLASSIC
            || flags & (LGK_JSON_PROBS | LGK_JSON_WITH_CLASSIC) != 0;
        if flags & !super::flags_of(shape, flags) != 0
            || (has_probs && self.scale == LGK_SCALE_LOGIT)
            || (text_offset != 0 && shape != LGK_SHAPE_COMPLETIONS)
        {
            return None;
        }
        let positions = self.positions.get(range.clone())?.iter();
        match shape {
            LGK_SHAPE_CHAT => {
                let keeps_eos = flags & LGK_JSON_KEEP_EOS != 0;
                let shown =
                    positions.filter(|position| keeps_eos || self.kind(position) != LGK_TOKEN_EOS);
                let content: Option<Value> =
                    shown.map(|position| self.object(position, flags)).collect();
                Some(json!({"content": content?, "refusal": null}))
            }
            LGK_SHAPE_COMPLETIONS => self.completions(params, range),
            LGK_SHAPE_LLAMA => positions
                .map(|position| self.object(position, flags))
                .collect(),
            LGK_SHAPE_LLAMA_CLASSIC => positions
                .map(|position| self.with_classic(position, json!({})))
                .collect(),
            _ => None,
        }
    }

    fn token(&self, id: i32) -> Option<&'a Token> {
        self.vocab?.tokens.get(id as usize)
    }

    fn kind(&self, position: &Position) -> lgk_token_kind {
        self.token(position.token)
            .map_or(LGK_TOKEN_TEXT, |token| token.kind)
    }

    fn bytes<'b>(&'b self, id: i32, own: &'b Option<Vec<u8>>) -> Option<&'b [u8]> {
        match own {
            Some(own) => Some(own),
            None if id == LGK_MEDIA_TOKEN => Some(&[]),
            None => Some(&self.token(id)?.bytes),
        }
    }

    fn object(&self, position: &Position, flags: lgk_json_flags) -> Option<Value> {
        let (key, list_key, number): (_, _, fn(&Entry) -> f64) = match flags & LGK_JSON_PROBS {
            0 => ("logprob", "top_logprobs", logprob),
            _ => ("prob", "top_probs", probability),
        };
        let fields = |id, own, entry: Option<&Entry>| {
            let bytes = self.bytes(id, own)?;
            Some(
                json!({"id": id, "token": String::from_utf8_lossy(bytes), "bytes": bytes, key: entry.map(number)}),
            )
        };
        let mut object = fields(position.token, &position.bytes, position.chosen())?;
        let listed = position.entries[..position.n_listed].iter();
        object[list_key] = listed
            .map(|entry| fields(entry.id, &entry.bytes, Some(entry)))
            .collect::<Option<_>>()?;
        match flags & LGK_JSON_WITH_CLASSIC {
            0 => Some(object),
            _ => self.with_classic(position, object),
        }
    }

    fn with_classic(&self, position: &Position, mut object: Value) -> Option<Value> {
        let text = |id, own| match self.bytes(id, own)? {
            [byte @ 0x80..=0xff] => Some(format!(r"byte: \x{byte:02x}")),
            bytes => Some(String::from_utf8_lossy(bytes).into_owned()),
        };
        let listed = position.entries[..position.n_listed].iter();
        let probs = listed.map(|entry| {
            Some(json!({"tok_str": text(entry.id, &entry.bytes)?, "prob": probability(entry)}))
        });
        object["probs"] = probs.collect::<Option<_>>()?;
        object["content"] = text(position.token, &position.bytes)?.into();
        Some(object)
    }

    fn completions(&self, params: lgk_json_params, range: Range<usize>) -> Option<Value> {
        let positions = || self.positions[range.clone()].iter();
        let tokens =
            positions().map(|position| self.bytes(position.token, &position.bytes).map(key));
        let mut object = json!({
            "tokens": tokens.collect::<Option<Value>>()?,
            "token_logprobs": positions().map(|position| position.chosen().map(logprob)).collect::<Value>(),
            "top_logprobs": positions().map(|position| self.map(position)).collect::<Option<Value>>()?,
            "text_offset": self.offsets(params, range.end)?[range.start..],
        });
        if params.flags & LGK_JSON_WITH_CONTENT != 0 {
            object["content"] = positions()
                .map(|position| self.object(position, params.flags))
                .collect::<Option<_>>()?;
        }
        Some(object)
    }

    fn map(&self, position: &Position) -> Option<Value> {
        let mut rising: Vec<_> = position.entries.iter().collect();
        rising.sort_by(|a, b| a.value.total_cmp(&b.value));
        let mut map = Map::new();
        for entry in rising {
            map.insert(
                key(self.bytes(entry.id, &entry.bytes)?),
                logprob(entry).into(),
            );
        }
        Some(if map.is_empty() {
            Value::Null
        } else {
            map.into()
        })
    }

    /// For each position, the character that holds its first byte, or that has yet to end.
    fn offsets(&self, params: lgk_json_params, end: usize) -> Option<Vec<usize>> {
        let (mut text, mut spans) = (Vec::new(), Vec::new());
        for position in &self.positions[..end] {
            let start = text.len();
            if params.flags & LGK_JSON_SKIP_SPECIAL == 0 || self.kind(position) == LGK_TOKEN_TEXT {
                text.extend(self.bytes(position.token, &position.bytes)?);
            }
            spans.push(start..text.len());
        }
        let mut starts = Vec::new();
        let mut place = 0;
        for chunk in text.utf8_chunks() {
            starts.extend(chunk.valid().char_indices().map(|(index, _)| place + index));
            place += chunk.valid().len();
            starts.extend((!chunk.invalid().is_empty()).then_some(place));
            place += chunk.invalid().len();
        }
        let offset = |span: Range<usize>| {
            if !span.is_empty() {
                return starts.partition_point(|&start| start <= span.start) - 1;
            }
            let n_before = starts.partition_point(|&start| start < span.start);
            let last = starts[..n_before]
                .last()
                .map_or(&[][..], |&start| &text[start..span.start]);
            let is_open = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
            n_before - usize::from(is_open)
        };
        Some(
            spans
                .into_iter()
                .map(|span| params.text_offset.saturating_add(offset(span)))
                .collect(),
        )
    }
}

fn logprob(entry: &Entry) -> f64 {
    if entry.value.is_finite() {
        entry.value.into()
    } else {
        -9999.0
    }
}

fn probability(entry: &Entry) -> f64 {
    f64::from(entry.value).exp()
}

fn key(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) if !text.starts_with(r"bytes:\x") => text.to_owned(),
        _ => bytes.iter().fold("bytes:".to_owned(), |text, byte| {
            text + &format!(r"\x{byte:02x}")
        }),
    }
}
