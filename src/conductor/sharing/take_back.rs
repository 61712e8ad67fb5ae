//! Takes a merged pull request back into `stage`.
//!
//! However the forge merged it, `main` now has a commit with the very tree of a commit of `stage`. Making that commit
//! a parent of `stage` changes no file, so it needs neither a gate nor an approval.

use std::collections::{HashMap, HashSet};

use crate::conductor::Conductor;
use crate::error::Result;
use crate::git::{Identity, NewCommit};
use crate::queue::{Intent, Oid, Stage};
use crate::text;

/// Names the commit of `stage` whose files `main` has.
pub const PROMOTED_TRAILER: &str = "Esclusa-Promoted";

impl Conductor {
    /// `main` is the remote's. Returns false if that must be read again.
    pub(super) fn take_back(&mut self, main: &Oid) -> Result<bool> {
        let Some((merged, promoted)) = self.find_promotion(main)? else { return Ok(true) };
        self.require_stage_unused()?;
        let (site, before) = (self.site.clone(), self.queue.head.stage.clone());
        let (tip, identity) = (&before.tip, site.store.machine()?.identity);
        let branch = text::line(&self.queue.head.main_branch);
        let commit = site.repo.commit(&NewCommit {
            tree: &tip.tree,
            parents: &[&tip.commit, &merged],
            message: &format!("Take back {branch} after its promotion\n\n{PROMOTED_TRAILER}: {promoted}\n"),
            author: Identity(&identity),
            committer: Identity(&identity),
            sign: site.repo.signs_commits()?,
            time: None,
        })?;
        let to = Stage { tip: site.tip_after(tip, commit, tip.tree.clone(), None)?, gated: before.gated.clone() };
        site.repo.sync_objects(&site.repo.ahead(&to.tip.ancestry, &[&tip.ancestry])?.objects)?;
        if self.decide_on(Intent { to: to.clone(), landed: Vec::new() }, &before)? {
            self.carry_out(false)?;
        }
        if self.queue.head.landing.is_some() {
            return Err(crate::error::Error::new(self.blocked.clone().unwrap_or_default()));
        }
        self.withdraw_what_stage_has()?;
        Ok(self.queue.head.stage == to)
    }

    /// The newest commit of `main` that `stage` lacks and that has the tree of a commit of `stage`, and that commit.
    fn find_promotion(&self, main: &Oid) -> Result<Option<(Oid, Oid)>> {
        let (repo, tip) = (&self.site.repo, &self.queue.tip().commit);
        let Some(fork) = repo.merge_base(main, tip)?.filter(|fork| fork != main) else { return Ok(None) };
        // Only what came after the fork: a commit of `main` with an older tree is a revert, which is news.
        let after: HashSet<_> = repo.rev_list(&["--ancestry-path"], tip, &[&fork]).oids()?.into_iter().collect();
        let line = repo.rev_list(&["--first-parent"], tip, &[&fork]).oids()?;
        let mut by_tree = HashMap::new();
        for commit in line.into_iter().filter(|commit| after.contains(commit)).chain([fork.clone()]) {
            by_tree.entry(repo.objects.commit(&commit)?.tree).or_insert(commit);
        }
        let mut found: Option<(Oid, Oid)> = None;
        for commit in repo.rev_list(&["--first-parent", "--reverse"], main, &[tip]).oids()? {
            let Some(promoted) = by_tree.get(&repo.objects.commit(&commit)?.tree) else { continue };
            if found.as_ref().map_or(Ok(true), |(_, earlier)| repo.is_ancestor(earlier, promoted))? {
                found = Some((commit, promoted.clone()));
            }
        }
        Ok(found)
    }
}
