//! Gating ahead of the person, on the guess that everything ahead will land.

use super::approved::{Judged, ruling_on_the_tip};
use super::blame::Unsettled;
use super::{GUESS_DEPTH, Walk};
use crate::queue::{Flag, Forecast, Id, Outcome, Proposal, Purpose, Ruling};

impl<'a> Walk<'a> {
    pub(super) fn guesses(&mut self, waiting: &[&'a Proposal], nothing_approved: bool) {
        let floor = self.chain.len();
        // A gate that is about to land may ask for values that no proposer was compared on.
        let mut ahead = self.chain.iter().filter_map(|(id, _)| self.queue.get(*id));
        if ahead.any(|proposal| proposal.untrusted && proposal.flags.contains(&Flag::ChangesGate)) {
            return;
        }
        let mut left_out: Vec<Id> = Vec::new();
        for &proposal in waiting.iter().take(GUESS_DEPTH) {
            if proposal.postponed != (!proposal.untrusted && !proposal.may_run_with(&self.board.secrets)) {
                self.rule(proposal.id, Ruling::Postpone(!proposal.postponed));
            }
            if !proposal.may_run_with(&self.board.secrets) || proposal.contains.iter().any(|id| left_out.contains(id)) {
                left_out.push(proposal.id);
                continue;
            }
            if self.is_full() {
                return;
            }
            match self.judge(&self.tip_at(self.chain.len()), &[proposal], Purpose::Guess) {
                Judged::Opaque => return,
                Judged::Undecided(members) => {
                    self.forecast(proposal, None, Vec::new());
                    self.undecided += 1;
                    self.chain.extend(members);
                }
                Judged::Green(members, verdict) => {
                    if self.undecided == 0 {
                        self.forecast(proposal, Some(&verdict.outcome), Vec::new());
                    }
                    self.chain.extend(members);
                }
                // What it was gated on may itself be red.
                Judged::Failed(_) if self.undecided > 0 => self.forecast(proposal, None, Vec::new()),
                Judged::Failed(outcome) => self.explain(proposal, &outcome, floor, nothing_approved),
            }
        }
    }

    /// Finds out whether a failed guess fails without the unapproved proposals ahead of it too.
    fn explain(&mut self, proposal: &'a Proposal, outcome: &Outcome, floor: usize, nothing_approved: bool) {
        match self.judge(&self.tip_at(floor), &[proposal], Purpose::Guess) {
            Judged::Opaque | Judged::Undecided(_) => self.forecast(proposal, None, Vec::new()),
            Judged::Failed(alone) if !self.queue.waits_for(proposal).is_empty() => {
                self.forecast(proposal, Some(&alone), Vec::new());
            }
            Judged::Failed(alone) if nothing_approved => self.bounce_early(proposal, alone),
            Judged::Failed(_) => self.forecast(proposal, None, Vec::new()),
            Judged::Green(..) => {
                let bases: Vec<_> = (floor..=self.chain.len()).map(|length| self.tip_at(length)).collect();
                let Some(failure) = &outcome.failure else { return };
                match self.first_failing(proposal, failure, &bases, Purpose::Guess) {
                    Err(Unsettled::Pending) => self.forecast(proposal, None, Vec::new()),
                    Ok(index) => self.forecast(proposal, Some(outcome), vec![self.chain[floor + index - 1].0]),
                    Err(Unsettled::GaveUp) => self.forecast(proposal, Some(outcome), Vec::new()),
                }
            }
        }
    }

    /// It fails on the actual tip. It never becomes a suspect, since approved work may yet overtake it.
    fn bounce_early(&mut self, proposal: &'a Proposal, outcome: Outcome) {
        let step = outcome.failure.as_ref().and_then(|failure| failure.step_to_confirm());
        let Some(step) = step else { return self.rule(proposal.id, ruling_on_the_tip(outcome)) };
        match self.bare(self.queue.tip(), step, Purpose::Guess, proposal.id) {
            None => self.forecast(proposal, None, Vec::new()),
            Some(verdict) if verdict.outcome.is_green() => self.rule(proposal.id, Ruling::Bounce(outcome)),
            Some(_) => self.rule(proposal.id, Ruling::Hold(outcome)),
        }
    }

    fn forecast(&mut self, proposal: &Proposal, outcome: Option<&Outcome>, clashes_with: Vec<Id>) {
        let forecast = outcome.map(|outcome| outcome.failure.clone().map_or(Forecast::Green, Forecast::Fails));
        if proposal.forecast != forecast || proposal.clashes_with != clashes_with {
            let steps = outcome.map(|outcome| outcome.steps.clone()).unwrap_or_default();
            self.rule(proposal.id, Ruling::Forecast { forecast, steps, clashes_with });
        }
    }
}
