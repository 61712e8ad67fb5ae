//! Moves `main` together with the person's checkout of it, without ever losing an edit.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use super::Desk;
use super::caller::MARKERS;
use crate::error::{Context, Error, Result};
use crate::git::{Change, Git, Worktree, branch_ref};
use crate::queue::Promotion;

/// How long a live git may take to write its index.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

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
            user => Ok(user),
        }
    }

    /// `alone` is the promotion's lock, which git holds too.
    pub(super) fn fast_forward(&self, main: &str, promotion: &Promotion, alone: &File) -> Result<()> {
        let (repo, Promotion { from, to }) = (&self.site.repo, promotion);
        match repo.branch(main)? {
            Some(now) if now == *to => return Ok(()),
            Some(now) if now == *from => {}
            _ => return Err(Error::new(format!("{main} moved while the gate ran")).hint("run `esclusa promote` again")),
        }
        let Some(checkout) = self.checkout_of(main)? else {
            return repo.move_branch(main, Some(from), to, &[], "esclusa: promote");
        };
        wait_for_lock(&checkout.git_dir().join("index.lock"));
        // Each option guards a way in which a plain fast-forward loses work or does not move.
        let git = Git::at(&checkout.path)
            .durable()
            .config("core.fsync=objects,reference,index")
            .config(format!("branch.{main}.mergeOptions="));
        let git = git
            .config("merge.verifySignatures=false")
            .config("maintenance.auto=false")
            .env("GIT_REFLOG_ACTION", "esclusa: promote");
        // An agent's command may be the one that finishes a person's promotion.
        let git = MARKERS.iter().chain(&["CLAUDECODE"]).fold(git, |git, marker| git.env_remove(marker));
        let git = git
            .args(["merge", "--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore"])
            .arg(to);
        git.uninterruptible().stdin(alone.try_clone().context("could not share a lock")?).run().map_err(|error| {
            Error::new(format!(
                "{main} was not moved, since its checkout {} is in the way\n{error}",
                checkout.path.display()
            ))
            .hint("nothing was changed; commit, stash or move what it names, then run `esclusa promote` again")
        })?;
        if repo.branch(main)?.as_ref() != Some(to) {
            return Err(Error::new(format!("{} left {main} while it was being moved", checkout.path.display()))
                .hint("run `esclusa promote` again"));
        }
        // git leaves the files that it writes to the kernel's good time.
        let written: Vec<_> =
            self.promoted_changes(promotion)?.iter().map(|change| checkout.path.join(&change.path)).collect();
        repo.sync_files(&written)?;
        repo.sync_ref(&branch_ref(main))
    }

    fn promoted_changes(&self, promotion: &Promotion) -> Result<Vec<Change>> {
        let repo = &self.site.repo;
        repo.changes(&repo.objects.commit(&promotion.from)?.tree, &repo.objects.commit(&promotion.to)?.tree)
    }

    /// After a git that died half way: lets the next one tell its own writes from the person's edits.
    pub(super) fn repair_checkout(&self, main: &str, promotion: &Promotion) -> Result<()> {
        let repo = &self.site.repo;
        repo.remove_ref_lock(&branch_ref(main), Some(&promotion.to));
        let Some(checkout) = self.checkout_of(main)? else { return Ok(()) };
        let has_moved = checkout.head.as_ref() == Some(&promotion.to);
        if !has_moved && checkout.head.as_ref() != Some(&promotion.from) {
            return Ok(());
        }
        for name in ["index.lock", "HEAD.lock", "ORIG_HEAD.lock"] {
            // A git that waits for a person has written its lock already. Ours died before it could.
            let lock = checkout.git_dir().join(name);
            if !wait_for_lock(&lock)
                && lock.metadata().is_ok_and(|metadata| name != "index.lock" || metadata.len() == 0)
            {
                fs::remove_file(&lock).context("could not remove a lock")?;
            }
        }
        let git = || Git::at(&checkout.path).without_hooks().env("GIT_LITERAL_PATHSPECS", "1");
        for change in self.promoted_changes(promotion)? {
            let (file, Some(new)) = (checkout.path.join(&change.path), &change.after) else { continue };
            let Some(metadata) = file.symlink_metadata().ok().filter(|metadata| !metadata.is_dir()) else { continue };
            if metadata.len() == 0 && repo.objects.size(&new.oid)? > 0 {
                // Made, but its content never reached the disk.
                fs::remove_file(&file).context("could not repair a file")?;
                has_moved.then(|| git().args(["checkout-index", "-u", "--", &change.path]).run()).transpose()?;
            } else if !has_moved
                && (metadata.is_symlink() || git().args(["hash-object", "--", &change.path]).oid()? == new.oid)
            {
                let is_new_link = || {
                    fs::read_link(&file).ok().map(|link| link.into_os_string().into_encoded_bytes())
                        == repo.objects.read(&new.oid).ok()
                };
                if !metadata.is_symlink() || is_new_link() {
                    git().args(["update-index", "--add", "--replace", "--", &change.path]).run()?;
                }
            }
        }
        Ok(())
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
