//! Approved work: turns, groups, and reds that wait to be confirmed.

use std::collections::VecDeque;

use super::{Passed, Walk};
use crate::queue::{FailureKind, Flag, Id, Outcome, Proposal, Purpose, Ruling, Scope, Standing, Tip, Verdict};

/// How a turn stands on a given base.
pub(super) enum Judged<'a> {
    /// A merge or a search must finish before anything can be guessed on top.
    Opaque,
    /// Being gated; assumed to pass.
    Undecided(Vec<(Id, Tip)>),
    /// These leading members pass.
    Green(Vec<(Id, Tip)>, &'a Verdict),
    /// The first member fails.
    Failed(Outcome),
}

impl<'a> Walk<'a> {
    /// Settles what it can about proposals that were red on the tip. Returns whether anything may land meanwhile.
    pub(super) fn suspects(&mut self, turns: &[Vec<&Proposal>]) -> bool {
        let suspects: Vec<_> = self.each_suspect().collect();
        let mut may_land = true;
        for &(proposal, step, base) in &suspects {
            let alone = suspects.iter().filter(|(_, other, _)| *other == step).count() == 1;
            if self.next_candidate_can_confirm(step) && alone && base == self.queue.tip() && !turns.is_empty() {
                continue;
            }
            // The next proposal might be the cure for a red `stage`, and the suspect would then be ahead of the rest.
            may_land &= self.next_candidate_can_confirm(step);
            if let Some(verdict) = self.bare(base, step, Purpose::Confirm, proposal.id) {
                self.rule(proposal.id, if verdict.outcome.is_green() { Ruling::Convict } else { Ruling::Acquit });
            }
        }
        may_land
    }

    fn each_suspect(&self) -> impl Iterator<Item = (&'a Proposal, &'a str, &'a Tip)> + use<'a> {
        self.queue.proposals.iter().filter_map(|proposal| match &proposal.standing {
            Standing::Suspect { failure, base } => Some((proposal, failure.step_to_confirm()?, base)),
            _ => None,
        })
    }

    /// A pass in the next candidate shows that `stage` is sound only if there is no reason to think it needed a cure.
    fn next_candidate_can_confirm(&self, step: &str) -> bool {
        let held_for_it = |p: &Proposal| p.failure().is_some_and(|failure| failure.step.as_deref() == Some(step));
        self.queue.head.stage.gated.is_some()
            && !self.policy.volatile.contains(step)
            && !self.queue.open().any(held_for_it)
    }

    /// Walks the approved turns. Returns whether it got past the last of them.
    pub(super) fn approved(&mut self, turns: &[Vec<&'a Proposal>], may_land: bool) -> bool {
        self.plan.begun = turns.first().into_iter().flatten().map(|proposal| proposal.id).collect();
        let mut turns: VecDeque<&[&Proposal]> = turns.iter().map(Vec::as_slice).collect();
        // While this holds, the chain is no guess: all before is landing in this very plan.
        let mut certain = may_land;
        while let Some(turn) = turns.pop_front() {
            if self.is_full() {
                return false;
            }
            let base = self.tip_at(self.chain.len());
            let done = match self.judge(&base, turn, Purpose::Land) {
                Judged::Opaque => return false,
                Judged::Undecided(members) => {
                    certain = false;
                    self.undecided += 1;
                    self.extend(members)
                }
                Judged::Green(members, verdict) => {
                    self.convict_by(verdict, &turn[..members.len()]);
                    if certain {
                        self.plan.land.push(Passed {
                            base,
                            members: members.clone(),
                            outcome: verdict.outcome.clone(),
                        });
                    }
                    certain &= !self.changes_what_follows(&turn[..members.len()]);
                    self.extend(members)
                }
                Judged::Failed(outcome) => {
                    if certain && self.chain.is_empty() {
                        self.rule(turn[0].id, ruling_on_the_tip(outcome));
                    }
                    certain = false;
                    1
                }
            };
            if done < turn.len() {
                turns.push_front(&turn[done..]);
            }
        }
        true
    }

    fn extend(&mut self, members: Vec<(Id, Tip)>) -> usize {
        let count = members.len();
        self.chain.extend(members);
        count
    }

    /// Whether the line must be looked at anew once these have landed.
    fn changes_what_follows(&self, members: &[&Proposal]) -> bool {
        let special = |p: &&Proposal| p.flags.contains(&Flag::ChangesGate) || p.reverts_or_restores();
        members.iter().any(special) || self.queue.open().any(|p| matches!(p.standing, Standing::Held { .. }))
    }

    fn convict_by(&mut self, verdict: &Verdict, members: &[&Proposal]) {
        for (suspect, step, _) in self.each_suspect() {
            let chain = self.chain.iter().filter_map(|(id, _)| self.queue.get(*id));
            let without_it = !chain.chain(members.iter().copied()).any(|p| p.commits.contains(&suspect.commit));
            if without_it
                && self.next_candidate_can_confirm(step)
                && verdict.outcome.freshly_passed(step)
                && self.board.is_after_red(verdict, &suspect.commit)
            {
                self.rule(suspect.id, Ruling::Convict);
            }
        }
    }

    /// Gates `turn` as one. If that is red, bisects for the longest prefix that passes.
    pub(super) fn judge(&mut self, base: &Tip, turn: &[&Proposal], purpose: Purpose) -> Judged<'a> {
        let mut members: Vec<(Id, Tip)> = Vec::new();
        for proposal in turn {
            match self.merged(members.last().map_or(base, |(_, tip)| tip), proposal, purpose) {
                None => return Judged::Opaque,
                Some(Ok(tip)) => members.push((proposal.id, tip.clone())),
                Some(Err(failure)) if members.is_empty() => return Judged::Failed(failure.clone().into()),
                Some(Err(_)) => break,
            }
            // The rest of a group cannot be merged until it is known what they restore.
            if proposal.reverts_or_restores() {
                break;
            }
        }
        let trial = |walk: &Self, length: usize| {
            let new_gate = turn[..length].iter().any(|p| p.approval.as_ref().is_some_and(|approval| approval.new_gate));
            walk.trial(base, &members[length - 1].1, turn[length - 1], Scope::Land { new_gate })
        };
        let ids = |length: usize| turn[..length].iter().map(|proposal| proposal.id).collect();
        // What is left of a searched group begins with its culprit, so gating all of it would be a wasted run.
        if members.len() > 1 && self.board.was_red_in_a_group(&trial(self, 1).work()) {
            match self.verdict(trial(self, 1), purpose, ids(1), None) {
                None => return Judged::Opaque,
                Some(verdict) if !verdict.outcome.is_green() => return Judged::Failed(verdict.outcome.clone()),
                Some(_) => {}
            }
        }
        let mut red = match self.verdict(trial(self, members.len()), purpose, ids(members.len()), None) {
            None => return Judged::Undecided(members),
            Some(verdict) if verdict.outcome.is_green() => return Judged::Green(members, verdict),
            Some(verdict) => (members.len(), verdict),
        };
        if let Some(verdict) = self.known(&trial(self, 1)).filter(|verdict| !verdict.outcome.is_green()) {
            red = (1, verdict);
        }
        let mut green = (0, None);
        while green.0 + 1 < red.0 {
            let middle = (green.0 + red.0) / 2;
            let failed = red.1.outcome.failure.as_ref().and_then(|failure| failure.step.as_deref());
            match self.verdict(trial(self, middle), purpose, ids(middle), failed) {
                None => return Judged::Opaque,
                Some(verdict) if verdict.outcome.is_green() => green = (middle, Some(verdict)),
                Some(verdict) => red = (middle, verdict),
            }
        }
        match green {
            (length, Some(verdict)) => Judged::Green(members[..length].to_vec(), verdict),
            _ => Judged::Failed(red.1.outcome.clone()),
        }
    }
}

/// What follows from a failure on the actual tip.
pub(super) fn ruling_on_the_tip(outcome: Outcome) -> Ruling {
    match &outcome.failure {
        Some(failure) if failure.kind == FailureKind::Error => Ruling::Hold(outcome),
        Some(failure) if failure.step_to_confirm().is_some() => Ruling::Suspect(outcome),
        _ => Ruling::Bounce(outcome),
    }
}
