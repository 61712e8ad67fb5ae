//! The queue as it is stored, and the order in which proposals get their turns.

use std::cmp::Reverse;
use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Id, Landing, Oid, Proposal, Standing, StepRun, Tip, is_default};

/// Open proposals beyond this number are refused.
pub const MAX_OPEN: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Queue {
    pub head: Head,
    /// The open proposals, and ended ones that are not archived yet, in arrival order.
    pub proposals: Vec<Proposal>,
}

/// All that is true of the queue as a whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub main_branch: String,
    pub stage_branch: String,
    pub stage: Stage,
    /// Where `stage` was when esclusa took it over.
    pub adopted: Oid,
    /// The newest commit of `main` that is on `stage` or has become a proposal.
    pub main_seen: Oid,
    pub last_id: Id,
    /// Counts arrivals and approvals, to order them without a clock.
    pub sequence: u64,
    /// Counts the requests to try held proposals again.
    pub retries: u64,
    /// The last conductor left with nothing to do, and nothing has changed since.
    pub settled: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub halt: Option<Halt>,
    /// What last blocked the line since a landing or `resume`. Each conductor finds it anew, but it is told once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_block: Option<String>,
    /// A landing that is decided, and may or may not have reached the branch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub landing: Option<Intent>,
    /// A move of `main` that is decided, and may be half done.
    #[serde(default, skip_serializing_if = "is_default")]
    pub promotion: Option<Promotion>,
    /// Set from the first time that `stage` is shared through a remote.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared: Option<Shared>,
}

/// What is known of the remote.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Shared {
    pub remote: String,
    /// Its `stage` has had this clone's, so one that lacks it was rewritten.
    pub joined: bool,
    pub rewritten: Option<Rewritten>,
    /// The rewritten `stage` that a person chose to follow.
    pub accepted: Option<Oid>,
    /// Its `main`, as last read.
    pub main: Option<Oid>,
    /// The last such commit that is on `stage` or has become a proposal.
    pub main_seen: Option<Oid>,
    /// Counts the commands that asked the conductor to read the remote.
    pub asked: u64,
    pub answered: u64,
    /// Why the last of them got no fresh answer.
    pub trouble: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rewritten {
    Deleted,
    To(Oid),
}

/// The last accepted state of `stage`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    pub tip: Tip,
    /// How the tip was gated. `None` if it was adopted as found.
    pub gated: Option<Gated>,
}

/// With the tip's tree, the key of the passes that landed it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Gated {
    pub base_tree: Oid,
    pub proposed: Oid,
}

/// Why nothing can land.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Halt {
    /// `stage` is not where esclusa left it. A person must decide.
    Moved { found: Option<Oid> },
    /// Something is in the way. Any later command tries again.
    Blocked { why: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub to: Stage,
    pub landed: Vec<(Id, Landing, Vec<StepRun>)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Promotion {
    pub from: Oid,
    pub to: Oid,
}

/// Who goes when, if nothing else changes.
pub struct Order<'a> {
    /// Approved work that may take a turn. Each entry is one turn: a proposal, or a group.
    pub turns: Vec<Vec<&'a Proposal>>,
    /// The rest, in the order in which they would go if all were approved.
    pub waiting: Vec<&'a Proposal>,
}

impl Queue {
    pub fn new(main_branch: String, stage_branch: String, tip: Tip) -> Self {
        let head = Head {
            main_branch,
            stage_branch,
            adopted: tip.commit.clone(),
            main_seen: tip.commit.clone(),
            stage: Stage { tip, gated: None },
            last_id: 0,
            sequence: 0,
            retries: 0,
            settled: true,
            paused: false,
            halt: None,
            last_block: None,
            landing: None,
            promotion: None,
            shared: None,
        };
        Self { head, proposals: Vec::new() }
    }

    pub fn tip(&self) -> &Tip {
        &self.head.stage.tip
    }

    pub fn get(&self, id: Id) -> Option<&Proposal> {
        self.proposals.iter().find(|proposal| proposal.id == id)
    }

    pub fn get_mut(&mut self, id: Id) -> Option<&mut Proposal> {
        self.proposals.iter_mut().find(|proposal| proposal.id == id)
    }

    pub fn open(&self) -> impl Iterator<Item = &Proposal> {
        self.proposals.iter().filter(|proposal| proposal.is_open())
    }

    /// Whether its landing is decided, so that nothing may take it back.
    pub fn is_landing(&self, id: Id) -> bool {
        self.head.landing.as_ref().is_some_and(|intent| intent.landed.iter().any(|(landed, ..)| *landed == id))
    }

    /// The proposals that `proposal` contains and that must go first.
    pub fn waits_for(&self, proposal: &Proposal) -> Vec<Id> {
        let in_line = |id: &Id| self.get(*id).is_some_and(|other| other.is_waited_for());
        proposal.contains.iter().copied().filter(in_line).collect()
    }

    /// `begun` is the turn under way, which nothing overtakes.
    pub fn order(&self, begun: &[Id]) -> Order<'_> {
        let mut rest: Vec<_> = self.proposals.iter().filter(|p| p.standing == Standing::InLine).collect();
        rest.sort_by_key(|p| {
            let first = p.approval.as_ref().and_then(|approval| approval.first);
            (!begun.contains(&p.id), Reverse(first), !p.is_persons_own(), p.arrival)
        });
        let mut unplaced: HashSet<Id> = self.proposals.iter().filter(|p| p.is_waited_for()).map(|p| p.id).collect();
        let mut rest = std::collections::VecDeque::from(rest);
        let mut take = |wanted: &dyn Fn(&Proposal) -> bool| {
            let index = rest.iter().position(|p| wanted(p) && !p.contains.iter().any(|id| unplaced.contains(id)))?;
            unplaced.remove(&rest[index].id);
            rest.remove(index)
        };
        let group = |proposal: &Proposal| proposal.approval.as_ref().and_then(|approval| approval.group);
        let mut turns = Vec::new();
        while let Some(leader) = take(&|proposal| proposal.approval.is_some()) {
            let mut turn = vec![leader];
            if group(leader).is_some() {
                turn.extend(std::iter::from_fn(|| take(&|proposal| group(proposal) == group(leader))));
            }
            turns.push(turn);
        }
        Order { turns, waiting: std::iter::from_fn(|| take(&|_| true)).collect() }
    }
}

impl<'a> Order<'a> {
    pub fn all(&self) -> impl Iterator<Item = &'a Proposal> {
        self.turns.iter().flatten().chain(&self.waiting).copied()
    }
}
