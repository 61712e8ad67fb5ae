//! Proving that the gate can fail: break the sources in a slot, and expect red.

use serde::Serialize;

use crate::desk::flags::{TESTS, TOOLING};
use crate::desk::{Desk, Observer, Snapshot, explain};
use crate::error::{Error, Result};
use crate::gate::{Definition, Run, Secrets, is_selected};
use crate::git::{Entry, NewCommit};
use crate::queue::{FailureKind, Oid, Outcome, Queue, Scope, Tip, Trial};
use crate::text;

const SOURCES: &str = "rs go py pyi js jsx mjs cjs ts tsx mts cts vue svelte php rb java kt scala swift m c cc cpp h \
    hpp cs fs ex exs erl hs ml zig dart lua pl r jl clj nim sh bash";
/// No language takes this, not even PHP, which would print any text outside its tag.
const BROKEN: &str = "<?php )]} broken on purpose by esclusa doctor\n)]} \"\n";

#[derive(Serialize)]
pub struct Proof {
    /// At least one step went red.
    pub proven: bool,
    /// How many source files were broken.
    pub broken: usize,
    pub steps: Vec<StepProof>,
}

#[derive(Serialize)]
pub struct StepProof {
    pub name: String,
    pub verdict: Reaction,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reaction {
    Red,
    Green,
    /// The setup, or a step that it needs, went red first.
    NotReached,
}

impl Desk {
    pub fn prove(&self, observer: &Observer<'_>) -> Result<Proof> {
        let queue = self.site.store.read()?;
        let (tip, gate) = (queue.tip(), self.site.definition(&queue.tip().tree)?);
        let local = gate.config.steps.iter().filter(|step| step.run.is_some());
        let local = local.filter(|step| is_selected(step, &Scope::Land { new_gate: false }));
        let names: Vec<_> = local.map(|step| step.name.clone()).collect();
        if names.is_empty() {
            return Err(Error::new("no step runs on this machine before a landing, so there is nothing to prove"));
        }
        let (tree, broken) = self.break_sources(&tip.tree, &gate)?;
        if let Some(failure) = self.try_forgetfully(&queue, &gate, tip, names.clone(), observer).failure {
            let (stage, cause) = (&queue.head.stage_branch, explain::cause(&failure));
            return Err(Error::new(format!(
                "the gate fails on {stage} as it is, so a red would prove nothing: {cause}"
            ))
            .hint(format!("see why with `{}`", explain::reproduce(&failure)))
            .exit(failure.kind.exit()));
        }
        let commit = self.site.repo.commit(&NewCommit::scratch(&tree, &[&tip.commit], "Break the sources"))?;
        let (candidate, mut steps, mut proven) = (Tip::plain(commit, tree), Vec::new(), false);
        for name in names {
            let verdict = match self.try_forgetfully(&queue, &gate, &candidate, vec![name.clone()], observer).failure {
                None => Reaction::Green,
                Some(failure) if failure.kind == FailureKind::Error => return Err(Error::new(failure.detail)),
                Some(failure) if failure.step.as_ref() == Some(&name) => Reaction::Red,
                Some(_) => Reaction::NotReached,
            };
            proven |= verdict != Reaction::Green;
            steps.push(StepProof { name, verdict });
        }
        Ok(Proof { proven, broken, steps })
    }

    /// `tree` with nonsense in each source file, and their number. The gate, its setup's inputs, the tests and the
    /// tools' settings stay whole: tests that read another checkout would still fail if they were broken themselves.
    fn break_sources(&self, tree: &Oid, gate: &Definition) -> Result<(Oid, usize)> {
        let repo = &self.site.repo;
        let nonsense = repo.git().durable().args(["hash-object", "-w", "--stdin"]).input(BROKEN).oid()?;
        let mut broken = Vec::new();
        repo.objects.walk(tree, &mut |path, entry| {
            let is_source =
                path.rsplit_once('.').is_some_and(|(_, end)| SOURCES.split_whitespace().any(|known| known == end));
            let is_spared = gate.owns(path)
                || TESTS.covers(path)
                || TOOLING.covers(path)
                || gate.config.setup.iter().any(|setup| setup.paths.covers(path));
            if is_source && !is_spared && !entry.is_tree() && !entry.is_link() && !entry.is_submodule() {
                broken.push((path.to_owned(), Entry { mode: entry.mode, oid: nonsense.clone() }));
            }
            true
        })?;
        if broken.is_empty() {
            let endings: Vec<_> = SOURCES.split_whitespace().collect();
            return Err(Error::new(format!("found no source file to break; it looks for {}", text::list(&endings)))
                .hint("break a file yourself, and run `esclusa check`"));
        }
        let edits: Vec<_> = broken.iter().map(|(path, entry)| (path.as_str(), Some(entry))).collect();
        Ok((repo.edit_tree(tree, &edits)?, edits.len()))
    }

    /// Runs these steps in the first slot, and leaves no pass or timing.
    fn try_forgetfully(
        &self,
        queue: &Queue,
        gate: &Definition,
        candidate: &Tip,
        only: Vec<String>,
        observer: &Observer<'_>,
    ) -> Outcome {
        let mut site = self.site.clone();
        site.remembers = false;
        let secrets = Secrets::of_this_process(&gate.config.gate.pass_env);
        let trial = Trial {
            base: queue.tip().clone(),
            candidate: candidate.clone(),
            proposed: candidate.commit.clone(),
            scope: Scope::Partial { quick: false, only, skip: Vec::new() },
            secrets: secrets.digest(),
        };
        let host = |steps| (observer.show)(&Snapshot::of_one_run(queue, steps));
        Run {
            site: &site,
            trial: &trial,
            secrets: &secrets,
            slot: 0,
            first: None,
            host: &host,
            cancel: &observer.cancel,
        }
        .run()
    }
}
