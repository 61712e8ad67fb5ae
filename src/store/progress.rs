//! What the conductor is doing right now, for whoever watches.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Store;
use super::files::{self, Durability};
use crate::queue::{Id, Purpose, StepRun};

pub(super) const FILE: &str = "progress.json";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub runs: Vec<RunProgress>,
    pub reviewing: Vec<Id>,
    /// The proposals whose turn has begun.
    pub turn: Vec<Id>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunProgress {
    pub purpose: Purpose,
    pub ids: Vec<Id>,
    /// The requests that wait for it.
    pub tokens: Vec<String>,
    pub slot: usize,
    pub steps: Vec<StepRun>,
    /// When `steps` last changed. A running step's `millis` counts up to then.
    #[schemars(with = "String")]
    pub at: Timestamp,
}

impl RunProgress {
    /// How long one of its steps has run by now.
    pub fn elapsed(&self, step: &StepRun, now: Timestamp) -> std::time::Duration {
        let since =
            if step.status == crate::queue::StepStatus::Running { now.duration_since(self.at).as_millis() } else { 0 };
        std::time::Duration::from_millis(step.millis + u64::try_from(since).unwrap_or(0))
    }
}

impl Store {
    pub fn progress(&self) -> Progress {
        self.has_conductor().then(|| files::read_cached(&self.path(FILE))).flatten().unwrap_or_default()
    }

    pub fn publish(&self, progress: &Progress) {
        let _ = files::write_json(&self.path(FILE), progress, Durability::Cached);
    }
}
