//! One draw in progress: the chain, its memory, and what turns a chosen token into a result.

use super::chain::Chain;
use super::kept::{Kept, Workspace};
use super::processed;
use super::random::Attempt;
use super::request::{Choice, Picked};
use crate::edits::{Edited, EditsScratch, Overlay, PenaltyTable, mask};
use crate::memory::TryGrow;
use crate::os::hot;
use crate::probs::order::Key;
use crate::probs::source::{Dense, Source};
use crate::simd::MASKED;
use crate::summary::{Bound, Halt, Proof, Shortlist, Tail, prove};
use crate::{Mirostat, Result, Scale, Scan, Score, TokenId};

/// Takes a draw's outcome. It may be called again if it is unproven, so it does nothing lasting
/// before its last use of the kept tokens.
pub(super) type Finish<'a> = dyn FnMut(Picked) -> Proof<()> + 'a;

#[derive(Default)]
pub(super) struct TurnScratch {
    pub(super) edits: EditsScratch,
    pub(super) overlay: Overlay,
    pub(super) work: Workspace,
    /// The tokens of a short list, with their edited logits.
    pub(super) listed: Vec<Key>,
    pub(super) results: Results,
}

#[derive(Default)]
pub(super) struct Results {
    /// Each token's probability before adaptive-p.
    pub(super) before: Vec<(TokenId, f32)>,
    pub(super) score: Score,
}

/// Where raw logprobs come from.
pub(super) enum Raw<'a> {
    Unread,
    Scan(Scan<'a>),
    Shortlist(&'a Shortlist),
}

pub(super) struct Turn<'a, 'f> {
    pub(super) chain: Chain<'a>,
    pub(super) raw: Raw<'a>,
    pub(super) finish: &'a mut Finish<'f>,
}

impl<'a> Turn<'a, '_> {
    hot!(
        "chain",
        /// Works out which attempt this is. A retry differs in its mask, or else its row has lost the
        /// token that was peeked. Only that token is looked up: a search for every -inf would slow the
        /// pass, and a summary could not tell of those in its tail.
        pub(super) fn count_attempt(&mut self, logit: &dyn Fn(usize) -> Proof<f32>) -> Proof<()> {
            let request = self.chain.request;
            if self.chain.is_greedy {
                return Ok(());
            }
            let n_vocab = request.settings.vocab.n_tokens();
            let mut attempt = Attempt {
                mask_digest: request.mask.map_or(0, |mask| mask::digest(mask, n_vocab)),
                n_refused: 0,
                n_retries: request.phrases.map_or(0, |own| own.n_retries()),
            };
            for &(_, token) in request
                .peeked
                .iter()
                .filter(|peek| peek.0 == attempt.mask_digest)
            {
                if logit(token as usize)? != MASKED {
                    break;
                }
                attempt.n_refused += 1;
            }
            self.chain.attempt = attempt;
            Ok(())
        }
    );

    hot!(
        "chain",
        /// `find_edits` for a whole row.
        pub(super) fn edit_row(
            &self,
            row: Dense,
            scratch: &mut TurnScratch,
        ) -> Result<Option<&'a PenaltyTable>> {
            self.find_edits(&|index| row.logit(index), true, scratch)
        }
    );

    #[inline(always)]
    pub(super) fn find_edits(
        &self,
        row: &impl Fn(usize) -> f32,
        may_use_table: bool,
        scratch: &mut TurnScratch,
    ) -> Result<Option<&'a PenaltyTable>> {
        let (request, overlay) = (self.chain.request, &mut scratch.overlay);
        let (settings, context, stages) = (request.settings, request.context, self.chain.stages.0);
        let edits = &mut scratch.edits;
        let table = request.edits.find(
            settings,
            context,
            stages,
            row,
            may_use_table,
            edits,
            overlay,
        )?;
        let banned = request.phrases.iter().flat_map(|own| own.banned());
        banned.for_each(|id| overlay.ban(row, id));
        Ok(table)
    }

    pub(super) fn edited<'s>(
        &self,
        row: Dense<'s>,
        overlay: &'s Overlay,
        penalties: Option<&'s PenaltyTable>,
    ) -> Edited<'s>
    where
        'a: 's,
    {
        let request = self.chain.request;
        Edited {
            row,
            overlay,
            penalties,
            masks: [request.edits.whitelist(), request.mask, None],
            floor: MASKED,
        }
    }

    hot!(
        "chain",
        pub(super) fn kept_of<'s>(
            &self,
            edited: Edited<'s>,
            work: &'s mut Workspace,
        ) -> Result<Kept<'s>>
        where
            'a: 's,
        {
            let raw = match &self.raw {
                Raw::Scan(scan) => Some(scan.sweep()),
                _ => None,
            };
            Kept::of_row(edited, raw, work)
        }
    );

    hot!(
        "chain",
        /// Runs the chain on an edited row, and concludes if the token `stands`. It gives the token, and
        /// whether it did.
        pub(super) fn draw_from_row(
            &mut self,
            (row, table, mask): (Dense, Option<&PenaltyTable>, Option<&[u32]>),
            scratch: &mut TurnScratch,
            stands: &mut dyn FnMut(Key) -> Result<bool>,
        ) -> Proof<(Key, bool)> {
            let mut edited = self.edited(row, &scratch.overlay, table);
            edited.masks[2] = mask;
            let (mut kept, results) = (
                self.kept_of(edited, &mut scratch.work)?,
                &mut scratch.results,
            );
            let key = self
                .chain
                .choose(&mut kept, &scratch.edits, &mut results.before)?;
            let stands = stands(key)?;
            if stands {
                self.conclude(key, &mut kept, edited.is_unedited(), results)?;
            }
            Ok((key, stands))
        }
    );

    hot!(
        "grammar",
        /// Draws from the listed tokens and a tail, at both bounds of its mass if that matters. The
        /// token counts only if it `stands`.
        pub(super) fn draw_from_list(
            &mut self,
            tail: Tail,
            scratch: &mut TurnScratch,
            stands: &mut dyn FnMut(Key) -> Proof<()>,
        ) -> Proof<()> {
            let TurnScratch {
                edits,
                work,
                listed,
                results,
                ..
            } = scratch;
            let mut first = None;
            for bound in [Bound::Least, Bound::Most, Bound::Middle] {
                let mut kept = Kept::of_list(listed, tail, bound, work)?;
                let key = self.chain.choose(&mut kept, edits, &mut results.before)?;
                prove(*first.get_or_insert((key, kept.cuts)) == (key, kept.cuts))?;
                let is_checked = !kept.has_used_bound || bound == Bound::Most;
                // Logprobs take a tail at the middle of its bounds.
                if bound == Bound::Middle || (is_checked && kept.tail().is_none()) {
                    stands(key)?;
                    return self.conclude(key, &mut kept, false, results);
                }
            }
            Err(Halt::Unproven)
        }
    );

    /// Takes the token that has to come, whose raw logit is at most `logit`.
    pub(super) fn force(
        &mut self,
        token: TokenId,
        logit: f32,
        scratch: &mut TurnScratch,
    ) -> Proof<()> {
        let key = Key::new(if logit > MASKED { logit } else { 0.0 }, token as usize);
        let mut kept = Kept::of_list(
            &[key],
            Tail::new(MASKED, 0),
            Bound::Middle,
            &mut scratch.work,
        )?;
        self.conclude(key, &mut kept, false, &mut scratch.results)
    }

    hot!(
        "chain",
        /// `is_unedited` says that the kept tokens started as the row itself.
        pub(super) fn conclude(
            &mut self,
            key: Key,
            kept: &mut Kept,
            is_unedited: bool,
            Results { before, score }: &mut Results,
        ) -> Proof<()> {
            let (
                Chain {
                    request,
                    is_greedy,
                    attempt,
                    ..
                },
                id,
            ) = (self.chain, key.index() as TokenId);
            let params = &request.settings.params;
            if let Some(scale) = request.record {
                let query = request.settings.query(scale);
                score
                    .top
                    .try_reset(query.k.min(request.settings.vocab.n_tokens()))?;
                match &mut self.raw {
                    Raw::Scan(scan) if !params.processed_logprobs => {
                        let known = if is_unedited {
                            kept.selector.last_top()
                        } else {
                            &[]
                        };
                        score.fill(&mut scan.with_known_top(known), Some(id), &query)?;
                    }
                    Raw::Shortlist(list) if !params.processed_logprobs => {
                        score.prove(list, Some(id), &query)?
                    }
                    _ => processed::score(kept, key, &query, score)?,
                }
            }
            let learns =
                !is_greedy && key.logit() > MASKED && !matches!(request.choice, Choice::Forced(_));
            let lesson = match params.mirostat {
                _ if !learns => None,
                Mirostat::Off if params.adaptive_target < 0.0 => None,
                Mirostat::Off => before.iter().find(|own| own.0 == id).map(|own| own.1),
                _ => Some(processed::Values::new(kept, Scale::Logprob)?.of(key.logit())),
            };
            (self.finish)(Picked {
                key,
                is_greedy,
                kept,
                attempt,
                lesson,
                score,
            })
        }
    );
}
