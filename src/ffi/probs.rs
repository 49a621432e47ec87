//! Probabilities straight from logits. These calls have no handle, and any thread may make them.

use super::entries::{lgk_entry, lgk_scale, lgk_token_logprob, scale_from};
use super::guard::guard;
use super::pool::lgk_pool;
use super::row_statuses::RowStatuses;
use super::rows::{CallerRows, lgk_rows, matrix};
use super::status::lgk_status;
use crate::boundary::handles::get_optional;
use crate::boundary::pointers::{Output, check_capacity, optional_slice, product, slice, span};
use crate::boundary::versioned::{self, Filled, check_reserved, versioned};
use crate::error::ensure;
use crate::os::with_scratch;
use crate::probs::ahead::expect_masses;
use crate::token::check_vocab_size;
use crate::{Entry, Query, Result, Rows, Scale, Scanner, Scores, TokenLogprob};

/// What to find in each row.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct lgk_query {
    /// Set by lgk_query_init.
    pub struct_size: usize,
    /// How many of the best tokens to list. Default 0; more than the vocabulary is fine.
    pub k: usize,
    /// Tokens whose values are wanted wherever they rank.
    pub ids: *const i32,
    /// Their number. Default 0.
    pub n_ids: usize,
    /// Default LGK_SCALE_LOGPROB.
    pub scale: lgk_scale,
    /// Must be 0.
    pub reserved: u32,
}
versioned!(lgk_query through reserved: u32);

pub(super) unsafe fn query_from<'a>(query: *const lgk_query) -> Result<Query<'a>> {
    let query = versioned::read_or_initial("query", query)?;
    check_reserved("query", query.reserved)?;
    Ok(Query {
        k: query.k,
        ids: slice("query.ids", query.ids, query.n_ids)?,
        scale: scale_from("query.scale", query.scale)?,
        entropy: false,
    })
}

/// The caller's arrays for lgk_rows_score. Those that the call does not need may be NULL.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct lgk_scores {
    /// Set by lgk_scores_init.
    pub struct_size: usize,
    /// n_rows * top_capacity items, needed if k > 0: each row's best tokens, best first.
    pub top: *mut lgk_token_logprob,
    /// The room for each row in `top`.
    pub top_capacity: usize,
    /// Set by the call: the least `top_capacity` that will do, which is min(k, n_vocab).
    pub top_needed: usize,
    /// n_rows items, needed if k > 0: how many tokens each row listed. Masked ones never are.
    pub n_top: *mut usize,
    /// n_rows items, needed if there are chosen tokens.
    pub chosen: *mut lgk_entry,
    /// n_rows * n_ids items, needed if the query has ids: their values.
    pub id_logprobs: *mut f32,
    /// n_rows items, or NULL: the entropy in nats. It takes a second pass over the row.
    pub entropy: *mut f32,
    /// n_rows items, or NULL: each row's own status.
    pub statuses: *mut lgk_status,
}
versioned!(lgk_scores through statuses: *mut lgk_status);

/// Sets the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_query_init(query: *mut lgk_query, struct_size: usize) -> lgk_status {
    guard(|| versioned::init(query, struct_size))
}

/// Sets every array to NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_scores_init(
    scores: *mut lgk_scores,
    struct_size: usize,
) -> lgk_status {
    guard(|| versioned::init(scores, struct_size))
}

/// Writes the best `k` tokens of a row to `top`, best first, and their number to `n_top`. That is
/// less than `k` if fewer are unmasked. `top` has room for min(k, n_vocab) items.
#[unsafe(no_mangle)]
#[cfg_attr(target_os = "linux", unsafe(link_section = "logitkit_entry"))]
pub unsafe extern "C" fn lgk_top_logprobs(
    logits: *const f32,
    n_vocab: usize,
    k: usize,
    top: *mut lgk_token_logprob,
    n_top: *mut usize,
) -> lgk_status {
    expect_masses();
    guard(|| {
        check_vocab_size(n_vocab)?;
        let (logits, top, n_top) = (
            slice("logits", logits, n_vocab)?,
            Output::array("top", top.cast::<TokenLogprob>(), k.min(n_vocab))?,
            Output::one("n_top", n_top)?,
        );
        with_scratch(|scanner: &mut Scanner| {
            let mut scan = scanner.scan(logits, Scale::Logprob)?;
            let best = scan.top(k)?;
            top.write(0, best);
            n_top.set(best.len());
            Ok(())
        })
    })
}

/// Answers `query` for each row from one pass over it. A NULL `query` has the defaults.
///
/// `chosen` is NULL, or a token for each row, whose value and rank are found wherever it ranks.
/// To score a prompt, give its tokens from the second on: row i predicts token i + 1.
///
/// A bad row fails alone: it lists nothing, its other outputs are left as they were, and the call
/// returns the status of the first such row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_rows_score(
    rows: *const lgk_rows,
    chosen: *const i32,
    query: *const lgk_query,
    pool: *const lgk_pool,
    scores: *mut lgk_scores,
) -> lgk_status {
    guard(|| {
        let rows = CallerRows::new(rows)?;
        let mut arrays = versioned::read("scores", scores)?;
        RowStatuses::new("scores.statuses", arrays.statuses, rows.n_rows())?.around(|statuses| {
            let chosen = optional_slice("chosen", chosen, rows.n_rows())?;
            let (mut query, pool) = (query_from(query)?, get_optional(pool)?);
            arrays.top_needed = query.k.min(rows.n_vocab());
            Filled::new("scores", scores)?.set(arrays);
            query.entropy = !arrays.entropy.is_null();
            let outputs = ScoreOutputs::new(&arrays, rows.n_rows(), chosen.is_some(), &query)?;
            with_scratch(|scores: &mut Scores| {
                scores.compute(&rows, chosen, &query, pool)?;
                outputs.write(scores);
                let failures = scores
                    .iter()
                    .enumerate()
                    .filter_map(|(row, s)| Some((row, s.err()?)));
                Ok(statuses.report(failures))
            })
        })
    })
}

struct ScoreOutputs {
    top: Output<TokenLogprob>,
    top_capacity: usize,
    n_top: Output<usize>,
    chosen: Output<Entry>,
    id_logprobs: Output<f32>,
    entropy: Output<f32>,
}

impl ScoreOutputs {
    unsafe fn new(
        arrays: &lgk_scores,
        n_rows: usize,
        has_chosen: bool,
        query: &Query,
    ) -> Result<Self> {
        let top_capacity = arrays.top_capacity;
        check_capacity("scores.top_capacity", top_capacity, arrays.top_needed)?;
        let n_top = product("scores.top", n_rows, top_capacity)?;
        let n_values = product("scores.id_logprobs", n_rows, query.ids.len())?;
        let n_chosen = if has_chosen { n_rows } else { 0 };
        ensure!(
            query.k == 0 || n_rows == 0 || !arrays.n_top.is_null(),
            "scores.n_top is NULL"
        );
        Ok(Self {
            top: Output::array("scores.top", arrays.top.cast(), n_top)?,
            top_capacity,
            n_top: Output::optional("scores.n_top", arrays.n_top, n_rows)?,
            chosen: Output::array("scores.chosen", arrays.chosen.cast(), n_chosen)?,
            id_logprobs: Output::array("scores.id_logprobs", arrays.id_logprobs, n_values)?,
            entropy: Output::optional("scores.entropy", arrays.entropy, n_rows)?,
        })
    }

    fn write(&self, scores: &Scores) {
        for (row, score) in scores.iter().enumerate() {
            self.n_top
                .write(row, &[score.map_or(0, |score| score.top.len())]);
            let Ok(score) = score else { continue };
            self.top.write(row * self.top_capacity, &score.top);
            self.chosen.write(row, score.chosen.as_slice());
            self.entropy.write(row, score.entropy.as_slice());
            for (token, place) in score.given.iter().zip(row * score.given.len()..) {
                self.id_logprobs.write(place, &[token.logprob]);
            }
        }
    }
}

/// Writes every token's value on `scale`, in each row's own order: a softmax or log-softmax.
///
/// `values` has room for n_rows * row_capacity floats, and `row_capacity` is at least n_vocab. It
/// may be the rows themselves, if they are floats at that spacing; it may not overlap them
/// otherwise. `statuses` is NULL or has room for n_rows. A bad row fails as in lgk_rows_score.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_rows_softmax(
    rows: *const lgk_rows,
    scale: lgk_scale,
    pool: *const lgk_pool,
    values: *mut f32,
    row_capacity: usize,
    statuses: *mut lgk_status,
) -> lgk_status {
    guard(|| {
        let rows = CallerRows::new(rows)?;
        let (n_rows, n_vocab) = (rows.n_rows(), rows.n_vocab());
        RowStatuses::new("statuses", statuses, n_rows)?.around(|statuses| {
            let (scale, pool) = (scale_from("scale", scale)?, get_optional(pool)?);
            check_capacity("row_capacity", row_capacity, n_vocab)?;
            let written = span("values", values, product("values", n_rows, row_capacity)?)?;
            // SAFETY: `span` checked it, and the rows are borrowed beside it only if they lie apart.
            let view = || unsafe { matrix(values, (n_rows, n_vocab), row_capacity) };
            let failures = if rows.are(values, row_capacity) {
                crate::softmax_in_place(view(), scale, pool)?
            } else {
                ensure!(
                    !rows.overlap(&written),
                    "values overlaps the rows, but is not the same floats"
                );
                crate::softmax(&rows, scale, view(), pool)?
            };
            Ok(statuses.report(failures.iter().map(|f| (f.row, &f.error))))
        })
    })
}
