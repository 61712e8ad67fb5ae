//! One repository, with its state directory and its cache.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::Definition;
use crate::config::ApprovalPolicy;
use crate::error::Result;
use crate::git::{Repo, Status};
use crate::queue::{Oid, Tip};
use crate::store::files::TEMPORARY;
use crate::store::{Cache, Store};

/// Folders that never hold a project's own sources.
const INSTALLED: [&str; 4] = ["node_modules", ".venv", ".tox", "__pycache__"];

#[derive(Clone)]
pub struct Site {
    pub repo: Repo,
    pub store: Store,
    pub cache: Cache,
    /// False for a trial of the gate itself, which must leave no pass or timing.
    pub remembers: bool,
    definitions: Arc<Mutex<HashMap<Oid, Arc<Definition>>>>,
}

impl Site {
    pub fn open(repo: Repo) -> Result<Self> {
        let store = Store::new(&repo.common);
        let cache = Cache::new(&store.machine()?, &repo.common);
        Ok(Self { repo, store, cache, remembers: true, definitions: Arc::default() })
    }

    /// The gate that a tree defines.
    pub fn definition(&self, tree: &Oid) -> Result<Arc<Definition>> {
        if let Some(known) = self.definitions.lock().expect("no holder panics").get(tree) {
            return Ok(known.clone());
        }
        let definition = Arc::new(Definition::load(&self.repo.objects, tree)?);
        let mut known = self.definitions.lock().expect("no holder panics");
        if known.len() >= 16 {
            known.clear();
        }
        known.insert(tree.clone(), definition.clone());
        Ok(definition)
    }

    pub fn reviews_decide(&self, stage: &Tip) -> bool {
        self.definition(&stage.tree).is_ok_and(|definition| definition.config.approval == ApprovalPolicy::Review)
    }

    /// A commit of the caller's work as it is. Dependencies, build output and `copy` files are not work, even where
    /// nothing ignores them: a slot must have its own, and a secret must not reach the object store.
    pub fn snapshot(&self, stage: &Tip, head: &Oid) -> Result<Oid> {
        let gate = self.definition(&stage.tree)?;
        let (keep, copy) = (
            &gate.config.gate.keep,
            gate.config.gate.copy.iter().map(|path| format!("/{}", path.trim_start_matches("./"))),
        );
        let anchored: Vec<_> =
            INSTALLED.iter().map(|name| format!("{name}/")).chain(["/target/".to_owned()]).chain(copy).collect();
        self.repo.snapshot(head, keep.patterns().iter().chain(&anchored))
    }

    /// The person's own checkout.
    pub fn primary(&self) -> Option<PathBuf> {
        let remembered = self.store.machine().ok().and_then(|machine| machine.primary).map(PathBuf::from);
        remembered.into_iter().chain(self.repo.common.parent().map(Into::into)).find(|folder| self.repo.owns(folder))
    }

    /// Whether this process has fewer rights than a conductor would give to the code that it runs.
    pub fn is_sandboxed(&self) -> bool {
        use rustix::fs::{Access, access};
        // A sandbox that hides the home folder behind an empty one can write there, but not to the repository.
        access(self.repo.common.join("objects"), Access::WRITE_OK).is_err() || self.cache.claim().is_err()
    }

    /// Whether the gate of `tree` has a `pass_env` name that the gate of `trusted` lacks.
    pub fn asks_for_more_secrets(&self, tree: &Oid, trusted: &Oid) -> bool {
        let names = |tree| self.definition(tree).map(|gate| gate.config.gate.pass_env.clone()).unwrap_or_default();
        let allowed = names(trusted);
        names(tree).iter().any(|name| !allowed.contains(name))
    }

    /// That of the caller's worktree, in a sandbox too.
    pub fn status_of(&self, worktree: &Path) -> Result<Status> {
        let scratch = || tempfile::Builder::new().prefix(TEMPORARY).tempdir_in(self.store.dir()).ok();
        match (self.repo.common.join("lfs").is_dir() && self.is_sandboxed()).then(scratch).flatten() {
            Some(storage) => Status::with_lfs_storage(worktree, storage.path()),
            None => Status::of(worktree),
        }
    }
}
