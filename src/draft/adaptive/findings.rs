//! Looks the context up in every source, in an order that lets their cache misses overlap.

use super::evidence::{Evidence, N_SHORT_LEVELS, Passage};
use crate::TokenId;
use crate::draft::index::{Index, Ngram};
use crate::draft::keys::Keys;
use crate::draft::recent::{MAX_MATCH, N_LEVELS, Recent};
use crate::draft::saved::{Counts, MAX_ORDER, Successors};

/// The request's own text, and the memory's.
pub(super) const N_TEXTS: usize = 2;

/// Each text, the saved counts, and the model that weighs them.
pub(super) const N_GUESSERS: usize = N_TEXTS + 2;

/// About how often a guess is right in ordinary text.
pub(super) const USUAL_HIT_RATE: f32 = 0.3;

#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub own: &'a Index,
    pub recent: Option<&'a Recent>,
    pub saved: Option<Counts<'a>>,
}

/// What carries over from one token to the next.
#[derive(Clone, Copy, Debug)]
pub struct CopyState {
    pub(super) passages: [Passage; N_TEXTS],
    /// How often each guesser has been right lately. That tells a copy from new text in a few tokens,
    /// where the weights would take hundreds.
    pub(super) hit_rates: [f32; N_GUESSERS],
    /// The same for the model, over the last two or three tokens.
    pub(super) streak: f32,
    /// The tokens since the prompt.
    pub(super) n_output: usize,
}

impl Default for CopyState {
    fn default() -> Self {
        Self {
            passages: Default::default(),
            hit_rates: [USUAL_HIT_RATE; N_GUESSERS],
            streak: USUAL_HIT_RATE,
            n_output: 0,
        }
    }
}

impl CopyState {
    pub(super) fn after(self, token: TokenId, guesses: [TokenId; N_GUESSERS]) -> Self {
        let toward = |rate: f32, guess, step: f32| {
            rate + step * (f32::from(u8::from(guess == token)) - rate)
        };
        Self {
            passages: self.passages.map(|passage| passage.after(token)),
            hit_rates: std::array::from_fn(|i| toward(self.hit_rates[i], guesses[i], 0.08)),
            streak: toward(self.streak, guesses[N_GUESSERS - 1], 0.4),
            n_output: self.n_output + 1,
        }
    }
}

pub struct Findings<'a> {
    pub(super) texts: [Evidence; N_TEXTS],
    /// For the last token, the last two, and so on.
    pub(super) saved: [Successors<'a>; MAX_ORDER],
    /// A saved id from here on is forged. It is 0 if no counts were looked at.
    pub(super) n_saved_ids: TokenId,
}

impl<'a> Findings<'a> {
    #[inline]
    pub(super) fn gather(sources: Sources<'a>, context: &[TokenId], state: &CopyState) -> Self {
        let Sources { own, recent, saved } = sources;
        let is_copying = state.passages.iter().any(Passage::is_strong);
        let first_level = if is_copying { N_SHORT_LEVELS } else { 0 };
        // Within a long copy the counts add time and nothing else.
        let is_sure = |passage: &Passage| passage.is_strong() && passage.strength >= MAX_MATCH / 2;
        let saved = saved.filter(|_| !state.passages.iter().any(is_sure));
        let keys = Keys::of(context);
        saved.inspect(|counts| counts.prefetch_directory(&keys));
        recent.inspect(|recent| recent.prefetch(&keys));
        let (mut suffixes, mut n_suffixes) = ([Ngram::default(); N_LEVELS], 0);
        for suffix in own.lengths().ends(context).skip(first_level) {
            own.prefetch(suffix);
            (suffixes[n_suffixes], n_suffixes) = (suffix, n_suffixes + 1);
        }

        let mut all = Self {
            texts: [Evidence::none(first_level), Evidence::none(first_level)],
            saved: Default::default(),
            n_saved_ids: saved.map_or(0, |counts| counts.n_ids() as TokenId),
        };
        all.texts[0].gather_own(own, context, &suffixes[..n_suffixes], state.passages[0]);
        saved.inspect(|counts| counts.prefetch_records(&keys));
        if let Some(recent) = recent {
            all.texts[1].gather_recent(recent, context, &keys, state.passages[1]);
        }
        if let Some(counts) = saved {
            for (successors, &key) in all.saved.iter_mut().zip(keys.all()) {
                *successors = counts.find(key);
            }
        }
        all
    }

    /// What most often followed the longest context that was saved.
    pub(super) fn saved_guess(&self) -> Option<TokenId> {
        let mut longest_first = self.saved.iter().rev();
        longest_first.find_map(|successors| Some(successors.iter().next()?.0))
    }
}
