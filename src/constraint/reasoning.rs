//! A budget for a model's reasoning, and the message that is forced when it runs out.

use triomphe::Arc;

use crate::context::Log;
use crate::error::{check_limit, ensure};
use crate::memory::{try_arc, try_to_vec};
use crate::settings::check_ids;
use crate::{Result, TokenId};

/// The most sequences that end a block of reasoning.
pub const MAX_REASONING_ENDS: usize = 64;
/// The most tokens in one of them, in the start or in the closing.
pub const MAX_REASONING_TOKENS: usize = 4096;
/// The closing waits for a character to be complete, but a model may never complete one.
const LONGEST_WAIT: usize = 16;

/// How a model marks its reasoning, and how much of it to allow.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ReasoningParams {
    /// The tokens that open a block. It may be empty if `is_open`.
    pub start: Vec<TokenId>,
    /// Each sequence that closes one.
    pub ends: Vec<Vec<TokenId>>,
    /// What is forced to end a block: a message, and then an end. If empty, the first end.
    pub closing: Vec<TokenId>,
    /// The most tokens in each block.
    pub budget: Option<usize>,
    /// The prompt has opened a block.
    pub is_open: bool,
    /// Within a block the constraint is neither asked nor told. It is then told the end.
    pub pauses_constraint: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Phase {
    #[default]
    Outside,
    Inside,
    Closing,
}

#[derive(Debug)]
pub(crate) struct Reasoning {
    params: Arc<ReasoningParams>,
    /// Each phase, and the output's length when it began.
    changes: Log<(Phase, usize)>,
    /// The output's length when the host last asked for an end.
    asked_to_end: Option<usize>,
}

impl Reasoning {
    pub(crate) fn new(mut params: ReasoningParams, n_vocab: usize) -> Result<Self> {
        check_limit(
            "the number of reasoning ends",
            params.ends.len(),
            MAX_REASONING_ENDS,
        )?;
        ensure!(
            !params.ends.is_empty() && params.ends.iter().all(|end| !end.is_empty()),
            "reasoning needs an end, and each end needs a token"
        );
        ensure!(
            params.is_open || !params.start.is_empty(),
            "reasoning needs a start, unless the prompt has opened it"
        );
        let ends = params.ends.iter().map(|end| ("a reasoning end", end));
        let others = [
            ("the reasoning start", &params.start),
            ("the reasoning closing", &params.closing),
        ];
        for (name, tokens) in ends.chain(others) {
            check_limit(
                format_args!("the length of {name}"),
                tokens.len(),
                MAX_REASONING_TOKENS,
            )?;
            check_ids(name, tokens, n_vocab)?;
        }
        if params.closing.is_empty() {
            params.closing = try_to_vec(&params.ends[0])?;
        }
        Ok(Self {
            params: try_arc(params)?,
            changes: Log::default(),
            asked_to_end: None,
        })
    }

    pub(crate) fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            params: Arc::clone(&self.params),
            changes: self.changes.try_clone()?,
            ..*self
        })
    }

    /// Gives the most tokens that the constraint can be told of for so many.
    #[inline(never)]
    pub(crate) fn reserve(&mut self, n_tokens: usize) -> Result<usize> {
        self.changes.reserve(n_tokens)?;
        let longest_end = self.params.ends.iter().map(Vec::len).max();
        Ok(n_tokens + longest_end.unwrap_or(0))
    }

    /// Takes in the output's last token, and gives what the constraint is to be told.
    #[inline(never)]
    pub(crate) fn push<'a>(&mut self, output: &'a [TokenId], was_closing: bool) -> &'a [TokenId] {
        let (
            ReasoningParams {
                start,
                ends,
                closing,
                ..
            },
            len,
        ) = (&*self.params, output.len());
        let (phase, since) = self.phase();
        let ends_with = |mark: &&Vec<TokenId>| !mark.is_empty() && output[since..].ends_with(mark);
        let end_len = || ends.iter().filter(ends_with).map(Vec::len).max();
        // A closing begins with its first token, so that a rewind to before that undoes it.
        let (next, n_told) = match phase {
            Phase::Outside if ends_with(&start) => (Phase::Inside, 1),
            Phase::Outside => (phase, 1),
            Phase::Inside if was_closing && closing.len() > 1 => (Phase::Closing, 0),
            Phase::Closing if len - since + 1 < closing.len() => (phase, 0),
            Phase::Inside if !was_closing => end_len().map_or((phase, 0), |n| (Phase::Outside, n)),
            _ => {
                let told = ends
                    .iter()
                    .filter(|end| closing.ends_with(end))
                    .map(Vec::len);
                (Phase::Outside, told.max().unwrap_or(0))
            }
        };
        let n_told = if self.params.pauses_constraint {
            n_told
        } else {
            1
        };
        if next != phase {
            self.changes.push((next, len));
        }
        &output[len - n_told..]
    }

    pub(crate) fn truncate(&mut self, n_output: usize) {
        self.changes
            .truncate(self.changes.partition_point(|own| own.1 <= n_output));
    }

    /// A rewind undoes a request to end, where a banned phrase does not.
    pub(crate) fn forget_request_from(&mut self, n_output: usize) {
        self.asked_to_end = self.asked_to_end.filter(|&asked| asked < n_output);
    }

    /// Tells whether a block was open and not yet being closed.
    pub(crate) fn end(&mut self, n_output: usize) -> bool {
        let is_free = self.phase().0 == Phase::Inside && self.n_left(n_output) != Some(0);
        if is_free {
            self.asked_to_end = Some(n_output);
        }
        is_free
    }

    /// How many more tokens the open block may have.
    pub(crate) fn n_left(&self, n_output: usize) -> Option<usize> {
        Some(self.deadline()?.saturating_sub(n_output))
    }

    /// What is left of the closing, if it is being forced.
    #[inline(never)]
    pub(crate) fn forced(&self, n_output: usize, is_in_character: bool) -> &[TokenId] {
        let wait = usize::from(is_in_character) * LONGEST_WAIT;
        match self.phase() {
            (Phase::Closing, since) => &self.params.closing[n_output + 1 - since..],
            _ if self
                .deadline()
                .is_some_and(|due| n_output >= due.saturating_add(wait)) =>
            {
                &self.params.closing
            }
            _ => &[],
        }
    }

    pub(crate) fn pauses_constraint(&self) -> bool {
        self.params.pauses_constraint && self.phase().0 != Phase::Outside
    }

    fn deadline(&self) -> Option<usize> {
        let (Phase::Inside, since) = self.phase() else {
            return None;
        };
        let by_budget = self
            .params
            .budget
            .map(|budget| since.saturating_add(budget));
        let by_request = self.asked_to_end.filter(|&asked| asked >= since);
        by_budget.into_iter().chain(by_request).min()
    }

    fn phase(&self) -> (Phase, usize) {
        match self.changes.len() {
            0 if self.params.is_open => (Phase::Inside, 0),
            _ => self.changes.last(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closing_is_forced_after_the_budget_and_a_paused_constraint_hears_only_the_marks() {
        let params = ReasoningParams {
            start: vec![1],
            ends: vec![vec![2]],
            closing: vec![9, 2],
            budget: Some(2),
            pauses_constraint: true,
            ..ReasoningParams::default()
        };
        let mut reasoning = Reasoning::new(params, 10).unwrap();
        reasoning.reserve(8).unwrap();
        let (mut output, mut told) = (Vec::new(), Vec::new());
        for wanted in [5, 1, 6, 6, 6, 6, 7] {
            let forced = reasoning.forced(output.len(), false).first().copied();
            output.push(forced.unwrap_or(wanted));
            told.extend_from_slice(reasoning.push(&output, forced.is_some()));
        }
        assert_eq!(
            (output, told),
            (vec![5, 1, 6, 6, 9, 2, 7], vec![5, 1, 2, 7])
        );
    }
}
