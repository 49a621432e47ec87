//! The boundary that no panic crosses.

use std::ffi::CStr;
use std::io::Write;

use super::status::{LGK_OK, lgk_status, status_of};
pub(super) use crate::error::caught;
use crate::error::failure;
use crate::os::{MESSAGE_CAPACITY, with_local};
use crate::{Error, ErrorKind, Result};

/// Runs the body of an exported function.
pub(super) fn guard(body: impl FnOnce() -> Result<()>) -> lgk_status {
    caught(body).map_or_else(|error| report(&error), |()| LGK_OK)
}

#[cold]
fn report(error: &Error) -> lgk_status {
    set_message(error.message());
    status_of(error)
}

/// Runs the host's callback. A failure has its status, and any last error that it set.
pub(super) fn call_back(call: impl FnOnce() -> lgk_status) -> Result<()> {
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

pub(super) fn set_message(text: &str) {
    let mut message = [0; MESSAGE_CAPACITY];
    // A message that is too long is cut, and then cut back to a whole character.
    let _ = write!(&mut message[..MESSAGE_CAPACITY - 1], "{text}");
    if let Err(cut) = str::from_utf8(&message) {
        message[cut.valid_up_to()] = 0;
    }
    // A thread that has no memory for a message has one that says so.
    let _ = with_local(|local| local.message.set(message));
}

/// A handle's state, which is refused once a panic may have left it half changed.
#[derive(Debug)]
pub(super) struct Guarded<T> {
    value: T,
    is_changing: bool,
}

impl<T> Guarded<T> {
    pub(super) fn new(value: T) -> Self {
        Self {
            value,
            is_changing: false,
        }
    }

    pub(super) fn get(&self) -> Result<&T> {
        if self.is_changing {
            let message = "an earlier internal error poisoned this handle; free it";
            return Err(Error::new(ErrorKind::Internal, message));
        }
        Ok(&self.value)
    }

    pub(super) fn reset(&mut self) -> Result<()>
    where
        T: Default,
    {
        self.change(|value| Ok(std::mem::take(value))).map(drop)
    }

    pub(super) fn change<R>(&mut self, change: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let result = change(self.begin_change()?);
        self.end_change();
        result
    }

    /// For a call that changes several handles at once. It is poisoned until `end_change`.
    pub(super) fn begin_change(&mut self) -> Result<&mut T> {
        self.get()?;
        self.is_changing = true;
        Ok(&mut self.value)
    }

    pub(super) fn end_change(&mut self) {
        self.is_changing = false;
    }

    pub(super) fn into_inner(self) -> T {
        self.value
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ffi::LGK_INTERNAL_ERROR;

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
