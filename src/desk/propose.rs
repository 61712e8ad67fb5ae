//! Proposing a commit: which one is meant, and its place in line.

use jiff::Timestamp;

use super::{Desk, bounded};
use crate::error::{Error, Result};
use crate::failpoint::failpoint;
use crate::git::{Operation, Status};
use crate::queue::{Id, MAX_OPEN, Oid, Origin, Proposal, ProposalView, Queue, State};
use crate::store::Key;
use crate::text;

pub(super) const LONGEST_TITLE: usize = 500;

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
}
