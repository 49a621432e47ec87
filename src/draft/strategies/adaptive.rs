//! The default strategy: it predicts one token after another, with a calibrated chance for each.
//!
//! It learns from every token of output, drafted or not. So it drafts nothing while the text is
//! new, and notices when that changes without having to try.

use crate::draft::adaptive::{CopyState, Model, Prediction, Sources, explain};
use crate::draft::index::Index;
use crate::draft::memory::DraftMemory;
use crate::draft::params::DraftParams;
use crate::draft::proposal::{Limits, Match};
use crate::draft::recent::MAX_MATCH;
use crate::memory::{TryGrow, try_box};
use crate::{Result, TokenId};

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "it lies in a box already")]
enum ModelOwner {
    Request(Model),
    Memory(DraftMemory),
}

impl ModelOwner {
    fn consult<R>(&self, own: &Index, work: impl FnOnce((Sources, &Model)) -> R) -> R {
        let (locked_recent, locked_model);
        let (recent, saved, model) = match self {
            Self::Request(model) => (None, None, model),
            Self::Memory(memory) => {
                (locked_recent, locked_model) = (memory.recent(), memory.model());
                (locked_recent.as_deref(), memory.counts(), &*locked_model)
            }
        };
        work((Sources { own, recent, saved }, model))
    }
}

#[derive(Debug)]
pub struct Adaptive {
    owner: ModelOwner,
    state: CopyState,
    /// The last draft's, kept to learn from. Each assumes the best token of the one before.
    predictions: Vec<Prediction>,
    /// Those of them that the output has neither passed nor left.
    ahead: std::ops::Range<usize>,
    /// The end of the context, and then the draft.
    window: Vec<TokenId>,
    chances: Vec<f32>,
}

impl Adaptive {
    pub fn new(params: &DraftParams) -> Result<Box<Self>> {
        let owner = match &params.memory {
            Some(memory) => ModelOwner::Memory(memory.clone()),
            None => ModelOwner::Request(Model::for_one_request()?),
        };
        Self::with(owner, params.max_draft)
    }

    fn with(owner: ModelOwner, max_draft: usize) -> Result<Box<Self>> {
        let (mut predictions, mut window, mut chances) = (Vec::new(), Vec::new(), Vec::new());
        predictions.try_resize(max_draft + 1, Prediction::default())?;
        window.try_reset(MAX_MATCH + max_draft)?;
        chances.try_reset(max_draft)?;
        try_box(Self {
            owner,
            state: CopyState::default(),
            predictions,
            ahead: 0..0,
            window,
            chances,
        })
    }

    pub fn try_clone(&self) -> Result<Box<Self>> {
        let owner = match &self.owner {
            ModelOwner::Memory(memory) => ModelOwner::Memory(memory.clone()),
            ModelOwner::Request(model) => ModelOwner::Request(model.try_clone()?),
        };
        let mut copy = Self::with(owner, self.predictions.len() - 1)?;
        copy.predictions.copy_from_slice(&self.predictions);
        (copy.state, copy.ahead) = (self.state, self.ahead.clone());
        Ok(copy)
    }

    pub fn forget(&mut self) {
        if let ModelOwner::Request(model) = &mut self.owner {
            model.forget();
        }
    }

    pub fn lose_track(&mut self) {
        (self.state, self.ahead) = Default::default();
    }

    /// For each token of the last draft, the chance that it is accepted with all before it.
    pub fn chances(&self) -> &[f32] {
        &self.chances
    }

    /// The prediction for the next token of output, which the last draft may have made.
    pub fn next_prediction(&mut self, index: &Index) -> &Prediction {
        if self.ahead.is_empty() {
            self.owner.consult(index, |judge| {
                self.predictions[0].make(judge, (index.tokens(), 0), self.state);
            });
            self.ahead = 0..1;
        }
        &self.predictions[self.ahead.start]
    }

    /// Drafts while the chance that all so far is accepted stays above `least_chance`.
    pub fn draft(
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
        let (mut state, mut chance, mut found) = (self.state, 1.0, None);
        self.owner.consult(index, |judge| {
            for prediction in &mut self.predictions {
                let context = (&self.window[..], draft.len());
                let findings = prediction.make(judge, context, state);
                let Some(best @ (token, _)) = prediction.best() else {
                    break;
                };
                chance *= best.1;
                if chance <= least_chance || !limits.allows(draft.len(), token) {
                    break;
                }
                if draft.is_empty() {
                    found = explain(judge.0, &findings, best);
                }
                draft.push(token);
                self.window.push(token);
                self.chances.push(chance);
                state = prediction.state_after(token);
            }
        });
        self.ahead = 0..draft.len() + 1;
        found
    }

    /// Takes the next token of output, before the index does.
    pub fn learn(&mut self, index: &Index, token: TokenId) {
        self.next_prediction(index);
        let prediction = &self.predictions[self.ahead.start];
        self.ahead.start += 1;
        match &mut self.owner {
            ModelOwner::Request(model) => prediction.teach(model, token),
            ModelOwner::Memory(memory) => {
                prediction.teach(&mut memory.model_mut(), token);
                memory.catch_up();
            }
        }
        let is_best = prediction.best().is_some_and(|(best, _)| best == token);
        self.state = prediction.state_after(token);
        if !is_best {
            self.ahead = 0..0;
        }
    }
}
