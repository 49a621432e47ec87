//! The token trie.

// In the order of the header.
mod handle;

mod nodes;

mod reduce;

mod prefixes;

mod export;

mod backend;

mod request;

mod queue;

pub use backend::*;
pub use export::*;
pub use handle::*;
pub use nodes::*;
pub use prefixes::*;
pub use queue::*;
pub use reduce::*;
pub use request::*;
