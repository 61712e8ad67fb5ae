//! One proposal: a pinned commit, and all that has been decided about it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Failure, Oid, StepRun, Tip, is_default};

pub type Id = u64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub id: Id,
    /// `None` for a detached HEAD.
    pub branch: Option<String>,
    pub commit: Oid,
    pub title: String,
    pub author: String,
    /// Its place in time. A reopened proposal keeps its id and arrives anew.
    pub arrival: u64,
    pub proposed_at: Timestamp,
    pub standing: Standing,
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: Origin,
    /// The worktree that it was proposed from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub worktree: Option<String>,
    /// A digest of the id of the agent's session that proposed it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub session: Option<String>,
    /// Its code may run only once it is approved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub untrusted: bool,
    /// Stands for its proposer's `pass_env` values.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secrets: String,
    /// The line has other values, so it is not gated ahead.
    #[serde(default, skip_serializing_if = "is_default")]
    pub postponed: bool,
    /// The commits that `stage` lacked when it arrived, newest first.
    pub commits: Vec<Oid>,
    /// Where it forks from `stage`.
    pub base: Oid,
    /// A digest of what it changes, which an amended message or a plain rebase leaves alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub change: String,
    /// Proposals that it contains. It waits for those that are open.
    #[serde(default, skip_serializing_if = "is_default")]
    pub contains: Vec<Id>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub flags: Vec<Flag>,
    /// Reverted landings that it brings back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub restores: Vec<Reverted>,
    /// The unapproved proposal of the same branch that it superseded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replaced: Option<Id>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub approval: Option<Approval>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub review: Option<Review>,
    /// What the gate expects, ahead of approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forecast: Option<Forecast>,
    /// The steps of the run behind its standing or forecast.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steps: Vec<StepRun>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub clashes_with: Vec<Id>,
    /// `notify` has been told that it waits for a person.
    #[serde(default, skip_serializing_if = "is_default")]
    pub announced: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ended_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    Worktree,
    /// A person's own commits on `main`.
    Main,
    /// Commits that were put on `stage` behind esclusa's back.
    Stage,
    /// Takes back the landing of this proposal.
    Revert(Id),
    /// Fetched from the remote.
    Remote,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    InLine,
    /// Red on `base`, but not blamed until the step has passed without it.
    Suspect {
        failure: Failure,
        base: Tip,
    },
    /// It failed through no fault of its own, and keeps its place and approval.
    Held {
        failure: Failure,
    },
    Landed(Landing),
    Bounced {
        failure: Failure,
        base: Tip,
        blame: Blame,
    },
    Rejected {
        why: String,
        by: String,
    },
    Withdrawn,
    Superseded {
        by: Id,
    },
}

/// Whose fault a bounce is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Blame {
    Searching,
    /// It fails on its own base too.
    Alone,
    /// It fails from this commit of `stage` on.
    Clash {
        commit: Oid,
    },
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    /// The commit that brought in this proposal alone.
    pub own: Tip,
    /// The commit on the first-parent line of `stage`: `own`, unless it landed in a group.
    pub stage: Oid,
    /// The group that was gated as one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub together: Vec<Id>,
}

/// A landing that was taken back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reverted {
    pub id: Id,
    /// The commit that brought it in.
    pub landing: Oid,
    /// The commit that undid it.
    pub revert: Oid,
    /// `update` has brought it back within the proposal's own commits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_included: bool,
}

impl Reverted {
    /// That of the commit that brings proposal `id` back.
    pub fn subject_for(id: Id) -> String {
        format!("Restore proposal {id}")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub by: String,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_review: bool,
    /// Set by `--first`. The highest goes first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub first: Option<u64>,
    /// Shared by the proposals of one `--together`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub new_gate: bool,
}

impl Approval {
    pub fn new(by: impl Into<String>, at: Timestamp) -> Self {
        Self { by: by.into(), at, by_review: false, first: None, group: None, new_gate: false }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Forecast {
    Green,
    /// It fails on top of proposals that have not landed.
    Fails(Failure),
}

/// What the fresh reviewer said.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub reviewer: String,
    pub verdict: ReviewVerdict,
    pub summary: String,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReviewVerdict {
    Pass,
    Changes,
    /// The reviewer gave no usable verdict; the summary says why.
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub file: Option<String>,
    pub line: Option<u64>,
    pub severity: String,
    pub message: String,
}

/// Something that a person should know before approving.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Flag {
    ChangesGate,
    ChangesTooling,
    RemovesTests,
    UndoesLandedWork,
    CarriesRejected,
    ContainsReverted,
}

impl Flag {
    pub fn name(self) -> &'static str {
        self.words().0
    }

    pub fn meaning(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::ChangesGate => ("changes-gate", "it changes the gate, so it must pass the old gate and its own"),
            Self::ChangesTooling => ("changes-tooling", "it changes the settings of tests, linters, builds or agents"),
            Self::RemovesTests => ("removes-tests", "it deletes or switches off tests"),
            Self::UndoesLandedWork => ("undoes-landed-work", "it puts files back as they were before a landing"),
            Self::CarriesRejected => ("carries-rejected", "it contains work that was rejected"),
            Self::ContainsReverted => ("contains-reverted", "it brings back work that was reverted"),
        }
    }
}

/// The state that users see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Proposed,
    Queued,
    Held,
    Landed,
    Bounced,
    Rejected,
    Withdrawn,
    Superseded,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Proposed => "proposed",
            Self::Queued => "queued",
            Self::Held => "held",
            Self::Landed => "landed",
            Self::Bounced => "bounced",
            Self::Rejected => "rejected",
            Self::Withdrawn => "withdrawn",
            Self::Superseded => "superseded",
        }
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::Proposed | Self::Queued | Self::Held)
    }
}

impl Proposal {
    /// A proposal that has yet to join the line and get its number.
    pub fn new(commit: Oid, title: String, author: String, now: Timestamp) -> Self {
        Self {
            id: 0,
            branch: None,
            commits: vec![commit.clone()],
            base: commit.clone(),
            commit,
            title,
            author,
            arrival: 0,
            proposed_at: now,
            standing: Standing::InLine,
            origin: Origin::Worktree,
            worktree: None,
            session: None,
            secrets: String::new(),
            postponed: false,
            untrusted: false,
            change: String::new(),
            contains: Vec::new(),
            flags: Vec::new(),
            restores: Vec::new(),
            replaced: None,
            approval: None,
            review: None,
            forecast: None,
            steps: Vec::new(),
            clashes_with: Vec::new(),
            announced: false,
            ended_at: None,
        }
    }

    pub fn state(&self) -> State {
        match self.standing {
            Standing::InLine | Standing::Suspect { .. } if self.approval.is_some() => State::Queued,
            Standing::InLine | Standing::Suspect { .. } => State::Proposed,
            Standing::Held { .. } => State::Held,
            Standing::Landed(_) => State::Landed,
            Standing::Bounced { .. } => State::Bounced,
            Standing::Rejected { .. } => State::Rejected,
            Standing::Withdrawn => State::Withdrawn,
            Standing::Superseded { .. } => State::Superseded,
        }
    }

    pub fn is_open(&self) -> bool {
        self.state().is_open()
    }

    /// Whether work that contains it must wait. Once it is approved and has had its turn, a cure may go ahead.
    pub fn is_waited_for(&self) -> bool {
        self.standing == Standing::InLine || (self.is_open() && self.approval.is_none())
    }

    /// Ended, with nothing left to find out.
    pub fn is_finished(&self) -> bool {
        !self.is_open() && !matches!(self.standing, Standing::Bounced { blame: Blame::Searching, .. })
    }

    /// Why it bounced or is held.
    pub fn failure(&self) -> Option<&Failure> {
        match &self.standing {
            Standing::Held { failure } | Standing::Bounced { failure, .. } => Some(failure),
            _ => None,
        }
    }

    pub fn landing(&self) -> Option<&Landing> {
        match &self.standing {
            Standing::Landed(landing) => Some(landing),
            _ => None,
        }
    }

    /// Its branch, or its commit if it has none.
    pub fn name(&self) -> &str {
        self.branch.as_deref().unwrap_or_else(|| self.commit.short())
    }

    /// Whether it brings commits that must become ancestors of `stage` as they are.
    pub fn is_persons_own(&self) -> bool {
        matches!(self.origin, Origin::Main | Origin::Stage)
    }
}
