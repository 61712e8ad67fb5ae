//! What the history says: how proposals end, and where the time goes. One pass over it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::desk::Desk;
use crate::error::Result;
use crate::queue::{FailureKind, Proposal, State, StepStatus};

const DAYS: usize = 28;

#[derive(Default, Serialize)]
pub struct Stats {
    pub open: usize,
    /// By state.
    pub ended: BTreeMap<&'static str, usize>,
    /// The last four weeks, today last.
    pub landings_by_day: Vec<usize>,
    /// By cause.
    pub bounces: BTreeMap<String, usize>,
    /// Of landed proposals. `None` if there is none.
    pub waiting: Option<Waiting>,
    pub steps: BTreeMap<String, StepStats>,
}

#[derive(Serialize)]
pub struct Waiting {
    /// From the proposal to its approval.
    pub person: Spread,
    /// From then to its landing: the line, and whatever of the gate had not run ahead.
    pub line: Spread,
}

#[derive(Serialize)]
pub struct Spread {
    pub median_seconds: f64,
    pub p90_seconds: f64,
    pub total_seconds: f64,
}

#[derive(Default, Serialize)]
pub struct StepStats {
    /// Every finished run, those of `check` included.
    pub runs: u64,
    pub failures: u64,
    pub flaky: u64,
    pub total_seconds: f64,
    /// Ended proposals whose verdict took an earlier pass in place of a run.
    pub reused: u64,
    /// What those passes had taken.
    pub saved_seconds: f64,
}

impl Spread {
    fn of(mut seconds: Vec<f64>) -> Option<Self> {
        let count = Some(seconds.len()).filter(|count| *count > 0)?;
        let total_seconds = seconds.iter().sum();
        let mut at =
            |percent: usize| *seconds.select_nth_unstable_by((count * percent).div_ceil(100) - 1, f64::total_cmp).1;
        Some(Self { median_seconds: at(50), p90_seconds: at(90), total_seconds })
    }
}

impl Desk {
    pub fn stats(&self) -> Result<Stats> {
        let (queue, zone) = (self.tend()?, TimeZone::system());
        let day = |time: Timestamp| (time.as_second() + i64::from(zone.to_offset(time).seconds())).div_euclid(86_400);
        let today = day(Timestamp::now());
        let mut stats = Stats { open: queue.open().count(), landings_by_day: vec![0; DAYS], ..Stats::default() };
        let (mut person, mut line) = (Vec::new(), Vec::new());
        for proposal in self.history(&queue) {
            let proposal = proposal?;
            stats.count(&proposal);
            let Some(landed) = proposal.ended_at.filter(|_| proposal.state() == State::Landed) else { continue };
            if let Ok(ago @ 0..DAYS) = usize::try_from(today - day(landed)) {
                stats.landings_by_day[DAYS - 1 - ago] += 1;
            }
            let approved = proposal.approval.map_or(proposal.proposed_at, |approval| approval.at);
            person.push(approved.duration_since(proposal.proposed_at).as_secs_f64().max(0.0));
            line.push(landed.duration_since(approved).as_secs_f64().max(0.0));
        }
        stats.waiting = Spread::of(person).zip(Spread::of(line)).map(|(person, line)| Waiting { person, line });
        for (name, history) in self.site.store.timings().steps {
            let step = stats.steps.entry(name).or_default();
            (step.runs, step.failures, step.flaky) = (history.runs, history.failures, history.flaky);
            step.total_seconds = history.total_millis as f64 / 1000.0;
        }
        Ok(stats)
    }
}

impl Stats {
    fn count(&mut self, proposal: &Proposal) {
        *self.ended.entry(proposal.state().name()).or_default() += 1;
        if let Some(failure) = proposal.failure() {
            let cause = match (failure.kind, &failure.step) {
                (FailureKind::Red, Some(step)) if !proposal.clashes_with.is_empty() => format!("clash in {step}"),
                (FailureKind::Red, Some(step)) => format!("red in {step}"),
                (kind, _) => format!("{kind:?}").to_lowercase(),
            };
            *self.bounces.entry(cause).or_default() += 1;
        }
        for run in proposal.steps.iter().filter(|run| run.status == StepStatus::Reused) {
            let step = self.steps.entry(run.name.clone()).or_default();
            step.reused += 1;
            step.saved_seconds += run.millis as f64 / 1000.0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_values_that_occurred() {
        let spread = Spread::of((1..=10).rev().map(f64::from).collect()).unwrap();
        assert_eq!((spread.median_seconds, spread.p90_seconds, spread.total_seconds), (5.0, 9.0, 55.0));
        assert!(Spread::of(Vec::new()).is_none());
    }
}
