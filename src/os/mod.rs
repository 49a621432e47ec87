//! What the system provides: randomness, threads, and a thread's own data.
//!
//! The standard library's threads and thread-local values abort when there is no memory to set
//! them up, and leave a key behind each time that a library is unloaded. So Unix has its own here.

mod entropy;
mod local;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "other.rs")]
mod platform;
mod workers;

pub(crate) use entropy::random_bits;
pub(crate) use local::{Local, MESSAGE_CAPACITY, with_scratch};
pub(crate) use platform::{Thread, is_queue_worker, last_message, with_local};
pub(crate) use workers::Workers;
