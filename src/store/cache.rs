//! A repository's folder in the user's cache: slots and passes. All of it can be deleted at any time.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Machine;
use super::files::{self, Durability};
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct Cache {
    dir: PathBuf,
    repository: PathBuf,
}

/// The last result of a step on one input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pass {
    /// A failure is remembered only to recognise a flaky step.
    pub passed: bool,
    pub at: Timestamp,
    pub millis: u64,
    pub log: Option<String>,
}

impl Cache {
    /// Named after the repository's place, so that a copy or a moved repository never shares a slot.
    pub fn new(machine: &Machine, git_common_dir: &Path) -> Self {
        let named =
            git_common_dir.iter().rev().find(|part| !part.as_encoded_bytes().starts_with(b".")).unwrap_or_default();
        let name: String =
            named.to_string_lossy().chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(24).collect();
        let digest = blake3::hash(git_common_dir.as_os_str().as_encoded_bytes()).to_hex();
        Self {
            dir: machine.cache_root().join(format!("{name}-{}", &digest[..12])),
            repository: git_common_dir.to_owned(),
        }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.join(name)
    }

    /// Makes the folder, and fails unless this process can write in it.
    pub fn claim(&self) -> Result<()> {
        use std::os::unix::fs::DirBuilderExt;
        let owner = self.path("repository");
        let claim = || {
            // Private, since slots get copies of files such as `.env`.
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
            let file = fs::File::options().create(true).append(true).open(&owner)?;
            if file.metadata()?.len() == 0 {
                fs::write(&owner, self.repository.as_os_str().as_encoded_bytes())?;
            }
            Ok(())
        };
        claim().map_err(|cause| files::unwritable(&owner, &cause))
    }

    pub fn pass(&self, key: &str) -> Option<Pass> {
        files::read_cached(&self.path("passes").join(key))
    }

    pub fn remember(&self, key: &str, pass: &Pass) {
        let path = self.path("passes").join(key);
        // Losing a pass only costs a run, but an older pass must not outlive a failure.
        if files::write_json(&path, pass, Durability::Cached).is_err() {
            let _ = fs::remove_file(path);
        }
    }
}
