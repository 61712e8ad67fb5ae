//! Stopping and starting the line.

use super::{Desk, Person, explain};
use crate::conductor::{self, Conductor};
use crate::error::{Error, Exit, Result};
use crate::failpoint::failpoint;
use crate::git::STAGE_PIN;
use crate::queue::{Halt, Id, Oid, Origin, Queue};

/// What to do about commits that were put on `stage` behind esclusa's back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ForeignMove {
    /// They go through the gate, first in line.
    Accept,
    /// They are set aside on a branch.
    Restore,
}

impl Desk {
    /// Nothing lands once this has returned, unless its landing was already decided.
    pub fn pause(&self, _: &Person) -> Result<()> {
        self.change(|queue| {
            queue.head.paused = true;
            Ok(())
        })
        .map(drop)
    }

    /// Lifts a pause, and tries held proposals again.
    pub fn resume(&self, _: &Person) -> Result<()> {
        let queue = self.tend()?;
        if let Some(halt @ Halt::Moved { .. }) = &queue.head.halt {
            return Err(explain::halt(&queue, halt).exit(Exit::NeedsPerson));
        }
        self.change(|queue| {
            queue.head.paused = false;
            queue.retry();
            Ok(())
        })
        .map(drop)
    }

    /// Puts `stage` back where esclusa left it. Returns the branch that now holds what was on it, and its proposal.
    pub fn settle_moved_stage(&self, person: &Person, decision: ForeignMove) -> Result<(Option<String>, Option<Id>)> {
        if let Some(rescued) = self.accept_rewritten_stage(person, decision)? {
            return Ok((Some(rescued), None));
        }
        let (queue, repo) = (self.tend()?, &self.site.repo);
        let (stage, tip) = (&queue.head.stage_branch, queue.tip());
        let Some(Halt::Moved { found }) = queue.head.halt.clone() else {
            return Err(Error::new(format!("{stage} is where esclusa left it"))
                .hint("run `esclusa resume` without that option"));
        };
        if let Some(user) = repo.users_of(stage)?.first() {
            return Err(Error::new(format!(
                "{stage} is checked out in {}, so it cannot be moved",
                user.path.display()
            ))
            .hint(format!("{}, then this command again", user.way_to_leave())));
        }
        let foreign = found.as_ref().filter(|found| !repo.is_ancestor(found, &tip.commit).unwrap_or(false));
        if foreign.is_none() && decision == ForeignMove::Accept {
            return Err(Error::new(format!(
                "{stage} was moved back or deleted, so there are no new commits to accept"
            ))
            .hint("run `esclusa resume --restore`; `esclusa revert ID` takes a landing back"));
        }
        let saved = foreign.map(|foreign| self.set_aside(&queue, foreign)).transpose()?;
        failpoint!("foreign-commits-saved");
        let mut id = None;
        if let (Some(foreign), ForeignMove::Accept) = (foreign, decision) {
            let (proposal, by) = (self.examine(&queue, foreign, saved.clone(), None, Origin::Stage)?, repo.identity()?);
            id = Some(self.change(|queue| self.admit_approved(queue, proposal, &by))?.0);
        }
        self.change(|queue| {
            let tip = queue.tip().clone();
            repo.move_branch(stage, found.as_ref(), &tip.commit, &[(STAGE_PIN, &tip.ancestry)], "esclusa: restore")?;
            failpoint!("stage-restored");
            queue.head.paused = false;
            queue.retry();
            conductor::notice_moved_stage(&self.site, queue)
        })?;
        Ok((saved, id))
    }

    fn set_aside(&self, queue: &Queue, commit: &Oid) -> Result<String> {
        let (repo, name) = (&self.site.repo, format!("rescued/{}", commit.short()));
        if repo.branch(&name)?.as_ref() != Some(commit) {
            repo.sync_objects(&repo.ahead(commit, &[&queue.tip().ancestry])?.objects)?;
            repo.move_branch(&name, None, commit, &[], "esclusa: set aside")?;
        }
        Ok(name)
    }

    /// Tries held proposals again, and takes the conductor's seat. `None` if another conductor has it.
    pub fn take_the_seat(&self) -> Result<Option<Conductor>> {
        if self.site.is_sandboxed() {
            return Err(Error::new(format!(
                "a conductor must be able to write to the repository and to {}",
                self.site.cache.dir().display()
            ))
            .hint("a person's next command starts one; `esclusa status` shows where the work stands")
            .exit(Exit::NeedsPerson));
        }
        let store = &self.site.store;
        let held = store.lock()?;
        let mut queue = store.read()?;
        queue.retry();
        queue.head.settled = false;
        store.write(&held, &queue)?;
        let seat = store.elect(&held)?;
        if seat.is_some() {
            store.announce_conductor(std::process::id(), "")?;
        }
        let conductor = seat.map(|seat| Conductor::new(self.site.clone(), seat));
        drop(held);
        self.tend()?;
        Ok(conductor)
    }
}
