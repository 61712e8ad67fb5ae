//! Every scheduling decision: the queue and the board in, a plan out.
//!
//! The planner keeps no state. Each call walks the line from the tip of `stage`, asks the board about every merge
//! and verdict on the way, and wants a job for each one that is missing. Wants are listed most urgent first;
//! `dispatch` fits them to the slots and the turn.

mod approved;
mod blame;
mod dispatch;
mod guesses;

use super::{
    Board, Id, Job, Merged, Outcome, Policy, Proposal, Purpose, Queue, Ruling, Scope, Ticket, Tip, Trial, Used, Verdict,
};

/// How many unapproved proposals are gated ahead.
pub const GUESS_DEPTH: usize = 64;
const REVIEWS_AT_ONCE: usize = 2;

#[derive(Debug, Default)]
pub struct Plan {
    /// Look for stored passes that cover these, then plan again. If there are any, the plan holds nothing else.
    pub recall: Vec<Trial>,
    /// Turns that passed, to land in this order.
    pub land: Vec<Passed>,
    pub rulings: Vec<(Id, Ruling)>,
    /// Answers to requests, by token.
    pub answers: Vec<(String, Outcome)>,
    pub start: Vec<Want>,
    pub cancel: Vec<Ticket>,
    pub give_turn: Option<Ticket>,
    /// For each running job that is still wanted: who wants it now.
    pub continued: Vec<(Ticket, Want)>,
    pub begun: Vec<Id>,
    /// What the plan rests on, if it saw the whole line.
    pub used: Option<Used>,
}

/// One first-parent commit to be.
#[derive(Clone, Debug)]
pub struct Passed {
    pub base: Tip,
    /// Each proposal with the candidate that it makes. The last candidate is the one that was gated.
    pub members: Vec<(Id, Tip)>,
    pub outcome: Outcome,
}

#[derive(Clone, Debug)]
pub struct Want {
    pub job: Job,
    pub purpose: Purpose,
    /// The proposals that it is about.
    pub ids: Vec<Id>,
    /// A step that is expected to fail, and so runs first.
    pub first: Option<String>,
}

impl Plan {
    /// Whether carrying it out changes what the next plan sees.
    pub fn decides(&self) -> bool {
        !(self.recall.is_empty() && self.land.is_empty() && self.rulings.is_empty() && self.answers.is_empty())
    }
}

pub fn plan(queue: &Queue, board: &Board, policy: &Policy) -> Plan {
    let mut walk = Walk {
        queue,
        board,
        policy,
        plan: Plan::default(),
        wants: Vec::new(),
        used: Used::default(),
        horizon: None,
        chain: Vec::new(),
        undecided: 0,
    };
    let order = queue.order(&board.begun);
    let may_land = walk.suspects(&order.turns);
    let reached_the_end = walk.approved(&order.turns, may_land);
    walk.requests();
    walk.blame();
    if reached_the_end {
        walk.guesses(&order.waiting, order.turns.is_empty());
    }
    walk.reviews();
    walk.finish()
}

struct Walk<'a> {
    queue: &'a Queue,
    board: &'a Board,
    policy: &'a Policy,
    plan: Plan,
    wants: Vec<Want>,
    used: Used,
    /// The number of wants before the first missing merge. Later ones must not take a slot that it may need.
    horizon: Option<usize>,
    /// The guessed future of `stage`.
    chain: Vec<(Id, Tip)>,
    /// Candidates in the chain that have no verdict yet.
    undecided: usize,
}

impl<'a> Walk<'a> {
    /// The tip after the first `length` links of the chain.
    fn tip_at(&self, length: usize) -> Tip {
        self.chain[..length].last().map_or(self.queue.tip(), |(_, tip)| tip).clone()
    }

    /// Whether enough runs are lined up to fill every slot, with one more merged and ready.
    fn is_full(&self) -> bool {
        self.undecided > self.policy.width
    }

    fn merged(&mut self, base: &Tip, proposal: &Proposal, purpose: Purpose) -> Option<&'a Merged> {
        let key = (base.ancestry.clone(), proposal.arrival);
        let merged = self.board.merges.get(&key);
        self.used.merges.insert(key);
        if merged.is_none() {
            let job = Job::Merge { base: base.clone(), id: proposal.id, arrival: proposal.arrival };
            self.want_before_horizon(job, purpose, proposal.id);
        }
        merged
    }

    fn want_before_horizon(&mut self, job: Job, purpose: Purpose, id: Id) {
        self.wants.push(Want { job, purpose, ids: vec![id], first: None });
        self.horizon.get_or_insert(self.wants.len());
    }

    fn trial(&self, base: &Tip, candidate: &Tip, proposal: &Proposal, scope: Scope) -> Trial {
        let (base, candidate, proposed) = (base.clone(), candidate.clone(), proposal.commit.clone());
        Trial { base, candidate, proposed, scope, secrets: self.board.secrets.clone() }
    }

    fn known(&mut self, trial: &Trial) -> Option<&'a Verdict> {
        let work = trial.work();
        // An earlier conductor's verdict may guide a guess, but only a fresh one decides on the tip.
        let decides = work.base_tree == self.queue.tip().tree && !matches!(work.scope, Scope::Probe { .. });
        let verdict = self.board.verdicts.get(&work).filter(|verdict| verdict.tick > 0 || !decides);
        self.used.works.insert(work);
        verdict
    }

    /// The verdict on `trial`, or a want for it.
    fn verdict(&mut self, trial: Trial, purpose: Purpose, ids: Vec<Id>, first: Option<&str>) -> Option<&'a Verdict> {
        let verdict = self.known(&trial);
        if verdict.is_none() {
            if matches!(trial.scope, Scope::Probe { .. }) || self.board.uncovered.contains(&trial.work()) {
                self.wants.push(Want { job: Job::Gate(trial), purpose, ids, first: first.map(str::to_owned) });
            } else {
                self.plan.recall.push(trial);
            }
        }
        verdict
    }

    /// Runs `step` on `base` with no proposal in it.
    fn bare(&mut self, base: &Tip, step: &str, purpose: Purpose, id: Id) -> Option<&'a Verdict> {
        let trial = Trial {
            base: base.clone(),
            candidate: base.clone(),
            proposed: base.commit.clone(),
            scope: Scope::Probe { step: step.to_owned() },
            secrets: self.board.secrets.clone(),
        };
        self.verdict(trial, purpose, vec![id], None)
    }

    fn rule(&mut self, id: Id, ruling: Ruling) {
        self.plan.rulings.push((id, ruling));
    }

    fn requests(&mut self) {
        let mut requests: Vec<_> = self.board.requests.iter().collect();
        let purpose =
            |scope: &Scope| if matches!(scope, Scope::Promote { .. }) { Purpose::Promote } else { Purpose::Check };
        requests.sort_by_key(|request| purpose(&request.trial.scope));
        for request in requests {
            if let Some(verdict) = self.verdict(request.trial.clone(), purpose(&request.trial.scope), Vec::new(), None)
            {
                self.plan.answers.push((request.token.clone(), verdict.outcome.clone()));
            }
        }
    }

    fn reviews(&mut self) {
        let mut due: Vec<_> = self.queue.open().filter(|p| self.policy.review && p.review.is_none()).collect();
        let job = |proposal: &Proposal| Job::Review { id: proposal.id, arrival: proposal.arrival };
        due.sort_by_key(|proposal| !self.board.running.iter().any(|running| running.job.is_same_as(&job(proposal))));
        for proposal in due.into_iter().take(REVIEWS_AT_ONCE) {
            self.wants.push(Want { job: job(proposal), purpose: Purpose::Guess, ids: vec![proposal.id], first: None });
        }
    }

    fn finish(self) -> Plan {
        let Walk { queue, board, policy, mut plan, wants, used, horizon, .. } = self;
        if !plan.recall.is_empty() {
            return Plan { recall: plan.recall, begun: board.begun.clone(), ..Plan::default() };
        }
        let stopped = queue.head.paused || queue.head.halt.is_some();
        if stopped {
            plan.land.clear();
            plan.rulings.clear();
            plan.begun.clone_from(&board.begun);
        }
        dispatch::Dispatch { board, policy, wants, horizon, stopped }.fill(&mut plan);
        plan.used = horizon.is_none().then_some(used);
        plan
    }
}
