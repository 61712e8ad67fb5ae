//! The fresh reviewer: its prompt, its presets and its verdict.

mod answer;
mod invocation;
mod prompt;
mod verdict;

pub use answer::read_verdict;
pub use invocation::{Invocation, REVIEWER_MARKER, pass_env};
pub use prompt::{MAX_BYTES, Subject};
pub use verdict::Verdict;

/// In the state directory: what the reviewer of this proposal wrote to stderr.
pub fn log_of(id: crate::queue::Id) -> String {
    format!("logs/review-{id}/review.log")
}
