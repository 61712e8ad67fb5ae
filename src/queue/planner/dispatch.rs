//! Fits the wanted jobs to the slots and the turn.

use super::{Plan, Want};
use crate::queue::{Board, Job, Policy, Purpose, Running, Turn};

pub(super) struct Dispatch<'a> {
    pub board: &'a Board,
    pub policy: &'a Policy,
    /// Most urgent first.
    pub wants: Vec<Want>,
    pub horizon: Option<usize>,
    /// The line is paused or halted: what runs may finish, but only a `check` or `promote` starts.
    pub stopped: bool,
}

impl Dispatch<'_> {
    pub fn fill(mut self, plan: &mut Plan) {
        let horizon = self.horizon.unwrap_or(usize::MAX);
        let mut missing: Vec<Want> = Vec::new();
        // The running jobs that go on, most urgent first.
        let mut live: Vec<(&Running, Purpose)> = Vec::new();
        let mut wants: Vec<_> = std::mem::take(&mut self.wants).into_iter().enumerate().collect();
        wants.sort_by_key(|(_, want)| want.purpose);
        for (index, want) in wants {
            let same = |running: &&Running| !running.cancelled && running.job.is_same_as(&want.job);
            if let Some(running) = self.board.running.iter().find(same) {
                if !live.iter().any(|(other, _)| other.ticket == running.ticket) {
                    live.push((running, want.purpose));
                    plan.continued.push((running.ticket, want));
                }
            } else if self.may_start(&want, index < horizon)
                && !missing.iter().any(|other| other.job.is_same_as(&want.job))
            {
                missing.push(want);
            }
        }
        for running in self.board.running.iter().filter(|running| !running.cancelled) {
            if live.iter().any(|(other, _)| other.ticket == running.ticket) {
                continue;
            }
            // A landing makes the chain be merged anew, and its runs are wanted again once that is done.
            if self.horizon.is_some() && matches!(running.job, Job::Gate(_)) {
                live.push((running, running.purpose));
            } else {
                plan.cancel.push(running.ticket);
            }
        }
        live.sort_by_key(|(_, purpose)| *purpose);
        self.share_slots(missing, &live, plan);
        self.share_the_turn(&live, plan);
    }

    fn may_start(&self, want: &Want, before_horizon: bool) -> bool {
        match want.job {
            Job::Merge { .. } | Job::Trace { .. } => true,
            Job::Review { .. } => !self.stopped,
            Job::Gate(_) => {
                before_horizon && (!self.stopped || matches!(want.purpose, Purpose::Promote | Purpose::Check))
            }
        }
    }

    fn share_slots(&self, missing: Vec<Want>, live: &[(&Running, Purpose)], plan: &mut Plan) {
        let gates = || self.board.running.iter().filter(|running| matches!(running.job, Job::Gate(_)));
        let mut free_slots = self.policy.slots.saturating_sub(gates().filter(|running| running.has_slot).count());
        let mut room = self.policy.width.saturating_sub(gates().count());
        let mut coming_free =
            gates().filter(|running| running.cancelled || plan.cancel.contains(&running.ticket)).count();
        for want in missing {
            if !matches!(want.job, Job::Gate(_)) {
                plan.start.push(want);
            } else if free_slots > 0 && room > 0 {
                (free_slots, room) = (free_slots - 1, room - 1);
                plan.start.push(want);
            } else if coming_free > 0 {
                coming_free -= 1;
            } else if !want.purpose.gives_way() {
                let in_the_way =
                    |running: &Running| matches!(running.job, Job::Gate(_)) && (running.has_slot || free_slots > 0);
                let victim = live.iter().rev().find(|(running, purpose)| {
                    purpose.gives_way() && in_the_way(running) && !plan.cancel.contains(&running.ticket)
                });
                plan.cancel.extend(victim.map(|(running, _)| running.ticket));
            }
        }
    }

    fn share_the_turn(&self, live: &[(&Running, Purpose)], plan: &mut Plan) {
        let staying = || live.iter().filter(|(running, _)| !plan.cancel.contains(&running.ticket));
        let Some(holder) = self.board.running.iter().find(|running| running.turn == Turn::Held) else {
            let next = staying().find(|(running, _)| running.turn != Turn::Done);
            // A more urgent run that starts now gets the turn from the next plan.
            let overtaken =
                |purpose| plan.start.iter().any(|want| matches!(want.job, Job::Gate(_)) && want.purpose < purpose);
            plan.give_turn = next.filter(|(_, purpose)| !overtaken(*purpose)).map(|(running, _)| running.ticket);
            return;
        };
        let gives_way = staying().any(|(running, purpose)| running.ticket == holder.ticket && purpose.gives_way());
        if gives_way && staying().any(|(running, purpose)| running.turn == Turn::Asked && !purpose.gives_way()) {
            plan.cancel.push(holder.ticket);
        }
    }
}
