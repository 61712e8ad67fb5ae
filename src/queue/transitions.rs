//! Every way in which the queue changes.

use jiff::Timestamp;

use super::{
    Approval, Blame, Failure, FailureKind, Flag, Forecast, Id, Origin, Outcome, Proposal, Queue, Reverted, Review,
    ReviewVerdict, Stage, Standing, StepRun, Tip,
};

/// What the planner concluded about one proposal, short of landing it.
#[derive(Clone, Debug, PartialEq)]
pub enum Ruling {
    Suspect(Outcome),
    Hold(Outcome),
    Bounce(Outcome),
    /// The suspect's step passed without it.
    Convict,
    /// The suspect's step fails without it too.
    Acquit,
    /// Whether the line has `pass_env` values that its proposer lacked.
    Postpone(bool),
    Blame {
        blame: Blame,
        with: Vec<Id>,
    },
    Forecast {
        forecast: Option<Forecast>,
        steps: Vec<StepRun>,
        clashes_with: Vec<Id>,
    },
}

impl Queue {
    pub fn next_in_sequence(&mut self) -> u64 {
        self.head.sequence += 1;
        self.head.sequence
    }

    /// Puts `proposal` at the back of the line, in place of its branch's last one. An id of 0 takes a new number.
    pub fn join(&mut self, mut proposal: Proposal) -> Id {
        if proposal.id == 0 {
            self.head.last_id += 1;
            proposal.id = self.head.last_id;
        }
        proposal.arrival = self.next_in_sequence();
        self.proposals.retain(|other| other.id != proposal.id);
        let replaced: Vec<_> = self.open().filter(|old| proposal.supersedes(old)).map(|old| old.id).collect();
        for id in replaced {
            let approved = self.get(id).is_some_and(|old| old.approval.is_some());
            proposal.replaced.take_if(|named| *named == id);
            if self.end(id, Standing::Superseded { by: proposal.id }, proposal.proposed_at) && !approved {
                proposal.replaced = Some(id);
            }
        }
        let own: std::collections::HashSet<_> = proposal.commits.iter().collect();
        for other in self.proposals.iter_mut().filter(|other| other.is_open()) {
            if own.contains(&other.commit) {
                proposal.contains.push(other.id);
            } else if other.commits.contains(&proposal.commit) && !other.contains.contains(&proposal.id) {
                other.contains.push(proposal.id);
            }
        }
        let id = proposal.id;
        self.proposals.push(proposal);
        id
    }

    /// Ends an open proposal. False if it has ended already or its landing is decided.
    pub fn end(&mut self, id: Id, standing: Standing, now: Timestamp) -> bool {
        let landing = self.is_landing(id);
        let Some(proposal) = self.get_mut(id).filter(|proposal| proposal.is_open() && !landing) else {
            return false;
        };
        (proposal.standing, proposal.forecast, proposal.ended_at) = (standing, None, Some(now));
        let commit = proposal.commit.clone();
        let rejected = matches!(proposal.standing, Standing::Rejected { .. });
        for other in self.proposals.iter_mut().filter(|other| other.is_open()) {
            if rejected && other.commits.contains(&commit) {
                other.raise(Flag::CarriesRejected);
            }
            // Whoever waits must not take a clash with what has ended for the last word.
            if other.clashes_with.contains(&id) {
                (other.forecast, other.clashes_with) = (None, Vec::new());
            }
        }
        true
    }

    pub fn approve(&mut self, id: Id, approval: Approval) {
        if let Some(proposal) = self.get_mut(id).filter(|proposal| proposal.is_open()) {
            let drops_its_red = matches!(&proposal.standing, Standing::Suspect { failure, .. } if failure.old_gate && approval.new_gate);
            proposal.approval = Some(approval);
            if drops_its_red || matches!(proposal.standing, Standing::Held { .. }) {
                proposal.standing = Standing::InLine;
            }
        }
    }

    /// Puts held proposals back in line, at their old places.
    pub fn release_holds(&mut self) {
        for proposal in &mut self.proposals {
            if matches!(proposal.standing, Standing::Held { .. }) {
                proposal.standing = Standing::InLine;
            }
        }
    }

    /// Releases the holds, and tells a running conductor to forget what it saw fail.
    pub fn retry(&mut self) {
        self.head.retries += 1;
        self.head.last_block = None;
        self.release_holds();
    }

    /// Accepts a new state of `stage`.
    pub fn advance(&mut self, stage: Stage) {
        self.head.stage = stage;
        self.head.last_block = None;
        self.release_holds();
    }

    /// Records that the decided landing has reached the branch.
    pub fn finish_landing(&mut self, now: Timestamp) {
        let Some(intent) = self.head.landing.take() else { return };
        let ids: Vec<_> = intent.landed.iter().map(|(id, ..)| *id).collect();
        for (id, landing, steps) in intent.landed {
            self.end(id, Standing::Landed(landing), now);
            if let Some(proposal) = self.get_mut(id) {
                (proposal.steps, proposal.clashes_with) = (steps, Vec::new());
            }
        }
        for by in ids {
            // A held proposal can land as part of the cure that was stacked on it.
            for under in self.get(by).map(|proposal| proposal.contains.clone()).unwrap_or_default() {
                if self.get(under).is_some_and(|under| matches!(under.standing, Standing::Held { .. })) {
                    self.end(under, Standing::Superseded { by }, now);
                }
            }
        }
        self.advance(intent.to);
    }

    pub fn rule(&mut self, id: Id, ruling: Ruling, now: Timestamp) {
        let tip = self.tip().clone();
        let Some(proposal) = self.get_mut(id) else { return };
        match (ruling, proposal.standing.clone()) {
            (Ruling::Suspect(Outcome { steps, failure: Some(failure) }), Standing::InLine) => {
                (proposal.standing, proposal.steps) = (Standing::Suspect { failure, base: tip }, steps);
            }
            (Ruling::Hold(Outcome { steps, failure: Some(failure) }), Standing::InLine) => {
                (proposal.standing, proposal.steps, proposal.forecast) = (Standing::Held { failure }, steps, None);
            }
            (Ruling::Bounce(Outcome { steps, failure: Some(failure) }), Standing::InLine) => {
                proposal.steps = steps;
                self.bounce(id, failure, tip, now);
            }
            (Ruling::Postpone(is_so), Standing::InLine) => proposal.postponed = is_so,
            (Ruling::Convict, Standing::Suspect { failure, base }) => self.bounce(id, failure, base, now),
            (Ruling::Acquit, Standing::Suspect { failure, base }) => {
                proposal.standing = if base == tip { Standing::Held { failure } } else { Standing::InLine };
            }
            (Ruling::Blame { blame, with }, Standing::Bounced { failure, base, .. }) => {
                (proposal.standing, proposal.clashes_with) = (Standing::Bounced { failure, base, blame }, with);
            }
            (Ruling::Forecast { forecast, steps, clashes_with }, Standing::InLine) => {
                (proposal.forecast, proposal.steps, proposal.clashes_with) = (forecast, steps, clashes_with);
            }
            _ => {}
        }
    }

    /// Records a review. If reviews decide, a pass approves an unflagged proposal and "changes" bounces it.
    pub fn record_review(&mut self, id: Id, review: Review, decides: bool, now: Timestamp) {
        let tip = self.tip().clone();
        let Some(proposal) = self.get_mut(id) else { return };
        proposal.review = Some(review.clone());
        if !decides || !proposal.is_open() || proposal.approval.is_some() || proposal.origin.needs_a_person() {
            return;
        }
        match review.verdict {
            ReviewVerdict::Pass if proposal.flags.is_empty() => {
                self.approve(id, Approval { by_review: true, ..Approval::new(review.reviewer, now) });
            }
            ReviewVerdict::Changes => self.bounce(id, Failure::new(FailureKind::Review, review.summary), tip, now),
            _ => {}
        }
    }

    fn bounce(&mut self, id: Id, failure: Failure, base: Tip, now: Timestamp) {
        let searchable = failure.kind == FailureKind::Conflict || failure.step_to_confirm().is_some();
        let blame = if searchable && !failure.old_gate { Blame::Searching } else { Blame::Alone };
        if self.end(id, Standing::Bounced { failure, base, blame }, now)
            && let Some(proposal) = self.get_mut(id)
        {
            proposal.clashes_with.clear();
        }
    }
}

impl Origin {
    pub fn needs_a_person(&self) -> bool {
        !matches!(self, Self::Worktree | Self::Remote)
    }
}

impl Proposal {
    /// Adds a flag. Whoever approved did not see it, so the approval lapses.
    pub fn raise(&mut self, flag: Flag) {
        if !self.flags.contains(&flag) {
            self.flags.push(flag);
            self.flags.sort();
            self.approval = None;
            if matches!(self.standing, Standing::Suspect { .. }) {
                self.standing = Standing::InLine;
            }
        }
    }

    pub fn restore(&mut self, reverted: Vec<Reverted>) {
        self.restores = reverted;
        if !self.restores.is_empty() {
            self.raise(Flag::ContainsReverted);
        }
    }

    /// Whether it is a branch, a pull request or the `main` of the remote.
    pub fn is_from_elsewhere(&self) -> bool {
        self.origin == Origin::Remote || (self.origin == Origin::Main && self.untrusted)
    }

    pub fn is_gated_after_approval(&self) -> bool {
        self.untrusted || self.postponed
    }

    /// Whether its code may run with the `pass_env` values that `secrets` stands for.
    pub fn may_run_with(&self, secrets: &str) -> bool {
        self.approval.is_some() || (!self.untrusted && (self.origin.needs_a_person() || self.secrets == secrets))
    }

    /// Whether its landing changes what other proposals restore.
    pub fn reverts_or_restores(&self) -> bool {
        matches!(self.origin, Origin::Revert(_)) || !self.restores.is_empty()
    }

    pub fn supersedes(&self, old: &Self) -> bool {
        self.replaced == Some(old.id)
            || match (&self.branch, &old.branch) {
                (Some(branch), Some(other)) => branch == other,
                // A detached worktree has no name, so only building on its last proposal replaces that one.
                (None, None) => {
                    self.worktree.is_some() && self.worktree == old.worktree && self.commits.contains(&old.commit)
                }
                _ => false,
            }
    }
}
