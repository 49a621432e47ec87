//! What the system provides: randomness, threads, a thread's own data, and the layout of code.
//!
//! The standard library's threads and thread-local values abort when there is no memory to set
//! them up, and leave a key behind each time that a library is unloaded. So Unix has its own here.

mod entropy;
mod local;
mod locks;
#[cfg(not(unix))]
mod other;
mod scratch;
mod sections;
#[cfg(unix)]
mod unix;
mod workers;

pub(crate) use entropy::random_bits;
pub(crate) use local::{Local, MESSAGE_CAPACITY};
pub(crate) use locks::{lock, wait};
#[cfg(not(unix))]
pub(crate) use other::{Thread, is_queue_worker, last_message, with_local};
pub(crate) use scratch::with_scratch;
pub(crate) use sections::{addresses_of, hot};
#[cfg(unix)]
pub(crate) use unix::{Thread, is_queue_worker, last_message, with_local};
pub(crate) use workers::Workers;
