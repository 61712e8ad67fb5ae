//! Proposals, their states and the planner. Pure: no I/O and no clock.

mod board;
mod line;
mod oid;
mod outcome;
mod planner;
mod proposal;
mod transitions;
mod view;

pub use board::*;
pub use line::*;
pub use oid::*;
pub use outcome::*;
pub use planner::*;
pub use proposal::*;
pub use transitions::*;
pub use view::*;

/// For `skip_serializing_if`: state files leave out what has its default value.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
