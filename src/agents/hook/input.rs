//! Reads what a tool writes to a hook's stdin.

use std::path::Path;

use serde_json::Value;

use super::{Call, Event, EventKind};
use crate::agents::Tool;
use crate::text;

const SHELL_TOOLS: [&str; 4] = ["Bash", "bash", "Shell", "run_shell_command"];

impl Call {
    /// `None` when there is nothing to answer: unreadable input, a tool that is no shell, or an interrupted turn.
    ///
    /// `own_cwd` is the hook's working directory, for input that names none.
    pub fn parse(tool: Tool, kind: EventKind, stdin: &[u8], own_cwd: &Path) -> Option<Self> {
        kind.name_in(tool)?;
        let input = serde_json::from_str(&text::decode(stdin)).ok().filter(Value::is_object)?;
        let mut cwd = own_cwd.to_owned();
        cwd.extend(first_text([&input["cwd"], &input["workspace_roots"][0]]));
        let event = match kind {
            EventKind::SessionStart => Event::SessionStart,
            // Cursor reports a turn that the person cut short as a stop, too.
            EventKind::Stop if input["status"] == "aborted" || input["status"] == "error" => return None,
            EventKind::Stop => Event::Stop {
                continued: input["stop_hook_active"] == true || input["loop_count"].as_u64() > Some(0),
                session: first_text([&input["session_id"], &input["sessionId"]]).map(String::from),
            },
            EventKind::BeforeShell => {
                let arguments = shell_arguments(&input)?;
                cwd.extend(first_text(["dir_path", "workdir", "working_directory"].map(|key| &arguments[key])));
                Event::BeforeShell { command: command_line(&arguments["command"])? }
            }
            EventKind::WorktreeCreate => {
                Event::WorktreeCreate { name: first_text([&input["name"], &input["worktree_name"]])?.to_owned() }
            }
        };
        Some(Self { configured: tool, caller: caller(tool, &input), cwd, event })
    }
}

fn caller(configured: Tool, input: &Value) -> Tool {
    match configured {
        Tool::Claude if input.get("cursor_version").is_some() => Tool::Cursor,
        // Copilot imitates Claude's input, and adds only this.
        Tool::Claude if input.get("timestamp").is_some() => Tool::Copilot,
        tool => tool,
    }
}

fn shell_arguments(input: &Value) -> Option<Value> {
    let Some(tool_name) = first_text([&input["tool_name"], &input["toolName"]]) else {
        // Cursor's own event is about shells alone, and has the command at the top.
        return Some(input.clone());
    };
    if !SHELL_TOOLS.contains(&tool_name) {
        return None;
    }
    match input.get("tool_input").or(input.get("toolArgs"))? {
        Value::String(encoded) => serde_json::from_str(encoded).ok(),
        arguments => Some(arguments.clone()),
    }
}

fn command_line(command: &Value) -> Option<String> {
    match command {
        Value::Array(words) => shlex::try_join(words.iter().filter_map(Value::as_str)).ok(),
        line => line.as_str().map(String::from),
    }
}

fn first_text<const N: usize>(values: [&Value; N]) -> Option<&str> {
    values.into_iter().filter_map(Value::as_str).find(|text| !text.is_empty())
}
