//! Durable files and locks. `docs/state.md` gives the formats.

mod archive;
mod cache;
pub mod files;
mod locks;
mod machine;
mod progress;
mod queue_file;
mod requests;
mod timings;
mod watch;

use std::path::{Path, PathBuf};

pub use archive::Key;
pub use cache::{Cache, Pass};
pub use locks::{QueueLock, lock_file};
pub use machine::Machine;
pub use progress::{Progress, RunProgress};
pub use requests::{Pending, RequestFile};
pub use timings::{StepHistory, Timings};
pub use watch::Watch;

/// The version of every state file that this build writes.
pub const FORMAT: u32 = 1;

/// The state directory, shared by all worktrees.
#[derive(Clone, Debug)]
pub struct Store {
    dir: PathBuf,
}

impl Store {
    pub fn new(git_common_dir: &Path) -> Self {
        Self { dir: git_common_dir.join("esclusa") }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.join(name)
    }
}
