//! What `[[setup]]` has done in a slot, so that it runs again only when its inputs change.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::Slot;
use super::agenda::Phase;
use super::slot::{fingerprint, is_kept};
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
    /// What it made, which must stay as long as it is not run again. See `leaves`.
    outputs: BTreeSet<String>,
    /// It wrote into what was there already, as a code generator does in `node_modules`.
    builds_on_others: bool,
}

/// A slot just before one setup runs.
pub(super) struct Before {
    /// The leaves that are not that setup's own.
    others: Vec<String>,
    fingerprint: i64,
}

impl SetupRecord {
    /// The record of `slot`, with every run that no longer stands for `phase` marked as unfinished.
    pub fn load(slot: &Slot<'_>, phase: &Phase) -> Result<Self> {
        let mut record: Self = files::read_cached(&slot.path(FILE)).unwrap_or_default();
        let mut changed = record.runs.len() != phase.setups.len();
        record.runs.resize(phase.setups.len(), SetupRun::default());
        let (dir, mut follows_a_due_one) = (slot.dir(), false);
        for (run, digest) in record.runs.iter_mut().zip(&phase.setups) {
            let is_there = |path: &String| path.ends_with('/') || dir.join(path).symlink_metadata().is_ok();
            let stands = !phase.repeats_setup
                && run.finished.as_ref() == Some(digest)
                && !(run.builds_on_others && follows_a_due_one)
                && dir.is_dir()
                && run.outputs.iter().all(is_there);
            if !stands {
                changed |= run.finished.take().is_some();
                follows_a_due_one = true;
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

    pub fn outputs(&self) -> HashSet<&str> {
        self.runs.iter().filter(|run| run.finished.is_some()).flat_map(|run| &run.outputs).map(String::as_str).collect()
    }

    /// Cleaning a slot removes a folder with all that steps put in it.
    pub fn remake_empty_folders(&self, slot: &Slot<'_>) {
        for folder in self.outputs().into_iter().filter(|path| path.ends_with('/')) {
            let _ = std::fs::create_dir_all(slot.dir().join(folder));
        }
    }

    pub fn begin(&self, slot: &Slot<'_>, phase: &Phase, index: usize) -> Result<Before> {
        let mut others = leaves(slot, phase)?;
        others.retain(|path| !self.runs[index].outputs.contains(path));
        Ok(Before { fingerprint: fingerprint_of(slot, index, &others), others })
    }

    pub fn finish(&mut self, slot: &Slot<'_>, phase: &Phase, index: usize, before: &Before) -> Result<()> {
        let (run, others) = (&mut self.runs[index], before.others.iter().collect::<HashSet<_>>());
        run.outputs = leaves(slot, phase)?.into_iter().filter(|path| !others.contains(path)).collect();
        run.builds_on_others |= fingerprint_of(slot, index, &before.others) != before.fingerprint;
        run.finished = Some(phase.setups[index].clone());
        // After a power cut, the record must not vouch for files that never reached the disk.
        #[cfg(target_os = "linux")]
        let _ = std::fs::File::open(slot.dir()).map(rustix::fs::syncfs);
        self.save(slot)
    }

    fn save(&self, slot: &Slot<'_>) -> Result<()> {
        files::write_json(&slot.path(FILE), self, Durability::Synced)
    }
}

/// The first setup has nothing to build on.
fn fingerprint_of(slot: &Slot<'_>, index: usize, paths: &[String]) -> i64 {
    fingerprint(paths.iter().filter(|path| index > 0 && !path.ends_with('/')).map(|path| slot.dir().join(path)))
}

/// The untracked files, the folders that are kept whole, and the empty folders, which end in a slash.
///
/// Any other folder is not named itself: what a step adds to it must not outlive the run.
fn leaves(slot: &Slot<'_>, phase: &Phase) -> Result<Vec<String>> {
    let (dir, mut found) = (slot.dir(), Vec::new());
    let is_empty = |folder: &Path| folder.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    for root in slot.checkout().untracked()? {
        let mut entries = WalkDir::new(dir.join(root)).follow_root_links(false).into_iter();
        while let Some(entry) = entries.next() {
            let Ok(entry) = entry else { continue };
            let path = entry.path().strip_prefix(&dir).unwrap_or(entry.path()).to_string_lossy();
            if !entry.file_type().is_dir() {
                found.push(path.into_owned());
            } else if entry.file_name() == "__pycache__" {
                entries.skip_current_dir();
            } else if entry.file_name() == ".git" || is_kept(&phase.definition.config, &path) {
                entries.skip_current_dir();
                found.push(path.into_owned());
            } else if is_empty(entry.path()) {
                found.push(format!("{path}/"));
            }
        }
    }
    Ok(found)
}
