//! Commands in an agent's own worktree: a sandboxed `check`, and the setup of a new worktree.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use super::agenda::{self, Planned};
use super::command::{Bench, Stop};
use super::run::outcome_of;
use super::schedule::Tracker;
use super::{Host, Secrets, Site};
use crate::config::Config;
use crate::error::Result;
use crate::process::Cancel;
use crate::queue::{Outcome, SETUP, Scope, StepRun, StepStatus};

impl Site {
    /// Runs the local steps on the files of `dir` as they are. Nothing is remembered.
    pub fn check_in_place(
        &self,
        config: &Config,
        scope: &Scope,
        dir: &Path,
        own: &[(&str, &str)],
        host: &dyn Host,
        cancel: &Cancel,
    ) -> Outcome {
        self.in_place(config, dir, own, host, |bench, tracker| {
            let plan = |step: &crate::config::Step| {
                let after = config.needed_by(step).into_iter().map(str::to_owned).collect();
                Planned { step: step.clone(), key: String::new(), last: None, reused: None, after }
            };
            let mut steps: Vec<_> = config.steps.iter().filter(|step| step.run.is_some()).map(plan).collect();
            let is_selected = |planned: &Planned| agenda::is_selected(&planned.step, scope);
            let needed: Vec<_> =
                steps.iter().filter(|planned| is_selected(planned)).flat_map(|planned| planned.after.clone()).collect();
            steps.retain(|planned| is_selected(planned) || needed.contains(&planned.step.name));
            let run = |planned: &Planned, log: &Path, turn: Option<&File>, cancel: &Cancel| {
                bench.step(&planned.step, planned.step.run.as_deref().unwrap_or_default(), log, turn, cancel)
            };
            tracker.run_steps(
                &steps,
                tracker.add(steps.iter().map(|planned| planned.report(false))),
                cancel,
                &run,
                &|_| {},
            )
        })
    }

    pub fn set_up_in_place(&self, config: &Config, dir: &Path, own: &[(&str, &str)], host: &dyn Host) -> Outcome {
        self.in_place(config, dir, own, host, |bench, tracker| {
            config.setup.iter().try_for_each(|setup| {
                let index = tracker.add([StepRun::waiting(SETUP, false)]);
                let result =
                    bench.command(SETUP, &setup.run, setup.timeout.0, &tracker.start(index)?, None, &Cancel::default());
                let result = result.map(|()| StepStatus::Passed);
                tracker.finish(index, &result);
                result.map(drop)
            })
        })
    }

    fn in_place(
        &self,
        config: &Config,
        dir: &Path,
        own: &[(&str, &str)],
        host: &dyn Host,
        work: impl FnOnce(&Bench<'_>, &Tracker<'_>) -> Result<(), Stop>,
    ) -> Outcome {
        let mut tracker = Tracker::new(self, host);
        if rustix::fs::access(self.store.dir(), rustix::fs::Access::WRITE_OK).is_err() {
            tracker = tracker.with_logs_in(std::env::temp_dir().join(format!("esclusa-{:016x}", fastrand::u64(..))));
        }
        let run = || {
            let before = changed_files(self, dir)?;
            let modified = || {
                let now = changed_files(self, dir)?;
                let paths: std::collections::BTreeSet<_> = before.keys().chain(now.keys()).collect();
                Ok(paths.into_iter().filter(|path| before.get(*path) != now.get(*path)).cloned().collect())
            };
            let environment = self.environment(config, &Secrets::default(), dir, own)?;
            work(
                &Bench {
                    dir: dir.to_owned(),
                    environment,
                    masked: &config.gate.pass_env,
                    lock: None,
                    modified: &modified,
                },
                &tracker,
            )
        };
        let result = run();
        outcome_of(&tracker, result)
    }
}

/// The content of each tracked file that differs from HEAD.
fn changed_files(site: &Site, dir: &Path) -> Result<BTreeMap<String, Option<blake3::Hash>>> {
    let content = |path: &str| std::fs::read(dir.join(path)).ok().map(|bytes| blake3::hash(&bytes));
    Ok(site.status_of(dir)?.changed.into_iter().map(|path| (path.clone(), content(&path))).collect())
}
