//! The one way to call git.

mod checkout;
mod command;
mod history;
mod merge;
mod objects;
mod refs;
mod repo;
mod submodules;
mod worktrees;

pub use checkout::{Checkout, is_behind_a_link};
pub use command::{Git, REPOSITORY_VARIABLES, show_commands};
pub use history::{Ahead, Change, Identity, NewCommit};
pub use merge::{Merge, MergeSite, c_quoted};
pub use objects::{Commit, Entry, Objects};
pub use refs::{PINS, STAGE_PIN, branch_ref};
pub use repo::Repo;
pub use worktrees::{Operation, Status, Worktree};
