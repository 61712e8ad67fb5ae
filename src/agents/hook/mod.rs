//! The tools' hook protocols, as one neutral [`Event`] in and one neutral [`Answer`] out.
//!
//! `esclusa hook <tool> <event>` should print nothing when it fails: every tool reads silence as "carry on".

mod input;
mod output;
mod respond;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub use respond::respond;

use super::{Tool, install};

/// The `<event>` of a hook's command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum EventKind {
    SessionStart,
    Stop,
    BeforeShell,
    WorktreeCreate,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    SessionStart,
    /// The agent wants to stop. `continued`: a hook has already sent it back to work in this turn.
    Stop {
        continued: bool,
        session: Option<String>,
    },
    BeforeShell {
        command: String,
    },
    WorktreeCreate {
        name: String,
    },
}

/// One run of a hook.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// Whose settings named the hook.
    pub configured: Tool,
    /// Who ran it: Cursor and Copilot also run Claude's hooks.
    pub caller: Tool,
    /// Where the agent works, or where its command would run.
    pub cwd: PathBuf,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// For [`Event::SessionStart`]: what the agent should know.
    Context(String),
    /// For [`Event::Stop`]: why it must go on.
    Block(String),
    /// For [`Event::BeforeShell`]: why the command is refused.
    Deny(String),
    /// For [`Event::WorktreeCreate`]: the absolute path of the new worktree.
    Path(PathBuf),
    Nothing,
}

impl Call {
    /// Whether this is Claude's greeting run by a tool that has its own in the worktree at `root`.
    ///
    /// Other events may be answered twice: a refusal repeats harmlessly, and a bounce is handed over only once.
    pub fn is_duplicate(&self, root: &Path) -> bool {
        self.event == Event::SessionStart && self.caller != self.configured && install::is_installed(root, self.caller)
    }
}

impl EventKind {
    pub const ALL: [Self; 4] = [Self::SessionStart, Self::Stop, Self::BeforeShell, Self::WorktreeCreate];

    pub fn word(self) -> &'static str {
        match self {
            Self::SessionStart => "session-start",
            Self::Stop => "stop",
            Self::BeforeShell => "before-shell",
            Self::WorktreeCreate => "worktree-create",
        }
    }

    /// The tool's own name for the event, if it has one.
    pub(super) fn name_in(self, tool: Tool) -> Option<&'static str> {
        Some(match (self, tool) {
            (Self::SessionStart, Tool::Claude | Tool::Codex | Tool::Gemini) => "SessionStart",
            (Self::SessionStart, Tool::Cursor | Tool::Copilot) => "sessionStart",
            (Self::Stop, Tool::Claude | Tool::Codex) => "Stop",
            (Self::Stop, Tool::Gemini) => "AfterAgent",
            (Self::Stop, Tool::Cursor) => "stop",
            (Self::Stop, Tool::Copilot) => "agentStop",
            (Self::BeforeShell, Tool::Claude | Tool::Codex) => "PreToolUse",
            (Self::BeforeShell, Tool::Gemini) => "BeforeTool",
            (Self::BeforeShell, Tool::Cursor) => "beforeShellExecution",
            (Self::BeforeShell, Tool::Copilot) => "preToolUse",
            (Self::WorktreeCreate, Tool::Claude) => "WorktreeCreate",
            (Self::WorktreeCreate, _) => return None,
        })
    }
}
