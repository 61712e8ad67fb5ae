//! Tells whether a shell command line would move or push `main` or `stage`.
//!
//! This is an early, readable refusal, and it lets through what it cannot read (scripts, aliases, variables).
//! The `reference-transaction` guard stands behind it for local branches.

mod arguments;
mod git;
mod shell;
#[cfg(test)]
mod tests;
mod walk;

use std::fmt::{self, Display};
use std::path::Path;

use crate::text;

/// The short names of the branches that agents must leave alone.
#[derive(Clone, Copy, Debug)]
pub struct Protected<'a> {
    pub main: &'a str,
    pub stage: &'a str,
}

/// What a directory has checked out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Head {
    /// A short branch name.
    Branch(String),
    Detached,
    /// The directory is no part of this repository, so its branches are not ours to protect.
    Elsewhere,
}

/// Why a command is refused. It displays as the text for the agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub subcommand: String,
    pub branch: String,
}

/// Judges `line` as run in `cwd`. `head_of` is asked only when the answer depends on it, once per directory.
/// `pushed_to` gives the full name to which a bare `git push` in a directory takes a branch, if that is another.
pub fn refusal(
    line: &str,
    cwd: &Path,
    protected: Protected<'_>,
    mut head_of: impl FnMut(&Path) -> Head,
    pushed_to: impl Fn(&Path, &str) -> Option<String>,
) -> Option<Refusal> {
    walk::Walk::new(protected, &mut head_of, &pushed_to).script(line, Some(cwd.to_owned()), 0)
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.subcommand == "push" { "push" } else { "move" };
        write!(
            f,
            "Refused: this `git {}` would {verb} `{}`, which takes changes only through the merge queue. Commit on \
             your own branch (`esclusa start NAME` makes one, with a worktree), then run `esclusa propose`.",
            self.subcommand,
            text::line(&self.branch),
        )
    }
}
