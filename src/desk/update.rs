//! Merging `stage` or `main` into the caller's worktree.

use std::collections::BTreeSet;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::Desk;
use crate::error::{Error, Result};
use crate::git::Git;
use crate::queue::{Oid, Proposal, Queue, Reverted};
use crate::store::Key;
use crate::text;

#[derive(Serialize, JsonSchema)]
pub struct Updated {
    /// The branch that was merged.
    pub merged: String,
    /// HEAD afterwards.
    pub commit: Oid,
    /// False if there was nothing to merge.
    pub changed: bool,
    /// The merge is left in progress, for these files to be resolved and committed.
    pub conflicts: Vec<String>,
    /// Why what was merged may be behind the remote.
    pub warnings: Vec<String>,
}

impl Updated {
    pub fn headline(&self) -> String {
        let merged = text::line(&self.merged);
        match &self.conflicts[..] {
            [] if self.changed => format!("merged {merged}; HEAD is now {}", self.commit.short()),
            [] => format!("this worktree has all of {merged} already"),
            files => format!("merging {merged} conflicts in {}", text::list(files)),
        }
    }

    pub fn next_step(&self) -> Option<&'static str> {
        (!self.conflicts.is_empty()).then_some(
            "edit those files, `git add` them, `git commit`, then `esclusa propose`; `git merge --abort` gives up",
        )
    }
}

impl Desk {
    /// The reverted landings that the caller's work would bring back if it were proposed.
    pub(super) fn restored_here(&self, queue: &Queue, commit: &Oid) -> Result<Vec<Reverted>> {
        if self.site.store.latest(queue, Key::LandedRevert)?.is_none() {
            return Ok(Vec::new());
        }
        let branch = self.site.repo.git_here().args(["branch", "--show-current"]).text()?;
        self.restored_on(queue, &branch, commit)
    }

    pub(super) fn restored_on(&self, queue: &Queue, branch: &str, commit: &Oid) -> Result<Vec<Reverted>> {
        let work = Proposal {
            branch: Some(branch.to_owned()),
            ..Proposal::new(commit.clone(), String::new(), String::new(), jiff::Timestamp::now())
        };
        crate::conductor::restored_by(&self.site, queue, &work)
    }

    /// git spares such files only in a fast-forward.
    fn require_no_ignored_file_in_the_way(&self, dir: &Path, head: &Oid, source: &Oid) -> Result<()> {
        let (repo, objects) = (&self.site.repo, &self.site.repo.objects);
        let Some(fork) = repo.merge_base(head, source)? else { return Ok(()) };
        let [head, fork, source] = [head, &fork, source].map(|commit| objects.commit(commit).map(|commit| commit.tree));
        let (head, mut occupied) = (head?, BTreeSet::new());
        for change in repo.changes(&fork?, &source?)?.iter().filter(|change| change.after.is_some()) {
            // What stands at the path itself, or where one of its folders must go.
            let is_in_the_way = |path: &&Path| {
                dir.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir() || *path == Path::new(&change.path))
            };
            let Some(path) = Path::new(&change.path).ancestors().find(is_in_the_way) else { continue };
            if objects.entry(&head, &path.to_string_lossy())?.is_none_or(|entry| entry.is_tree()) {
                occupied.insert(path.to_owned());
            }
        }
        if occupied.is_empty() {
            return Ok(());
        }
        let git = Git::at(dir).env("GIT_LITERAL_PATHSPECS", "1");
        let ignored =
            git.args(["ls-files", "--others", "--ignored", "--exclude-standard", "-z", "--"]).args(occupied).paths()?;
        let names: Vec<_> = ignored.iter().map(|path| path.to_string_lossy()).collect();
        if names.is_empty() {
            return Ok(());
        }
        Err(Error::new(format!("the merge would overwrite ignored files: {}", text::list(&names)))
            .hint("nothing was changed; move them away, then run `esclusa update` again"))
    }

    pub fn update(&self, from_main: bool) -> Result<Updated> {
        let ((queue, warnings), repo) = (self.refresh_or_warn()?, &self.site.repo);
        let dir = repo.require_worktree()?;
        self.require_no_operation()?;
        let branch = repo.git_here().args(["branch", "--show-current"]).text()?;
        if [&queue.head.main_branch, &queue.head.stage_branch].contains(&&branch) {
            return Err(Error::new(format!("this worktree is on {branch}, which `update` must not move"))
                .hint("work in a worktree from `esclusa start NAME`; `esclusa promote` moves main"));
        }
        let head = || {
            repo.resolve("HEAD")?
                .ok_or_else(|| Error::new("this branch has no commits yet").hint("run `esclusa start NAME`"))
        };
        let (before, tip) = (head()?, queue.tip());
        let merged = if from_main { queue.head.main_branch.clone() } else { queue.head.stage_branch.clone() };
        let mut restores = self.restored_here(&queue, &before)?;
        restores.retain(|reverted| !reverted.is_included);
        let source = match from_main {
            true => repo.branch(&merged)?.ok_or_else(|| Error::new(format!("there is no branch {merged}")))?,
            // Merging the revert would take the branch's own work out of it.
            false if !restores.is_empty() => match self.site.restored(tip, &restores) {
                Ok(restored) => restored.commit,
                Err(failure) => {
                    let error = Error::new(format!(
                        "this branch's reverted work no longer fits {merged}: {}",
                        super::explain::cause(&failure)
                    ));
                    let reverts: Vec<_> = restores.iter().map(|entry| entry.revert.as_str()).collect();
                    return Err(error.hint(format!(
                        "run `git merge {merged}`, then `git revert {}` to bring the work back",
                        reverts.join(" ")
                    )));
                }
            },
            // A branch whose commits were squashed needs the history in which they count as merged.
            false if repo.is_ancestor(&self.fork_of(&queue, &before)?, &tip.commit)? => tip.commit.clone(),
            false => tip.ancestry.clone(),
        };
        self.require_no_ignored_file_in_the_way(dir, &before, &source)?;
        let message = format!("Merge {merged} into {}", if branch.is_empty() { "HEAD" } else { &branch });
        let git = Git::at(dir).with_hooks().without_merge_options(&branch);
        let options = [
            "--quiet",
            "--strategy=ort",
            "--ff",
            "--commit",
            "--no-squash",
            "--no-edit",
            "--no-autostash",
            "--no-overwrite-ignore",
            "--no-rerere-autoupdate",
        ];
        let result = git.arg("merge").args(options).args(["-m", &message]).arg(&source).run();
        let unmerged = Git::at(dir).args(["diff-files", "--name-only", "--diff-filter=U", "-z"]).paths()?;
        let mut conflicts: Vec<_> = unmerged.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        conflicts.dedup();
        if let (Err(error), true) = (result, conflicts.is_empty()) {
            return Err(self.failed_to_write(
                error,
                format!(
                    "deal with that (`git status` shows where things stand), then merge {} again",
                    text::line(&merged)
                ),
            ));
        }
        let commit = head()?;
        Ok(Updated { merged, changed: commit != before || !conflicts.is_empty(), commit, conflicts, warnings })
    }
}
