//! Finds the worktrees of `start` that hold nothing but landed work, and removes them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::clean::{Cleaned, Kept, Litter, entries};
use crate::config::Config;
use crate::desk::{Desk, STARTED};
use crate::error::{Context, Result};
use crate::failpoint::failpoint;
use crate::git::{Git, Status, Worktree, branch_ref};
use crate::queue::{Oid, Origin, Queue};
use crate::store::Key;
use crate::store::files::size_of;
use crate::text;

/// Ignored files and folders that tools make again. Any other may be somebody's only copy.
const MADE_BY_TOOLS: &str = "target node_modules .venv venv .tox .nox .gradle .zig-cache .dart_tool .stack-work \
    dist-newstyle .next .nuxt .turbo .parcel-cache .coverage htmlcov __pycache__ .pytest_cache .ruff_cache .mypy_cache \
    .hypothesis .eslintcache .phpunit.cache .phpunit.result.cache .DS_Store";
/// People put files of their own in these too. A file there is a tool's if another checkout has one of that name.
const OFTEN_MADE_BY_TOOLS: [&str; 7] = ["vendor", "build", ".build", "_build", "dist", "coverage", "Pods"];
const MADE_BY_TOOLS_ENDINGS: [&str; 3] = [".pyc", ".egg-info", ".tsbuildinfo"];

impl Desk {
    pub(super) fn clean_worktrees(&self, queue: &Queue, cleaned: &mut Cleaned) -> Result<()> {
        let repo = &self.site.repo;
        let _alone = self.site.store.exclusively("start")?;
        let gate = self.site.definition(&queue.tip().tree)?;
        let occupied =
            working_directories().map(|folders| [folders, repo.worktree.clone().into_iter().collect()].concat());
        for worktree in repo.worktrees()?.into_iter().filter(|worktree| worktree.git_dir().join(STARTED).exists()) {
            let (path, name) = (&worktree.path, worktree.path.display().to_string());
            let objection = match (&occupied, &worktree.branch, &worktree.head) {
                (_, Some(branch), Some(head)) if !worktree.locked => {
                    let found = self.unlanded(queue, &worktree, branch, head).transpose();
                    let found = found.or_else(|| self.unsaved(&worktree, &gate.config).transpose());
                    found.map(|found| found.unwrap_or_else(|error| error.message))
                }
                _ if worktree.locked => Some("it is locked".into()),
                _ => Some("it is on no branch".into()),
            };
            let objection = objection.or_else(|| match &occupied {
                Some(folders) => folders.iter().any(|folder| folder.starts_with(path)).then(|| "it is in use".into()),
                None => Some("whether it is in use cannot be told without `lsof`".into()),
            });
            match (objection, &worktree.branch, &worktree.head) {
                (None, Some(branch), Some(head)) => self.remove_worktree(path, branch, head, cleaned)?,
                (why, ..) => cleaned.kept.push(Kept { name, why: why.unwrap_or_default() }),
            }
        }
        Ok(())
    }

    fn remove_worktree(&self, path: &Path, branch: &str, head: &Oid, cleaned: &mut Cleaned) -> Result<()> {
        let repo = &self.site.repo;
        let is_shared = repo.users_of(branch)?.len() > 1;
        // Without --force, git looks once more for changes.
        let git = repo.git().config("status.showUntrackedFiles=normal").args(["worktree", "remove", "--"]).arg(path);
        if !cleaned.remove(Litter::Worktree, path.display().to_string(), size_of(path), || {
            self.pin_forgotten_commits(path)?;
            failpoint!("forgotten-commits-pinned");
            git.run()?;
            failpoint!("worktree-removed");
            Ok(())
        }) {
            return Ok(());
        }
        // A branch that its author switched to is not `start`'s.
        let Some(name) = branch.strip_prefix("agent/").filter(|name| path.ends_with(name) && !is_shared) else {
            return Ok(());
        };
        cleaned.remove(Litter::Branch, branch.to_owned(), 0, || {
            let _ = path.ancestors().skip(1).take(Path::new(name).iter().count()).try_for_each(fs::remove_dir);
            repo.git().uninterruptible().args(["update-ref", "-d", &branch_ref(branch)]).arg(head).run().map(drop)
        });
        Ok(())
    }

    /// A worktree's reflog and private refs go with it, and may be all that holds a commit lost to a `git reset`.
    fn pin_forgotten_commits(&self, worktree: &Path) -> Result<()> {
        let git = || Git::at(worktree);
        let mut held = git().args(["rev-list", "--walk-reflogs", "HEAD", "--"]).oids()?;
        held.extend(git().args(["rev-list", "--no-walk", "--glob=refs/worktree", "--glob=refs/bisect", "--"]).oids()?);
        let listed: String = held.iter().map(|commit| format!("{commit}\n")).collect();
        let elsewhere = ["--not", "--branches", "--tags", "--remotes", "--glob=refs/esclusa", "--"];
        let forgotten = git().args(["rev-list", "--stdin"]).args(elsewhere).input(listed).oids()?;
        forgotten.iter().filter(|commit| held.contains(commit)).try_for_each(|commit| self.site.repo.pin(commit))
    }

    /// Why its commits are still needed, if they are.
    fn unlanded(&self, queue: &Queue, worktree: &Worktree, branch: &str, head: &Oid) -> Result<Option<String>> {
        let (repo, stage) = (&self.site.repo, &queue.tip().ancestry);
        let started = worktree.git_dir().join(STARTED).metadata().and_then(|mark| mark.modified());
        let started = started.and_then(|time| jiff::Timestamp::try_from(time).map_err(std::io::Error::other));
        let started = started.context("could not tell when it was started")?;
        // An earlier worktree of the same name has its own proposals.
        let latest = self.site.store.latest(queue, Key::Branch(branch))?;
        let latest = latest.filter(|proposal| proposal.proposed_at >= started);
        let Some(proposal) = latest else { return Ok(Some("nothing has been proposed from it".into())) };
        if proposal.is_open() || !repo.is_ancestor(&proposal.commit, stage)? {
            return Ok(Some(format!("proposal {} is {}", proposal.id, proposal.state().name())));
        }
        let reverts = self.site.store.find(queue, Key::LandedRevert)?.collect::<Result<Vec<_>>>()?;
        if reverts.iter().any(|revert| revert.origin == Origin::Revert(proposal.id)) {
            return Ok(Some(format!("proposal {} was reverted", proposal.id)));
        }
        let own = repo.rev_list(&["--no-merges"], head, &[stage]).oids()?;
        if !own.is_empty() {
            return Ok(Some(format!("it has {} that did not land", text::count(own.len(), "commit"))));
        }
        // Merges of `update` may remain. One that holds a change of its own is work too.
        let tree = |commit: &Oid| repo.objects.commit(commit).map(|commit| commit.tree);
        let shared = repo.merge_base(head, stage)?.as_ref().map(tree).transpose()?;
        Ok((shared != Some(tree(head)?)).then(|| "it has a merge that did not land".into()))
    }

    /// Why its files are still needed, if they are.
    fn unsaved(&self, worktree: &Worktree, config: &Config) -> Result<Option<String>> {
        if let Some(operation) = worktree.operation() {
            return Ok(Some(format!("a {} is under way", operation.name)));
        }
        if worktree.git_dir().join("modules").exists() {
            return Ok(Some("it has submodules, whose commits may be nowhere else".into()));
        }
        let (dir, status) = (&worktree.path, Status::of(&worktree.path)?);
        let listed = |options: &[&str]| Git::at(dir).args(options).paths();
        let tagged = |entries: Vec<PathBuf>, tags: &[&str]| -> Vec<PathBuf> {
            let untag = |entry: PathBuf| {
                use std::os::unix::ffi::OsStrExt;
                let path = tags.iter().find_map(|tag| entry.as_os_str().as_bytes().strip_prefix(tag.as_bytes()))?;
                Some(PathBuf::from(std::ffi::OsStr::from_bytes(path)))
            };
            entries.into_iter().filter_map(untag).collect()
        };
        let names = |paths: Vec<PathBuf>| paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>();
        let mut unwatched = tagged(listed(&["ls-files", "-v", "-z"])?, &["h ", "s ", "S "]);
        unwatched.retain(|path| dir.join(path).exists());
        let mut ignored = tagged(listed(&["status", "--porcelain", "-z", "-unormal", "--ignored=matching"])?, &["!! "]);
        let others: Vec<_> = self.site.primary().into_iter().chain([self.site.cache.path("slots/0/work")]).collect();
        ignored.retain(|path| !is_replaceable(dir, path, &others, config));
        let kinds = [
            ("it has uncommitted changes to", status.changed),
            ("it has untracked files:", status.untracked),
            ("git is told not to look for changes to", names(unwatched)),
            ("it has ignored files that may be of value:", names(ignored)),
        ];
        let found = kinds.into_iter().find(|(_, files)| !files.is_empty());
        Ok(found.map(|(what, files)| format!("{what} {}", text::list(&files))))
    }
}

/// Whether tools make the ignored `path` again, or one of the `other` checkouts has the same.
fn is_replaceable(dir: &Path, path: &Path, others: &[PathBuf], config: &Config) -> bool {
    let full: PathBuf = dir.join(path).components().collect();
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    // A link goes without its target.
    if full.is_symlink() {
        return true;
    }
    // People do work in a dependency that is a clone or a worktree.
    if name == ".git" {
        return false;
    }
    if MADE_BY_TOOLS.split_whitespace().any(|known| known == name)
        || MADE_BY_TOOLS_ENDINGS.iter().any(|ending| name.ends_with(ending))
    {
        return walkdir::WalkDir::new(&full)
            .into_iter()
            .all(|entry| entry.is_ok_and(|entry| entry.file_name() != ".git"));
    }
    if let Ok(mut inside) = fs::read_dir(&full) {
        return inside
            .all(|entry| entry.is_ok_and(|entry| is_replaceable(dir, &path.join(entry.file_name()), others, config)));
    }
    let is_output = path.iter().any(|part| OFTEN_MADE_BY_TOOLS.iter().any(|known| part == *known))
        || config.gate.keep.covers(&path.to_string_lossy());
    // Through a link, the other checkout's file may be this very one.
    let mut twins =
        others.iter().filter_map(|other| other.join(path).canonicalize().ok()).filter(|twin| !twin.starts_with(dir));
    twins.any(|twin| is_output || is_same_file(&full, &twin))
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    let size = |path: &Path| path.metadata().ok().filter(fs::Metadata::is_file).map(|file| file.len());
    let digest = |path| Some(blake3::Hasher::new().update_reader(fs::File::open(path).ok()?).ok()?.finalize());
    size(one).is_some() && size(one) == size(other) && digest(one).is_some_and(|own| Some(own) == digest(other))
}

/// Where the user's processes stand. `None` if that cannot be found out.
fn working_directories() -> Option<Vec<PathBuf>> {
    if Path::new("/proc/self/cwd").exists() {
        return Some(entries("/proc".as_ref()).iter().flat_map(|process| fs::read_link(process.join("cwd"))).collect());
    }
    let listed = Command::new("lsof").args(["-w", "-n", "-d", "cwd", "-Fn"]).output().ok()?.stdout;
    let listed = String::from_utf8_lossy(&listed);
    let folders: Vec<_> = listed.lines().filter_map(|line| line.strip_prefix('n')).map(PathBuf::from).collect();
    (!folders.is_empty()).then_some(folders)
}
