//! Runs the steps of one gate: `parallel` ones at once, the others one at a time under the turn.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Instant;

use super::agenda::Planned;
use super::command::Stop;
use super::{Host, Site};
use crate::error::Context;
use crate::process::Cancel;
use crate::queue::{Failure, FailureKind, StepRun, StepStatus};
use crate::store::lock_file;

/// Runs a step, given its log and the turn if it needs that.
type RunStep<'a> = dyn Fn(&Planned, &std::path::Path, Option<&File>, &Cancel) -> Result<StepStatus, Stop> + Sync + 'a;

/// The state of one run's steps, and its hold on the turn.
pub(super) struct Tracker<'a> {
    site: &'a Site,
    host: &'a dyn Host,
    /// The folder of its logs, relative to the state directory.
    logs: PathBuf,
    steps: Mutex<Vec<(StepRun, Option<Instant>)>>,
    turn: Mutex<Option<Arc<File>>>,
}

impl<'a> Tracker<'a> {
    pub fn new(site: &'a Site, host: &'a dyn Host) -> Self {
        let name = format!("{}-{:06x}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S"), fastrand::u32(..1 << 24));
        Self { site, host, logs: PathBuf::from("logs").join(name), steps: Mutex::default(), turn: Mutex::default() }
    }

    /// Keeps the logs somewhere else, for a process that cannot write to the state directory.
    pub fn with_logs_in(self, folder: PathBuf) -> Self {
        Self { logs: folder, ..self }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Vec<(StepRun, Option<Instant>)>) -> T) -> T {
        let mut steps = self.steps.lock().expect("no holder panics");
        let result = change(&mut steps);
        for (run, started) in steps.iter_mut() {
            run.millis = started.map_or(run.millis, |started| started.elapsed().as_millis() as u64);
        }
        self.host.show(steps.iter().map(|(run, _)| run.clone()).collect());
        result
    }

    /// Returns the index of the first.
    pub fn add(&self, runs: impl IntoIterator<Item = StepRun>) -> usize {
        self.change(|steps| {
            let first = steps.len();
            steps.extend(runs.into_iter().map(|run| (run, None)));
            first
        })
    }

    /// Returns the path of its log.
    pub fn start(&self, index: usize) -> Result<PathBuf, Stop> {
        let folder = self.site.store.path(&self.logs);
        std::fs::create_dir_all(&folder).context(format_args!("could not make {}", folder.display()))?;
        Ok(self.change(|steps| {
            let (run, started) = &mut steps[index];
            let name = run.name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
            let log = self.logs.join(format!("{index}-{name}.log"));
            (run.status, run.log, *started) =
                (StepStatus::Running, Some(log.to_string_lossy().into_owned()), Some(Instant::now()));
            self.site.store.path(log)
        }))
    }

    pub fn finish(&self, index: usize, result: &Result<StepStatus, Stop>) {
        self.change(|steps| {
            let (run, started) = &mut steps[index];
            run.millis = started.take().map_or(0, |started| started.elapsed().as_millis() as u64);
            run.status = match result {
                Ok(status) => *status,
                Err(Stop::Failed(_)) => StepStatus::Failed,
                Err(Stop::Cancelled) => StepStatus::Cancelled,
            };
        });
    }

    pub fn runs(&self) -> Vec<StepRun> {
        self.steps.lock().expect("no holder panics").iter().map(|(run, _)| run.clone()).collect()
    }

    /// Waits for the turn. Its file lock also covers runs in other processes, and those of a killed conductor.
    pub fn turn(&self, cancel: &Cancel) -> Result<Arc<File>, Stop> {
        let mut turn = self.turn.lock().expect("no holder panics");
        if let Some(held) = turn.as_ref() {
            return Ok(held.clone());
        }
        if !self.host.wait_for_turn(cancel) {
            return Err(Stop::Cancelled);
        }
        let file = lock_file(&self.site.store.path("locks/turn"))?;
        let locked = cancel.unless_cancelled(move || file.lock().map(|()| file)).ok_or(Stop::Cancelled)?;
        Ok(turn.insert(Arc::new(locked.context("could not take the turn")?)).clone())
    }

    pub fn release_turn(&self) {
        *self.turn.lock().expect("no holder panics") = None;
        self.host.release_turn();
    }

    /// Runs the steps that no pass covers, and stops them all at the first failure. `first` is the index of the first
    /// step in this tracker. `on_progress` gets the steps that have yet to finish.
    pub fn run_steps(
        &self,
        steps: &[Planned],
        first: usize,
        cancel: &Cancel,
        run: &RunStep<'_>,
        on_progress: &dyn Fn(&[&Planned]),
    ) -> Result<(), Stop> {
        let cancel = &cancel.child();
        let mut waiting: Vec<_> = (0..steps.len()).filter(|index| steps[*index].reused.is_none()).collect();
        let mut running = BTreeSet::new();
        let mut stop = None;
        let (report, reports) = mpsc::channel();
        std::thread::scope(|scope| {
            loop {
                let unfinished: Vec<_> = waiting.iter().chain(&running).map(|index: &usize| &steps[*index]).collect();
                on_progress(&unfinished);
                let is_ready =
                    |planned: &Planned| !unfinished.iter().any(|other| planned.after.contains(&other.step.name));
                let mut turn_is_free = running.iter().all(|index: &usize| steps[*index].step.overlaps());
                let may_start = |index: &mut usize| {
                    is_ready(&steps[*index]) && (steps[*index].step.overlaps() || std::mem::take(&mut turn_is_free))
                };
                for index in waiting.extract_if(.., may_start) {
                    running.insert(index);
                    let (planned, report) = (&steps[index], report.clone());
                    scope.spawn(move || {
                        let turn = (!planned.step.overlaps()).then(|| self.turn(cancel)).transpose();
                        let result =
                            turn.and_then(|turn| run(planned, &self.start(first + index)?, turn.as_deref(), cancel));
                        self.finish(first + index, &result);
                        report.send((index, result))
                    });
                }
                let Some((index, result)) = (!running.is_empty()).then(|| reports.recv().ok()).flatten() else { break };
                running.remove(&index);
                if let Err(reason) = result {
                    // A changed file voids every pass of the run, so it outranks an earlier red.
                    let voids = matches!(&reason, Stop::Failed(failure) if failure.kind == FailureKind::Modified);
                    if stop.is_none() || voids {
                        stop = Some(reason);
                    }
                    waiting.clear();
                    cancel.cancel();
                }
            }
        });
        match stop {
            Some(stop) => Err(stop),
            None if waiting.is_empty() => Ok(()),
            None => {
                Err(Failure::new(FailureKind::Error, "the steps wait for each other; give each the `needs` it has")
                    .into())
            }
        }
    }
}
