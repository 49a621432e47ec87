//! Every edit of one reply, and their order.

use triomphe::Arc;

use super::bad_words::BadWordIndex;
use super::dry::Dry;
use super::mask::whitelist_mask;
use super::overlay::{Edited, Overlay};
use super::penalties::{Penalties, PenaltyTable};
use super::repeats::{Repeats, RepeatsScratch};
use crate::context::Context;
use crate::memory::try_arc;
use crate::settings::{Settings, add_to_logit};
use crate::simd::MASKED;
use crate::{Bias, Result, Stage, TokenId};

/// What clones share.
#[derive(Debug)]
struct Lists {
    whitelist: Option<Vec<u32>>,
    bad_words: BadWordIndex,
}

#[derive(Debug)]
pub(crate) struct Edits {
    lists: Arc<Lists>,
    /// It replaces the settings' own.
    pub(crate) bias: Option<Bias>,
    penalties: Option<Penalties>,
    dry: Option<Dry>,
    no_repeat: Option<Repeats>,
}

/// What a step works out, besides its overlay.
#[derive(Debug, Default)]
pub(crate) struct EditsScratch {
    repeats: RepeatsScratch,
    /// By id, what DRY subtracts.
    dry: Vec<(TokenId, f32)>,
}

impl Edits {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        let (params, n_vocab) = (&settings.params, settings.vocab.n_tokens());
        let whitelist = params
            .whitelist
            .as_ref()
            .map(|ids| whitelist_mask(ids, n_vocab));
        let is_on = |stage| settings.stages.contains(&stage);
        let n_before = (params.no_repeat_ngram_size as usize).checked_sub(1);
        Ok(Self {
            lists: try_arc(Lists {
                whitelist: whitelist.transpose()?,
                bad_words: BadWordIndex::new(&params.bad_words)?,
            })?,
            bias: None,
            penalties: is_on(Stage::Penalties).then(|| Penalties::new(params, n_vocab)),
            dry: is_on(Stage::Dry).then(|| Dry::new(params)).transpose()?,
            no_repeat: n_before
                .map(|n| Repeats::new(n, n, usize::MAX))
                .transpose()?,
        })
    }

    pub(crate) fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            lists: Arc::clone(&self.lists),
            bias: self.bias.as_ref().map(Bias::try_clone).transpose()?,
            penalties: self
                .penalties
                .as_ref()
                .map(Penalties::try_clone)
                .transpose()?,
            dry: self.dry.as_ref().map(Dry::try_clone).transpose()?,
            no_repeat: self
                .no_repeat
                .as_ref()
                .map(Repeats::try_clone)
                .transpose()?,
        })
    }

    /// Whether any edit follows the tokens.
    #[inline(always)]
    pub(crate) fn has_state(&self) -> bool {
        self.penalties.is_some() || self.dry.is_some() || self.no_repeat.is_some()
    }

    pub(crate) fn reserve(&mut self, settings: &Settings, n_tokens: usize) -> Result<()> {
        self.reserve_to_truncate(settings, n_tokens)?;
        self.dry
            .iter_mut()
            .try_for_each(|own| own.reserve(n_tokens))?;
        self.no_repeat
            .iter_mut()
            .try_for_each(|own| own.reserve(n_tokens))
    }

    /// As many tokens come back into the penalties' window as are taken from the end.
    pub(crate) fn reserve_to_truncate(
        &mut self,
        settings: &Settings,
        n_tokens: usize,
    ) -> Result<()> {
        let mut penalties = self.penalties.iter_mut();
        penalties.try_for_each(|own| own.reserve(&settings.params, n_tokens))
    }

    /// Takes in the context's last `n_tokens`.
    pub(crate) fn push(&mut self, settings: &Settings, context: &Context, n_tokens: usize) {
        let tokens = context.tokens();
        let starts = || (tokens.len() - n_tokens..tokens.len()).map(|last| &tokens[..=last]);
        if let Some(penalties) = &mut self.penalties {
            let is_output = !context.output().is_empty();
            starts().for_each(|start| penalties.push(&settings.params, start, is_output));
        }
        if let Some(dry) = &mut self.dry {
            starts().for_each(|start| dry.push(start, &settings.vocab));
        }
        if let Some(no_repeat) = &mut self.no_repeat {
            starts().for_each(|start| no_repeat.push(start));
        }
    }

    /// The context still has the tokens that go.
    pub(crate) fn truncate(&mut self, settings: &Settings, context: &Context, len: usize) {
        let (params, tokens) = (&settings.params, context.tokens());
        self.penalties
            .iter_mut()
            .for_each(|own| own.truncate(params, context, len));
        self.dry
            .iter_mut()
            .for_each(|own| own.truncate(tokens, len));
        self.no_repeat
            .iter_mut()
            .for_each(|own| own.truncate(tokens, len));
    }

    pub(crate) fn whitelist(&self) -> Option<&[u32]> {
        self.lists.whitelist.as_deref()
    }

    /// Fills the overlay for a row. `stages` are those of penalties and DRY that come before any
    /// other. With `may_use_table`, penalties may be left to a table, which it then gives.
    #[allow(clippy::too_many_arguments, reason = "they are the step's parts")]
    #[inline(always)]
    pub(crate) fn find(
        &self,
        settings: &Settings,
        context: &Context,
        stages: &[Stage],
        row: &impl Fn(usize) -> f32,
        may_use_table: bool,
        scratch: &mut EditsScratch,
        overlay: &mut Overlay,
    ) -> Result<Option<&PenaltyTable>> {
        let (params, tokens) = (&settings.params, context.tokens());
        overlay.reset(settings.vocab.n_tokens())?;
        for (id, amount) in self.bias(settings).iter() {
            match amount {
                MASKED => overlay.ban(row, id),
                _ => overlay.edit(row, id, |logit| add_to_logit(logit, amount)),
            }
        }
        self.banned(settings, context)
            .for_each(|id| overlay.ban(row, id));
        if let Some(no_repeat) = &self.no_repeat {
            no_repeat.prepare(
                &mut scratch.repeats,
                context.capacity(),
                settings.vocab.n_tokens(),
            )?;
            let followers = no_repeat.find(tokens, &mut scratch.repeats);
            followers.iter().for_each(|&(id, _)| overlay.ban(row, id));
        }
        if let Some(dry) = &self.dry {
            dry.find(settings, context, &mut scratch.repeats, &mut scratch.dry)?;
        }

        let mut table: Option<&PenaltyTable> = None;
        for stage in stages.iter().filter(|stage| stage.is_edit()) {
            let row = &|index| table.map_or(row(index), |own| own.apply(index, row(index)));
            match self
                .penalties
                .as_ref()
                .filter(|_| *stage == Stage::Penalties)
            {
                None => {
                    for &(id, penalty) in &scratch.dry {
                        overlay.edit(row, id, |logit| add_to_logit(logit, -penalty));
                    }
                }
                Some(penalties) => match penalties.table(Edited::MOST_BLOCKS_TO_PATCH) {
                    Some(own) if may_use_table && table.is_none() => {
                        overlay.edit_all(|index, logit| own.apply(index, logit));
                        table = Some(own);
                    }
                    _ => {
                        let all = penalties.all(params, tokens.len());
                        all.for_each(|(id, penalty)| overlay.edit(row, id, penalty));
                    }
                },
            }
        }
        Ok(table)
    }

    /// One token's logit after penalties or DRY, for when a filter comes first. It follows `find`.
    pub(crate) fn apply(
        &self,
        (settings, context, scratch): (&Settings, &Context, &EditsScratch),
        stage: Stage,
        id: TokenId,
        logit: f32,
    ) -> f32 {
        match self
            .penalties
            .as_ref()
            .filter(|_| stage == Stage::Penalties)
        {
            Some(own) => own.apply(&settings.params, context.tokens().len(), id, logit),
            None => match scratch.dry.binary_search_by_key(&id, |own| own.0) {
                Ok(place) => add_to_logit(logit, -scratch.dry[place].1),
                Err(_) => logit,
            },
        }
    }

    /// The tokens that are edited, most useful to a summary first; some may come twice.
    pub(crate) fn ids<'a>(
        &'a self,
        settings: &'a Settings,
        context: &'a Context,
    ) -> impl Iterator<Item = TokenId> {
        let biased = |is_raised: bool| {
            let alike = self
                .bias(settings)
                .iter()
                .filter(move |own| (own.1 > 0.0) == is_raised);
            alike.map(|own| own.0)
        };
        biased(true)
            .chain(settings.params.logprob_ids.iter().copied())
            .chain(biased(false))
            .chain(self.banned(settings, context))
            .chain(self.penalties.iter().flat_map(Penalties::ids))
    }

    fn bias<'a>(&'a self, settings: &'a Settings) -> &'a Bias {
        self.bias.as_ref().unwrap_or(&settings.params.bias)
    }

    /// By `min_tokens` and bad words.
    fn banned<'a>(
        &'a self,
        settings: &'a Settings,
        context: &'a Context,
    ) -> impl Iterator<Item = TokenId> {
        let (params, output) = (&settings.params, context.output());
        let early = settings
            .end_ids()
            .take_while(move |_| output.len() < params.min_tokens);
        early.chain(self.lists.bad_words.completions(&params.bad_words, output))
    }
}
