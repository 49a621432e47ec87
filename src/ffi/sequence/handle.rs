//! Making a sequence.

use crate::error::ensure;
use crate::ffi::choices::{BOOLEANS, choice};
use crate::ffi::draft::lgk_draft_params;
use crate::ffi::guard::{Guarded, guard};
use crate::ffi::logprobs::lgk_logprobs;
use crate::ffi::params::{lgk_sampler_params, seed_from};
use crate::ffi::pointers::{create, exclusive, free, reference};
use crate::ffi::probs::{LGK_SCALE_LOGPROB, lgk_scale, scale_from};
use crate::ffi::status::lgk_status;
use crate::ffi::versioned::{self, versioned};
use crate::ffi::vocab::lgk_vocab;
use crate::{Logprobs, Result, Sequence, SequenceParams};

/// One reply: a sampler, a drafter and a buffer of logprobs that move together. Whatever is
/// drafted, the tokens, text, logprobs and finish are those of a run without drafts, bit for bit.
///
/// Threads: any number may use it through const pointers, or one may change it.
pub struct lgk_sequence {
    pub(super) sequence: Guarded<Sequence>,
    /// The sequence's buffer, which lies here between calls so that it can be lent as a handle.
    pub(super) logprobs: Option<lgk_logprobs>,
}

/// A sequence's settings.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct lgk_sequence_params {
    /// Set by lgk_sequence_params_init.
    pub struct_size: usize,
    /// How tokens are drawn, when the reply stops, and what is recorded beside each token. NULL
    /// has the defaults.
    pub sampler: *const lgk_sampler_params,
    /// With NULL, there are no drafts but the caller's own.
    pub draft: *const lgk_draft_params,
    /// A switch: record a position for every token.
    pub logprobs: u32,
    /// LGK_SCALE_LOGPROB, the default, or LGK_SCALE_LOGIT.
    pub scale: lgk_scale,
}
versioned!(lgk_sequence_params through scale: lgk_scale);

impl lgk_sequence_params {
    unsafe fn converted(&self) -> Result<SequenceParams> {
        let records = choice("logprobs", BOOLEANS, self.logprobs)?;
        ensure!(
            records || self.scale == LGK_SCALE_LOGPROB,
            "scale is set, but logprobs are off"
        );
        // SAFETY: the caller's contract.
        unsafe {
            let sampler = versioned::read_or_initial("params.sampler", self.sampler)?;
            sampler.check_sizes()?;
            let draft = || versioned::read("params.draft", self.draft)?.converted();
            Ok(SequenceParams {
                draft: (!self.draft.is_null()).then(draft).transpose()?,
                sampler: sampler.with_lists()?,
                logprobs: records.then_some(scale_from("scale", self.scale)?),
            })
        }
    }
}

fn handle_of(logprobs: Logprobs) -> lgk_logprobs {
    lgk_logprobs(Guarded::new(logprobs))
}

/// It lacks its logprobs.
pub(super) unsafe fn sequence_from<'a>(sequence: *const lgk_sequence) -> Result<&'a Sequence> {
    // SAFETY: the caller's contract.
    unsafe { reference("sequence", sequence) }?.sequence.get()
}

pub(super) unsafe fn change(
    handle: *mut lgk_sequence,
    change: impl FnOnce(&mut Sequence) -> Result<()>,
) -> lgk_status {
    guard(|| {
        // SAFETY: the caller's contract.
        let lgk_sequence { sequence, logprobs } = unsafe { exclusive("sequence", handle) }?;
        sequence.change(|sequence| {
            sequence.replace_logprobs(logprobs.take().map(|lent| lent.0.into_inner()));
            let result = change(sequence);
            *logprobs = sequence.replace_logprobs(None).map(handle_of);
            result
        })
    })
}

/// Sets the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_params_init(
    params: *mut lgk_sequence_params,
    struct_size: usize,
) -> lgk_status {
    // SAFETY: the caller's contract.
    unsafe { versioned::init(params, struct_size) }
}

/// Copies and checks the settings; an error names the field and its range. NULL `params` has the
/// defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_new(
    vocab: *const lgk_vocab,
    params: *const lgk_sequence_params,
    sequence: *mut *mut lgk_sequence,
) -> lgk_status {
    // SAFETY: the caller's contract.
    guard(|| unsafe {
        let vocab = &reference("vocab", vocab)?.0;
        let params = versioned::read_or_initial("params", params)?.converted()?;
        create("sequence", sequence, || {
            let mut sequence = Sequence::new(vocab, params)?;
            Ok(lgk_sequence {
                logprobs: sequence.replace_logprobs(None).map(handle_of),
                sequence: Guarded::new(sequence),
            })
        })
    })
}

/// Makes a copy that goes on exactly as the original would.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_clone(
    sequence: *const lgk_sequence,
    copy: *mut *mut lgk_sequence,
) -> lgk_status {
    let copy_of = |logprobs: &lgk_logprobs| logprobs.0.get()?.slice(..).map(handle_of);
    // SAFETY: the caller's contract.
    guard(|| unsafe {
        let original = reference("sequence", sequence)?;
        create("copy", copy, || {
            Ok(lgk_sequence {
                sequence: Guarded::new(original.sequence.get()?.try_clone()?),
                logprobs: original.logprobs.as_ref().map(copy_of).transpose()?,
            })
        })
    })
}

/// Frees the sequence.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_free(sequence: *mut lgk_sequence) {
    // SAFETY: the caller's contract.
    unsafe { free(sequence) }
}

/// Starts a new reply with the same settings and memory. The prompt is forgotten too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_reset(sequence: *mut lgk_sequence) -> lgk_status {
    let reset = |sequence: &mut Sequence| {
        sequence.reset();
        Ok(())
    };
    // SAFETY: the caller's contract.
    unsafe { change(sequence, reset) }
}

/// Replaces the settings' seed and choice index, as for a clone that is another choice.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_reseed(
    sequence: *mut lgk_sequence,
    seed: u64,
    choice_index: u32,
) -> lgk_status {
    let reseed = |sequence: &mut Sequence| {
        sequence.reseed(seed_from(seed), choice_index);
        Ok(())
    };
    // SAFETY: the caller's contract.
    unsafe { change(sequence, reseed) }
}

/// Makes room for more tokens, their bytes and their logprobs, so that steps allocate nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_reserve(
    sequence: *mut lgk_sequence,
    n_tokens: usize,
    n_bytes: usize,
) -> lgk_status {
    // SAFETY: the caller's contract.
    unsafe { change(sequence, |sequence| sequence.reserve(n_tokens, n_bytes)) }
}
