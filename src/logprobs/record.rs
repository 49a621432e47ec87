//! Positions computed from rows of logits.

use std::ops::Range;

use super::Logprobs;
use super::append::with_id_set;
use crate::error::{check_limit, ensure};
use crate::os::{hot, with_scratch};
use crate::probs::row::Window;
use crate::probs::score::check_batch_size;
use crate::{
    Entry, MAX_VOCAB, MEDIA_TOKEN, Pool, Query, Result, Rows, Score, Scores, TokenId, TokenLogprob,
};

/// Rows scored before their results move to the buffer. It bounds the scratch memory.
const ROWS_AT_ONCE: usize = 256;

impl Logprobs {
    /// Appends a position for each row, with `chosen[i]` as the token of row i.
    ///
    /// The alternatives are the best `query.k` tokens, then those of `query.ids` that are neither
    /// among them nor masked. If any row fails, nothing is appended.
    pub fn record(
        &mut self,
        rows: &dyn Rows,
        chosen: &[TokenId],
        query: &Query,
        pool: Option<&Pool>,
    ) -> Result<()> {
        let (n_rows, n_chosen) = (rows.n_rows(), chosen.len());
        self.check_request(n_rows, query)?;
        ensure!(
            n_chosen == n_rows,
            "there are {n_chosen} chosen tokens for {n_rows} rows"
        );
        self.check_room_for(rows, 0..n_rows, n_rows, query)?;
        self.all_or_nothing(|this| this.record_range(rows, 0..n_rows, chosen, query, pool))
    }

    /// Scores a prompt from the model's rows for it, all at once or in consecutive batches.
    ///
    /// The row of token i scores token i + 1. The buffer holds the prompt so far, which tells
    /// where a batch starts. The first token and media get empty positions, and the last token's
    /// row is not read.
    pub fn record_prompt(
        &mut self,
        rows: &dyn Rows,
        prompt: &[TokenId],
        query: &Query,
        pool: Option<&Pool>,
    ) -> Result<()> {
        let (n_rows, n_prompt) = (rows.n_rows(), prompt.len());
        self.check_request(n_rows, query)?;
        ensure!(n_prompt > 0, "the prompt is empty");
        ensure!(
            prompt.starts_with(self.arrays().tokens),
            "the buffer's {} tokens are not the start of the prompt",
            self.len()
        );
        let first = self.len().saturating_sub(1);
        ensure!(
            n_rows <= n_prompt - first,
            "{n_rows} rows from token {first} on pass the prompt's {n_prompt} tokens"
        );
        let targets = &prompt[first + 1..n_prompt.min(first + 1 + n_rows)];
        let scored = (0..targets.len()).filter(|&row| targets[row] != MEDIA_TOKEN);
        let n_positions = targets.len() + usize::from(self.is_empty());
        self.check_room_for(rows, scored, n_positions, query)?;
        self.all_or_nothing(|this| {
            if this.is_empty() {
                this.append_empty(prompt[0], None)?;
            }
            let mut row = 0;
            for run in targets.chunk_by(|&a, &b| a != MEDIA_TOKEN && b != MEDIA_TOKEN) {
                match run {
                    [MEDIA_TOKEN] => this.append_empty(MEDIA_TOKEN, None)?,
                    _ => this.record_range(rows, row..row + run.len(), targets, query, pool)?,
                }
                row += run.len();
            }
            Ok(())
        })
    }

    fn check_request(&self, n_rows: usize, query: &Query) -> Result<()> {
        check_batch_size(n_rows)?;
        check_limit("n_ids", query.ids.len(), MAX_VOCAB)?;
        ensure!(
            !query.entropy,
            "the query asks for entropy, which a buffer does not hold"
        );
        self.check_scale(query.scale)
    }

    /// Counts the entries that the `scored` rows could give, without reading a logit.
    fn check_room_for(
        &self,
        rows: &dyn Rows,
        scored: impl Iterator<Item = usize>,
        n_positions: usize,
        query: &Query,
    ) -> Result<()> {
        let n_listed = query.k.min(MAX_VOCAB) + query.ids.len();
        self.check_room(n_positions, n_positions.saturating_mul(n_listed + 1))
            .or_else(|_| {
                // A short row lists fewer. A bad one fails later, by its own name.
                let n_entries = |row| rows.row(row).map_or(0, |row| row.len().min(n_listed) + 1);
                self.check_room(n_positions, scored.map(n_entries).sum())
            })
    }

    fn record_range(
        &mut self,
        rows: &dyn Rows,
        range: Range<usize>,
        chosen: &[TokenId],
        query: &Query,
        pool: Option<&Pool>,
    ) -> Result<()> {
        with_scratch(|scores: &mut Scores| {
            for start in range.clone().step_by(ROWS_AT_ONCE) {
                let range = start..range.end.min(start + ROWS_AT_ONCE);
                let chosen = &chosen[range.clone()];
                scores.compute(&Window { rows, range }, Some(chosen), query, pool)?;
                for (score, row) in scores.iter().zip(start..) {
                    let score = score.map_err(|e| e.clone().at(format_args!("row {row}")))?;
                    self.append_score(score)?;
                }
            }
            Ok(())
        })
    }

    hot!(
        "record",
        /// The score has a chosen token. After a failure the caller truncates.
        pub(crate) fn append_score(&mut self, score: &Score) -> Result<()> {
            let chosen = score.chosen.expect("a recorded row has a chosen token");
            let is_in_top = (1..=score.top.len()).contains(&(chosen.rank as usize));
            self.reserve(
                1,
                score.top.len() + score.given.len() + usize::from(!is_in_top),
            )?;
            for (&TokenLogprob { id, logprob }, rank) in score.top.iter().zip(1..) {
                self.push_entry(Entry { id, logprob, rank }, None)?;
            }
            if !score.given.is_empty() {
                with_id_set(score.top.len() + score.given.len(), |listed| {
                    listed.extend(self.open_ids());
                    for &TokenLogprob { id, logprob } in &score.given {
                        if logprob > f32::NEG_INFINITY && listed.insert(id) {
                            let rank = if id == chosen.id { chosen.rank } else { 0 };
                            self.push_entry(Entry { id, logprob, rank }, None)?;
                        }
                    }
                    Ok(())
                })?;
            }
            let n_listed = self.open_ids().len();
            if !self.open_ids().contains(&chosen.id) {
                self.push_entry(chosen, None)?;
            }
            self.close_position(chosen.id, n_listed);
            Ok(())
        }
    );
}
