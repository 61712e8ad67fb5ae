//! What a shared remote adds to a promotion.

use crate::conductor::PROMOTED_TRAILER;
use crate::desk::{CommitLine, Desk, Promotable};
use crate::error::{Error, Result};
use crate::failpoint::failpoint;
use crate::git::branch_ref;
use crate::process::Cancel;
use crate::queue::{Oid, Queue};
use crate::store::Key;

/// The remote's `main`, as `promote` found it.
#[derive(Clone)]
pub struct SharedMain {
    pub remote: String,
    /// `None` if the remote has no such branch yet.
    pub found: Option<Oid>,
    /// This clone's `main`, which may be behind.
    pub local: Oid,
    /// The commit of `stage` that the last pull request brought to `main`, if the forge made new commits of it.
    pub(super) rewritten: Option<Oid>,
}

impl Desk {
    /// Measures `shown` against the remote's `main`, and not this clone's.
    pub(in crate::desk) fn against_the_remote(&self, queue: &Queue, mut shown: Promotable) -> Result<Promotable> {
        let (repo, tip) = (&self.site.repo, &queue.tip().commit);
        let Some(shared) = &queue.head.shared else { return Ok(shown) };
        if let Some(remote) = self.site.remote_name(queue) {
            let (found, local) = (shared.main.clone(), shown.from.clone());
            if let Some(found) = found.as_ref().filter(|found| *found != tip) {
                if !repo.is_ancestor(found, tip)? {
                    return Err(self.main_is_ahead(queue, found)?);
                }
                shown.from = found.clone();
            }
            let rewritten = self.list_unpromoted(&mut shown)?;
            shown.shared = Some(SharedMain { remote, found, local, rewritten });
        }
        shown.old_gate = self.gate_changed_elsewhere(queue, &shown)?;
        Ok(shown)
    }

    /// Leaves out what a squashed or rebased pull request has brought to `main`, and returns the last such commit.
    fn list_unpromoted(&self, shown: &mut Promotable) -> Result<Option<Oid>> {
        let (repo, prefix) = (&self.site.repo, format!("{PROMOTED_TRAILER}: "));
        let (mut promoted, mut commits) = (Vec::new(), Vec::new());
        for commit in repo.rev_list(&["--first-parent"], &shown.stage.tip.commit, &[&shown.from]).oids()? {
            if promoted.contains(&commit) {
                shown.commits = commits;
                return Ok(Some(commit));
            }
            let details = repo.objects.commit(&commit)?;
            let named = details.message.lines().find_map(|line| Oid::parse(line.strip_prefix(&prefix)?));
            match (named, &details.parents[..]) {
                // A message proves nothing, so only a commit that changes no file is left out.
                (Some(named), [first, main])
                    if repo.objects.commit(first)?.tree == details.tree && repo.is_ancestor(main, &shown.from)? =>
                {
                    let tree = repo.objects.commit(main)?.tree;
                    let is_true = repo.objects.commit(&named).is_ok_and(|named| named.tree == tree);
                    promoted.extend(is_true.then_some(named));
                }
                _ => commits.push(CommitLine::new(commit, details.subject())),
            }
        }
        shown.commits = commits;
        Ok(None)
    }

    /// The tree before the first change to the gate that was not approved and landed in this clone.
    fn gate_changed_elsewhere(&self, queue: &Queue, shown: &Promotable) -> Result<Option<Oid>> {
        let (objects, tip) = (&self.site.repo.objects, &shown.stage.tip.tree);
        let changes_gate = |from: &Oid, to: &Oid| match self.site.definition(from) {
            Err(error) if error.in_settings => Ok(false),
            gate => Ok::<_, Error>(!gate?.changed_in(objects, to)?.is_empty()),
        };
        let mut is_explained = false;
        for line in shown.commits.iter().rev() {
            let commit = objects.commit(&line.commit)?;
            let Some(parent) = commit.parents.first() else { continue };
            let before = objects.commit(parent)?.tree;
            if !changes_gate(&before, &commit.tree)? {
                continue;
            }
            // A proposal that another clone landed first has no steps here.
            let landed_here = |proposed: Oid| {
                let proposal = self.site.store.latest(queue, Key::Commit(&proposed)).ok().flatten();
                let proposal = proposal.filter(|proposal| !proposal.steps.is_empty());
                proposal.is_some_and(|proposal| proposal.landing().is_some_and(|landing| landing.stage == line.commit))
            };
            if commit.message.split_whitespace().filter_map(Oid::parse).any(landed_here) {
                is_explained = true;
            } else if changes_gate(&before, tip)? {
                return Ok(Some(before));
            }
        }
        // A merge can drop a change to the gate that only its second parent had.
        let main = objects.commit(&shown.from)?.tree;
        Ok((!is_explained && changes_gate(&main, tip)?).then_some(main))
    }

    /// Moves the remote's `main`, by fast-forward from where `promote` found it.
    pub(in crate::desk) fn push_main(&self, main: &str, shared: &SharedMain, to: &Oid) -> Result<()> {
        let remote = self.site.remote(&shared.remote)?;
        let pushed = remote.swap(&branch_ref(main), shared.found.as_ref(), to, &Cancel::default());
        failpoint!("remote-main-pushed");
        let Err(error) = pushed else { return Ok(()) };
        match remote.branch(main) {
            Ok(Some(found)) if self.site.repo.is_ancestor(to, &found)? => Ok(()),
            Ok(found) if found == shared.found => {
                Err(error.hint(format!("if {main} is protected, run `esclusa promote --pr`")))
            }
            Ok(_) => Err(Error::new(format!("{main} moved on {} while the gate ran", shared.remote))
                .hint("run `esclusa promote` again")),
            Err(_) => Err(error.hint("run `esclusa promote` again, which finds out whether it arrived")),
        }
    }
}
