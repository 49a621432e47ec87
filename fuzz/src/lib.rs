//! Fuzz harnesses. Each reads its input as a host's choices, and panics at a fault.

#[macro_use]
mod call;

mod abi;
mod allocator;
mod host;
mod json;
mod saved;

pub use abi::run as abi;
pub use call::functions_reached;
pub use json::run as json;
pub use saved::run as saved;
