//! From a row, its edits, the settings and a uniform number to a token. Nothing here has state.

mod adaptive_p;
mod chain;
mod constrained;
mod draw;
mod filters;
mod kept;
mod list;
mod mirostat;
mod pick;
mod processed;
mod random;
mod rejection;
mod request;
mod turn;
mod usual;
mod whole_row;

pub(crate) use chain::{initial_feedback, next_feedback};
pub(crate) use pick::{has_room_for, pick};
pub(crate) use random::{Attempt, Stream};
pub(crate) use rejection::check_proposal;
pub(crate) use request::{Choice, Picked, Request};
pub(crate) use usual::{Drawn, Room, Usual};
