//! Positions that the host computed itself.

use hashbrown::HashSet;

use super::Logprobs;
use crate::error::ensure;
use crate::os::with_scratch;
use crate::token::index_of;
use crate::vocab::check_token_size;
use crate::{Entry, Error, MAX_VOCAB, MEDIA_TOKEN, Result, Scale, TokenId};

/// A position to [`append`](Logprobs::append).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct HostPosition<'a> {
    /// The chosen token. If it is among the alternatives, its values must agree.
    pub chosen: Entry,
    /// The alternatives, each at most once.
    pub ids: &'a [TokenId],
    /// A value for each alternative.
    pub logprobs: &'a [f32],
    /// A rank for each alternative, or none at all.
    pub ranks: &'a [u32],
    /// Bytes to use in place of the vocabulary's for the chosen token.
    pub chosen_bytes: Option<&'a [u8]>,
    /// The same for each alternative, or none at all.
    pub bytes: &'a [Option<&'a [u8]>],
}

impl<'a> HostPosition<'a> {
    /// A position without bytes of its own, or ranks for its alternatives.
    pub fn new(chosen: Entry, ids: &'a [TokenId], logprobs: &'a [f32]) -> Self {
        Self {
            chosen,
            ids,
            logprobs,
            ranks: &[],
            chosen_bytes: None,
            bytes: &[],
        }
    }

    fn check_lengths(&self) -> Result<()> {
        let (n_ids, n_logprobs) = (self.ids.len(), self.logprobs.len());
        ensure!(
            n_logprobs == n_ids,
            "there are {n_logprobs} logprobs for {n_ids} ids"
        );
        for (name, len) in [("ranks", self.ranks.len()), ("bytes", self.bytes.len())] {
            ensure!(
                len == 0 || len == n_ids,
                "there are {len} {name} for {n_ids} ids"
            );
        }
        Ok(())
    }
}

impl Logprobs {
    /// Appends a position that has a chosen token.
    pub fn append(&mut self, position: &HostPosition<'_>) -> Result<()> {
        self.append_with(position, &|index| {
            Ok(position.bytes.get(index).copied().flatten())
        })
    }

    /// `append`, with each alternative's bytes from `bytes_of`.
    pub(crate) fn append_with<'b>(
        &mut self,
        position: &HostPosition<'b>,
        bytes_of: &dyn Fn(usize) -> Result<Option<&'b [u8]>>,
    ) -> Result<()> {
        position.check_lengths()?;
        let HostPosition { chosen, ids, .. } = *position;
        check_size(position.chosen_bytes)?;
        for i in 0..ids.len() {
            let checked = bytes_of(i).and_then(check_size);
            checked.map_err(|error| error.at(format_args!("alternative {i}")))?;
        }
        self.check_entry(chosen)
            .map_err(|error| error.at("chosen"))?;
        self.reserve(1, ids.len() + usize::from(!ids.contains(&chosen.id)))?;
        self.all_or_nothing(|this| {
            with_id_set(ids.len(), |seen| {
                for (i, &id) in ids.iter().enumerate() {
                    ensure!(seen.insert(id), "ids[{i}]: token id {id} is listed twice");
                    let added =
                        bytes_of(i).and_then(|bytes| this.push_alternative(position, i, bytes));
                    added.map_err(|error| error.at(format_args!("alternative {i}")))?;
                }
                Ok(())
            })?;
            if !ids.contains(&chosen.id) {
                this.push_entry(chosen, position.chosen_bytes)?;
            }
            this.close_position(chosen.id, ids.len());
            Ok(())
        })
    }

    /// Appends a position that has a token but no values, such as a prompt's first.
    pub fn append_empty(&mut self, token: TokenId, bytes: Option<&[u8]>) -> Result<()> {
        if token != MEDIA_TOKEN {
            index_of(token, MAX_VOCAB)?;
        }
        check_size(bytes)?;
        self.reserve(1, 0)?;
        self.all_or_nothing(|this| this.push_bytes(bytes))?;
        self.close_position(token, 0);
        Ok(())
    }

    fn push_alternative<'b>(
        &mut self,
        position: &HostPosition<'b>,
        index: usize,
        mut bytes: Option<&'b [u8]>,
    ) -> Result<()> {
        let mut entry = Entry {
            id: position.ids[index],
            logprob: position.logprobs[index],
            rank: position.ranks.get(index).copied().unwrap_or(0),
        };
        self.check_entry(entry)?;
        if entry.id == position.chosen.id {
            let (listed, chosen) = (entry.logprob, position.chosen.logprob);
            ensure!(
                listed == chosen,
                "it is the chosen token, but has {listed} for its {chosen}"
            );
            if position.chosen.rank != 0 {
                entry.rank = position.chosen.rank;
            }
            bytes = position.chosen_bytes.or(bytes);
        }
        self.push_entry(entry, bytes)
    }

    fn check_entry(&self, entry: Entry) -> Result<()> {
        index_of(entry.id, MAX_VOCAB)?;
        let value = entry.logprob;
        match self.scale() {
            Scale::Logit => {
                ensure!(
                    value < f32::INFINITY,
                    "the logit is {value}; it must be finite or -inf"
                );
            }
            _ => {
                ensure!(value <= 0.0, "the logprob is {value}; it must be at most 0");
            }
        }
        Ok(())
    }
}

fn check_size(bytes: Option<&[u8]>) -> Result<()> {
    check_token_size(bytes.map_or(0, <[u8]>::len))
}

/// Lends an empty set with room for `capacity` ids.
pub(super) fn with_id_set(
    capacity: usize,
    work: impl FnOnce(&mut HashSet<TokenId>) -> Result<()>,
) -> Result<()> {
    with_scratch(|ids: &mut HashSet<TokenId>| {
        ids.clear();
        ids.try_reserve(capacity)
            .map_err(|_| Error::OUT_OF_MEMORY)?;
        work(ids)
    })
}
