//! Replacing files atomically, and reading versioned ones.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::FORMAT;
use crate::error::{Error, Result};
use crate::failpoint::failpoint;

/// Names of files that are not yet in place start with this.
pub const TEMPORARY: &str = ".new-";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// On the disk when the call returns.
    Synced,
    /// For what can be made again. A power cut may leave the file empty.
    Cached,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Versioned<T> {
    pub format: u32,
    #[serde(flatten)]
    pub content: T,
}

pub fn replace(path: &Path, bytes: &[u8], durability: Durability) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().expect("state files are in a folder");
        make_folder(folder, durability)?;
        let mut file = tempfile::Builder::new()
            .prefix(TEMPORARY)
            .permissions(PermissionsExt::from_mode(0o666))
            .tempfile_in(folder)?;
        file.as_file_mut().write_all(bytes)?;
        if durability == Durability::Cached {
            return file.persist(path).map(drop).map_err(|error| error.error);
        }
        file.as_file().sync_all()?;
        failpoint!("file-written");
        file.persist(path).map_err(|error| error.error)?;
        File::open(folder)?.sync_all()
    };
    write().map_err(|cause| unwritable(path, &cause))
}

pub fn make_folder(folder: &Path, durability: Durability) -> io::Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
    make_folder(parent, durability)?;
    fs::create_dir_all(folder)?;
    if durability == Durability::Synced { File::open(parent)?.sync_all() } else { Ok(()) }
}

pub fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::new(format!("could not write {}: {cause}", path.display())).hint(match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            "nothing is lost; free some space, then run the command again"
        }
        _ => "nothing is lost; make that folder writable (a sandbox must be granted it), then run the command again",
    })
}

pub fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(format!("the state file {} is damaged: {cause}", path.display())).hint(
        "it was left as it is. Repair it, or move it away and run `esclusa init`; \
         `git for-each-ref refs/esclusa/pins` lists the proposed commits",
    )
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::new(format!("could not read {}: {cause}", path.display()))),
    }
}

pub(super) fn parse<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Format {
        format: u32,
    }
    match serde_json::from_slice::<Format>(bytes).map_err(|cause| damaged(path, cause))?.format {
        FORMAT => serde_json::from_slice(bytes).map_err(|cause| damaged(path, cause)),
        other => Err(unknown_format(path, other)),
    }
}

pub(super) fn unknown_format(path: &Path, format: u32) -> Error {
    Error::new(format!("{} has state format {format}, and this esclusa knows only format {FORMAT}", path.display()))
        .hint("a newer esclusa wrote it; upgrade this one. Nothing was changed")
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    read(path)?.map(|bytes| parse(path, &bytes)).transpose()
}

/// For a file that can be made again: damage is the same as absence.
pub fn read_cached<T: DeserializeOwned>(path: &Path) -> Option<T> {
    read_json(path).ok().flatten()
}

pub fn write_json(path: &Path, content: &impl Serialize, durability: Durability) -> Result<()> {
    let encoded = serde_json::to_vec(&Versioned { format: FORMAT, content });
    let mut bytes = encoded.map_err(|cause| unwritable(path, &cause.into()))?;
    bytes.push(b'\n');
    replace(path, &bytes, durability)
}

/// The bytes in a file, or in all files under a folder.
pub fn size_of(path: &Path) -> u64 {
    let files = walkdir::WalkDir::new(path).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.len()).sum()
}
