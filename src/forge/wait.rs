//! Asking for a commit's checks, once or until they end.

use super::checks::{Checks, Verdict};
use super::patience::{Fault, Patience};
use super::{Forge, check_runs, is_commit_id, statuses};
use crate::config::FILE;
use crate::error::{Error, Result};
use crate::text;

/// How a wait for checks ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Waited {
    Green(Checks),
    Red(Checks),
    /// They ended without a judgement: skipped, cancelled and the like.
    CouldNotRun(Checks),
    /// The deadline came while some were running or had not been reported.
    TimedOut(Checks),
    /// The caller called it off.
    Cancelled,
}

impl Forge {
    /// The present state of the checks called `names` on exactly `commit`.
    ///
    /// A job of Gitea or Forgejo Actions answers to `job`, `workflow / job` and `workflow / job (event)`.
    pub fn checks(&self, commit: &str, names: &[String], patience: &mut Patience) -> Result<Checks> {
        Ok(self.read_checks(commit, names, patience)?)
    }

    /// Polls until the checks have a verdict, the deadline comes or the caller cancels.
    ///
    /// `observe` hears of each change, and of each outage. An outage is an error only if it lasts to the deadline.
    pub fn wait_for_checks(
        &self,
        commit: &str,
        names: &[String],
        patience: &mut Patience,
        mut observe: impl FnMut(Result<&Checks, &Error>),
    ) -> Result<Waited> {
        let poller = self.api.pace.poller();
        let mut observed = None;
        loop {
            let latest = match self.read_checks(commit, names, patience) {
                Ok(checks) => Ok(checks),
                Err(Fault::Unavailable(error)) => Err(error),
                Err(Fault::Cancelled) => return Ok(Waited::Cancelled),
                Err(fault) => return Err(fault.into()),
            };
            if latest.is_err() || latest.as_ref().ok() != observed.as_ref() {
                observe(latest.as_ref());
                observed = latest.as_ref().ok().cloned();
            }
            match latest.as_ref().map_or(Verdict::Pending, Checks::verdict) {
                Verdict::Green => return latest.map(Waited::Green),
                Verdict::Red => return latest.map(Waited::Red),
                Verdict::CouldNotRun => return latest.map(Waited::CouldNotRun),
                Verdict::Pending if patience.left().is_zero() => return latest.map(Waited::TimedOut),
                Verdict::Pending => {}
            }
            if patience.sleep(poller.pause(patience.elapsed()).min(patience.left())).is_err() {
                return Ok(Waited::Cancelled);
            }
        }
    }

    fn read_checks(&self, commit: &str, names: &[String], patience: &mut Patience) -> Result<Checks, Fault> {
        if !is_commit_id(commit) {
            let error = Error::new(format!("`{}` is not a full commit id", text::line(commit)));
            return Err(Fault::Invalid(error.hint("resolve it with `git rev-parse`")));
        }
        if names.is_empty() {
            let error = Error::new("no check is named, so anything would pass");
            return Err(Fault::Invalid(error.hint(format!("name the checks in the step's `ci` in {FILE}"))));
        }
        let mut reports = statuses::read(&self.api, commit, patience)?;
        if self.location().is_github() {
            reports.extend(check_runs::read(&self.api, commit, patience)?);
        }
        Ok(Checks::select(names, &reports))
    }
}
