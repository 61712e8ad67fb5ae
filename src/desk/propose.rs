//! Proposing a commit, and taking a proposal back.

use jiff::Timestamp;

use super::{Desk, bounded, tend};
use crate::conductor;
use crate::error::{Error, Result};
use crate::failpoint::failpoint;
use crate::git::{Ahead, Change, Operation, Status};
use crate::queue::{Id, MAX_OPEN, Oid, Origin, Proposal, ProposalView, Queue, Standing, State};
use crate::store::Key;
use crate::store::files::{self, Durability};
use crate::text;

const LONGEST_TITLE: usize = 500;
const MOST_COMMITS: usize = 50_000;

#[derive(Default)]
pub struct Proposing {
    /// Default: the HEAD of the caller's worktree.
    pub revision: Option<String>,
    pub title: Option<String>,
}

pub struct Proposed {
    pub proposal: ProposalView,
    /// Untracked files in the worktree, which are not part of it.
    pub left_out: Vec<String>,
    /// False if this commit had been proposed before, and nothing changed.
    pub is_new: bool,
}

pub(super) fn checked_title(title: Option<&str>) -> Result<Option<String>> {
    title.map(|title| bounded("title", title, LONGEST_TITLE)).transpose()
}

impl Desk {
    pub fn propose(&self, request: &Proposing) -> Result<Proposed> {
        let title = checked_title(request.title.as_deref())?;
        if let Some(revision) = request.revision.as_deref().filter(|revision| revision.contains('/'))
            && let Some(proposed) = self.propose_remote_branch(revision, title.as_deref())?
        {
            return Ok(proposed);
        }
        let (queue, subject) = std::thread::scope(|scope| {
            let subject = scope.spawn(|| self.subject(request.revision.as_deref()));
            (self.tend(), subject.join().expect("asking git does not panic"))
        });
        let (queue, (status, origin)) = (queue?, subject?);
        let commit = status
            .head
            .ok_or_else(|| Error::new("this branch has no commits yet").hint("commit your work, then propose it"))?;
        let origin = if status.branch.as_ref() == Some(&queue.head.main_branch) { Origin::Main } else { origin };
        let is_fetched = status.branch.is_none() && self.has_fetched_work(&queue, &commit)?;
        let origin = if is_fetched { Origin::Remote } else { origin };
        let branch = status.branch.filter(|branch| *branch != queue.head.stage_branch);
        let proposed = self.propose_commit(&queue, &commit, branch, title, origin)?;
        Ok(Proposed { left_out: status.untracked, ..proposed })
    }

    pub(super) fn propose_commit(
        &self,
        queue: &Queue,
        commit: &Oid,
        branch: Option<String>,
        title: Option<String>,
        origin: Origin,
    ) -> Result<Proposed> {
        let done = |queue: &Queue, id: Id, is_new: bool| {
            Ok(Proposed {
                proposal: self.view(queue, &self.find(queue, &id.to_string())?)?,
                left_out: Vec::new(),
                is_new,
            })
        };
        let same = self.site.store.latest(queue, Key::Commit(commit))?;
        if let Some(same) = same.as_ref().filter(|same| same.is_open() || same.state() == State::Rejected) {
            if same.postponed && !self.site.is_sandboxed() {
                let secrets = self.secrets(queue).digest();
                let renew = |proposal: &mut Proposal| (proposal.secrets, proposal.postponed) = (secrets.clone(), false);
                let ((), queue) = self.change(|queue| {
                    queue.get_mut(same.id).into_iter().for_each(renew);
                    Ok(())
                })?;
                return done(&queue, same.id, false);
            }
            return done(queue, same.id, false);
        }
        let proposal = match (self.examine(queue, commit, branch.clone(), title, origin), same) {
            // Repeating a `propose` whose answer was lost must not look like a failure.
            (Err(_), Some(same)) if same.state() == State::Landed && same.branch == branch => {
                return done(queue, same.id, false);
            }
            (examined, _) => examined?,
        };
        failpoint!("proposal-pinned");
        let ((id, is_new), queue) = self.change(|queue| self.admit(queue, proposal))?;
        done(&queue, id, is_new)
    }

    /// The commit and branch that the caller means. A worktree's own HEAD must be all of its work.
    fn subject(&self, revision: Option<&str>) -> Result<(Status, Origin)> {
        let repo = &self.site.repo;
        let mut named = Status::default();
        if let Some(revision) = revision.filter(|revision| !["HEAD", "@"].contains(revision)) {
            let unknown = || {
                Error::new(format!("{} names no commit", text::quoted(revision)))
                    .hint("`git branch --all` lists the branches")
            };
            // A branch goes before a tag of the same name.
            named.head = repo.branch(revision)?.filter(|_| repo.is_branch_name(revision).unwrap_or(false));
            named.branch = named.head.is_some().then(|| revision.to_owned());
            if named.head.is_none() {
                named.head = Some(repo.resolve(revision)?.ok_or_else(unknown)?);
                let full = repo
                    .git_here()
                    .args(["rev-parse", "--symbolic-full-name", "--verify", "--end-of-options", revision])
                    .text();
                let full = full.unwrap_or_default();
                if let Some(remote) = full.strip_prefix("refs/remotes/") {
                    return Ok((Status { branch: Some(remote.to_owned()), ..named }, Origin::Remote));
                }
                named.branch = full.strip_prefix("refs/heads/").map(str::to_owned);
            }
            let here = || repo.git_here().args(["branch", "--show-current"]).text().ok();
            if repo.worktree.is_none() || named.branch.is_none() || named.branch != here() {
                return Ok((named, Origin::Worktree));
            }
        }
        self.require_no_operation()?;
        let status = self.site.status_of(repo.require_worktree()?)?;
        if !status.changed.is_empty() {
            return Err(Error::new(format!("this worktree has uncommitted changes: {}", text::list(&status.changed)))
                .hint("commit them, then run `esclusa propose` again"));
        }
        Ok((status, Origin::Worktree))
    }

    pub(super) fn require_no_operation(&self) -> Result<()> {
        Operation::in_git_dir(&self.site.repo.git_dir).map_or(Ok(()), |Operation { name, .. }| {
            let how = if name == "bisect" {
                "`git bisect reset`".to_owned()
            } else {
                format!("`git {name} --continue` or `git {name} --abort`")
            };
            Err(Error::new(format!("this worktree is in the middle of a {name}"))
                .hint(format!("end it with {how}, then try again")))
        })
    }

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

    /// Gives an examined proposal its place. The same commit is the same proposal. Returns whether anything changed.
    pub(super) fn admit(&self, queue: &mut Queue, mut proposal: Proposal) -> Result<(Id, bool)> {
        if let Some(same) = self.site.store.latest(queue, Key::Commit(&proposal.commit))? {
            match same.state() {
                State::Bounced | State::Withdrawn | State::Superseded => {
                    // A verdict stands for its commit, or asking again and again would wear a reviewer down.
                    proposal.review = same.review.filter(|review| review.verdict != crate::queue::ReviewVerdict::Error);
                    proposal.id = same.id;
                }
                State::Landed if !proposal.restores.is_empty() || proposal.is_persons_own() => {}
                // A person has followed a remote that dropped its landing.
                State::Landed
                    if !same.landing().is_some_and(|landing| {
                        self.site.repo.is_ancestor(&landing.stage, &queue.tip().commit).unwrap_or(false)
                    }) => {}
                _ => return Ok((same.id, false)),
            }
        }
        if queue.open().count() >= MAX_OPEN {
            return Err(Error::new(format!("the queue is at its limit of {MAX_OPEN} open proposals"))
                .hint("try again once some have ended"));
        }
        let last = proposal
            .branch
            .as_deref()
            .map(|branch| self.site.store.latest(queue, Key::Branch(branch)))
            .transpose()?
            .flatten();
        let was_taken_back =
            |last: &Proposal| last.state() == State::Withdrawn && last.approval.is_none() && last.id != proposal.id;
        proposal.replaced = proposal.replaced.or(last.filter(was_taken_back).map(|last| last.id));
        let review = proposal.review.take();
        let id = queue.join(proposal);
        if let Some(review) = review {
            // It can bounce again by itself, but only a person approves what has failed once.
            let decides =
                review.verdict == crate::queue::ReviewVerdict::Changes && self.site.reviews_decide(queue.tip());
            queue.record_review(id, review, decides, Timestamp::now());
        }
        Ok((id, true))
    }

    pub fn withdraw(&self, id: &str) -> Result<ProposalView> {
        let (proposal, repo) = (self.find(&self.tend()?, id)?, &self.site.repo);
        if proposal.origin.needs_a_person() {
            self.caller.person("withdraw what a person proposed")?;
        }
        // One mistyped number must not throw away the approval of another agent's work.
        let here = repo.worktree.as_deref().filter(|_| repo.git_dir != repo.common).and_then(|path| path.to_str());
        let is_anothers = here.zip(proposal.worktree.as_deref()).is_some_and(|(here, theirs)| here != theirs);
        if is_anothers && proposal.state() == State::Queued {
            self.caller.person("withdraw approved work of another worktree")?;
        }
        self.end(id, Standing::Withdrawn)
    }

    /// Ends a proposal. Withdrawing one that has ended without landing changes nothing.
    pub(super) fn end(&self, id: &str, standing: Standing) -> Result<ProposalView> {
        let id = self.find(&self.tend()?, id)?.id;
        let ((), queue) = self.change(|queue| {
            if queue.is_landing(id) {
                return Err(Error::new(format!("proposal {id} is landing right now"))
                    .hint(format!("`esclusa revert {id}` takes a landing back")));
            }
            let Some(proposal) = self.site.store.proposal(queue, id)? else { return Ok(()) };
            match proposal.state() {
                State::Landed => {
                    return Err(Error::new(format!("proposal {id} has landed"))
                        .hint(format!("a person takes it back with `esclusa revert {id}`")));
                }
                // It may have bounced while the person was reading, and the rejection must still stand.
                State::Bounced | State::Withdrawn | State::Superseded
                    if matches!(standing, Standing::Rejected { .. }) =>
                {
                    let arrival = queue.next_in_sequence();
                    queue.proposals.retain(|other| other.id != id);
                    queue.proposals.push(Proposal { standing: Standing::InLine, arrival, ..proposal });
                }
                _ => {}
            }
            queue.end(id, standing, Timestamp::now());
            Ok(())
        })?;
        self.view(&queue, &self.find(&queue, &id.to_string())?)
    }
}
