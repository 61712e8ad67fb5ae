//! The steps that only a person can take: trusting the settings, and widening a sandbox.

use std::path::Path;

use serde::Serialize;

use crate::agents::Tool;

/// One thing to tell the person about a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Note {
    pub tool: Tool,
    pub text: String,
}

/// The server cannot tell that its agent is confined, so the person must know.
const OUTSIDE: &str = "If you rely on its sandbox, turn the `esclusa` MCP server off: servers may run outside it, and \
    so would the gate, on unapproved code. The commands do the same work.";
const DISABLED: &str = "The MCP tools `check`, `propose` and `update` would run unapproved code outside that sandbox, \
    so `disabled_tools` in .codex/config.toml turns them off, and Codex uses the commands.";

pub(super) fn setup_steps(tool: Tool, state_dir: &Path) -> Vec<String> {
    let mut steps = trust_and_grants(tool, state_dir);
    match tool {
        Tool::Codex => steps.push(DISABLED.to_owned()),
        Tool::Claude | Tool::Gemini | Tool::Cursor => steps.push(OUTSIDE.to_owned()),
        Tool::Copilot => {}
    }
    steps
}

fn trust_and_grants(tool: Tool, state_dir: &Path) -> Vec<String> {
    // A JSON string is a valid TOML string too.
    let state = serde_json::Value::from(state_dir.to_string_lossy());
    match tool {
        Tool::Claude => vec![
            "Trust the folder and approve the `esclusa` MCP server when Claude Code asks.".into(),
            format!(
                "Its sandbox can already write the queue's state. If you narrowed it, add {state} to \
                 `sandbox.filesystem.allowWrite` in .claude/settings.local.json."
            ),
        ],
        Tool::Codex => vec![
            "Trust the project, then approve each hook with /hooks, and again whenever one changes. Worktrees use \
             the hooks of the primary checkout."
                .into(),
            format!(
                "Its sandbox keeps git's directory read-only, so `esclusa propose` needs a grant: add {state} to \
                 `writable_roots` under [sandbox_workspace_write] in ~/.codex/config.toml. `git commit`, \
                 `esclusa update` and `esclusa start` write more of it, so let Codex run those outside the sandbox."
            ),
        ],
        Tool::Gemini => vec![
            "Trust the folder, or Gemini CLI ignores its hooks and MCP servers.".into(),
            format!(
                "If you use its sandbox, add {state} to `tools.sandboxAllowedPaths` in ~/.gemini/settings.json; \
                 for a container, mount it read-write with SANDBOX_MOUNTS."
            ),
        ],
        Tool::Cursor => vec![
            "Trust the workspace and enable the `esclusa` MCP server in Cursor's settings.".into(),
            format!("If you use its sandbox, add {state} to `additionalReadwritePaths` in .cursor/sandbox.json."),
        ],
        Tool::Copilot => vec![
            "Trust the folder. With `copilot -p`, also set GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS=true and \
             GITHUB_COPILOT_PROMPT_MODE_WORKSPACE_MCP=true."
                .into(),
            format!(
                "Its sandbox also confines MCP servers. If it denies a write, add {state} to \
                 `sandbox.userPolicy.filesystem.readwritePaths` in ~/.copilot/settings.json."
            ),
        ],
    }
}
