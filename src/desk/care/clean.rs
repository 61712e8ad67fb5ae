//! Removing what is no longer needed. Whatever is in doubt stays.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::desk::Desk;
use crate::error::{Context, Error, Exit, Result};
use crate::failpoint::failpoint;
use crate::git::{Checkout, PINS};
use crate::queue::{Oid, Queue, State};
use crate::store::files::{self, size_of};
use crate::store::{Cache, Key, lock_file};

#[derive(Clone, Copy, Default)]
pub struct Clean {
    pub dry_run: bool,
    /// Also the slots that the settings still call for, with their build caches.
    pub all_slots: bool,
}

#[derive(Default, Serialize)]
pub struct Cleaned {
    pub dry_run: bool,
    pub removed: Vec<Removed>,
    /// The worktrees of `start` that stay, and whatever could not be removed.
    pub kept: Vec<Kept>,
}

#[derive(Serialize)]
pub struct Removed {
    pub kind: Litter,
    pub name: String,
    pub bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Litter {
    Worktree,
    Branch,
    Slot,
    /// That of a repository that is gone.
    Cache,
    /// Or an old pass.
    Log,
    Pin,
}

#[derive(Serialize)]
pub struct Kept {
    pub name: String,
    pub why: String,
}

impl Cleaned {
    /// Calls `remove` unless this is a dry run. Returns whether the thing is, or would be, gone.
    pub(super) fn remove(
        &mut self,
        kind: Litter,
        name: String,
        bytes: u64,
        remove: impl FnOnce() -> Result<()>,
    ) -> bool {
        let result = if self.dry_run { Ok(()) } else { remove() };
        match &result {
            Ok(()) => self.removed.push(Removed { kind, name, bytes }),
            Err(error) => self.kept.push(Kept { name, why: error.message.clone() }),
        }
        result.is_ok()
    }

    fn remove_path(&mut self, kind: Litter, path: &Path) -> bool {
        self.remove(kind, path.display().to_string(), size_of(path), || {
            Checkout::remove(path).context("it would not go")
        })
    }
}

pub(super) fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

impl Desk {
    pub fn clean(&self, options: Clean) -> Result<Cleaned> {
        if self.site.is_sandboxed() {
            // It may see neither other repositories nor the processes that use a worktree.
            return Err(Error::new("cleaning cannot be done safely from inside a sandbox")
                .hint("leave it to a person")
                .exit(Exit::NeedsPerson));
        }
        let mut cleaned = Cleaned { dry_run: options.dry_run, ..Cleaned::default() };
        self.clean_slots(&self.site.store.read()?, options.all_slots, &mut cleaned)?;
        self.clean_worktrees(&self.tend()?, &mut cleaned)?;
        self.clean_pins(&mut cleaned)?;
        self.clean_caches(&mut cleaned)?;
        for path in self.site.outdated()? {
            cleaned.remove_path(Litter::Log, &path);
        }
        Ok(cleaned)
    }

    /// How many slots the settings call for.
    pub(super) fn slot_count(&self, queue: &Queue) -> Result<usize> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(self.site.definition(&queue.tip().tree)?.config.slots(cores))
    }

    fn clean_slots(&self, queue: &Queue, all: bool, cleaned: &mut Cleaned) -> Result<()> {
        let (site, needed) = (&self.site, self.slot_count(queue)?);
        for slot in entries(&site.cache.path("slots")) {
            let name = slot.file_name().unwrap_or_default().to_string_lossy();
            if !all && !name.parse().is_ok_and(|number: usize| number >= needed) {
                continue;
            }
            // A conductor may count on the slot's ref to hold a candidate that it has gated.
            let lock = lock_file(&site.store.path(format!("locks/slot-{name}")))?;
            if site.store.has_conductor() || lock.try_lock().is_err() {
                cleaned.kept.push(Kept { name: slot.display().to_string(), why: "the gate is at work".into() });
            } else if cleaned.remove_path(Litter::Slot, &slot) && !cleaned.dry_run {
                failpoint!("slot-removed");
                site.repo.delete_own_refs([format!("refs/esclusa/slots/{name}")])?;
            }
        }
        Ok(())
    }

    /// A commit that can be proposed again keeps its pin until it is on `stage`: `propose` may be counting on it.
    fn clean_pins(&self, cleaned: &mut Cleaned) -> Result<()> {
        let (repo, store) = (&self.site.repo, &self.site.store);
        let queue = store.read()?;
        let pins = repo.git().args(["for-each-ref", "--format=%(objectname)", PINS]).oids()?;
        let lacking = |holders: &[&str]| -> Result<HashSet<Oid>> {
            let listed: String = pins.iter().map(|pin| format!("{pin}\n")).collect();
            let git = repo.git().args(["rev-list", "--stdin", "--not"]).args(holders).arg("--");
            Ok(git.input(listed).oids()?.into_iter().collect())
        };
        let off_stage = lacking(&[queue.tip().ancestry.as_str()])?;
        let off_branches = lacking(&["--branches", "--tags"])?;
        let mut spare = Vec::new();
        for pin in &pins {
            let is_spare = store.latest(&queue, Key::Commit(pin))?.is_some_and(|proposal| match proposal.state() {
                State::Rejected => !off_stage.contains(pin) || !off_branches.contains(pin),
                _ => proposal.is_finished() && !off_stage.contains(pin),
            });
            spare.extend(is_spare.then(|| format!("{PINS}{pin}")));
        }
        if !cleaned.dry_run {
            repo.delete_own_refs(spare.clone())?;
        }
        cleaned.removed.extend(spare.into_iter().map(|name| Removed { kind: Litter::Pin, name, bytes: 0 }));
        Ok(())
    }

    fn clean_caches(&self, cleaned: &mut Cleaned) -> Result<()> {
        let machine = self.site.store.machine()?;
        for folder in entries(&machine.cache_root()) {
            let Ok(Some(owner)) = files::read(&folder.join("repository")) else { continue };
            let owner = PathBuf::from(OsString::from_vec(owner));
            if Cache::new(&machine, &owner).dir() == folder && owner.try_exists().is_ok_and(|exists| !exists) {
                cleaned.remove_path(Litter::Cache, &folder);
            }
        }
        Ok(())
    }
}
