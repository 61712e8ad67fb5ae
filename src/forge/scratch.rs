//! Refs that exist on the remote only for a while. Each is noted first, so that a crash leaves none behind.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Remote;
use crate::error::Result;
use crate::failpoint::failpoint;
use crate::process::Cancel;
use crate::queue::Oid;
use crate::store::Store;
use crate::store::files::{self, Durability};

/// In the state directory.
const NOTES: &str = "scratch";

#[derive(Serialize, Deserialize)]
struct Note {
    remote: String,
    name: String,
}

/// Dropping it removes the ref.
pub struct Scratch {
    remote: Remote,
    note: PathBuf,
    pub name: String,
    pub commit: Oid,
}

impl Scratch {
    /// `name` must be new.
    pub fn push(store: &Store, remote: &Remote, name: String, commit: Oid, cancel: &Cancel) -> Result<Self> {
        let note = store.path(NOTES).join(format!("{:016x}", fastrand::u64(..)));
        files::write_json(&note, &Note { remote: remote.name().to_owned(), name: name.clone() }, Durability::Synced)?;
        let scratch = Self { remote: remote.clone(), note, name, commit };
        remote.swap(&scratch.name, None, &scratch.commit, cancel)?;
        failpoint!("remote-scratch-pushed");
        Ok(scratch)
    }

    /// Removes those that a crash or a lost connection left. No `Scratch` may be alive.
    /// Unless this `is_final`, they stay noted: a push that the crash cut off may still arrive.
    pub fn sweep(store: &Store, is_final: bool, open: impl Fn(&str) -> Result<Remote>) {
        let paths = fs::read_dir(store.path(NOTES)).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut notes: Vec<(Note, _)> = paths.filter_map(|path| Some((files::read_cached(&path)?, path))).collect();
        notes.sort_by(|one, other| one.0.remote.cmp(&other.0.remote));
        for notes in notes.chunk_by(|one, other| one.0.remote == other.0.remote) {
            let names: Vec<_> = notes.iter().map(|(note, _)| note.name.clone()).collect();
            if open(&notes[0].0.remote).and_then(|remote| remote.delete(&names)).is_ok() && is_final {
                notes.iter().for_each(|(_, path)| drop(fs::remove_file(path)));
            }
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.remote.delete(std::slice::from_ref(&self.name)).is_ok() {
            let _ = fs::remove_file(&self.note);
        }
    }
}
