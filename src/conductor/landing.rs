//! Landing: the one place where `stage` moves forward.
//!
//! The order is what makes it safe: sync the new objects, record the intent, push if there is a remote, swap the
//! branch, record the landing. After a crash the intent is carried out again, and the swap cannot succeed twice.

use jiff::Timestamp;

use super::{Conductor, message, notice_moved_stage};
use crate::config::MergeStyle;
use crate::error::{Error, Result};
use crate::failpoint::failpoint;
use crate::git::{Identity, NewCommit, STAGE_PIN, branch_ref};
use crate::queue::{Flag, Gated, Halt, Id, Intent, Landing, Oid, Passed, Proposal, Stage, Tip};

impl Conductor {
    pub(super) fn land(&mut self, turns: &[Passed]) -> Result<()> {
        if self.withdraw_doubtful_approvals(turns)?
            || self.hold_unusable_remote(turns)?
            || !self.is_clear_to_land(turns)?
        {
            return Ok(());
        }
        let from = self.queue.tip().clone();
        let members = turns.iter().flat_map(|turn| &turn.members).filter_map(|(id, _)| self.queue.get(*id));
        let members: Vec<_> = members.cloned().collect();
        let intent = match self.prepare(turns, &members) {
            Ok(intent) => intent,
            Err(_) if self.lost_candidates(turns)? => return Ok(()),
            Err(error) => return self.block(&error),
        };
        failpoint!("landing-prepared");
        let decided = self.update(|queue| {
            let stands = |planned: &Proposal| {
                queue.get(planned.id).is_some_and(|now| {
                    now.is_open() && now.arrival == planned.arrival && now.approval == planned.approval
                })
            };
            let may_land =
                *queue.tip() == from && !queue.head.paused && queue.head.halt.is_none() && members.iter().all(stands);
            queue.head.landing = may_land.then_some(intent);
            may_land
        })?;
        failpoint!("landing-decided");
        if decided { self.carry_out(false) } else { Ok(()) }
    }

    pub(super) fn resume_landing(&mut self) -> Result<()> {
        if self.queue.head.landing.is_some() { self.carry_out(true) } else { Ok(()) }
    }

    /// A review approves only while the settings say so, and never a change to the gate, however that came about.
    fn withdraw_doubtful_approvals(&mut self, turns: &[Passed]) -> Result<bool> {
        let by_review =
            |id: &Id| self.queue.get(*id).and_then(|p| p.approval.as_ref()).is_some_and(|approval| approval.by_review);
        let mut doubtful = Vec::new();
        for turn in turns {
            for (id, candidate) in turn.members.iter().filter(|(id, _)| by_review(id)) {
                let changes_gate = !self
                    .site
                    .definition(&turn.base.tree)?
                    .changed_in(&self.site.repo.objects, &candidate.tree)?
                    .is_empty();
                doubtful.extend(
                    (changes_gate || !self.site.reviews_decide(self.queue.tip())).then_some((*id, changes_gate)),
                );
            }
        }
        if doubtful.is_empty() {
            return Ok(false);
        }
        self.update(|queue| {
            for (id, changes_gate) in doubtful {
                let Some(proposal) = queue.get_mut(id) else { continue };
                proposal.approval.take_if(|approval| approval.by_review);
                if changes_gate {
                    proposal.raise(Flag::ChangesGate);
                }
            }
            true
        })
    }

    /// Forgets the merges if `git gc` took a tree of theirs.
    fn lost_candidates(&mut self, turns: &[Passed]) -> Result<bool> {
        for (_, candidate) in turns.iter().flat_map(|turn| &turn.members) {
            if self.was_collected(&candidate.ancestry)? {
                self.board.merges.clear();
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Writes the commits and makes them durable. Each has exactly the tree that passed.
    fn prepare(&self, turns: &[Passed], members: &[Proposal]) -> Result<Intent> {
        let repo = &self.site.repo;
        let sign = std::thread::scope(|scope| {
            let sign = scope.spawn(|| repo.signs_commits());
            self.require_stage_unused().and(sign.join().expect("asking git does not panic"))
        })?;
        let mut intent = Intent { to: self.queue.head.stage.clone(), landed: Vec::new() };
        let mut members = members.iter();
        for turn in turns {
            let proposals: Vec<_> = members.by_ref().take(turn.members.len()).collect();
            self.commit_turn(&mut intent, turn, &proposals, sign)?;
        }
        let landed = intent.landed.iter().filter_map(|(id, ..)| self.queue.get(*id)).map(|proposal| &proposal.commit);
        let synced: Vec<_> = landed.chain([&self.queue.tip().ancestry]).collect();
        repo.sync_objects(&repo.ahead(&intent.to.tip.ancestry, &synced)?.objects)?;
        Ok(intent)
    }

    pub(super) fn require_stage_unused(&self) -> Result<()> {
        let branch = &self.queue.head.stage_branch;
        self.site.repo.users_of(branch)?.first().map_or(Ok(()), |user| {
            Err(Error::new(format!(
                "{branch} is checked out in {}, which a landing would leave stale",
                user.path.display()
            ))
            .hint(format!("{}, then `esclusa resume`", user.way_to_leave())))
        })
    }

    fn commit_turn(&self, intent: &mut Intent, turn: &Passed, proposals: &[&Proposal], sign: bool) -> Result<()> {
        let (site, base) = (&self.site, intent.to.tip.clone());
        let style = site.definition(&base.tree).map(|definition| definition.config.merge).unwrap_or_default();
        let last = proposals[proposals.len() - 1];
        let committer = match &last.approval {
            Some(approval) if !approval.by_review => approval.by.clone(),
            _ => site.store.machine()?.identity,
        };
        let commit = |tree: &Oid, parents: &[&Oid], message: &str, author: &str| {
            let (author, committer) = (Identity(author), Identity(&committer));
            site.repo.commit(&NewCommit { tree, parents, message, author, committer, sign, time: None }).map_err(
                |error| match sign {
                    true => Error::new(format!("the landing could not be signed: {error}"))
                        .hint("make signing work, then run `esclusa resume`"),
                    false => error,
                },
            )
        };
        let together: Vec<_> = proposals.iter().map(|proposal| proposal.id).filter(|_| proposals.len() > 1).collect();
        let mut owns: Vec<Tip> = Vec::new();
        for (proposal, (_, candidate)) in proposals.iter().zip(&turn.members) {
            let (on, tree) = (owns.last().unwrap_or(&base), candidate.tree.clone());
            let squash =
                style == MergeStyle::Squash && !proposal.is_persons_own() && !site.brings_main(on, &proposal.commit)?;
            let text = message::of_proposal(&site.repo, proposal, squash, &turn.outcome, &together)?;
            let own = match squash {
                true => commit(&tree, &[&on.commit], &text, &proposal.author)?,
                false => commit(&tree, &[&on.commit, &proposal.commit], &text, &committer)?,
            };
            owns.push(site.tip_after(on, own, tree, squash.then_some(&proposal.commit))?);
        }
        let mut tip = owns[owns.len() - 1].clone();
        if !together.is_empty() {
            let group = commit(
                &tip.tree,
                &[&base.commit, &tip.commit],
                &message::of_group(proposals, &turn.outcome),
                &committer,
            )?;
            tip = site.tip_after(&tip, group, tip.tree.clone(), None)?;
        }
        for (proposal, own) in proposals.iter().zip(owns) {
            let landing = Landing { own, stage: tip.commit.clone(), together: together.clone() };
            intent.landed.push((proposal.id, landing, turn.outcome.steps.clone()));
        }
        intent.to = Stage { tip, gated: Some(Gated { base_tree: base.tree, proposed: last.commit.clone() }) };
        Ok(())
    }

    pub(super) fn carry_out(&mut self, after_a_crash: bool) -> Result<()> {
        if self.push_landing()? { self.move_stage(after_a_crash) } else { Ok(()) }
    }

    pub(super) fn move_stage(&mut self, after_a_crash: bool) -> Result<()> {
        let Some(to) = self.queue.head.landing.as_ref().map(|intent| intent.to.tip.clone()) else { return Ok(()) };
        let site = self.site.clone();
        let swapped = self.swap_stage(&to, after_a_crash)?;
        failpoint!("stage-moved");
        self.update(|queue| {
            match swapped {
                Ok(()) => queue.finish_landing(Timestamp::now()),
                Err(_) => queue.head.landing = None,
            }
            notice_moved_stage(&site, queue)
        })??;
        failpoint!("landing-recorded");
        match swapped {
            Err(error) if self.queue.head.halt.is_none() && !after_a_crash => self.block(&error),
            Err(_) => Ok(()),
            Ok(()) => self.look_for_reverted_work(),
        }
    }

    /// The inner error says that `stage` does not have the landing. The outer one says that this is unknown.
    fn swap_stage(&self, to: &Tip, after_a_crash: bool) -> Result<Result<()>> {
        let (repo, branch) = (&self.site.repo, &self.queue.head.stage_branch);
        let swap = || {
            repo.move_branch(
                branch,
                Some(&self.queue.tip().commit),
                &to.commit,
                &[(STAGE_PIN, &to.ancestry)],
                "esclusa: land",
            )
        };
        let Err(error) = swap() else { return Ok(Ok(())) };
        let cleared = repo.remove_ref_lock(STAGE_PIN, None)
            | (after_a_crash && repo.remove_ref_lock(&branch_ref(branch), Some(&to.commit)));
        if cleared && swap().is_ok() {
            return Ok(Ok(()));
        }
        match repo.branch(branch)? {
            Some(found) if repo.objects.has(&to.commit)? && repo.is_ancestor(&to.commit, &found)? => {
                repo.set_own_ref(STAGE_PIN, &to.ancestry, true)?;
                repo.sync_ref(&branch_ref(branch)).map(Ok)
            }
            _ => {
                Ok(Err(error
                    .hint("if no git command is at work, remove the lock that it names; then run `esclusa resume`")))
            }
        }
    }

    /// An open proposal that contains what was just reverted would bring it back, and a person must know. Once that
    /// work is back, it must not be brought back again.
    pub(super) fn look_for_reverted_work(&mut self) -> Result<()> {
        let just_landed = |p: &&Proposal| p.landing().is_some_and(|landing| landing.stage == self.queue.tip().commit);
        if !self.queue.proposals.iter().filter(just_landed).any(Proposal::reverts_or_restores) {
            return Ok(());
        }
        let find =
            |proposal: &Proposal| Ok((proposal.id, super::lineage::restored_by(&self.site, &self.queue, proposal)?));
        let found: Vec<_> = self.queue.open().map(find).collect::<Result<_>>()?;
        self.update(|queue| {
            for (id, restores) in found {
                queue.get_mut(id).into_iter().for_each(|proposal| proposal.restore(restores.clone()));
            }
        })
    }

    pub(super) fn block(&mut self, error: &Error) -> Result<()> {
        let why = error.in_full();
        self.blocked = Some(why.clone());
        self.update(|queue| {
            if !matches!(queue.head.halt, Some(Halt::Moved { .. })) {
                queue.head.last_block = Some(why.clone());
                queue.head.halt = Some(Halt::Blocked { why });
            }
        })
    }
}
