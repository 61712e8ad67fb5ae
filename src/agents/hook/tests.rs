//! Each tool's documented input and output.

use EventKind::{BeforeShell, SessionStart, Stop, WorktreeCreate};
use Tool::{Claude, Codex, Copilot, Cursor, Gemini};
use clap::ValueEnum;
use serde_json::{Value, json};

use super::*;

fn parse(tool: Tool, kind: EventKind, input: &Value) -> Option<Call> {
    Call::parse(tool, kind, input.to_string().as_bytes(), Path::new("/own"))
}

fn reply(call: &Call, answer: Answer) -> Value {
    serde_json::from_slice(&call.render(&answer)).unwrap()
}

#[test]
fn shell_commands_are_read_and_denied() {
    let nested = json!({"hookSpecificOutput":
        {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "no"}});
    let flat = json!({"permissionDecision": "deny", "permissionDecisionReason": "no"});
    let push = json!({"command": "git push"});
    for (tool, input, output) in [
        (Claude, json!({"cwd": "/w/a", "tool_name": "Bash", "tool_input": push}), nested.clone()),
        (Codex, json!({"cwd": "/w/a", "turn_id": "1", "tool_name": "Bash", "tool_input": push}), nested.clone()),
        (Codex, json!({"cwd": "/w/a", "tool_name": "Bash", "tool_input": {"command": ["git", "push"]}}), nested),
        (
            Gemini,
            json!({"cwd": "/w", "timestamp": "t", "tool_name": "run_shell_command",
                "tool_input": {"command": "git push", "dir_path": "a"}}),
            json!({"decision": "deny", "reason": "no"}),
        ),
        (
            Cursor,
            json!({"cursor_version": "2", "workspace_roots": ["/w/a"], "cwd": "", "command": "git push"}),
            json!({"permission": "deny", "user_message": "no", "agent_message": "no"}),
        ),
        (Copilot, json!({"cwd": "/w/a", "timestamp": 1, "toolName": "bash", "toolArgs": push}), flat.clone()),
        (Copilot, json!({"cwd": "/w/a", "toolName": "bash", "toolArgs": push.to_string()}), flat),
    ] {
        let call = parse(tool, BeforeShell, &input).unwrap();
        let event = Event::BeforeShell { command: "git push".into() };
        assert_eq!(call, Call { configured: tool, caller: tool, cwd: "/w/a".into(), event });
        assert_eq!(reply(&call, Answer::Deny("no".into())), output);
        assert_eq!(call.render(&Answer::Nothing), b"");
        assert_eq!(call.render(&Answer::Block("meant for a stop".into())), b"");
    }
}

#[test]
fn stops_are_read_and_blocked() {
    let block = json!({"decision": "block", "reason": "fix"});
    for (tool, input, continued, output) in [
        (Claude, json!({"stop_hook_active": false, "last_assistant_message": "Done"}), false, block.clone()),
        (Codex, json!({"stop_hook_active": true}), true, block.clone()),
        (Gemini, json!({"stop_hook_active": true}), true, json!({"decision": "deny", "reason": "fix"})),
        (Cursor, json!({"status": "completed", "loop_count": 0}), false, json!({"followup_message": "fix"})),
        (Cursor, json!({"status": "completed", "loop_count": 2}), true, json!({"followup_message": "fix"})),
        (Copilot, json!({"stopReason": "end_turn", "stop_hook_active": false}), false, block),
    ] {
        let call = parse(tool, Stop, &input).unwrap();
        assert_eq!((&call.event, call.cwd.to_str()), (&Event::Stop { continued, session: None }, Some("/own")));
        assert_eq!(reply(&call, Answer::Block("fix".into())), output);
    }
}

#[test]
fn new_sessions_get_context() {
    let nested = json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": "hi"}});
    for (tool, output) in [
        (Claude, nested.clone()),
        (Codex, nested.clone()),
        (Gemini, nested),
        (Cursor, json!({"additional_context": "hi"})),
        (Copilot, json!({"additionalContext": "hi"})),
    ] {
        let call = parse(tool, SessionStart, &json!({"cwd": "/w", "source": "startup"})).unwrap();
        assert_eq!(reply(&call, Answer::Context("hi".into())), output);
    }
}

#[test]
fn a_worktree_is_answered_with_its_bare_path() {
    let call = parse(Claude, WorktreeCreate, &json!({"cwd": "/w", "name": "auth"})).unwrap();
    assert_eq!(call.event, Event::WorktreeCreate { name: "auth".into() });
    assert_eq!(call.render(&Answer::Path("/w/./my trees//auth/".into())), b"/w/my trees/auth\n");
}

#[test]
fn claudes_hooks_serve_the_tools_that_borrow_them() {
    for (caller, mark, shell, key) in
        [(Cursor, "cursor_version", "Shell", "permission"), (Copilot, "timestamp", "Bash", "permissionDecision")]
    {
        let input = json!({mark: "1", "tool_name": shell, "tool_input": {"command": "git push"}});
        let call = parse(Claude, BeforeShell, &input).unwrap();
        let output = reply(&call, Answer::Deny("no".into()));
        assert_eq!(call.caller, caller);
        assert_eq!([&output[key], &output["hookSpecificOutput"]["permissionDecision"]], ["deny", "deny"]);

        let root = tempfile::tempdir().unwrap();
        let greeting = parse(Claude, SessionStart, &input).unwrap();
        assert!(!greeting.is_duplicate(root.path()));
        install::plan(root.path(), root.path(), &[caller], install::Action::Install).unwrap().apply().unwrap();
        assert!(greeting.is_duplicate(root.path()) && !call.is_duplicate(root.path()));
    }
}

#[test]
fn some_input_needs_no_answer() {
    assert_eq!(Call::parse(Claude, Stop, b"\xff{", Path::new("/")), None);
    for (tool, kind, input) in [
        (Claude, Stop, json!([])),
        (Cursor, Stop, json!({"status": "aborted"})),
        (Claude, BeforeShell, json!({"tool_name": "Bash", "tool_input": 3})),
        (Copilot, BeforeShell, json!({"toolName": "edit", "toolArgs": {"command": "git push"}})),
        (Codex, WorktreeCreate, json!({"name": "auth"})),
    ] {
        assert_eq!(parse(tool, kind, &input), None, "{input}");
    }
}

#[test]
fn long_answers_keep_both_ends_within_the_cap() {
    let long = format!("cause {} remedy", "日本\"\n\x01".repeat(9_000));
    for (tool, cap) in [(Claude, 10_000), (Codex, 6_500)] {
        let call = parse(tool, Stop, &json!({})).unwrap();
        assert!(call.render(&Answer::Block(long.clone())).len() < cap);
        let output = reply(&call, Answer::Block(long.clone()));
        let reason = output["reason"].as_str().unwrap();
        assert!(reason.starts_with("cause") && reason.contains("cut short") && reason.ends_with("remedy"));
    }
}

#[test]
fn installed_words_are_those_that_the_command_line_accepts() {
    assert_eq!(Tool::ALL.map(|tool| Tool::from_str(tool.word(), false).unwrap()), Tool::ALL);
    assert_eq!(EventKind::ALL.map(|kind| EventKind::from_str(kind.word(), false).unwrap()), EventKind::ALL);
}
