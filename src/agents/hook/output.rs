//! Writes what a tool expects on a hook's stdout.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Answer, Call, Event};
use crate::agents::Tool;

const CUT: &str = "\n[cut short here; `esclusa status`, `show` and `logs` have the rest]\n";

impl Call {
    /// The bytes to print before exiting with 0. An answer that does not suit the event prints nothing.
    ///
    /// Nothing is never spelled "allow", which would skip the tool's own permission question.
    pub fn render(&self, answer: &Answer) -> Vec<u8> {
        let (shape, text): (fn(Tool, &str) -> Value, _) = match (&self.event, answer) {
            (Event::SessionStart, Answer::Context(text)) => (context, text),
            (Event::Stop { .. }, Answer::Block(text)) => (block, text),
            (Event::BeforeShell { .. }, Answer::Deny(text)) => (deny, text),
            (Event::WorktreeCreate { .. }, Answer::Path(path)) => {
                let normal: PathBuf = path.components().collect();
                return [normal.as_os_str().as_bytes(), b"\n"].concat();
            }
            _ => return Vec::new(),
        };
        let text = shorten(text, budget(self.configured));
        let mut reply = shape(self.configured, &text);
        // The caller is only a guess, so its keys go beside Claude's and not in their place.
        if let (Some(reply), Value::Object(native)) = (reply.as_object_mut(), shape(self.caller, &text)) {
            reply.extend(native);
        }
        format!("{reply}\n").into_bytes()
    }
}

fn context(tool: Tool, text: &str) -> Value {
    match tool {
        Tool::Claude | Tool::Codex | Tool::Gemini => {
            json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}})
        }
        Tool::Cursor => json!({"additional_context": text}),
        Tool::Copilot => json!({"additionalContext": text}),
    }
}

fn block(tool: Tool, reason: &str) -> Value {
    match tool {
        Tool::Claude | Tool::Codex | Tool::Copilot => json!({"decision": "block", "reason": reason}),
        Tool::Gemini => json!({"decision": "deny", "reason": reason}),
        Tool::Cursor => json!({"followup_message": reason}),
    }
}

fn deny(tool: Tool, reason: &str) -> Value {
    match tool {
        Tool::Claude | Tool::Codex => json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason,
        }}),
        Tool::Gemini => json!({"decision": "deny", "reason": reason}),
        Tool::Cursor => json!({"permission": "deny", "user_message": reason, "agent_message": reason}),
        Tool::Copilot => json!({"permissionDecision": "deny", "permissionDecisionReason": reason}),
    }
}

/// Bytes of text, once escaped. Claude takes 10,000 characters, and Codex about 2,500 tokens.
fn budget(tool: Tool) -> usize {
    if tool == Tool::Codex { 6_000 } else { 9_000 }
}

/// Cuts from the middle: a bounce starts with its cause, and ends with the failure and what to do.
fn shorten(text: &str, budget: usize) -> String {
    if bytes_that_fit(text.chars(), budget) == text.len() {
        return text.to_owned();
    }
    let half = (budget - CUT.len()) / 2;
    let (head, tail) = (bytes_that_fit(text.chars(), half), bytes_that_fit(text.chars().rev(), half));
    format!("{}{CUT}{}", &text[..head], &text[text.len() - tail..])
}

fn bytes_that_fit(chars: impl Iterator<Item = char>, budget: usize) -> usize {
    let mut escaped = 0;
    let fitting = chars.take_while(|&c| {
        escaped += match c {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            '\0'..' ' => 6,
            _ => c.len_utf8(),
        };
        escaped <= budget
    });
    fitting.map(char::len_utf8).sum()
}
