//! A row that stays on its device, known by its best tokens and the mass of the rest.

use std::fmt;

use super::order::Key;
use super::scale::Normaliser;
use super::source::{MASKED, Source};
use super::{Query, Score};
use crate::error::{check_limit, ensure, failure};
use crate::memory::TryGrow;
use crate::simd::{BLOCK, Block};
use crate::token::{check_vocab_size, index_of};
use crate::{Entry, Error, ErrorKind, MAX_VOCAB, Result, TokenId, TokenLogprob};

/// Gets whole rows, when their summaries cannot prove a result.
pub trait Fetch: Sync {
    /// Writes the row's first logits, as many as there is room for.
    fn fetch(&self, row: usize, logits: &mut [f32]) -> Result<(), Box<dyn std::error::Error>>;
}

/// A row in brief. A call gives what the whole row would: the same token, and logprobs within 1e-5.
/// Where the summary cannot prove that, the call fetches the row.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Summary<'a> {
    /// Distinct tokens in any order, each with its logit in `logprob`, and its rank or 0.
    pub entries: &'a [Entry],
    /// The row's length.
    pub n_vocab: usize,
    /// No other token has a greater logit.
    pub floor: f32,
    /// The other tokens' sum of exp(logit - floor).
    pub tail: f64,
    /// The temperature that the sampler is expected to use. Default 1.
    pub temperature: f32,
    /// Their sum of exp((logit - floor) / temperature).
    pub tempered_tail: f64,
    /// It says nothing, as when the row has NaN or +inf. The row is fetched, to name the fault.
    pub is_void: bool,
    /// Where the whole row is.
    pub source: &'a dyn Fetch,
    /// Its index there.
    pub row: usize,
}

impl fmt::Debug for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Summary");
        fields
            .field("entries", &self.entries)
            .field("floor", &self.floor);
        fields.field("tail", &self.tail).finish_non_exhaustive()
    }
}

impl<'a> Summary<'a> {
    /// A summary of `source`'s row that says nothing, until its fields are set and `is_void` is not.
    pub fn void(n_vocab: usize, source: &'a dyn Fetch, row: usize) -> Self {
        Self {
            entries: &[],
            n_vocab,
            floor: MASKED,
            tail: 0.0,
            temperature: 1.0,
            tempered_tail: 0.0,
            is_void: true,
            source,
            row,
        }
    }

    /// One summary from those of a row's consecutive shards, each of which numbers its tokens from 0.
    /// `source` gives the joined row.
    pub fn merge(
        shards: &[Summary],
        entries: &'a mut Vec<Entry>,
        source: &'a dyn Fetch,
        row: usize,
    ) -> Result<Self> {
        ensure!(!shards.is_empty(), "there are no shards");
        let mut merged = Self::void(0, source, row);
        merged.is_void = shards.iter().any(|shard| shard.is_void);
        if !merged.is_void {
            merged.temperature = shards[0].temperature;
        }
        let sizes = shards.iter().map(|shard| shard.n_vocab);
        merged.n_vocab = sizes.fold(0, usize::saturating_add);
        check_limit("the shards' number of tokens", merged.n_vocab, MAX_VOCAB)?;
        for (shard, i) in shards.iter().zip(0..) {
            shard
                .check()
                .map_err(|error| error.at(format_args!("shard {i}")))?;
            let (own, first) = (shard.temperature, merged.temperature);
            ensure!(
                merged.is_void || own == first,
                "shard {i} has temperature {own}, but shard 0 has {first}"
            );
            merged.floor = merged.floor.max(shard.floor);
        }
        entries.clear();
        let mut first_id = 0;
        for shard in shards.iter().filter(|_| !merged.is_void) {
            entries.try_reserve(shard.entries.len())?;
            entries.extend(shard.entries.iter().map(|&entry| Entry {
                id: first_id + entry.id,
                // A rank within a shard says nothing of the row.
                rank: 0,
                ..entry
            }));
            first_id += shard.n_vocab as TokenId;
            if shard.floor > MASKED {
                let gap = f64::from(shard.floor) - f64::from(merged.floor);
                merged.tail += shard.tail * libm::exp(gap);
                merged.tempered_tail +=
                    shard.tempered_tail * libm::exp(gap / f64::from(shard.temperature));
            }
        }
        Ok(Self { entries, ..merged })
    }

    fn check(&self) -> Result<()> {
        check_vocab_size(self.n_vocab)?;
        if self.is_void {
            return Ok(());
        }
        let Self {
            floor,
            temperature,
            n_vocab,
            ..
        } = *self;
        ensure!(floor < f32::INFINITY, "the summary's floor is {floor}");
        ensure!(
            temperature > 0.0 && temperature.is_finite(),
            "the summary's temperature is {temperature}; it must be finite and above 0"
        );
        for tail in [self.tail, self.tempered_tail] {
            ensure!(
                (0.0..=2.0 * n_vocab as f64).contains(&tail),
                "the summary has a tail of {tail}, which {n_vocab} tokens cannot give"
            );
        }
        check_limit(
            "the summary's number of entries",
            self.entries.len(),
            n_vocab,
        )?;
        for &Entry {
            id,
            logprob: logit,
            rank,
        } in self.entries
        {
            index_of(id, n_vocab).map_err(|error| error.at("the summary"))?;
            ensure!(
                logit < f32::INFINITY,
                "the summary gives token {id} a logit of {logit}"
            );
            ensure!(
                rank as usize <= n_vocab,
                "the summary gives token {id} a rank of {rank}"
            );
        }
        Ok(())
    }

    /// The whole row, in `logits`.
    pub(crate) fn fetch<'b>(&self, logits: &'b mut Vec<f32>) -> Result<&'b [f32]> {
        check_vocab_size(self.n_vocab)?;
        logits.try_resize(self.n_vocab, 0.0)?;
        self.source
            .fetch(self.row, logits)
            .map_err(|cause| failure!(BackendFailed, "the row could not be fetched: {cause}"))?;
        Ok(logits)
    }
}

/// The summary does not settle the question. It never reaches a caller: the row is fetched.
pub(crate) const UNPROVEN: Error = Error::new(ErrorKind::Internal, "the summary proves nothing");

pub(crate) fn prove(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(UNPROVEN) }
}

/// A checked summary, arranged for questions.
#[derive(Clone, Debug, Default)]
pub(crate) struct Known {
    by_id: Vec<Entry>,
    /// The tokens above the floor, best first. No unknown token can come between them.
    leaders: Vec<Key>,
    n_vocab: usize,
    floor: f32,
    tail: f64,
}

impl Known {
    pub(crate) fn load(&mut self, summary: &Summary) -> Result<()> {
        summary.check()?;
        prove(!summary.is_void)?;
        (self.n_vocab, self.floor, self.tail) = (summary.n_vocab, summary.floor, summary.tail);
        self.by_id.clear();
        self.by_id.try_extend(summary.entries)?;
        self.by_id.sort_unstable_by_key(|entry| entry.id);
        for pair in self.by_id.windows(2) {
            ensure!(
                pair[0].id != pair[1].id,
                "token id {} is in the summary twice",
                pair[0].id
            );
        }
        self.leaders.try_reset(self.by_id.len())?;
        let above = self.by_id.iter().filter(|entry| entry.logprob > self.floor);
        self.leaders
            .extend(above.map(|entry| Key::new(entry.logprob, entry.id as usize)));
        self.leaders.sort_unstable();
        prove(!self.leaders.is_empty())
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        &self.by_id
    }

    pub(crate) fn find(&self, index: usize) -> Option<&Entry> {
        let found = self
            .by_id
            .binary_search_by_key(&index, |entry| entry.id as usize);
        found.ok().map(|place| &self.by_id[place])
    }

    /// What [`Score::fill`] would give for the whole row.
    pub(crate) fn score(
        &self,
        chosen: Option<TokenId>,
        query: &Query,
        score: &mut Score,
    ) -> Result<()> {
        let is_complete = self.floor == MASKED;
        prove(!query.entropy && (query.k <= self.leaders.len() || is_complete))?;
        let max = self.leaders[0].logit();
        let weight = |logit: f32| libm::exp(f64::from(logit) - f64::from(max));
        let listed: f64 = self.by_id.iter().map(|entry| weight(entry.logprob)).sum();
        let normaliser = Normaliser::new(query.scale, max, listed + self.tail * weight(self.floor));
        // An id that is out of range is left for the whole row to refuse.
        let logit_of = |id: TokenId| match self.find(id as usize) {
            Some(entry) => Ok(entry.logprob),
            None => prove(is_complete && (id as usize) < self.n_vocab).map(|()| MASKED),
        };

        let top = &self.leaders[..query.k.min(self.leaders.len())];
        score.top.try_reset(top.len())?;
        score.top.extend(top.iter().map(|key| TokenLogprob {
            id: key.index() as TokenId,
            logprob: normaliser.value(key.logit()),
        }));
        let entry = |id: TokenId| {
            let entry = self.find(id as usize).ok_or(UNPROVEN)?;
            let place = self
                .leaders
                .binary_search(&Key::new(entry.logprob, id as usize));
            let rank = place.map_or(entry.rank, |place| place as u32 + 1);
            prove(rank > 0).map(|()| Entry {
                id,
                logprob: normaliser.value(entry.logprob),
                rank,
            })
        };
        score.chosen = chosen.map(entry).transpose()?;
        score.given.try_reset(query.ids.len())?;
        for &id in query.ids {
            score.given.push(TokenLogprob {
                id,
                logprob: normaliser.value(logit_of(id)?),
            });
        }
        score.entropy = None;
        Ok(())
    }
}

/// The most that each logit can be.
impl Source for Known {
    fn len(&self) -> usize {
        self.n_vocab
    }

    fn logit(&self, index: usize) -> f32 {
        self.find(index).map_or(self.floor, |entry| entry.logprob)
    }

    fn block<'s>(&'s self, index: usize, spare: &'s mut Block) -> &'s Block {
        let logit = |id| {
            if id < self.n_vocab {
                self.logit(id)
            } else {
                MASKED
            }
        };
        *spare = std::array::from_fn(|i| logit(index * BLOCK + i));
        spare
    }
}
