//! A proposal as scripts and agents see it. These field names are a contract.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Blame, Failure, Flag, Forecast, Id, Oid, Origin, Proposal, Review, Standing, State, StepRun, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ProposalView {
    pub id: Id,
    pub branch: Option<String>,
    pub commit: Oid,
    pub state: State,
    pub flags: Vec<Flag>,
    /// The proposals that it fails with, though it passes without them.
    pub clashes_with: Vec<Id>,
    /// Why it bounced or is held.
    pub reason: Option<Failure>,
    pub title: String,
    pub author: String,
    #[schemars(with = "String")]
    pub proposed_at: jiff::Timestamp,
    pub approved_by: Option<String>,
    /// Its place in line, from 1.
    pub place: Option<usize>,
    /// Open proposals that it contains, and that must go first.
    pub waits_for: Vec<Id>,
    /// What gating ahead of approval found.
    pub forecast: Option<Outlook>,
    /// What a red forecast failed on.
    #[serde(skip_serializing_if = "is_default")]
    pub forecast_reason: Option<Failure>,
    pub steps: Vec<StepRun>,
    pub review: Option<Review>,
    /// Whose fault a bounce is.
    #[serde(skip_serializing_if = "is_default")]
    pub blame: Option<Fault>,
    /// The commit on `stage` that brought it in.
    #[serde(skip_serializing_if = "is_default")]
    pub landed_as: Option<Oid>,
    /// The group that it was gated with, not one by one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub together: Vec<Id>,
    #[serde(skip_serializing_if = "is_default")]
    pub superseded_by: Option<Id>,
    /// The proposal whose landing it takes back.
    #[serde(skip_serializing_if = "is_default")]
    pub reverts: Option<Id>,
    /// Why a person rejected it.
    #[serde(skip_serializing_if = "is_default")]
    pub rejection: Option<String>,
    /// Its code runs only once it is approved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gated_after_approval: bool,
    /// That is because the line has other `pass_env` values than its proposer had.
    #[serde(default, skip_serializing_if = "is_default")]
    pub other_pass_env: bool,
    /// Where its branch is now, if that is not the proposed commit.
    #[serde(skip_serializing_if = "is_default")]
    pub drift: Option<Oid>,
    /// Seconds until its verdict, going by past runs.
    #[serde(skip_serializing_if = "is_default")]
    pub expected_seconds: Option<f64>,
    /// The work that it clashes with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clashes: Vec<Clash>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outlook {
    Green,
    Red,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Fault {
    Searching,
    Alone,
    Clash,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Clash {
    /// `None` for a commit that did not land from this queue.
    pub id: Option<Id>,
    pub commit: Oid,
    pub title: String,
    pub author: String,
    /// The part of its diff that most likely matters.
    pub diff: String,
}

impl ProposalView {
    /// Its branch, or its commit if it has none.
    pub fn name(&self) -> &str {
        self.branch.as_deref().unwrap_or_else(|| self.commit.short())
    }
}

impl From<&Proposal> for ProposalView {
    /// All that the record alone can tell.
    fn from(proposal: &Proposal) -> Self {
        let mut view = Self {
            id: proposal.id,
            branch: proposal.branch.clone(),
            commit: proposal.commit.clone(),
            state: proposal.state(),
            flags: proposal.flags.clone(),
            clashes_with: proposal.clashes_with.clone(),
            reason: proposal.failure().cloned(),
            title: proposal.title.clone(),
            author: proposal.author.clone(),
            proposed_at: proposal.proposed_at,
            approved_by: proposal.approval.as_ref().map(|approval| approval.by.clone()),
            place: None,
            waits_for: Vec::new(),
            forecast: None,
            forecast_reason: None,
            steps: proposal.steps.clone(),
            review: proposal.review.clone(),
            blame: None,
            landed_as: None,
            together: Vec::new(),
            superseded_by: None,
            reverts: if let Origin::Revert(id) = proposal.origin { Some(id) } else { None },
            rejection: None,
            gated_after_approval: proposal.is_gated_after_approval(),
            other_pass_env: proposal.postponed,
            drift: None,
            expected_seconds: None,
            clashes: Vec::new(),
        };
        match &proposal.forecast {
            Some(Forecast::Green) => view.forecast = Some(Outlook::Green),
            Some(Forecast::Fails(failure)) => {
                (view.forecast, view.forecast_reason) = (Some(Outlook::Red), Some(failure.clone()))
            }
            None => {}
        }
        match &proposal.standing {
            Standing::Landed(landing) => {
                (view.landed_as, view.together) = (Some(landing.stage.clone()), landing.together.clone())
            }
            Standing::Superseded { by } => view.superseded_by = Some(*by),
            Standing::Rejected { why, .. } => view.rejection = Some(why.clone()),
            Standing::Bounced { blame, .. } => {
                view.blame = Some(match blame {
                    Blame::Searching => Fault::Searching,
                    Blame::Alone => Fault::Alone,
                    Blame::Clash { .. } => Fault::Clash,
                    Blame::Unknown => Fault::Unknown,
                });
            }
            _ => {}
        }
        view
    }
}
