//! The sequence.

// In the order of the header.
mod handle;

mod context;

mod draft;

mod step;

mod state;

pub use context::*;
pub use draft::*;
pub use handle::*;
pub use state::*;
pub use step::*;
