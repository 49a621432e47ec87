//! Reading a sequence.

use super::handle::{lgk_sequence, sequence_from};
use crate::ffi::draft::{lgk_draft_match, lgk_draft_stats, match_of, stats_of};
use crate::ffi::guard::guard;
use crate::ffi::logprobs::lgk_logprobs;
use crate::ffi::pointers::{Output, reference};
use crate::ffi::sampler::{lgk_sampler_state, state_of};
use crate::ffi::status::lgk_status;
use crate::ffi::summary::write_needs;
use crate::ffi::versioned::Filled;
use crate::ffi::vocab::lgk_bytes;
use crate::sequence::no_logprobs;

/// Lends the prompt's positions if it was scored, and then one for each token of output. The
/// pointer stays until the sequence is changed or freed, and is not for lgk_logprobs_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_get_logprobs(
    sequence: *const lgk_sequence,
    logprobs: *mut *const lgk_logprobs,
) -> lgk_status {
    // SAFETY: the caller's contract.
    guard(|| unsafe {
        let handle = reference("sequence", sequence)?;
        handle.sequence.get()?;
        Output::one("logprobs", logprobs)?.set(handle.logprobs.as_ref().ok_or_else(no_logprobs)?);
        Ok(())
    })
}

/// Lends all the text so far, whatever `output_kind` is, until the sequence is changed or freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_get_text(
    sequence: *const lgk_sequence,
    text: *mut lgk_bytes,
) -> lgk_status {
    // SAFETY: the caller's contract.
    guard(|| unsafe {
        let own = sequence_from(sequence)?.sampler().text();
        Output::one("text", text).map(|text| text.set(own.as_bytes().into()))
    })
}

/// Gives its sampler's state. The tokens include those that lgk_sequence_remove took.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_get_state(
    sequence: *const lgk_sequence,
    state: *mut lgk_sampler_state,
) -> lgk_status {
    // SAFETY: the caller's contract.
    guard(|| unsafe {
        Filled::new("state", state)?.set(state_of(sequence_from(sequence)?.sampler()));
        Ok(())
    })
}

/// Says what the latest draft rests on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_get_draft_match(
    sequence: *const lgk_sequence,
    found: *mut lgk_draft_match,
) -> lgk_status {
    // SAFETY: the caller's contract.
    guard(|| unsafe {
        Filled::new("found", found)?.set(match_of(sequence_from(sequence)?.drafter()));
        Ok(())
    })
}

/// Says how drafts have fared.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_get_draft_stats(
    sequence: *const lgk_sequence,
    stats: *mut lgk_draft_stats,
) -> lgk_status {
    // SAFETY: the caller's contract.
    guard(|| unsafe {
        Filled::new("stats", stats)?.set(stats_of(sequence_from(sequence)?.drafter()));
        Ok(())
    })
}

/// lgk_sampler_get_needs for a sequence.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_get_needs(
    sequence: *const lgk_sequence,
    n_ahead: usize,
    ids: *mut i32,
    capacity: usize,
    n_ids: *mut usize,
    temperature: *mut f32,
) -> lgk_status {
    // SAFETY: the caller's contract.
    guard(|| unsafe {
        write_needs(
            sequence_from(sequence)?.sampler(),
            n_ahead,
            ids,
            capacity,
            n_ids,
            temperature,
        )
    })
}
