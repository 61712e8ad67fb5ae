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
    pub(super) fn problem(&self) -> Option<String> {
        (self.agent.is_some() == self.run.is_some()).then(|| "[review] needs either `agent` or `run`".to_owned())
    }
}
