//! The crate's one error type.

use std::borrow::Cow;
use std::collections::TryReserveError;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The result of a call that can fail. A failed call changes no state.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of an [`Error`], for callers that react to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument is missing, out of range or past a stated limit.
    InvalidArgument,
    /// A row is empty, or holds NaN or +inf.
    InvalidLogits,
    /// Every token of a row is masked.
    AllMasked,
    /// An output buffer is too small.
    BufferTooSmall,
    /// Memory or a thread could not be had.
    OutOfMemory,
    /// This CPU cannot do what was asked.
    Unsupported,
    /// The reply has ended, so the sampler or sequence takes no more tokens.
    Finished,
    /// A weight is NaN, or cannot be part of a sum.
    InvalidWeights,
    /// No token with any probability starts with the prefix.
    NoMass,
    /// A queue has no room for another request just now.
    QueueFull,
    /// A queue has been shut down.
    QueueClosed,
    /// A device or a callback of the host's has failed: a queue's backend, or a summary's fetch.
    BackendFailed,
    /// A bug in this crate, caught at the C boundary.
    Internal,
}

/// A failure, with a message that names its cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: Cow<'static, str>,
}

impl Error {
    pub(crate) const OUT_OF_MEMORY: Self = Self {
        kind: ErrorKind::OutOfMemory,
        message: Cow::Borrowed("out of memory"),
    };

    pub(crate) const fn internal(message: &'static str) -> Self {
        Self {
            kind: ErrorKind::Internal,
            message: Cow::Borrowed(message),
        }
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<Cow<'static, str>>) -> Self {
        let message = message.into();
        Self { kind, message }
    }

    /// Says where in a larger input the failure lies.
    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        // There may be no memory left for a longer message.
        if self == Self::OUT_OF_MEMORY {
            return self;
        }
        Self::new(self.kind, format!("{place}: {}", self.message))
    }

    pub(crate) fn message(&self) -> &str {
        &self.message
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        Self::OUT_OF_MEMORY
    }
}

/// An `InvalidArgument` error with a formatted message.
macro_rules! invalid {
    ($($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::InvalidArgument, format!($($message)+))
    };
}

/// Returns an `InvalidArgument` error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::invalid!($($message)+));
        }
    };
}

pub(crate) use {ensure, invalid};

pub(crate) fn check_limit(name: &str, count: usize, limit: usize) -> Result<()> {
    ensure!(count <= limit, "{name} is {count}; the limit is {limit}");
    Ok(())
}

/// Turns a panic into an error.
pub(crate) fn caught<R>(body: impl FnOnce() -> Result<R>) -> Result<R> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| Err(panic_error(&*panic)))
}

#[cold]
fn panic_error(panic: &(dyn std::any::Any + Send)) -> Error {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let cause = formatted
        .or(panic.downcast_ref::<&str>().copied())
        .unwrap_or("a panic");
    Error::new(ErrorKind::Internal, format!("a bug in logitkit: {cause}"))
}
