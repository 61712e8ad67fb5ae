//! Finds the landing that a bounced proposal clashes with, by bisection, in spare time.

use super::Walk;
use crate::queue::{Blame, Failure, FailureKind, Job, Milestone, Proposal, Purpose, Ruling, Scope, Standing, Tip};

pub(super) enum Search<T> {
    Pending,
    Found(T),
    /// git or the machine failed, and a guess would blame the innocent.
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
                Search::Pending => continue,
                Search::GaveUp => (Blame::Unknown, Vec::new()),
                Search::Found(0) => (Blame::Alone, Vec::new()),
                Search::Found(index) => {
                    (Blame::Clash { commit: lineage[index].tip.commit.clone() }, lineage[index].landed.clone())
                }
            };
            self.rule(proposal.id, Ruling::Blame { blame, with });
        }
    }

    fn culprit(&mut self, proposal: &Proposal, failure: &Failure, lineage: &[Milestone]) -> Search<usize> {
        let bases: Vec<_> = lineage.iter().map(|milestone| milestone.tip.clone()).collect();
        match bases.as_slice() {
            [] => Search::GaveUp,
            [_] => Search::Found(0),
            [own, ..] => match self.fails_on(own, proposal, failure, Purpose::Blame) {
                Search::Found(true) => Search::Found(0),
                Search::Found(false) => self.first_failing(proposal, failure, &bases, Purpose::Blame),
                Search::Pending => Search::Pending,
                Search::GaveUp => Search::GaveUp,
            },
        }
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
            match self.fails_on(&bases[middle], proposal, failure, purpose) {
                Search::Found(true) => fails = middle,
                Search::Found(false) => passes = middle,
                Search::Pending => return Search::Pending,
                Search::GaveUp => return Search::GaveUp,
            }
        }
        if fails == 0 { Search::GaveUp } else { Search::Found(fails) }
    }

    fn fails_on(&mut self, base: &Tip, proposal: &Proposal, failure: &Failure, purpose: Purpose) -> Search<bool> {
        let candidate = match self.merged(base, proposal, purpose) {
            None => return Search::Pending,
            Some(Err(other)) if other.kind == FailureKind::Error => return Search::GaveUp,
            Some(Err(other)) => {
                return Search::Found(other.kind == FailureKind::Conflict || other.kind == failure.kind);
            }
            Some(Ok(candidate)) => candidate,
        };
        let Some(step) = failure.step_to_confirm() else { return Search::Found(false) };
        let trial = self.trial(base, candidate, proposal, Scope::Probe { step: step.to_owned() });
        match self.verdict(trial, purpose, vec![proposal.id], None).map(|verdict| &verdict.outcome.failure) {
            None => Search::Pending,
            Some(Some(other)) if other.kind == FailureKind::Error => Search::GaveUp,
            Some(other) => Search::Found(other.is_some()),
        }
    }
}
