//! The `[forge]` table.

use schemars::JsonSchema;
use serde::Deserialize;

/// The forge behind `remote`, where its URL does not tell.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ForgeSettings {
    /// Candidates on the CI at once. Default: 16.
    pub at_once: Option<usize>,
}

impl ForgeSettings {
    pub(super) fn problem(&self) -> Option<String> {
        (self.at_once == Some(0)).then(|| "`at_once` must be at least 1".to_owned())
    }
}
