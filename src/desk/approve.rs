//! A person's decisions about proposals.

use jiff::Timestamp;
use serde::Serialize;

use super::{CommitLine, Desk, Person, bounded};
use crate::error::{Error, Exit, Result};
use crate::queue::{Approval, FailureKind, Id, Origin, Proposal, ProposalView, Queue, Standing, State};
use crate::text;

const LONGEST_REASON: usize = 10_000;
const COMMITS_SHOWN: usize = 20;

#[derive(Clone, Copy, Default)]
pub struct ApproveOptions {
    pub together: bool,
    pub first: bool,
    pub new_gate: bool,
    /// The person is not asked, so nothing surprising may be approved.
    pub unasked: bool,
}

/// What a person is shown before approving.
#[derive(Clone, Serialize)]
pub struct Brief {
    #[serde(flatten)]
    pub proposal: ProposalView,
    /// The newest of its commits, those of proposals under it included.
    pub commits: Vec<CommitLine>,
    pub commit_count: usize,
    pub diffstat: String,
}

#[derive(Default)]
pub struct Selection {
    pub briefs: Vec<Brief>,
    /// Each with the reason.
    pub skipped: Vec<(ProposalView, String)>,
}

impl Desk {
    /// What `approve` would approve. With no `ids`, all that await approval.
    pub fn select(&self, ids: &[String], options: ApproveOptions) -> Result<Selection> {
        let queue = self.tend()?;
        let mut named: Vec<Proposal> = Vec::new();
        for id in ids {
            let proposal = self.find(&queue, id)?;
            let by_name = id.trim_start_matches('#') != proposal.id.to_string();
            if let Some(replaced) =
                proposal.replaced.filter(|_| by_name && options.unasked && proposal.state() == State::Proposed)
            {
                let (name, id) = (text::line(proposal.name()), proposal.id);
                return Err(Error::new(format!(
                    "{name} is now proposal {id}, which replaced proposal {replaced} before that was approved"
                ))
                .hint(format!("read it with `esclusa diff {id}`, then run `esclusa approve {id}`")));
            }
            named.extend(named.iter().all(|other| other.id != proposal.id).then_some(proposal));
        }
        if ids.is_empty() {
            named = queue.open().filter(|proposal| proposal.approval.is_none()).cloned().collect();
        }
        named = named.into_iter().map(|proposal| self.with_current_flags(&queue, proposal)).collect::<Result<_>>()?;
        let (mut chosen, mut skipped) = (Vec::new(), Vec::new());
        for proposal in named {
            if !proposal.is_open() && !reopens(&proposal, options) {
                let how =
                    if is_bounced_by_review(&proposal) { "; to overrule the review, leave out --yes" } else { "" };
                skipped
                    .push((ProposalView::from(&proposal), format!("it has ended: {}{how}", proposal.state().name())));
            } else if ids.is_empty() && options.unasked && !proposal.flags.is_empty() {
                let flags: Vec<_> = proposal.flags.iter().map(|flag| flag.name()).collect();
                skipped.push((
                    ProposalView::from(&proposal),
                    format!("it is flagged {}; approve it by its number", flags.join(", ")),
                ));
            } else {
                chosen.push(proposal);
            }
        }
        Ok(Selection { briefs: self.briefs(&queue, &chosen)?, skipped })
    }

    fn with_current_flags(&self, queue: &Queue, mut proposal: Proposal) -> Result<Proposal> {
        let gained = if proposal.is_open() && proposal.approval.is_none() {
            self.flags_by_now(queue, &proposal)?
        } else {
            Vec::new()
        };
        if !gained.is_empty() {
            let raise = |proposal: &mut Proposal| gained.iter().for_each(|flag| proposal.raise(*flag));
            raise(&mut proposal);
            self.change(|queue| {
                queue.get_mut(proposal.id).filter(|stored| stored.is_open()).into_iter().for_each(raise);
                Ok(())
            })?;
        }
        Ok(proposal)
    }

    pub fn briefs(&self, queue: &Queue, proposals: &[Proposal]) -> Result<Vec<Brief>> {
        if proposals.is_empty() {
            return Ok(Vec::new());
        }
        let repo = &self.site.repo;
        let mut pairs = Vec::new();
        for proposal in proposals {
            let (from, to) = self.span_of(queue, proposal)?;
            pairs.push(format!("{} {}\n", repo.objects.commit(&from)?.tree, repo.objects.commit(&to)?.tree));
        }
        // One git for all: it repeats each pair, and then gives its diffstat.
        let options =
            ["diff-tree", "--stdin", "-r", "-M", "--stat=76", "--stat-count=30", "--no-ext-diff", "--no-textconv"];
        let output = repo.git().config("core.quotePath=false").args(options).input(pairs.concat()).text()? + "\n";
        let mut lines = output.lines().peekable();
        let mut views = self.views(queue, proposals.iter())?.into_iter();
        let brief = |proposal: &Proposal| {
            lines.next();
            let diffstat: Vec<_> = std::iter::from_fn(|| lines.next_if(|line| line.starts_with(' '))).collect();
            let commits = proposal
                .commits
                .iter()
                .take(COMMITS_SHOWN)
                .map(|commit| self.commit_line(commit))
                .collect::<Result<_>>()?;
            let (commit_count, diffstat) = (proposal.commits.len(), text::visible(&diffstat.join("\n")));
            Ok(Brief { proposal: views.next().expect("one view each"), commits, commit_count, diffstat })
        };
        proposals.iter().map(brief).collect()
    }

    /// Approves exactly what was shown. Returns the numbers approved: a proposal that has ended or gained a flag
    /// since then is left out.
    pub fn approve(&self, _: &Person, shown: &[ProposalView], options: ApproveOptions) -> Result<Vec<Id>> {
        let by = self.site.repo.identity()?;
        let changed = self.change(|queue| {
            let mark = queue.next_in_sequence();
            let mut approved = Vec::new();
            for shown in shown {
                let Some(mut proposal) = self.site.store.proposal(queue, shown.id)? else { continue };
                if proposal.commit != shown.commit || proposal.flags != shown.flags || queue.is_landing(shown.id) {
                    continue;
                }
                // Only a person who was shown the findings can overrule them.
                if reopens(&proposal, ApproveOptions { unasked: options.unasked || shown.state.is_open(), ..options }) {
                    let newer = queue.open().any(|other| other.branch.is_some() && other.branch == proposal.branch);
                    (proposal.standing, proposal.ended_at, proposal.contains) = (Standing::InLine, None, Vec::new());
                    if newer {
                        continue;
                    }
                    queue.join(proposal);
                } else if !proposal.is_open() {
                    continue;
                }
                let before = queue.get(shown.id).and_then(|proposal| proposal.approval.clone());
                let approval = Approval {
                    first: options.first.then_some(mark).or(before.as_ref().and_then(|before| before.first)),
                    group: options.together.then_some(mark).or(before.as_ref().and_then(|before| before.group)),
                    new_gate: options.new_gate || before.is_some_and(|before| before.new_gate),
                    ..Approval::new(&by, Timestamp::now())
                };
                if shown.state == State::Held {
                    queue.retry();
                }
                queue.approve(shown.id, approval);
                approved.push(shown.id);
            }
            Ok(approved)
        });
        changed.map(|(approved, _)| approved)
    }

    pub fn reject(&self, _: &Person, id: &str, why: &str) -> Result<ProposalView> {
        let why = bounded("reason", why, LONGEST_REASON)?;
        if why.is_empty() {
            return Err(Error::new("a rejection needs a reason")
                .hint("say what the author should do instead")
                .exit(Exit::Usage));
        }
        self.end(id, Standing::Rejected { why, by: self.site.repo.identity()? })
    }

    /// Puts a proposal that a person made, by a command of their own, in line as approved.
    pub(super) fn admit_approved(&self, queue: &mut Queue, proposal: Proposal, by: &str) -> Result<Id> {
        debug_assert!(matches!(proposal.origin, Origin::Stage | Origin::Revert(_)));
        let (id, _) = self.admit(queue, proposal)?;
        queue.approve(id, Approval::new(by, Timestamp::now()));
        Ok(id)
    }
}

fn reopens(proposal: &Proposal, options: ApproveOptions) -> bool {
    let by_the_old_gate =
        proposal.state() == State::Bounced && proposal.failure().is_some_and(|failure| failure.old_gate);
    (options.new_gate && by_the_old_gate) || (!options.unasked && is_bounced_by_review(proposal))
}

fn is_bounced_by_review(proposal: &Proposal) -> bool {
    proposal.failure().is_some_and(|failure| failure.kind == FailureKind::Review)
}
