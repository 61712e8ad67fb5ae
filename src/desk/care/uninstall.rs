//! Removing esclusa from a repository, without losing a proposed commit.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::sync::mpsc;

use serde::Serialize;

use super::clean::entries;
use crate::desk::tend::PACKS;
use crate::desk::{Desk, Person, STARTED};
use crate::error::{Context, Error, Result};
use crate::git::{Checkout, PINS, STAGE_PIN};
use crate::queue::{Oid, Standing};
use crate::store::QueueLock;

#[derive(Serialize)]
pub struct Uninstalled {
    /// New branches, for proposed commits that no branch or tag held.
    pub rescued: Vec<String>,
    /// A store of objects with the submodule commits that proposals brought.
    pub submodule_commits: Option<PathBuf>,
}

impl Desk {
    /// Withdraws what is open, and waits for the conductor to leave. Stopped at any point, it can be run again.
    pub fn uninstall(&self, person: &Person) -> Result<Uninstalled> {
        let (repo, store) = (&self.site.repo, &self.site.store);
        // Damaged state must not keep anyone from leaving.
        let _ = self.tend().and_then(|_| self.empty_the_line());
        let _no_promotion = store.exclusively("promote")?;
        let (_held, _seat) = self.have_it_alone()?;
        if let Some(pack) = entries(&store.path(PACKS)).first() {
            return Err(Error::new(format!("{} holds proposed commits that git does not have yet", pack.display()))
                .hint("give it to `git index-pack --stdin`, make a branch at the commit in its name, and delete it"));
        }
        let uninstalled = Uninstalled { rescued: self.rescue()?, submodule_commits: self.rescue_submodules()? };
        self.remove_guard(person)?;
        Checkout::remove(self.site.cache.dir()).context("could not remove the cache")?;
        for record in entries(&repo.common.join("worktrees")) {
            let _ = fs::remove_file(record.join(STARTED));
        }
        let own = repo.git().args(["for-each-ref", "--format=%(refname)", "refs/esclusa/"]).text()?;
        repo.delete_own_refs(own.lines().map(str::to_owned))?;
        // Renamed first, so that no other command sees half of it.
        let leaving = store.dir().with_extension("removed");
        let _ = Checkout::remove(&leaving);
        fs::rename(store.dir(), &leaving)
            .and_then(|()| Checkout::remove(&leaving))
            .context("could not remove the state")?;
        Ok(uninstalled)
    }

    /// A pause alone would let a gate that is running take its time.
    fn empty_the_line(&self) -> Result<()> {
        let emptied = self.change(|queue| {
            queue.head.paused = true;
            let open: Vec<_> = queue.open().map(|open| open.id).filter(|id| !queue.is_landing(*id)).collect();
            for id in open {
                queue.end(id, Standing::Withdrawn, jiff::Timestamp::now());
            }
            Ok(())
        });
        emptied.map(drop)
    }

    /// The queue's lock and the conductor's seat.
    fn have_it_alone(&self) -> Result<(QueueLock, fs::File)> {
        let store = &self.site.store;
        loop {
            let held = store.lock()?;
            if let Some(seat) = store.elect(&held)? {
                return Ok((held, seat));
            }
            drop(held);
            let (waiting, gone) = mpsc::channel::<()>();
            store.when_conductor_is_gone(move || drop(waiting));
            let _ = gone.recv();
        }
    }

    /// Makes the fewest branches that hold all that only esclusa's refs held.
    fn rescue(&self) -> Result<Vec<String>> {
        let repo = &self.site.repo;
        let mut held = repo.git().args(["for-each-ref", "--format=%(objectname)", PINS, STAGE_PIN]).oids()?;
        // A pin may have been deleted by hand.
        let known = self.site.store.read().into_iter().flat_map(|queue| queue.proposals);
        held.extend(known.map(|proposal| proposal.commit).filter(|commit| repo.objects.has(commit).unwrap_or(false)));
        let git = repo.git().args(["rev-list", "--parents", "--stdin", "--not", "--branches", "--tags", "--"]);
        let unheld = git.input(held.iter().map(|commit| format!("{commit}\n")).collect::<String>()).text()?;
        let parents: HashSet<_> = unheld.lines().flat_map(|line| line.split(' ').skip(1)).collect();
        let tips = unheld.lines().filter_map(|line| line.split(' ').next()).filter(|commit| !parents.contains(commit));
        let save = |commit: Oid| {
            let name = format!("rescued/{}", commit.short());
            repo.move_branch(&name, None, &commit, &[], "esclusa: uninstall").map(|()| name)
        };
        tips.filter_map(Oid::parse).map(save).collect()
    }

    fn rescue_submodules(&self) -> Result<Option<PathBuf>> {
        let packs = entries(&self.site.store.path("submodules/objects/pack"));
        let objects = self.site.repo.common.join("rescued-submodules/objects");
        for pack in &packs {
            let folder = objects.join("pack");
            let moved = fs::create_dir_all(&folder)
                .and_then(|()| fs::rename(pack, folder.join(pack.file_name().unwrap_or_default())));
            moved.context("could not keep the commits of submodules")?;
        }
        Ok((!packs.is_empty()).then_some(objects))
    }
}
