//! Unlanded work, as early warning sees it: a commit, and perhaps a worktree's edits on top of it.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Party;
use crate::error::Result;
use crate::git::{Git, Repo, Worktree};
use crate::queue::{Oid, Proposal};

/// Larger untracked files are data or build output, and too slow to read on each `status`.
const LARGEST_UNTRACKED: u64 = 1 << 20;
const MOST_UNTRACKED: usize = 500;

pub(super) struct Work {
    pub party: Party,
    pub commit: Oid,
    /// Where it forks from `stage`, if that is on record.
    pub base: Option<Oid>,
    pub edits: Option<Edits>,
}

/// A worktree's uncommitted changes.
pub(super) struct Edits {
    dir: PathBuf,
    git_dir: PathBuf,
    pub paths: Vec<String>,
    /// Differs once any of the files is written again.
    stamp: blake3::Hash,
}

impl Work {
    pub fn of_proposal(proposal: &Proposal) -> Self {
        let party = Party { name: proposal.name().to_owned(), proposal: Some(proposal.id), ..Party::default() };
        Self { party, commit: proposal.commit.clone(), base: Some(proposal.base.clone()), edits: None }
    }

    pub fn of_worktree(worktree: &Worktree, edits: Option<Edits>) -> Option<Self> {
        let path = worktree.path.to_string_lossy().into_owned();
        let name = worktree.branch.clone().unwrap_or_else(|| path.clone());
        let party = Party { name, proposal: None, worktree: Some(path), uncommitted: edits.is_some() };
        Some(Self { party, commit: worktree.head.clone()?, base: None, edits })
    }

    /// The same for the same content.
    pub fn version(&self) -> String {
        self.edits.as_ref().map_or_else(|| self.commit.to_string(), |edits| format!("{} {}", self.commit, edits.stamp))
    }
}

impl Edits {
    /// `None` if there are none, or if a merge or rebase has left the files half way.
    pub fn read(repo: &Repo, worktree: &Worktree) -> Result<Option<Self>> {
        // A sandboxed agent can point its `.git` at settings of its own, whose programs must not run here.
        let is_ours = |dir: &PathBuf| *dir == repo.common || dir.parent() == Some(&repo.common.join("worktrees"));
        let git_dir = worktree.git_dir().canonicalize().ok().filter(is_ours);
        let Some(git_dir) = git_dir.filter(|_| worktree.operation().is_none()) else { return Ok(None) };
        let options = ["--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=all"];
        let listed = git_in(&worktree.path, &git_dir).arg("status").args(options).text()?;
        let (mut paths, mut stamp, mut untracked) = (Vec::new(), blake3::Hasher::new(), 0);
        for (state, path) in listed.split('\0').filter_map(|line| line.split_at_checked(3)) {
            let file = worktree.path.join(path).symlink_metadata().ok();
            if state == "?? " {
                untracked += 1;
                let is_small = file.as_ref().is_some_and(|file| !file.is_dir() && file.len() <= LARGEST_UNTRACKED);
                if !is_small || untracked > MOST_UNTRACKED {
                    continue;
                }
            }
            let facts = file.map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
            stamp.update(format!("{path}\0{facts:?}\0").as_bytes());
            paths.push(path.to_owned());
        }
        Ok((!paths.is_empty()).then(|| Self { dir: worktree.path.clone(), git_dir, paths, stamp: stamp.finalize() }))
    }

    pub fn git(&self) -> Git {
        git_in(&self.dir, &self.git_dir)
    }
}

fn git_in(dir: &Path, git_dir: &Path) -> Git {
    Git::at(dir).env("GIT_DIR", git_dir).env("GIT_WORK_TREE", dir).without_hooks().config("core.fsmonitor=false")
}

/// The paths that some work changes.
#[derive(Default)]
pub(super) struct Paths(pub BTreeSet<String>);

impl Paths {
    /// Those that both change, or that one makes a file and the other a folder. Only there can they conflict.
    pub fn shared_with(&self, other: &Self) -> Vec<String> {
        let (few, many) = if self.0.len() <= other.0.len() { (self, other) } else { (other, self) };
        few.0.iter().filter(|path| many.touches(path)).cloned().collect()
    }

    pub fn touches(&self, path: &str) -> bool {
        let folder = format!("{path}/");
        self.0.contains(path)
            || path.match_indices('/').any(|(end, _)| self.0.contains(&path[..end]))
            || self.0.range(folder.clone()..).next().is_some_and(|next| next.starts_with(&folder))
    }
}
