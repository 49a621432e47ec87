//! The sampler: the calls that take logits.

use super::distinct::check_distinct;
use super::entries::lgk_token_logprob;
use super::guard::guard;
use super::logprobs::lgk_logprobs;
use super::pool::lgk_pool;
use super::row_statuses::RowStatuses;
use super::rows::{CallerRows, lgk_rows};
use super::sampler::lgk_sampler;
use super::status::lgk_status;
use crate::boundary::handles::{Handle, get, get_optional, guarded};
use crate::boundary::pointers::{
    Output, check_capacity, optional_mask, optional_slice, slice, slice_mut,
};
use crate::error::caught;
use crate::memory::TryGrow;
use crate::os::{addresses_of, hot, with_scratch};
use crate::probs::ahead::expect_maxima;
use crate::simd::{prefetch_all, prefetch_lines};
use crate::{Pool, Result, Row, Rows, Sampler, TokenId, TokenLogprob};

/// Starts to fetch a handle and the code of a draw, before the arguments are checked.
#[inline(always)]
pub(super) fn expect_draw<H: Handle>(handle: *const H) {
    prefetch_all(handle.cast::<H::Value>());
    expect_maxima();
}

/// One sequence's pointers, and what came of its step.
struct Job {
    sampler: *mut lgk_sampler,
    mask: *const u32,
    n_mask_words: usize,
    logprobs: *mut lgk_logprobs,
    result: Result<TokenId>,
}

// SAFETY: a job's handles are in no other job, and its mask is only read.
unsafe impl Send for Job {}

impl Job {
    #[inline(always)]
    unsafe fn run(&self, row: Row) -> Result<TokenId> {
        let mask = optional_mask(self.mask, self.n_mask_words)?;
        guarded(self.sampler)?.change(|sampler| {
            if self.logprobs.is_null() {
                return sampler.sample(row, mask, None);
            }
            guarded(self.logprobs)?.change(|buffer| sampler.sample(row, mask, Some(buffer)))
        })
    }
}

/// Draws the next token from one row, and accepts it. The row is not changed, and logits past the
/// vocabulary's end are padding.
///
/// `mask` is NULL with 0 words, or allows this step's tokens as in lgk_mask_from_ids. `logprobs`
/// is NULL, or receives the token's position on its own scale; that does not change the draw.
#[unsafe(no_mangle)]
#[cfg_attr(target_os = "linux", unsafe(link_section = "logitkit_entry"))]
pub unsafe extern "C" fn lgk_sampler_sample(
    sampler: *mut lgk_sampler,
    rows: *const lgk_rows,
    mask: *const u32,
    n_mask_words: usize,
    logprobs: *mut lgk_logprobs,
    token: *mut i32,
) -> lgk_status {
    expect_draw(sampler);
    let job = Job {
        sampler,
        mask,
        n_mask_words,
        logprobs,
        result: Ok(0),
    };
    guard(|| {
        Output::one("token", token)?.set(job.run(CallerRows::new(rows)?.only()?)?);
        Ok(())
    })
}

/// lgk_sampler_sample for each row, with its own sampler. Every array has an item for each row.
/// `masks`, `logprobs` and `statuses` may be NULL, and so may any mask or buffer.
///
/// A row that fails changes nothing of its own and does not touch the others. The call returns the
/// status of the first such row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sampler_sample_batch(
    samplers: *const *mut lgk_sampler,
    rows: *const lgk_rows,
    masks: *const *const u32,
    n_mask_words: usize,
    logprobs: *const *mut lgk_logprobs,
    pool: *const lgk_pool,
    tokens: *mut i32,
    statuses: *mut lgk_status,
) -> lgk_status {
    guard(|| {
        let rows = CallerRows::new(rows)?;
        let n_rows = rows.n_rows();
        RowStatuses::new("statuses", statuses, n_rows)?.around(|statuses| {
            let pool = get_optional(pool)?;
            let samplers = slice("samplers", samplers, n_rows)?;
            let masks = optional_slice("masks", masks, n_rows)?;
            let logprobs = optional_slice("logprobs", logprobs, n_rows)?;
            let tokens = Output::array("tokens", tokens, n_rows)?;
            check_distinct("samplers", samplers)?;
            check_distinct("logprobs", logprobs.unwrap_or_default())?;
            with_scratch(|jobs: &mut Vec<Job>| {
                jobs.try_reset(n_rows)?;
                jobs.extend(samplers.iter().enumerate().map(|(i, &sampler)| {
                    let mask = masks.map_or(std::ptr::null(), |masks| masks[i]);
                    let n_mask_words = if mask.is_null() { 0 } else { n_mask_words };
                    let logprobs = logprobs.map_or(std::ptr::null_mut(), |buffers| buffers[i]);
                    Job {
                        sampler,
                        mask,
                        n_mask_words,
                        logprobs,
                        result: Ok(0),
                    }
                }));
                Pool::for_each(pool, jobs, |(i, job)| {
                    // SAFETY: `check_distinct` found no handle in two jobs.
                    job.result = caught(|| unsafe { job.run(rows.row(i)?) })
                });
                let results = jobs.iter().map(|job| job.result.as_ref()).enumerate();
                results
                    .clone()
                    .for_each(|(i, result)| tokens.write(i, result.ok().copied().as_slice()));
                Ok(statuses.report(results.filter_map(|(i, result)| Some((i, result.err()?)))))
            })
        })
    })
}

/// Gives the token that lgk_sampler_sample would draw, with its processed logprob. The reply does
/// not move on, so a host with a grammar can mask, peek again, and then accept.
///
/// A draw after a refusal is independent of the refused one, whether the token is masked by `mask`
/// or in the row. To tell the latter, the sampler remembers what was peeked at this position.
///
/// Unless `n_kept` is NULL, `kept` receives every token that could have been drawn, in no order,
/// and `n_kept` their number, also on LGK_BUFFER_TOO_SMALL. The vocabulary's size is enough.
#[unsafe(no_mangle)]
#[cfg_attr(target_os = "linux", unsafe(link_section = "logitkit_peek"))]
pub unsafe extern "C" fn lgk_sampler_peek(
    sampler: *const lgk_sampler,
    rows: *const lgk_rows,
    mask: *const u32,
    n_mask_words: usize,
    drawn: *mut lgk_token_logprob,
    kept: *mut lgk_token_logprob,
    capacity: usize,
    n_kept: *mut usize,
) -> lgk_status {
    prefetch_lines(addresses_of!("peek"));
    expect_draw(sampler);
    guard(|| {
        let (sampler, rows) = (get(sampler)?, CallerRows::new(rows)?);
        let (row, mask) = (rows.only()?, optional_mask(mask, n_mask_words)?);
        write_peek(sampler, row, mask, drawn, kept, capacity, n_kept)
    })
}

hot!(
    "peek",
    pub(super) unsafe fn write_peek(
        sampler: &Sampler,
        row: Row,
        mask: Option<&[u32]>,
        drawn: *mut lgk_token_logprob,
        kept: *mut lgk_token_logprob,
        capacity: usize,
        n_kept: *mut usize,
    ) -> Result<()> {
        let drawn = Output::one("drawn", drawn.cast::<TokenLogprob>())?;
        if n_kept.is_null() {
            return sampler.peek(row, mask, None).map(|token| drawn.set(token));
        }
        let n_kept = Output::one("n_kept", n_kept)?;
        let kept = Output::array("kept", kept.cast(), capacity)?;
        with_scratch(|list: &mut Vec<TokenLogprob>| {
            let token = sampler.peek_row(row, mask, Some(list), &|len| {
                n_kept.set(len);
                check_capacity("capacity", capacity, len)
            })?;
            kept.write(0, list);
            drawn.set(token);
            Ok(())
        })
    }
);

/// Replaces a row with its processed logits: edited, divided by the temperature, and masked
/// unless kept. Padding is masked too. The sampler does not change.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sampler_apply(
    sampler: *const lgk_sampler,
    mask: *const u32,
    n_mask_words: usize,
    logits: *mut f32,
    n_vocab: usize,
) -> lgk_status {
    guard(|| {
        let mask = optional_mask(mask, n_mask_words)?;
        get(sampler)?.apply(slice_mut("logits", logits, n_vocab)?, mask)
    })
}
