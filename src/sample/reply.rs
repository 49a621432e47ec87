//! A reply's text, and why it ended.

use super::params::OutputKind;
use super::settings::Settings;
use super::stop_strings::StopSearch;
use crate::memory::try_to_string;
use crate::{Result, TokenId, TokenKind};

/// Why a reply ended. If several hold at once, it is the first of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finish {
    /// One of the vocabulary's EOS tokens.
    Eos,
    /// The token at this index of `stop_ids`.
    StopId(usize),
    /// The string at this index of `stop_strings`.
    StopString(usize),
    /// `max_tokens`.
    MaxTokens,
    /// `context_length`.
    ContextLength,
    /// A [`Sequence`](crate::Sequence) met a row that it could not sample.
    Error,
}

const REPLACEMENT: &str = "\u{fffd}";

#[derive(Debug)]
pub(super) struct Reply {
    text: String,
    /// The first bytes of a character, which are not in the text yet.
    open: [u8; 4],
    n_open: usize,
    search: StopSearch,
    /// The text's last bytes, which may yet be cut as part of a stop string.
    n_held: usize,
    n_tokens: usize,
    n_taken: usize,
    pub(super) finish: Option<Finish>,
}

impl Reply {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        let params = &settings.params;
        let longest = params.stop_strings.iter().map(String::len).max();
        let mut reply = Self {
            text: String::new(),
            open: [0; 4],
            n_open: 0,
            search: StopSearch::new(longest.filter(|_| params.skip_special).unwrap_or(0))?,
            n_held: 0,
            n_tokens: 0,
            n_taken: 0,
            finish: None,
        };
        reply.clear(settings);
        Ok(reply)
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        // `fail` and `rewind` cannot fail, and count on the room that the tokens so far reserved.
        let text = try_to_string(&self.text, self.text.capacity())?;
        Ok(Self {
            text,
            search: self.search.try_clone()?,
            ..*self
        })
    }

    pub(super) fn clear(&mut self, settings: &Settings) {
        self.text.clear();
        self.search.clear();
        (self.n_open, self.n_held, self.n_tokens, self.n_taken) = (0, 0, 0, 0);
        self.finish = (settings.params.max_tokens == Some(0)).then_some(Finish::MaxTokens);
    }

    /// Makes room, after which tokens with this many bytes can be pushed without failing.
    pub(super) fn reserve(&mut self, n_bytes: usize) -> Result<()> {
        let n_bytes = n_bytes.saturating_add(self.open.len());
        Ok(self
            .text
            .try_reserve(n_bytes.saturating_mul(REPLACEMENT.len()))?)
    }

    /// Adds a token of the vocabulary. `by_length` is the limit that it reaches, if any.
    pub(super) fn push(&mut self, settings: &Settings, token: TokenId, by_length: Option<Finish>) {
        let Settings { params, vocab, .. } = settings;
        let kind = vocab.kind(token).unwrap_or_default();
        let by_token = match kind == TokenKind::Eos && !params.ignore_eos {
            true => Some(Finish::Eos),
            false => settings.stop_index(token).map(Finish::StopId),
        };
        let is_skipped = kind != TokenKind::Text
            && params.skip_special
            && params.shown_special.binary_search(&token).is_err();
        let bytes = vocab.bytes(token).unwrap_or_default();
        self.n_tokens += 1;
        let (stops, may_stop) = (&settings.stop_strings, self.n_tokens > params.min_tokens);

        let (start, mut found) = (self.text.len(), None);
        if is_skipped {
            found = self.search.skip(stops, bytes, may_stop);
        } else if by_token.is_none() || params.keep_stop_text {
            bytes.iter().for_each(|&byte| self.decode(byte));
        }
        if by_token.or(by_length).is_some() || found.is_some() {
            self.close_character();
        }
        if by_token.is_some() {
            self.finish = by_token;
            return;
        }
        let found = found.or_else(|| self.search.read(stops, &self.text[start..], may_stop));
        let Some(found) = found else {
            (self.n_held, self.finish) = (self.search.n_held(stops), by_length);
            return;
        };
        if !found.text.is_empty() {
            self.text.truncate(match params.keep_stop_text {
                true => found.text.end,
                false => found.text.start,
            });
        }
        self.finish = Some(Finish::StopString(found.index));
    }

    pub(super) fn fail(&mut self) {
        self.close_character();
        self.finish = Some(Finish::Error);
    }

    /// Becomes what it was after `output`, which had not ended it.
    pub(super) fn rewind(&mut self, settings: &Settings, output: &[TokenId]) {
        let n_taken = self.n_taken;
        self.clear(settings);
        output.iter().for_each(|&id| self.push(settings, id, None));
        self.n_taken = n_taken.min(self.text().len());
    }

    /// The text that can no longer change.
    pub(super) fn text(&self) -> &str {
        match self.finish {
            Some(_) => &self.text,
            None => &self.text[..self.text.len() - self.n_held],
        }
    }

    pub(super) fn take_text(&mut self, kind: OutputKind) -> &str {
        let len = self.text().len();
        match kind {
            OutputKind::Delta => &self.text[std::mem::replace(&mut self.n_taken, len)..len],
            OutputKind::FinalOnly if self.finish.is_none() => "",
            _ => self.text(),
        }
    }

    fn close_character(&mut self) {
        if std::mem::take(&mut self.n_open) > 0 {
            self.text.push_str(REPLACEMENT);
        }
    }

    /// Lossy UTF-8 decoding, a byte at a time.
    fn decode(&mut self, byte: u8) {
        self.open[self.n_open] = byte;
        let n_before = std::mem::take(&mut self.n_open);
        match str::from_utf8(&self.open[..=n_before]) {
            Ok(character) => self.text.push_str(character),
            Err(error) if error.error_len().is_none() => self.n_open = n_before + 1,
            Err(_) => {
                self.text.push_str(REPLACEMENT);
                // The byte that broke a character may start another.
                if n_before > 0 {
                    self.decode(byte);
                }
            }
        }
    }
}
