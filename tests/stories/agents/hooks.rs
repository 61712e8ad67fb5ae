//! The hooks as the tools run them: the installed command line, in a shell, with the documented input.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};

use super::{CALL_OLD_NAME, RENAME};
use crate::world::{RED, Ran, Started, World};

/// The tool, its settings, and its names for the start, the stop and a shell command.
const TOOLS: [(&str, &str, [&str; 3]); 5] = [
    ("claude", ".claude/settings.json", ["SessionStart", "Stop", "PreToolUse"]),
    ("codex", ".codex/hooks.json", ["SessionStart", "Stop", "PreToolUse"]),
    ("gemini", ".gemini/settings.json", ["SessionStart", "AfterAgent", "BeforeTool"]),
    ("cursor", ".cursor/hooks.json", ["sessionStart", "stop", "beforeShellExecution"]),
    ("copilot", ".github/hooks/esclusa.json", ["sessionStart", "agentStop", "preToolUse"]),
];

impl World {
    fn plugged_in() -> Self {
        let world = Self::empty();
        world.run(&[["agents", "install"].as_slice(), &TOOLS.map(|(tool, ..)| tool)].concat()).ok();
        world.begin(&[]);
        world
    }

    fn feed(&self, line: &str, input: &str) -> Ran {
        let mut started = Started::plain(self.command("sh", &self.repo, &["-c", line]).stdin(Stdio::piped()));
        let _ = started.child.stdin.take().unwrap().write_all(input.as_bytes());
        started.finish().ok()
    }

    fn installed_hook(&self, file: &str, event: &str) -> String {
        let settings: Value = serde_json::from_slice(&std::fs::read(self.repo.join(file)).unwrap()).unwrap();
        let entry = &settings["hooks"][event][0];
        let lines = [&entry["hooks"][0]["command"], &entry["command"], &entry["bash"]];
        lines.into_iter().find_map(Value::as_str).unwrap().to_owned()
    }

    /// Null if the hook is silent.
    fn hook(&self, file: &str, event: &str, input: &Value) -> Value {
        let ran = self.feed(&self.installed_hook(file, event), &input.to_string());
        if ran.out.is_empty() { Value::Null } else { ran.json() }
    }
}

fn input(tool: &str, event: &str, dir: &Path, more: Value) -> Value {
    let mut input = match tool {
        "cursor" => {
            json!({"conversation_id": "c", "hook_event_name": event, "cursor_version": "2", "workspace_roots": [dir]})
        }
        "copilot" => json!({"sessionId": "s", "timestamp": 1, "cwd": dir}),
        _ => json!({"session_id": "s", "transcript_path": "/t", "cwd": dir, "hook_event_name": event}),
    };
    input.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    input
}

fn shell(tool: &str, command: &str) -> Value {
    match tool {
        "cursor" => json!({"command": command}),
        "copilot" => json!({"toolName": "bash", "toolArgs": json!({"command": command}).to_string()}),
        "gemini" => json!({"tool_name": "run_shell_command", "tool_input": {"command": command}}),
        _ => json!({"tool_name": "Bash", "tool_input": {"command": command}}),
    }
}

#[track_caller]
fn assert_says(reply: &Value, pointer: &str, words: &str) {
    assert!(reply.pointer(pointer).and_then(Value::as_str).is_some_and(|text| text.contains(words)), "{reply}");
}

#[test]
fn each_tool_is_greeted_handed_its_bounce_once_and_kept_off_main() {
    let world = World::plugged_in();
    for (tool, file, [start, stop, before]) in TOOLS {
        let (context, block, deny) = match tool {
            "claude" | "codex" => (
                "/hookSpecificOutput/additionalContext",
                ("/reason", Some("block")),
                ["/hookSpecificOutput/permissionDecision", "/hookSpecificOutput/permissionDecisionReason"],
            ),
            "gemini" => ("/hookSpecificOutput/additionalContext", ("/reason", Some("deny")), ["/decision", "/reason"]),
            "cursor" => ("/additional_context", ("/followup_message", None), ["/permission", "/agent_message"]),
            _ => {
                ("/additionalContext", ("/reason", Some("block")), ["/permissionDecision", "/permissionDecisionReason"])
            }
        };
        let dir = world.branch(tool, &[RED[0], ("who", tool)]);
        let call = |event, more| world.hook(file, event, &input(tool, event, &dir, more));
        let stopping = || call(stop, json!({"stop_hook_active": false, "status": "completed", "loop_count": 0}));
        assert_says(&call(start, json!({"source": "startup"})), context, "Nothing has been proposed");
        assert_eq!(stopping(), Value::Null);

        world.run_in(&dir, &["propose", "--wait"]).exits(10);
        assert_says(&call(start, json!({"source": "resume"})), context, "bounced: step `test`");
        let sent_back = stopping();
        assert_says(&sent_back, block.0, "the sum is wrong");
        assert_eq!((sent_back["decision"].as_str(), stopping()), (block.1, Value::Null));

        let refusal = call(before, shell(tool, "cargo test && git push origin HEAD:main"));
        assert_says(&refusal, deny[0], "deny");
        assert_says(&refusal, deny[1], "esclusa propose");
        assert_eq!(call(before, shell(tool, "git commit -m 'git push origin main'")), Value::Null);
    }
}

#[test]
fn a_second_bounce_and_a_rejection_are_each_handed_over_once() {
    let world = World::plugged_in();
    let dir = world.branch("b", CALL_OLD_NAME);
    world.land("a", RENAME);
    let stop = input("claude", "Stop", &dir, json!({"stop_hook_active": true}));
    let stopping = || world.hook(TOOLS[0].1, "Stop", &stop);
    for _ in 0..2 {
        world.run_in(&dir, &["propose", "--wait"]).exits(10);
        assert_says(&stopping(), "/reason", "green alone, but red with proposal 1");
        assert_eq!(stopping(), Value::Null);
    }
    world.propose("b", &[("tests/caller.sh", "true\n")]);
    assert_eq!(stopping(), Value::Null);
    world.person(&["reject", "b", "-m", "That tests nothing."]).ok();
    assert_says(&stopping(), "/reason", "That tests nothing.");
    assert_eq!(stopping(), Value::Null);
}

#[test]
fn a_session_that_was_opened_in_the_primary_checkout_gets_its_own_bounces() {
    let world = World::plugged_in();
    let variables = [(0, "CLAUDE_CODE_SESSION_ID"), (1, "CODEX_THREAD_ID"), (4, "COPILOT_AGENT_SESSION_ID")];
    for ((tool, file, [_, stop, _]), variable) in variables.map(|(index, variable)| (TOOLS[index], variable)) {
        let stopping = || world.hook(file, stop, &input(tool, stop, &world.repo, json!({})));
        let propose = |name: &str, files, session: &str| {
            let dir = world.branch(&format!("{tool}-{name}"), files);
            Started::plain(world.command("esclusa", &dir, &["propose", "--wait"]).env(variable, session)).finish()
        };
        propose("another", RED, "another session").exits(10);
        propose("mended", RED, "s").exits(10);
        propose("mended", &[("tests/red.sh", "true\n")], "s").exits(3);
        assert_eq!(stopping(), Value::Null);

        propose("own", RED, "s").exits(10);
        let passer_by =
            input(tool, stop, &world.worktree(&format!("{tool}-own")), json!({"session_id": "x", "sessionId": "x"}));
        assert_says(&world.hook(file, stop, &passer_by), "/reason", "has not landed");
        assert_says(&stopping(), "/reason", &format!("{tool}-own has not landed"));
        assert_eq!(stopping(), Value::Null);
    }
}

#[test]
fn a_command_is_judged_by_the_folder_that_it_runs_in() {
    let (world, other) = (World::plugged_in(), World::empty());
    let (own, into_main) = (world.branch("a", &[]), format!("git -C {}/tests merge agent/a", world.repo.display()));
    for (dir, command, is_refused) in [
        (&world.repo, "git commit -am wip", true),
        (&own, "git commit -am wip", false),
        (&own, "git branch -f stage HEAD", true),
        (&own, &into_main, true),
        (&world.home, &into_main, true),
        (&other.repo, "git commit -am wip && git push origin main", false),
        (&own, &format!("cd {} && git push origin main", other.repo.display()), false),
    ] {
        let reply = world.hook(TOOLS[0].1, "PreToolUse", &input("claude", "PreToolUse", dir, shell("claude", command)));
        assert_eq!(!reply.is_null(), is_refused, "{command} in {dir:?}");
    }
}

#[test]
fn claudes_worktrees_start_from_stage() {
    let world = World::plugged_in();
    world.land("a", &[]);
    let create = |name| {
        let input = input("claude", "WorktreeCreate", &world.repo, json!({"name": name}));
        world.feed(&world.installed_hook(TOOLS[0].1, "WorktreeCreate"), &input.to_string()).out
    };
    assert_eq!(create("auth"), format!("{}\n", world.worktree("auth").display()));
    assert_eq!(world.tip("agent/auth"), world.tip("stage"));

    std::fs::remove_file(world.bin.join("esclusa")).unwrap();
    assert!(Path::new(create("without-esclusa").trim_end()).join("lib.sh").exists());
}

#[test]
fn a_hook_that_fails_or_has_no_business_is_silent() {
    let world = World::plugged_in();
    let start = "esclusa hook claude session-start";
    let assert_silent = |line: &str, input: &str| {
        let ran = world.feed(line, input);
        assert_eq!(ran.out + &ran.err, "", "{line} < {input}");
    };
    world.feed(start, "{}").says("This checkout is on main");
    assert_silent(start, "{not json");
    assert_silent(start, &json!({"cwd": world.home}).to_string());
    assert_silent(start, r#"{"cursor_version": "2"}"#);
    assert_silent(&format!("ESCLUSA_REVIEW=1 {start}"), "{}");
    assert_eq!(world.feed("esclusa hook claude an-event-of-the-future", "{}").out, "");

    std::fs::write(world.state_dir().join("queue.jsonl"), "damaged").unwrap();
    for event in ["session-start", "stop", "before-shell", "worktree-create"] {
        let input = input("claude", "", &world.repo, json!({"name": "x", "command": "git push origin main"}));
        assert_silent(&format!("esclusa hook claude {event} --json"), &input.to_string());
    }
}

#[test]
fn a_bare_push_is_refused_when_it_would_go_to_main() {
    let world = World::plugged_in();
    let dir = world.branch("a", &[]);
    let push =
        || world.hook(TOOLS[0].1, "PreToolUse", &input("claude", "PreToolUse", &dir, shell("claude", "git push")));
    world.git(&["config", "branch.agent/a.merge", "refs/heads/main"]);
    assert_eq!(push(), Value::Null);
    world.git(&["config", "push.default", "upstream"]);
    assert_says(&push(), "/hookSpecificOutput/permissionDecisionReason", "would push `main`");
}
