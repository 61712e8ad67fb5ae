//! A new worktree for an agent.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Desk, Observer, Snapshot};
use crate::error::{Context, Error, Exit, Result};
use crate::git::{Git, Worktree};
use crate::queue::{Failure, Queue};
use crate::text;

/// In a worktree's git directory: `start` made it, so `clean` may remove it. It holds "ready" once set up.
pub const STARTED: &str = "esclusa-started";

#[derive(Clone, Serialize, JsonSchema)]
pub struct Started {
    pub name: String,
    pub branch: String,
    pub path: PathBuf,
    /// False if the worktree was there already.
    pub created: bool,
    /// What went wrong on the way, though the worktree exists.
    pub warnings: Vec<String>,
    /// Why `[[setup]]` failed.
    pub reason: Option<Failure>,
}

impl Desk {
    pub fn start(&self, name: &str, observer: &Observer<'_>) -> Result<Started> {
        let (queue, repo) = (self.refresh().or_else(|_| self.tend())?, &self.site.repo);
        let name = name.strip_prefix("agent/").unwrap_or(name);
        let branch = format!("agent/{name}");
        if name.len() > 200 || name.starts_with('-') || !repo.is_branch_name(&branch)? {
            return Err(Error::new(format!("{} cannot be the name of a branch", text::quoted(&text::fit(name, 60))))
                .hint("use letters, digits and dashes, as in `esclusa start fix-login`")
                .exit(Exit::Usage));
        }
        let mut started = Started {
            name: name.to_owned(),
            branch,
            path: PathBuf::new(),
            created: false,
            warnings: Vec::new(),
            reason: None,
        };
        self.add_worktree(&queue, &mut started)?;
        let mark = Worktree { path: started.path.clone(), ..Worktree::default() }.git_dir().join(STARTED);
        if std::fs::read(&mark).is_ok_and(|state| state.is_empty()) {
            self.prepare_worktree(&queue, &mut started, observer)?;
            if started.reason.is_none() {
                std::fs::write(mark, "ready\n").context("could not mark the worktree")?;
            }
        }
        Ok(started)
    }

    fn add_worktree(&self, queue: &Queue, started: &mut Started) -> Result<()> {
        let repo = &self.site.repo;
        // git's own bookkeeping of worktrees is not safe against itself.
        let _alone = self.site.store.exclusively("start")?;
        if let Some(existing) = repo.users_of(&started.branch)?.pop() {
            started.path = existing.path;
            return Ok(());
        }
        // Beside the repository: inside it, tools would find the outer project's dependencies and settings.
        let mut home = self.site.primary().unwrap_or_else(|| repo.common.clone()).into_os_string();
        home.push(".agents");
        let path = PathBuf::from(home).join(&started.name);
        let is_stale = repo.worktrees()?.iter().any(|worktree| worktree.path == path && !path.exists());
        let git = repo.git_here().args(["worktree", "add", "--quiet"]).args(is_stale.then_some("--force"));
        let git = match repo.branch(&started.branch)? {
            Some(_) => git.arg("--").arg(&path).arg(&started.branch),
            None => git.args(["--no-track", "-b", &started.branch, "--"]).arg(&path).arg(&queue.tip().commit),
        };
        let existed = path.exists();
        if let Err(error) = git.run() {
            if existed || !repo.owns(&path) {
                return Err(error.hint("choose another name, or move what is in the way"));
            }
            started.warnings.push(format!("the post-checkout hook failed: {error}"));
        }
        (started.path, started.created) = (path.canonicalize().unwrap_or(path), true);
        let git_dir = Worktree { path: started.path.clone(), ..Worktree::default() }.git_dir();
        std::fs::write(git_dir.join(STARTED), "").context("could not mark the worktree")
    }

    fn prepare_worktree(&self, queue: &Queue, started: &mut Started, observer: &Observer<'_>) -> Result<()> {
        if started.path.join(".gitmodules").exists() {
            let updated =
                Git::at(&started.path).args(["submodule", "update", "--init", "--recursive", "--quiet"]).run();
            started.warnings.extend(updated.err().map(|error| error.message));
        }
        let gate = self.site.definition(&queue.tip().tree)?;
        self.site.copy_into(&gate.config, &started.path, &|_| false)?;
        if !gate.config.setup.is_empty() {
            let (tip, slot) = (
                queue.tip().commit.as_str(),
                format!("agent_{}", started.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")),
            );
            let own = [("ESCLUSA_BASE", tip), ("ESCLUSA_CANDIDATE", tip), ("ESCLUSA_SLOT", &slot)];
            let host = |steps| (observer.show)(&Snapshot::of_one_run(queue, steps));
            started.reason = self.site.set_up_in_place(&gate.config, &started.path, &own, &host).failure;
        }
        Ok(())
    }
}
