//! What the reports on a commit add up to. Pure.

use std::fmt::{self, Display};

use url::Url;

use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckState {
    Success,
    /// It ran and found fault.
    Failed,
    Pending,
    /// Nothing has reported under this name.
    Missing,
    Skipped,
    Neutral,
    Cancelled,
    TimedOut,
    /// It ended some other way: it could not start, went stale, or wants a person's action.
    NotRun,
}

/// The latest word of one source on one name. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    /// As the forge shows it, which for Gitea Actions is longer than the name asked for.
    pub name: String,
    pub state: CheckState,
    pub description: Option<String>,
    pub url: Option<String>,
}

/// One [`Check`] for each source of each name asked for, in the order asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checks(Vec<Check>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Every source of every name succeeded.
    Green,
    /// A check ran and failed.
    Red,
    /// None failed, and some are running or have not reported.
    Pending,
    /// All ended and none failed, but some gave no judgement.
    CouldNotRun,
}

/// A check, with the names that a step may call it by.
pub(super) struct Report {
    pub names: Vec<String>,
    pub check: Check,
}

impl Check {
    /// `link` may be relative to the forge's `home`, as those of Gitea Actions are.
    pub(super) fn new(
        name: &str,
        state: CheckState,
        description: Option<&str>,
        link: Option<&str>,
        home: &Url,
    ) -> Self {
        let description = description.map(str::trim).filter(|words| !words.is_empty());
        let url = link.filter(|link| !link.is_empty()).and_then(|link| home.join(link).ok());
        Self {
            name: text::line(name),
            state,
            description: description.map(|words| text::fit(&text::line(words), 300)),
            url: url.filter(|url| matches!(url.scheme(), "http" | "https")).map(Into::into),
        }
    }
}

impl Checks {
    pub(super) fn select(names: &[String], reports: &[Report]) -> Self {
        let mut checks = Vec::new();
        for name in names {
            let before = checks.len();
            checks.extend(reports.iter().filter(|report| report.names.contains(name)).map(|r| r.check.clone()));
            if checks.len() == before {
                let known = reports.iter().flat_map(|report| &report.names).filter(|known| !names.contains(known));
                let similar = text::closest(name, known.map(String::as_str));
                let description = similar.map(|similar| format!("the commit has a check `{}`", text::line(similar)));
                checks.push(Check { name: text::line(name), state: CheckState::Missing, description, url: None });
            }
        }
        Self(checks)
    }

    pub fn all(&self) -> &[Check] {
        &self.0
    }

    /// A skipped or cancelled check does not end the wait: the failure that caused it may be reported next.
    pub fn verdict(&self) -> Verdict {
        let any = |state| self.0.iter().any(|check| check.state == state);
        if any(CheckState::Failed) {
            Verdict::Red
        } else if any(CheckState::Pending) || any(CheckState::Missing) {
            Verdict::Pending
        } else if !self.0.is_empty() && self.0.iter().all(|check| check.state == CheckState::Success) {
            Verdict::Green
        } else {
            Verdict::CouldNotRun
        }
    }

    /// A line for each check that has not succeeded, failures first.
    pub fn explain(&self) -> String {
        let mut lacking: Vec<_> = self.0.iter().filter(|check| check.state != CheckState::Success).collect();
        lacking.sort_by_key(|check| check.state != CheckState::Failed);
        lacking.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
    }
}

impl Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match self.state {
            CheckState::Success => "succeeded",
            CheckState::Failed => "failed",
            CheckState::Pending => "has not finished",
            CheckState::Missing => "has not been reported",
            CheckState::Skipped => "was skipped",
            CheckState::Neutral => "neither passed nor failed",
            CheckState::Cancelled => "was cancelled",
            CheckState::TimedOut => "timed out",
            CheckState::NotRun => "could not run",
        };
        write!(f, "`{}` {state}", self.name)?;
        if let Some(description) = &self.description {
            write!(f, ": {description}")?;
        }
        self.url.as_ref().map_or(Ok(()), |url| write!(f, " ({url})"))
    }
}
