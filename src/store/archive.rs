//! Ended proposals, out of the hot path: one file each, and an index that finds one without a scan.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use super::Store;
use super::files::{self, Durability};
use crate::error::Result;
use crate::failpoint::failpoint;
use crate::queue::{Id, Oid, Origin, Proposal, Queue, State};

/// What a proposal can be looked up by.
#[derive(Clone, Copy)]
pub enum Key<'a> {
    Commit(&'a Oid),
    Branch(&'a str),
    /// A rejected proposal with this digest of its change.
    RejectedChange(&'a str),
    /// Every revert that landed.
    LandedRevert,
    /// A proposal that landed, and brought back what this commit had reverted.
    Restored(&'a Oid),
}

impl Key<'_> {
    fn digest(self) -> String {
        let words = match self {
            Self::Commit(commit) => format!("commit {commit}"),
            Self::Branch(branch) => format!("branch {branch}"),
            Self::RejectedChange(change) => format!("rejected {change}"),
            Self::LandedRevert => "revert".to_owned(),
            Self::Restored(revert) => format!("restored {revert}"),
        };
        blake3::hash(words.as_bytes()).to_hex()[..16].to_owned()
    }

    fn fits(self, proposal: &Proposal) -> bool {
        match self {
            Self::Commit(commit) => proposal.commit == *commit,
            Self::Branch(branch) => proposal.branch.as_deref() == Some(branch),
            Self::RejectedChange(change) => {
                proposal.state() == State::Rejected && !change.is_empty() && proposal.change == change
            }
            Self::LandedRevert => proposal.state() == State::Landed && matches!(proposal.origin, Origin::Revert(_)),
            Self::Restored(revert) => {
                proposal.state() == State::Landed && proposal.restores.iter().any(|entry| entry.revert == *revert)
            }
        }
    }
}

impl Store {
    fn ended_path(&self, id: Id) -> PathBuf {
        self.path(format!("ended/{}/{id}.json", id / 1000))
    }

    fn index_path(&self, digest: &str) -> PathBuf {
        self.path("ended/index").join(&digest[..2])
    }

    /// The proposal with this number, open or ended.
    pub fn proposal(&self, queue: &Queue, id: Id) -> Result<Option<Proposal>> {
        match queue.get(id) {
            Some(proposal) => Ok(Some(proposal.clone())),
            None => self.archived(id),
        }
    }

    pub fn archived(&self, id: Id) -> Result<Option<Proposal>> {
        files::read_json(&self.ended_path(id))
    }

    /// The proposals that fit `key`, the latest first. Archived ones are read as the iterator gets to them.
    pub fn find<'a>(&'a self, queue: &'a Queue, key: Key<'a>) -> Result<impl Iterator<Item = Result<Proposal>> + 'a> {
        let digest = key.digest();
        let index = files::read(&self.index_path(&digest))?.unwrap_or_default();
        let index = String::from_utf8_lossy(&index);
        let mut seen = std::collections::HashSet::new();
        let listed = index.lines().rev().filter_map(|line| line.strip_prefix(&digest)?.trim().parse::<Id>().ok());
        let ids: Vec<_> = listed.filter(|id| seen.insert(*id)).collect();
        let archived =
            ids.into_iter().filter(|id| queue.get(*id).is_none()).filter_map(|id| self.proposal(queue, id).transpose());
        let current = queue.proposals.iter().rev().filter(move |proposal| key.fits(proposal)).cloned().map(Ok);
        Ok(current.chain(archived.filter(move |found| found.as_ref().map_or(true, |proposal| key.fits(proposal)))))
    }

    pub fn latest(&self, queue: &Queue, key: Key<'_>) -> Result<Option<Proposal>> {
        self.find(queue, key)?.next().transpose()
    }

    /// Copies ended proposals here, durably, so that they may be dropped from the queue. Safe to repeat.
    pub fn archive(&self, proposals: &[Proposal]) -> Result<()> {
        let mut additions: BTreeMap<PathBuf, String> = BTreeMap::new();
        for proposal in proposals {
            files::write_json(&self.ended_path(proposal.id), proposal, Durability::Synced)?;
            failpoint!("archive-file-written");
            let branch = proposal.branch.as_deref().map(Key::Branch);
            let keys = [Key::Commit(&proposal.commit), Key::RejectedChange(&proposal.change), Key::LandedRevert];
            let restored = proposal.restores.iter().map(|entry| Key::Restored(&entry.revert));
            for digest in
                keys.into_iter().chain(branch).chain(restored).filter(|key| key.fits(proposal)).map(Key::digest)
            {
                // The leading newline ends any line that a crash cut short.
                let lines = additions.entry(self.index_path(&digest)).or_insert_with(|| "\n".to_owned());
                lines.push_str(&format!("{digest} {}\n", proposal.id));
            }
        }
        let folder = self.path("ended/index");
        let append = || {
            files::make_folder(&folder, Durability::Synced)?;
            for (path, lines) in &additions {
                let mut file = File::options().create(true).append(true).open(path)?;
                file.write_all(lines.as_bytes())?;
                file.sync_all()?;
            }
            File::open(&folder)?.sync_all()
        };
        append().map_err(|cause| files::unwritable(&folder, &cause))
    }

    /// The highest number in the archive, or 0.
    pub fn last_archived_id(&self) -> Id {
        let highest = |folder: PathBuf| {
            let names = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
            names.filter_map(|name| name.to_str()?.trim_end_matches(".json").parse::<Id>().ok()).max()
        };
        highest(self.path("ended")).and_then(|folder| highest(self.path(format!("ended/{folder}")))).unwrap_or(0)
    }
}
