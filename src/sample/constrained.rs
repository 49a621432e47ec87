//! Draws under a host's constraint, asking about as few tokens as prove the result.
//!
//! The best tokens are asked about first. Those that are allowed make a short list, and those that
//! nobody has asked about are its tail.

use super::request::Choice;
use super::turn::{Turn, TurnScratch};
use crate::constraint::{Answers, Asker};
use crate::edits::PenaltyTable;
use crate::memory::TryGrow;
use crate::os::hot;
use crate::probs::order::Key;
use crate::probs::source::{Dense, Source};
use crate::simd::MASKED;
use crate::summary::{Halt, Proof, Tail, proven};
use crate::{ErrorKind, TokenId};

/// A refusal is rare where much is allowed, and is followed by others where little is.
const MOST_REDRAWS: u8 = 3;
const FIRST_ASKED: usize = 4;
const GROWTH: usize = 4;
/// A host that has a mask is quicker to give it than to answer for more tokens than this.
const MOST_BEFORE_MASK: usize = 128;

impl Turn<'_, '_> {
    /// Whether a draw that is refused can simply be made again without its token.
    pub(super) fn can_redraw(&self) -> bool {
        matches!(self.chain.request.choice, Choice::Draw) && self.chain.keeps_odds()
    }

    hot!(
        "grammar",
        pub(super) fn draw_constrained(
            &mut self,
            row: Dense,
            asker: &mut Asker,
            scratch: &mut TurnScratch,
        ) -> Proof<()> {
            if self.chain.request.checks_draw_first && self.check_draw(row, asker, scratch)? {
                return Ok(());
            }
            if asker.answers() != Answers::Mask {
                let mut table = self.edit_row(row, scratch)?;
                if self.can_redraw() {
                    if self.redraw(row, table, asker, scratch)? {
                        return Ok(());
                    }
                    table = self.edit_row(row, scratch)?;
                }
                if self.ask_best_first(row, table, asker, scratch)? {
                    return Ok(());
                }
            }
            let table = self.edit_row(row, scratch)?;
            self.draw_from_row((row, table, Some(asker.mask()?)), scratch, &mut |_| {
                Ok(true)
            })
            .map(drop)
        }
    );

    /// Draws as if there were no constraint, and tells whether that token stands.
    fn check_draw(
        &mut self,
        row: Dense,
        asker: &mut Asker,
        scratch: &mut TurnScratch,
    ) -> Proof<bool> {
        let choice = self.chain.request.choice;
        let given = match choice {
            Choice::Draw => None,
            Choice::Given(token) => Some(token as usize),
            _ => return Ok(false),
        };
        let table = self.edit_row(row, scratch)?;
        self.chain.request.choice = Choice::Draw;
        let (_, stands) = self.draw_from_row((row, table, None), scratch, &mut |key| {
            Ok(given.is_none_or(|given| given == key.index()) && asker.check(key.index())?)
        })?;
        if !stands {
            (self.chain.request.choice, self.chain.round) = (choice, 1);
        }
        Ok(stands)
    }

    /// Draws among the tokens not yet refused, and tells whether that was all that was needed.
    fn redraw(
        &mut self,
        row: Dense,
        table: Option<&PenaltyTable>,
        asker: &mut Asker,
        scratch: &mut TurnScratch,
    ) -> Proof<bool> {
        let needs_kept = self.chain.request.needs_kept();
        while self.chain.round < MOST_REDRAWS {
            let mut is_allowed = false;
            let (key, stands) = self.draw_from_row((row, table, None), scratch, &mut |key| {
                is_allowed = asker.check(key.index())?;
                Ok(is_allowed && !needs_kept)
            })?;
            if is_allowed {
                self.chain.request.choice = Choice::Given(key.index() as TokenId);
                return Ok(stands);
            }
            scratch
                .overlay
                .ban(&|index| row.logit(index), key.index() as TokenId);
            self.chain.round += 1;
        }
        Ok(false)
    }

    /// Tells whether it came to a token. If not, the host's mask is the quicker way.
    #[inline(always)]
    fn ask_best_first(
        &mut self,
        row: Dense,
        table: Option<&PenaltyTable>,
        asker: &mut Asker,
        scratch: &mut TurnScratch,
    ) -> Proof<bool> {
        scratch.listed.try_reset(row.len())?;
        let temperature = self
            .chain
            .temperature_of_mass(self.chain.request.needs_kept());
        let mut n_asked = FIRST_ASKED;
        while n_asked <= MOST_BEFORE_MASK || asker.answers() == Answers::Tokens {
            // Tokens that have been asked about are banned, so the row is the tail.
            let edited = self.edited(row, &scratch.overlay, table);
            let mut kept = self.kept_of(edited, &mut scratch.work)?;
            let ceiling = match n_asked < row.len() / GROWTH {
                true => kept.keep_best_above(n_asked)?,
                false => kept.list_all().map(|()| MASKED)?,
            };
            asker.ask(&mut kept.keys().map(Key::index))?;
            scratch
                .listed
                .extend(kept.keys().filter(|key| asker.allows(key.index())));

            let mut tail = Tail::new(ceiling, row.len()).masked();
            if !tail.is_empty() {
                for item in &scratch.work.items {
                    scratch
                        .overlay
                        .ban(&|index| row.logit(index), item.key.index() as TokenId);
                }
                let has_leader = scratch.listed.iter().any(|key| key.logit() > ceiling);
                if let Some(temperature) = temperature.filter(|_| has_leader) {
                    let edited = self.edited(row, &scratch.overlay, table);
                    let mut rest = self.kept_of(edited, &mut scratch.work)?;
                    rest.divide_by(temperature);
                    tail = tail.with_mass(rest.temperature(), rest.mass()?);
                }
            }
            if proven(self.draw_from_list(tail, scratch, &mut |_| Ok(())))?.is_some() {
                return Ok(true);
            }
            n_asked *= GROWTH;
        }
        Ok(false)
    }
}

/// Says that the constraint may be why no token is left.
pub(super) fn blame_constraint(halt: Halt) -> Halt {
    match halt {
        Halt::Failed(error) if error.kind() == ErrorKind::AllMasked => {
            error.at("under the constraint").into()
        }
        _ => halt,
    }
}
