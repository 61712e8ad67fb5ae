//! A conductor whose jobs finish in any order, and that checks each plan against the promises.

use std::collections::{HashMap, HashSet};

use esclusa::queue::{
    self, Approval, Board, Failure, FailureKind, Gated, Id, Intent, Job, Landing, Milestone, Oid, Outcome, Passed,
    Policy, Proposal, Purpose, Queue, Ruling, Scope, Stage, Standing, StepRun, StepStatus, Ticket, Tip, Trial, Turn,
    Work,
};
use fastrand::Rng;
use jiff::Timestamp;

use crate::model::{Model, Tree};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

pub struct Machine<'a> {
    model: &'a Model,
    seed: u64,
    rng: Rng,
    pub queue: Queue,
    board: Board,
    policy: Policy,
    /// Whether the gate has a step that needs the turn.
    exclusive: bool,
    trees: HashMap<Oid, Tree>,
    /// These outlive a crash.
    passes: HashSet<Work>,
    history: Vec<Milestone>,
    /// The changes that landed, in order.
    pub landed: Vec<usize>,
    /// The approved proposals that were in line when the current turn began.
    turn: Option<(Id, Vec<Proposal>)>,
    commits: u64,
}

fn oid(kind: u8, of: impl std::fmt::Debug) -> Oid {
    Oid::from_bytes(&blake3::hash(format!("{kind} {of:?}").as_bytes()).as_bytes()[..20])
}

fn change_of(proposal: &Proposal) -> usize {
    proposal.title.parse().unwrap()
}

fn outcome(status: StepStatus) -> Outcome {
    let failure = Failure { step: Some("test".into()), ..Failure::new(FailureKind::Red, "exited with 1") };
    Outcome {
        steps: vec![StepRun { status, ..StepRun::waiting("test", false) }],
        failure: (status == StepStatus::Failed).then_some(failure),
    }
}

impl<'a> Machine<'a> {
    pub fn new(model: &'a Model, slots: usize, seed: u64) -> Self {
        let (root, mut rng) =
            (Tip::plain(oid(b'c', 0), oid(b't', Tree::new())), Rng::with_seed(seed * 31 + slots as u64));
        Self {
            model,
            seed,
            queue: Queue::new("main".into(), "stage".into(), root.clone()),
            board: Board::default(),
            policy: Policy { slots, width: slots, ..Policy::default() },
            exclusive: rng.bool(),
            rng,
            trees: HashMap::from([(root.tree.clone(), Tree::new())]),
            passes: HashSet::new(),
            history: vec![Milestone { tip: root, landed: Vec::new() }],
            landed: Vec::new(),
            turn: None,
            commits: 0,
        }
    }

    pub fn stage(&self) -> Tree {
        self.trees[&self.queue.tip().tree].clone()
    }

    pub fn id_of(&self, change: usize) -> Id {
        self.queue.proposals.iter().find(|proposal| change_of(proposal) == change).unwrap().id
    }

    pub fn has_approved_work(&self) -> bool {
        self.queue.open().any(|proposal| proposal.state() == queue::State::Queued)
    }

    /// Proposing a bounced or withdrawn change again reopens it.
    pub fn propose(&mut self, change: usize) {
        let earlier = self.queue.proposals.iter().find(|proposal| change_of(proposal) == change);
        if earlier.is_some_and(|earlier| earlier.is_open() || earlier.landing().is_some()) {
            return;
        }
        self.queue.join(Proposal {
            id: earlier.map_or(0, |earlier| earlier.id),
            branch: Some(format!("agent/{change}")),
            commits: (&self.model.stack(change) - &self.stage()).iter().map(|change| oid(b'p', change)).collect(),
            untrusted: self.model.changes[change].untrusted,
            ..Proposal::new(oid(b'p', change), change.to_string(), String::new(), NOW)
        });
    }

    pub fn approve(&mut self, ids: &[Id], first: bool, together: bool) {
        let mark = self.queue.next_in_sequence();
        for id in ids {
            if self.queue.get(*id).is_some_and(|proposal| proposal.approval.is_none()) {
                self.queue.approve(
                    *id,
                    Approval {
                        first: first.then_some(mark),
                        group: together.then_some(mark),
                        ..Approval::new("person", NOW)
                    },
                );
            }
        }
    }

    pub fn withdraw(&mut self, id: Id) {
        self.queue.end(id, Standing::Withdrawn, NOW);
    }

    /// All that is not on disk is gone.
    pub fn crash(&mut self) {
        (self.board, self.turn) = (Board::default(), None);
    }

    /// Carries out one plan, and lets one job make progress. False once there is nothing to do.
    pub fn step(&mut self) -> bool {
        self.board.catch_up(&self.queue);
        let plan = queue::plan(&self.queue, &self.board, &self.policy);
        let is_busy = plan.decides() || !plan.start.is_empty() || !self.board.running.is_empty();
        self.note_turn(&plan.begun);
        for trial in &plan.recall {
            if self.passes.contains(&trial.work()) {
                self.board.record(trial.work(), outcome(StepStatus::Reused));
            } else {
                self.board.uncovered.insert(trial.work());
            }
        }
        self.board.follow(&plan);
        for want in &plan.start {
            if let Job::Gate(trial) = &want.job {
                self.check_trust(trial, want.purpose);
            }
            let ticket = self.board.start(want.job.clone(), want.purpose);
            self.board.claim_turn(
                ticket,
                if self.exclusive && matches!(want.job, Job::Gate(_)) { Turn::Asked } else { Turn::Done },
            );
        }
        let count =
            |is_so: fn(&queue::Running) -> bool| self.board.running.iter().filter(|running| is_so(running)).count();
        assert!(
            count(|running| running.has_slot) <= self.policy.slots && count(|running| running.turn == Turn::Held) <= 1,
            "seed {}",
            self.seed
        );
        for (id, ruling) in plan.rulings {
            self.rule(id, ruling);
        }
        plan.land.iter().for_each(|passed| self.land(passed));
        let can_finish = self.board.running.iter().filter(|running| running.cancelled || running.turn != Turn::Asked);
        if let Some(ticket) =
            self.rng.choice(can_finish.map(|running| running.ticket).collect::<Vec<_>>()).filter(|_| self.rng.bool())
        {
            self.finish(ticket);
        }
        is_busy
    }

    fn commit(&mut self, tree: Tree) -> Tip {
        self.commits += 1;
        let tip = Tip::plain(oid(b'c', self.commits), oid(b't', &tree));
        self.trees.insert(tip.tree.clone(), tree);
        tip
    }

    fn finish(&mut self, ticket: Ticket) {
        match self.board.finish(ticket) {
            Some(Job::Merge { base, id, arrival }) => {
                let merged = self.model.merge(&self.trees[&base.tree], change_of(self.queue.get(id).unwrap()));
                let merged = merged.map(|tree| self.commit(tree)).map_err(|kind| Failure::new(kind, ""));
                self.board.merges.insert((base.ancestry, arrival), merged);
            }
            Some(Job::Gate(trial)) => {
                let passes = self.model.passes(&self.trees[&trial.candidate.tree]);
                self.passes.extend((passes && matches!(trial.scope, Scope::Land { .. })).then(|| trial.work()));
                self.board.record(trial.work(), outcome(if passes { StepStatus::Passed } else { StepStatus::Failed }));
            }
            Some(Job::Trace { id, arrival }) => {
                let Standing::Bounced { base, .. } = &self.queue.get(id).unwrap().standing else { return };
                let end = self.history.iter().position(|milestone| milestone.tip.tree == base.tree).unwrap();
                self.board.lineages.insert(arrival, self.history[..=end].to_vec());
            }
            Some(Job::Review { .. }) | None => {}
        }
    }

    /// Unapproved code from a sandbox runs only as part of a proposal that a trusted agent stacked on it.
    fn check_trust(&self, trial: &Trial, purpose: Purpose) {
        let proposal = self.queue.proposals.iter().find(|proposal| proposal.commit == trial.proposed);
        let is_allowed = proposal.is_none_or(|proposal| !proposal.untrusted || proposal.approval.is_some());
        assert!(is_allowed, "seed {}: untrusted code runs for {purpose:?}", self.seed);
    }

    fn note_turn(&mut self, begun: &[Id]) {
        if self.turn.as_ref().map(|(id, _)| id) != begun.first() {
            let approved =
                self.queue.proposals.iter().filter(|p| p.standing == Standing::InLine && p.approval.is_some());
            self.turn = begun.first().map(|id| (*id, approved.cloned().collect()));
        }
    }

    /// Promise 4: nothing that was approved and free to go when the turn began had arrived earlier.
    fn check_order(&self, id: Id) {
        let Some((_, approved)) = self.turn.as_ref().filter(|(leader, _)| *leader == id) else { return };
        let (proposal, departs) =
            (self.queue.get(id).unwrap(), |approval: &Approval| approval.first.is_some() || approval.group.is_some());
        let overtaken = approved.iter().find(|other| other.arrival < proposal.arrival && other.contains.is_empty());
        assert!(
            overtaken.is_none() || proposal.approval.as_ref().is_some_and(departs),
            "seed {}: {id} overtook {overtaken:?}",
            self.seed
        );
    }

    /// A bounce must be the proposal's own doing, on a real state of `stage`.
    fn rule(&mut self, id: Id, ruling: Ruling) {
        let was_open = self.queue.get(id).unwrap().is_open();
        self.queue.rule(id, ruling, NOW);
        let proposal = self.queue.get(id).unwrap();
        match &proposal.standing {
            Standing::Bounced { base, .. } if was_open => {
                let base = &self.trees[&base.tree];
                let is_its_fault = self
                    .model
                    .merge(base, change_of(proposal))
                    .map_or(true, |merged| !self.model.passes(&merged) && self.model.passes(base));
                assert!(is_its_fault, "seed {}: {id} is innocent", self.seed);
            }
            Standing::Held { .. } => {
                assert!(!self.model.passes(&self.stage()), "seed {}: {id} is held on a green stage", self.seed)
            }
            _ => {}
        }
    }

    fn land(&mut self, passed: &Passed) {
        assert!(!self.queue.head.paused && passed.base.tree == self.queue.tip().tree, "seed {}", self.seed);
        self.check_order(passed.members[0].0);
        let (mut tree, mut landed) = (self.stage(), Vec::new());
        for (id, candidate) in &passed.members {
            let proposal = self.queue.get(*id).unwrap().clone();
            assert!(proposal.is_open() && proposal.approval.is_some(), "seed {}: {id} is not approved", self.seed);
            let is_behind = |other: &Id| {
                self.queue.get(*other).unwrap().standing == Standing::InLine
                    && passed.members.iter().all(|(member, _)| member != other)
            };
            assert!(
                !proposal.contains.iter().any(is_behind) || self.began_before(&proposal),
                "seed {}: {id} did not wait",
                self.seed
            );
            tree = self.model.merge(&tree, change_of(&proposal)).unwrap();
            assert_eq!(self.trees[&candidate.tree], tree, "seed {}: the landed tree is not the gated one", self.seed);
            let own = self.commit(tree.clone());
            self.history.push(Milestone { tip: own.clone(), landed: vec![*id] });
            self.landed.push(change_of(&proposal));
            landed.push((*id, Landing { stage: own.commit.clone(), own, together: Vec::new() }, Vec::new()));
        }
        assert!(self.model.passes(&tree), "seed {}: a red tree landed", self.seed);
        let gated =
            Some(Gated { base_tree: passed.base.tree.clone(), proposed: oid(b'p', self.landed.last().unwrap()) });
        let tip = self.history.last().unwrap().tip.clone();
        self.queue.head.landing = Some(Intent { to: Stage { tip, gated }, landed });
        self.queue.finish_landing(NOW);
    }

    fn began_before(&self, proposal: &Proposal) -> bool {
        self.turn
            .as_ref()
            .is_some_and(|(_, approved)| approved.iter().any(|then| then.id == proposal.id && then.contains.is_empty()))
    }

    /// The landing that was named must be one that the proposal really fails with.
    pub fn check_blame(&self, proposal: &Proposal, by_conflict: bool) {
        let stack = |proposal: &Proposal| self.model.stack(change_of(proposal));
        let (own, named) = (stack(proposal), stack(self.queue.get(proposal.clashes_with[0]).unwrap()));
        let joins = |[one, other]: &[usize; 2]| {
            (own.contains(one) && named.contains(other)) || (own.contains(other) && named.contains(one))
        };
        let is_right = self.model.conflicts.iter().any(joins) || (!by_conflict && self.model.clashes.iter().any(joins));
        assert!(is_right, "seed {}: {} does not clash with {:?}", self.seed, proposal.id, proposal.clashes_with);
    }
}
