//! Finding the repository.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::command::{failure, path_of};
use super::{Git, Objects};
use crate::error::{Error, Result};
use crate::queue::Oid;

#[derive(Clone)]
pub struct Repo {
    /// Git's common directory, shared by all worktrees.
    pub common: PathBuf,
    /// The git directory of the worktree that the caller is in.
    pub git_dir: PathBuf,
    /// That worktree. `None` in a bare repository or inside `.git`.
    pub worktree: Option<PathBuf>,
    pub objects: Arc<Objects>,
}

impl Repo {
    pub fn discover(dir: &Path) -> Result<Self> {
        const QUESTIONS: [&str; 3] = ["--git-common-dir", "--git-dir", "--show-toplevel"];
        let ask = |questions: &[&str]| Git::at(dir).args(["rev-parse", "--path-format=absolute"]).args(questions);
        // The last question fails where there is no worktree, after the others are answered.
        let output = ask(&QUESTIONS).output()?;
        let mut answers: Vec<_> =
            output.stdout.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()).map(path_of).collect();
        let expected = if output.status.success() { 3 } else { 2 };
        if answers.len() < expected {
            let error = failure("rev-parse", &output);
            return Err(if error.message.contains("not a git repository") {
                Error::new("this folder is not inside a git repository")
                    .hint("change into one, or see esclusa at work with `esclusa demo`")
            } else {
                error
            });
        }
        if answers.len() > expected {
            // A path has a newline in it.
            let one = |question| Ok(path_of(ask(&[question]).run()?.strip_suffix(b"\n").unwrap_or_default()));
            answers = QUESTIONS[..expected].iter().copied().map(one).collect::<Result<_>>()?;
        }
        Ok(Self { git_dir: answers[1].clone(), worktree: answers.get(2).cloned(), ..Self::at(answers[0].clone()) })
    }

    /// The repository with this common directory, seen from no worktree.
    pub fn at(common: PathBuf) -> Self {
        Self { objects: Arc::new(Objects::new(common.clone())), git_dir: common.clone(), worktree: None, common }
    }

    /// A command that needs no worktree.
    pub fn git(&self) -> Git {
        Git::at(&self.common).env("GIT_DIR", &self.common)
    }

    /// Those of these paths in the caller's worktree that `git add` would pass over.
    pub fn ignored<'a>(&self, paths: impl Iterator<Item = &'a str>) -> Result<Vec<String>> {
        let listed: String = paths.flat_map(|path| [path, "\0"]).collect();
        let ignored = self.git_here().args(["check-ignore", "-z", "--stdin"]).input(listed).optional_text()?;
        Ok(ignored.unwrap_or_default().split_terminator('\0').map(str::to_owned).collect())
    }

    /// A command that sees the caller's HEAD.
    pub fn git_here(&self) -> Git {
        self.worktree.as_deref().map_or_else(|| Git::at(&self.git_dir).env("GIT_DIR", &self.git_dir), Git::at)
    }

    pub fn require_worktree(&self) -> Result<&Path> {
        let missing = || {
            Error::new("this command needs a worktree").hint("change into one, or make one with `esclusa start NAME`")
        };
        self.worktree.as_deref().ok_or_else(missing)
    }

    /// The commit that a user's words name.
    pub fn resolve(&self, revision: &str) -> Result<Option<Oid>> {
        let ask = |name: String| {
            self.git_here().args(["rev-parse", "--quiet", "--verify", "--end-of-options", &name]).output()
        };
        // Two steps, since a suffix would become part of a `:/text` search.
        let Some(object) = Oid::parse(&String::from_utf8_lossy(&ask(revision.to_owned())?.stdout)) else {
            return Ok(None);
        };
        self.objects.find(&format!("{object}^{{commit}}"))
    }

    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        self.git_here().args(["config", "--get", key]).optional_text()
    }

    /// The major and minor version of git.
    pub fn git_version(&self) -> Result<(u32, u32)> {
        let version = self.git().arg("version").text()?;
        let mut numbers = version.split([' ', '.']).filter_map(|word| word.parse().ok());
        Ok((numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)))
    }
}
