//! Questions about commits, and making new ones.

use super::command::fields;
use super::{Entry, Git, Repo};
use crate::error::{Context, Error, Result};
use crate::queue::Oid;

/// What one commit has that others lack.
#[derive(Debug, Default)]
pub struct Ahead {
    /// Newest first.
    pub commits: Vec<Oid>,
    /// The shared commits that those stand on.
    pub boundary: Vec<Oid>,
    /// Every new object, commits included.
    pub objects: Vec<Oid>,
}

/// One path that differs between two trees.
#[derive(Clone, Debug)]
pub struct Change {
    pub path: String,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

/// "Name <address>".
#[derive(Clone, Copy)]
pub struct Identity<'a>(pub &'a str);

impl<'a> Identity<'a> {
    /// For commits that never land.
    pub const ESCLUSA: Identity<'static> = Identity("esclusa <esclusa@localhost>");

    pub fn name(self) -> &'a str {
        let name = self.0.split('<').next().unwrap_or_default().trim();
        if name.chars().any(char::is_alphanumeric) { name } else { "unknown" }
    }

    fn address(self) -> &'a str {
        self.0.split_once('<').map_or("", |(_, rest)| rest.trim_end_matches('>'))
    }
}

pub struct NewCommit<'a> {
    pub tree: &'a Oid,
    pub parents: &'a [&'a Oid],
    pub message: &'a str,
    pub author: Identity<'a>,
    pub committer: Identity<'a>,
    pub sign: bool,
    /// Seconds since 1970. With it, the same input gives the same commit.
    pub time: Option<i64>,
}

impl<'a> NewCommit<'a> {
    /// A commit that only carries a tree and its ancestry.
    pub fn scratch(tree: &'a Oid, parents: &'a [&'a Oid], message: &'a str) -> Self {
        Self {
            tree,
            parents,
            message,
            author: Identity::ESCLUSA,
            committer: Identity::ESCLUSA,
            sign: false,
            time: None,
        }
    }
}

impl Repo {
    pub fn commit(&self, new: &NewCommit<'_>) -> Result<Oid> {
        let mut git = self.git().durable().config("i18n.commitEncoding=UTF-8").arg("commit-tree").arg(new.tree);
        for (role, who) in [("AUTHOR", new.author), ("COMMITTER", new.committer)] {
            git = git.env(&format!("GIT_{role}_NAME"), who.name()).env(&format!("GIT_{role}_EMAIL"), who.address());
            if let Some(time) = new.time {
                git = git.env(&format!("GIT_{role}_DATE"), format!("@{time} +0000"));
            }
        }
        for parent in new.parents {
            git = git.arg("-p").arg(parent);
        }
        // commit-tree ignores commit.gpgSign.
        git.arg(if new.sign { "-S" } else { "--no-gpg-sign" }).input(new.message).oid()
    }

    pub fn signs_commits(&self) -> Result<bool> {
        let answer = self.git().args(["config", "--type=bool", "--get", "commit.gpgSign"]).optional_text()?;
        Ok(answer.as_deref() == Some("true"))
    }

    /// Who git takes the caller to be.
    pub fn identity(&self) -> Result<String> {
        let answer = self.git_here().config("user.useConfigOnly=true").args(["var", "GIT_COMMITTER_IDENT"]).text();
        answer.ok().and_then(|line| Some(line[..=line.rfind('>')?].to_owned())).ok_or_else(|| {
            Error::new("git does not know who you are, and landings need an author")
                .hint("run `git config --global user.name NAME` and `git config --global user.email ADDRESS`")
        })
    }

    pub fn is_ancestor(&self, ancestor: &Oid, of: &Oid) -> Result<bool> {
        Ok(ancestor == of || self.git().args(["merge-base", "--is-ancestor"]).args([ancestor, of]).test()?)
    }

    pub fn merge_base(&self, one: &Oid, other: &Oid) -> Result<Option<Oid>> {
        Ok(self.git().arg("merge-base").args([one, other]).optional_text()?.as_deref().and_then(Oid::parse))
    }

    /// `rev-list` of what `commit` has and `others` lack.
    pub fn rev_list(&self, options: &[&str], commit: &Oid, others: &[&Oid]) -> Git {
        self.git().arg("rev-list").args(options).arg(commit).arg("--not").args(others).arg("--")
    }

    /// Fails if an object is missing.
    pub fn ahead(&self, commit: &Oid, others: &[&Oid]) -> Result<Ahead> {
        let mut ahead = Ahead::default();
        for line in self.rev_list(&["--objects", "--boundary"], commit, others).text()?.lines() {
            // Trees and blobs are followed by a space and their path.
            let (id, path) = line.split_once(' ').map_or((line, None), |(id, path)| (id, Some(path)));
            let Some(oid) = Oid::parse(id.trim_start_matches('-')) else { continue };
            if id.starts_with('-') {
                ahead.boundary.push(oid);
                continue;
            }
            ahead.commits.extend(path.is_none().then(|| oid.clone()));
            ahead.objects.push(oid);
        }
        Ok(ahead)
    }

    /// Each file that differs. A rename is a deletion and an addition.
    pub fn changes(&self, from_tree: &Oid, to_tree: &Oid) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        let mut open = vec![(String::new(), Some(from_tree.clone()), Some(to_tree.clone()))];
        while let Some((folder, from, to)) = open.pop() {
            let list = |tree: Option<Oid>| {
                tree.map(|tree| self.objects.list(&tree)).transpose().map(Option::unwrap_or_default)
            };
            let (from, to) = (list(from)?, list(to)?);
            let mut pairs = std::collections::BTreeMap::<&str, [Option<&Entry>; 2]>::new();
            for (side, listing) in [&from, &to].into_iter().enumerate() {
                listing.iter().for_each(|(name, entry)| pairs.entry(name).or_default()[side] = Some(entry));
            }
            for (name, pair) in pairs.into_iter().filter(|(_, [before, after])| before != after) {
                let [from, to] = pair.map(|entry| entry.filter(|entry| entry.is_tree()).map(|entry| entry.oid.clone()));
                let [before, after] = pair.map(|entry| entry.filter(|entry| !entry.is_tree()).cloned());
                if from.is_some() || to.is_some() {
                    open.push((format!("{folder}{name}/"), from, to));
                }
                if before.is_some() || after.is_some() {
                    changes.push(Change { path: format!("{folder}{name}"), before, after });
                }
            }
        }
        changes.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(changes)
    }

    /// `git diff`, free of the user's diff settings and of programs that attributes name.
    pub fn diff(&self, options: &[&str], from: &Oid, to: &Oid) -> Git {
        let git =
            self.git().config("core.quotePath=false").args(["diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv"]);
        git.args(options).args([from, to])
    }

    /// `tree` with these paths set, or removed where there is no entry.
    pub fn edit_tree(&self, tree: &Oid, edits: &[(&str, Option<&Entry>)]) -> Result<Oid> {
        let scratch = tempfile::tempdir().context("could not make a temporary folder")?;
        let git = || {
            let git = self
                .git()
                .durable()
                .without_hooks()
                .config("core.sparseCheckout=false")
                .config("core.splitIndex=false");
            git.config("core.fsmonitor=false").env("GIT_INDEX_FILE", scratch.path().join("index"))
        };
        let lines = edits.iter().map(|(path, entry)| match entry {
            Some(entry) => format!("{:o} {}\t{path}\0", entry.mode, entry.oid),
            None => format!("0 {}\t{path}\0", "0".repeat(tree.as_str().len())),
        });
        git().arg("read-tree").arg(tree).run()?;
        git().args(["update-index", "--replace", "-z", "--index-info"]).input(lines.collect::<String>()).run()?;
        git().arg("write-tree").oid()
    }

    /// The short id and the subject of each commit in the range, newest first.
    pub fn subjects(&self, options: &[&str], commit: &Oid, others: &[&Oid]) -> Result<Vec<(Oid, String)>> {
        let options = [options, &["--no-commit-header", "--encoding=UTF-8", "--format=%H %s%x00"]].concat();
        let output = self.rev_list(&options, commit, others).run()?;
        let parse = |field: &[u8]| {
            let line = String::from_utf8_lossy(field);
            let (id, subject) = line.trim_start().split_once(' ')?;
            Some((Oid::parse(id)?, subject.to_owned()))
        };
        Ok(fields(&output).filter_map(parse).collect())
    }
}
