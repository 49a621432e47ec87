//! How drafts have fared.

use crate::TokenId;

/// Totals since a drafter was made or reset. A rewind does not take them back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DraftStats {
    /// Drafts that were verified and not empty.
    pub n_drafts: u64,
    /// Their tokens.
    pub n_drafted: u64,
    /// Those of them that were accepted.
    pub n_accepted: u64,
    /// All tokens of output.
    pub n_emitted: u64,
}

impl DraftStats {
    /// The share of drafted tokens that were accepted, or 0 if there were none.
    pub fn acceptance_rate(&self) -> f64 {
        self.n_accepted as f64 / self.n_drafted.max(1) as f64
    }
}

/// Compares the output with the last draft, a token at a time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub(super) stats: DraftStats,
    /// How much of the draft the output has matched, unless it has left it.
    pub(super) n_matched: Option<usize>,
}

impl Tally {
    /// Whether the token is the draft's next.
    pub(super) fn count(&mut self, draft: &[TokenId], token: TokenId) -> bool {
        if self.n_matched == Some(0) && !draft.is_empty() {
            self.stats.n_drafts += 1;
            self.stats.n_drafted += draft.len() as u64;
        }
        let matched = self.n_matched.filter(|&n| draft.get(n) == Some(&token));
        self.n_matched = matched.map(|n| n + 1);
        self.stats.n_accepted += u64::from(matched.is_some());
        self.stats.n_emitted += 1;
        matched.is_some()
    }
}
