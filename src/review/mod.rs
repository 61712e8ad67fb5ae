//! The fresh reviewer: its prompt, its presets and its verdict.

mod answer;
mod invocation;
mod prompt;
mod verdict;

pub use answer::read_verdict;
pub use invocation::{Invocation, REVIEWER_MARKER};
pub use prompt::{MAX_BYTES, Subject};
pub use verdict::{Decision, Finding, Verdict};
