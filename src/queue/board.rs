//! What a conductor has found out and has under way. All of it can be found out again.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{Failure, FailureKind, Gated, Id, Oid, Outcome, Plan, Queue, Tip};

/// Which steps a run covers.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// All that a landing needs.
    Land { new_gate: bool },
    /// Some of it, for a `check`.
    Partial { quick: bool, only: Vec<String>, skip: Vec<String> },
    /// Every step. Passes from the tip's own landing count.
    Promote { landed: Option<Gated> },
    /// One step, really run.
    Probe { step: String },
}

/// One run of the gate on one candidate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub base: Tip,
    pub candidate: Tip,
    pub proposed: Oid,
    pub scope: Scope,
    /// Stands for the caller's `pass_env` values.
    pub secrets: String,
}

/// What makes two trials the same work. It names trees, so a verdict outlives the landing of its base.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Work {
    pub base_tree: Oid,
    pub tree: Oid,
    pub proposed: Oid,
    pub scope: Scope,
    pub secrets: String,
}

impl Trial {
    pub fn work(&self) -> Work {
        Work {
            base_tree: self.base.tree.clone(),
            tree: self.candidate.tree.clone(),
            proposed: self.proposed.clone(),
            scope: self.scope.clone(),
            secrets: self.secrets.clone(),
        }
    }
}

/// Something that takes time, and that the planner can ask for.
#[derive(Clone, Debug)]
pub enum Job {
    Merge {
        base: Tip,
        id: Id,
        arrival: u64,
    },
    Gate(Trial),
    /// Lists the landings between a bounced proposal's own base and where it failed.
    Trace {
        id: Id,
        arrival: u64,
    },
    Review {
        id: Id,
        arrival: u64,
    },
}

impl Job {
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Merge { base, arrival, .. }, Self::Merge { base: other_base, arrival: other, .. }) => {
                base == other_base && arrival == other
            }
            (Self::Gate(trial), Self::Gate(other)) => trial.proposed == other.proposed && trial.work() == other.work(),
            (Self::Trace { arrival, .. }, Self::Trace { arrival: other, .. })
            | (Self::Review { arrival, .. }, Self::Review { arrival: other, .. }) => arrival == other,
            _ => false,
        }
    }
}

/// On whose behalf a job runs, most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    /// Runs a failed step without the proposal that failed it.
    Confirm,
    Land,
    Promote,
    Check,
    Blame,
    Guess,
}

impl Purpose {
    pub fn gives_way(self) -> bool {
        self >= Self::Blame
    }
}

/// A run's claim on the one turn that covers all steps that are not `parallel`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// It has not yet said whether it has such steps.
    Unknown,
    Asked,
    Held,
    Done,
}

pub type Ticket = u64;

#[derive(Clone, Debug)]
pub struct Running {
    pub ticket: Ticket,
    pub job: Job,
    pub purpose: Purpose,
    /// A run gives up its slot early when only CI steps are left.
    pub has_slot: bool,
    pub turn: Turn,
    /// Told to stop, but its processes may still be there.
    pub cancelled: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub outcome: Outcome,
    /// When it came, on the board's own counter. 0: an earlier conductor found it.
    #[serde(skip)]
    pub tick: u64,
}

/// A `check` or a `promote` that waits for its answer.
#[derive(Clone, Debug)]
pub struct Request {
    pub token: String,
    pub trial: Trial,
}

/// One state of `stage` in a search for the landing that a proposal clashes with.
#[derive(Clone, Debug, PartialEq)]
pub struct Milestone {
    pub tip: Tip,
    pub landed: Vec<Id>,
}

pub type Merged = Result<Tip, Failure>;

/// The settings that scheduling depends on.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub slots: usize,
    /// Runs under way at once, counting those that only wait for the CI.
    pub width: usize,
    pub review: bool,
    /// Steps whose result can change while the tree does not, such as audits.
    pub volatile: BTreeSet<String>,
}

#[derive(Debug, Default)]
pub struct Board {
    /// By the base's ancestry and the proposal's arrival.
    pub merges: HashMap<(Oid, u64), Merged>,
    pub verdicts: HashMap<Work, Verdict>,
    /// Work that stored passes do not cover.
    pub uncovered: HashSet<Work>,
    /// By arrival. Oldest first, from the proposal's own base.
    pub lineages: HashMap<u64, Vec<Milestone>>,
    pub running: Vec<Running>,
    pub requests: Vec<Request>,
    /// The proposals whose turn has begun.
    pub begun: Vec<Id>,
    /// Stands for the `pass_env` values that proposals are gated with.
    pub secrets: String,
    /// When each proposed commit was last seen red, and the work in which that tree first was.
    red_at: HashMap<Oid, (u64, Work)>,
    /// For each open proposal's arrival: its commit, and whether it was approved when last seen.
    seen: HashMap<u64, (Oid, bool)>,
    retries: Option<u64>,
    tick: u64,
}

impl Board {
    /// Forgets whatever the latest changes to the queue put in doubt.
    pub fn catch_up(&mut self, queue: &Queue) {
        if self.retries.replace(queue.head.retries).is_some_and(|before| before != queue.head.retries) {
            self.merges.retain(|_, merged| merged.is_ok());
            self.verdicts.retain(|_, verdict| verdict.outcome.is_green());
        }
        let seen =
            queue.open().map(|proposal| (proposal.arrival, (proposal.commit.clone(), proposal.approval.is_some())));
        let before = std::mem::replace(&mut self.seen, seen.collect());
        for (arrival, (commit, was_approved)) in before {
            match self.seen.get(&arrival) {
                // Should it reopen, it gets a fresh run.
                None => self.verdicts.retain(|work, _| work.proposed != commit),
                // A pass from before the approval is a reuse, and must still be valid. A mishap gets another try.
                Some((_, true)) if !was_approved => {
                    let stands = |failure: &Failure| failure.kind != FailureKind::Error;
                    self.verdicts.retain(|work, verdict| {
                        work.proposed != commit || verdict.outcome.failure.as_ref().is_some_and(stands)
                    });
                    self.uncovered.retain(|work| work.proposed != commit);
                }
                Some(_) => {}
            }
        }
        self.begun
            .retain(|id| queue.get(*id).is_some_and(|p| p.standing == super::Standing::InLine && p.approval.is_some()));
    }

    /// Takes on a request. It is answered only by what is found out from now on.
    pub fn admit(&mut self, request: Request) {
        let work = request.trial.work();
        self.verdicts.remove(&work);
        self.uncovered.remove(&work);
        self.requests.push(request);
    }

    pub fn start(&mut self, job: Job, purpose: Purpose) -> Ticket {
        self.tick += 1;
        let gates = matches!(job, Job::Gate(_));
        let turn = if gates { Turn::Unknown } else { Turn::Done };
        self.running.push(Running { ticket: self.tick, job, purpose, has_slot: gates, turn, cancelled: false });
        self.tick
    }

    /// Notes what a plan decided about the running jobs.
    pub fn follow(&mut self, plan: &Plan) {
        self.begun.clone_from(&plan.begun);
        if let Some(used) = &plan.used {
            self.keep_only(used);
        }
        for running in &mut self.running {
            running.cancelled |= plan.cancel.contains(&running.ticket);
            if plan.give_turn == Some(running.ticket) {
                running.turn = Turn::Held;
            }
            if let Some((_, want)) = plan.continued.iter().find(|(ticket, _)| *ticket == running.ticket) {
                running.purpose = want.purpose;
            }
        }
    }

    /// A run says that it needs the turn, or is done with it. It may have been given the turn before it asked.
    pub fn claim_turn(&mut self, ticket: Ticket, claim: Turn) {
        if let Some(running) =
            self.running_mut(ticket).filter(|running| claim == Turn::Done || running.turn == Turn::Unknown)
        {
            running.turn = claim;
        }
    }

    pub fn running_mut(&mut self, ticket: Ticket) -> Option<&mut Running> {
        self.running.iter_mut().find(|running| running.ticket == ticket)
    }

    /// Takes a job off the board. Returns it unless it was cancelled, in which case its result means nothing.
    pub fn finish(&mut self, ticket: Ticket) -> Option<Job> {
        let index = self.running.iter().position(|running| running.ticket == ticket)?;
        Some(self.running.remove(index)).filter(|running| !running.cancelled).map(|running| running.job)
    }

    pub fn record(&mut self, work: Work, outcome: Outcome) {
        self.tick += 1;
        if !outcome.is_green() && matches!(work.scope, Scope::Land { .. }) {
            let earlier = self.red_at.remove(&work.proposed).map(|(_, red)| red).filter(|red| red.tree == work.tree);
            self.red_at.insert(work.proposed.clone(), (self.tick, earlier.unwrap_or_else(|| work.clone())));
            // Only a pass that comes after a red can put the blame on it.
            self.verdicts.retain(|other, verdict| !(other.is_bare() && verdict.outcome.is_green()));
        }
        if outcome.is_green() {
            // Its passes may cover other work now.
            self.uncovered.retain(|other| other.tree != work.tree);
        }
        self.verdicts.insert(work, Verdict { outcome, tick: self.tick });
    }

    /// Whether `verdict` came after the last red of `commit`.
    pub fn is_after_red(&self, verdict: &Verdict, commit: &Oid) -> bool {
        verdict.tick > self.red_at.get(commit).map_or(0, |(tick, _)| *tick)
    }

    /// Whether the very same tree was red as the end of a longer prefix of a group.
    pub fn was_red_in_a_group(&self, work: &Work) -> bool {
        self.red_at.get(&work.proposed).is_some_and(|(_, red)| red.tree == work.tree && red.base_tree != work.base_tree)
    }

    /// Keeps only what the last complete plan looked at, so that memory follows the line and not its history.
    fn keep_only(&mut self, used: &Used) {
        self.merges.retain(|key, _| used.merges.contains(key));
        self.verdicts.retain(|work, _| used.works.contains(work));
        self.uncovered.retain(|work| used.works.contains(work));
        self.lineages.retain(|arrival, _| used.lineages.contains(arrival));
        let open: HashSet<_> = self.seen.values().map(|(commit, _)| commit).collect();
        self.red_at.retain(|commit, _| open.contains(commit));
    }
}

impl Work {
    /// Whether it runs a step on a base with no proposal in it.
    pub fn is_bare(&self) -> bool {
        matches!(self.scope, Scope::Probe { .. }) && self.base_tree == self.tree
    }
}

/// The knowledge that a plan rests on.
#[derive(Debug, Default)]
pub struct Used {
    pub merges: HashSet<(Oid, u64)>,
    pub works: HashSet<Work>,
    pub lineages: HashSet<u64>,
}
