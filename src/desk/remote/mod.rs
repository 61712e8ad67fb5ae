//! What people and agents can ask of a shared remote.

mod join;
mod promotion;
mod pull_request;
mod work;

pub use promotion::SharedMain;
pub use pull_request::PullRequestView;

use super::{Desk, ForeignMove, Observer, Person};
use crate::error::{Error, Result};
use crate::forge::Remote;
use crate::queue::{Origin, Queue, Rewritten};

impl Desk {
    fn require_remote(&self, queue: &Queue, option: &str) -> Result<Remote> {
        let missing = || {
            Error::new(format!("{option} needs a remote"))
                .hint(format!("land a change that sets `remote = \"origin\"` in {}", crate::config::FILE))
        };
        self.site.remote(&self.site.remote_name(queue).ok_or_else(missing)?)
    }

    /// The queue, once `stage` has caught up with the remote, if there is one. Only the conductor moves `stage`.
    pub fn refresh(&self) -> Result<Queue> {
        let queue = self.tend()?;
        if self.site.remote_name(&queue).is_none() || self.site.is_sandboxed() {
            return Ok(queue);
        }
        let (asked, _) = self.change(|queue| {
            let shared = queue.head.shared.get_or_insert_default();
            shared.asked += 1;
            Ok(shared.asked)
        })?;
        let (trouble, _) = self.follow(&Observer::new(&|_| {}), |snapshot| {
            match snapshot.queue.head.shared.as_ref().filter(|shared| shared.answered >= asked) {
                None if snapshot.idle => Err(self.conductors_failure()),
                answered => Ok(answered.map(|shared| shared.trouble.clone())),
            }
        })?;
        match trouble.flatten() {
            None => self.tend(),
            Some(trouble) => Err(match trouble.split_once("\nhint: ") {
                Some((message, hint)) => Error::new(message).hint(hint),
                None => Error::new(trouble),
            }),
        }
    }

    /// For work that can go on from the last known `stage`, with a warning that it does.
    pub(super) fn refresh_or_warn(&self) -> Result<(Queue, Vec<String>)> {
        self.refresh().map(|queue| (queue, Vec::new())).or_else(|error| {
            let queue = self.tend()?;
            let warning = format!("{} may be behind the remote: {error}", queue.head.stage_branch);
            Ok((queue, vec![warning]))
        })
    }

    /// Commits on the remote's `main` that `stage` lacks become a proposal, as a person's own do.
    pub(super) fn take_in_remote_main(&self, queue: &Queue) -> Result<Option<Queue>> {
        let Some(shared) = queue.head.shared.as_ref().filter(|shared| shared.main != shared.main_seen) else {
            return Ok(None);
        };
        let mut proposal = None;
        if let Some(main) = &shared.main
            && !self.site.repo.is_ancestor(main, &queue.tip().commit)?
        {
            let branch = format!("{}/{}", shared.remote, queue.head.main_branch);
            proposal = Some(self.examine(queue, main, Some(branch), None, Origin::Main)?);
        }
        let changed = self.change(|now| {
            if now.tip() == queue.tip()
                && now
                    .head
                    .shared
                    .as_ref()
                    .is_some_and(|now| now.main_seen == shared.main_seen && now.main == shared.main)
            {
                now.head.shared.get_or_insert_default().main_seen.clone_from(&shared.main);
                proposal.map(|proposal| self.admit(now, proposal)).transpose()?;
            }
            Ok(())
        });
        changed.map(|((), queue)| Some(queue))
    }

    /// Follows a remote `stage` that lacks this clone's landings. Returns the branch that keeps them, or `None` if
    /// that is not what stops the line.
    pub fn accept_rewritten_stage(&self, _: &Person, decision: ForeignMove) -> Result<Option<String>> {
        let queue = self.site.store.read()?;
        let rewritten = queue.head.shared.as_ref().and_then(|shared| shared.rewritten.clone());
        let (Some(Rewritten::To(found)), ForeignMove::Accept) = (rewritten, decision) else { return Ok(None) };
        self.site.require_settings_on(&queue.head.stage_branch, &found)?;
        let (repo, tip) = (&self.site.repo, &queue.tip().commit);
        let rescued = format!("rescued/{}", tip.short());
        if repo.branch(&rescued)?.as_ref() != Some(tip) {
            repo.move_branch(&rescued, None, tip, &[], "esclusa: set aside")?;
        }
        self.change(|queue| {
            queue.head.shared.get_or_insert_default().accepted = Some(found);
            queue.retry();
            Ok(())
        })?;
        self.refresh().map(|_| Some(rescued))
    }
}
