//! What `[[setup]]` has done in a slot, so that it runs again only when its inputs change.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::Slot;
use super::agenda::Phase;
use super::originals::{Originals, Stamp, stamp};
use super::slot::{fingerprint, is_kept};
use crate::error::{Context, Result};
use crate::git::is_behind_a_link;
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
    /// It changed a file of another setup's, which only that one can make anew.
    rewrites_others: bool,
    /// The digest of the `copy` files, if it changed one.
    copies: Option<String>,
}

/// A slot just before one setup runs.
pub(super) struct Before {
    /// The leaves that are not that setup's own.
    others: HashMap<String, Option<Stamp>>,
    fingerprint: i64,
}

impl SetupRecord {
    /// The record of `slot`, with every run that no longer stands for `phase` marked as unfinished.
    pub fn load(slot: &Slot<'_>, phase: &Phase) -> Result<Self> {
        let mut record: Self = files::read_cached(&slot.path(FILE)).unwrap_or_default();
        let (dir, originals) = (slot.dir(), Originals::of(slot));
        let stands = |index: usize, run: &SetupRun| {
            let is_there =
                |path: &String| path.ends_with('/') || dir.join(path).symlink_metadata().is_ok() || originals.has(path);
            run.finished.is_some()
                && run.finished.as_ref() == phase.setups.get(index)
                && run.copies.as_ref().is_none_or(|copies| *copies == phase.copies)
                && run.outputs.iter().all(is_there)
        };
        let mut changed = record.runs.len() != phase.setups.len();
        let standing: Vec<_> = record.runs.iter().enumerate().map(|(index, run)| stands(index, run)).collect();
        let starts_over = phase.repeats_setup
            || !dir.is_dir()
            || record.runs.iter().zip(&standing).any(|(run, stands)| run.rewrites_others && !stands);
        let mut follows_a_due_one = false;
        for (run, stands) in record.runs.iter_mut().zip(standing) {
            if starts_over || !stands || (run.builds_on_others && follows_a_due_one) {
                changed |= run.finished.take().is_some();
                follows_a_due_one = true;
            }
        }
        record.runs.resize(phase.setups.len(), SetupRun::default());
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
    pub fn restore(&self, slot: &Slot<'_>, phase: &Phase, is_untracked: &dyn Fn(&str) -> bool) -> Result<()> {
        let (dir, originals) = (slot.dir(), Originals::of(slot));
        for path in self.outputs() {
            // The candidate may track a file there, or where one of its folders would go.
            let is_free = || {
                let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
                is_untracked(path) && folders.all(|folder| dir.join(folder).is_dir() || is_untracked(folder))
            };
            if path.ends_with('/') && !is_behind_a_link(&dir, path.as_ref()) {
                let _ = fs::create_dir_all(dir.join(path));
            } else if originals.differs(path) && !is_kept(&phase.definition.config, path) && is_free() {
                originals.restore(path).context(format_args!("could not restore {}", dir.join(path).display()))?;
            }
        }
        Ok(())
    }

    pub fn begin(&self, slot: &Slot<'_>, phase: &Phase, index: usize) -> Result<Before> {
        let others = leaves(slot, phase)?.into_iter().filter(|path| !self.runs[index].outputs.contains(path));
        let others = others.map(|path| (path.clone(), stamp(&slot.dir().join(path)))).collect();
        Ok(Before { fingerprint: fingerprint_of(slot, index, &others), others })
    }

    pub fn finish(&mut self, slot: &Slot<'_>, phase: &Phase, index: usize, before: &Before) -> Result<()> {
        let (dir, originals, of_others) = (slot.dir(), Originals::of(slot), self.outputs());
        let changed = before.others.iter().filter(|(path, was)| **was != stamp(&dir.join(path)));
        let (rewritten, copies): (Vec<_>, Vec<_>) =
            changed.map(|(path, _)| path.clone()).partition(|path| of_others.contains(path.as_str()));
        let made = leaves(slot, phase)?.into_iter().filter(|path| !before.others.contains_key(path));
        let run = &mut self.runs[index];
        let earlier = std::mem::replace(&mut run.outputs, made.chain(copies.iter().cloned()).collect());
        run.builds_on_others |= fingerprint_of(slot, index, &before.others) != before.fingerprint;
        run.rewrites_others = !rewritten.is_empty();
        run.copies = (run.copies.is_some() || !copies.is_empty()).then(|| phase.copies.clone());
        run.finished = Some(phase.setups[index].clone());
        let mut saved = run
            .outputs
            .iter()
            .chain(&rewritten)
            .chain(earlier.difference(&run.outputs).filter(|path| stamp(&dir.join(path)).is_none()));
        saved.try_for_each(|path| originals.save(path)).context("could not keep a copy of what the setup made")?;
        // After a power cut, the record must not vouch for files that never reached the disk.
        #[cfg(target_os = "linux")]
        let _ = fs::File::open(slot.dir()).map(rustix::fs::syncfs);
        self.save(slot)
    }

    fn save(&self, slot: &Slot<'_>) -> Result<()> {
        files::write_json(&slot.path(FILE), self, Durability::Synced)
    }
}

/// The first setup has nothing to build on.
fn fingerprint_of(slot: &Slot<'_>, index: usize, paths: &HashMap<String, Option<Stamp>>) -> i64 {
    fingerprint(paths.keys().filter(|path| index > 0 && !path.ends_with('/')).map(|path| slot.dir().join(path)))
}

/// The untracked files, the folders that are kept whole, and the empty folders, which end in a slash.
///
/// Any other folder is not named itself: what a step adds to it must not outlive the run.
fn leaves(slot: &Slot<'_>, phase: &Phase) -> Result<Vec<String>> {
    let (dir, mut found) = (slot.dir(), Vec::new());
    let is_empty = |folder: &Path| folder.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    for root in slot.checkout().untracked_with_submodules()? {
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
