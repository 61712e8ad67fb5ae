//! Runs the `notify` command, in order and off the conductor's own thread.

use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use serde_json::{Value, json};

use super::Conductor;
use crate::error::{Context, Result};
use crate::gate::{Site, Slot};
use crate::process::{self, Cancel, Launch};
use crate::queue::{GUESS_DEPTH, Halt, Oid, Proposal, ProposalView, Queue, State};
use crate::store::FORMAT;

const TIMEOUT: Duration = Duration::from_secs(30);

/// A command, the commit of `stage` that it comes from, and the event for it.
type Notice = (String, Oid, Value);

#[derive(Default)]
pub(super) struct Notifier {
    worker: Option<(Sender<Notice>, JoinHandle<()>)>,
}

impl Notifier {
    fn send(&mut self, site: &Site, command: &str, stage: &Oid, event: Value) {
        let (events, _) = self.worker.get_or_insert_with(|| {
            let (site, (events, received)) = (site.clone(), mpsc::channel::<Notice>());
            // A notification that fails changes nothing; its log says why.
            (
                events,
                std::thread::spawn(move || {
                    received.iter().for_each(|(command, stage, event)| drop(deliver(&site, &command, &stage, &event)))
                }),
            )
        });
        let _ = events.send((command.to_owned(), stage.clone(), event));
    }

    pub fn finish(&mut self) {
        if let Some((events, worker)) = self.worker.take() {
            drop(events);
            let _ = worker.join();
        }
    }
}

fn deliver(site: &Site, command: &str, stage: &Oid, event: &Value) -> Result<()> {
    let input = tempfile::NamedTempFile::new().context("could not write an event")?;
    std::fs::write(&input, format!("{event}\n")).context("could not write an event")?;
    // Unlike a step, it needs the desktop's own variables to reach the person.
    let mut environment: std::collections::BTreeMap<_, _> =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value))).collect();
    environment.retain(|name, _| !crate::git::REPOSITORY_VARIABLES.contains(&name.as_str()));
    environment.retain(|name, _| !crate::config::TOKEN_VARIABLES.contains(&name.as_str()));
    let log = site.store.path("notify.log");
    let _ = std::fs::remove_file(&log);
    // An agent can write to any worktree, the primary checkout included.
    let slot = Slot::take(site, "notify").and_then(|slot| slot.switch(stage, &|_| false).map(|()| slot));
    let slot = slot.inspect_err(|error| drop(std::fs::write(&log, error.in_full())))?;
    let dir = slot.dir();
    let launch = Launch::new(process::shell(command), &dir, &environment, &log, TIMEOUT);
    Launch { input: Some(input.path()), ..launch }.run(&Cancel::default()).map(drop)
}

impl Conductor {
    fn notify_command(&self) -> Option<String> {
        self.site.definition(&self.queue.tip().tree).ok()?.config.notify.clone()
    }

    fn notify(&mut self, command: &str, event: &str, why: Option<&str>, proposal: Option<&Proposal>) {
        let proposal = proposal.map(ProposalView::from);
        self.notifier.send(
            &self.site,
            command,
            &self.queue.tip().commit,
            json!({"format": FORMAT, "event": event, "why": why, "proposal": proposal}),
        );
    }

    pub(super) fn announce_changes(&mut self, before: &Queue) {
        let Some(command) = self.notify_command() else { return };
        let outward = |proposal: &Proposal| (proposal.state(), proposal.is_finished());
        let changed = self
            .queue
            .proposals
            .iter()
            .filter(|proposal| before.get(proposal.id).map(outward) != Some(outward(proposal)));
        for proposal in changed.cloned().collect::<Vec<_>>() {
            match outward(&proposal) {
                (State::Landed, _) => self.notify(&command, "landed", None, Some(&proposal)),
                (State::Bounced, true) => self.notify(&command, "bounced", None, Some(&proposal)),
                (State::Held, _) => self.notify(&command, "needs-person", Some("held"), Some(&proposal)),
                _ => {}
            }
        }
        match self.queue.head.halt {
            _ if before.head.halt.is_some() => {}
            Some(Halt::Moved { .. }) => self.notify(&command, "needs-person", Some("stage-moved"), None),
            Some(Halt::Blocked { .. }) if before.head.last_block == self.queue.head.last_block => {}
            Some(Halt::Blocked { .. }) => self.notify(&command, "needs-person", Some("blocked"), None),
            None => {}
        }
    }

    /// Tells, once each, of the proposals on which all that can be done without a person is done.
    /// Returns whether there were any.
    pub(super) fn announce_waiting(&mut self) -> Result<bool> {
        let Some(command) = self.notify_command() else { return Ok(false) };
        let is_ready = |(place, proposal): &(usize, &Proposal)| {
            let gated = proposal.forecast.is_some() || proposal.is_gated_after_approval() || *place >= GUESS_DEPTH;
            proposal.state() == State::Proposed
                && !proposal.announced
                && gated
                && (proposal.review.is_some() || !self.policy.review)
        };
        let ready: Vec<_> =
            self.queue.order(&[]).waiting.into_iter().enumerate().filter(is_ready).map(|(_, p)| p.clone()).collect();
        for proposal in &ready {
            self.update(|queue| queue.get_mut(proposal.id).into_iter().for_each(|proposal| proposal.announced = true))?;
            self.notify(&command, "needs-person", Some("approval"), Some(proposal));
        }
        Ok(!ready.is_empty())
    }
}
