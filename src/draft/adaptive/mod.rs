//! The default strategy: it predicts one token after another, with a calibrated chance for each.
//!
//! It learns from every token of output, drafted or not. So it drafts nothing while the text is
//! new, and notices when that changes without having to try.

mod evidence;
mod features;
mod model;
mod prediction;

use evidence::{LENGTHS, MAX_MATCH};
pub(super) use model::Model;
use prediction::{Prediction, Sources, Track, explain};

use super::index::Index;
use super::ngram::Lengths;
use super::proposal::{Limits, Match};
use super::{DraftMemory, DraftParams};
use crate::memory::{TryGrow, try_box};
use crate::{Result, TokenId};

pub(super) fn lengths() -> Lengths {
    Lengths::such_that(|n| LENGTHS.contains(&n))
}

#[derive(Debug)]
enum Knowledge {
    Own(Model),
    Shared(DraftMemory),
}

impl Knowledge {
    fn consult<R>(&self, own: &Index, work: impl FnOnce(Sources, &Model) -> R) -> R {
        match self {
            Self::Own(model) => work(Sources { own, shared: None }, model),
            Self::Shared(memory) => {
                let index = memory.index();
                work(
                    Sources {
                        own,
                        shared: index.as_deref(),
                    },
                    &memory.model(),
                )
            }
        }
    }
}

#[derive(Debug)]
pub(super) struct Adaptive {
    knowledge: Knowledge,
    track: Track,
    /// The last draft's, kept to learn from. Each assumes the best token of the one before.
    predictions: Vec<Prediction>,
    /// Those of them that the output has neither passed nor left.
    ahead: std::ops::Range<usize>,
    /// The end of the context, and then the draft.
    window: Vec<TokenId>,
    chances: Vec<f32>,
}

impl Adaptive {
    pub(super) fn new(params: &DraftParams) -> Result<Box<Self>> {
        let knowledge = match &params.memory {
            Some(memory) => Knowledge::Shared(memory.clone()),
            None => Knowledge::Own(Model::for_one_request()?),
        };
        Self::with(knowledge, params.max_draft)
    }

    fn with(knowledge: Knowledge, max_draft: usize) -> Result<Box<Self>> {
        let (mut predictions, mut window, mut chances) = (Vec::new(), Vec::new(), Vec::new());
        predictions.try_resize(max_draft + 1, Prediction::default())?;
        window.try_reset(MAX_MATCH + max_draft)?;
        chances.try_reset(max_draft)?;
        try_box(Self {
            knowledge,
            track: Track::default(),
            predictions,
            ahead: 0..0,
            window,
            chances,
        })
    }

    pub(super) fn try_clone(&self) -> Result<Box<Self>> {
        let knowledge = match &self.knowledge {
            Knowledge::Shared(memory) => Knowledge::Shared(memory.clone()),
            Knowledge::Own(model) => Knowledge::Own(model.try_clone()?),
        };
        let mut copy = Self::with(knowledge, self.predictions.len() - 1)?;
        copy.predictions.copy_from_slice(&self.predictions);
        (copy.track, copy.ahead) = (self.track, self.ahead.clone());
        Ok(copy)
    }

    pub(super) fn forget(&mut self) {
        if let Knowledge::Own(model) = &mut self.knowledge {
            model.forget();
        }
    }

    pub(super) fn lose_track(&mut self) {
        (self.track, self.ahead) = Default::default();
    }

    /// For each token of the last draft, the chance that it is accepted with all before it.
    pub(super) fn chances(&self) -> &[f32] {
        &self.chances
    }

    /// Drafts while the chance that all so far is accepted stays above `least_chance`.
    pub(super) fn draft(
        &mut self,
        index: &Index,
        limits: Limits,
        least_chance: f32,
        draft: &mut Vec<TokenId>,
    ) -> Option<Match> {
        let text = index.tokens();
        self.window.clear();
        self.window
            .extend(&text[text.len().saturating_sub(MAX_MATCH)..]);
        self.chances.clear();
        let (mut track, mut chance, mut found) = (self.track, 1.0, None);
        self.knowledge.consult(index, |sources, model| {
            for prediction in &mut self.predictions {
                let evidence = prediction.make(sources, model, &self.window, track);
                let Some(best @ (token, _)) = prediction.best() else {
                    break;
                };
                chance *= best.1;
                if chance <= least_chance || !limits.allows(draft.len(), token) {
                    break;
                }
                if draft.is_empty() {
                    found = explain(sources, &evidence, best);
                }
                draft.push(token);
                self.window.push(token);
                self.chances.push(chance);
                track = prediction.track_after(token, true);
            }
        });
        self.ahead = 0..draft.len() + 1;
        found
    }

    /// Takes the next token of output, before the index does.
    pub(super) fn learn(&mut self, index: &Index, token: TokenId) {
        let made = self.ahead.next();
        let prediction = &mut self.predictions[made.unwrap_or(0)];
        if made.is_none() {
            self.knowledge.consult(index, |sources, model| {
                prediction.make(sources, model, index.tokens(), self.track);
            });
        }
        match &mut self.knowledge {
            Knowledge::Own(model) => prediction.teach(model, token),
            Knowledge::Shared(memory) => prediction.teach(&mut memory.model_mut(), token),
        }
        let is_best = prediction.best().is_some_and(|(best, _)| best == token);
        self.track = prediction.track_after(token, is_best);
        if !is_best {
            self.ahead = 0..0;
        }
    }
}
