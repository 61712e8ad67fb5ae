//! A new worktree for an agent.

use std::fs;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Desk, Observer, Snapshot};
use crate::error::{Context, Error, Exit, Result};
use crate::git::{Git, Worktree};
use crate::queue::{Failure, Queue};
use crate::text;

/// In a worktree's git directory: `start` made it, so `clean` may remove it. It holds "ready" once set up.
pub const STARTED: &str = "esclusa-started";

/// Why a worktree is locked until it has that mark.
const BEING_MADE: &str = "esclusa start has not finished";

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
        self.start_worktree(name, false, observer)
    }

    /// For hooks and the MCP server, which may run outside their agent's sandbox: it runs only code from `stage`.
    pub fn start_for_a_tool(&self, name: &str, observer: &Observer<'_>) -> Result<Started> {
        self.start_worktree(name, true, observer)
    }

    fn start_worktree(&self, name: &str, for_a_tool: bool, observer: &Observer<'_>) -> Result<Started> {
        let ((queue, warnings), repo) = (self.refresh_or_warn()?, &self.site.repo);
        let name = name.strip_prefix("agent/").unwrap_or(name);
        let branch = format!("agent/{name}");
        if name.len() > 200 || name.starts_with('-') || !repo.is_branch_name(&branch)? {
            return Err(Error::new(format!("{} cannot be the name of a branch", text::quoted(&text::fit(name, 60))))
                .hint("use letters, digits and dashes, as in `esclusa start fix-login`")
                .exit(Exit::Usage));
        }
        let mut started =
            Started { name: name.to_owned(), branch, path: PathBuf::new(), created: false, warnings, reason: None };
        // Not by comparing files: ignored ones, such as an `.npmrc`, also decide what a setup runs.
        let may_run = self.add_worktree(&queue, &mut started, for_a_tool)? || !for_a_tool;
        let mark = Worktree { path: started.path.clone(), ..Worktree::default() }.git_dir().join(STARTED);
        if fs::read(&mark).is_ok_and(|state| state.is_empty()) {
            self.prepare_worktree(&queue, &mut started, may_run, observer)?;
            if started.reason.is_none() && !self.site.is_sandboxed() {
                fs::write(mark, "ready\n").context("could not mark the worktree")?;
            }
        }
        Ok(started)
    }

    /// Returns whether it has just been made from `stage`, and so holds nothing of an agent's.
    fn add_worktree(&self, queue: &Queue, started: &mut Started, for_a_tool: bool) -> Result<bool> {
        let repo = &self.site.repo;
        // git's own bookkeeping of worktrees is not safe against itself.
        let alone = self.site.store.exclusively("start")?;
        if let Some(existing) = repo.users_of(&started.branch)?.into_iter().rfind(|user| user.path.is_dir()) {
            finish_making(&existing.path)?;
            started.path = existing.path;
            return Ok(false);
        }
        // Beside the repository: inside it, tools would find the outer project's dependencies and settings.
        let mut home = self.site.primary().unwrap_or_else(|| repo.common.clone()).into_os_string();
        home.push(".agents");
        let path = PathBuf::from(home).join(&started.name);
        let stale = repo.worktrees()?.into_iter().find(|worktree| worktree.path == path && !path.exists());
        if let Some(stale) = &stale
            && repo.has_staged_in(&path)?
        {
            return Err(Error::new(format!("{} has staged changes, which a new worktree would drop", path.display()))
                .hint(stale.way_to_leave()));
        }
        let (tip, mut branch) = (&queue.tip().commit, repo.branch(&started.branch)?);
        if let Some(old) = branch.as_ref().filter(|old| *old != tip) {
            if repo.is_ancestor(old, &queue.tip().ancestry)?
                && self.restored_on(queue, &started.branch, old)?.is_empty()
            {
                repo.move_branch(&started.branch, Some(old), tip, &[], "esclusa: start")?;
                branch = Some(tip.clone());
            } else {
                let (name, stage) = (text::line(&started.branch), text::line(&queue.head.stage_branch));
                started.warnings.push(format!(
                    "{name} was there already, and the worktree continues it; `esclusa update` brings in {stage}"
                ));
            }
        }
        let is_from_stage = branch.as_ref().is_none_or(|commit| commit == tip);
        let git =
            if for_a_tool && !is_from_stage { repo.git_here().without_hooks() } else { repo.git_here().with_hooks() };
        // If esclusa is killed, the next `start` waits for this git.
        let git = git.stdin(alone.try_clone().context("could not share a lock")?);
        let git =
            git.args(["worktree", "add", "--quiet", "--lock", "--reason", BEING_MADE]).args(stale.map(|_| "--force"));
        let git = match branch {
            Some(_) => git.arg("--").arg(&path).arg(&started.branch),
            None => git.args(["--no-track", "-b", &started.branch, "--"]).arg(&path).arg(&queue.tip().commit),
        };
        let existed = path.exists();
        if let Err(error) = git.run() {
            if existed || !repo.owns(&path) {
                return Err(self.failed_to_write(error, "choose another name, or move what is in the way"));
            }
            started.warnings.push(format!("the post-checkout hook failed: {error}"));
        }
        (started.path, started.created) = (path.canonicalize().unwrap_or(path), true);
        finish_making(&started.path)?;
        Ok(is_from_stage)
    }

    /// Gives a failed git command its `hint`, unless a sandbox is the likelier cause.
    pub(super) fn failed_to_write(&self, error: Error, hint: impl Into<String>) -> Error {
        let denials = ["Read-only file system", "not permitted", "Permission denied"];
        let is_denied = denials.iter().any(|words| error.message.contains(words));
        match is_denied && self.site.is_sandboxed() {
            true => error.hint("this sandbox does not let git write there; ask to run this command outside it"),
            false => error.hint(hint),
        }
    }

    fn prepare_worktree(
        &self,
        queue: &Queue,
        started: &mut Started,
        may_run: bool,
        observer: &Observer<'_>,
    ) -> Result<()> {
        let has_submodules = started.path.join(".gitmodules").exists();
        if has_submodules && may_run {
            let updated =
                Git::at(&started.path).args(["submodule", "update", "--init", "--recursive", "--quiet"]).run();
            started.warnings.extend(updated.err().map(|error| error.message));
        }
        let gate = match self.site.definition(&queue.tip().tree) {
            // A repair needs a worktree too.
            Err(error) if error.in_settings => {
                started.warnings.push(format!("nothing was copied or set up: {}", error.message));
                return Ok(());
            }
            gate => gate?,
        };
        self.site.copy_into(&gate.config, &started.path, &|_| false)?;
        if !may_run && (has_submodules || !gate.config.setup.is_empty()) {
            started.reason =
                Some(Error::new("the setup was not run, since the worktree may hold unapproved code").into());
        } else if !gate.config.setup.is_empty() {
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

/// Marks a worktree that `start` has begun to make, and does its checkout if git was killed in the middle of that.
fn finish_making(path: &Path) -> Result<()> {
    let git_dir = Worktree { path: path.to_owned(), ..Worktree::default() }.git_dir();
    let lock = git_dir.join("locked");
    if !fs::read_to_string(&lock).is_ok_and(|reason| reason.trim() == BEING_MADE) {
        return Ok(());
    }
    if !git_dir.join("index").exists() {
        let scratch = tempfile::tempdir_in(&git_dir).context("could not make a temporary folder")?;
        let index = scratch.path().join("index");
        let git = || Git::at(path).without_hooks().config("core.splitIndex=false").env("GIT_INDEX_FILE", &index);
        git().args(["read-tree", "--no-recurse-submodules", "HEAD"]).run()?;
        // Only what is missing: somebody may have worked in the folder since.
        let missing = git().args(["ls-files", "--deleted", "-z"]).run()?;
        git().args(["checkout-index", "-u", "-z", "--stdin"]).input(missing).run()?;
        let _ = fs::remove_file(git_dir.join("index.lock"));
        fs::rename(&index, git_dir.join("index")).context("could not finish the worktree")?;
    }
    fs::write(git_dir.join(STARTED), "").and_then(|()| fs::remove_file(lock)).context("could not mark the worktree")
}
