//! The main job: proposing, approving, landing and promoting.

mod approval;
mod flags;
pub mod gate;
mod line;
pub mod main_job;
mod messages;
mod old_gate;
mod own_commits;
mod proposing;
