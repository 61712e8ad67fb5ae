//! Tells a person from an agent.

use std::io::IsTerminal;

use crate::error::{Error, Exit, Result};

/// Variables that coding agents set for their commands. `CLAUDECODE` is not one: editors set it for people too,
/// and without a terminal a caller is no person anyway.
pub(super) const MARKERS: [&str; 17] = [
    "ESCLUSA_AGENT",
    "AI_AGENT",
    "AGENT",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_SESSION_ID",
    "CODEX_THREAD_ID",
    "CODEX_CI",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "GEMINI_CLI",
    "CURSOR_AGENT",
    "CURSOR_SANDBOX",
    "COPILOT_CLI",
    "COPILOT_AGENT_SESSION_ID",
    "OPENCODE",
    "OPENCODE_PID",
    "OR_APP_NAME",
];

/// Those markers that hold the id which the tool also gives to its hooks.
const SESSIONS: [&str; 3] = ["CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID", "COPILOT_AGENT_SESSION_ID"];

/// The session that this process runs for, in the form that is stored.
pub(super) fn own_session() -> Option<String> {
    SESSIONS.iter().find_map(|name| std::env::var(name).ok().filter(|id| !id.is_empty())).map(|id| session_digest(&id))
}

pub(super) fn session_digest(id: &str) -> String {
    blake3::hash(id.as_bytes()).to_hex()[..16].to_owned()
}

#[derive(Clone, Copy, Debug)]
pub struct Caller {
    pub on_terminal: bool,
    /// The first agent marker in its environment.
    pub marker: Option<&'static str>,
}

/// Proof that the caller is a person. All that only a person may do demands it.
pub struct Person(());

impl Caller {
    /// For front ends that only agents use, whatever their environment looks like.
    pub const AGENT: Self = Self { on_terminal: false, marker: None };

    pub fn of_this_process() -> Self {
        let marker = MARKERS.into_iter().find(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
        Self { on_terminal: std::io::stdin().is_terminal(), marker }
    }

    pub fn is_person(self) -> bool {
        self.on_terminal && self.marker.is_none()
    }

    /// The refusal is the same whatever its cause, so that it shows no way round.
    pub fn person(self, to: &str) -> Result<Person> {
        self.is_person().then_some(Person(())).ok_or_else(|| {
            Error::new(format!("only a person can {to}"))
                .hint("tell the person you work with what is ready; `esclusa status` shows where the work stands")
                .exit(Exit::NeedsPerson)
        })
    }
}
