//! Merges whose objects go to a temporary folder, so that neither the repository nor a worktree is written to.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::work::Work;
use crate::error::{Context, Result};
use crate::gate::Site;
use crate::git::{Git, MergeSite, Repo};
use crate::queue::Oid;
use crate::store::files::TEMPORARY;

const FAILED: &str = "could not write to a temporary folder";

pub(super) struct TrialMerges<'a> {
    repo: &'a Repo,
    /// Its attributes say how files merge.
    stage_tree: &'a Oid,
    scratch: TempDir,
    /// The commits made of worktrees' edits, by version.
    snapshots: HashMap<String, Oid>,
}

impl<'a> TrialMerges<'a> {
    pub fn new(site: &'a Site, stage_tree: &'a Oid) -> Result<Self> {
        // A sandbox may grant nothing but the state directory.
        let in_state = |_| tempfile::Builder::new().prefix(TEMPORARY).tempdir_in(site.store.dir());
        let scratch = tempfile::tempdir().or_else(in_state).context(FAILED)?;
        let merges = Self { repo: &site.repo, stage_tree, scratch, snapshots: HashMap::new() };
        for folder in ["objects/info", "work"] {
            fs::create_dir_all(merges.path(folder)).context(FAILED)?;
        }
        let borrowed = site.repo.common.join("objects").into_os_string().into_encoded_bytes();
        fs::write(merges.path("objects/info/alternates"), borrowed).context(FAILED)?;
        Ok(merges)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// The files in which the two conflict.
    pub fn conflicts(&mut self, one: &Work, other: &Work) -> Result<Vec<String>> {
        let (ours, theirs) = (self.commit_of(one)?, self.commit_of(other)?);
        let (dir, objects) = (self.path("work"), self.path("objects"));
        loop {
            let merge = self.repo.merge(MergeSite { dir: &dir, scratch_objects: Some(&objects) }, &ours, &theirs)?;
            if !self.lay_out_attributes(&dir, &merge.conflicts)? {
                return Ok(merge.conflicts);
            }
        }
    }

    /// git reads `merge=union` and the like from the disk. Returns whether there is more there now.
    fn lay_out_attributes(&self, dir: &Path, paths: &[String]) -> Result<bool> {
        let mut added = false;
        for folder in paths.iter().flat_map(|path| Path::new(path).ancestors().skip(1)) {
            let file = folder.join(".gitattributes");
            let entry = self.repo.objects.entry(self.stage_tree, &file.to_string_lossy())?;
            if let Some(entry) = entry.filter(|entry| !entry.is_tree() && !dir.join(&file).exists()) {
                let content = self.repo.objects.read(&entry.oid)?;
                fs::create_dir_all(dir.join(folder))
                    .and_then(|()| fs::write(dir.join(file), content))
                    .context(FAILED)?;
                added = true;
            }
        }
        Ok(added)
    }

    fn commit_of(&mut self, work: &Work) -> Result<Oid> {
        let Some(edits) = &work.edits else { return Ok(work.commit.clone()) };
        if let Some(known) = self.snapshots.get(&work.version()) {
            return Ok(known.clone());
        }
        let settings = [
            "core.splitIndex=false",
            "core.sparseCheckout=false",
            "core.safecrlf=false",
            "user.name=esclusa",
            "user.email=esclusa@localhost",
            &format!("lfs.storage={}", self.path("lfs").display()),
        ];
        let git = || {
            let git = settings.iter().fold(edits.git(), Git::config);
            git.env("GIT_INDEX_FILE", self.path("index")).env("GIT_OBJECT_DIRECTORY", self.path("objects"))
        };
        git().args(["read-tree", "--no-recurse-submodules"]).arg(&work.commit).run()?;
        let paths: String = edits.paths.iter().map(|path| format!("{path}\0")).collect();
        git().args(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]).input(paths).run()?;
        let tree = git().arg("write-tree").oid()?;
        let commit =
            git().args(["commit-tree", "--no-gpg-sign", "-m", "Edits", "-p"]).args([&work.commit, &tree]).oid()?;
        self.snapshots.insert(work.version(), commit.clone());
        Ok(commit)
    }
}
