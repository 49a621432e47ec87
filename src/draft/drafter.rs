//! One request's drafter: its context, and the calls that change it and draft from it.

use std::ops::Range;

use super::index::{Index, check_ids};
use super::params::{DraftParams, DraftStrategy, MAX_DRAFT};
use super::plan::{CostCurve, LEAST_CHANCE, Throughput};
use super::proposal::{Draft, DraftSource, Limits, Match};
use super::stats::{DraftStats, Tally};
use super::strategies::{Adaptive, draft_fixed};
use crate::error::{check_limit, ensure};
use crate::memory::{TryGrow, try_to_vec};
use crate::sort::SortCompactly;
use crate::{MAX_SEQUENCE, MAX_VOCAB, MEDIA_TOKEN, Result, TokenId};

/// The tokens of the prompt that are shared with an output, so that its start can be found too.
const N_LEAD: usize = 3;

/// Guesses one request's next tokens. [`Sequence`](crate::Sequence) verifies the guesses; a host
/// with its own sampler does that itself, and reports what it emitted.
///
/// ```
/// use logitkit::{DraftParams, DraftStrategy, Drafter};
///
/// let mut drafter = Drafter::new(DraftParams::preset(DraftStrategy::Lookup))?;
/// drafter.add_prompt(&[1, 2, 3, 4, 2, 3])?;
/// assert_eq!(drafter.draft(4)?.tokens, [4, 2, 3]);
/// drafter.accept(&[4, 9])?;
/// assert_eq!(drafter.stats().n_accepted, 1);
/// # Ok::<(), logitkit::Error>(())
/// ```
#[derive(Debug)]
pub struct Drafter {
    params: DraftParams,
    n_vocab: usize,
    /// The references, and then the context.
    index: Index,
    n_reference: usize,
    /// The last tokens, which are output that the memory has not had.
    n_unshared: usize,
    adaptive: Option<Box<Adaptive>>,
    throughput: Throughput,
    draft: Vec<TokenId>,
    origin: Draft<'static>,
    awaits_plan: bool,
    tally: Tally,
}

impl Clone for Drafter {
    fn clone(&self) -> Self {
        self.try_clone().expect("there is memory for a copy")
    }
}

impl Drafter {
    /// Checks the settings. An error names the field and its range.
    pub fn new(mut params: DraftParams) -> Result<Self> {
        params.check()?;
        params.excluded.sort_compactly();
        let is_adaptive = params.strategy == DraftStrategy::Adaptive;
        let mut draft = Vec::new();
        draft.try_reset(params.max_draft)?;
        Ok(Self {
            n_vocab: MAX_VOCAB,
            index: Index::new(params.lengths(), params.max_bytes),
            n_reference: 0,
            n_unshared: 0,
            adaptive: is_adaptive.then(|| Adaptive::new(&params)).transpose()?,
            throughput: Throughput::default(),
            draft,
            origin: Draft::default(),
            awaits_plan: false,
            tally: Tally::default(),
            params,
        })
    }

    /// `clone`, with a lack of memory as an error. The copy has the same memory and cost curve.
    pub fn try_clone(&self) -> Result<Self> {
        let mut draft = Vec::new();
        draft.try_reset(self.draft.capacity())?;
        draft.extend(&self.draft);
        Ok(Self {
            params: DraftParams {
                excluded: try_to_vec(&self.params.excluded)?,
                cost_curve: self.params.cost_curve.clone(),
                memory: self.params.memory.clone(),
                ..self.params
            },
            index: self.index.try_clone()?,
            adaptive: self
                .adaptive
                .as_ref()
                .map(|own| own.try_clone())
                .transpose()?,
            draft,
            ..*self
        })
    }

    /// Starts a new request. References, statistics and what it learned by itself are forgotten.
    pub fn reset(&mut self) {
        self.index.remove(0..self.index.end());
        (self.n_reference, self.n_unshared) = (0, 0);
        (self.throughput, self.tally) = Default::default();
        self.adaptive.iter_mut().for_each(|own| own.forget());
        self.lose_track();
    }

    /// Makes room for more tokens, so that adding them allocates nothing.
    pub fn reserve(&mut self, n_tokens: usize) -> Result<()> {
        self.check_room(n_tokens)?;
        self.index.reserve(n_tokens)
    }

    fn check_room(&self, n_more: usize) -> Result<()> {
        let len = self.len().saturating_add(n_more);
        check_limit("the number of tokens", len, MAX_SEQUENCE)
    }

    /// Adds tokens that the model did not write: a prompt, a piece of one, or the next turn.
    pub fn add_prompt(&mut self, tokens: &[TokenId]) -> Result<()> {
        self.check_room(tokens.len())?;
        check_ids("prompt", tokens, MEDIA_TOKEN)?;
        self.reserve(tokens.len())?;
        if !tokens.is_empty() {
            self.index.extend(tokens, true);
            self.n_unshared = 0;
            self.lose_track();
        }
        Ok(())
    }

    /// Adds text to draft from that is not in the context, such as a predicted output.
    ///
    /// It counts as older than the context, and has to fit in the budget. The context is indexed
    /// again, once for all that are added in a row, so references are cheapest before the prompt.
    pub fn add_reference(&mut self, tokens: &[TokenId]) -> Result<()> {
        ensure!(
            self.params.strategy != DraftStrategy::Off,
            "drafting is off, so a reference would not be used"
        );
        if !tokens.is_empty() {
            self.index.check_room_at(self.n_reference, tokens.len())?;
            check_ids("tokens", tokens, MEDIA_TOKEN)?;
            self.index.insert(self.n_reference, tokens)?;
            self.n_reference += tokens.len() + 1;
            self.lose_track();
        }
        Ok(())
    }

    /// The latest draft.
    pub fn last_draft(&self) -> Draft<'_> {
        match self.draft.is_empty() {
            true => Draft::default(),
            false => Draft {
                tokens: &self.draft,
                ..self.origin
            },
        }
    }

    /// Says which draft is being verified, if it is not the one proposed: the caller's own, or a
    /// shortened one. It matters to the statistics alone.
    pub fn set_draft(&mut self, tokens: &[TokenId]) -> Result<()> {
        check_limit("the draft's length", tokens.len(), MAX_DRAFT)?;
        check_ids("draft", tokens, 0)?;
        self.draft
            .try_reserve(tokens.len().saturating_sub(self.draft.len()))?;
        if !self.draft.starts_with(tokens) || self.tally.n_matched != Some(0) {
            self.origin = Draft::default();
        }
        self.draft.clear();
        self.draft.extend(tokens);
        self.tally.n_matched = Some(0);
        Ok(())
    }

    /// Adds tokens of output, drafted or not, and learns from them. It returns how many of them
    /// were the draft's.
    pub fn accept(&mut self, tokens: &[TokenId]) -> Result<usize> {
        self.check_room(tokens.len())?;
        check_ids("tokens", tokens, 0)?;
        self.reserve(tokens.len())?;
        Ok(self.absorb(tokens))
    }

    /// `accept`, for valid tokens that `reserve` has made room for.
    pub(crate) fn absorb(&mut self, tokens: &[TokenId]) -> usize {
        tokens
            .iter()
            .map(|&token| usize::from(self.push(token)))
            .sum()
    }

    /// The same for one token. It returns whether that was the draft's next.
    pub(crate) fn push(&mut self, token: TokenId) -> bool {
        self.index.insert_waiting();
        if let Some(adaptive) = &mut self.adaptive {
            adaptive.learn(&self.index, token);
        }
        let is_visible = self.params.strategy != DraftStrategy::PromptLookup;
        self.index.extend(&[token], is_visible);
        self.n_unshared += 1;
        self.tally.count(&self.draft, token)
    }

    /// Keeps the first `len` tokens, of at least as many. What it has learned stays.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.drain(len..self.len());
    }

    /// Keeps the first `len` tokens of the context.
    pub fn rewind(&mut self, len: usize) -> Result<()> {
        let own = self.len();
        ensure!(
            len <= own,
            "the length is {len}, but there are {own} tokens"
        );
        self.truncate(len);
        Ok(())
    }

    /// Removes a range of the context, as a context shift does. Later positions move down.
    pub fn remove(&mut self, range: Range<usize>) -> Result<()> {
        let (Range { start, end }, len) = (range, self.len());
        ensure!(
            start <= end && end <= len,
            "[{start}, {end}) is not a range of the {len} tokens"
        );
        self.drain(start..end);
        Ok(())
    }

    fn drain(&mut self, Range { start, end }: Range<usize>) {
        self.n_unshared -= end.saturating_sub(start.max(self.len() - self.n_unshared));
        (self.index).remove(self.n_reference + start..self.n_reference + end);
        self.lose_track();
    }

    /// Gives the shared memory, if there is one, the output since the last prompt or the last call.
    /// Call it when a reply ends.
    pub fn share(&mut self) -> Result<()> {
        if let Some(memory) = self.params.memory.as_ref().filter(|_| self.n_unshared > 0) {
            self.index.insert_waiting();
            let held = self.index.tokens();
            let len = (self.n_unshared + N_LEAD).min(self.len()).min(held.len());
            memory.add_lazily(&held[held.len() - len..])?;
        }
        self.n_unshared = 0;
        Ok(())
    }

    /// Where in the context each occurrence of an n-gram starts, the latest first.
    pub fn positions<'a>(&'a self, ngram: &'a [TokenId]) -> Result<impl Iterator<Item = usize>> {
        ensure!(!ngram.is_empty(), "the n-gram is empty");
        check_ids("ngram", ngram, MEDIA_TOKEN)?;
        let found = self.index.find(ngram)?;
        Ok(found.map_while(|position| position.checked_sub(self.n_reference)))
    }

    /// The tokens of the context, evicted ones too.
    pub fn len(&self) -> usize {
        self.index.end() - self.n_reference
    }

    /// Whether the context is empty.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The context's first tokens, which no longer fit in the budget.
    pub fn n_evicted(&self) -> usize {
        self.index.n_evicted().saturating_sub(self.n_reference)
    }

    /// The bytes that the index has allocated.
    pub fn n_bytes(&self) -> usize {
        self.index.n_bytes()
    }

    /// How drafts have fared.
    pub fn stats(&self) -> DraftStats {
        self.tally.stats
    }

    /// Keeps drafts to a vocabulary, and free of more tokens.
    pub(crate) fn restrict(&mut self, n_vocab: usize, excluded: [&[TokenId]; 2]) -> Result<()> {
        for ids in excluded {
            self.params.excluded.try_extend(ids)?;
        }
        self.params.excluded.sort_compactly();
        self.params.excluded.dedup();
        self.n_vocab = n_vocab;
        Ok(())
    }

    /// The context has changed other than by growing, so nothing found in it still holds.
    fn lose_track(&mut self) {
        self.adaptive.iter_mut().for_each(|own| own.lose_track());
        self.draft.clear();
        self.tally.n_matched = None;
    }
}

/// For `tools/fit/prior.rs`. It is no part of the API.
#[doc(hidden)]
impl Drafter {
    /// The tokens that are scored for the next place, and their features.
    pub fn hypotheses(&mut self) -> impl Iterator<Item = (TokenId, &[f32])> {
        self.index.insert_waiting();
        (self.adaptive.iter_mut()).flat_map(|own| own.next_prediction(&self.index).hypotheses())
    }
}

/// The two halves of a draft, which `draft_batch` runs.
impl Drafter {
    /// Under a cost curve, this leaves every token worth considering, until `settle`.
    pub(super) fn propose(&mut self, max_len: usize) {
        self.index.insert_waiting();
        let (params, index, draft) = (&self.params, &self.index, &mut self.draft);
        let limits = Limits {
            max_len,
            n_vocab: self.n_vocab,
            excluded: &params.excluded,
        };
        draft.clear();
        let least_chance = || match params.cost_curve {
            Some(_) => LEAST_CHANCE,
            None => self.throughput.break_even(params.cost_per_token),
        };
        let found = match &mut self.adaptive {
            Some(adaptive) => adaptive.draft(index, limits, least_chance(), draft),
            None => draft_fixed(index, params, limits, draft),
        };
        self.origin = found.map_or(Draft::default(), |found| self.locate(found));
        self.tally.n_matched = Some(0);
        self.awaits_plan = self.params.cost_curve.is_some();
        if let Some(adaptive) = self.adaptive.as_ref().filter(|_| !self.awaits_plan) {
            let time = 1.0 + f64::from(self.params.cost_per_token) * self.draft.len() as f64;
            self.throughput.add_step(adaptive.chances(), time);
        }
    }

    /// Keeps the first `len` tokens.
    pub(super) fn settle(&mut self, len: usize) {
        self.draft.truncate(len);
        self.awaits_plan = false;
    }

    pub(super) fn params(&self) -> &DraftParams {
        &self.params
    }

    pub(super) fn unplanned_curve(&self) -> Option<&CostCurve> {
        self.params.cost_curve.as_ref().filter(|_| self.awaits_plan)
    }

    /// For each token proposed, the chance that it is accepted with all before it.
    pub(super) fn chances(&self) -> &[f32] {
        self.adaptive.as_ref().map_or(&[], |own| own.chances())
    }

    fn locate(&self, found: Match) -> Draft<'static> {
        let start = self.index.n_evicted() + found.place - found.len;
        let (source, match_position) = match start.checked_sub(self.n_reference) {
            _ if found.is_in_memory => (DraftSource::Memory, 0),
            Some(position) => (DraftSource::Context, position),
            None => (DraftSource::Reference, start),
        };
        Draft {
            tokens: &[],
            source,
            match_position,
            match_len: found.len,
            confidence: found.confidence,
        }
    }
}
