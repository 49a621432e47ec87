//! Probabilities from rows of logits: top-k, the normaliser, rank, entropy and softmax.

pub(crate) mod ahead;
pub(crate) mod candidates;
pub(crate) mod order;
mod pool;
pub(crate) mod row;
pub(crate) mod scale;
mod scan;
pub(crate) mod score;
pub(crate) mod softmax;
pub(crate) mod source;
pub(crate) mod sweep;

pub use pool::{MAX_THREADS, Pool};
pub use row::{Candidate, Logit, Row, Rows};
pub use scale::Scale;
pub use scan::{Scan, Scanner};
pub use score::{MAX_ROWS, Query, Score, Scores};
pub use softmax::{RowError, softmax, softmax_in_place};
