//! A copy of the files that the setups made, from which each run gets them back as they were.

use std::fs;
use std::io::Result;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use super::Slot;
use crate::git::{Checkout, is_behind_a_link};

#[derive(PartialEq)]
pub(super) enum Stamp {
    File { mode: u32, size: u64, modified: (i64, i64) },
    Link(PathBuf),
}

/// `None` for a folder, and where there is nothing.
pub(super) fn stamp(path: &Path) -> Option<Stamp> {
    let found = path.symlink_metadata().ok()?;
    match found.is_file() {
        true => {
            Some(Stamp::File { mode: found.mode(), size: found.len(), modified: (found.mtime(), found.mtime_nsec()) })
        }
        false => fs::read_link(path).ok().map(Stamp::Link),
    }
}

pub(super) struct Originals {
    copies: PathBuf,
    work: PathBuf,
}

impl Originals {
    pub fn of(slot: &Slot<'_>) -> Self {
        Self { copies: slot.path("setup-files"), work: slot.dir() }
    }

    pub fn has(&self, path: &str) -> bool {
        stamp(&self.copies.join(path)).is_some()
    }

    /// Takes `path` as it is now, or forgets it if it is no file or link.
    pub fn save(&self, path: &str) -> Result<()> {
        match stamp(&self.work.join(path)) {
            Some(_) => copy(&self.work, &self.copies, path),
            None if self.has(path) => fs::remove_file(self.copies.join(path)),
            None => Ok(()),
        }
    }

    pub fn differs(&self, path: &str) -> bool {
        stamp(&self.copies.join(path)).is_some_and(|original| Some(original) != stamp(&self.work.join(path)))
    }

    pub fn restore(&self, path: &str) -> Result<()> {
        if is_behind_a_link(&self.work, path.as_ref()) { Ok(()) } else { copy(&self.copies, &self.work, path) }
    }
}

/// With its time, by which build tools judge it.
fn copy(from: &Path, to: &Path, path: &str) -> Result<()> {
    let (source, target) = (from.join(path), to.join(path));
    let folders = target.ancestors().skip(1).take_while(|folder| *folder != to);
    let in_the_way = folders.filter(|folder| stamp(folder).is_some()).last();
    Checkout::remove(in_the_way.unwrap_or(&target))?;
    fs::create_dir_all(target.parent().unwrap_or(to))?;
    if let Ok(link) = fs::read_link(&source) {
        return symlink(link, target);
    }
    fs::copy(&source, &target)?;
    fs::File::open(target)?.set_modified(source.metadata()?.modified()?)
}
