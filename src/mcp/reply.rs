//! What every tool answers.

use rmcp::Json;
use schemars::JsonSchema;
use serde::Serialize;

use crate::desk::Log;
use crate::error::{Exit, Result};
use crate::queue::{Id, ProposalView};

/// The most of all logs together that one answer holds. Clients cut or refuse long ones.
const LOG_BYTES: usize = 24_000;

/// An error is for the agent to read, so it is a result and no fault of the protocol.
pub type Answer<T> = Result<Json<Reply<T>>, String>;

#[derive(Clone, Serialize, JsonSchema)]
pub struct Reply<T> {
    pub outcome: Outcome,
    /// What happened, and what to do next.
    pub message: String,
    /// Null while a `check` or a `start` is still running.
    pub result: Option<T>,
}

/// The command line's exit codes, by name.
#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    Failed,
    NeedsPerson,
    Red,
    Conflict,
    Waiting,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Proposals {
    pub proposals: Vec<ProposalView>,
}

#[derive(Serialize, JsonSchema)]
pub struct Logs {
    pub id: Id,
    pub steps: Vec<Log>,
}

impl<T> Reply<T> {
    pub fn new(exit: Exit, message: impl Into<String>, result: T) -> Self {
        let outcome = match exit {
            Exit::Done => Outcome::Done,
            Exit::Error | Exit::Usage => Outcome::Failed,
            Exit::NeedsPerson => Outcome::NeedsPerson,
            Exit::Red => Outcome::Red,
            Exit::Conflict => Outcome::Conflict,
            Exit::Waiting => Outcome::Waiting,
        };
        Self { outcome, message: message.into(), result: Some(result) }
    }

    pub fn waiting(progress: &str) -> Self {
        let message = format!("Not finished ({progress}). It goes on: call again with the same arguments.");
        Self { outcome: Outcome::Waiting, message, result: None }
    }
}

pub fn answer<T>(reply: Result<Reply<T>>) -> Answer<T> {
    reply.map(Json).map_err(|error| error.in_full())
}

/// Keeps the end of each log, where failures are. The last log is served first.
pub fn shorten(logs: &mut [Log]) {
    let mut room = LOG_BYTES;
    for text in logs.iter_mut().rev().filter_map(|log| log.text.as_mut()) {
        let cut = text.ceil_char_boundary(text.len().saturating_sub(room));
        room -= text.len() - cut;
        if cut > 0 {
            text.replace_range(..cut, &format!("[{cut} bytes left out; the file at `path` has them]\n"));
        }
    }
}
