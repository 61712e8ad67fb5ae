//! What any command does first: notice what happened outside esclusa, and revive a dead conductor.

use std::fs::{self, File};
use std::path::PathBuf;

use super::Desk;
use crate::conductor::notice_moved_stage;
use crate::error::{Context, Result};
use crate::queue::{Halt, Oid, Origin, Proposal, Queue, Standing};
use crate::store::{Machine, Store};

/// In the state directory: the objects of proposals from sandboxes, which cannot write a ref.
pub(super) const PACKS: &str = "packs";

pub(super) fn remember_person(store: &Store) -> Result<()> {
    let before = store.machine()?;
    let machine = Machine { variables: Machine::variables_of_this_process(), ..before.clone() };
    if machine == before { Ok(()) } else { store.remember_machine(&machine) }
}

pub(super) fn needs_conductor(queue: &Queue) -> bool {
    !queue.head.settled || matches!(queue.head.halt, Some(Halt::Blocked { .. }))
}

impl Desk {
    /// The queue, up to date. What cannot be written here is left for a command that can.
    pub fn tend(&self) -> Result<Queue> {
        let (store, repo) = (&self.site.store, &self.site.repo);
        let mut queue = store.read()?;
        let _ = self.take_in_packs();
        if queue.head.promotion.is_some() && !store.is_being_done("promote") && !self.site.is_sandboxed() {
            let _ = self.resume_promotion();
            queue = store.read()?;
        }
        let halt = queue.head.halt.clone();
        notice_moved_stage(&self.site, &mut queue)?;
        if queue.head.halt != halt {
            // A landing may have come between the two reads.
            queue = self.change(|queue| notice_moved_stage(&self.site, queue)).map_or(queue, |(_, queue)| queue);
        }
        if let Some(main) = repo.branch(&queue.head.main_branch)?.filter(|main| *main != queue.head.main_seen) {
            queue = self.take_in_main(&queue, &main).unwrap_or(queue);
        }
        queue = self.take_in_remote_main(&queue).ok().flatten().unwrap_or(queue);
        if needs_conductor(&queue) && !store.has_conductor() {
            let _ = store.lock().and_then(|held| self.summon(&held, &self.secrets(&queue)));
        }
        Ok(queue)
    }

    /// A person's own commits on `main` become a proposal.
    fn take_in_main(&self, queue: &Queue, main: &Oid) -> Result<Queue> {
        let repo = &self.site.repo;
        let proposal = match repo.is_ancestor(main, &queue.tip().commit)? {
            true => None,
            false => Some(self.examine(queue, main, Some(queue.head.main_branch.clone()), None, Origin::Main)?),
        };
        let changed = self.change(|queue| {
            if queue.head.main_seen == *main || repo.branch(&queue.head.main_branch)?.as_ref() != Some(main) {
                return Ok(());
            }
            queue.head.main_seen = main.clone();
            let is_local =
                |p: &&Proposal| p.origin == Origin::Main && p.branch.as_ref() == Some(&queue.head.main_branch);
            let earlier: Vec<_> = queue.open().filter(is_local).filter(|p| p.commit != *main).map(|p| p.id).collect();
            proposal.map(|proposal| self.admit(queue, proposal)).transpose()?;
            for id in earlier {
                queue.end(id, Standing::Withdrawn, jiff::Timestamp::now());
            }
            Ok(())
        });
        changed.map(|((), queue)| queue)
    }

    fn take_in_packs(&self) -> Result<()> {
        let listed =
            fs::read_dir(self.site.store.path(PACKS)).into_iter().flatten().flatten().map(|entry| entry.path());
        let packs: Vec<(Oid, PathBuf)> =
            listed.filter_map(|path| Some((Oid::parse(path.file_stem()?.to_str()?)?, path))).collect();
        for (commit, pack) in packs.iter().filter(|_| !self.site.is_sandboxed()) {
            let repo = &self.site.repo;
            repo.git()
                .durable()
                .args(["index-pack", "--stdin"])
                .stdin(File::open(pack).context("could not read a pack")?)
                .run()?;
            repo.sync_objects(&[])?;
            repo.pin(commit)?;
            fs::remove_file(pack).context("could not remove a pack")?;
        }
        Ok(())
    }
}
