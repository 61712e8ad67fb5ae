//! Waiting for the conductor, woken by its writes and by its death.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::Desk;
use crate::conductor;
use crate::error::{Error, Exit, Result};
use crate::process::Cancel;
use crate::queue::{FailureKind, Halt, Id, Proposal, ProposalView, Queue, Standing, State};
use crate::store::Progress;
use crate::text;

/// Conductors that may die in a row, with no change to the queue, before a waiter gives up.
const MOST_REVIVALS: usize = 8;

pub struct Snapshot {
    pub queue: Queue,
    pub progress: Progress,
    /// No conductor is at work, and none will be until somebody acts.
    pub idle: bool,
}

/// How a caller follows long work.
pub struct Observer<'a> {
    pub timeout: Option<Duration>,
    pub cancel: Cancel,
    pub show: &'a (dyn Fn(&Snapshot) + Sync),
}

impl<'a> Observer<'a> {
    pub fn new(show: &'a (dyn Fn(&Snapshot) + Sync)) -> Self {
        Self { timeout: None, cancel: Cancel::default(), show }
    }
}

/// What to wait for.
#[derive(Default)]
pub struct Until {
    pub ids: Vec<Id>,
    /// Also until the conductor has nothing left to do.
    pub idle: bool,
}

pub struct Waited {
    pub proposals: Vec<ProposalView>,
    pub exit: Exit,
    /// What keeps the whole line from moving.
    pub obstacle: Option<Error>,
}

impl Desk {
    /// The proposals that `wait` means: those named, or else this worktree's latest, or else all open ones.
    pub fn awaited(&self, ids: &[String], idle: bool) -> Result<Until> {
        let queue = self.tend()?;
        let mut found: Vec<_> = ids.iter().map(|id| Ok(self.find(&queue, id)?.id)).collect::<Result<_>>()?;
        if ids.is_empty() && !idle {
            found = self
                .own_proposal(&queue)?
                .map_or_else(|| queue.open().map(|proposal| proposal.id).collect(), |own| vec![own.id]);
        }
        Ok(Until { ids: found, idle })
    }

    /// Blocks until only a person, or its author, can move each proposal on.
    pub fn wait(&self, until: &Until, observer: &Observer<'_>) -> Result<Waited> {
        let is_done = |snapshot: &Snapshot| {
            let rests = |id: &Id| snapshot.queue.get(*id).is_none_or(|proposal| self.is_at_rest(snapshot, proposal));
            Ok((snapshot.idle || (!until.idle && until.ids.iter().all(rests))).then_some(()))
        };
        let (finished, queue) = self.follow(observer, is_done)?;
        let proposals: Vec<_> = until
            .ids
            .iter()
            .map(|id| self.view(&queue, &self.find(&queue, &id.to_string())?))
            .collect::<Result<_>>()?;
        let stuck = proposals.iter().any(|proposal| proposal.state.is_open())
            || (proposals.is_empty() && queue.head.halt.is_some());
        let obstacle = super::explain::obstacle(&queue).filter(|_| stuck);
        let exits = proposals.iter().map(exit_for).chain((stuck && obstacle.is_some()).then_some(Exit::NeedsPerson));
        let gravity = |exit: &Exit| {
            [Exit::NeedsPerson, Exit::Error, Exit::Conflict, Exit::Red].iter().position(|other| other == exit)
        };
        let exit = if finished.is_some() { exits.max_by_key(gravity).unwrap_or(Exit::Done) } else { Exit::Waiting };
        Ok(Waited { proposals, exit, obstacle })
    }

    fn is_at_rest(&self, snapshot: &Snapshot, proposal: &Proposal) -> bool {
        let queue = &snapshot.queue;
        let is_reviewed = || {
            proposal.review.is_some()
                || self.site.definition(&queue.tip().tree).is_ok_and(|gate| gate.config.review.is_none())
        };
        let approved_work = || !queue.order(&[]).turns.is_empty();
        match &proposal.standing {
            // The cause is found in spare time, which is worth waiting for only if there is some.
            Standing::Bounced { .. } => proposal.is_finished() || approved_work(),
            _ if !proposal.is_open() => true,
            _ if queue.is_landing(proposal.id) => false,
            _ if queue.head.paused || matches!(queue.head.halt, Some(Halt::Moved { .. })) => true,
            // A landing would release it.
            Standing::Held { .. } => !approved_work(),
            _ if proposal.approval.is_some() => {
                queue.order(&[]).waiting.iter().any(|other| other.id == proposal.id) && proposal.forecast.is_some()
            }
            _ => (proposal.forecast.is_some() || proposal.is_gated_after_approval()) && is_reviewed(),
        }
    }

    /// Calls `decide` on each change until it answers. No answer means that the observer stopped waiting.
    pub fn follow<T>(
        &self,
        observer: &Observer<'_>,
        mut decide: impl FnMut(&Snapshot) -> Result<Option<T>>,
    ) -> Result<(Option<T>, Queue)> {
        let store = &self.site.store;
        let deadline = observer.timeout.map(|timeout| Instant::now() + timeout);
        let (wake, woken) = mpsc::channel();
        let waker = || {
            let wake = wake.clone();
            move || wake.send(()).unwrap_or_default()
        };
        let _watch = store.watch_for_news(waker());
        observer.cancel.then(waker());
        let attended = Arc::new(AtomicBool::new(false));
        let mut revivals = (Vec::new(), 0);
        loop {
            // In this order: a conductor writes the queue before it leaves.
            let mut conducting = store.has_conductor();
            let stored = store.read_raw()?;
            let queue = store.parse(&stored)?;
            if !conducting && !queue.head.settled && !self.site.is_sandboxed() {
                revivals = (stored.clone(), if revivals.0 == stored { revivals.1 + 1 } else { 1 });
                if revivals.1 > MOST_REVIVALS {
                    return Err(self.conductors_failure());
                }
                self.summon(&store.lock()?, &self.secrets(&queue))?;
                conducting = true;
            }
            if conducting && !attended.swap(true, Ordering::SeqCst) {
                let (attended, wake) = (attended.clone(), waker());
                store.when_conductor_is_gone(move || {
                    attended.store(false, Ordering::SeqCst);
                    wake();
                });
            }
            let snapshot = Snapshot { queue, progress: store.progress(), idle: !conducting };
            (observer.show)(&snapshot);
            if let Some(answer) = decide(&snapshot)? {
                return Ok((Some(answer), snapshot.queue));
            }
            let patience =
                deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
            if patience.is_zero()
                || woken.recv_timeout(patience) == Err(RecvTimeoutError::Timeout)
                || observer.cancel.is_cancelled()
            {
                return Ok((None, snapshot.queue));
            }
            woken.try_iter().for_each(drop);
        }
    }

    pub(super) fn conductors_failure(&self) -> Error {
        let said = text::plain(&std::fs::read(self.site.store.path(conductor::LOG)).unwrap_or_default());
        match said.trim().split_once("\nhint: ") {
            Some((message, hint)) => Error::new(format!("the conductor stopped: {message}")).hint(hint),
            None => Error::new(format!("the conductor keeps stopping. {}", said.trim()))
                .hint("nothing is lost; `esclusa run` conducts in the foreground"),
        }
    }
}

fn exit_for(proposal: &ProposalView) -> Exit {
    match (proposal.state, &proposal.reason) {
        (State::Landed, _) => Exit::Done,
        (State::Bounced, Some(reason)) => reason.kind.exit(),
        (State::Proposed | State::Queued | State::Held, _) => Exit::NeedsPerson,
        _ => Exit::Error,
    }
}

impl FailureKind {
    pub fn exit(self) -> Exit {
        match self {
            Self::Red | Self::Modified | Self::Review => Exit::Red,
            Self::Conflict => Exit::Conflict,
            Self::Empty | Self::Error => Exit::Error,
        }
    }
}
