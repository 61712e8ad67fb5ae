//! What `[[setup]]` has done in a slot, so that it runs again only when its inputs change.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Slot;
use super::agenda::Phase;
use crate::error::Result;
use crate::store::files::{self, Durability};

const FILE: &str = "setup.json";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct SetupRecord {
    /// One for each `[[setup]]`, in order.
    runs: Vec<SetupRun>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct SetupRun {
    /// The digest of its inputs, if it finished.
    finished: Option<String>,
    /// The untracked paths that it made, which must stay as long as it is not run again.
    outputs: Vec<String>,
}

impl SetupRecord {
    /// The record of `slot`, with every run that no longer stands for `phase` marked as unfinished.
    pub fn load(slot: &Slot<'_>, phase: &Phase) -> Result<Self> {
        let mut record: Self = files::read_cached(&slot.path(FILE)).unwrap_or_default();
        let mut changed = record.runs.len() != phase.setups.len();
        record.runs.resize(phase.setups.len(), SetupRun::default());
        for (run, digest) in record.runs.iter_mut().zip(&phase.setups) {
            let intact =
                slot.dir().is_dir() && run.outputs.iter().all(|path| slot.dir().join(path).symlink_metadata().is_ok());
            if phase.repeats_setup || !intact || run.finished.as_ref() != Some(digest) {
                changed |= run.finished.take().is_some();
            }
        }
        if changed {
            record.save(slot)?;
        }
        Ok(record)
    }

    pub fn forget(slot: &Slot<'_>) {
        let _ = std::fs::remove_file(slot.path(FILE));
    }

    pub fn due(&self) -> Vec<usize> {
        (0..self.runs.len()).filter(|index| self.runs[*index].finished.is_none()).collect()
    }

    pub fn outputs(&self) -> HashSet<String> {
        self.runs.iter().filter(|run| run.finished.is_some()).flat_map(|run| run.outputs.clone()).collect()
    }

    /// `before` lists the untracked paths from before it ran.
    pub fn finish(&mut self, slot: &Slot<'_>, index: usize, digest: &str, before: &[PathBuf]) -> Result<()> {
        let run = &mut self.runs[index];
        let is_output = |path: &PathBuf| {
            !path.ends_with("__pycache__")
                && (!before.contains(path) || run.outputs.iter().any(|output| path.as_os_str() == output.as_str()))
        };
        run.outputs = slot
            .checkout()
            .untracked()?
            .into_iter()
            .filter(is_output)
            .map(|path| path.to_string_lossy().into_owned())
            .collect();
        run.finished = Some(digest.to_owned());
        // After a power cut, the record must not vouch for files that never reached the disk.
        #[cfg(target_os = "linux")]
        let _ = std::fs::File::open(slot.dir()).map(rustix::fs::syncfs);
        self.save(slot)
    }

    fn save(&self, slot: &Slot<'_>) -> Result<()> {
        files::write_json(&slot.path(FILE), self, Durability::Synced)
    }
}
