//! What people and agents can ask for, and who may. Returns data; front ends render it.

pub mod agent;
mod approve;
mod caller;
pub mod care;
mod check;
mod checkout_of_main;
mod estimate;
mod examine;
pub mod explain;
mod flags;
mod guard;
mod init;
mod line;
mod promote;
mod propose;
mod read;
pub mod remote;
mod revert;
mod start;
mod tend;
mod update;
mod wait;
mod withdraw;

use std::path::Path;

pub use approve::{ApproveOptions, Brief, Selection};
pub use caller::{Caller, Person};
pub use check::{Check, Checked};
pub use guard::Guard;
pub use init::{Drafted, Init, Initialised};
pub use line::ForeignMove;
pub use promote::{Promotable, Promoted};
pub use propose::{Proposed, Proposing};
pub use read::{CommitLine, ConductorView, Log, StageView, Status};
pub use start::{STARTED, Started};
pub use update::Updated;
pub use wait::{Observer, Snapshot, Until, Waited};

use crate::conductor;
use crate::error::{Error, Result};
use crate::failpoint::failpoint;
use crate::gate::{Secrets, Site};
use crate::git::Repo;
use crate::queue::{Proposal, Queue};
use crate::store::{Key, QueueLock, Store};
use crate::text;

pub struct Desk {
    pub site: Site,
    pub caller: Caller,
}

impl Desk {
    pub fn open(dir: &Path, caller: Caller) -> Result<Self> {
        let repo = Repo::discover(dir)?;
        let store = Store::new(&repo.common);
        if !store.has_queue() {
            store.read()?;
        }
        if caller.is_person() {
            // Reading must work where nothing can be written.
            let _ = tend::remember_person(&store);
        }
        Ok(Self { site: Site::open(repo)?, caller })
    }

    /// Changes the queue under its lock, durably, and sees to it that a conductor takes the change up.
    fn change<T>(&self, change: impl FnOnce(&mut Queue) -> Result<T>) -> Result<(T, Queue)> {
        let store = &self.site.store;
        let held = store.lock()?;
        let before = store.read()?;
        let mut queue = before.clone();
        let answer = change(&mut queue)?;
        if queue != before {
            queue.head.settled = false;
            store.write(&held, &queue)?;
            failpoint!("change-recorded");
        }
        if tend::needs_conductor(&queue) {
            // The change stands whether or not this works, and any later command tries again.
            let _ = self.summon(&held, &self.secrets(&queue));
        }
        Ok((answer, queue))
    }

    /// A sandboxed caller starts no conductor, which would have the sandbox's rights and die with it.
    fn summon(&self, held: &QueueLock, secrets: &Secrets) -> Result<()> {
        if !self.site.is_sandboxed() {
            conductor::summon(&self.site, held)?;
            conductor::send_secrets(&self.site, held, secrets, self.caller.is_person());
        }
        Ok(())
    }

    fn secrets(&self, queue: &Queue) -> Secrets {
        let definition = self.site.definition(&queue.tip().tree);
        definition.map(|definition| Secrets::for_the_line(&definition.config)).unwrap_or_default()
    }

    /// The proposal with this number, or the latest one of this branch.
    pub fn find(&self, queue: &Queue, id: &str) -> Result<Proposal> {
        let store = &self.site.store;
        if let Some(found) =
            id.trim_start_matches('#').parse().ok().map(|id| store.proposal(queue, id)).transpose()?.flatten()
        {
            return Ok(found);
        }
        for branch in [id.trim_start_matches("refs/heads/").to_owned(), format!("agent/{id}")] {
            if let Some(found) = store.latest(queue, Key::Branch(&branch))? {
                return Ok(found);
            }
        }
        let hint = match text::closest(id, queue.open().map(Proposal::name)) {
            Some(meant) => format!("did you mean {}? `esclusa status` lists the open ones", text::line(meant)),
            None => "`esclusa status` lists the open proposals, and `esclusa history` the ended ones".to_owned(),
        };
        Err(Error::new(format!("there is no proposal {}", text::quoted(&text::fit(id, 100)))).hint(hint))
    }
}

/// Refuses a text that is longer than `limit` characters.
fn bounded(what: &str, words: &str, limit: usize) -> Result<String> {
    if words.chars().count() > limit {
        return Err(Error::new(format!("the {what} is longer than the limit of {limit} characters"))
            .hint("shorten it, and run the command again"));
    }
    Ok(words.trim().to_owned())
}
