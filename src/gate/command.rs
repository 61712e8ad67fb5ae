//! Runs one command of the gate, and says how it failed.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::environment::Environment;
use super::{excerpt, junit};
use crate::config::Step;
use crate::error::Result;
use crate::process::{self, Cancel, Ended, Launch};
use crate::queue::{Failure, FailureKind, StepStatus};
use crate::text;

/// Where commands run, and how to tell whether they changed anything.
pub(super) struct Bench<'a> {
    pub dir: PathBuf,
    pub environment: Environment,
    pub masked: &'a [String],
    pub lock: Option<&'a File>,
    pub modified: &'a (dyn Fn() -> Result<Vec<String>> + Sync),
}

/// Why a command did not pass.
pub(super) enum Stop {
    Failed(Box<Failure>),
    Cancelled,
}

impl<T: Into<Failure>> From<T> for Stop {
    fn from(failure: T) -> Self {
        Self::Failed(Box::new(failure.into()))
    }
}

impl Bench<'_> {
    pub fn command(
        &self,
        name: &str,
        script: &str,
        timeout: Duration,
        log: &Path,
        turn: Option<&File>,
        cancel: &Cancel,
    ) -> Result<(), Stop> {
        let launch = Launch::new(process::shell(script), &self.dir, &self.environment, log, timeout);
        let ended = Launch { masked: self.masked, locks: [self.lock, turn], ..launch }.run(cancel)?;
        if ended == Ended::Cancelled {
            return Err(Stop::Cancelled);
        }
        let modified = (self.modified)()?;
        if ended == Ended::Exited(0) && modified.is_empty() {
            return Ok(());
        }
        let excerpt = excerpt::of_log(log);
        let failure = match ended {
            _ if !modified.is_empty() => {
                Failure::new(FailureKind::Modified, "changed tracked files").in_files(modified)
            }
            Ended::Exited(_) if excerpt.contains("No space left on device") && is_nearly_full(&self.dir) => {
                Failure::new(FailureKind::Error, "the disk is full\nhint: free some space, then run `esclusa resume`")
            }
            Ended::Exited(code) => Failure::new(FailureKind::Red, describe_exit(code, &excerpt)),
            _ => Failure::new(FailureKind::Red, format!("timed out after {}", humantime::format_duration(timeout))),
        };
        Err(Failure { step: Some(name.to_owned()), excerpt, ..failure }.into())
    }

    /// Runs a step with its retries.
    pub fn step(
        &self,
        step: &Step,
        script: &str,
        log: &Path,
        turn: Option<&File>,
        cancel: &Cancel,
    ) -> Result<StepStatus, Stop> {
        let report = step.junit.as_ref().map(|path| self.dir.join(path));
        let mut retries = 0;
        loop {
            // A report from before this try would name the wrong tests.
            let stamp = |path: &PathBuf| path.metadata().and_then(|metadata| metadata.modified()).ok();
            let before = report.as_ref().and_then(stamp);
            match self.command(&step.name, script, step.timeout.0, log, turn, cancel) {
                Ok(()) => return Ok(if retries == 0 { StepStatus::Passed } else { StepStatus::Flaky }),
                Err(Stop::Failed(failure)) if failure.kind == FailureKind::Red && retries < step.retries => {
                    retries += 1
                }
                Err(Stop::Failed(mut failure)) => {
                    let names =
                        report.iter().filter(|path| stamp(path) != before).flat_map(|path| junit::failing_tests(path));
                    let shown =
                        |name| text::fit(&text::line(&process::hide(name, self.masked, &self.environment)), 200);
                    failure.tests = names.map(shown).collect();
                    return Err(Stop::Failed(failure));
                }
                Err(Stop::Cancelled) => return Err(Stop::Cancelled),
            }
        }
    }
}

fn is_nearly_full(dir: &Path) -> bool {
    rustix::fs::statvfs(dir).is_ok_and(|disk| disk.f_bavail * disk.f_frsize < 64 << 20)
}

fn describe_exit(code: i32, excerpt: &str) -> String {
    let signs = ["not found", "No such file", "Permission denied", "cannot execute", "bad interpreter"];
    let complaint = excerpt.lines().rev().find(|line| signs.iter().any(|sign| line.contains(sign)));
    match (code, complaint) {
        (126 | 127, Some(line)) => {
            format!("could not run a command ({})", text::fit(line.trim_start_matches("bash: line 1: "), 160))
        }
        (129..=159, _) => format!("was killed by signal {}", code - 128),
        _ => format!("exited with {code}"),
    }
}
