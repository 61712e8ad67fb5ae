//! People's and agents' worktrees: where they are and what state they are in.

use std::fs;
use std::path::{Path, PathBuf};

use super::command::{fields, path_of};
use super::{Git, NewCommit, Repo, branch_ref};
use crate::error::{Context, Result};
use crate::queue::Oid;

#[derive(Clone, Debug, Default)]
pub struct Worktree {
    pub path: PathBuf,
    pub head: Option<Oid>,
    pub branch: Option<String>,
    pub bare: bool,
    pub locked: bool,
}

/// A git command that stopped half way and waits for its user.
#[derive(Clone, Debug)]
pub struct Operation {
    pub name: &'static str,
    /// The branch that it will return to, while HEAD is detached.
    pub branch: Option<String>,
}

#[derive(Debug, Default)]
pub struct Status {
    pub head: Option<Oid>,
    pub branch: Option<String>,
    /// Tracked files with staged or unstaged changes.
    pub changed: Vec<String>,
    pub untracked: Vec<String>,
    /// Those of `changed` that are submodules with uncommitted changes of their own.
    pub edited_submodules: Vec<String>,
}

impl Repo {
    /// The primary checkout, or the bare repository, comes first.
    pub fn worktrees(&self) -> Result<Vec<Worktree>> {
        let mut worktrees: Vec<Worktree> = Vec::new();
        for field in fields(&self.git().args(["worktree", "list", "--porcelain", "-z"]).run()?) {
            if let Some(path) = field.strip_prefix(b"worktree ") {
                worktrees.push(Worktree { path: path_of(path), ..Worktree::default() });
            }
            let (Some(last), field) = (worktrees.last_mut(), String::from_utf8_lossy(field)) else { continue };
            match field.split_once(' ').unwrap_or((&field, "")) {
                ("HEAD", id) => {
                    last.head = Oid::parse(id).filter(|oid| oid.as_str().bytes().any(|digit| digit != b'0'))
                }
                ("branch", name) => last.branch = name.strip_prefix("refs/heads/").map(str::to_owned),
                ("bare", _) => last.bare = true,
                ("locked", _) => last.locked = true,
                _ => {}
            }
        }
        // git cannot tell where the primary checkout of a separate git directory is, and names the directory.
        if let Some(first) = worktrees.first_mut().filter(|first| !first.bare && first.path == self.common) {
            let named = || self.git().args(["config", "core.worktree"]).optional_text().ok().flatten();
            let here = self.worktree.clone().filter(|_| self.git_dir == self.common);
            first.path =
                here.or_else(|| self.common.join(named()?).canonicalize().ok()).unwrap_or_else(|| self.common.clone());
        }
        Ok(worktrees)
    }

    /// The worktrees that have `branch` checked out, or will return to it after a rebase or a bisection.
    /// One whose folder is missing counts, as it does for git: it may be on a disk that is not mounted.
    pub fn users_of(&self, branch: &str) -> Result<Vec<Worktree>> {
        let uses = |worktree: &Worktree| match &worktree.branch {
            Some(checked_out) => checked_out == branch,
            None => operation_in(&worktree.path).is_some_and(|operation| operation.branch.as_deref() == Some(branch)),
        };
        Ok(self.worktrees()?.into_iter().filter(|worktree| !worktree.bare && uses(worktree)).collect())
    }

    /// A commit of the caller's worktree as it is, untracked files included unless a pattern of `left_out` names
    /// them. Its index is left alone.
    pub fn snapshot<'a>(&self, head: &Oid, left_out: impl Iterator<Item = &'a String>) -> Result<Oid> {
        let scratch = tempfile::tempdir().context("could not make a temporary folder")?;
        let (index, real) = (scratch.path().join("index"), self.git_dir.join("index"));
        // With its time, by which git knows which entries to distrust.
        let copied =
            fs::copy(&real, &index).and_then(|_| fs::File::open(&index)?.set_modified(real.metadata()?.modified()?));
        let git =
            || self.git_here().durable().without_hooks().config("core.splitIndex=false").env("GIT_INDEX_FILE", &index);
        if copied.is_err() {
            git().arg("read-tree").arg(head).run()?;
        }
        let git = || git().config("core.safecrlf=false");
        git().args(["add", "--update", "--sparse"]).run()?;
        let excluded = left_out.map(|pattern| format!("--exclude={}", pattern.trim_start_matches("./")));
        let untracked = git().args(["ls-files", "--others", "--exclude-standard", "-z"]).args(excluded).run()?;
        if !untracked.is_empty() {
            git().args(["update-index", "--add", "--replace", "-z", "--stdin"]).input(untracked).run()?;
        }
        let tree = git().arg("write-tree").oid()?;
        if tree == self.objects.commit(head)?.tree {
            return Ok(head.clone());
        }
        let time =
            self.git().args(["rev-list", "-1", "--no-commit-header", "--format=%ct"]).arg(head).text()?.parse().ok();
        self.commit(&NewCommit { time, ..NewCommit::scratch(&tree, &[head], "Uncommitted changes") })
    }
}

impl Repo {
    /// The folders of all linked worktrees, read without starting git.
    pub fn linked_worktree_paths(&self) -> Vec<PathBuf> {
        self.linked_worktrees().map(|(folder, _)| folder).collect()
    }

    /// Each folder with its git directory.
    fn linked_worktrees(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        let records =
            fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten().map(|entry| entry.path());
        records.filter_map(|record| {
            let link = path_of(fs::read(record.join("gitdir")).ok()?.trim_ascii_end());
            Some((record.join(link).parent()?.to_owned(), record))
        })
    }

    /// Whether git has staged changes for the linked worktree at `folder`, which may be missing.
    pub fn has_staged_in(&self, folder: &Path) -> Result<bool> {
        let Some((_, git_dir)) = self.linked_worktrees().find(|(other, _)| other == folder) else { return Ok(false) };
        let git = Git::at(&git_dir).env("GIT_DIR", &git_dir);
        Ok(git_dir.join("index").exists() && !git.args(["diff-index", "--cached", "--quiet", "HEAD", "--"]).test()?)
    }

    /// Whether `folder` is the top of one of this repository's worktrees.
    pub fn owns(&self, folder: &Path) -> bool {
        git_dir_of(folder).canonicalize().is_ok_and(|git_dir| git_dir.starts_with(&self.common))
    }
}

impl Worktree {
    /// What makes it let go of its branch.
    pub fn way_to_leave(&self) -> &'static str {
        match self.path.is_dir() {
            true => "run `git switch --detach` there",
            false => {
                "that folder is missing: run `git worktree repair` where it is now, or `git worktree prune` if it is gone for good"
            }
        }
    }

    pub fn operation(&self) -> Option<Operation> {
        operation_in(&self.path)
    }

    pub fn git_dir(&self) -> PathBuf {
        git_dir_of(&self.path)
    }
}

impl Status {
    pub fn of(worktree: &Path) -> Result<Self> {
        Self::from(Git::at(worktree))
    }

    /// Git LFS stores each file that git merely compares, so where its own folder is read-only it needs another.
    pub fn with_lfs_storage(worktree: &Path, storage: &Path) -> Result<Self> {
        let mut setting = std::ffi::OsString::from("lfs.storage=");
        setting.push(storage);
        Self::from(Git::at(worktree).config(setting))
    }

    fn from(git: Git) -> Result<Self> {
        let options = [
            "--porcelain=v2",
            "-z",
            "--branch",
            "--no-ahead-behind",
            "-unormal",
            "--no-renames",
            "--ignore-submodules=untracked",
        ];
        let output = git.arg("status").args(options).run()?;
        let mut status = Self::default();
        for field in fields(&output).map(String::from_utf8_lossy) {
            let after = |words: usize| field.splitn(words + 1, ' ').last().unwrap_or_default().to_owned();
            match field.as_bytes() {
                _ if field.starts_with("# branch.oid ") => status.head = Oid::parse(&after(2)),
                _ if field.starts_with("# branch.head ") => {
                    status.branch = Some(after(2)).filter(|name| name != "(detached)")
                }
                [b'1', rest @ ..] => {
                    status.changed.push(after(8));
                    status.edited_submodules.extend(matches!(rest, [_, _, _, _, b'S', _, b'M', ..]).then(|| after(8)));
                }
                [b'u', ..] => status.changed.push(after(10)),
                [b'?', ..] => status.untracked.push(after(1)),
                _ => {}
            }
        }
        Ok(status)
    }
}

impl Operation {
    pub fn in_git_dir(git_dir: &Path) -> Option<Self> {
        const SIGNS: [(&str, &str, &str); 6] = [
            ("rebase", "rebase-merge", "rebase-merge/head-name"),
            ("rebase", "rebase-apply", "rebase-apply/head-name"),
            ("merge", "MERGE_HEAD", ""),
            ("cherry-pick", "CHERRY_PICK_HEAD", ""),
            ("revert", "REVERT_HEAD", ""),
            ("bisect", "BISECT_START", "BISECT_START"),
        ];
        let (name, _, holds_branch) = SIGNS.into_iter().find(|(_, sign, _)| git_dir.join(sign).exists())?;
        let branch = fs::read_to_string(git_dir.join(holds_branch)).ok();
        Some(Self { name, branch: branch.map(|name| name.trim().trim_start_matches(&branch_ref("")).to_owned()) })
    }
}

fn git_dir_of(worktree: &Path) -> PathBuf {
    let dot_git = worktree.join(".git");
    let link = fs::read(&dot_git).ok();
    link.as_deref()
        .and_then(|link| link.strip_prefix(b"gitdir: "))
        .map_or(dot_git, |path| worktree.join(path_of(path.trim_ascii_end())))
}

fn operation_in(worktree: &Path) -> Option<Operation> {
    Operation::in_git_dir(&git_dir_of(worktree))
}
