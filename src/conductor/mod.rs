//! The loop: ask the planner, perform, record.
//!
//! The conductor is no daemon. It holds a file lock while there is work, and leaves under the queue's lock once
//! there is none, so an arrival either is seen by it or finds the lock free.

mod branches;
mod inbox;
mod jobs;
mod landing;
mod launch;
mod lineage;
mod message;
mod notify;
mod outlook;
mod reviewing;
mod sharing;
mod tidy;

use std::collections::HashMap;
use std::fs::File;
use std::sync::mpsc::{self, Receiver, Sender};

use jiff::Timestamp;

pub use branches::notice_moved_stage;
pub use inbox::send_secrets;
pub use launch::{COMMAND, LOG, main, summon};
pub use lineage::{restored_by, standing_reverts};
pub use sharing::PROMOTED_TRAILER;
pub use tidy::{archive, prune};

use self::inbox::Inbox;
use self::jobs::{Event, Handle};
use crate::config::Span;
use crate::error::Result;
use crate::failpoint::failpoint;
use crate::gate::Site;
use crate::queue::{self, Board, Halt, Id, Oid, Plan, Policy, Queue, Ruling, Ticket, Tip};
use crate::store::{Progress, QueueLock};

pub struct Conductor {
    site: Site,
    /// The conductor's lock, until it leaves.
    seat: Option<File>,
    queue: Queue,
    /// The bytes that `queue` was read from.
    stored: Vec<u8>,
    /// What kept the last landing back. A new conductor, or `resume`, tries again.
    blocked: Option<String>,
    board: Board,
    policy: Policy,
    /// The tree that `policy` comes from.
    policy_of: Option<Oid>,
    inbox: Inbox,
    handles: HashMap<Ticket, Handle>,
    events: (Sender<Event>, Receiver<Event>),
    published: Progress,
    notifier: notify::Notifier,
    sharing: sharing::Sharing,
}

impl Conductor {
    /// `seat` is the lock won by `Store::elect`.
    pub fn new(site: Site, seat: File) -> Self {
        let nowhere = Oid::from_bytes(&[0; 20]);
        Self {
            // Replaced as soon as the queue's lock is free, which the electing command still holds.
            queue: Queue::new(String::new(), String::new(), Tip::plain(nowhere.clone(), nowhere)),
            stored: Vec::new(),
            inbox: Inbox::open(&site),
            notifier: notify::Notifier::default(),
            sharing: sharing::Sharing::default(),
            site,
            seat: Some(seat),
            blocked: None,
            board: Board::default(),
            policy: Policy::default(),
            policy_of: None,
            handles: HashMap::new(),
            events: mpsc::channel(),
            published: Progress::default(),
        }
    }

    /// Works until nothing is left to do.
    pub fn conduct(mut self) -> Result<()> {
        let wake = self.events.0.clone();
        let _watch = self.site.store.watch_for_work(move || drop(wake.send(Event::Wake)));
        let result = self.recover().and_then(|()| self.work());
        self.handles.values().for_each(Handle::cancel);
        drop(self.seat.take());
        self.notifier.finish();
        result
    }

    fn recover(&mut self) -> Result<()> {
        failpoint!("conductor-started");
        self.reload(&self.site.store.lock()?)?;
        self.site.store.list_waiting(&self.queue);
        self.resume_landing()?;
        self.look_for_reverted_work()?;
        let site = self.site.clone();
        self.update(|queue| notice_moved_stage(&site, queue))??;
        outlook::restore(&self.site, &self.queue, &mut self.board);
        Ok(())
    }

    fn work(&mut self) -> Result<()> {
        loop {
            self.attend_to_the_remote()?;
            let mut plan = queue::plan(&self.queue, &self.board, &self.policy);
            self.sharing.defer(&mut plan);
            let at_rest =
                !plan.decides() && plan.start.is_empty() && plan.give_turn.is_none() && plan.cancel.is_empty();
            self.perform(plan)?;
            if at_rest && !self.announce_waiting()? {
                self.publish();
                if self.board.running.is_empty() && !self.sharing.is_waiting() {
                    if self.leave()? {
                        return Ok(());
                    }
                } else if let Ok(event) = self.events.1.recv_timeout(self.sharing.patience()) {
                    self.handle(event)?;
                }
            }
            while let Ok(event) = self.events.1.try_recv() {
                self.handle(event)?;
            }
        }
    }

    fn perform(&mut self, plan: Plan) -> Result<()> {
        for trial in &plan.recall {
            match self.site.recall(trial, &self.inbox.secrets(&trial.secrets)) {
                Some(outcome) => self.record(trial, outcome)?,
                None => drop(self.board.uncovered.insert(trial.work())),
            }
        }
        // Runs start before the landing, which they need not wait for.
        self.dispatch(&plan);
        for (token, outcome) in &plan.answers {
            self.site.store.answer(token, outcome)?;
            self.board.requests.retain(|request| request.token != *token);
        }
        if !plan.rulings.is_empty() {
            self.rule(plan.rulings)?;
        }
        if plan.land.is_empty() { Ok(()) } else { self.land(&plan.land) }
    }

    /// Applies each ruling, unless somebody changed its proposal since the plan was made.
    fn rule(&mut self, rulings: Vec<(Id, Ruling)>) -> Result<()> {
        let planned: Vec<_> = rulings.iter().map(|(id, _)| self.queue.get(*id).cloned()).collect();
        let tip = self.queue.tip().clone();
        self.look_before_ruling(&rulings);
        failpoint!("before-ruling");
        self.update(|queue| {
            for ((id, ruling), planned) in rulings.into_iter().zip(planned) {
                if queue.get(id) == planned.as_ref() && *queue.tip() == tip {
                    queue.rule(id, ruling, Timestamp::now());
                }
            }
        })?;
        failpoint!("after-ruling");
        Ok(())
    }

    /// Changes the queue under its lock, durably.
    fn update<T>(&mut self, change: impl FnOnce(&mut Queue) -> T) -> Result<T> {
        let held = self.site.store.lock()?;
        self.reload(&held)?;
        let mut changed = self.queue.clone();
        let answer = change(&mut changed);
        self.save(&held, changed)?;
        Ok(answer)
    }

    fn save(&mut self, held: &QueueLock, changed: Queue) -> Result<()> {
        if changed != self.queue {
            self.stored = self.site.store.write(held, &changed)?;
            let before = std::mem::replace(&mut self.queue, changed);
            self.catch_up();
            self.announce_changes(&before);
        }
        Ok(())
    }

    /// Takes in what others have written. Returns whether there was anything.
    fn reload(&mut self, held: &QueueLock) -> Result<bool> {
        let stored = self.site.store.read_raw()?;
        let is_new = stored != self.stored;
        if is_new {
            let mut queue = self.site.store.parse(&stored)?;
            if queue.head.retries != self.queue.head.retries {
                self.blocked = None;
            }
            if !matches!(queue.head.halt, Some(Halt::Moved { .. })) {
                queue.head.halt = self.blocked.clone().map(|why| Halt::Blocked { why });
            }
            (self.queue, self.stored) = (queue, stored);
            self.catch_up();
        }
        let has_new_secrets = self.inbox.drain();
        self.board.secrets = self.inbox.digest_for_the_queue();
        Ok(self.take_requests(held) | is_new | has_new_secrets)
    }

    fn catch_up(&mut self) {
        self.board.catch_up(&self.queue);
        let tree = &self.queue.tip().tree;
        if self.policy_of.replace(tree.clone()).as_ref() == Some(tree) {
            return;
        }
        // With unreadable settings every run fails and says why, so the line needs no more than one slot.
        self.policy = Policy { slots: 1, width: 1, ..Policy::default() };
        let Ok(definition) = self.site.definition(tree) else { return };
        let config = &definition.config;
        let slots = config.slots(std::thread::available_parallelism().map_or(1, usize::from));
        let uses_the_ci = config.steps.iter().any(|step| !step.ci.is_empty());
        let on_the_ci = config.forge.as_ref().and_then(|forge| forge.at_once).unwrap_or(16);
        let volatile = config.steps.iter().filter(|step| step.max_age < Span::default_max_age());
        self.policy = Policy {
            slots,
            width: if uses_the_ci { on_the_ci } else { slots },
            review: config.review.is_some(),
            volatile: volatile.map(|step| step.name.clone()).collect(),
        };
        self.inbox.expect(config);
        self.board.secrets = self.inbox.digest_for_the_queue();
    }

    /// Returns whether there is a new one.
    fn take_requests(&mut self, held: &QueueLock) -> bool {
        let standing = self.site.store.requests(held);
        self.board.requests.retain(|request| standing.iter().any(|other| other.token == request.token));
        let before = self.board.requests.len();
        for request in standing {
            if self.board.requests.iter().any(|other| other.token == request.token) {
                continue;
            }
            if !self.inbox.knows(&request.trial.secrets) {
                // Its caller gave its values to a conductor that died, and will ask again.
                self.site.store.drop_request(&request.token);
                continue;
            }
            let wake = self.events.0.clone();
            self.site.store.when_request_is_abandoned(&request.token, move || drop(wake.send(Event::Wake)));
            self.board.admit(request);
        }
        self.board.requests.len() > before
    }

    /// Gives up the seat, unless something has arrived.
    fn leave(&mut self) -> Result<bool> {
        if tidy::is_due(&self.queue) {
            // Tidying can fail and be done next time, with nothing lost.
            let _ = archive(&self.site, tidy::RECENT);
        }
        self.sweep_the_remote(true);
        tidy::prune_now_and_then(&self.site);
        outlook::save(&self.site, &self.queue, &self.board);
        let held = self.site.store.lock()?;
        if self.reload(&held)? {
            return Ok(false);
        }
        failpoint!("before-leaving");
        self.queue.head.settled = true;
        if self.site.store.parse(&self.stored)? != self.queue {
            self.site.store.write(&held, &self.queue)?;
        }
        // The seat goes first, since the announcement wakes those who then look at it.
        if let Some(seat) = self.seat.take() {
            let _ = seat.unlock();
        }
        self.site.store.announce_no_conductor(&held);
        Ok(true)
    }
}
