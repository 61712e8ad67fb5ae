//! One run of the gate on one candidate, in a slot.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::Mutex;

use super::agenda::{self, Phase, Planned};
use super::ci::Ci;
use super::command::{Bench, Stop};
use super::schedule::Tracker;
use super::setup::SetupRecord;
use super::slot::{fingerprint, is_kept};
use super::{Secrets, Site, Slot};
use crate::config::Step;
use crate::error::Result;
use crate::failpoint::failpoint;
use crate::process::Cancel;
use crate::queue::{Failure, FailureKind, Oid, Outcome, SETUP, StepRun, StepStatus, Trial};
use crate::store::Pass;

/// Whoever shares slots and the turn among runs. The defaults suit a run that is alone in its process.
pub trait Host: Sync {
    fn show(&self, steps: Vec<StepRun>);

    /// False if cancelled first.
    fn wait_for_turn(&self, _cancel: &Cancel) -> bool {
        true
    }

    /// The run will need the turn.
    fn ask_for_turn(&self) {}

    /// The run will not need the turn, or not again.
    fn release_turn(&self) {}

    /// The run will not need its slot again.
    fn release_slot(&self) {}
}

impl<F: Fn(Vec<StepRun>) + Sync> Host for F {
    fn show(&self, steps: Vec<StepRun>) {
        self(steps);
    }
}

pub struct Run<'a> {
    pub site: &'a Site,
    pub trial: &'a Trial,
    pub secrets: &'a Secrets,
    pub slot: usize,
    /// A step that is expected to fail, and so runs first.
    pub first: Option<&'a str>,
    pub host: &'a dyn Host,
    pub cancel: &'a Cancel,
}

impl Run<'_> {
    /// A cancelled run is never green.
    pub fn run(&self) -> Outcome {
        let tracker = Tracker::new(self.site, self.host);
        let result = self.phases(&tracker);
        outcome_of(&tracker, result)
    }

    fn phases(&self, tracker: &Tracker<'_>) -> Result<(), Stop> {
        let phases = self.site.agenda(self.trial, self.secrets, self.first)?;
        for (index, phase) in phases.iter().enumerate() {
            let is_last = index + 1 == phases.len();
            self.phase(phase, tracker, is_last).map_err(|stop| match stop {
                Stop::Failed(failure) => Failure { old_gate: phase.old_gate, ..*failure }.into(),
                Stop::Cancelled => Stop::Cancelled,
            })?;
        }
        Ok(())
    }

    fn phase(&self, phase: &Phase, tracker: &Tracker<'_>, is_last: bool) -> Result<(), Stop> {
        let commit = phase.commit(self.site, self.trial)?;
        let slot = phase.needs_a_slot().then(|| Slot::take(self.site, &self.slot.to_string())).transpose()?;
        let mut setup = slot.as_ref().map(|slot| SetupRecord::load(slot, phase)).transpose()?.unwrap_or_default();
        if !setup.due().is_empty() || phase.due().any(|step| !step.overlaps()) {
            self.host.ask_for_turn();
        } else if is_last {
            tracker.release_turn();
        }
        let modified = || slot.as_ref().map_or(Ok(Vec::new()), |slot| slot.checkout().modified());
        let bench = slot.as_ref().map(|slot| self.prepare(slot, phase, &commit, &setup, &modified)).transpose()?;
        if let (Some(slot), Some(bench)) = (&slot, &bench) {
            self.set_up(slot, bench, phase, &mut setup, tracker)?;
        }

        let first = tracker.add(phase.reports());
        let ci = Ci::new(self, phase);
        let left_files = Mutex::new(BTreeMap::new());
        let run = |planned: &Planned, log: &Path, turn: Option<&File>, cancel: &Cancel| {
            let step = &planned.step;
            let (Some(script), Some(slot), Some(bench)) = (&step.run, &slot, &bench) else {
                return ci.step(step, log, cancel);
            };
            if phase.definition.picks_cargo_folder {
                slot.outdate_rust_builds(&phase.tree)?;
            }
            let before = self.is_unobserved(phase, step).then(|| untracked_fingerprint(slot));
            let status = bench.step(step, script, log, turn, cancel)?;
            let left = before.map(|before| (step.name.clone(), before != untracked_fingerprint(slot)));
            left_files.lock().expect("no holder panics").extend(left);
            Ok(if planned.last.as_ref().is_some_and(|last| !last.passed) { StepStatus::Flaky } else { status })
        };
        let on_progress = |unfinished: &[&Planned]| {
            if is_last && unfinished.iter().all(|planned| planned.step.overlaps()) {
                tracker.release_turn();
            }
            if is_last && !unfinished.is_empty() && unfinished.iter().all(|planned| planned.step.run.is_none()) {
                slot.iter().for_each(Slot::release);
                self.host.release_slot();
            }
        };
        let result = tracker.run_steps(&phase.steps, first, self.cancel, &run, &on_progress);
        failpoint!("steps-finished");

        let failure = match &result {
            Err(Stop::Failed(failure)) => Some(failure),
            _ => None,
        };
        if failure.is_some_and(|failure| failure.kind == FailureKind::Modified) {
            slot.iter().for_each(SetupRecord::forget);
        } else if failure.is_none_or(|failure| failure.kind == FailureKind::Red) {
            self.remember(phase, &tracker.runs()[first..], &left_files.into_inner().expect("no holder panics"));
        }
        result
    }

    fn prepare<'a>(
        &self,
        slot: &'a Slot<'_>,
        phase: &'a Phase,
        commit: &Oid,
        setup: &SetupRecord,
        modified: &'a (dyn Fn() -> Result<Vec<String>> + Sync),
    ) -> Result<Bench<'a>> {
        let (config, outputs) = (&phase.definition.config, setup.outputs());
        slot.switch(commit, &|path| outputs.contains(path) || is_kept(config, path) || slot.is_current_bytecode(path))?;

        let is_untracked =
            |path: &str| self.site.repo.objects.entry(&phase.tree, path).is_ok_and(|entry| entry.is_none());
        self.site.copy_into(config, &slot.dir(), &is_untracked)?;
        setup.restore(slot, phase, &is_untracked)?;
        let own = [
            ("ESCLUSA_BASE", self.trial.base.commit.as_str()),
            ("ESCLUSA_CANDIDATE", commit.as_str()),
            ("ESCLUSA_SLOT", &self.slot.to_string()),
        ];
        let mut environment = self.site.environment(config, self.secrets, &slot.dir(), &own)?;
        self.site.isolate(&mut environment, slot, &phase.tree)?;
        failpoint!("slot-prepared");
        Ok(Bench { dir: slot.dir(), environment, masked: &config.gate.pass_env, lock: Some(slot.lock()), modified })
    }

    fn set_up(
        &self,
        slot: &Slot<'_>,
        bench: &Bench<'_>,
        phase: &Phase,
        record: &mut SetupRecord,
        tracker: &Tracker<'_>,
    ) -> Result<(), Stop> {
        for index in record.due() {
            let setup = &phase.definition.config.setup[index];
            let tracked = tracker.add([StepRun::waiting(SETUP, phase.old_gate)]);
            let turn = tracker.turn(self.cancel)?;
            let before = record.begin(slot, phase, index)?;
            let result =
                bench.command(SETUP, &setup.run, setup.timeout.0, &tracker.start(tracked)?, Some(&turn), self.cancel);
            let result = result.map(|()| StepStatus::Passed);
            tracker.finish(tracked, &result);
            result?;
            failpoint!("setup-ran");
            record.finish(slot, phase, index, &before)?;
        }
        Ok(())
    }

    /// Whether it matters, and is not yet known, that `step` leaves files for later steps.
    fn is_unobserved(&self, phase: &Phase, step: &Step) -> bool {
        let mut later = phase.definition.config.steps.iter().skip_while(|other| other.name != step.name).skip(1);
        let is_known = || {
            let history = self.site.store.timings().steps.remove(&step.name);
            history.is_some_and(|history| history.leaves_files || history.observed_under == phase.definition.digest)
        };
        agenda::is_unmarked(step) && later.any(agenda::is_unmarked) && !is_known()
    }

    fn remember(&self, phase: &Phase, runs: &[StepRun], left_files: &BTreeMap<String, bool>) {
        let finished = |(_, run): &(&Planned, &StepRun)| {
            matches!(run.status, StepStatus::Passed | StepStatus::Flaky | StepStatus::Failed)
        };
        let finished: Vec<_> = phase.steps.iter().zip(runs).filter(finished).collect();
        // If a copied file was edited meanwhile, it is unknown which version the steps saw.
        if !self.site.remembers
            || finished.is_empty()
            || self.site.digest_of_copies(&phase.definition.config).ok().as_ref() != Some(&phase.copies)
        {
            return;
        }
        self.site.store.update_timings(|timings| {
            for (planned, run) in &finished {
                let (history, failed) =
                    (timings.steps.entry(run.name.clone()).or_default(), run.status == StepStatus::Failed);
                history.runs += 1;
                history.total_millis += run.millis;
                history.failures += u64::from(failed);
                history.flaky += u64::from(
                    run.status == StepStatus::Flaky
                        || (failed && planned.last.as_ref().is_some_and(|last| last.passed)),
                );
                if !failed {
                    history.usual_millis =
                        Some(history.usual_millis.map_or(run.millis, |usual| (usual + run.millis) / 2));
                }
                if let Some(left) = left_files.get(&run.name) {
                    (history.leaves_files, history.observed_under) = (*left, phase.definition.digest.clone());
                }
            }
        });
        for (planned, run) in finished {
            let pass = Pass {
                passed: run.status != StepStatus::Failed,
                at: jiff::Timestamp::now(),
                millis: run.millis,
                log: run.log.clone(),
            };
            self.site.cache.remember(&planned.key, &pass);
        }
    }
}

pub(super) fn outcome_of(tracker: &Tracker<'_>, result: Result<(), Stop>) -> Outcome {
    let failure = result.err().map(|stop| match stop {
        Stop::Failed(failure) => *failure,
        Stop::Cancelled => Failure::new(FailureKind::Error, "the run was cancelled"),
    });
    let mut steps = tracker.runs();
    steps.iter_mut().filter(|run| run.status == StepStatus::Waiting).for_each(|run| run.status = StepStatus::Cancelled);
    Outcome { steps, failure }
}

/// Changes whenever an untracked file is made or written.
fn untracked_fingerprint(slot: &Slot<'_>) -> i64 {
    fingerprint(slot.checkout().untracked().unwrap_or_default().into_iter().map(|path| slot.dir().join(path)))
}
