//! The main job: proposing, approving, landing and promoting.

mod main_job;
