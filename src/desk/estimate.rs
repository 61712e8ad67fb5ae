//! When each proposal can expect its verdict, going by past runs.

use std::collections::HashMap;

use crate::config::{Config, Step, When};
use crate::queue::{Id, Order, StepStatus};
use crate::store::{Progress, Timings};

/// Seconds from now. A proposal is missing if no step has run yet, or if it is not being gated.
pub(super) fn seconds_to_verdicts(
    order: &Order<'_>,
    config: &Config,
    timings: &Timings,
    progress: &Progress,
) -> HashMap<Id, f64> {
    let steps: Vec<_> = config.steps.iter().filter(|step| step.when == When::Always).collect();
    let usual = |step: &Step| {
        timings.steps.get(&step.name).and_then(|history| history.usual_millis).map(|millis| millis as f64 / 1000.0)
    };
    if steps.iter().all(|step| usual(step).is_none()) {
        return HashMap::new();
    }
    let now = jiff::Timestamp::now();
    // When each slot, and the turn, will be free.
    let mut slots = vec![0.0_f64; config.slots(std::thread::available_parallelism().map_or(1, usize::from))];
    let (mut turn, mut previous) = (0.0_f64, 0.0_f64);
    let mut expected = HashMap::new();
    let held_back: Vec<_> = order.waiting.iter().filter(|p| p.is_gated_after_approval()).map(|p| p.id).collect();
    let is_guessed = |proposal: &crate::queue::Proposal| {
        !proposal.is_gated_after_approval() && !proposal.contains.iter().any(|id| held_back.contains(id))
    };
    let guessed = order.waiting.iter().filter(|proposal| is_guessed(proposal)).map(std::slice::from_ref);
    for members in order.turns.iter().map(Vec::as_slice).chain(guessed) {
        let run = progress.runs.iter().find(|run| run.ids.contains(&members[0].id));
        let is_known = run.is_none() && members.len() == 1 && members[0].forecast.is_some();
        let left = |step: &Step| match run
            .and_then(|run| Some((run, run.steps.iter().rfind(|other| other.name == step.name)?)))
        {
            _ if is_known => 0.0,
            Some((_, state)) if !matches!(state.status, StepStatus::Waiting | StepStatus::Running) => 0.0,
            state => (usual(step).unwrap_or(0.0)
                - state.map_or(0.0, |(run, state)| run.elapsed(state, now).as_secs_f64()))
            .max(0.0),
        };
        slots.sort_by(f64::total_cmp);
        let in_turn: f64 = steps.iter().filter(|step| !step.overlaps()).map(|step| left(step)).sum();
        let beside = steps.iter().filter(|step| step.overlaps()).map(|step| left(step)).fold(0.0, f64::max);
        turn = turn.max(slots[0]) + in_turn;
        slots[0] = (slots[0] + beside).max(if in_turn > 0.0 { turn } else { 0.0 });
        previous = previous.max(slots[0]);
        let seconds = if is_known && members[0].approval.is_none() { 0.0 } else { (previous * 10.0).round() / 10.0 };
        expected.extend(members.iter().map(|proposal| (proposal.id, seconds)));
    }
    expected
}
