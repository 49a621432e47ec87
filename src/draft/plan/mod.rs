//! What a step costs, and so how long a draft should be.

mod cost;
mod length;
mod rows;

pub use cost::CostCurve;
pub(super) use length::Throughput;
pub(super) use rows::{LEAST_CHANCE, Prices};
