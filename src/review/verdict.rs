//! What a reviewer concludes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The severity of a finding that must be fixed before landing.
pub(super) const BLOCKER: &str = "blocker";

/// A reviewer's conclusion about one proposal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub verdict: Decision,
    pub summary: String,
    #[serde(default)]
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// Fit to land as it is.
    Pass,
    /// The author must change something first.
    Changes,
}

/// One thing that the reviewer noticed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// Null when the finding is about the whole change.
    pub file: Option<String>,
    /// A line of the file as the change leaves it.
    pub line: Option<u32>,
    /// Presets answer `blocker`, `warning` or `note`; a custom reviewer may use its own words.
    pub severity: String,
    pub message: String,
}

impl Verdict {
    pub fn passes(&self) -> bool {
        self.verdict == Decision::Pass
    }

    /// The schema for a model's answer. Unlike the derived one it is closed and requires every key, as Codex demands.
    pub(super) fn strict_schema() -> Value {
        let finding = json!({
            "type": "object",
            "additionalProperties": false,
            "required": ["file", "line", "severity", "message"],
            "properties": {
                "file": {"type": ["string", "null"]},
                "line": {"type": ["integer", "null"]},
                "severity": {"type": "string", "enum": [BLOCKER, "warning", "note"]},
                "message": {"type": "string"},
            },
        });
        json!({
            "type": "object",
            "additionalProperties": false,
            "required": ["verdict", "summary", "findings"],
            "properties": {
                "verdict": {"type": "string", "enum": ["pass", "changes"]},
                "summary": {"type": "string"},
                "findings": {"type": "array", "items": finding},
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_strict_schema_requires_exactly_the_fields_of_the_types() {
        let finding = Finding { file: None, line: None, severity: "note".into(), message: "m".into() };
        let verdict = json!(Verdict { verdict: Decision::Changes, summary: "s".into(), findings: vec![finding] });
        let keys = |object: &Value| json!(object.as_object().unwrap().keys().collect::<Vec<_>>());
        let schema = Verdict::strict_schema();
        for (schema, value) in
            [(&schema, &verdict), (&schema["properties"]["findings"]["items"], &verdict["findings"][0])]
        {
            assert_eq!(schema["required"], keys(value));
            assert_eq!(keys(&schema["properties"]), keys(value));
        }
    }
}
