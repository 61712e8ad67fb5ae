//! Steps that run on the team's CI: the candidate goes to a scratch branch, and the forge gives the verdict.

use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::agenda::Phase;
use super::command::Stop;
use super::{Run, Site};
use crate::config::{FILE, Step, WORKFLOWS};
use crate::error::{Error, Result};
use crate::forge::{CheckState, Checks, Forge, Patience, Remote, Scratch, Waited};
use crate::git::{NewCommit, branch_ref};
use crate::process::Cancel;
use crate::queue::{Failure, FailureKind, Oid, Proposal, Queue, Scope, StepStatus};
use crate::text;

const BRANCHES: &str = "esclusa/ci/";
/// Milliseconds before each further try of a push that failed, as far as they are shorter than the step's timeout.
const PUSH_PAUSES: [u64; 6] = [250, 1000, 4000, 10_000, 15_000, 30_000];

impl Site {
    pub fn remote(&self, name: &str) -> Result<Remote> {
        Remote::open(&self.repo, name, self.primary())
    }

    /// The remote that the accepted settings name. Settings that cannot be read do not end the sharing.
    pub fn remote_name(&self, queue: &Queue) -> Option<String> {
        match self.definition(&queue.tip().tree) {
            Ok(definition) => definition.config.remote.clone(),
            Err(_) => queue.head.shared.as_ref().map(|shared| shared.remote.clone()),
        }
    }

    /// A branch of the remote that only has the name of `stage`, such as one for deploying, must be left alone.
    pub fn require_settings_on(&self, stage: &str, found: &Oid) -> Result<()> {
        self.definition(&self.repo.objects.commit(found)?.tree).map(drop).map_err(|_| {
            Error::new(format!("the remote's {stage} has no readable {FILE}, so it is not a queue's branch"))
                .hint("rename or repair that branch on the remote, then run `esclusa resume`")
        })
    }

    pub fn uses_the_ci(&self, tree: &Oid) -> bool {
        self.definition(tree).is_ok_and(|gate| gate.config.steps.iter().any(|step| !step.ci.is_empty()))
    }

    /// A workflow can ask for any of the CI's secrets.
    pub fn workflows_differ(&self, from: &Oid, to: &Oid) -> Result<bool> {
        let workflows =
            |tree| WORKFLOWS.iter().map(|path| self.repo.objects.entry(tree, path)).collect::<Result<Vec<_>>>();
        Ok(workflows(from)? != workflows(to)?)
    }
}

/// The CI steps of one gate on one candidate.
pub(super) struct Ci<'a> {
    run: &'a Run<'a>,
    phase: &'a Phase,
    /// One push serves the first try of every step.
    first_push: Mutex<Option<Arc<Scratch>>>,
}

impl<'a> Ci<'a> {
    pub fn new(run: &'a Run<'a>, phase: &'a Phase) -> Self {
        Self { run, phase, first_push: Mutex::default() }
    }

    /// Runs a step with its retries.
    pub fn step(&self, step: &Step, log: &Path, cancel: &Cancel) -> Result<StepStatus, Stop> {
        let note = |line: &str| {
            let file = std::fs::File::options().create(true).append(true).open(log);
            let _ = file.and_then(|mut file| writeln!(file, "{line}"));
        };
        match self.tries(step, &note, cancel) {
            _ if cancel.is_cancelled() => Err(Stop::Cancelled),
            Err(Stop::Failed(failure)) => {
                note(&failure.detail);
                Err(Failure { step: Some(step.name.clone()), ..*failure }.into())
            }
            other => other,
        }
    }

    fn tries(&self, step: &Step, note: &dyn Fn(&str), cancel: &Cancel) -> Result<StepStatus, Stop> {
        let config = &self.phase.definition.config;
        let name = config.remote.as_deref().unwrap_or_default();
        let parent = self.parent_if_allowed(name)?;
        let remote = self.run.site.remote(name)?;
        let forge = Forge::behind(&remote, config.forge.as_ref())?;
        let mut retries = 0;
        loop {
            let push = || self.push(&remote, &parent, step, note, cancel).map(Arc::new);
            let scratch = match retries {
                0 => match &mut *self.first_push.lock().expect("no holder panics") {
                    Some(scratch) => scratch.clone(),
                    none => none.insert(push()?).clone(),
                },
                _ => push()?,
            };
            note(&format!("waiting for {} on {} ({})", text::list(&step.ci), scratch.commit, scratch.name));
            let mut patience = Patience::new(step.timeout.0, |time| cancel.sleep(time));
            let waited =
                forge.wait_for_checks(scratch.commit.as_str(), &step.ci, &mut patience, |news| match news {
                    Ok(checks) => checks.all().iter().for_each(|check| note(&check.to_string())),
                    Err(outage) => note(&outage.message),
                })?;
            let failure = match waited {
                Waited::Green(_) => return Ok(if retries == 0 { StepStatus::Passed } else { StepStatus::Flaky }),
                Waited::Cancelled => return Err(Stop::Cancelled),
                Waited::Red(checks) => red("failed on the CI", &checks),
                Waited::CouldNotRun(checks) | Waited::TimedOut(checks) => without_verdict(&checks),
            };
            if retries == step.retries {
                return Err(failure.into());
            }
            retries += 1;
        }
    }

    /// What the pushed commit stands on: the accepted `stage`, so that only the candidate's files leave this machine.
    fn parent_if_allowed(&self, remote: &str) -> Result<Oid> {
        let (site, trial) = (self.run.site, self.run.trial);
        if !site.store.has_queue() {
            // `init` is trying settings that a person wrote.
            return Ok(trial.base.commit.clone());
        }
        let queue = site.store.read()?;
        let is_approved = matches!(trial.scope, Scope::Promote { .. })
            || queue.proposals.iter().any(|p| p.commit == trial.proposed && p.approval.is_some());
        match if is_approved { None } else { self.why_it_needs_approval(&queue, remote)? } {
            Some(why) => Err(Error::new(why).hint("it does not go to the CI until a person has approved it")),
            None => Ok(queue.tip().commit.clone()),
        }
    }

    fn why_it_needs_approval(&self, queue: &Queue, remote: &str) -> Result<Option<String>> {
        let (site, trial) = (self.run.site, self.run.trial);
        if site.remote_name(queue).as_deref() != Some(remote) {
            return Ok(Some(format!("the accepted {FILE} does not name the remote {}", text::quoted(remote))));
        }
        if site.workflows_differ(&trial.base.tree, &self.phase.tree)? {
            return Ok(Some("it changes the CI's workflows".to_owned()));
        }
        // A guess stands on other proposals, and those from before the first `ci` step were taken on trust.
        if site.workflows_differ(&queue.tip().tree, &trial.base.tree)? {
            let tree = |commit| site.repo.objects.commit(commit).map(|commit| commit.tree);
            for under in queue.proposals.iter().filter(|p| p.approval.is_none()) {
                if site.repo.is_ancestor(&under.commit, &trial.base.ancestry)?
                    && !site.repo.is_ancestor(&under.commit, &queue.tip().ancestry)?
                    && site.workflows_differ(&tree(&under.base)?, &tree(&under.commit)?)?
                {
                    return Ok(Some(format!("it stands on proposal {}, which changes the CI's workflows", under.id)));
                }
            }
        }
        let is_strange = |p: &&Proposal| p.is_from_elsewhere() && p.approval.is_none();
        for strange in queue.proposals.iter().filter(is_strange) {
            let shared = site.repo.merge_base(&strange.commit, &trial.proposed)?;
            if let Some(shared) = shared.filter(|shared| strange.commits.contains(shared))
                && !site.repo.is_ancestor(&shared, &trial.base.ancestry)?
            {
                return Ok(Some(format!("it contains proposal {}, which came from elsewhere", strange.id)));
            }
        }
        Ok(None)
    }

    /// Each push is a new commit, since a forge keeps every earlier run's result on a commit.
    fn push(
        &self,
        remote: &Remote,
        parent: &Oid,
        step: &Step,
        note: &dyn Fn(&str),
        cancel: &Cancel,
    ) -> Result<Scratch> {
        let site = self.run.site;
        let mut pauses = PUSH_PAUSES.map(Duration::from_millis).into_iter().filter(|pause| *pause < step.timeout.0);
        loop {
            let branch = format!("{BRANCHES}{:016x}", fastrand::u64(..));
            let message =
                format!("Gate {}\n\nA candidate on {branch}. It never lands.\n", self.run.trial.proposed.short());
            let commit = site.repo.commit(&NewCommit::scratch(&self.phase.tree, &[parent], &message))?;
            match Scratch::push(&site.store, remote, branch_ref(&branch), commit, cancel) {
                Err(error) if let Some(pause) = pauses.next() => {
                    note(&error.message);
                    if !cancel.sleep(pause) {
                        return Err(error);
                    }
                }
                pushed => return pushed,
            }
        }
    }
}

fn red(detail: &str, checks: &Checks) -> Failure {
    Failure { excerpt: checks.explain(), ..Failure::new(FailureKind::Red, detail) }
}

/// A check that runs out of time is red, as a local step is. One that never ran says nothing about the candidate.
fn without_verdict(checks: &Checks) -> Failure {
    if checks.all().iter().any(|check| matches!(check.state, CheckState::Pending | CheckState::TimedOut)) {
        return red("timed out on the CI", checks);
    }
    Error::new(format!("got no verdict from the CI: {}", checks.explain()))
        .hint(format!("see that these checks run on every push to {BRANCHES}**, then run `esclusa resume`"))
        .into()
}
