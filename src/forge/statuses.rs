//! Commit statuses, which GitHub, Gitea and Forgejo report in nearly one shape.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::api::Api;
use super::checks::{Check, CheckState, Report};
use super::patience::{Fault, Patience};

/// The events that Gitea and Forgejo Actions append to a job's context.
const ACTIONS_EVENTS: [&str; 7] =
    ["push", "pull_request", "pull_request_target", "pull_request_review", "release", "schedule", "workflow_dispatch"];

#[derive(Deserialize)]
struct Status {
    id: u64,
    context: String,
    #[serde(alias = "status")]
    state: String,
    description: Option<String>,
    target_url: Option<String>,
    creator: Option<Creator>,
}

#[derive(Deserialize)]
struct Creator {
    id: i64,
}

/// The latest status of each context from each account.
///
/// This reads the history, because the combined status lets one account's success hide another's failure.
pub(super) fn read(api: &Api, commit: &str, patience: &mut Patience) -> Result<Vec<Report>, Fault> {
    let is_github = api.location.is_github();
    let pages: Vec<Option<Vec<Status>>> = if is_github {
        api.pages(&format!("commits/{commit}/statuses"), &[], patience)?
    } else {
        // The default order is by whole seconds, so ties could slip between pages.
        api.pages(&format!("statuses/{commit}"), &[("sort", "highestindex")], patience)?
    };
    let mut history: Vec<_> = pages.into_iter().flatten().flatten().collect();
    history.sort_by_key(|status| status.id);
    let source = |status: &Status| (status.context.clone(), status.creator.as_ref().map(|creator| creator.id));
    let latest: BTreeMap<_, _> = history.iter().map(|status| (source(status), status)).collect();
    let report = |status: &Status| {
        let job = actions_job(&status.context).filter(|_| !is_github);
        let (description, link) = (status.description.as_deref(), status.target_url.as_deref());
        let check = Check::new(&status.context, status.state(job.is_some()), description, link, api.location.home());
        let mut names = vec![status.context.clone()];
        if let Some(job) = job {
            names.push(job.to_owned());
            names.extend(job.match_indices(" / ").map(|(at, divider)| job[at + divider.len()..].to_owned()));
        }
        Report { names, check }
    };
    Ok(latest.into_values().map(report).collect())
}

/// `workflow / job` out of `workflow / job (event)`.
fn actions_job(context: &str) -> Option<&str> {
    let (job, event) = context.strip_suffix(')')?.rsplit_once(" (")?;
    (job.contains(" / ") && ACTIONS_EVENTS.contains(&event)).then_some(job)
}

impl Status {
    fn state(&self, from_actions: bool) -> CheckState {
        // Actions has reported a skipped job as a success and a cancelled one as a failure. Only the words differ.
        let words = self.description.as_deref().filter(|_| from_actions).unwrap_or_default().to_lowercase();
        let words = words.trim_start_matches("has been ");
        match self.state.as_str() {
            "pending" | "running" => CheckState::Pending,
            _ if words.starts_with("skipped") => CheckState::Skipped,
            _ if words.starts_with("cancel") => CheckState::Cancelled,
            "success" => CheckState::Success,
            // Some CIs report a broken build as `error`.
            "failure" | "error" => CheckState::Failed,
            "skipped" => CheckState::Skipped,
            "warning" => CheckState::Neutral,
            _ => CheckState::NotRun,
        }
    }
}
