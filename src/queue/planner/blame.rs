//! Finds the landing that a bounced proposal clashes with, by bisection, in spare time.

use super::Walk;
use crate::queue::{Blame, Failure, FailureKind, Job, Milestone, Proposal, Purpose, Ruling, Scope, Standing, Tip};

type Search<T> = Result<T, Unsettled>;

pub(super) enum Unsettled {
    Pending,
    /// The runs show no cause, and a guess would blame the innocent.
    GaveUp,
}

impl<'a> Walk<'a> {
    pub(super) fn blame(&mut self) {
        for proposal in &self.queue.proposals {
            let Standing::Bounced { failure, blame: Blame::Searching, .. } = &proposal.standing else { continue };
            self.used.lineages.insert(proposal.arrival);
            let Some(lineage) = self.board.lineages.get(&proposal.arrival) else {
                let job = Job::Trace { id: proposal.id, arrival: proposal.arrival };
                self.want_before_horizon(job, Purpose::Blame, proposal.id);
                continue;
            };
            let (blame, with) = match self.culprit(proposal, failure, lineage) {
                Err(Unsettled::Pending) => continue,
                Err(Unsettled::GaveUp) => (Blame::Unknown, Vec::new()),
                Ok(0) => (Blame::Alone, Vec::new()),
                Ok(index) => {
                    (Blame::Clash { commit: lineage[index].tip.commit.clone() }, lineage[index].landed.clone())
                }
            };
            self.rule(proposal.id, Ruling::Blame { blame, with });
        }
    }

    fn culprit(&mut self, proposal: &Proposal, failure: &Failure, lineage: &[Milestone]) -> Search<usize> {
        let bases: Vec<_> = lineage.iter().map(|milestone| milestone.tip.clone()).collect();
        let (own, last) = match bases.as_slice() {
            [] => return Err(Unsettled::GaveUp),
            [_] => return Ok(0),
            [own, .., last] => (own, last),
        };
        if let Some(there) = self.failure_on(own, proposal, failure, Purpose::Blame)? {
            return self.require_own_fault(own, proposal, failure, there).map(|()| 0);
        }
        let found = self.first_failing(proposal, failure, &bases, Purpose::Blame)?;
        // The search takes the first red on trust, so a flaky one would lead it to the last landing.
        if found + 1 == bases.len() && self.failure_on(last, proposal, failure, Purpose::Blame)?.is_none() {
            return Err(Unsettled::GaveUp);
        }
        Ok(found)
    }

    /// An old base can be red by itself by now, for a cause that `stage` has since dealt with.
    fn require_own_fault(&mut self, base: &Tip, proposal: &Proposal, failure: &Failure, there: &Failure) -> Search<()> {
        let is_in_doubt = |step: &&str| there.excerpt != failure.excerpt || self.policy.volatile.contains(*step);
        let Some(step) = failure.step_to_confirm().filter(is_in_doubt) else { return Ok(()) };
        let verdict = self.bare(base, step, Purpose::Blame, proposal.id).ok_or(Unsettled::Pending)?;
        if verdict.outcome.is_green() { Ok(()) } else { Err(Unsettled::GaveUp) }
    }

    /// The first base on which `proposal` fails, given that it passes on the first and fails on the last.
    pub(super) fn first_failing(
        &mut self,
        proposal: &Proposal,
        failure: &Failure,
        bases: &[Tip],
        purpose: Purpose,
    ) -> Search<usize> {
        let (mut passes, mut fails) = (0, bases.len() - 1);
        while passes + 1 < fails {
            let middle = (passes + fails) / 2;
            match self.failure_on(&bases[middle], proposal, failure, purpose)? {
                Some(_) => fails = middle,
                None => passes = middle,
            }
        }
        if fails == 0 { Err(Unsettled::GaveUp) } else { Ok(fails) }
    }

    /// How `proposal` fails on `base`, if it does so in the manner of `failure`.
    fn failure_on(
        &mut self,
        base: &Tip,
        proposal: &Proposal,
        failure: &Failure,
        purpose: Purpose,
    ) -> Search<Option<&'a Failure>> {
        let found = match (self.merged(base, proposal, purpose).ok_or(Unsettled::Pending)?, failure.step_to_confirm()) {
            (Err(other), _) => Some(other)
                .filter(|other| [FailureKind::Error, FailureKind::Conflict, failure.kind].contains(&other.kind)),
            (Ok(_), None) => None,
            (Ok(_), Some(_)) if !proposal.may_run_with(&self.board.secrets) => return Err(Unsettled::GaveUp),
            (Ok(candidate), Some(step)) => {
                let trial = self.trial(base, candidate, proposal, Scope::Probe { step: step.to_owned() });
                self.verdict(trial, purpose, vec![proposal.id], None)
                    .ok_or(Unsettled::Pending)?
                    .outcome
                    .failure
                    .as_ref()
            }
        };
        if found.is_some_and(|other| other.kind == FailureKind::Error) { Err(Unsettled::GaveUp) } else { Ok(found) }
    }
}
