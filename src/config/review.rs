//! The `[review]` table.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Span;

/// The fresh reviewer. Give `agent` or `run`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReviewSettings {
    /// A preset.
    pub agent: Option<ReviewAgent>,
    /// Any command: the prompt is on stdin, the verdict goes to stdout.
    pub run: Option<String>,
    /// What this project wants the reviewer to look for, added to the prompt.
    pub instructions: Option<String>,
    /// Variables that the reviewer takes from the caller, besides a preset's usual credentials.
    #[serde(default)]
    pub pass_env: Vec<String>,
    /// How long a review may take. Default: 30m.
    #[serde(default = "Span::default_timeout")]
    pub timeout: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReviewAgent {
    Claude,
    Codex,
    Gemini,
}

impl ReviewSettings {
    /// Who signs its reviews.
    pub fn reviewer(&self) -> &'static str {
        match self.agent {
            Some(ReviewAgent::Claude) => "claude",
            Some(ReviewAgent::Codex) => "codex",
            Some(ReviewAgent::Gemini) => "gemini",
            None => "reviewer",
        }
    }

    pub(super) fn problem(&self) -> Option<String> {
        if self.agent.is_some() == self.run.is_some() {
            return Some("[review] needs either `agent` or `run`".to_owned());
        }
        if self.run.as_ref().is_some_and(|run| run.trim().is_empty()) {
            return Some("`run` is empty".to_owned());
        }
        if self.timeout.0.is_zero() {
            return Some("`timeout` must be longer than zero".to_owned());
        }
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let name = self.pass_env.iter().find(|name| !is_name(name))?;
        Some(format!("{name:?} is not the name of a variable"))
    }
}

#[cfg(test)]
mod tests {
    use crate::config::Config;

    #[test]
    fn unusable_settings_are_refused() {
        for (table, expected) in [
            ("", "either `agent` or `run`"),
            ("run = ' '", "`run` is empty"),
            ("agent = 'codex'\ntimeout = '0s'", "longer than zero"),
            ("agent = 'codex'\npass_env = ['KEY=1']", "not the name of a variable"),
        ] {
            let source = format!("[[step]]\nname = 'test'\nrun = 'true'\n[review]\n{table}\n");
            let refusal = Config::parse(source.as_bytes()).unwrap_err().message;
            assert!(refusal.contains(expected), "{refusal}");
        }
    }
}
