//! A `stage` that several clones share: a landing counts once the remote has accepted it.
//!
//! The conductor reads the remote when it starts, before it lands or bounces anything, and when a command asks.
//! Without `remote` in the settings, nothing here runs git.

mod follow;
mod take_back;
mod turns;

use std::time::{Duration, Instant};

pub use take_back::PROMOTED_TRAILER;

use self::turns::{Claim, Held};
use super::Conductor;
use crate::error::{Error, Result};
use crate::failpoint::failpoint;
use crate::forge::{Remote, Scratch};
use crate::git::branch_ref;
use crate::process::Cancel;
use crate::queue::{Failure, Halt, Id, Intent, Oid, Passed, Plan, Ruling, Shared, State};

/// The pause doubles with each failure in a row, which makes about a minute of trying.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MOST_RETRIES: u32 = 8;

#[derive(Default)]
pub(super) struct Sharing {
    remote: Option<Remote>,
    has_started: bool,
    /// Nothing lands before then, and the conductor stays for it.
    alarm: Option<Instant>,
    /// The line is held because of the remote.
    holds: bool,
    failures: u32,
    claim: Option<Held>,
    /// The latest arrival whose commits were looked for among other clones' squashes.
    compared: u64,
    /// The latest arrival of commits of `main` after which the remote was read.
    pulled: u64,
}

impl Sharing {
    pub fn defer(&self, plan: &mut Plan) {
        if self.is_waiting() {
            plan.land.clear();
        }
    }

    pub fn is_waiting(&self) -> bool {
        self.alarm.is_some()
    }

    pub fn patience(&self) -> Duration {
        self.alarm.map_or(Duration::MAX, |alarm| alarm.saturating_duration_since(Instant::now()))
    }
}

impl Conductor {
    fn remote(&mut self) -> Result<Option<Remote>> {
        let Some(name) = self.site.remote_name(&self.queue) else { return Ok(None) };
        if self.sharing.remote.as_ref().is_none_or(|remote| remote.name() != name) {
            self.sharing.remote = Some(self.site.remote(&name)?);
        }
        Ok(self.sharing.remote.clone())
    }

    fn shared(&self) -> Shared {
        self.queue.head.shared.clone().unwrap_or_default()
    }

    /// Does what is due, before each plan.
    pub(super) fn attend_to_the_remote(&mut self) -> Result<()> {
        if self.sharing.claim.is_some() && (self.queue.head.paused || self.queue.order(&[]).turns.is_empty()) {
            self.sharing.claim = None;
        }
        loop {
            let has_rung = self.sharing.alarm.take_if(|alarm| *alarm <= Instant::now()).is_some();
            let is_resumed = self.sharing.holds && self.blocked.is_none();
            let is_first = !std::mem::replace(&mut self.sharing.has_started, true);
            let asked = self.queue.head.shared.as_ref().filter(|shared| shared.asked > shared.answered);
            let asked = asked.map(|shared| shared.asked);
            if is_first && self.board.requests.is_empty() {
                self.sweep_the_remote(false);
            }
            // What a person has pulled into `main` is usually on the remote's `stage` already.
            let pulled = self.queue.open().filter(|p| p.is_persons_own()).map(|p| p.arrival).max().unwrap_or_default();
            let has_pulled = pulled > std::mem::replace(&mut self.sharing.pulled, pulled);
            // A `check` must not wait for the network.
            let is_due = (is_first || has_pulled) && self.board.requests.is_empty() && !self.sharing.holds;
            if !(is_due || is_resumed || (has_rung && self.sharing.holds) || asked.is_some()) {
                return Ok(());
            }
            if is_resumed {
                self.sharing.failures = 0;
            }
            let trouble = self.reach_the_remote()?.map(|error| error.in_full());
            if let Some(asked) = asked {
                self.update(|queue| {
                    let shared = queue.head.shared.get_or_insert_default();
                    (shared.answered, shared.trouble) = (asked, trouble);
                })?;
            }
        }
    }

    /// Settles an open push and catches up, and lifts the hold if that works. Returns what went wrong.
    fn reach_the_remote(&mut self) -> Result<Option<Error>> {
        if self.sharing.holds && self.queue.head.landing.is_some() {
            self.resume_landing()?;
            if self.queue.head.landing.is_some() {
                return Ok(self.blocked.clone().map(Error::new));
            }
        }
        let trouble = self.follow_the_remote().err();
        match &trouble {
            // Work can be gated meanwhile. Only a landing needs the remote.
            Some(error) if self.sharing.holds || self.shared().rewritten.is_some() => self.hold(error)?,
            None if self.sharing.holds && self.queue.head.landing.is_none() => {
                (self.sharing.holds, self.sharing.alarm, self.blocked) = (false, None, None);
                self.update(|queue| drop(queue.head.halt.take_if(|halt| matches!(halt, Halt::Blocked { .. }))))?;
            }
            _ => {}
        }
        Ok(trouble)
    }

    /// Holds the line, and sets the time of the next try.
    fn hold(&mut self, error: &Error) -> Result<()> {
        let may_pass = self.sharing.failures < MOST_RETRIES && self.shared().rewritten.is_none();
        self.sharing.alarm = may_pass.then(|| Instant::now() + FIRST_PAUSE * (1 << self.sharing.failures));
        (self.sharing.holds, self.sharing.failures) = (true, self.sharing.failures + 1);
        self.block(error)
    }

    /// Only a verdict on the actual tip bounces, and another clone may have moved that.
    pub(super) fn look_before_ruling(&mut self, rulings: &[(Id, Ruling)]) {
        if rulings.iter().any(|(_, ruling)| matches!(ruling, Ruling::Suspect(_) | Ruling::Bounce(_))) {
            // If the remote cannot be read, the last known tip is the best there is.
            let _ = self.follow_the_remote();
        }
    }

    /// Whether the settings in `tree` name another remote than those of `stage`, or none.
    fn changes_the_remote(&self, tree: &Oid) -> bool {
        self.site.definition(tree).is_ok_and(|gate| gate.config.remote != self.site.remote_name(&self.queue))
    }

    /// A remote that this clone never shared `stage` with has no say in a landing that replaces it.
    fn leaves_an_unused_remote(&self, tree: &Oid) -> bool {
        let shared = self.shared();
        !(shared.joined && self.site.remote_name(&self.queue) == Some(shared.remote)) && self.changes_the_remote(tree)
    }

    /// Holds a proposal that names a remote on which nothing could land after it. Returns whether there is one.
    pub(super) fn hold_unusable_remote(&mut self, turns: &[Passed]) -> Result<bool> {
        let mut members = turns.iter().flat_map(|turn| &turn.members).rev();
        let Some(last) = members.next().filter(|(_, last)| self.changes_the_remote(&last.tree)) else {
            return Ok(false);
        };
        let named = |tree| self.site.definition(tree).ok().and_then(|gate| gate.config.remote.clone());
        let (Some(name), stage) = (named(&last.1.tree), &self.queue.head.stage_branch) else { return Ok(false) };
        let found = self.site.remote(&name).and_then(|remote| remote.branch(stage));
        let usable = found.and_then(|found| found.map_or(Ok(()), |found| self.site.require_settings_on(stage, &found)));
        let Err(error) = usable else { return Ok(false) };
        let (id, _) = members.take_while(|(_, tip)| named(&tip.tree).as_ref() == Some(&name)).last().unwrap_or(last);
        self.rule(vec![(*id, Ruling::Hold(Failure::from(error).into()))])?;
        Ok(self.queue.get(*id).is_some_and(|proposal| proposal.state() == State::Held))
    }

    /// Whether these turns stand on the remote's tip, and no other clone is owed the next landing.
    pub(super) fn is_clear_to_land(&mut self, turns: &[Passed]) -> Result<bool> {
        let last = turns.last().and_then(|turn| turn.members.last());
        let claims: Vec<Claim> = match self.follow_the_remote() {
            Ok(claims) => claims,
            Err(_) if last.is_some_and(|(_, last)| self.leaves_an_unused_remote(&last.tree)) => Vec::new(),
            Err(error) => return self.hold(&error).map(|()| false),
        };
        if self.queue.head.landing.is_some() {
            return Ok(false);
        }
        if turns[0].base.commit != self.queue.tip().commit && self.sharing.remote.is_some() {
            self.claim_the_next_landing(&turns[0]);
        }
        if turns[0].base != *self.queue.tip() {
            return Ok(false);
        }
        self.sharing.alarm = self.pause_for(&claims).map(|pause| Instant::now() + pause);
        Ok(self.sharing.alarm.is_none())
    }

    /// Pushes the decided landing. Returns whether it counts. The intent stays for as long as that is unknown.
    pub(super) fn push_landing(&mut self) -> Result<bool> {
        let Some(intent) = self.queue.head.landing.clone() else { return Ok(false) };
        if self.leaves_an_unused_remote(&intent.to.tip.tree) {
            return Ok(true);
        }
        let to = intent.to.tip.commit.clone();
        let remote = match self.remote() {
            Ok(None) => return Ok(true),
            Ok(Some(remote)) => remote,
            Err(error) => return self.hold(&error).map(|()| false),
        };
        let (from, stage) = (self.queue.tip().commit.clone(), self.queue.head.stage_branch.clone());
        if !self.site.repo.is_ancestor(&from, &to)? {
            // A rewritten `stage` that is being followed. It came from the remote, and a push could drop commits.
            return Ok(true);
        }
        let pushed = remote.swap(&branch_ref(&stage), Some(&from), &to, &Cancel::default());
        failpoint!("remote-stage-pushed");
        if let Some(error) = doubt_about(pushed, &remote, &intent) {
            let Ok(found) = remote.branch(&stage) else { return self.hold(&error).map(|()| false) };
            if !found.as_ref().map_or(Ok(false), |found| self.site.repo.is_ancestor(&to, found))? {
                self.update(|queue| queue.head.landing = None)?;
                // If it is elsewhere, another clone was first, and the next look takes that in.
                return if found == Some(from) { self.hold(&error).map(|()| false) } else { Ok(false) };
            }
        }
        (self.sharing.failures, self.sharing.claim) = (0, None);
        Ok(true)
    }

    /// No run may be under way.
    pub(super) fn sweep_the_remote(&mut self, is_final: bool) {
        self.sharing.claim = None;
        Scratch::sweep(&self.site.store, is_final, |name| self.site.remote(name));
    }
}

/// Why the remote may lack a landing after this push.
fn doubt_about(pushed: Result<()>, remote: &Remote, intent: &Intent) -> Option<Error> {
    let ids: Vec<_> = intent.landed.iter().map(|(id, ..)| id.to_string()).collect();
    let fetched_elsewhere = || {
        Error::new(format!(
            "{} is pushed to at one URL and fetched from another, which lacks the landing",
            remote.name()
        ))
        .hint("both must lead to one repository; `git remote -v` shows them")
    };
    match pushed {
        Ok(()) => remote.has_push_url().then(fetched_elsewhere),
        Err(error) if error.message.contains("(stale info)") && remote.has_push_url() => Some(fetched_elsewhere()),
        Err(error) if error.message.contains("[remote rejected]") && !ids.is_empty() => Some(error.hint(format!(
            "the push held proposal {}; if the remote refuses what is in one, `esclusa withdraw N` frees the line",
            ids.join(", ")
        ))),
        Err(error) => Some(error),
    }
}
