//! The boundary that no panic crosses.

use std::ffi::CStr;

use super::status::{LGK_OK, lgk_status, set_message, status_of};
use crate::boundary::handles::{Handle, guarded};
use crate::error::{caught, failure};
use crate::os::{MESSAGE_CAPACITY, with_local};
use crate::{Error, Result};

/// Runs the body of an exported function.
#[inline(always)]
pub(super) fn guard(body: impl FnOnce() -> Result<()>) -> lgk_status {
    caught(body).map_or_else(report, |()| LGK_OK)
}

/// Runs the body of an exported function that changes a handle.
#[inline(always)]
pub(super) unsafe fn change<H: Handle>(
    handle: *mut H,
    body: impl FnOnce(&mut H::Value) -> Result<()>,
) -> lgk_status {
    guard(|| guarded(handle)?.change(body))
}

/// [`change`], for a body that cannot fail.
pub(super) unsafe fn update<H: Handle>(
    handle: *mut H,
    body: impl FnOnce(&mut H::Value),
) -> lgk_status {
    change(handle, |value| {
        body(value);
        Ok(())
    })
}

#[cold]
#[inline(never)]
fn report(error: Error) -> lgk_status {
    set_message(error.message());
    status_of(&error)
}

/// Runs the host's callback. A failure has its status, and any last error that it set.
#[inline(never)]
pub(super) fn call_back(call: &mut dyn FnMut() -> lgk_status) -> Result<()> {
    let (status, message) = with_local(|local| {
        let before = local.message.replace([0; MESSAGE_CAPACITY]);
        (call(), local.message.replace(before))
    })?;
    let cause = CStr::from_bytes_until_nul(&message).unwrap_or_default();
    match (status, cause.to_str().unwrap_or_default()) {
        (LGK_OK, _) => Ok(()),
        (_, "") => Err(failure!(BackendFailed, "it returned {status}")),
        (_, cause) => Err(failure!(BackendFailed, "{cause}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::boundary::handles::Guarded;
    use crate::ffi::status::LGK_INTERNAL_ERROR;

    fn message() -> String {
        let bytes = with_local(|local| local.message.get()).unwrap();
        let text = CStr::from_bytes_until_nul(&bytes).unwrap();
        text.to_str().unwrap().to_owned()
    }

    #[test]
    fn a_panic_becomes_a_status_and_poisons_the_handle() {
        let mut handle = Guarded::new(0);
        assert_eq!(
            guard(|| handle.change(|_| panic!("lost"))),
            LGK_INTERNAL_ERROR
        );
        assert_eq!(message(), "a bug in logitkit: lost");
        assert_eq!(guard(|| handle.get().map(drop)), LGK_INTERNAL_ERROR);
        assert!(message().contains("poisoned"));
    }

    #[test]
    fn an_error_does_not_poison_the_handle() {
        let mut handle = Guarded::new(7);
        assert!(
            handle
                .change(|_| Err::<(), _>(Error::OUT_OF_MEMORY))
                .is_err()
        );
        assert_eq!(handle.get(), Ok(&7));
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        guard(|| Err(failure!(InvalidArgument, "{}", "é".repeat(400))));
        assert_eq!(message(), "é".repeat(255));
    }
}
