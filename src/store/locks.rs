//! File locks. A lock file is never replaced or removed, and a holder is alive exactly as long as it holds the lock.

use std::fs::{self, File, TryLockError};
use std::path::Path;

use super::files::{self, Durability};
use super::{FORMAT, Store};
use crate::error::{Context, Result};

/// The one short lock. It covers every change to the queue, and the election and the leaving of the conductor.
pub struct QueueLock {
    _file: File,
}

/// Opens a lock file, creating it if need be. Locking needs no write access.
pub fn lock_file(path: &Path) -> Result<File> {
    let create = || {
        files::make_folder(path.parent().expect("lock files are in a folder"), Durability::Cached)?;
        File::options().create(true).append(true).open(path)?;
        File::open(path)
    };
    File::open(path).or_else(|_| create()).map_err(|cause| files::unwritable(path, &cause))
}

/// A shared lock is only ever taken for an instant, to look, so two lookers never take each other for a holder.
pub(super) fn is_held(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Calls `then`, from another thread, once nobody holds the lock.
pub(super) fn when_free(path: &Path, then: impl FnOnce() + Send + 'static) {
    let file = File::open(path);
    std::thread::spawn(move || {
        drop(file.and_then(|file| file.lock_shared()));
        then();
    });
}

impl Store {
    pub fn lock(&self) -> Result<QueueLock> {
        let file = lock_file(&self.path("locks/queue"))?;
        file.lock().context("could not lock the queue")?;
        Ok(QueueLock { _file: file })
    }

    /// Blocks until no other process is doing the thing of this name.
    pub fn exclusively(&self, name: &str) -> Result<File> {
        let file = lock_file(&self.path("locks").join(name))?;
        file.lock().context(format_args!("could not lock {name}"))?;
        Ok(file)
    }

    pub fn is_being_done(&self, name: &str) -> bool {
        is_held(&self.path("locks").join(name))
    }

    pub fn has_conductor(&self) -> bool {
        self.is_being_done("conductor")
    }

    /// The conductor's lock, if nobody holds it.
    pub fn elect(&self, _held: &QueueLock) -> Result<Option<File>> {
        if self.has_conductor() { Ok(None) } else { self.exclusively("conductor").map(Some) }
    }

    pub fn when_conductor_is_gone(&self, then: impl FnOnce() + Send + 'static) {
        when_free(&self.path("locks/conductor"), then);
    }

    /// Says, for `cat`, who conducts and whose turn it is.
    pub fn announce_conductor(&self, pid: u32, turn: &str) -> Result<()> {
        let text = format!("format {FORMAT}\npid {pid}\nturn {}\n", if turn.is_empty() { "none" } else { turn });
        files::replace(&self.path("conductor"), text.as_bytes(), Durability::Cached)
    }

    pub fn announce_no_conductor(&self, _held: &QueueLock) {
        let _ = files::replace(
            &self.path("conductor"),
            format!("format {FORMAT}\nnobody\n").as_bytes(),
            Durability::Cached,
        );
        let _ = fs::remove_file(self.path(super::progress::FILE));
    }

    /// The process id of the live conductor. It is for people to read, and is never signalled.
    pub fn conductor_pid(&self) -> Option<u32> {
        let read = || {
            fs::read_to_string(self.path("conductor"))
                .ok()?
                .lines()
                .find_map(|line| line.strip_prefix("pid ")?.parse().ok())
        };
        if !self.has_conductor() {
            return None;
        }
        // An election may be under way; it ends with the announcement.
        read().or_else(|| self.lock().ok().and_then(|_held| read()))
    }
}
