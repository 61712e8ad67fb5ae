//! Writes a set of file changes as one.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Context, Error, Result};

/// One file's content before and after. `None` means that there is no file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Relative to the repository's root. For a symbolic link, this is its target.
    pub path: PathBuf,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

pub(super) fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub(super) fn apply(root: &Path, changes: &[Change]) -> Result<()> {
    let outcome = replace_all(root, changes);
    for change in changes.iter().filter(|change| change.after.is_none() || outcome.is_err()) {
        for folder in change.path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty()) {
            // Succeeds only on a folder that was left empty.
            let _ = fs::remove_dir(root.join(folder));
        }
    }
    outcome
}

fn replace_all(root: &Path, changes: &[Change]) -> Result<()> {
    let cannot_write = |change: &Change| format!("cannot write {}", change.path.display());
    // Both the new and the old content are staged first, so that going on and going back are only renames.
    let mut staged = Vec::new();
    for change in changes {
        let path = root.join(&change.path);
        if read(&path).context(cannot_write(change))? != change.before {
            return Err(Error::new(format!("{} changed in the meantime", change.path.display()))
                .hint("nothing was written; run the command again"));
        }
        let stage = |content: &Option<Vec<u8>>| {
            content.as_ref().map(|bytes| stage_beside(&path, bytes)).transpose().context(cannot_write(change))
        };
        staged.push((change, stage(&change.after)?, stage(&change.before)?));
    }
    let mut done: Vec<(PathBuf, _)> = Vec::new();
    for (change, new, old) in staged {
        let path = root.join(&change.path);
        if let Err(cause) = replace(&path, new) {
            for (path, old) in done {
                replace(&path, old).context(format!("{}, nor restore {}", cannot_write(change), path.display()))?;
            }
            return Err(cause).context(cannot_write(change));
        }
        done.push((path, old));
    }
    Ok(())
}

fn stage_beside(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    // The umask narrows this, as for any new file.
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    if let Ok(existing) = fs::metadata(path) {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}

fn replace(path: &Path, content: Option<NamedTempFile>) -> io::Result<()> {
    match content {
        Some(file) => file.persist(path).map(drop).map_err(|failure| failure.error),
        None => fs::remove_file(path),
    }
}
