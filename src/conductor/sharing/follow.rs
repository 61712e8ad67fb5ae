//! Takes in what other clones have landed.

use super::turns::{CLAIMS, Claim};
use crate::conductor::Conductor;
use crate::conductor::message::COMMIT_TRAILER;
use crate::config::MergeStyle;
use crate::error::{Error, Result};
use crate::failpoint::failpoint;
use crate::forge::Remote;
use crate::git::branch_ref;
use crate::process::Cancel;
use crate::queue::{Halt, Intent, Landing, Oid, Origin, Queue, Rewritten, Shared, Stage, Standing};
use crate::text;

/// How far back the landings of other clones are compared with a new proposal.
const LONGEST_SEARCH: &str = "--max-count=4096";
/// Other clones may take the same pull request back at the same time.
const MOST_ROUNDS: usize = 4;

impl Conductor {
    /// Brings `stage` to where the remote has it. Returns the claims on the next landing.
    pub(super) fn follow_the_remote(&mut self) -> Result<Vec<Claim>> {
        let Some(remote) = self.remote()? else { return Ok(Vec::new()) };
        if self.queue.head.landing.is_some() || matches!(self.queue.head.halt, Some(Halt::Moved { .. })) {
            return Ok(Vec::new());
        }
        let [stage, main] = [&self.queue.head.stage_branch, &self.queue.head.main_branch].map(|name| branch_ref(name));
        for _ in 0..MOST_ROUNDS {
            let listed = remote.list(&[&stage, &main, &format!("{CLAIMS}*")])?;
            let obtain = |name: &str, known: Option<&Oid>| match listed.get(name) {
                Some(listed) if Some(listed) != known => remote.obtain(name, listed).map(Some),
                listed => Ok(listed.cloned()),
            };
            let known_main = self.shared().main;
            // In this order, `stage` has whatever another clone has just promoted.
            let found_main = obtain(&main, known_main.as_ref())?;
            self.follow_stage(&remote, obtain(&stage, Some(&self.queue.tip().commit))?)?;
            if found_main != known_main {
                self.withdraw_what_main_lost(&remote, found_main.as_ref())?;
            }
            if let Some(found) = found_main.as_ref().filter(|_| found_main != known_main)
                && !self.take_back(found)?
            {
                continue;
            }
            self.change_shared(|shared| shared.main = found_main)?;
            return Ok(listed.keys().filter_map(|name| Claim::parse(name)).collect());
        }
        Err(Error::new(format!("the merged pull request could not be taken back into {stage} on {}", remote.name()))
            .hint("`esclusa status` says what holds the line"))
    }

    fn change_shared(&mut self, change: impl FnOnce(&mut Shared) + Clone) -> Result<()> {
        let mut changed = self.shared();
        change.clone()(&mut changed);
        if self.queue.head.shared == Some(changed) {
            return Ok(());
        }
        self.update(|queue| change(queue.head.shared.get_or_insert_default()))
    }

    fn follow_stage(&mut self, remote: &Remote, found: Option<Oid>) -> Result<()> {
        let (repo, shared) = (self.site.repo.clone(), self.shared());
        let (tip, stage) = (self.queue.tip().commit.clone(), self.queue.head.stage_branch.clone());
        let is_new_here = !shared.joined || shared.remote != remote.name();
        if let Some(found) = found.as_ref().filter(|_| is_new_here)
            && !repo.is_ancestor(&tip, found)?
        {
            self.site.require_settings_on(&stage, found)?;
        }
        match &found {
            Some(found) if repo.is_ancestor(&tip, found)? => self.adopt(found, true)?,
            Some(found) if shared.accepted.as_ref() == Some(found) => self.adopt(found, false)?,
            _ if is_new_here && found.as_ref().map_or(Ok(true), |found| repo.is_ancestor(found, &tip))? => {
                remote.swap(&branch_ref(&stage), found.as_ref(), &tip, &Cancel::default())?;
            }
            _ => {
                let rewritten = found.clone().map_or(Rewritten::Deleted, Rewritten::To);
                self.change_shared(|shared| shared.rewritten = Some(rewritten))?;
                return Err(lacks_landings(remote.name(), &stage, found.as_ref(), &tip));
            }
        }
        self.change_shared(|shared| {
            (shared.remote, shared.joined) = (remote.name().to_owned(), true);
            (shared.rewritten, shared.accepted) = (None, None);
        })
    }

    /// Moves `stage` to the remote's. `continues` is false if a person chose a history that lacks this clone's.
    fn adopt(&mut self, found: &Oid, continues: bool) -> Result<()> {
        let (site, before) = (self.site.clone(), self.queue.head.stage.clone());
        let squashes = site.definition(&before.tip.tree).is_ok_and(|gate| gate.config.merge == MergeStyle::Squash);
        let newest = self.queue.open().map(|proposal| proposal.arrival).max().unwrap_or_default();
        // A proposal can bring commits that another clone squashed before this one had ever seen them.
        let looks_back = squashes && newest > self.sharing.compared;
        if *found == before.tip.commit && !looks_back {
            return Ok(());
        }
        let mut to = before.clone();
        if *found != before.tip.commit {
            let plain = site.repo.objects.tip(found)?;
            let tip = if continues { site.tip_after(&before.tip, plain.commit, plain.tree, None)? } else { plain };
            to = Stage { tip, gated: None };
        }
        let mut intent = Intent { to, landed: Vec::new() };
        self.recognise_landings(&mut intent, (!looks_back).then_some(&before.tip.commit))?;
        if intent.to != before || !intent.landed.is_empty() {
            self.require_stage_unused()?;
            site.repo.sync_objects(&site.repo.ahead(&intent.to.tip.ancestry, &[&before.tip.ancestry])?.objects)?;
            if self.decide_on(intent, &before)? {
                failpoint!("remote-adoption-decided");
                self.move_stage(false)?;
            }
            if self.queue.tip().commit != *found {
                let why = self.blocked.clone();
                return Err(Error::new(why.unwrap_or_else(|| "the stage branch was moved without esclusa".into())));
            }
            self.withdraw_what_stage_has()?;
        }
        self.sharing.compared = newest;
        Ok(())
    }

    /// Records an intent that no proposal's turn led to, unless `stage` has left `from`.
    pub(super) fn decide_on(&mut self, intent: Intent, from: &Stage) -> Result<bool> {
        self.update(|queue: &mut Queue| {
            let stands = queue.head.stage == *from && !matches!(queue.head.halt, Some(Halt::Moved { .. }));
            queue.head.landing = stands.then_some(intent);
            stands
        })
    }

    /// Finds the landings since `known` that brought in commits of open proposals, by their trailers.
    fn recognise_landings(&self, intent: &mut Intent, known: Option<&Oid>) -> Result<()> {
        let (site, repo, found) = (&self.site, &self.site.repo, intent.to.tip.commit.clone());
        let format = format!("--format=%H %(trailers:key={COMMIT_TRAILER},valueonly,separator=%x20)");
        let options = ["--topo-order", "--no-commit-header", LONGEST_SEARCH, &format];
        let mut on_stage = found.clone();
        let first_parents = repo.rev_list(&["--first-parent", LONGEST_SEARCH], &found, known.as_slice()).oids()?;
        for line in repo.rev_list(&options, &found, known.as_slice()).text()?.lines() {
            let commits: Vec<_> = line.split(' ').filter_map(Oid::parse).collect();
            let Some(landing) = commits.first() else { continue };
            if first_parents.contains(landing) {
                on_stage = landing.clone();
            }
            // A group's commit names all of its members, and each has a commit of its own under it.
            let [_, proposed] = &commits[..] else { continue };
            let mut holders = self.queue.open().filter(|proposal| proposal.commits.contains(proposed)).peekable();
            if holders.peek().is_none() {
                continue;
            }
            let tip = &intent.to.tip;
            if !repo.is_ancestor(proposed, &tip.ancestry)? {
                intent.to.tip = site.tip_after(tip, found.clone(), tip.tree.clone(), Some(proposed))?;
            }
            for same in holders.filter(|proposal| proposal.commit == *proposed && proposal.restores.is_empty()) {
                let landing =
                    Landing { own: repo.objects.tip(landing)?, stage: on_stage.clone(), together: Vec::new() };
                intent.landed.push((same.id, landing, Vec::new()));
            }
        }
        Ok(())
    }

    /// A commit that was purged from the remote's `main` must not be published again through `stage`.
    fn withdraw_what_main_lost(&mut self, remote: &Remote, main: Option<&Oid>) -> Result<()> {
        let branch = Some(format!("{}/{}", remote.name(), self.queue.head.main_branch));
        let from_there = self.queue.open().filter(|p| p.origin == Origin::Main && p.branch == branch);
        for (id, commit) in from_there.map(|p| (p.id, p.commit.clone())).collect::<Vec<_>>() {
            if !main.map_or(Ok(false), |main| self.site.repo.is_ancestor(&commit, main))? {
                self.update(|queue| queue.end(id, Standing::Withdrawn, jiff::Timestamp::now()))?;
            }
        }
        Ok(())
    }

    /// A proposal of `main` is never empty, so it would land a second time.
    pub(super) fn withdraw_what_stage_has(&mut self) -> Result<()> {
        let own: Vec<_> = self.queue.open().filter(|p| p.is_persons_own()).map(|p| (p.id, p.commit.clone())).collect();
        for (id, commit) in own {
            if self.site.repo.is_ancestor(&commit, &self.queue.tip().commit)? {
                self.update(|queue| queue.end(id, Standing::Withdrawn, jiff::Timestamp::now()))?;
            }
        }
        Ok(())
    }
}

fn lacks_landings(remote: &str, stage: &str, found: Option<&Oid>, tip: &Oid) -> Error {
    let restore = format!("`git push {} {}` puts them back", text::quoted(remote), text::quoted(stage));
    let Some(found) = found else {
        return Error::new(format!("{stage} was deleted on {remote}, with its landings"))
            .hint(format!("a person decides: {restore}"));
    };
    Error::new(format!("{stage} on {remote} is at {}, and lacks landings up to {}", found.short(), tip.short())).hint(
        format!(
            "a person decides: {restore} if it was only moved back, and `esclusa resume --accept` follows the remote \
             and keeps them on a branch"
        ),
    )
}
