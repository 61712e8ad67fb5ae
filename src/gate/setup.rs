//! What `[[setup]]` has done in a slot, so that it runs again only when its inputs change.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::Slot;
use super::agenda::Phase;
use super::slot::{fingerprint, is_kept};
use crate::error::{Context, Result};
use crate::git::{Checkout, is_behind_a_link};
use crate::store::files::{self, Durability};

const FILE: &str = "setup.json";
/// A copy of the files that the setups made, as they left them.
const ORIGINALS: &str = "setup-files";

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
        let (dir, originals, mut follows_a_due_one) = (slot.dir(), slot.path(ORIGINALS), false);
        for (run, digest) in record.runs.iter_mut().zip(&phase.setups) {
            let is_there = |path: &String| {
                path.ends_with('/') || dir.join(path).symlink_metadata().is_ok() || originals.join(path).is_file()
            };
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
        let _ = fs::remove_file(slot.path(FILE));
    }

    pub fn due(&self) -> Vec<usize> {
        (0..self.runs.len()).filter(|index| self.runs[*index].finished.is_none()).collect()
    }

    pub fn outputs(&self) -> HashSet<&str> {
        self.runs.iter().filter(|run| run.finished.is_some()).flat_map(|run| &run.outputs).map(String::as_str).collect()
    }

    /// Puts back what steps have changed or removed. A compiler's record of its output, say, must not outlive that.
    pub fn restore(&self, slot: &Slot<'_>, is_untracked: &dyn Fn(&str) -> bool) -> Result<()> {
        let (dir, originals) = (slot.dir(), slot.path(ORIGINALS));
        for path in self.outputs() {
            let (original, file) = (originals.join(path), dir.join(path));
            let is_due = if path.ends_with('/') {
                !file.exists()
            } else {
                stamp(&original).is_some_and(|was| Some(was) != stamp(&file))
            };
            // The candidate may track a file there, or where one of its folders would go.
            let is_free = || {
                Path::new(path)
                    .ancestors()
                    .all(|part| !dir.join(part).is_file() || is_untracked(&part.to_string_lossy()))
            };
            if is_due && is_untracked(path) && is_free() && !is_behind_a_link(&dir, path.as_ref()) {
                let restored =
                    if path.ends_with('/') { fs::create_dir_all(&file) } else { copy_with_time(&original, &file) };
                restored.context(format_args!("could not restore {}", file.display()))?;
            }
        }
        Ok(())
    }

    /// Of all finished runs, since one may have changed another's files.
    fn save_originals(&self, slot: &Slot<'_>) -> std::io::Result<()> {
        let (dir, originals, outputs) = (slot.dir(), slot.path(ORIGINALS), self.outputs());
        for entry in WalkDir::new(&originals).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
            let path = entry.path().strip_prefix(&originals).unwrap_or(entry.path());
            if !outputs.contains(&*path.to_string_lossy()) || stamp(entry.path()) != stamp(&dir.join(path)) {
                fs::remove_file(entry.path())?;
            }
        }
        let mut missing =
            outputs.iter().filter(|path| stamp(&dir.join(path)).is_some() && stamp(&originals.join(path)).is_none());
        missing.try_for_each(|path| copy_with_time(&dir.join(path), &originals.join(path)))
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
        self.save_originals(slot).context("could not keep a copy of what the setup made")?;
        // After a power cut, the record must not vouch for files that never reached the disk.
        #[cfg(target_os = "linux")]
        let _ = fs::File::open(slot.dir()).map(rustix::fs::syncfs);
        self.save(slot)
    }

    fn save(&self, slot: &Slot<'_>) -> Result<()> {
        files::write_json(&slot.path(FILE), self, Durability::Synced)
    }
}

/// `None` for anything but a file.
fn stamp(file: &Path) -> Option<(u64, SystemTime)> {
    let metadata = file.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
    Some((metadata.len(), metadata.modified().ok()?))
}

fn copy_with_time(from: &Path, to: &Path) -> std::io::Result<()> {
    // A file may stand where one of its folders must go.
    let in_the_way = to.ancestors().skip(1).find(|folder| folder.exists()).filter(|folder| !folder.is_dir());
    Checkout::remove(in_the_way.unwrap_or(to))?;
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    fs::copy(from, to)?;
    fs::File::open(to)?.set_modified(from.metadata()?.modified()?)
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
