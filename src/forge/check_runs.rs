//! GitHub's check runs, which Actions and other apps report.

use jiff::Timestamp;
use serde::Deserialize;

use super::api::Api;
use super::checks::{Check, CheckState, Report};
use super::patience::{Fault, Patience};

#[derive(Deserialize)]
struct Page {
    check_runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    id: u64,
    name: String,
    head_sha: String,
    status: String,
    conclusion: Option<String>,
    started_at: Option<Timestamp>,
    completed_at: Option<Timestamp>,
    html_url: Option<String>,
    details_url: Option<String>,
    output: Option<Output>,
    check_suite: Option<Suite>,
    app: Option<App>,
}

#[derive(Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
}

#[derive(Deserialize, PartialEq)]
struct Suite {
    id: u64,
}

#[derive(Deserialize, PartialEq)]
struct App {
    id: u64,
    slug: Option<String>,
}

/// The runs on `commit` that no later run replaced. Each app, and each run of a workflow, has a suite of its own.
pub(super) fn read(api: &Api, commit: &str, patience: &mut Patience) -> Result<Vec<Report>, Fault> {
    // The default filter picks by completion time, which a queued re-run does not have.
    let pages = match api.pages::<Page>(&format!("commits/{commit}/check-runs"), &[("filter", "all")], patience) {
        // "No commit found", which can outlast a push by a moment.
        Err(Fault::Refused(422, error)) => return Err(Fault::Unavailable(error)),
        pages => pages?,
    };
    let mut runs: Vec<_> = pages.into_iter().flat_map(|page| page.check_runs).collect();
    runs.retain(|run| run.head_sha == commit);
    runs.sort_by_key(|run| run.id);
    runs.dedup_by_key(|run| run.id);
    let report = |run: &Run| {
        let description = run.output.as_ref().and_then(|output| output.title.as_deref().or(output.summary.as_deref()));
        let link = run.html_url.as_deref().or(run.details_url.as_deref());
        let check = Check::new(&run.name, run.state(), description, link, api.location.home());
        Report { names: vec![run.name.clone()], check }
    };
    Ok(runs.iter().filter(|run| !runs.iter().any(|later| later.replaces(run))).map(report).collect())
}

impl Run {
    fn replaces(&self, earlier: &Self) -> bool {
        let same_source =
            self.name == earlier.name && self.check_suite == earlier.check_suite && self.app == earlier.app;
        self.id > earlier.id && same_source && !self.is_sibling_job_of(earlier)
    }

    /// Jobs of one matrix can share a name. Unlike a re-run, they overlap in time.
    fn is_sibling_job_of(&self, earlier: &Self) -> bool {
        let is_actions = self.app.as_ref().is_some_and(|app| app.slug.as_deref() == Some("github-actions"));
        is_actions && earlier.completed_at.is_none_or(|ended| self.started_at.is_some_and(|started| started < ended))
    }

    fn state(&self) -> CheckState {
        if self.status != "completed" {
            return CheckState::Pending;
        }
        match self.conclusion.as_deref() {
            Some("success") => CheckState::Success,
            Some("failure") => CheckState::Failed,
            Some("skipped") => CheckState::Skipped,
            Some("neutral") => CheckState::Neutral,
            Some("cancelled") => CheckState::Cancelled,
            Some("timed_out") => CheckState::TimedOut,
            _ => CheckState::NotRun,
        }
    }
}
