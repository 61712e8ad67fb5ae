//! A slot: a private checkout that persists, so that its build caches do.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{LazyLock, Once};

use super::Site;
use crate::config::{Config, Globs};
use crate::error::{Context, Result};
use crate::git::{Checkout, branch_ref};
use crate::process;
use crate::queue::Oid;
use crate::store::lock_file;

/// Dependencies and build output, whose tools notice changed sources by themselves.
pub(super) static ALWAYS_KEPT: LazyLock<Globs> = LazyLock::new(|| {
    let names = "target node_modules vendor .venv venv .tox .nox .gradle .build Pods .zig-cache \
        .dart_tool .stack-work dist-newstyle **/.yarn/cache";
    Globs::known(&names.split_whitespace().collect::<Vec<_>>())
});

/// Folders that only the tool that writes them reads.
const PRIVATE_CACHES: [&str; 5] = ["__pycache__", ".pytest_cache", ".ruff_cache", ".mypy_cache", ".hypothesis"];

/// Whether this very path stays from run to run, with all that is in it.
pub(super) fn is_kept(config: &Config, path: &str) -> bool {
    ALWAYS_KEPT.names(path) || config.gate.keep.names(path)
}

/// Changes whenever a file at or under these paths is made, written or removed.
pub(super) fn fingerprint(roots: impl Iterator<Item = PathBuf>) -> i64 {
    let is_shared = |entry: &walkdir::DirEntry| !PRIVATE_CACHES.iter().any(|name| entry.file_name() == *name);
    let entries = roots.flat_map(|root| walkdir::WalkDir::new(root).into_iter().filter_entry(is_shared)).flatten();
    let stamps = entries
        .filter_map(|entry| entry.metadata().ok())
        .map(|file| file.ctime() ^ file.ctime_nsec() ^ file.size().cast_signed());
    stamps.fold(0, i64::wrapping_add)
}

pub struct Slot<'a> {
    site: &'a Site,
    name: String,
    lock: File,
    released: Once,
}

impl<'a> Slot<'a> {
    /// Waits until whatever last ran in the slot is gone.
    pub fn take(site: &'a Site, name: &str) -> Result<Self> {
        site.cache.claim()?;
        // In the state directory, so that deleting the cache cannot let a second holder in.
        let lock = lock_file(&site.store.path(format!("locks/slot-{name}")))?;
        lock.lock().context("could not lock a slot")?;
        let slot = Self { site, name: name.to_owned(), lock, released: Once::new() };
        if slot.path("in-use").exists() {
            process::end_strays(&slot.dir());
        }
        let marked = fs::create_dir_all(slot.path("")).and_then(|()| fs::write(slot.path("in-use"), ""));
        marked.context(format_args!("could not make the slot {}", slot.path("").display()))?;
        Ok(slot)
    }

    pub(super) fn path(&self, file: &str) -> PathBuf {
        self.site.cache.path("slots").join(&self.name).join(file)
    }

    pub fn dir(&self) -> PathBuf {
        self.path("work")
    }

    pub fn lock(&self) -> &File {
        &self.lock
    }

    /// Lets the next run have it. Nothing may be done in it afterwards.
    pub(super) fn release(&self) {
        self.released.call_once(|| {
            let _ = fs::remove_file(self.path("in-use"));
            let _ = self.lock.unlock();
        });
    }

    pub fn checkout(&self) -> Checkout<'_> {
        Checkout::new(&self.site.repo, self.dir(), self.path("git"), &self.lock)
    }

    /// Whether `path` is Python bytecode that was made after its source last changed. Python itself compares only
    /// the size and the whole second, and would run the last candidate's code.
    pub(super) fn is_current_bytecode(&self, path: &str) -> bool {
        let is_current = || {
            let (folder, name) = path.strip_suffix(".pyc")?.rsplit_once("__pycache__/")?;
            let source =
                self.dir().join(format!("{folder}{}.py", name.rsplit_once(".cpython-")?.0)).symlink_metadata().ok()?;
            let made = self.dir().join(path).symlink_metadata().ok()?;
            Some(source.is_file() && (source.ctime(), source.ctime_nsec()) < (made.mtime(), made.mtime_nsec()))
        };
        is_current().unwrap_or(false)
    }

    /// Cargo takes any build that is newer than the sources for theirs, even one made from another checkout.
    pub(super) fn outdate_rust_builds(&self, tree: &Oid) -> Result<()> {
        let (dir, now) = (self.dir(), std::time::SystemTime::now());
        self.site.repo.objects.walk(tree, &mut |path, entry| {
            if path.ends_with(".rs") && !entry.is_link() {
                let _ = File::open(dir.join(path)).and_then(|file| file.set_modified(now));
            }
            true
        })
    }

    /// Leaves exactly `commit` in the slot, plus the untracked paths that `keep` claims.
    pub fn switch(&self, commit: &Oid, keep: &dyn Fn(&str) -> bool) -> Result<()> {
        let repo = &self.site.repo;
        // Gates ask for tags and compare with branches, so they get a copy of those.
        let refs = || {
            let branches = self.site.store.head().map(|head| [head.main_branch, head.stage_branch]);
            let git =
                repo.git().args(["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags", "refs/remotes"]);
            git.args(branches.iter().flatten().map(|branch| branch_ref(branch))).run()
        };
        std::thread::scope(|scope| {
            let refs = scope.spawn(|| {
                // Nothing else keeps a candidate from `git gc`.
                repo.set_own_ref(&format!("refs/esclusa/slots/{}", self.name), commit, true)?;
                refs()
            });
            self.check_out(commit, keep)?;
            self.checkout().show_refs(&refs.join().expect("listing refs does not panic")?)
        })
    }

    fn check_out(&self, commit: &Oid, keep: &dyn Fn(&str) -> bool) -> Result<()> {
        let (checkout, objects) = (self.checkout(), &self.site.repo.objects);
        let before = checkout.head();
        // git rewrites only files whose content differs, though attributes also decide what is written.
        let is_stale = before.as_ref().is_some_and(|before| self.attributes_differ(before, commit).unwrap_or(true));
        let cleared = if is_stale { checkout.remove_tracked() } else { Ok(()) };
        if !checkout.has_lost_its_index() && cleared.and_then(|()| checkout.switch(commit, keep)).is_ok() {
            return Ok(());
        }
        // A crash can leave the index unreadable. Without it, a tracked `vendor` would pass for a cache.
        let tree = before.and_then(|before| objects.tip(&before).ok()).map(|tip| tip.tree);
        let was_tracked = |path: &str| tree.iter().all(|tree| objects.entry(tree, path).is_ok_and(|it| it.is_some()));
        let _ = Checkout::remove(&self.path("git"));
        checkout.switch(commit, &|path| keep(path) && !was_tracked(path)).inspect_err(|_| {
            // No index says which of these files the failed checkout wrote.
            let _ = ["work", "git"].map(|part| Checkout::remove(&self.path(part)));
        })
    }

    fn attributes_differ(&self, one: &Oid, other: &Oid) -> Result<bool> {
        let repo = &self.site.repo;
        let changes = repo.changes(&repo.objects.commit(one)?.tree, &repo.objects.commit(other)?.tree)?;
        Ok(changes.iter().any(|change| change.path.ends_with(".gitattributes")))
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.release();
    }
}
