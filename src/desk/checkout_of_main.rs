//! Moves `main` together with the person's checkout of it, without ever losing an edit.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Desk;
use super::caller::MARKERS;
use crate::error::{Context, Error, Result};
use crate::git::{Change, Entry, Git, Repo, Worktree, branch_ref, c_quoted};
use crate::queue::{Oid, Promotion};

/// How long a live git may take to write its index.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);
const REASON: &str = "esclusa: promote";
const SMALLEST_BLOCK: u64 = 1024;

impl Desk {
    /// The worktree that has to follow `main`, if there is one and it can.
    pub(super) fn checkout_of(&self, main: &str) -> Result<Option<Worktree>> {
        let mut users = self.site.repo.users_of(main)?;
        if let [one, other, ..] = &users[..] {
            return Err(Error::new(format!(
                "{main} is checked out in both {} and {}",
                one.path.display(),
                other.path.display()
            ))
            .hint("run `git switch --detach` in one of them, then promote again"));
        }
        match users.pop() {
            Some(user) if let Some(operation) = user.operation() => {
                Err(Error::new(format!("{main} is in the middle of a {} in {}", operation.name, user.path.display()))
                    .hint("finish or abort it, then promote again"))
            }
            Some(user) if !user.path.is_dir() => {
                Err(Error::new(format!("{main} is checked out in {}", user.path.display()))
                    .hint(format!("{}, then promote again", user.way_to_leave())))
            }
            user => Ok(user),
        }
    }

    /// `alone` is the promotion's lock, which git holds too.
    pub(super) fn fast_forward(&self, main: &str, promotion: &Promotion, alone: &File) -> Result<()> {
        let (repo, Promotion { from, to }) = (&self.site.repo, promotion);
        let now = repo.branch(main)?.filter(|now| now == from || now == to);
        let moved_away = || Error::new(format!("{main} moved while the gate ran")).hint("run `esclusa promote` again");
        let is_due = now.ok_or_else(moved_away)? == *from;
        match self.checkout_of(main)? {
            Some(checkout) => {
                let update = Update::new(repo, main, promotion, checkout)?;
                if is_due {
                    update.carry_out(alone)?;
                }
                // git leaves the files that it writes to the kernel's good time.
                repo.sync_files(&update.files().collect::<Vec<_>>())?;
            }
            None if is_due => repo.move_branch(main, Some(from), to, &[], REASON)?,
            None => {}
        }
        repo.sync_ref(&branch_ref(main))
    }

    /// After a crash: clears away what a git that died half way has left.
    pub(super) fn repair_checkout(&self, main: &str, promotion: &Promotion) -> Result<()> {
        let repo = &self.site.repo;
        repo.remove_ref_lock(&branch_ref(main), Some(&promotion.to));
        let is_concerned =
            |checkout: &Worktree| checkout.head.iter().any(|head| [&promotion.from, &promotion.to].contains(&head));
        let Some(checkout) = self.checkout_of(main)?.filter(is_concerned) else { return Ok(()) };
        let update = Update::new(repo, main, promotion, checkout)?;
        update.remove_dead_locks();
        update.remove_torn_files()
    }
}

/// One promotion, in the checkout that has to follow it.
struct Update<'a> {
    repo: &'a Repo,
    main: &'a str,
    promotion: &'a Promotion,
    checkout: Worktree,
    changes: Vec<Change>,
}

impl<'a> Update<'a> {
    fn new(repo: &'a Repo, main: &'a str, promotion: &'a Promotion, checkout: Worktree) -> Result<Self> {
        let tree = |commit| repo.objects.commit(commit).map(|commit| commit.tree);
        let changes = repo.changes(&tree(&promotion.from)?, &tree(&promotion.to)?)?;
        Ok(Self { repo, main, promotion, checkout, changes })
    }

    fn git(&self) -> Git {
        Git::at(&self.checkout.path).durable().config("core.fsync=objects,reference,index").uninterruptible()
    }

    /// An agent's command may be the one that finishes a person's promotion.
    fn git_for_the_person(&self) -> Git {
        MARKERS.iter().chain(&["CLAUDECODE"]).fold(self.git().with_hooks(), |git, marker| git.env_remove(marker))
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.changes.iter().map(|change| self.checkout.path.join(&change.path))
    }

    fn has_moved(&self) -> Result<bool> {
        Ok(self.repo.branch(self.main)?.as_ref() == Some(&self.promotion.to))
    }

    fn carry_out(&self, alone: &File) -> Result<()> {
        let (main, place) = (self.main, self.checkout.path.display());
        let stamp = |file: PathBuf| file.symlink_metadata().ok().map(|it| (it.ino(), it.ctime(), it.ctime_nsec()));
        let stamps = || self.files().map(stamp).collect::<Vec<_>>();
        let before = stamps();
        let attempt = || {
            let (merged, was_killed) = self.merge(alone)?;
            if was_killed {
                self.remove_dead_locks();
            }
            if merged.is_err() && stamps() != before {
                self.remove_torn_files()?;
            }
            Result::<_>::Ok(merged)
        };
        let mut merged = attempt()?;
        if merged.is_err() && !self.has_moved()? && self.has_all_staged()? {
            // Only the branch is left to move, which `git merge` refuses to do once a folder has become a file.
            let Promotion { from, to } = self.promotion;
            let git = self.git_for_the_person().args(["update-ref", "-m", REASON, &branch_ref(main)]).args([to, from]);
            return git.run().map(drop).map_err(|error| {
                Error::new(format!("{main} was not moved, though {place} has its new files\n{error}"))
                    .hint("your edits are intact; put that right, and `esclusa promote` finishes the checkout")
            });
        }
        let index = self.checkout.git_dir().join("index");
        let untouched = tempfile::Builder::new().make_in(self.checkout.git_dir(), |copy| fs::hard_link(&index, copy));
        if merged.is_err() && self.stage_what_was_written()? {
            merged = attempt()?;
            if let (Err(_), true, Ok(untouched)) = (&merged, stamps() == before && !self.has_moved()?, untouched) {
                // A refusal must leave nothing staged that the person did not stage.
                untouched.persist(&index).context("could not put the index back")?;
            }
        }
        match merged {
            _ if self.has_moved()? => Ok(()),
            Ok(()) => {
                Err(Error::new(format!("{place} left {main} while it was being moved"))
                    .hint("run `esclusa promote` again"))
            }
            Err(error) if stamps() == before => {
                Err(Error::new(format!("{main} was not moved, since its checkout {place} is in the way\n{error}"))
                    .hint("nothing was changed; commit, stash or move what it names, then run `esclusa promote` again"))
            }
            Err(error) => Err(Error::new(format!("{main} was not moved: git stopped half way in {place}\n{error}"))
                .hint("your edits are intact; put that right, and `esclusa promote` finishes the checkout")),
        }
    }

    fn merge(&self, alone: &File) -> Result<(Result<()>, bool)> {
        wait_for_lock(&self.checkout.git_dir().join("index.lock"));
        // Each option guards a way in which a plain fast-forward loses work or does not move.
        let git = self.git_for_the_person().without_merge_options(self.main).config("maintenance.auto=false");
        let git = git.env("GIT_REFLOG_ACTION", REASON);
        let git = git.args(["merge", "--quiet", "--ff-only", "--strategy=ort"]);
        let git = git.args(["--no-squash", "--no-autostash", "--no-overwrite-ignore"]);
        Ok(git.arg(&self.promotion.to).stdin(alone.try_clone().context("could not share a lock")?).run_noting_a_kill())
    }

    fn remove_dead_locks(&self) {
        self.repo.remove_ref_lock(&branch_ref(self.main), Some(&self.promotion.to));
        for name in ["index.lock", "HEAD.lock", "ORIG_HEAD.lock", "AUTO_MERGE.lock"] {
            let lock = self.checkout.git_dir().join(name);
            if !wait_for_lock(&lock) && (name != "index.lock" || self.is_our_index(&lock)) {
                let _ = fs::remove_file(&lock);
                // git takes this one to delete a ref.
                let packed = self.repo.common.join("packed-refs.lock");
                if name == "AUTO_MERGE.lock" && !wait_for_lock(&packed) {
                    let _ = fs::remove_file(packed);
                }
            }
        }
    }

    /// A git that waits for a person has written a whole index. Ours has written a part, or the promoted files.
    fn is_our_index(&self, index: &Path) -> bool {
        let differing = self.staged_against(&self.promotion.to, self.git().env("GIT_INDEX_FILE", index));
        differing.map_or(true, |paths| self.changes.iter().all(|change| !paths.contains(&change.path)))
    }

    fn has_all_staged(&self) -> Result<bool> {
        let differing = self.staged_against(&self.promotion.to, self.git())?;
        Ok(!self.changes.is_empty() && self.changes.iter().all(|change| !differing.contains(&change.path)))
    }

    fn staged_against(&self, commit: &Oid, git: Git) -> Result<HashSet<String>> {
        let paths = git.args(["diff-index", "--cached", "--name-only", "-z"]).arg(commit).arg("--").paths()?;
        Ok(paths.iter().map(|path| path.to_string_lossy().into_owned()).collect())
    }

    /// A write that was cut short leaves a whole number of blocks from the start of the new content, often none.
    fn remove_torn_files(&self) -> Result<()> {
        let (has_moved, not_staged) = (self.has_moved()?, self.staged_against(&self.promotion.to, self.git())?);
        for (change, file) in self.changes.iter().zip(self.files()) {
            let (Some(new), Ok(metadata)) = (&change.after, file.symlink_metadata()) else { continue };
            if !metadata.is_file() || metadata.len() % SMALLEST_BLOCK != 0 || new.is_submodule() {
                continue;
            }
            let (whole, found) = (self.repo.objects.read(&new.oid)?, fs::read(&file).context("could not read a file")?);
            let is_old =
                || change.before.iter().any(|old| self.repo.objects.read(&old.oid).is_ok_and(|it| it == found));
            // The index can reach the disk before the files, and git then takes them for written.
            let is_staged = has_moved || !not_staged.contains(&change.path);
            if found.len() < whole.len() && whole.starts_with(&found) && (is_staged || !is_old()) {
                if is_staged {
                    self.git().without_hooks().args(["checkout-index", "--force", "-u", "--", &change.path]).run()?;
                } else {
                    fs::remove_file(&file).context("could not repair a file")?;
                }
            }
        }
        Ok(())
    }

    /// git takes the files that an unfinished checkout wrote for edits. Stages them, unless a real edit is in the
    /// way too. Returns whether another try could work.
    fn stage_what_was_written(&self) -> Result<bool> {
        let git = || self.git().without_hooks();
        let [not_old, not_new] = [&self.promotion.from, &self.promotion.to].map(|tip| self.staged_against(tip, git()));
        let (not_old, not_new) = (not_old?, not_new?);
        let is_file = |file: &Path| file.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
        let due: Vec<_> = self.changes.iter().zip(self.files()).filter(|(it, _)| not_new.contains(&it.path)).collect();
        let listing: String = due.iter().filter(|(_, file)| is_file(file)).map(|(_, it)| c_quoted(it) + "\n").collect();
        let mut hashes = git().args(["hash-object", "--stdin-paths"]).input(listing).oids()?.into_iter();
        let mut written = String::new();
        for (change, file) in due {
            let found = match fs::read_link(&file) {
                Ok(target) => {
                    Some(git().args(["hash-object", "--stdin"]).input(target.into_os_string().into_vec()).oid()?)
                }
                Err(_) => is_file(&file).then(|| hashes.next()).flatten(),
            };
            let holds = |entry: &Option<Entry>| entry.as_ref().map(|entry| &entry.oid) == found.as_ref();
            if not_old.contains(&change.path) || (found.is_some() && !holds(&change.before) && !holds(&change.after)) {
                return Ok(false);
            }
            if found.is_some() && holds(&change.after) {
                written.extend([&change.path, "\0"]);
            }
        }
        if written.is_empty() {
            return Ok(true);
        }
        let staging = git().args(["update-index", "--add", "--replace", "-z", "--stdin"]);
        let (staged, was_killed) = staging.input(written).run_noting_a_kill();
        if was_killed {
            self.remove_dead_locks();
        }
        Ok(staged.is_ok())
    }
}

/// Whether the lock went away in time. git has no way to wait for the index.
fn wait_for_lock(lock: &Path) -> bool {
    let started = std::time::Instant::now();
    while lock.exists() && started.elapsed() < LOCK_PATIENCE {
        std::thread::sleep(Duration::from_millis(20));
    }
    !lock.exists()
}
