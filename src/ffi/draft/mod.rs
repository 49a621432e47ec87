//! Drafting.

// In the order of the header.
mod memory;

mod cost;

mod params;

mod results;

mod drafter;

mod batch;

pub use batch::*;
pub use cost::*;
pub use drafter::*;
pub use memory::*;
pub use params::*;
pub use results::*;
