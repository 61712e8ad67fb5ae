//! What past runs say about each step: how long it takes and how often it fails.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::Store;
use super::files::{self, Durability};

const FILE: &str = "timings.json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Timings {
    pub steps: BTreeMap<String, StepHistory>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StepHistory {
    pub runs: u64,
    pub failures: u64,
    /// Times that it both passed and failed on one input.
    pub flaky: u64,
    pub total_millis: u64,
    /// A moving average of its passing runs.
    pub usual_millis: Option<u64>,
    /// The digest of the gate under which `leaves_files` was observed.
    pub observed_under: String,
    /// It wrote files that a later step might use.
    pub leaves_files: bool,
}

impl StepHistory {
    /// Failures found per unit of time spent. Running steps by this, highest first, finds a red soonest.
    pub fn yield_of_failures(&self) -> f64 {
        self.failures as f64 / (self.total_millis + self.runs).max(1) as f64
    }
}

impl Store {
    pub fn timings(&self) -> Timings {
        files::read_cached(&self.path(FILE)).unwrap_or_default()
    }

    pub fn update_timings(&self, change: impl FnOnce(&mut Timings)) {
        static ONE_WRITER: Mutex<()> = Mutex::new(());
        let _held = ONE_WRITER.lock();
        let mut timings = self.timings();
        change(&mut timings);
        let _ = files::write_json(&self.path(FILE), &timings, Durability::Cached);
    }
}
