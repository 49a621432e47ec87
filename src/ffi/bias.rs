//! The logit bias builder.

use super::guard::{Guarded, guard};
use super::pointers::{Output, create, exclusive, free, reference, slice, slice_mut};
use super::status::lgk_status;
use crate::error::check_limit;
use crate::{Bias, MAX_VOCAB, PREFER_BIAS, Result};

/// Amounts to add to some tokens' logits. Amounts for one token add up, and a ban is final.
///
/// Threads: any number may use it through const pointers, or one may change it.
pub struct lgk_bias(pub(super) Guarded<Bias>);

unsafe fn bias_from<'a>(bias: *const lgk_bias) -> Result<&'a Bias> {
    // SAFETY: the caller's contract.
    unsafe { reference("bias", bias) }?.0.get()
}

/// Makes a bias of nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_bias_new(bias: *mut *mut lgk_bias) -> lgk_status {
    // SAFETY: the caller's contract.
    guard(|| unsafe { create("bias", bias, || Ok(lgk_bias(Guarded::new(Bias::new())))) })
}

/// Makes an independent copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_bias_clone(
    bias: *const lgk_bias,
    copy: *mut *mut lgk_bias,
) -> lgk_status {
    // SAFETY: the caller's contract.
    guard(|| unsafe {
        create("copy", copy, || {
            Ok(lgk_bias(Guarded::new(bias_from(bias)?.try_clone()?)))
        })
    })
}

/// Frees the bias.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_bias_free(bias: *mut lgk_bias) {
    // SAFETY: the caller's contract.
    unsafe { free(bias) }
}

/// Removes every amount and ban.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_bias_reset(bias: *mut lgk_bias) -> lgk_status {
    // SAFETY: the caller's contract.
    guard(|| unsafe { exclusive("bias", bias)?.0.reset() })
}

/// Adds `amounts[i]` to the bias of `ids[i]`. An amount is finite, or -inf for a ban.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_bias_add_all(
    bias: *mut lgk_bias,
    ids: *const i32,
    amounts: *const f32,
    n_ids: usize,
) -> lgk_status {
    // SAFETY: the caller's contract.
    guard(|| unsafe {
        check_limit("n_ids", n_ids, MAX_VOCAB)?;
        let (ids, amounts) = (slice("ids", ids, n_ids)?, slice("amounts", amounts, n_ids)?);
        let pairs = ids.iter().copied().zip(amounts.iter().copied());
        exclusive("bias", bias)?
            .0
            .change(|bias| bias.add_all(pairs).map(drop))
    })
}

/// Adds to one token's bias.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_bias_add(bias: *mut lgk_bias, id: i32, amount: f32) -> lgk_status {
    // SAFETY: the caller's contract.
    unsafe { lgk_bias_add_all(bias, &id, &amount, 1) }
}

/// Adds 5.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_bias_prefer(bias: *mut lgk_bias, id: i32) -> lgk_status {
    // SAFETY: the caller's contract.
    unsafe { lgk_bias_add(bias, id, PREFER_BIAS) }
}

/// Masks the token.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_bias_ban(bias: *mut lgk_bias, id: i32) -> lgk_status {
    // SAFETY: the caller's contract.
    unsafe { lgk_bias_add(bias, id, f32::NEG_INFINITY) }
}

/// Gives a token's bias, which is 0 if it has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_bias_get_amount(
    bias: *const lgk_bias,
    id: i32,
    amount: *mut f32,
) -> lgk_status {
    // SAFETY: the caller's contract.
    guard(|| unsafe {
        Output::one("amount", amount)?.set(bias_from(bias)?.get(id));
        Ok(())
    })
}

/// Adds the bias to a row in place.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lgk_bias_apply(
    bias: *const lgk_bias,
    logits: *mut f32,
    n_vocab: usize,
) -> lgk_status {
    // SAFETY: the caller's contract.
    guard(|| unsafe { bias_from(bias)?.apply(slice_mut("logits", logits, n_vocab)?) })
}
