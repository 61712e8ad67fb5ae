//! The coding agents that esclusa can plug into.

use clap::ValueEnum;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    Claude,
    Codex,
    Gemini,
    Cursor,
    Copilot,
}

impl Tool {
    pub const ALL: [Self; 5] = [Self::Claude, Self::Codex, Self::Gemini, Self::Cursor, Self::Copilot];

    /// Its word on the command line.
    pub fn word(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Cursor => "cursor",
            Self::Copilot => "copilot",
        }
    }

    /// What its makers call it.
    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Cursor => "Cursor",
            Self::Copilot => "Copilot CLI",
        }
    }

    /// Whether its program is on the PATH.
    pub fn is_on_path(self) -> bool {
        let names = [Some(self.word()), (self == Self::Cursor).then_some("cursor-agent")];
        let path = std::env::var_os("PATH").unwrap_or_default();
        std::env::split_paths(&path).any(|folder| names.iter().flatten().any(|name| folder.join(name).is_file()))
    }

    pub(super) fn hooks_file(self) -> &'static str {
        match self {
            Self::Claude => ".claude/settings.json",
            Self::Codex => ".codex/hooks.json",
            Self::Gemini => ".gemini/settings.json",
            Self::Cursor => ".cursor/hooks.json",
            Self::Copilot => ".github/hooks/esclusa.json",
        }
    }

    pub(super) fn mcp_file(self) -> &'static str {
        match self {
            Self::Claude => ".mcp.json",
            Self::Codex => ".codex/config.toml",
            Self::Gemini => ".gemini/settings.json",
            Self::Cursor => ".cursor/mcp.json",
            // It reads `.mcp.json` too, but a file of its own lets either tool be uninstalled alone.
            Self::Copilot => ".github/mcp.json",
        }
    }

    /// How each of its hook commands starts, which is also how they are recognised.
    pub(super) fn hook_prefix(self) -> String {
        format!("esclusa hook {} ", self.word())
    }
}
