//! Promotion through a pull request, for a protected `main`.

use std::time::Duration;

use serde::Serialize;

use super::SharedMain;
use crate::desk::{Desk, Observer, Person, Promotable, Promoted};
use crate::error::{Error, Result};
use crate::failpoint::failpoint;
use crate::forge::{Forge, Patience, PullText, Remote};
use crate::git::{Identity, NewCommit, branch_ref};
use crate::process::Cancel;
use crate::queue::Oid;
use crate::text;

pub(super) const PATIENCE: Duration = Duration::from_secs(60);
const BRANCH: &str = "esclusa/promote";
/// Names the commit of `stage` that a commit of the pull request is a copy of.
const COPY_TRAILER: &str = "Esclusa-Copy-Of";

#[derive(Serialize)]
pub struct PullRequestView {
    pub number: u64,
    pub url: String,
    /// Its head, which has the tree that passed.
    pub commit: Oid,
}

impl Desk {
    /// Gates exactly the commit that was shown, and opens or updates the pull request if it is green.
    pub fn promote_by_pull_request(&self, _: &Person, shown: &Promotable, observer: &Observer<'_>) -> Result<Promoted> {
        let (repo, tip) = (&self.site.repo, &shown.stage.tip);
        let remote = self.require_remote(&self.site.store.read()?, "`promote --pr`")?;
        let Some(shared @ SharedMain { found: Some(main), .. }) = &shown.shared else {
            return Err(Error::new(format!("{} has no branch {}", remote.name(), shown.main))
                .hint("`esclusa promote` makes it"));
        };
        if repo.objects.commit(main)?.tree == tip.tree {
            // An open pull request would still offer work that has been reverted since. Forges close it with its branch.
            if let Ok(Some(stale)) = self.replaceable_head(&remote, &[&tip.commit, main])
                && repo.objects.commit(&stale)?.tree != tip.tree
            {
                remote.delete(&[branch_ref(BRANCH)])?;
            }
            return Ok(Promoted::nothing(shown));
        }
        let forge = Forge::behind(&remote, self.site.definition(&tip.tree)?.config.forge.as_ref())?;
        let mut promoted = self.gate_promotion(shown, observer)?;
        if promoted.reason.is_some() {
            return Ok(promoted);
        }
        let head = self.head_for(shown, shared, main)?;
        let found = self.replaceable_head(&remote, &[&tip.commit, main])?;
        remote.swap(&branch_ref(BRANCH), found.as_ref(), &head, &Cancel::default())?;
        failpoint!("remote-pull-request-pushed");
        let title = format!("Promote {} to {}", text::count(shown.commits.len(), "landing"), shown.main);
        let passed: Vec<_> = promoted.steps.iter().map(|run| &run.name).collect();
        // Indented, so that a title is neither markup nor a mention.
        let lines = shown.commits.iter().rev().map(|line| format!("    {} {}\n", line.commit.short(), line.subject));
        let (passed, lines) = (text::list(&passed), lines.collect::<String>());
        let body = format!("The files of {} passed the gate: {passed}.\n\n{lines}", tip.commit);
        let wanted = PullText { head_branch: BRANCH, base_branch: &shown.main, title: &title, body: &body };
        let pull = forge.open_or_update_pull_request(wanted, &mut Patience::up_to(PATIENCE))?;
        promoted.pull_request = Some(PullRequestView { number: pull.number, url: pull.url, commit: head });
        Ok(promoted)
    }

    /// The gated commit itself, unless it has history that `main` holds only as copies, which the forge would merge
    /// a second time. Then the new landings are copied onto `main`, each with the tree that it has.
    fn head_for(&self, shown: &Promotable, shared: &SharedMain, main: &Oid) -> Result<Oid> {
        let (repo, tip) = (&self.site.repo, &shown.stage.tip.commit);
        let Some(promoted) = &shared.rewritten else { return Ok(tip.clone()) };
        // If `main` has more than that promotion, earlier landings may lack it, and would seem to undo it.
        let has_more = repo.objects.commit(promoted)?.tree != repo.objects.commit(main)?.tree;
        let copied = &shown.commits[..if has_more { shown.commits.len().min(1) } else { shown.commits.len() }];
        let (identity, sign) = (repo.identity()?, repo.signs_commits()?);
        let mut head = main.clone();
        for line in copied.iter().rev() {
            let original = repo.objects.commit(&line.commit)?;
            let words = match has_more {
                true => format!("Promote {}\n\n", text::count(shown.commits.len(), "landing")),
                false => format!("{}\n", original.message.trim_end()),
            };
            // With the same time, a repeat gives the same commits.
            let time = repo.rev_list(&["--max-count=1", "--no-commit-header", "--format=%ct"], &line.commit, &[]);
            head = repo.commit(&NewCommit {
                tree: &original.tree,
                parents: &[&head],
                message: &format!("{words}{COPY_TRAILER}: {}\n", line.commit),
                author: Identity(&original.author),
                committer: Identity(&identity),
                sign,
                time: time.text()?.parse().ok(),
            })?;
        }
        Ok(head)
    }

    /// The pull request's branch, if all of it is what `kept` holds too, or what esclusa copied from there.
    fn replaceable_head(&self, remote: &Remote, kept: &[&Oid]) -> Result<Option<Oid>> {
        let (repo, found) = (&self.site.repo, remote.branch(BRANCH)?);
        let replaced = found.as_ref().map_or(Ok(Vec::new()), |found| repo.rev_list(&[], found, kept).oids())?;
        for commit in replaced {
            if !repo.objects.commit(&commit)?.message.contains(&format!("\n{COPY_TRAILER}: ")) {
                let remote = text::quoted(remote.name());
                return Err(Error::new(format!(
                    "{BRANCH} on {remote} has the commit {}, which stage lacks",
                    commit.short()
                ))
                .hint(format!(
                    "land it with `esclusa propose {remote}/{BRANCH}` or delete that branch, then promote again"
                )));
            }
        }
        Ok(found)
    }
}
