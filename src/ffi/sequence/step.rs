//! The calls that emit a sequence's tokens.

use super::handle::{change, lgk_sequence};
use crate::boundary::handles::get;
use crate::boundary::pointers::{optional_mask, optional_slice, slice};
use crate::boundary::versioned::{self, Filled, versioned};
use crate::error::check_limit;
use crate::ffi::entries::lgk_token_logprob;
use crate::ffi::guard::guard;
use crate::ffi::rows::{CallerRows, lgk_rows};
use crate::ffi::sample::{expect_draw, write_peek};
use crate::ffi::sampler::{finish_of, lgk_finish};
use crate::ffi::status::{LGK_OK, lgk_status, status_of};
use crate::ffi::vocab::lgk_bytes;
use crate::os::{addresses_of, hot};
use crate::simd::prefetch_lines;
use crate::{Error, MAX_VOCAB, Result, Rows, Sequence, Step, TokenLogprob};

/// What a step emitted. Its pointers stay until the sequence is changed or freed.
///
/// Tokens that may begin a banned phrase are held back with their text and logprobs, and come in a
/// later step, so nothing that a step gives is taken back. `n_tokens` may then be 0 or more than
/// the draft, and `n_context` less than it was. Keep the KV cache by `n_context` and `last_token`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct lgk_step {
    /// Set by lgk_step_init.
    pub struct_size: usize,
    /// The accepted part of the draft, and then one token more unless the reply ended first.
    pub tokens: *const i32,
    /// Their number. Without banned phrases, it is 0 only with LGK_FINISH_ERROR.
    pub n_tokens: usize,
    /// How many of the draft's tokens were accepted.
    pub n_accepted: usize,
    /// The context's length. The model has not seen its last token, so the KV cache keeps one less.
    pub n_context: usize,
    /// Where the tokens' positions start in the sequence's logprobs.
    pub first_position: usize,
    /// The valid UTF-8 that `output_kind` asks for.
    pub text: lgk_bytes,
    /// With LGK_FINISH_ERROR, the cause. Otherwise empty.
    pub error_message: lgk_bytes,
    /// With LGK_FINISH_ERROR, its status. Otherwise LGK_OK.
    pub error: lgk_status,
    /// Once the reply has ended, steps give LGK_FINISHED until a rewind or a reset.
    pub finish: lgk_finish,
    /// The context's last token, which is the next to decode, or -1 if it has none.
    pub last_token: i32,
    /// Set to 0.
    pub reserved: u32,
}
versioned!(lgk_step through finish: lgk_finish);

impl From<Step<'_>> for lgk_step {
    fn from(step: Step) -> Self {
        Self {
            struct_size: 0,
            tokens: step.tokens.as_ptr(),
            n_tokens: step.tokens.len(),
            n_accepted: step.n_accepted,
            n_context: step.n_context,
            first_position: step.first_position,
            text: step.text.as_bytes().into(),
            error_message: step.error.map_or("", Error::message).as_bytes().into(),
            error: step.error.map_or(LGK_OK, status_of),
            finish: finish_of(step.finish).0,
            last_token: step.last_token.unwrap_or(-1),
            reserved: 0,
        }
    }
}

/// Readies the struct to be filled in, any number of times.
#[unsafe(no_mangle)]
#[cfg_attr(target_os = "linux", unsafe(link_section = "logitkit_entry"))]
pub unsafe extern "C" fn lgk_step_init(step: *mut lgk_step, struct_size: usize) -> lgk_status {
    guard(|| versioned::init(step, struct_size))
}

/// Verifies a draft, which may be empty or the caller's own.
///
/// `rows` are the model's for the context's last token and for each of the draft's. Each is sampled
/// just as it would be without a draft, until a token differs from the draft's; later rows are not
/// read. `masks` is NULL, or has for each row NULL or a mask as in lgk_mask_from_ids.
///
/// A row with NaN or with no token left ends the reply with LGK_FINISH_ERROR, after the tokens
/// before it. The call still returns LGK_OK: any other status means that nothing has changed.
#[unsafe(no_mangle)]
#[cfg_attr(target_os = "linux", unsafe(link_section = "logitkit_step"))]
pub unsafe extern "C" fn lgk_sequence_step(
    sequence: *mut lgk_sequence,
    draft: *const i32,
    n_draft: usize,
    rows: *const lgk_rows,
    masks: *const *const u32,
    n_mask_words: usize,
    step: *mut lgk_step,
) -> lgk_status {
    prefetch_lines(addresses_of!("step"));
    expect_draw(sequence);
    change(sequence, |sequence| {
        verify(
            sequence,
            slice("draft", draft, n_draft)?,
            None,
            rows,
            (masks, n_mask_words),
            step,
        )
    })
}

/// lgk_sequence_step for a draft that a model drew at random. `drawn_from[i]` has the
/// `n_drawn_from[i]` distinct tokens and logprobs that `draft[i]` was drawn from, in any order, as
/// lgk_sequence_peek's `kept` does. They need not be normalised.
///
/// Rejection sampling accepts more of the draft than matching does. The tokens have the same
/// distribution as without a draft, but are not those that the seed would give.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_step_sampled(
    sequence: *mut lgk_sequence,
    draft: *const i32,
    n_draft: usize,
    drawn_from: *const *const lgk_token_logprob,
    n_drawn_from: *const usize,
    rows: *const lgk_rows,
    masks: *const *const u32,
    n_mask_words: usize,
    step: *mut lgk_step,
) -> lgk_status {
    change(sequence, |sequence| {
        let draft = slice("draft", draft, n_draft)?;
        let lists = slice("drawn_from", drawn_from, n_draft)?;
        let lengths = slice("n_drawn_from", n_drawn_from, n_draft)?;
        let list_of = |index: usize| {
            check_limit("its length", lengths[index], MAX_VOCAB)?;
            slice("it", lists[index].cast(), lengths[index])
        };
        verify(
            sequence,
            draft,
            Some(&list_of),
            rows,
            (masks, n_mask_words),
            step,
        )
    })
}

hot!(
    "step",
    unsafe fn verify<'a>(
        sequence: &mut Sequence,
        draft: &[i32],
        proposals: Option<&(dyn Fn(usize) -> Result<&'a [TokenLogprob]> + 'a)>,
        rows: *const lgk_rows,
        (masks, n_mask_words): (*const *const u32, usize),
        step: *mut lgk_step,
    ) -> Result<()> {
        let rows = CallerRows::new(rows)?;
        let masks = optional_slice("masks", masks, rows.n_rows())?;
        let step = Filled::new("step", step)?;
        let mask_of = |index: usize| {
            masks.map_or(Ok(None), |masks| {
                optional_slice("mask", masks[index], n_mask_words)
            })
        };
        step.set(
            sequence
                .step_with(draft, proposals, &rows, &mask_of)?
                .into(),
        );
        Ok(())
    }
);

/// Gives the token that a step would draw from one row, with its processed logprob. The reply does
/// not move on, so a host with a grammar can mask, peek again, and then commit. Retries, `kept`,
/// `capacity` and `n_kept` are as in lgk_sampler_peek.
#[unsafe(no_mangle)]
#[cfg_attr(target_os = "linux", unsafe(link_section = "logitkit_peek"))]
pub unsafe extern "C" fn lgk_sequence_peek(
    sequence: *const lgk_sequence,
    rows: *const lgk_rows,
    mask: *const u32,
    n_mask_words: usize,
    drawn: *mut lgk_token_logprob,
    kept: *mut lgk_token_logprob,
    capacity: usize,
    n_kept: *mut usize,
) -> lgk_status {
    prefetch_lines(addresses_of!("peek"));
    expect_draw(sequence);
    guard(|| {
        let (sequence, rows) = (&get(sequence)?.sequence, CallerRows::new(rows)?);
        let (row, mask) = (rows.only()?, optional_mask(mask, n_mask_words)?);
        write_peek(sequence.sampler(), row, mask, drawn, kept, capacity, n_kept)
    })
}

/// Emits any token. With the row and mask that it was peeked from, that is the same as a step.
///
/// With NULL `rows`, as for a token that a grammar forces, its position has no values and Mirostat
/// stays as it was. `step->n_accepted` is 1 if it is the latest draft's next token.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_sequence_commit(
    sequence: *mut lgk_sequence,
    token: i32,
    rows: *const lgk_rows,
    mask: *const u32,
    n_mask_words: usize,
    step: *mut lgk_step,
) -> lgk_status {
    change(sequence, |sequence| {
        let rows = (!rows.is_null())
            .then(|| CallerRows::new(rows))
            .transpose()?;
        let row = rows.as_ref().map(CallerRows::only).transpose()?;
        let (mask, step) = (
            optional_mask(mask, n_mask_words)?,
            Filled::new("step", step)?,
        );
        step.set(sequence.commit(token, row, mask)?.into());
        Ok(())
    })
}
