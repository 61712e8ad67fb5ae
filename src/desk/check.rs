//! Gating a worktree's work without proposing it.

use std::collections::HashSet;
use std::sync::Mutex;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Desk, Observer, Snapshot};
use crate::config::{Config, Step, When};
use crate::error::{Error, Exit, Result};
use crate::gate::Secrets;
use crate::git::{Git, Status};
use crate::queue::{Failure, Oid, Outcome, Purpose, Queue, Scope, StepRun, Trial};
use crate::store::{Pending, Progress, RequestFile, RunProgress};
use crate::text;

const MOST_REQUESTS: usize = 8;

#[derive(Clone, Default)]
pub struct Check {
    pub quick: bool,
    pub only: Vec<String>,
    pub skip: Vec<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Checked {
    pub green: bool,
    /// Some steps were left out.
    pub partial: bool,
    /// It ran in the worktree itself, not merged with `stage`, and recorded no pass.
    pub in_place: bool,
    pub reason: Option<Failure>,
    pub steps: Vec<StepRun>,
}

impl Checked {
    pub fn exit(&self) -> Exit {
        self.reason.as_ref().map_or(Exit::Done, |reason| reason.kind.exit())
    }
}

impl Check {
    fn scope(&self, configs: &[&Config]) -> Result<Scope> {
        let steps = || configs.iter().flat_map(|config| &config.steps);
        if let Some(unknown) = self.only.iter().chain(&self.skip).find(|name| steps().all(|step| step.name != **name)) {
            let names: Vec<_> = configs[0].steps.iter().map(|step| &step.name).collect();
            return Err(Error::new(format!("the gate has no step {}", text::quoted(unknown)))
                .hint(format!("its steps are {}", text::list(&names)))
                .exit(Exit::Usage));
        }
        if !self.quick && self.only.is_empty() && self.skip.is_empty() {
            return Ok(Scope::Land { new_gate: false });
        }
        let scope = Scope::Partial { quick: self.quick, only: self.only.clone(), skip: self.skip.clone() };
        if steps().any(|step| crate::gate::is_selected(step, &scope)) {
            Ok(scope)
        } else {
            Err(Error::new("that leaves no step to run")
                .hint("run `esclusa check` with fewer options")
                .exit(Exit::Usage))
        }
    }
}

impl Desk {
    /// Fails with `Exit::Waiting` if the observer stops waiting.
    pub fn check(&self, check: &Check, observer: &Observer<'_>) -> Result<Checked> {
        let (queue, repo) = (self.tend()?, &self.site.repo);
        let dir = repo.require_worktree()?;
        self.require_no_operation()?;
        let head = repo
            .resolve("HEAD")?
            .ok_or_else(|| Error::new("this branch has no commits yet").hint("run `esclusa start NAME`"))?;
        let gate = self.site.definition(&queue.tip().tree)?;
        let in_place = self.site.is_sandboxed();
        let outcome = if in_place {
            let own = [
                ("ESCLUSA_BASE", queue.tip().commit.as_str()),
                ("ESCLUSA_CANDIDATE", head.as_str()),
                ("ESCLUSA_SLOT", "worktree"),
            ];
            let host = |steps| (observer.show)(&Snapshot::of_one_run(&queue, steps));
            self.site.check_in_place(&gate.config, &check.scope(&[&gate.config])?, dir, &own, &host, &observer.cancel)
        } else {
            require_clean_submodules(dir)?;
            self.check_merged(&queue, &self.site.snapshot(queue.tip(), &head)?, check, observer)?
        };
        let needs_the_ci = in_place && gate.config.steps.iter().any(|step| step.run.is_none());
        if needs_the_ci && outcome.is_green() && outcome.steps.is_empty() {
            return Err(
                Error::new("these steps run on the CI, which a sandbox cannot reach").hint("run `esclusa propose`")
            );
        }
        let is_left_out =
            |step: &Step| step.when == When::Always && outcome.steps.iter().all(|run| run.name != step.name);
        let is_narrowed = check.quick || !check.only.is_empty() || !check.skip.is_empty();
        let partial = needs_the_ci || (is_narrowed && gate.config.steps.iter().any(is_left_out));
        Ok(Checked { green: outcome.is_green(), partial, in_place, reason: outcome.failure, steps: outcome.steps })
    }

    /// Changes whenever the work that `check` would judge does.
    pub fn state_of_work(&self) -> Result<String> {
        let repo = &self.site.repo;
        let dir = repo.require_worktree()?;
        let Some(head) = repo.resolve("HEAD")? else { return Ok(String::new()) };
        if self.site.is_sandboxed() {
            // Without untracked files, since the gate itself makes some there.
            let diff = Git::at(dir).args(["diff-index", "--patch", "--binary"]).arg(&head).arg("--").run()?;
            return Ok(format!("{head} {}", blake3::hash(&diff)));
        }
        Ok(self.site.snapshot(self.site.store.read()?.tip(), &head)?.to_string())
    }

    fn check_merged(&self, queue: &Queue, commit: &Oid, check: &Check, observer: &Observer<'_>) -> Result<Outcome> {
        self.fork_of(queue, commit)?;
        let base = queue.tip().clone();
        let candidate = match self.site.candidate(&base, commit, &self.restored_here(queue, commit)?) {
            Ok(candidate) => candidate,
            Err(failure) => return Ok(failure.into()),
        };
        let gates = [self.site.definition(&base.tree), self.site.definition(&candidate.tree)];
        let configs: Vec<_> = gates.iter().flatten().map(|gate| &gate.config).collect();
        let secrets = Secrets::of_this_process(configs.iter().flat_map(|config| &config.gate.pass_env));
        let scope = check.scope(&configs)?;
        let mut steps = configs.iter().flat_map(|config| &config.steps);
        if let Some(step) = steps.find(|step| !step.ci.is_empty() && crate::gate::is_selected(step, &scope)) {
            self.require_nothing_untracked(commit, &step.name)?;
        }
        let trial = Trial { base, candidate, proposed: commit.clone(), scope, secrets: secrets.digest() };
        self.have_gated(&trial, &secrets, observer)
    }

    /// What is pushed cannot be taken back, and nobody has chosen to publish an untracked file.
    fn require_nothing_untracked(&self, snapshot: &Oid, step: &str) -> Result<()> {
        let repo = &self.site.repo;
        let tracked: HashSet<_> = repo.git_here().args(["ls-files", "-z"]).paths()?.into_iter().collect();
        let files = repo.git().args(["ls-tree", "-r", "--name-only", "-z"]).arg(snapshot).paths()?;
        let untracked: Vec<_> =
            files.iter().filter(|path| !tracked.contains(*path)).map(|path| path.display().to_string()).collect();
        if untracked.is_empty() {
            return Ok(());
        }
        let step = text::quoted(step);
        Err(Error::new(format!("the step {step} would push untracked files to the remote: {}", text::list(&untracked)))
            .hint(format!("`git add` them, ignore them, or run `esclusa check --skip {step}`")))
    }

    /// Has the conductor run `trial` in its turn. The observer sees only that run.
    pub(super) fn have_gated(&self, trial: &Trial, secrets: &Secrets, observer: &Observer<'_>) -> Result<Outcome> {
        if let Some(outcome) = self.site.recall(trial, secrets) {
            return Ok(outcome);
        }
        let store = &self.site.store;
        let submit = || -> Result<RequestFile> {
            let held = store.lock()?;
            let request = store.submit(&held, trial)?;
            self.summon(&held, secrets)?;
            Ok(request)
        };
        let (request, mut submitted) = (Mutex::new(submit()?), 1);
        let current = || request.lock().expect("no holder panics");
        let show = |snapshot: &Snapshot| {
            let runs = snapshot.progress.runs.iter().filter(|run| run.tokens.contains(&current().token));
            let runs =
                runs.map(|run| RunProgress { purpose: Purpose::Check, ids: Vec::new(), ..run.clone() }).collect();
            (observer.show)(&Snapshot {
                queue: snapshot.queue.clone(),
                progress: Progress { runs, ..Progress::default() },
                idle: snapshot.idle,
            });
        };
        let own = Observer { timeout: observer.timeout, cancel: observer.cancel.clone(), show: &show };
        let (outcome, _) = self.follow(&own, |snapshot| {
            let pending = current().poll();
            match pending {
                Pending::Answered(outcome) => return Ok(Some(outcome)),
                Pending::Waiting if !snapshot.idle => {}
                _ if submitted == MOST_REQUESTS => return Err(self.conductors_failure()),
                _ => (*current(), submitted) = (submit()?, submitted + 1),
            }
            Ok(None)
        })?;
        outcome.ok_or_else(|| {
            Error::new("the gate has not finished")
                .hint("run it again; steps that passed are not repeated")
                .exit(Exit::Waiting)
        })
    }
}

/// A snapshot has only a submodule's commit, so the gate would not see such edits.
fn require_clean_submodules(dir: &std::path::Path) -> Result<()> {
    let edited = if dir.join(".gitmodules").exists() { Status::of(dir)?.edited_submodules } else { Vec::new() };
    if edited.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!("a submodule has uncommitted changes: {}", text::list(&edited)))
        .hint("commit them in the submodule, then run `esclusa check` again"))
}

impl Snapshot {
    /// For a run that this process does itself.
    pub(super) fn of_one_run(queue: &Queue, steps: Vec<StepRun>) -> Self {
        let run = RunProgress {
            purpose: Purpose::Check,
            ids: Vec::new(),
            tokens: Vec::new(),
            slot: 0,
            steps,
            at: jiff::Timestamp::now(),
        };
        Self { queue: queue.clone(), progress: Progress { runs: vec![run], ..Progress::default() }, idle: false }
    }
}
