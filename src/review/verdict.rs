//! What a reviewer answers, and how much of it is kept.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::queue::{Finding, Review, ReviewVerdict};
use crate::text;

/// The severity of a finding that must be fixed before landing. A custom reviewer may use its own words for others.
pub(super) const BLOCKER: &str = "blocker";
const MOST_FINDINGS: usize = 50;
const LONGEST_TEXT: usize = 2000;

/// A [`Review`] as its reviewer writes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    pub verdict: ReviewVerdict,
    pub summary: String,
    #[serde(default)]
    pub findings: Vec<Finding>,
}

impl Finding {
    pub(super) fn is_blocker(&self) -> bool {
        [BLOCKER, "blocking", "critical", "fatal"].iter().any(|word| self.severity.eq_ignore_ascii_case(word))
    }
}

impl Verdict {
    /// Stands in where the reviewer gave none.
    pub fn none(why: String) -> Self {
        Self { verdict: ReviewVerdict::Error, summary: why, findings: Vec::new() }
    }

    pub fn passes(&self) -> bool {
        self.verdict == ReviewVerdict::Pass
    }

    /// Small enough for the queue's file, which every command reads. Blockers are the last to be left out.
    pub fn signed(mut self, reviewer: &str) -> Review {
        let short = |words: &str, limit| text::fit(&text::visible(words), limit);
        let mut summary = short(&self.summary, LONGEST_TEXT);
        if self.findings.len() > MOST_FINDINGS {
            summary += &format!(" (The first {MOST_FINDINGS} of {} findings follow.)", self.findings.len());
            self.findings.sort_by_key(|finding| !finding.is_blocker());
        }
        let findings = self.findings.into_iter().take(MOST_FINDINGS).map(|finding| Finding {
            file: finding.file.map(|file| short(&file, 300)),
            severity: short(&finding.severity, 30),
            message: short(&finding.message, LONGEST_TEXT),
            ..finding
        });
        Review { reviewer: reviewer.to_owned(), verdict: self.verdict, summary, findings: findings.collect() }
    }

    /// The schema for a model's answer. It is closed and requires every key, as Codex demands.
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
        let verdict = json!(Verdict { verdict: ReviewVerdict::Changes, summary: "s".into(), findings: vec![finding] });
        let keys = |object: &Value| json!(object.as_object().unwrap().keys().collect::<Vec<_>>());
        let schema = Verdict::strict_schema();
        for (schema, value) in
            [(&schema, &verdict), (&schema["properties"]["findings"]["items"], &verdict["findings"][0])]
        {
            assert_eq!(schema["required"], keys(value));
            assert_eq!(keys(&schema["properties"]), keys(value));
        }
    }

    #[test]
    fn a_long_list_keeps_its_blockers_and_says_that_it_was_cut() {
        let finding =
            |severity: &str| Finding { file: None, line: None, severity: severity.into(), message: "m".into() };
        let findings = [vec![finding("note"); 70], vec![finding(BLOCKER)]].concat();
        let review = Verdict { verdict: ReviewVerdict::Changes, summary: "No.".into(), findings }.signed("x");
        assert_eq!((review.findings.len(), review.findings[0].is_blocker()), (50, true));
        assert_eq!(review.summary, "No. (The first 50 of 71 findings follow.)");
    }
}
