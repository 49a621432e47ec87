//! A reply's text, how much of it can no longer change, and why it ended.

use super::loops::ends_in_loop;
use super::phrases::Phrases;
use super::stop_strings::StopStrings;
use super::utf8::Decoder;
use crate::context::Log;
use crate::memory::{room_to_ask, try_to_string};
use crate::os::hot;
use crate::settings::Settings;
use crate::simd::prefetch_all;
use crate::{OutputKind, Result, TokenId, TokenKind};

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
    /// A [`Sequence`](crate::Sequence) met a row that it could not sample, or its constraint failed.
    Error,
    /// The output ends with one block of tokens, `loop_repeats` times.
    Loop,
}

/// What came of a token.
pub(crate) enum Pushed {
    Open,
    Ended(Finish),
    /// It completes a banned phrase, which began at this token of the output.
    Phrase(usize),
}

/// The text after a token.
#[derive(Clone, Copy, Debug, Default)]
struct Mark {
    len: usize,
    /// Its last bytes, which may yet be cut as part of a stop string.
    n_held: u16,
    decoder: Decoder,
}

#[derive(Debug)]
pub(crate) struct Text {
    /// It keeps what a stop string cut, which a rewind brings back.
    all: String,
    marks: Log<Mark>,
    /// Once the reply has ended, the length that counts.
    end: Option<usize>,
    n_taken: usize,
    stop_strings: Option<StopStrings>,
    pub(crate) phrases: Option<Phrases>,
}

impl Text {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        let stops = Some(&settings.params.stop_strings).filter(|stops| !stops.is_empty());
        Ok(Self {
            all: String::new(),
            marks: Log::default(),
            end: None,
            n_taken: 0,
            stop_strings: stops.map(|stops| StopStrings::new(stops)).transpose()?,
            phrases: None,
        })
    }

    pub(crate) fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            // `close` counts on the room that the tokens so far reserved.
            all: try_to_string(&self.all, self.all.len() + Decoder::most_text(0))?,
            marks: self.marks.try_clone()?,
            stop_strings: self
                .stop_strings
                .as_ref()
                .map(StopStrings::try_clone)
                .transpose()?,
            phrases: self.phrases.as_ref().map(Phrases::try_clone).transpose()?,
            ..*self
        })
    }

    #[inline(always)]
    pub(crate) fn reserve(&mut self, n_tokens: usize, n_bytes: usize) -> Result<()> {
        let (all, n_more) = (&mut self.all, Decoder::most_text(n_bytes));
        all.try_reserve(room_to_ask(all.as_bytes(), all.capacity(), n_more))?;
        self.marks.reserve(n_tokens)?;
        self.stop_strings
            .iter_mut()
            .try_for_each(|own| own.reserve(n_tokens))?;
        self.phrases
            .iter_mut()
            .try_for_each(|own| own.reserve(n_tokens))
    }

    /// Asks for the lines that `push` will write.
    #[inline(always)]
    pub(crate) fn prefetch_near(&self) {
        prefetch_all(self.all.as_bytes().as_ptr_range().end);
        self.marks.prefetch_page();
    }

    #[inline(always)]
    pub(crate) fn prefetch_far(&self) {
        self.marks.prefetch_end();
    }

    /// Adds the output's last token. `by_length` is the limit that it reaches, if any.
    #[inline(always)]
    pub(crate) fn push(
        &mut self,
        settings: &Settings,
        output: &[TokenId],
        by_length: Option<Finish>,
        is_forced: bool,
    ) -> Pushed {
        let (Settings { params, vocab, .. }, token) = (settings, output[output.len() - 1]);
        let kind = vocab.kind(token).unwrap_or_default();
        let by_token = match kind == TokenKind::Eos && !params.ignore_eos {
            true => Some(Finish::Eos),
            false => settings.stop_index(token).map(Finish::StopId),
        };
        let may_stop = output.len() > params.min_tokens;
        let by_loop = || {
            (may_stop && params.loop_repeats > 0 && ends_in_loop(params, output))
                .then_some(Finish::Loop)
        };
        let mut finish = by_token.or(by_length).or_else(by_loop);

        let is_hidden = kind != TokenKind::Text
            && params.skip_special
            && params.shown_special.binary_search(&token).is_err();
        let bytes = vocab.bytes(token).unwrap_or_default();
        let (start, mut decoder) = (self.all.len(), self.marks.last().decoder);
        if !is_hidden && (by_token.is_none() || params.keep_stop_text) {
            bytes
                .iter()
                .for_each(|&byte| decoder.read(byte, &mut self.all));
        }
        if finish.is_some() {
            decoder.close(&mut self.all);
        }

        let (mut n_held, mut cut) = (0, None);
        if let Some(stops) = &mut self.stop_strings {
            let name = if is_hidden { bytes } else { &[] };
            let found = stops.push(name, &self.all[start..], may_stop && by_token.is_none());
            n_held = stops.n_held() as u16;
            if let Some(found) = found {
                decoder.close(&mut self.all);
                finish = Some(Finish::StopString(found.index));
                cut = (!found.text.is_empty()).then_some(match params.keep_stop_text {
                    true => found.text.end,
                    false => found.text.start,
                });
            }
        }
        let len = self.all.len();
        self.marks.push(Mark {
            len,
            n_held,
            decoder,
        });

        let end = cut.unwrap_or(len);
        match &mut self.phrases {
            Some(phrases) if is_forced => phrases.push_forced(),
            Some(phrases) => {
                let shown = &self.all[start..end.max(start)];
                if let Some(began) = phrases.push(shown, decoder.is_open()) {
                    return Pushed::Phrase(began);
                }
            }
            None => {}
        }
        self.end = finish.map(|_| end);
        finish.map_or(Pushed::Open, Pushed::Ended)
    }

    /// Ends the text where it is, if it has not ended.
    pub(crate) fn close(&mut self) {
        if self.end.is_none() {
            self.marks.last().decoder.close(&mut self.all);
            self.end = Some(self.all.len());
        }
    }

    /// Becomes what it was after tokens that had not ended it.
    pub(crate) fn truncate(&mut self, n_tokens: usize) {
        let n_final = self.n_final();
        self.marks.truncate(n_tokens);
        self.all.truncate(self.marks.last().len);
        self.stop_strings
            .iter_mut()
            .for_each(|own| own.truncate(n_tokens));
        if let Some(phrases) = &mut self.phrases {
            phrases.settle(n_final);
            phrases.truncate(n_tokens);
        }
        self.end = None;
        self.n_taken = self.n_taken.min(self.final_text().len());
    }

    /// Whether the last token ends within a character.
    pub(crate) fn is_in_character(&self) -> bool {
        self.marks.last().decoder.is_open()
    }

    /// The tokens of output that no banned phrase can take back.
    pub(crate) fn n_final(&self) -> usize {
        let phrases = self.phrases.as_ref().filter(|_| self.end.is_none());
        phrases.map_or(self.marks.len(), Phrases::n_final)
    }

    /// The text that can no longer change.
    #[inline(always)]
    pub(crate) fn final_text(&self) -> &str {
        let mark = self.marks.after(self.n_final());
        &self.all[..self.end.unwrap_or(mark.len - usize::from(mark.n_held))]
    }

    hot!(
        "step",
        pub(crate) fn take(&mut self, kind: OutputKind) -> &str {
            let len = self.final_text().len();
            match kind {
                OutputKind::Delta => &self.all[std::mem::replace(&mut self.n_taken, len)..len],
                OutputKind::FinalOnly if self.end.is_none() => "",
                _ => &self.all[..len],
            }
        }
    );
}
