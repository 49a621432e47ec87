//! A sampler's settings.

use super::{BadWords, Bias};
use crate::TokenId;

/// A step between the penalties and the draw. The variants are in their default order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u32)]
pub enum Stage {
    /// The temperature, scheduled or adaptive.
    Temperature,
    /// Top-k, fixed and adaptive.
    TopK,
    /// Top-p, fixed or adaptive.
    TopP,
    /// Min-p.
    MinP,
    /// Top-n-sigma.
    TopNSigma,
    /// Locally typical sampling.
    Typical,
    /// Exclude top choices.
    Xtc,
}

impl Stage {
    /// Every stage, in the default order.
    pub const ALL: &[Self] = {
        use Stage::*;
        &[Temperature, TopK, TopP, MinP, TopNSigma, Typical, Xtc]
    };
}

/// How the temperature changes from token to token.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Schedule {
    /// It does not.
    #[default]
    Constant,
    /// After the warm-up, straight to the target.
    Linear,
    /// After the warm-up, along half a cosine to the target.
    Cosine,
    /// The same curve as `Linear`, under the name that it has with a warm-up.
    WarmupDecay,
    /// Higher where the entropy is higher.
    Adaptive,
}

/// Which Mirostat, if any. It follows the temperature and replaces the filters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mirostat {
    /// None.
    #[default]
    Off,
    /// Picks k from a Zipf curve fitted to the best 100 tokens.
    V1,
    /// Keeps the tokens whose surprise is at most mu.
    V2,
}

/// What text [`Sampler::take_text`](super::Sampler::take_text) gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputKind {
    /// All so far.
    #[default]
    Cumulative,
    /// What is new since it was last taken.
    Delta,
    /// Nothing until the reply has finished, and then all.
    FinalOnly,
}

/// Settings that go together. Each sets only those that it names, so presets can be combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preset {
    /// llama.cpp's order, and presence and frequency penalties that count the prompt.
    LlamaCpp,
    /// vLLM's order, and presence and frequency penalties that count the output alone.
    Vllm,
    /// Temperature 0.8, top-k 40, top-p 0.95, min-p 0.05.
    Basic,
    /// Temperature 0.8 ± 0.4, top-k from 5 to 100 and top-p from 0.5 to 0.95, all by entropy.
    Adaptive,
}

/// Everything is off by default. `docs/sampling.md` has each rule and range.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SamplerParams {
    /// With `None`, each sequence picks its own, below 2^53.
    pub seed: Option<u64>,
    /// Tells apart the choices of one request, which share a seed.
    pub choice_index: u32,
    /// The stages to run first. The others follow in their default order.
    pub order: Vec<Stage>,

    /// 0 is greedy. Default 1.
    pub temperature: f32,
    /// How it changes.
    pub schedule: Schedule,
    /// Where the warm-up starts and the decay ends. Default 0.1.
    pub schedule_target: f32,
    /// The tokens of warm-up.
    pub schedule_warmup: u32,
    /// The tokens of decay. Default 100.
    pub schedule_decay: u32,
    /// How far the adaptive schedule may go either way. Default 0.5.
    pub temperature_range: f32,
    /// The power of the relative entropy in the adaptive schedule. Default 1.
    pub temperature_exponent: f32,

    /// 0 or -1 is off.
    pub top_k: i32,
    /// 1 is off.
    pub top_p: f32,
    /// 0 is off.
    pub min_p: f32,
    /// 0 or less is off.
    pub top_n_sigma: f32,
    /// 1 is off.
    pub typical_p: f32,
    /// 0 is off.
    pub xtc_probability: f32,
    /// Default 0.1.
    pub xtc_threshold: f32,

    /// A top-k that grows with the entropy.
    pub adaptive_top_k: bool,
    /// Its k at no entropy. Default 5.
    pub adaptive_top_k_min: u32,
    /// Its k from the threshold on. Default 100.
    pub adaptive_top_k_max: u32,
    /// In nats. Default 2.
    pub adaptive_top_k_threshold: f32,
    /// Makes top-p grow with the entropy, up to `top_p`.
    pub adaptive_top_p: bool,
    /// Its p at no entropy. With `None`, the lesser of 0.5 and `top_p`.
    pub adaptive_top_p_min: Option<f32>,
    /// In nats. Default 2.
    pub adaptive_top_p_threshold: f32,

    /// Which Mirostat.
    pub mirostat: Mirostat,
    /// The surprise to aim for, in bits. Default 5.
    pub mirostat_tau: f32,
    /// The learning rate. Default 0.1.
    pub mirostat_eta: f32,

    /// 1 is off.
    pub repetition_penalty: f32,
    /// How many of the last tokens it covers; -1 is all. Default 1024.
    pub penalty_range: i32,
    /// Below 1, the repetition penalty fades by this factor for each token of distance.
    pub penalty_decay: f32,
    /// Above 0, the repetition penalty fades by this share for each token of distance.
    pub penalty_slope: f32,
    /// 0 is off.
    pub presence_penalty: f32,
    /// 0 is off.
    pub frequency_penalty: f32,
    /// Presence and frequency count the last `penalty_range` tokens, in place of the whole output.
    pub penalties_count_prompt: bool,
    /// 0 is off.
    pub no_repeat_ngram_size: u32,

    /// 0 is off.
    pub dry_multiplier: f32,
    /// Default 1.75.
    pub dry_base: f32,
    /// The longest repetition that is free. Default 2.
    pub dry_allowed_length: u32,
    /// How many of the last tokens it covers. Default -1: all.
    pub dry_range: i32,
    /// Text that no repetition reaches back across.
    pub dry_breakers: Vec<String>,

    /// Added to the logits.
    pub bias: Bias,
    /// Never completed.
    pub bad_words: BadWords,
    /// The only tokens allowed.
    pub whitelist: Option<Vec<TokenId>>,

    /// Tokens that end the reply, besides the vocabulary's EOS.
    pub stop_ids: Vec<TokenId>,
    /// Text that ends the reply.
    pub stop_strings: Vec<String>,
    /// The stop string or token stays in the text.
    pub keep_stop_text: bool,
    /// EOS does not end the reply.
    pub ignore_eos: bool,
    /// Until the output has this many tokens, EOS and `stop_ids` are masked, and no stop string
    /// ends it.
    pub min_tokens: usize,
    /// The most tokens of output.
    pub max_tokens: Option<usize>,
    /// The most tokens of prompt and output together.
    pub context_length: Option<usize>,
    /// What text is given.
    pub output_kind: OutputKind,
    /// Special tokens add no text.
    pub skip_special: bool,
    /// Special tokens whose text `skip_special` keeps, such as the markers of a tool call.
    pub shown_special: Vec<TokenId>,

    /// How many of the best tokens to record beside each sampled one.
    pub top_logprobs: usize,
    /// Tokens to record wherever they rank.
    pub logprob_ids: Vec<TokenId>,
    /// Record what the token was drawn from, in place of the model's own distribution.
    pub processed_logprobs: bool,
}

impl Default for SamplerParams {
    fn default() -> Self {
        Self {
            seed: None,
            choice_index: 0,
            order: Vec::new(),
            temperature: 1.0,
            schedule: Schedule::Constant,
            schedule_target: 0.1,
            schedule_warmup: 0,
            schedule_decay: 100,
            temperature_range: 0.5,
            temperature_exponent: 1.0,
            top_k: 0,
            top_p: 1.0,
            min_p: 0.0,
            top_n_sigma: 0.0,
            typical_p: 1.0,
            xtc_probability: 0.0,
            xtc_threshold: 0.1,
            adaptive_top_k: false,
            adaptive_top_k_min: 5,
            adaptive_top_k_max: 100,
            adaptive_top_k_threshold: 2.0,
            adaptive_top_p: false,
            adaptive_top_p_min: None,
            adaptive_top_p_threshold: 2.0,
            mirostat: Mirostat::Off,
            mirostat_tau: 5.0,
            mirostat_eta: 0.1,
            repetition_penalty: 1.0,
            penalty_range: 1024,
            penalty_decay: 1.0,
            penalty_slope: 0.0,
            presence_penalty: 0.0,
            frequency_penalty: 0.0,
            penalties_count_prompt: false,
            no_repeat_ngram_size: 0,
            dry_multiplier: 0.0,
            dry_base: 1.75,
            dry_allowed_length: 2,
            dry_range: -1,
            dry_breakers: Vec::new(),
            bias: Bias::new(),
            bad_words: BadWords::new(),
            whitelist: None,
            stop_ids: Vec::new(),
            stop_strings: Vec::new(),
            keep_stop_text: false,
            ignore_eos: false,
            min_tokens: 0,
            max_tokens: None,
            context_length: None,
            output_kind: OutputKind::Cumulative,
            skip_special: false,
            shown_special: Vec::new(),
            top_logprobs: 0,
            logprob_ids: Vec::new(),
            processed_logprobs: false,
        }
    }
}

impl Preset {
    pub(crate) fn order(self) -> Option<&'static [Stage]> {
        use Stage::*;
        match self {
            Self::LlamaCpp => Some(&[TopNSigma, TopK, Typical, TopP, MinP, Xtc, Temperature]),
            Self::Vllm => Some(&[Temperature, MinP, TopK, TopP]),
            Self::Basic | Self::Adaptive => None,
        }
    }
}

impl SamplerParams {
    /// These settings with a preset's.
    pub fn with(mut self, preset: Preset) -> Self {
        if let Some(order) = preset.order() {
            self.order = order.to_vec();
        }
        self.with_values_of(preset)
    }

    /// All of a preset but its order.
    pub(crate) fn with_values_of(mut self, preset: Preset) -> Self {
        match preset {
            Preset::LlamaCpp => self.penalties_count_prompt = true,
            Preset::Vllm => self.penalties_count_prompt = false,
            Preset::Basic => {
                (self.temperature, self.top_k, self.top_p, self.min_p) = (0.8, 40, 0.95, 0.05);
            }
            Preset::Adaptive => {
                (self.temperature, self.temperature_range, self.top_p) = (0.8, 0.4, 0.95);
                self.schedule = Schedule::Adaptive;
                (self.adaptive_top_k, self.adaptive_top_p) = (true, true);
            }
        }
        self
    }

    /// Every stage once, in the order that they run.
    pub(super) fn stages(&self) -> impl Iterator<Item = Stage> {
        let others = Stage::ALL
            .iter()
            .filter(|stage| !self.order.contains(stage));
        self.order.iter().chain(others).copied()
    }
}

/// A range of tokens as a count: -1 is no limit.
pub(super) fn span(range: i32) -> usize {
    usize::try_from(range).unwrap_or(usize::MAX)
}
