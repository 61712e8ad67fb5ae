//! Starts the jobs that the planner wants, each on a thread, and takes in what they report.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::Sender;

use jiff::Timestamp;

use super::{Conductor, lineage, reviewing};
use crate::error::{Error, Result};
use crate::gate::{Host, Run};
use crate::process::Cancel;
use crate::queue::{
    FailureKind, Id, Job, Merged, Milestone, Outcome, Plan, Purpose, Review, StepRun, Ticket, Trial, Turn, Want,
};
use crate::store::{Progress, RunProgress};

pub(super) enum Event {
    /// Somebody else may have changed the state.
    Wake,
    Steps(Ticket, Vec<StepRun>),
    Turn(Ticket, Turn),
    SlotReleased(Ticket),
    Finished(Ticket, Box<Found>),
    Panicked,
}

pub(super) enum Found {
    Merged(Merged),
    Gated(Outcome),
    Traced(Vec<Milestone>),
    Reviewed(Review),
}

/// The conductor's end of a running job.
pub(super) struct Handle {
    cancel: Cancel,
    /// Fired when the job gets the turn.
    turn: Cancel,
    progress: RunProgress,
}

impl Handle {
    pub fn cancel(&self) {
        self.cancel.cancel();
    }
}

/// A run's end of the same.
struct Link {
    ticket: Ticket,
    events: Sender<Event>,
    turn: Cancel,
}

impl Link {
    fn send(&self, event: Event) {
        let _ = self.events.send(event);
    }
}

impl Host for Link {
    fn show(&self, steps: Vec<StepRun>) {
        self.send(Event::Steps(self.ticket, steps));
    }

    fn wait_for_turn(&self, cancel: &Cancel) -> bool {
        let (either, turn) = (cancel.child(), self.turn.clone());
        let granted = either.clone();
        turn.then(move || granted.cancel());
        either.sleep(std::time::Duration::MAX);
        !cancel.is_cancelled()
    }

    fn ask_for_turn(&self) {
        self.send(Event::Turn(self.ticket, Turn::Asked));
    }

    fn release_turn(&self) {
        self.send(Event::Turn(self.ticket, Turn::Done));
    }

    fn release_slot(&self) {
        self.send(Event::SlotReleased(self.ticket));
    }
}

impl Conductor {
    pub(super) fn dispatch(&mut self, plan: &Plan) {
        self.board.follow(plan);
        for (ticket, want) in &plan.continued {
            if let Some(handle) = self.handles.get_mut(ticket) {
                (handle.progress.purpose, handle.progress.ids) = (want.purpose, want.ids.clone());
            }
        }
        plan.cancel.iter().filter_map(|ticket| self.handles.get(ticket)).for_each(Handle::cancel);
        if let Some(handle) = plan.give_turn.and_then(|ticket| self.handles.get(&ticket)) {
            handle.turn.cancel();
        }
        plan.start.iter().for_each(|want| self.start(want));
    }

    fn start(&mut self, want: &Want) {
        // The lowest free slot has the warmest caches.
        let taken = self
            .board
            .running
            .iter()
            .filter(|running| running.has_slot)
            .filter_map(|running| self.handles.get(&running.ticket));
        let taken: Vec<_> = taken.map(|handle| handle.progress.slot).collect();
        let slot = (0..).find(|slot| !taken.contains(slot)).unwrap_or_default();
        let ticket = self.board.start(want.job.clone(), want.purpose);
        let progress = RunProgress {
            purpose: want.purpose,
            ids: want.ids.clone(),
            tokens: Vec::new(),
            slot,
            steps: Vec::new(),
            at: Timestamp::now(),
        };
        let handle = Handle { cancel: Cancel::default(), turn: Cancel::default(), progress };
        let link = Link { ticket, events: self.events.0.clone(), turn: handle.turn.clone() };
        let (site, cancel) = (self.site.clone(), handle.cancel.clone());
        self.handles.insert(ticket, handle);

        let proposal = |id: Id| self.queue.get(id).expect("the planner names only proposals of the queue").clone();
        let work: Box<dyn FnOnce(&Link) -> Found + Send> = match want.job.clone() {
            Job::Merge { base, id, .. } => {
                let proposal = proposal(id);
                Box::new(move |_| Found::Merged(site.candidate_of(&base, &proposal)))
            }
            Job::Gate(trial) => {
                let (secrets, first) = (self.inbox.secrets(&trial.secrets), want.first.clone());
                Box::new(move |host| {
                    let (site, trial, secrets, first, cancel) = (&site, &trial, &secrets, first.as_deref(), &cancel);
                    Found::Gated(Run { site, trial, secrets, slot, first, host, cancel }.run())
                })
            }
            Job::Trace { id, .. } => {
                let proposal = proposal(id);
                Box::new(move |_| Found::Traced(lineage::trace(&site, &proposal).unwrap_or_default()))
            }
            Job::Review { id, .. } => {
                let (proposal, stage) = (proposal(id), self.queue.tip().clone());
                let secrets = self.inbox.secrets(&self.board.secrets);
                Box::new(move |_| Found::Reviewed(reviewing::review(&site, &stage, &proposal, &secrets, &cancel)))
            }
        };
        std::thread::spawn(move || {
            let found = catch_unwind(AssertUnwindSafe(|| work(&link)));
            link.send(found.map_or(Event::Panicked, |found| Event::Finished(ticket, Box::new(found))));
        });
    }

    pub(super) fn handle(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Wake => drop(self.reload(&self.site.store.lock()?)?),
            Event::Panicked => return Err(Error::new("the conductor hit a bug of its own")),
            Event::Steps(ticket, steps) => {
                if let Some(handle) = self.handles.get_mut(&ticket) {
                    (handle.progress.steps, handle.progress.at) = (steps, Timestamp::now());
                }
            }
            Event::Turn(ticket, turn) => self.board.claim_turn(ticket, turn),
            Event::SlotReleased(ticket) => {
                self.board.running_mut(ticket).into_iter().for_each(|running| running.has_slot = false)
            }
            Event::Finished(ticket, found) => {
                self.handles.remove(&ticket);
                if let Some(job) = self.board.finish(ticket) {
                    self.take_in(job, *found)?;
                }
            }
        }
        Ok(())
    }

    fn take_in(&mut self, job: Job, found: Found) -> Result<()> {
        match (job, found) {
            (Job::Merge { base, .. }, Found::Merged(Err(_))) if self.was_collected(&base.ancestry)? => {
                self.board.merges.clear()
            }
            (Job::Merge { base, arrival, .. }, Found::Merged(merged)) => {
                drop(self.board.merges.insert((base.ancestry, arrival), merged))
            }
            (Job::Gate(trial), Found::Gated(outcome)) => self.record(&trial, outcome)?,
            (Job::Trace { arrival, .. }, Found::Traced(lineage)) => drop(self.board.lineages.insert(arrival, lineage)),
            (Job::Review { id, arrival }, Found::Reviewed(review)) => {
                let decides = self.site.reviews_decide(self.queue.tip());
                self.update(|queue| {
                    if queue.get(id).is_some_and(|proposal| proposal.arrival == arrival) {
                        queue.record_review(id, review, decides, Timestamp::now());
                    }
                })?;
            }
            _ => unreachable!("each kind of job finds its own kind of thing"),
        }
        Ok(())
    }

    pub(super) fn record(&mut self, trial: &Trial, outcome: Outcome) -> Result<()> {
        let broke = outcome.failure.as_ref().is_some_and(|failure| failure.kind == FailureKind::Error);
        if broke && self.was_collected(&trial.candidate.ancestry)? {
            self.board.merges.clear();
        } else {
            self.board.record(trial.work(), outcome);
        }
        Ok(())
    }

    /// Whether `git gc` took a candidate that was waiting for a slot. It can simply be merged again.
    pub(super) fn was_collected(&self, commit: &crate::queue::Oid) -> Result<bool> {
        let is_candidate = self.board.merges.values().flatten().any(|tip| tip.ancestry == *commit);
        // A fresh git is asked, since a long-lived one can still read a pack that is gone.
        Ok(is_candidate && !self.site.repo.git().args(["cat-file", "-e"]).arg(commit).output()?.status.success())
    }

    /// Tells watchers what is under way.
    pub(super) fn publish(&mut self) {
        let mut progress = Progress { turn: self.board.begun.clone(), ..Progress::default() };
        for running in self.board.running.iter().filter(|running| !running.cancelled) {
            match (&running.job, self.handles.get(&running.ticket)) {
                (Job::Gate(trial), Some(handle)) => {
                    let waiting = self.board.requests.iter().filter(|request| request.trial.work() == trial.work());
                    let tokens = waiting.map(|request| request.token.clone()).collect();
                    let purpose = if trial.work().is_bare() { Purpose::Confirm } else { handle.progress.purpose };
                    progress.runs.push(RunProgress { tokens, purpose, ..handle.progress.clone() });
                }
                (Job::Review { id, .. }, _) => progress.reviewing.push(*id),
                _ => {}
            }
        }
        progress.runs.sort_by_key(|run| -> Purpose { run.purpose });
        if progress.turn != self.published.turn {
            let turn: Vec<_> = progress.turn.iter().map(Id::to_string).collect();
            let _ = self.site.store.announce_conductor(std::process::id(), &turn.join(" "));
        }
        if progress != self.published {
            self.site.store.publish(&progress);
            self.published = progress;
        }
    }
}
