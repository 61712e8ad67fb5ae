//! What a merge or a run of the gate found.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// The name under which `[[setup]]` commands fail.
pub const SETUP: &str = "setup";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FailureKind {
    Red,
    Conflict,
    /// The gate changed tracked files.
    Modified,
    Review,
    /// Merging it would change nothing.
    Empty,
    /// git or the machine failed. This says nothing about the proposal.
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub kind: FailureKind,
    pub step: Option<String>,
    pub files: Vec<String>,
    /// One phrase, such as "exited with 1".
    pub detail: String,
    /// The part of the log that matters.
    #[serde(default, skip_serializing_if = "is_default")]
    pub excerpt: String,
    /// Failing tests, from the step's JUnit report.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tests: Box<[String]>,
    /// The proposal passed its own gate, and failed only the one that it replaces.
    #[serde(default, skip_serializing_if = "is_default")]
    pub old_gate: bool,
}

impl Failure {
    pub fn new(kind: FailureKind, detail: impl Into<String>) -> Self {
        let (files, tests) = Default::default();
        Self { kind, step: None, files, detail: detail.into(), excerpt: String::new(), tests, old_gate: false }
    }

    /// Records the files, up to a number that keeps state files small.
    #[must_use]
    pub fn in_files(self, mut files: Vec<String>) -> Self {
        files.truncate(200);
        Self { files, ..self }
    }

    /// The step that must pass without the proposal before the proposal is blamed.
    pub fn step_to_confirm(&self) -> Option<&str> {
        self.step.as_deref().filter(|_| matches!(self.kind, FailureKind::Red | FailureKind::Modified))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StepStatus {
    Waiting,
    Running,
    Passed,
    /// An earlier pass on the same input stands.
    Reused,
    /// It both failed and passed on the same input.
    Flaky,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepRun {
    pub name: String,
    pub status: StepStatus,
    /// How long it took; for a reused pass, how long it took then.
    pub millis: u64,
    /// Its log, relative to the state directory.
    #[serde(default, skip_serializing_if = "is_default")]
    pub log: Option<String>,
    /// It ran as part of the gate that the proposal replaces.
    #[serde(default, skip_serializing_if = "is_default")]
    pub old_gate: bool,
}

impl StepRun {
    pub fn waiting(name: &str, old_gate: bool) -> Self {
        Self { name: name.to_owned(), status: StepStatus::Waiting, millis: 0, log: None, old_gate }
    }
}

/// The result of one run of the gate. No failure means green.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    pub steps: Vec<StepRun>,
    pub failure: Option<Failure>,
}

impl Outcome {
    pub fn is_green(&self) -> bool {
        self.failure.is_none()
    }

    /// Whether `step` really ran, and passed, in a run that may be believed.
    pub fn freshly_passed(&self, step: &str) -> bool {
        let believed = self.failure.as_ref().is_none_or(|failure| failure.kind == FailureKind::Red);
        let mut runs = self.steps.iter().filter(|run| run.name == step).peekable();
        believed && runs.peek().is_some() && runs.all(|run| run.status == StepStatus::Passed)
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self { steps: Vec::new(), failure: Some(failure) }
    }
}

impl From<crate::error::Error> for Failure {
    fn from(error: crate::error::Error) -> Self {
        Self::new(FailureKind::Error, error.in_full())
    }
}
