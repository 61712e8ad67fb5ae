//! Submodules in a private checkout, from whichever worktree has their commits.

use std::fs;
use std::path::{Path, PathBuf};

use super::command::{fields, path_of};
use super::{Checkout, Git, Repo, is_behind_a_link};
use crate::error::{Context, Error, Result};
use crate::queue::Oid;

/// Under git's common directory: submodule commits of proposals, which outlive their worktree.
const SAVED: &str = "esclusa/submodules";

struct Submodule {
    name: String,
    path: PathBuf,
    commit: Oid,
}

impl<'a> Checkout<'a> {
    fn submodules(&self) -> Result<Vec<Submodule>> {
        if !self.dir.join(".gitmodules").is_file() {
            return Ok(Vec::new());
        }
        let declared =
            self.git()?.args(["config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$"]);
        let mut submodules = Vec::new();
        for field in fields(&declared.output_among(&[0, 1])?.stdout) {
            let Some(split) = field.iter().position(|&byte| byte == b'\n') else { continue };
            let (key, path) = (String::from_utf8_lossy(&field[..split]), path_of(&field[split + 1..]));
            let staged = self.literal()?.args(["ls-files", "--stage", "-z", "--"]).arg(&path).output()?.stdout;
            let staged = String::from_utf8_lossy(&staged);
            let is_exact = staged.ends_with(&format!("\t{}\0", path.to_string_lossy()));
            let commit = staged
                .strip_prefix("160000 ")
                .filter(|_| is_exact)
                .and_then(|rest| Oid::parse(rest.split(' ').next()?));
            let name = key["submodule.".len()..key.len() - ".path".len()].to_owned();
            submodules.extend(commit.map(|commit| Submodule { name, path, commit }));
        }
        Ok(submodules)
    }

    fn inner(&self, submodule: &Submodule) -> Checkout<'a> {
        let linked = self
            .lenders
            .iter()
            .flat_map(|lender| fs::read_dir(lender.join("worktrees")).into_iter().flatten().flatten());
        let outer: Vec<_> = self.lenders.iter().cloned().chain(linked.map(|entry| entry.path())).collect();
        let absorbed = outer.iter().map(|git_dir| git_dir.join("modules").join(&submodule.name));
        let in_place =
            self.lenders.iter().filter_map(|lender| Some(lender.parent()?.join(&submodule.path).join(".git")));
        let lenders = absorbed.chain(in_place).chain([self.repo.common.join(SAVED)]);
        let folder = blake3::hash(submodule.path.as_os_str().as_encoded_bytes()).to_hex();
        Checkout {
            repo: self.repo,
            dir: self.dir.join(&submodule.path),
            git_dir: self.git_dir.join("modules").join(&folder[..16]),
            lenders: lenders.filter(|lender| lender.join("objects").is_dir()).collect(),
            lock: self.lock,
        }
    }

    /// git leaves their files behind, and under `vendor` those would pass for a cache.
    pub(super) fn remove_submodules_not_in(&self, commit: &Oid) -> Result<()> {
        if !self.git_dir.join("modules").exists() {
            return Ok(());
        }
        let git = self.git()?.args(["diff-index", "--cached", "--no-renames", "--ignore-submodules=none", "-z"]);
        let differences = git.arg(commit).arg("--").run()?;
        let mut fields = fields(&differences);
        // Each is ":MODE_IN_THE_COMMIT MODE_IN_THE_INDEX …", and then the path.
        while let (Some(modes), Some(path)) = (fields.next(), fields.next()) {
            let (path, is_gone) =
                (path_of(path), modes.get(8..14) == Some(b"160000") && modes.get(1..7) != Some(b"160000"));
            if is_gone && !is_behind_a_link(&self.dir, &path) {
                Checkout::remove(&self.dir.join(&path)).context(format_args!("could not remove {}", path.display()))?;
            }
        }
        Ok(())
    }

    pub(super) fn switch_submodules(&self, keep: &dyn Fn(&str) -> bool) -> Result<()> {
        for submodule in self.submodules()? {
            let inner = self.inner(&submodule);
            inner.attach(&submodule.commit)?;
            let whole = || -> Result<bool> {
                Ok(inner
                    .git()?
                    .args(["rev-list", "--objects", "--quiet", "-1"])
                    .arg(&submodule.commit)
                    .output()?
                    .status
                    .success())
            };
            if !whole()? && (self.fetch(&submodule, &inner).is_err() || !whole()?) {
                let (path, commit) = (submodule.path.display(), submodule.commit.short());
                return Err(Error::new(format!(
                    "no checkout has commit {commit} of the submodule {path}, and it could not be fetched"
                ))
                .hint(
                    "run `git submodule update --init --recursive` where that commit exists, then `esclusa resume`",
                ));
            }
            inner.switch(&submodule.commit, &|path| keep(&submodule.path.join(path).to_string_lossy()))?;
        }
        Ok(())
    }

    fn fetch(&self, submodule: &Submodule, inner: &Checkout<'_>) -> Result<()> {
        let key = format!("submodule.{}.url", submodule.name);
        let get =
            |source: &[&str], key: &str| self.git()?.arg("config").args(source).args(["--get", key]).optional_text();
        let declared = get(&[], &key)?.or(get(&["--file", ".gitmodules"], &key)?).unwrap_or_default();
        let mut url = declared.as_str();
        let mut base = String::new();
        if url.starts_with("./") || url.starts_with("../") {
            let primary = || self.repo.common.parent().map(|dir| dir.to_string_lossy().into_owned());
            base = get(&[], "remote.origin.url")?.or_else(primary).unwrap_or_default();
            while let Some(rest) = url.strip_prefix("../") {
                base.truncate(base.trim_end_matches('/').rfind(['/', ':']).map_or(0, |end| end + 1));
                url = rest;
            }
            base.extend((!base.ends_with([':', '/'])).then_some('/'));
        }
        // As `git submodule` does: the URL is the tree's, not the user's.
        let fetch = |what: &str| {
            let git = inner.git()?.env("GIT_PROTOCOL_FROM_USER", "0").args(["fetch", "--quiet", "--no-tags", "--"]);
            git.args([&format!("{base}{url}"), what]).run().map(drop)
        };
        // A HEAD that names a missing commit would fail the fetch's own checks.
        fs::write(inner.git_dir.join("HEAD"), "ref: refs/heads/unborn\n").context("could not prepare a submodule")?;
        fetch(&format!("+{}:refs/wanted", submodule.commit)).or_else(|_| fetch("+refs/heads/*:refs/remotes/origin/*"))
    }

    pub fn untracked_with_submodules(&self) -> Result<Vec<PathBuf>> {
        let mut paths = self.untracked()?;
        for submodule in self.submodules()? {
            let inside = self.inner(&submodule).untracked_with_submodules()?;
            paths.extend(inside.into_iter().map(|path| submodule.path.join(path)));
        }
        Ok(paths)
    }

    pub(super) fn modified_in_submodules(&self) -> Result<Vec<String>> {
        let mut modified = Vec::new();
        for submodule in self.submodules()? {
            let (inner, path) = (self.inner(&submodule), submodule.path.display());
            if inner.dir.is_dir() {
                modified.extend(inner.modified()?.iter().map(|file| format!("{path}/{file}")));
            } else {
                modified.push(path.to_string());
            }
        }
        Ok(modified)
    }
}

impl Repo {
    /// Saves a commit of the submodule checked out at `dir`, since a linked worktree's submodules go when it goes.
    pub fn save_submodule_commit(&self, dir: &Path, commit: &Oid) -> Result<()> {
        if !dir.join(".git").exists() || !Git::at(dir).args(["cat-file", "-e"]).arg(commit).output()?.status.success() {
            return Ok(());
        }
        let packs = self.common.join(SAVED).join("objects/pack");
        fs::create_dir_all(&packs).context(format_args!("could not make {}", packs.display()))?;
        let git = Git::at(dir).durable().args(["pack-objects", "--quiet", "--revs"]).arg(packs.join("pack"));
        git.input(format!("{commit}\n")).run()?;
        fs::File::open(&packs).and_then(|folder| folder.sync_all()).context("could not sync a submodule's commit")
    }
}
