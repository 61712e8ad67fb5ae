//! The one way to own a child's whole process tree.
//!
//! Each command runs under a keeper: a second esclusa process that outlives a killed parent just long enough to end
//! everything that the command started.

mod cancel;
mod descendants;
pub mod keeper;
mod log;
mod owned;

pub use cancel::Cancel;
pub use descendants::end_strays;
pub use log::{LOG_LIMIT, hide};
pub use owned::{Ended, Launch, own_program, shell};
