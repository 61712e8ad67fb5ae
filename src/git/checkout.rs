//! A private checkout: it borrows the repository's objects and shares nothing else.
//!
//! It has two git directories. Ours holds the index by which changes are judged. The `.git` that programs in the
//! checkout see is made anew for each run, so their `git stash`, `git config` or `git commit` harms nothing.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::merge::c_quoted;
use super::{Git, Repo};
use crate::error::{Context, Result};
use crate::queue::Oid;

/// Whatever the user's own settings say, the checkout holds the whole tree, and every change to it shows.
const SETTINGS: &str = "[core]
\tbare = false
\tsparseCheckout = false
\tautocrlf = false
\tsafecrlf = false
\tfileMode = true
\tsymlinks = true
\ttrustctime = true
\tcheckStat = default
\tignoreStat = false
\tfsmonitor = false
\tsplitIndex = false
\tuntrackedCache = false
[index]
\tsparse = false
\tskipHash = false
[checkout]
\tworkers = 0
[submodule]
\trecurse = false
[gc]
\tauto = 0
[maintenance]
\tauto = false
";

/// Real content in place of pointers, even for a user who fetches LFS files only on demand.
const LFS_SETTINGS: &str = "[filter \"lfs\"]
\tprocess = git-lfs filter-process
\trequired = true
[lfs]
\tfetchInclude =
\tfetchExclude =
\tskipDownloadErrors = false
";

pub struct Checkout<'a> {
    pub(super) repo: &'a Repo,
    pub dir: PathBuf,
    pub(super) git_dir: PathBuf,
    /// Git directories whose objects and submodules it borrows. The first also lends its settings.
    pub(super) lenders: Vec<PathBuf>,
    /// Held by whoever may use the checkout.
    pub(super) lock: &'a File,
}

impl<'a> Checkout<'a> {
    pub fn new(repo: &'a Repo, dir: PathBuf, git_dir: PathBuf, lock: &'a File) -> Self {
        Self { repo, dir, git_dir, lenders: vec![repo.common.clone()], lock }
    }

    /// git holds the lock too, so that a successor waits for it if esclusa is killed.
    pub(super) fn git(&self) -> Result<Git> {
        let lock = self.lock.try_clone().context("could not share a slot's lock")?;
        Ok(Git::at(&self.dir).env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &self.dir).without_hooks().stdin(lock))
    }

    /// Makes the tracked files equal `commit`, rewriting only those that differ, and removes all untracked paths
    /// that `keep` does not claim.
    pub fn switch(&self, commit: &Oid, keep: &dyn Fn(&str) -> bool) -> Result<()> {
        self.attach(commit)?;
        self.remove_submodules_not_in(commit)?;
        // Before the switch, so that stale files cannot keep a deleted folder alive.
        let kept = self.clean(keep)?;
        self.git()?.args(["checkout", "--quiet", "--force"]).run()?;
        // What was worth keeping may depend on files that have just changed or gone.
        let mut kept = self.prune_all(kept, keep)?;
        kept.retain(|path| !path.ends_with("__pycache__"));
        let has_submodules = self.dir.join(".gitmodules").exists();
        let now_tracked =
            !kept.is_empty() && !self.literal()?.args(["ls-files", "-z", "--"]).args(&kept).run()?.is_empty();
        if now_tracked || self.git_dir.join("modules").exists() {
            self.clean(keep)?;
        }
        if has_submodules {
            self.switch_submodules(keep)?;
        }
        self.expose(commit).context(format_args!("could not prepare {}", self.dir.display()))
    }

    /// Whether it has files, and no index to tell which of them were tracked.
    pub fn has_lost_its_index(&self) -> bool {
        self.dir.exists() && !self.git_dir.join("index").exists()
    }

    /// The commit that it was last switched to.
    pub fn head(&self) -> Option<Oid> {
        Oid::parse(fs::read_to_string(self.git_dir.join("HEAD")).ok()?.trim())
    }

    /// Removes the tracked files, so that the next switch writes them all.
    pub fn remove_tracked(&self) -> Result<()> {
        for path in self.git()?.args(["ls-files", "-z"]).paths()? {
            // A gate may have put a link in place of a folder.
            if !is_behind_a_link(&self.dir, &path) {
                let _ = fs::remove_file(self.dir.join(path));
            }
        }
        Ok(())
    }

    /// Gives programs in the checkout these refs: lines of an id, a space and a name.
    pub fn show_refs(&self, refs: &[u8]) -> Result<()> {
        fs::write(self.dir.join(".git/packed-refs"), refs)
            .context(format_args!("could not prepare {}", self.dir.display()))
    }

    pub(super) fn literal(&self) -> Result<Git> {
        Ok(self.git()?.env("GIT_LITERAL_PATHSPECS", "1"))
    }

    pub(super) fn attach(&self, commit: &Oid) -> Result<()> {
        // The holder of the lock is the only git that can be at work here.
        let _ = fs::remove_file(self.git_dir.join("index.lock"));
        let made = fs::create_dir_all(&self.dir).and_then(|()| self.write_git_dir(&self.git_dir, commit));
        made.context(format_args!("could not prepare {}", self.dir.display()))
    }

    fn write_git_dir(&self, git_dir: &Path, head: &Oid) -> std::io::Result<()> {
        for folder in ["objects/info", "refs", "info"] {
            fs::create_dir_all(git_dir.join(folder))?;
        }
        let mut config = match head.as_str().len() {
            40 => b"[core]\n\trepositoryFormatVersion = 0\n".to_vec(),
            _ => b"[core]\n\trepositoryFormatVersion = 1\n[extensions]\n\tobjectFormat = sha256\n".to_vec(),
        };
        if let Some(lender) = self.lenders.first() {
            config.extend(setting("lfs", "storage", &lender.join("lfs")));
            config.extend(setting("include", "path", &lender.join("config")));
            if lender.join("lfs").is_dir() {
                config.extend(LFS_SETTINGS.bytes());
            }
            for file in ["shallow", "info/attributes", "info/exclude"] {
                write_if_different(&git_dir.join(file), fs::read(lender.join(file)).ok().as_deref())?;
            }
        }
        config.extend(SETTINGS.bytes().chain(setting("core", "hooksPath", &git_dir.join("hooks"))));
        let stores = self.lenders.iter().map(|lender| lender.join("objects")).chain([self.git_dir.join("objects")]);
        let alternates: String =
            stores.filter(|store| !store.starts_with(git_dir)).map(|store| c_quoted(&store) + "\n").collect();
        write_if_different(&git_dir.join("config"), Some(&config))?;
        write_if_different(&git_dir.join("objects/info/alternates"), Some(alternates.as_bytes()))?;
        write_if_different(&git_dir.join("HEAD"), Some(format!("{head}\n").as_bytes()))
    }

    fn expose(&self, commit: &Oid) -> std::io::Result<()> {
        let dot_git = self.dir.join(".git");
        remove(&dot_git)?;
        self.write_git_dir(&dot_git, commit)?;
        // git replaces an index and never edits it, so ours is safe.
        let (ours, theirs) = (self.git_dir.join("index"), dot_git.join("index"));
        fs::hard_link(&ours, &theirs).or_else(|_| fs::copy(&ours, &theirs).map(drop))
    }

    /// Untracked and ignored paths. A folder with no tracked file in it is one path.
    pub fn untracked(&self) -> Result<Vec<PathBuf>> {
        let paths = self.git()?.args(["ls-files", "--others", "--directory", "-z"]).paths()?;
        Ok(paths.iter().map(|path| path.components().collect()).collect())
    }

    /// Returns the untracked paths in which something was kept.
    fn clean(&self, keep: &dyn Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
        self.prune_all(self.untracked()?, keep)
    }

    fn prune_all(&self, paths: Vec<PathBuf>, keep: &dyn Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
        let mut kept = Vec::new();
        for path in paths {
            let folders = || {
                path.ancestors().skip(1).filter(|folder| *folder != Path::new("")).map(|folder| self.dir.join(folder))
            };
            // A folder may have become a link since it was listed.
            if is_behind_a_link(&self.dir, &path) {
                continue;
            }
            if self.prune(&path, keep).context(format_args!("could not remove {}", self.dir.join(&path).display()))? {
                kept.push(path);
            } else {
                // To Python, even an empty folder is a package.
                let _ = folders().try_for_each(fs::remove_dir);
            }
        }
        Ok(kept)
    }

    fn prune(&self, path: &Path, keep: &dyn Fn(&str) -> bool) -> std::io::Result<bool> {
        let full = self.dir.join(path);
        if keep(&path.to_string_lossy()) {
            return Ok(true);
        }
        let mut kept = false;
        if full.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
            make_writable(&full);
            for entry in fs::read_dir(&full)? {
                kept |= self.prune(&path.join(entry?.file_name()), keep)?;
            }
        }
        if kept { Ok(true) } else { remove(&full).map(|()| false) }
    }

    /// The tracked files that no longer equal the commit.
    pub fn modified(&self) -> Result<Vec<String>> {
        let differing = || self.git()?.args(["diff-files", "--name-only", "--ignore-submodules=all", "-z"]).paths();
        let mut paths = differing()?;
        if !paths.is_empty() {
            // A file that was only touched counts until git has read it.
            self.git()?.args(["update-index", "-q", "--ignore-submodules", "--refresh"]).output_among(&[0, 1])?;
            paths = differing()?;
        }
        let mut modified = Vec::new();
        for (index, path) in paths.iter().enumerate() {
            if (index >= 50 && !modified.is_empty()) || !self.is_byte_for_byte(path)? {
                modified.push(path.to_string_lossy().into_owned());
            }
        }
        modified.extend(self.modified_in_submodules()?);
        Ok(modified)
    }

    /// A file that was committed with line ends that its attributes forbid always looks changed to git.
    fn is_byte_for_byte(&self, path: &Path) -> Result<bool> {
        use std::os::unix::fs::PermissionsExt;
        let Some(metadata) = self.dir.join(path).symlink_metadata().ok().filter(fs::Metadata::is_file) else {
            return Ok(false);
        };
        let mode = if metadata.permissions().mode() & 0o100 == 0 { "100644" } else { "100755" };
        let content = self.git()?.args(["hash-object", "--no-filters", "--"]).arg(path).oid()?;
        let staged = self.literal()?.args(["ls-files", "--stage", "--"]).arg(path).text()?;
        Ok(staged.starts_with(&format!("{mode} {content}")))
    }

    /// Removes a file or folder, even one that its owner made read-only.
    pub fn remove(path: &Path) -> std::io::Result<()> {
        remove(path)
    }
}

/// Whether a folder of `path` under `dir` is a link, which could lead anywhere.
pub fn is_behind_a_link(dir: &Path, path: &Path) -> bool {
    path.ancestors().skip(1).any(|folder| folder != "" && dir.join(folder).is_symlink())
}

fn setting(section: &str, key: &str, path: &Path) -> Vec<u8> {
    let mut line = format!("[{section}]\n\t{key} = \"").into_bytes();
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b'\n' => line.extend(b"\\n"),
            b'"' | b'\\' => line.extend([b'\\', byte]),
            _ => line.push(byte),
        }
    }
    line.extend(b"\"\n");
    line
}

fn write_if_different(path: &Path, content: Option<&[u8]>) -> std::io::Result<()> {
    if fs::read(path).ok().as_deref() == content {
        return Ok(());
    }
    // Removed first: ext4 flushes a file that is truncated and rewritten.
    remove(path)?;
    content.map_or(Ok(()), |content| fs::write(path, content))
}

fn make_writable(folder: &Path) {
    let _ = fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o755));
}

fn remove(path: &Path) -> std::io::Result<()> {
    match path.symlink_metadata() {
        Err(_) => Ok(()),
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            make_writable(path);
            fs::read_dir(path)?.try_for_each(|entry| remove(&entry?.path()))?;
            fs::remove_dir(path)
        }),
        Ok(_) => fs::remove_file(path),
    }
}
