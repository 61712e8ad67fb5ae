//! Moves ended proposals out of the hot path, and bounds what logs and passes take.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::error::Result;
use crate::failpoint::failpoint;
use crate::gate::Site;
use crate::git::{Checkout, PINS};
use crate::queue::{Proposal, Queue, State};
use crate::store::files::{TEMPORARY, size_of};

/// Ended proposals that stay in the queue's file, for `status`.
pub(super) const RECENT: usize = 16;
const DAY: Duration = Duration::from_secs(86_400);
const LOG_AGE: Duration = DAY.saturating_mul(14);
const LOG_BYTES: u64 = 1 << 30;
const PASS_AGE: Duration = DAY.saturating_mul(30);
const PASS_BYTES: u64 = 8 << 20;

/// Archiving in batches keeps its syncs out of each landing.
pub(super) fn is_due(queue: &Queue) -> bool {
    queue.proposals.iter().filter(|proposal| proposal.is_finished()).count() > 3 * RECENT
}

/// Archives all but the `spared` latest of the ended proposals. A crash at any point only makes it repeat.
pub fn archive(site: &Site, spared: usize) -> Result<()> {
    let _alone = site.store.exclusively("archive")?;
    // Cloned, since collecting in place would keep the memory of the whole queue.
    let mut ended: Vec<Proposal> =
        site.store.read()?.proposals.iter().filter(|proposal| proposal.is_finished()).cloned().collect();
    ended.sort_by_key(|proposal| proposal.ended_at);
    ended.truncate(ended.len().saturating_sub(spared));
    if ended.is_empty() {
        return Ok(());
    }
    site.store.archive(&ended)?;
    failpoint!("archived");
    // Only `stage` holds these for good. For any other proposal, the pin may be the last copy of the work.
    let landed = ended.iter().filter(|proposal| proposal.state() == State::Landed);
    site.repo.delete_own_refs(
        landed.map(|proposal| format!("{PINS}{}", proposal.commit)).collect::<std::collections::BTreeSet<_>>(),
    )?;
    failpoint!("unpinned");
    let held = site.store.lock()?;
    let mut queue = site.store.read()?;
    let archived: HashSet<_> = ended.iter().map(|proposal| proposal.arrival).collect();
    queue.proposals.retain(|proposal| !archived.contains(&proposal.arrival));
    site.store.write(&held, &queue).map(drop)
}

/// Removes what is outdated. Returns the bytes freed.
pub fn prune(site: &Site) -> Result<u64> {
    let remove = |path: PathBuf| Some(size_of(&path)).filter(|_| Checkout::remove(&path).is_ok());
    Ok(site.outdated()?.into_iter().filter_map(remove).sum())
}

impl Site {
    /// Old logs and passes, and what crashes left behind.
    pub fn outdated(&self) -> Result<Vec<PathBuf>> {
        let queue = self.store.read()?;
        let running = self.store.progress().runs.into_iter().flat_map(|run| run.steps);
        let steps = queue.proposals.into_iter().flat_map(|proposal| proposal.steps).chain(running);
        let in_use: HashSet<_> = steps.filter_map(|run| Some(self.store.path(run.log?).parent()?.to_owned())).collect();
        let is_leftover = |path: &Path| {
            path.file_name()
                .and_then(|name| name.to_str())
                .is_some_and(|name| name.starts_with(TEMPORARY) || name.starts_with("answer-"))
        };
        let found = [
            excess(&self.store.path("logs"), LOG_AGE, LOG_BYTES, |path| !in_use.contains(path)),
            excess(&self.cache.path("passes"), PASS_AGE, PASS_BYTES, |_| true),
            excess(self.store.dir(), DAY, u64::MAX, is_leftover),
        ];
        Ok(found.concat())
    }
}

/// Prunes at most once an hour, so that a queue that only ever runs `check` stays bounded too.
pub(super) fn prune_now_and_then(site: &Site) {
    let stamp = site.cache.path("pruned");
    let age = stamp.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
    if age.is_none_or(|age| age > Duration::from_secs(3600)) && fs::write(stamp, "pruned\n").is_ok() {
        let _ = prune(site);
    }
}

/// The entries of `folder` that are older than `age`, and the oldest beyond `budget` bytes.
fn excess(folder: &Path, age: Duration, budget: u64, may_go: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let paths =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).filter(|path| may_go(path));
    let mut entries: Vec<(SystemTime, PathBuf)> =
        paths.filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path))).collect();
    entries.sort_by(|one, other| other.cmp(one));
    let mut total = 0;
    entries.retain(|(modified, path)| {
        total += size_of(path);
        total > budget || modified.elapsed().is_ok_and(|elapsed| elapsed > age)
    });
    entries.into_iter().map(|(_, path)| path).collect()
}
