//! Moving `main` to a commit of `stage` that passed.

use serde::Serialize;

use super::remote::{PullRequestView, SharedMain};
use super::{CommitLine, Desk, Observer, Person, explain};
use crate::error::{Error, Exit, Result};
use crate::failpoint::failpoint;
use crate::queue::{Failure, Halt, Oid, Promotion, Queue, Scope, Stage, State, StepRun, Trial};
use crate::store::Key;

/// What `promote` shows, and then moves `main` to.
#[derive(Clone)]
pub struct Promotable {
    pub main: String,
    pub from: Oid,
    pub stage: Stage,
    /// The first-parent commits that `main` lacks, newest first.
    pub commits: Vec<CommitLine>,
    pub shared: Option<SharedMain>,
    /// The tree whose gate was changed outside this clone. That gate must pass too.
    pub old_gate: Option<Oid>,
}

#[derive(Serialize)]
pub struct Promoted {
    pub promoted: bool,
    pub branch: String,
    pub from: Oid,
    pub to: Oid,
    pub commits: Vec<CommitLine>,
    pub reason: Option<Failure>,
    pub steps: Vec<StepRun>,
    /// With `--pr`, which leaves the moving of `main` to the forge.
    pub pull_request: Option<PullRequestView>,
}

impl Promoted {
    pub(super) fn nothing(shown: &Promotable) -> Self {
        Self {
            promoted: false,
            branch: shown.main.clone(),
            from: shown.from.clone(),
            to: shown.stage.tip.commit.clone(),
            commits: shown.commits.clone(),
            reason: None,
            steps: Vec::new(),
            pull_request: None,
        }
    }
}

impl Desk {
    pub fn promotable(&self) -> Result<Promotable> {
        let (queue, repo) = (self.refresh()?, &self.site.repo);
        if let Some(halt @ Halt::Moved { .. }) = &queue.head.halt {
            return Err(explain::halt(&queue, halt).exit(Exit::NeedsPerson));
        }
        let main = queue.head.main_branch.clone();
        let missing = || {
            Error::new(format!("there is no branch {main}"))
                .hint("set `main` in esclusa.toml, or make the branch again")
        };
        let from = repo.branch(&main)?.ok_or_else(missing)?;
        if !repo.is_ancestor(&from, &queue.tip().commit)? {
            return Err(self.main_is_ahead(&queue, &from)?);
        }
        let commits = repo.subjects(&["--first-parent"], &queue.tip().commit, &[&from])?;
        let commits = commits.into_iter().map(|(commit, subject)| CommitLine::new(commit, &subject)).collect();
        let stage = queue.head.stage.clone();
        self.against_the_remote(&queue, Promotable { main, from, stage, commits, shared: None, old_gate: None })
    }

    pub(super) fn main_is_ahead(&self, queue: &Queue, main: &Oid) -> Result<Error> {
        let error =
            Error::new(format!("{} has commits that {} lacks", queue.head.main_branch, queue.head.stage_branch));
        let own = self.site.store.latest(queue, Key::Commit(main))?;
        Ok(error.hint(match own.map(|proposal| (proposal.id, proposal.state())) {
            Some((id, State::Proposed)) => format!("they are proposal {id}; run `esclusa approve {id}`, then promote again"),
            Some((id, State::Queued | State::Held)) => format!("they are proposal {id}; run `esclusa wait {id}`, then promote again"),
            Some((id, State::Withdrawn)) => format!("they are proposal {id}, which was withdrawn; run `esclusa propose {}`, and approve it", crate::text::quoted(&queue.head.main_branch)),
            Some((id, state)) => format!(
                "they are proposal {id}, which is {} (`esclusa show {id}`). Run `esclusa start fix-main`, and in that worktree \
                 `esclusa update --main`; resolve what it reports, commit and `esclusa propose`",
                state.name()
            ),
            None => format!("run `esclusa propose {}` to see why they are no proposal", crate::text::quoted(&queue.head.main_branch)),
        }))
    }

    /// Gates exactly the commit that was shown, and moves `main` there if it is green: on the remote first.
    pub fn promote(&self, _: &Person, shown: &Promotable, observer: &Observer<'_>) -> Result<Promoted> {
        if shown.commits.is_empty() {
            return Ok(Promoted::nothing(shown));
        }
        self.checkout_of(&shown.main)?;
        let mut promoted = self.gate_promotion(shown, observer)?;
        promoted.promoted = promoted.reason.is_none();
        if promoted.promoted {
            let mut promotion = Promotion { from: shown.from.clone(), to: promoted.to.clone() };
            let Some(shared) = &shown.shared else { return self.move_main(&shown.main, &promotion).map(|()| promoted) };
            self.push_main(&shown.main, shared, &promotion.to)?;
            promotion.from = shared.local.clone();
            if promotion.from != promotion.to {
                self.move_main(&shown.main, &promotion).map_err(|error| Error {
                    message: format!("{} is promoted on {}, but not here: {error}", shown.main, shared.remote),
                    ..error
                })?;
            }
        }
        Ok(promoted)
    }

    /// Runs the tip's own gate, and then the one that was changed elsewhere, if any.
    pub(super) fn gate_promotion(&self, shown: &Promotable, observer: &Observer<'_>) -> Result<Promoted> {
        let (tip, mut promoted) = (&shown.stage.tip, Promoted::nothing(shown));
        for old_tree in [None].into_iter().chain(shown.old_gate.as_ref().map(Some)) {
            let candidate = old_tree.map_or_else(|| Ok(tip.clone()), |old| self.site.under_gate_of(old, tip))?;
            let gate = self.site.definition(&candidate.tree)?;
            let secrets = crate::gate::Secrets::of_this_process(&gate.config.gate.pass_env);
            let trial = Trial {
                base: self.site.repo.objects.tip(&shown.from)?,
                candidate,
                proposed: tip.commit.clone(),
                scope: Scope::Promote { landed: shown.stage.gated.clone() },
                secrets: secrets.digest(),
            };
            let (outcome, old_gate) = (self.have_gated(&trial, &secrets, observer)?, old_tree.is_some());
            promoted.steps.extend(outcome.steps.into_iter().map(|run| StepRun { old_gate, ..run }));
            if let Some(failure) = outcome.failure {
                promoted.reason = Some(Failure { old_gate, ..failure });
                break;
            }
        }
        Ok(promoted)
    }

    fn move_main(&self, main: &str, promotion: &Promotion) -> Result<()> {
        let alone = self.site.store.exclusively("promote")?;
        self.record_promotion(|queue| queue.head.promotion = Some(promotion.clone()))?;
        failpoint!("promotion-decided");
        let moved = self.fast_forward(main, promotion, &alone);
        failpoint!("main-moved");
        self.close_promotion(promotion, moved.is_ok())?;
        moved
    }

    /// Finishes a promotion that a crash cut short, or drops it if `main` has gone elsewhere.
    pub(super) fn resume_promotion(&self) -> Result<()> {
        let alone = self.site.store.exclusively("promote")?;
        let queue = self.site.store.read()?;
        let (Some(promotion), main) = (&queue.head.promotion, &queue.head.main_branch) else { return Ok(()) };
        let moved = self.repair_checkout(main, promotion).and_then(|()| self.fast_forward(main, promotion, &alone));
        self.close_promotion(promotion, moved.is_ok())
    }

    fn close_promotion(&self, promotion: &Promotion, moved: bool) -> Result<()> {
        self.record_promotion(|queue| {
            queue.head.promotion = None;
            if moved && queue.head.main_seen == promotion.from {
                queue.head.main_seen = promotion.to.clone();
            }
        })
    }

    /// Nothing here concerns the conductor, so none is started.
    fn record_promotion(&self, change: impl FnOnce(&mut Queue)) -> Result<()> {
        let held = self.site.store.lock()?;
        let mut queue = self.site.store.read()?;
        change(&mut queue);
        self.site.store.write(&held, &queue).map(drop)
    }
}
