//! How a proposal relates to the landings before it.

use std::collections::HashSet;

use super::message::PROPOSAL_TRAILER;
use crate::error::Result;
use crate::gate::Site;
use crate::git::Identity;
use crate::queue::{Milestone, Oid, Origin, Proposal, Queue, Reverted, Standing};
use crate::store::Key;

/// How far back a search for a clash goes.
const LONGEST_SEARCH: &str = "--max-count=4096";
/// How many of the latest reverts a proposal is compared with.
const REVERTS_CONSIDERED: usize = 200;

/// The states of `stage` from a bounced proposal's own base to where it failed.
pub(super) fn trace(site: &Site, proposal: &Proposal) -> Result<Vec<Milestone>> {
    let Standing::Bounced { base, .. } = &proposal.standing else { return Ok(Vec::new()) };
    let (repo, queue) = (&site.repo, site.store.read()?);
    let mut commits = repo.rev_list(&["--first-parent", LONGEST_SEARCH], &base.commit, &[&proposal.commit]).oids()?;
    let own_base = match commits.last() {
        Some(oldest) => repo.objects.commit(oldest)?.parents.into_iter().next(),
        None => Some(base.commit.clone()),
    };
    commits.extend(own_base);
    let (mut lineage, mut compared) = (Vec::new(), HashSet::new());
    for (age, commit) in commits.iter().enumerate() {
        // Nothing can be run on commits from before there was a gate.
        let tree = repo.objects.commit(commit)?.tree;
        let Some(settings) = repo.objects.entry(&tree, crate::config::FILE)? else { break };
        // An earlier gate may ask for values that its proposer never had.
        if proposal.approval.is_none()
            && compared.insert(settings.oid)
            && site.asks_for_more_secrets(&tree, &queue.tip().tree)
        {
            return Ok(Vec::new());
        }
        let members = milestones_of(site, &queue, commit)?.into_iter().rev();
        lineage.extend(members.take(if age + 1 == commits.len() { 1 } else { usize::MAX }));
    }
    lineage.reverse();
    Ok(lineage)
}

/// One for each proposal that `commit` landed, so that a clash with one member of a group names that member.
fn milestones_of(site: &Site, queue: &Queue, commit: &Oid) -> Result<Vec<Milestone>> {
    let message = site.repo.objects.commit(commit)?.message;
    let mut milestones = Vec::new();
    for id in message.lines().filter_map(|line| line.strip_prefix(PROPOSAL_TRAILER)?.strip_prefix(": ")?.parse().ok()) {
        let proposal = site.store.proposal(queue, id)?;
        // The number may be another clone's.
        let landing = proposal.as_ref().and_then(Proposal::landing).filter(|landing| landing.stage == *commit);
        milestones.extend(landing.map(|landing| Milestone { tip: landing.own.clone(), landed: vec![id] }));
    }
    if milestones.is_empty() {
        milestones.push(Milestone { tip: site.repo.objects.tip(commit)?, landed: Vec::new() });
    }
    Ok(milestones)
}

/// The reverted landings that `proposal` would bring back, in the order in which to do so: the last revert first.
///
/// A branch that merely started from `stage` between a landing and its revert also has those commits. It restores
/// nothing: only work that continues the reverted branch does.
pub fn restored_by(site: &Site, queue: &Queue, proposal: &Proposal) -> Result<Vec<Reverted>> {
    let reverts = standing_reverts(site, queue)?;
    if reverts.is_empty() || proposal.is_persons_own() || matches!(proposal.origin, Origin::Revert(_)) {
        return Ok(Vec::new());
    }
    let lacks: HashSet<_> =
        site.repo.rev_list(&[], &queue.tip().ancestry, &[&proposal.commit]).oids()?.into_iter().collect();
    let by_esclusa = format!("--author={}", Identity::ESCLUSA.0);
    let from_updates = site.repo.subjects(&[&by_esclusa], &proposal.commit, &[&queue.tip().ancestry])?;
    let mut restored = Vec::new();
    for revert in &reverts {
        let Origin::Revert(id) = revert.origin else { continue };
        let Some(reverted) = site.store.proposal(queue, id)? else { continue };
        let Some(landing) = reverted.landing() else { continue };
        let has_its_work = reverted
            .commits
            .iter()
            .any(|commit| !lacks.contains(commit) && !reverted_shares(site, queue, &reverted, commit));
        let continues =
            lacks.contains(&landing.own.commit) || (proposal.branch.is_some() && proposal.branch == reverted.branch);

        let has_seen_the_revert = revert.landing().is_some_and(|undone| !lacks.contains(&undone.own.commit));
        let is_included = from_updates.iter().any(|(_, subject)| *subject == Reverted::subject_for(id));
        if is_included || (has_its_work && continues && !has_seen_the_revert) {
            restored.push(Reverted {
                id,
                landing: landing.own.commit.clone(),
                revert: revert.commit.clone(),
                is_included,
            });
        }
    }
    Ok(restored)
}

/// The landed reverts whose work has not come back since, the last first.
pub fn standing_reverts(site: &Site, queue: &Queue) -> Result<Vec<Proposal>> {
    let all: Vec<_> = site.store.find(queue, Key::LandedRevert)?.take(REVERTS_CONSIDERED).collect::<Result<_>>()?;
    let mut standing = Vec::new();
    for revert in all.iter().filter(|revert| stands(revert, &all)) {
        standing.extend(site.store.latest(queue, Key::Restored(&revert.commit))?.is_none().then(|| revert.clone()));
    }
    Ok(standing)
}

/// A revert can be reverted too.
fn stands(revert: &Proposal, all: &[Proposal]) -> bool {
    !all.iter().any(|later| later.origin == Origin::Revert(revert.id) && stands(later, all))
}

/// Whether `commit` came with a proposal that the reverted one was stacked on, and that landed by itself.
fn reverted_shares(site: &Site, queue: &Queue, reverted: &Proposal, commit: &Oid) -> bool {
    let mut below = reverted.contains.iter().filter_map(|id| site.store.proposal(queue, *id).ok().flatten());
    below.any(|other| other.landing().is_some() && other.commits.contains(commit))
}
