//! What a proposal records about its commit, and keeping that commit safe.

use jiff::Timestamp;

use super::propose::LONGEST_TITLE;
use super::{Desk, tend};
use crate::error::{Error, Result};
use crate::failpoint::failpoint;
use crate::git::{Ahead, Change};
use crate::queue::{Id, Oid, Origin, Proposal, Queue};
use crate::store::files::{self, Durability};
use crate::{conductor, text};

const MOST_COMMITS: usize = 50_000;

impl Desk {
    /// Finds out all about a commit that a proposal records, and makes the commit safe from `git gc` and power cuts.
    pub(super) fn examine(
        &self,
        queue: &Queue,
        commit: &Oid,
        branch: Option<String>,
        title: Option<String>,
        origin: Origin,
    ) -> Result<Proposal> {
        let (repo, stage) = (&self.site.repo, &queue.head.stage_branch);
        let details = repo.objects.commit(commit)?;
        // After `update` the newest commit is a merge, whose subject says nothing about the work.
        let newest_own =
            || repo.subjects(&["--first-parent", "--no-merges", "-1"], commit, &[&queue.tip().ancestry]).ok()?.pop();
        let subject = (details.parents.len() > 1)
            .then(newest_own)
            .flatten()
            .map_or_else(|| details.subject().to_owned(), |(_, subject)| subject);
        let title = title.filter(|title| !title.is_empty()).unwrap_or_else(|| text::fit(&subject, LONGEST_TITLE));
        let mut proposal =
            Proposal::new(commit.clone(), text::line(&title), text::fit(&details.author, 200), Timestamp::now());
        let sandboxed = self.site.is_sandboxed();
        let is_remote_main = origin == Origin::Main && branch.as_ref() != Some(&queue.head.main_branch);
        proposal.untrusted = sandboxed || origin == Origin::Remote || is_remote_main;
        proposal.worktree = repo
            .worktree
            .as_ref()
            .filter(|_| origin == Origin::Worktree || (origin == Origin::Remote && branch.is_none()))
            .map(|path| path.to_string_lossy().into_owned());
        proposal.secrets = self.secrets(queue).digest();
        proposal.session = proposal.worktree.as_ref().and_then(|_| super::caller::own_session());
        (proposal.branch, proposal.origin) = (branch, origin);

        proposal.replaced = self.rewritten_into(queue, &proposal)?;

        // A person's commits must become real ancestors of `stage`, even if a squash has brought in their changes.
        let ahead =
            repo.ahead(commit, &[if proposal.is_persons_own() { &queue.tip().commit } else { &queue.tip().ancestry }])?;
        let restores = conductor::restored_by(&self.site, queue, &proposal)?;
        let name = text::line(proposal.name());
        let nothing =
            || Error::new(format!("{name} has nothing that {stage} lacks")).hint("commit your work, then propose it");
        if ahead.commits.is_empty() && restores.is_empty() {
            return Err(nothing());
        }
        if ahead.commits.len() > MOST_COMMITS {
            return Err(Error::new(format!("{name} has more new commits than the limit of {MOST_COMMITS}"))
                .hint("propose it in parts"));
        }
        proposal.base = match &ahead.boundary[..] {
            [only] => only.clone(),
            _ => self.fork_of(queue, commit)?,
        };
        let changes = repo.changes(&repo.objects.commit(&proposal.base)?.tree, &details.tree)?;
        if changes.is_empty()
            && restores.is_empty()
            && !proposal.is_persons_own()
            && !self.site.brings_main(queue.tip(), commit)?
        {
            return Err(nothing());
        }
        proposal.commits.clone_from(&ahead.commits);
        proposal.untrusted |= self.carries_remote_work(queue, &proposal)?
            || (queue.head.shared.is_some()
                && (self.site.uses_the_ci(&details.tree) || self.site.uses_the_ci(&queue.tip().tree))
                && self.site.workflows_differ(&repo.objects.commit(&proposal.base)?.tree, &details.tree)?);
        proposal.restore(restores);
        std::thread::scope(|scope| {
            let secured = scope.spawn(|| self.secure(queue, commit, &ahead, &changes, sandboxed));
            self.flag(queue, &mut proposal, &details.tree, &changes)
                .and(secured.join().expect("pinning does not panic"))
        })?;
        Ok(proposal)
    }

    /// The open proposal from this worktree that was amended or rebased into `proposal`, and has no branch to say so.
    fn rewritten_into(&self, queue: &Queue, proposal: &Proposal) -> Result<Option<Id>> {
        let repo = &self.site.repo;
        let is_nameless = |old: &&Proposal| {
            old.branch.as_ref().is_none_or(|branch| repo.branch(branch).is_ok_and(|tip| tip.is_none()))
        };
        let from_here = |old: &&Proposal| proposal.worktree.is_some() && old.worktree == proposal.worktree;
        let earlier: Vec<_> = queue
            .proposals
            .iter()
            .rev()
            .filter(|old| old.is_open())
            .filter(from_here)
            .take(8)
            .filter(is_nameless)
            .collect();
        if earlier.is_empty() {
            return Ok(None);
        }
        let reflog = repo
            .git_here()
            .args(["log", "--walk-reflogs", "--no-show-signature", "-200", "--format=%H %gs", "HEAD", "--"])
            .text()
            .unwrap_or_default();
        let mut line_of_work = Vec::new();
        for (commit, how) in reflog.lines().filter_map(|line| line.split_once(' ')) {
            line_of_work.push(commit);
            if how.starts_with("checkout:") || how.starts_with("reset:") {
                break;
            }
        }
        let is_on_it = |commit: &Oid| line_of_work.contains(&commit.as_str());
        let is_rewritten = |old: &&&Proposal| {
            is_on_it(&old.commit) && !repo.is_ancestor(&old.commit, &proposal.commit).unwrap_or(true)
        };
        Ok(earlier
            .iter()
            .find(is_rewritten)
            .filter(|_| line_of_work.first() == Some(&proposal.commit.as_str()))
            .map(|old| old.id))
    }

    /// Where `commit` forks from `stage`.
    pub(super) fn fork_of(&self, queue: &Queue, commit: &Oid) -> Result<Oid> {
        self.site.repo.merge_base(&queue.tip().ancestry, commit)?.ok_or_else(|| {
            Error::new(format!("commit {} shares no history with {}", commit.short(), queue.head.stage_branch))
                .hint("make a worktree with `esclusa start NAME`, and bring the work there")
        })
    }

    fn secure(&self, queue: &Queue, commit: &Oid, ahead: &Ahead, changes: &[Change], sandboxed: bool) -> Result<()> {
        let repo = &self.site.repo;
        if sandboxed {
            let revisions = format!("{commit}\n^{}\n", queue.tip().ancestry);
            let pack = repo.git().args(["pack-objects", "--quiet", "--revs", "--stdout"]).input(revisions).run()?;
            return files::replace(
                &self.site.store.path(tend::PACKS).join(format!("{commit}.pack")),
                &pack,
                Durability::Synced,
            );
        }
        for change in changes {
            if let (Some(worktree), Some(entry)) =
                (&repo.worktree, change.after.as_ref().filter(|entry| entry.is_submodule()))
            {
                repo.save_submodule_commit(&worktree.join(&change.path), &entry.oid)?;
            }
        }
        // The objects first: a ref that points at nothing would break the repository.
        repo.sync_objects(&ahead.objects)?;
        failpoint!("objects-synced");
        repo.pin(commit)
    }
}
