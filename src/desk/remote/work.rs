//! Proposing work that was done elsewhere: a branch of the remote, or a pull request.

use std::collections::HashSet;

use super::pull_request::PATIENCE;
use crate::desk::{Desk, Proposed};
use crate::error::{Error, Result};
use crate::forge::{Forge, Patience, PullState};
use crate::queue::{Oid, Origin, Proposal, Queue};
use crate::store::Key;
use crate::text;

/// How many of a proposal's commits are looked for among the ended proposals.
const ARCHIVE_LOOKUPS: usize = 1000;

impl Desk {
    /// `None` unless `revision` names a branch of the shared remote.
    pub(in crate::desk) fn propose_remote_branch(
        &self,
        revision: &str,
        title: Option<&str>,
    ) -> Result<Option<Proposed>> {
        let (repo, name) = (&self.site.repo, revision.trim_start_matches("refs/").trim_start_matches("remotes/"));
        let Some(remote) = self.site.remote_name(&self.site.store.read()?) else { return Ok(None) };
        let Some(branch) = name.strip_prefix(&format!("{remote}/")) else { return Ok(None) };
        if !repo.is_branch_name(branch)? || repo.branch(revision)?.is_some() || self.site.is_sandboxed() {
            return Ok(None);
        }
        let missing = || {
            Error::new(format!("{remote} has no branch {}", text::quoted(branch)))
                .hint(format!("`git ls-remote --heads {}` lists its branches", text::quoted(&remote)))
        };
        let commit = self.site.remote(&remote)?.branch(branch)?.ok_or_else(missing)?;
        // As `git fetch` would, so that the name means the same to git. The proposal does not depend on it.
        let _ = repo.git().args(["update-ref", &format!("refs/remotes/{name}")]).arg(&commit).run();
        self.propose_fetched(&commit, name.to_owned(), title.map(str::to_owned)).map(Some)
    }

    pub fn propose_pull_request(&self, number: u64, title: Option<&str>) -> Result<Proposed> {
        let queue = self.tend()?;
        let remote = self.require_remote(&queue, "`propose --pr`")?;
        let forge = Forge::behind(&remote, self.site.definition(&queue.tip().tree)?.config.forge.as_ref())?;
        let pull = forge.pull_request(number, &mut Patience::up_to(PATIENCE))?;
        if pull.state != PullState::Open {
            let state = if pull.state == PullState::Closed { "closed" } else { "merged" };
            return Err(Error::new(format!("pull request {number} is {state}")).hint(format!("see {}", pull.url)));
        }
        let head = Oid::parse(&pull.head_commit).ok_or_else(|| Error::new("the pull request has no head commit"))?;
        if remote.obtain(&pull.fetch_ref(), &head)? != head {
            return Err(Error::new(format!("pull request {number} moved while it was fetched"))
                .hint(format!("run `esclusa propose --pr {number}` again")));
        }
        let title = crate::desk::propose::checked_title(title)?.unwrap_or_else(|| text::fit(&pull.title, 255));
        self.propose_fetched(&head, format!("{}/pull/{number}", remote.name()), Some(title))
    }

    /// Whether it has commits of a proposal that came from elsewhere. They stay that, whatever became of the proposal.
    pub(in crate::desk) fn carries_remote_work(&self, queue: &Queue, proposal: &Proposal) -> Result<bool> {
        let own: HashSet<_> = proposal.commits.iter().collect();

        if queue
            .proposals
            .iter()
            .any(|other| other.is_from_elsewhere() && other.commits.iter().any(|c| own.contains(c)))
        {
            return Ok(true);
        }
        for commit in proposal.commits.iter().take(ARCHIVE_LOOKUPS).filter(|_| queue.head.shared.is_some()) {
            if self.site.store.latest(queue, Key::Commit(commit))?.as_ref().is_some_and(Proposal::is_from_elsewhere) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether `commit`, or one under it, is on no local branch and came with a fetch.
    pub(in crate::desk) fn has_fetched_work(&self, queue: &Queue, commit: &Oid) -> Result<bool> {
        let repo = &self.site.repo;
        let count_without = |holders: &[&str], last_fetch: Option<Oid>| {
            let git = repo.git().args(["rev-list", "--count"]).arg(commit).args(["--not", "--branches"]);
            git.arg(&queue.tip().ancestry).args(holders).args(last_fetch).arg("--").text()
        };
        let fetched = ["--remotes", "--tags", "--glob=refs/pull", "--glob=refs/merge-requests", "--glob=refs/changes"];
        Ok(count_without(&[], None)? != count_without(&fetched, repo.resolve("FETCH_HEAD")?)?)
    }

    fn propose_fetched(&self, commit: &Oid, name: String, title: Option<String>) -> Result<Proposed> {
        // It may stand on landings that this clone has not seen. A line that is held still takes proposals.
        let queue = self.refresh().or_else(|_| self.tend())?;
        let is_main =
            self.site.remote_name(&queue).is_some_and(|remote| name == format!("{remote}/{}", queue.head.main_branch));
        self.propose_commit(&queue, commit, Some(name), title, if is_main { Origin::Main } else { Origin::Remote })
    }
}
