//! Hands a leaving conductor's merges and failed guesses to the next one, to save it the work.
//!
//! No green verdict on a candidate is handed on: that always comes from stored passes or a run.

use serde::{Deserialize, Serialize};

use crate::gate::Site;
use crate::queue::{Board, FailureKind, Oid, Queue, Scope, Tip, Verdict, Work};
use crate::store::files::{self, Durability};

const FILE: &str = "outlook.json";

#[derive(PartialEq, Serialize, Deserialize)]
struct Outlook {
    retries: u64,
    merges: Vec<((Oid, u64), Oid, Tip)>,
    verdicts: Vec<(Work, Verdict)>,
}

pub(super) fn save(site: &Site, queue: &Queue, board: &Board) {
    let commit_of = |arrival: u64| {
        queue.open().find(|proposal| proposal.arrival == arrival).map(|proposal| proposal.commit.clone())
    };
    let merges =
        board.merges.iter().filter_map(|(key, merged)| Some((key.clone(), commit_of(key.1)?, merged.clone().ok()?)));
    let is_worth_it = |(work, verdict): &(&Work, &Verdict)| match &verdict.outcome.failure {
        Some(failure) => failure.kind != FailureKind::Error && !work.is_bare(),
        None => matches!(work.scope, Scope::Probe { .. }) && !work.is_bare(),
    };
    let verdicts = board.verdicts.iter().filter(is_worth_it).map(|(work, verdict)| (work.clone(), verdict.clone()));
    let outlook = Outlook { retries: queue.head.retries, merges: merges.collect(), verdicts: verdicts.collect() };
    let _ = files::write_json(&site.cache.path(FILE), &outlook, Durability::Cached);
}

pub(super) fn restore(site: &Site, queue: &Queue, board: &mut Board) {
    let saved = files::read_cached::<Outlook>(&site.cache.path(FILE));
    let Some(outlook) = saved.filter(|outlook| outlook.retries == queue.head.retries) else { return };
    for (key, commit, tip) in outlook.merges {
        // The numbers start again if the queue is made anew, so the commit must match too.
        if queue.open().any(|proposal| proposal.arrival == key.1 && proposal.commit == commit) {
            board.merges.insert(key, Ok(tip));
        }
    }
    let is_open = |work: &Work| queue.open().any(|proposal| proposal.commit == work.proposed);
    board.verdicts.extend(outlook.verdicts.into_iter().filter(|(work, _)| is_open(work)));
}
