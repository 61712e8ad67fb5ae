//! What keeps agents in the loop: early warning of conflicts, reviews, and the news that hooks hand over.

mod conflicts;
mod news;
mod review;
mod trial_merge;
mod work;

pub use conflicts::{Conflict, Conflicts, Overview, Party};
pub use review::Reviewed;
