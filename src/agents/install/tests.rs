//! Installing and uninstalling in real folders.

use std::collections::BTreeMap;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use Action::{Install, Uninstall};
use Tool::{Claude, Codex, Copilot, Cursor, Gemini};
use serde_json::{Value, json};

use super::*;
use crate::agents::hook::EventKind;

struct Repo(tempfile::TempDir);

impl Repo {
    fn with(files: &[(&str, &str)]) -> Self {
        let repo = Self(tempfile::tempdir().unwrap());
        for (name, content) in files {
            fs::create_dir_all(repo.path(name).parent().unwrap()).unwrap();
            fs::write(repo.path(name), content).unwrap();
        }
        repo
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn plan(&self, tools: &[Tool], action: Action) -> Result<Plan> {
        plan(self.0.path(), Path::new("/repo/.git/esclusa"), tools, action)
    }

    fn run(&self, tools: &[Tool], action: Action) -> Plan {
        let plan = self.plan(tools, action).unwrap();
        plan.apply().unwrap();
        assert_eq!(self.plan(tools, action).unwrap().changes, [], "repeating must change nothing");
        plan
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    fn snapshot(&self) -> BTreeMap<PathBuf, Option<String>> {
        let paths = walkdir::WalkDir::new(self.0.path()).into_iter().map(|entry| entry.unwrap().into_path());
        paths.map(|path| (path.clone(), fs::read_to_string(path).ok())).collect()
    }
}

#[test]
fn each_tool_gets_its_documented_settings() {
    let repo = Repo::with(&[]);
    let plan = repo.run(&Tool::ALL, Install);
    let line = |tool: &str| format!("esclusa hook {tool} before-shell 2>/dev/null || true");
    let group = |matcher: &str, tool: &str, timeout: u32| {
        let handler = json!({"type": "command", "command": line(tool), "timeout": timeout});
        json!([{"matcher": matcher, "hooks": [handler]}])
    };
    for (tool, event, expected) in [
        (Claude, "PreToolUse", group("Bash", "claude", 10)),
        (Codex, "PreToolUse", group("Bash", "codex", 10)),
        (Gemini, "BeforeTool", group("run_shell_command", "gemini", 10_000)),
        (Cursor, "beforeShellExecution", json!([{"command": line("cursor"), "timeout": 10}])),
        (
            Copilot,
            "preToolUse",
            json!([{"matcher": "bash", "type": "command", "bash": line("copilot"), "timeoutSec": 10}]),
        ),
    ] {
        let settings = repo.json(tool.hooks_file());
        assert_eq!(settings["hooks"][event], expected);
        assert_eq!(settings["version"] == 1, matches!(tool, Cursor | Copilot));
        assert!(tool == Codex || repo.json(tool.mcp_file())["mcpServers"]["esclusa"]["args"] == json!(["mcp"]));
        assert!(plan.notes.iter().any(|note| note.tool == tool && note.text.contains("\"/repo/.git/esclusa\"")));
    }
    let codex = "[mcp_servers.esclusa]\ncommand = \"esclusa\"\nargs = [\"mcp\"]\ntool_timeout_sec = 600\n\
        disabled_tools = [\"check\", \"propose\", \"update\"]\n";
    assert_eq!(repo.read(".codex/config.toml"), codex);
    assert!(repo.read("AGENTS.md").contains("esclusa propose"));
    assert!(repo.read("CLAUDE.md").contains("\n@AGENTS.md\n") && repo.read("GEMINI.md").contains("\n@./AGENTS.md\n"));
    repo.run(&Tool::ALL, Uninstall);
    assert_eq!(fs::read_dir(repo.0.path()).unwrap().count(), 0);
}

#[test]
fn uninstalling_restores_every_byte() {
    let claude = "\u{feff}{\r\n\t// mine\r\n\t\"z\": 1.50,\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [\r\n\t\t\t\
        {\"hooks\": [{\"command\": \"say año\"}]}\r\n\t\t]\r\n\t},\r\n\t\"a\": true\r\n}\r\n";
    let repo = Repo::with(&[
        ("AGENTS.md", "# Rules\r\nmixed\nno last newline"),
        ("CLAUDE.md", "See @AGENTS.md\n"),
        ("GEMINI.md", "Mine.\n\n"),
        (".claude/settings.json", claude),
        (".mcp.json", "{\n  \"mcpServers\": {\n    \"db\": {\"command\": \"db\"},\n  },\n}"),
        (".codex/config.toml", "# top\r\n[mcp_servers.db]\r\ncommand = 'db' # why\r\n\r\n[tui]\r\n# last\r\n"),
        (".cursor/hooks.json", "{\n  \"version\": 1,\n  \"hooks\": {\n    \"afterFileEdit\": []\n  }\n}\n"),
    ]);
    fs::set_permissions(repo.path(".mcp.json"), fs::Permissions::from_mode(0o600)).unwrap();
    let before = repo.snapshot();
    repo.run(&Tool::ALL, Install);
    for name in [".claude/settings.json", ".codex/config.toml"] {
        let text = repo.read(name);
        assert!(text.contains("esclusa") && !text.replace("\r\n", "").contains('\n'), "{text}");
    }
    assert_eq!(repo.read("CLAUDE.md"), "See @AGENTS.md\n");
    assert_eq!(fs::metadata(repo.path(".mcp.json")).unwrap().permissions().mode() & 0o777, 0o600);
    repo.run(&Tool::ALL, Uninstall);
    assert_eq!(repo.snapshot(), before);
}

#[test]
fn every_toml_spelling_of_the_servers_is_extended() {
    for source in ["mcp_servers = { db = { command = 'db' } }\n", "mcp_servers.db.command = 'db'\n", "a = 1\n# end"] {
        let repo = Repo::with(&[(".codex/config.toml", source)]);
        let parsed = || repo.read(".codex/config.toml").parse::<toml::Table>().unwrap();
        let before = parsed();
        repo.run(&[Codex], Install);
        assert_eq!(parsed()["mcp_servers"]["esclusa"]["command"].as_str(), Some("esclusa"));
        repo.run(&[Codex], Uninstall);
        assert_eq!(parsed(), before);
    }
}

#[test]
fn utf16_stays_utf16_and_damaged_text_is_refused() {
    let repo = Repo::with(&[]);
    let original: Vec<_> = "\u{feff}# Año\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(repo.path("AGENTS.md"), &original).unwrap();
    repo.run(&[Cursor], Install);
    assert!(text::decode(&fs::read(repo.path("AGENTS.md")).unwrap()).starts_with("# Año\n\n<!-- esclusa"));
    repo.run(&[Cursor], Uninstall);
    assert_eq!(fs::read(repo.path("AGENTS.md")).unwrap(), original);
    fs::write(repo.path("AGENTS.md"), b"A\xf1o\n").unwrap();
    assert_eq!(repo.plan(&[Cursor], Install).unwrap_err().message, "cannot edit AGENTS.md: it is not valid UTF-8");
}

#[test]
fn links_stay_links_and_nothing_imports_itself() {
    for (link, target, exists) in
        [("CLAUDE.md", "AGENTS.md", true), ("AGENTS.md", "CLAUDE.md", true), ("CLAUDE.md", "AGENTS.md", false)]
    {
        let repo = if exists { Repo::with(&[(target, "# Rules\n")]) } else { Repo::with(&[]) };
        symlink(target, repo.path(link)).unwrap();
        repo.run(&[Claude], Install);
        assert!(repo.read(link).contains("esclusa propose") && !repo.read(link).contains("@AGENTS.md"));
        repo.run(&[Claude], Uninstall);
        assert!(repo.path(link).is_symlink());
        assert_eq!(repo.read(link), if exists { "# Rules\n" } else { "" });
    }
}

#[test]
fn nothing_outside_the_repository_is_edited() {
    let (repo, shared) = (Repo::with(&[]), Repo::with(&[]));
    symlink(shared.0.path(), repo.path(".claude")).unwrap();
    assert!(repo.plan(&[Claude], Install).unwrap_err().message.contains("outside the repository"));
}

#[test]
fn the_section_stays_until_the_last_tool_goes() {
    let repo = Repo::with(&[]);
    repo.run(&[Claude, Copilot], Install);
    fs::write(repo.path("AGENTS.md"), format!("Above.\n\n{}\nBelow.\n", repo.read("AGENTS.md"))).unwrap();
    repo.run(&[Claude], Uninstall);
    assert!(repo.read("AGENTS.md").contains("esclusa") && is_installed(repo.0.path(), Copilot));
    repo.run(&[Copilot], Uninstall);
    assert_eq!(repo.read("AGENTS.md"), "Above.\n\nBelow.\n");
}

#[test]
fn the_users_own_entries_win() {
    let shared = json!({"hooks": [{"command": "esclusa hook claude stop", "timeout": 99}, {"command": "mine"}]});
    let settings = json!({"hooks": {"Stop": [shared], "WorktreeCreate": [{"hooks": [{"command": "mine"}]}]}});
    let server = r#"{"mcpServers": {"esclusa": {"command": "wrapper"}}}"#;
    let gemini = r#"{"context": {"fileName": "RULES.md"}}"#;
    let repo = Repo::with(&[
        (".claude/settings.json", &settings.to_string()),
        (".mcp.json", server),
        (".gemini/settings.json", gemini),
    ]);
    let notes = format!("{:?}", repo.run(&[Claude, Gemini], Install).notes);
    assert!(["WorktreeCreate", "another command", "context.fileName"].iter().all(|remark| notes.contains(remark)));
    let updated = json!({"command": hooks::command_line(Claude, EventKind::Stop), "timeout": 99});
    assert_eq!(repo.json(".claude/settings.json")["hooks"]["Stop"], json!([{"hooks": [updated, {"command": "mine"}]}]));
    repo.run(&[Claude], Uninstall);
    let mine = json!([{"hooks": [{"command": "mine"}]}]);
    assert_eq!(repo.json(".claude/settings.json"), json!({"hooks": {"Stop": mine, "WorktreeCreate": mine}}));
    assert_eq!(repo.read(".mcp.json"), server);
}

#[test]
fn a_file_that_cannot_be_understood_is_named() {
    for (name, content, problem) in [
        (".claude/settings.json", "{\n\"a\": 1 \"b\": 2}", "line 2"),
        (".mcp.json", "[]", "JSON object"),
        (".cursor/hooks.json", r#"{"hooks": {"stop": "x"}}"#, "`hooks.stop` is not a list"),
        (".codex/config.toml", "[open", "line 1"),
        (".codex/config.toml", "mcp_servers = 3", "not a table"),
        ("AGENTS.md", "<!-- esclusa:begin -->\nMine.\n", "esclusa:end"),
    ] {
        let refusal = Repo::with(&[(name, content)]).plan(&Tool::ALL, Install).unwrap_err().message;
        assert!(refusal.starts_with(&format!("cannot edit {name}: ")) && refusal.contains(problem), "{refusal}");
    }
}

#[test]
fn a_stale_plan_writes_nothing() {
    let repo = Repo::with(&[]);
    let plan = repo.plan(&Tool::ALL, Install).unwrap();
    fs::write(repo.path("GEMINI.md"), "New.\n").unwrap();
    let before = repo.snapshot();
    assert_eq!(plan.apply().unwrap_err().message, "GEMINI.md changed in the meantime");
    assert_eq!(repo.snapshot(), before);
}

#[test]
fn a_failure_halfway_is_undone() {
    let repo = Repo::with(&[("a", "old")]);
    let change = |path: &str, before: Option<&str>| Change {
        path: path.into(),
        before: before.map(Into::into),
        after: Some("new".into()),
    };
    let before = repo.snapshot();
    // Staging `b/c` turns `b` into a folder, which no file can replace.
    let changes = [change("a", Some("old")), change("b", None), change("b/c", None)];
    assert!(change::apply(repo.0.path(), &changes).unwrap_err().message.starts_with("cannot write b: "));
    assert_eq!(repo.snapshot(), before);
}

#[test]
fn a_missing_or_failing_binary_blocks_nothing() {
    let repo = Repo::with(&[]);
    let shell = |script: &str| {
        let mut command = Command::new("sh");
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(repo.0.path());
        let output = command.args(["-c", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        text::decode(&output.stdout)
    };
    shell("git init -q && git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m first");
    for stand_in in ["./missing", "sh -c 'exit 2'"] {
        let run = |kind| shell(&hooks::command_line(Claude, kind).replacen("esclusa", stand_in, 1));
        assert_eq!(run(EventKind::BeforeShell), "");
        assert!(Path::new(run(EventKind::WorktreeCreate).trim_end()).join(".git").is_file());
    }
    let working = hooks::command_line(Claude, EventKind::WorktreeCreate).replacen("esclusa", "sh -c 'echo /made'", 1);
    assert_eq!(shell(&working), "/made\n");
}
