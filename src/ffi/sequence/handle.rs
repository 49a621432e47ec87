//! Making a sequence.

use super::params::lgk_sequence_params;
use crate::boundary::handles::{Guarded, create, free, get, handle};
use crate::boundary::versioned;
use crate::ffi::guard::{self, guard, update};
use crate::ffi::params::seed_from;
use crate::ffi::status::lgk_status;
use crate::ffi::vocab::lgk_vocab;
use crate::{Logprobs, Result, Sequence};

/// One reply: a sampler, a drafter and a buffer of logprobs that move together. Whatever is
/// drafted, the tokens, text, logprobs and finish are those of a run without drafts, bit for bit.
///
/// Threads: any number may use it through const pointers, or one may change it.
pub struct lgk_sequence(());
handle!(lgk_sequence holds Parts as "sequence");

pub(crate) struct Parts {
    /// Between calls it lacks its logprobs.
    pub(super) sequence: Sequence,
    /// The sequence's buffer, which lies here between calls so that it can be lent as a handle.
    pub(super) logprobs: Option<Guarded<Logprobs>>,
}

/// [`guard::change`], with the sequence whole.
pub(super) unsafe fn change(
    handle: *mut lgk_sequence,
    change: impl FnOnce(&mut Sequence) -> Result<()>,
) -> lgk_status {
    guard::change(handle, |Parts { sequence, logprobs }| {
        sequence.replace_logprobs(logprobs.take().map(Guarded::into_inner));
        let result = change(sequence);
        *logprobs = sequence.replace_logprobs(None).map(Guarded::new);
        result
    })
}

/// Copies and checks the settings; an error names the field and its range. NULL `params` has the
/// defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_new(
    vocab: *const lgk_vocab,
    params: *const lgk_sequence_params,
    sequence: *mut *mut lgk_sequence,
) -> lgk_status {
    guard(|| {
        let vocab = get(vocab)?;
        let params = versioned::read_or_initial("params", params)?.converted()?;
        create("sequence", sequence, || {
            let mut sequence = Sequence::new(vocab, params)?;
            let logprobs = sequence.replace_logprobs(None).map(Guarded::new);
            Ok(Parts { sequence, logprobs })
        })
    })
}

/// Makes a copy that goes on exactly as the original would.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_clone(
    sequence: *const lgk_sequence,
    copy: *mut *mut lgk_sequence,
) -> lgk_status {
    let copy_of = |logprobs: &Guarded<Logprobs>| logprobs.get()?.slice(..).map(Guarded::new);
    guard(|| {
        let original = get(sequence)?;
        create("copy", copy, || {
            Ok(Parts {
                sequence: original.sequence.try_clone()?,
                logprobs: original.logprobs.as_ref().map(copy_of).transpose()?,
            })
        })
    })
}

/// Frees the sequence.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_free(sequence: *mut lgk_sequence) {
    free(sequence)
}

/// Starts a new reply with the same settings and memory. The prompt is forgotten too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_reset(sequence: *mut lgk_sequence) -> lgk_status {
    let reset = |sequence: &mut Sequence| {
        sequence.reset();
        Ok(())
    };
    change(sequence, reset)
}

/// Replaces the settings' seed and choice index, as for a clone that is another choice.
#[unsafe(no_mangle)]
#[cfg_attr(target_os = "linux", unsafe(link_section = "logitkit_entry"))]
pub unsafe extern "C" fn lgk_sequence_reseed(
    sequence: *mut lgk_sequence,
    seed: u64,
    choice_index: u32,
) -> lgk_status {
    update(sequence, |parts| {
        parts.sequence.reseed(seed_from(seed), choice_index)
    })
}

/// Makes room for more tokens, their bytes and their logprobs, so that steps allocate nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_reserve(
    sequence: *mut lgk_sequence,
    n_tokens: usize,
    n_bytes: usize,
) -> lgk_status {
    change(sequence, |sequence| sequence.reserve(n_tokens, n_bytes))
}
