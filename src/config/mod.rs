//! The settings in `esclusa.toml`. Pure: text in, settings or a located error out.

mod forge;
mod globs;
mod parse;
mod review;
mod span;
mod validate;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use forge::*;
pub use globs::Globs;
pub use review::*;
pub use span::Span;

pub const FILE: &str = "esclusa.toml";
pub const MAX_BYTES: usize = 256 * 1024;
pub const MAX_SLOTS: usize = 64;
pub const MAX_STEPS: usize = 256;

/// The settings of esclusa for one repository.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The branch that a person promotes to. Default: the repository's default branch.
    pub main: Option<String>,
    /// The branch that proposals land on. Default: `stage`.
    pub stage: Option<String>,
    /// How a proposal lands.
    #[serde(default)]
    pub merge: MergeStyle,
    /// Who may approve a proposal for `stage`.
    #[serde(default)]
    pub approval: ApprovalPolicy,
    /// Candidates gated at once. Default: 1, or the cores (at most 4) if a step is parallel.
    #[schemars(range(min = 1, max = 64))]
    pub slots: Option<usize>,
    /// The git remote that holds the shared `stage`. Absent: nothing is fetched or pushed.
    pub remote: Option<String>,
    /// A command that gets an event as JSON on stdin when a person is needed or something lands or bounces.
    pub notify: Option<String>,
    #[serde(default)]
    pub gate: GateSettings,
    #[serde(default)]
    pub setup: Vec<Setup>,
    #[serde(rename = "step")]
    pub steps: Vec<Step>,
    pub review: Option<ReviewSettings>,
    pub forge: Option<ForgeSettings>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MergeStyle {
    /// A merge commit that keeps the branch's commits.
    #[default]
    Merge,
    /// One commit with the branch's whole change.
    Squash,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ApprovalPolicy {
    /// Only a person approves; a review advises.
    #[default]
    Human,
    /// A passing fresh review approves an unflagged proposal.
    Review,
}

/// What all steps share.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct GateSettings {
    /// Paths that belong to the gate, besides this file and each script that a step runs.
    pub files: Globs,
    /// Untracked files of the primary checkout that slots and new worktrees need.
    pub copy: Vec<String>,
    /// Ignored paths kept between runs, besides the usual dependency and build folders.
    pub keep: Globs,
    /// Variables for every step. `${NAME}` stands for a variable that steps already get.
    pub env: BTreeMap<String, String>,
    /// Variables that steps take from the caller. Their values are never stored.
    pub pass_env: Vec<String>,
}

/// A command that prepares a slot, such as installing dependencies.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Setup {
    /// Runs in bash, with `-e` and `pipefail`.
    pub run: String,
    /// It runs again in a slot when these paths change.
    #[serde(default)]
    pub paths: Globs,
    /// How long it may run. Default: 30m.
    #[serde(default = "Span::default_timeout")]
    pub timeout: Span,
}

/// One check of the gate.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub name: String,
    /// Runs in bash, with `-e` and `pipefail`.
    pub run: Option<String>,
    /// In place of `run`: checks that must succeed on the forge's CI.
    #[serde(default)]
    pub ci: Vec<String>,
    /// The step depends on these paths alone, and is not run again while they are unchanged.
    #[serde(default)]
    pub paths: Globs,
    /// The step shares no port, database or file with any other running step.
    #[serde(default)]
    pub parallel: bool,
    /// Steps that run before this one, in the same slot, whenever it runs.
    #[serde(default)]
    pub needs: Vec<String>,
    /// Left out by `check --quick`.
    #[serde(default)]
    pub slow: bool,
    #[serde(default)]
    pub when: When,
    /// How long it may run. Default: 30m.
    #[serde(default = "Span::default_timeout")]
    pub timeout: Span,
    /// Further tries after a failure. A pass on retry is recorded as flaky.
    #[serde(default)]
    #[schemars(range(max = 10))]
    pub retries: u32,
    /// How long a pass may be reused. Default: 24h; "0s" is never.
    #[serde(default = "Span::default_max_age")]
    pub max_age: Span,
    /// The JUnit report that the step writes, for the names of failing tests.
    pub junit: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum When {
    /// Before every landing.
    #[default]
    Always,
    /// Only before `main` moves.
    Promote,
}

impl Config {
    /// The reviewer's and `notify`.
    pub fn other_commands(&self) -> impl Iterator<Item = &str> {
        self.review.iter().filter_map(|review| review.run.as_deref()).chain(self.notify.as_deref())
    }

    pub fn step(&self, name: &str) -> Option<&Step> {
        self.steps.iter().find(|step| step.name == name)
    }

    pub fn slots(&self, cores: usize) -> usize {
        let overlaps = self.steps.iter().any(Step::overlaps);
        self.slots.unwrap_or(if overlaps { cores.clamp(1, 4) } else { 1 })
    }

    /// Every shell command that the gate runs.
    pub fn commands(&self) -> impl Iterator<Item = &str> {
        let setup = self.setup.iter().map(|setup| setup.run.as_str());
        setup.chain(self.steps.iter().filter_map(|step| step.run.as_deref()))
    }
}

impl Step {
    /// Whether it may run without the turn.
    pub fn overlaps(&self) -> bool {
        self.parallel || !self.ci.is_empty()
    }
}
