//! What a trial has to run: which gates, which of their steps, and which of those a stored pass covers.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::definition::{self, files_in};
use super::{Definition, Secrets, Site, scripts};
use crate::config::{Config, Setup, Step, When};
use crate::error::{Error, Result};
use crate::git::NewCommit;
use crate::queue::{Failure, FailureKind, Oid, Outcome, SETUP, Scope, StepRun, StepStatus, Tip, Trial};
use crate::store::{Pass, Timings};

/// One gate on one tree. A trial has two if the candidate changes the gate.
pub(super) struct Phase {
    pub definition: Arc<Definition>,
    pub tree: Oid,
    pub old_gate: bool,
    /// For each `[[setup]]`, a digest of all that it depends on.
    pub setups: Vec<String>,
    pub repeats_setup: bool,
    pub copies: String,
    /// In the order in which they should start.
    pub steps: Vec<Planned>,
}

pub(super) struct Planned {
    pub step: Step,
    pub key: String,
    /// What was last recorded under that key.
    pub last: Option<Pass>,
    /// The pass that stands in for running it.
    pub reused: Option<Pass>,
    /// The steps that run before it, whenever it runs.
    pub after: BTreeSet<String>,
}

impl Planned {
    pub fn report(&self, old_gate: bool) -> StepRun {
        let waiting = StepRun::waiting(&self.step.name, old_gate);
        match &self.reused {
            Some(pass) => StepRun { status: StepStatus::Reused, millis: pass.millis, log: pass.log.clone(), ..waiting },
            None => waiting,
        }
    }
}

impl Phase {
    pub fn due(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|planned| planned.reused.is_none()).map(|planned| &planned.step)
    }

    pub fn needs_a_slot(&self) -> bool {
        self.repeats_setup || self.due().any(|step| step.run.is_some())
    }

    pub fn reports(&self) -> impl Iterator<Item = StepRun> {
        self.steps.iter().map(|planned| planned.report(self.old_gate))
    }

    /// The commit to check out.
    pub fn commit(&self, site: &Site, trial: &Trial) -> Result<Oid> {
        if self.tree == trial.candidate.tree {
            return Ok(trial.candidate.commit.clone());
        }
        site.repo.commit(&NewCommit::scratch(
            &self.tree,
            &[&trial.candidate.commit],
            "Lay the old gate over the candidate",
        ))
    }
}

impl Site {
    /// The outcome of a trial, if it needs no run.
    pub fn recall(&self, trial: &Trial, secrets: &Secrets) -> Option<Outcome> {
        match self.agenda(trial, secrets, None) {
            Err(failure) => Some(failure.into()),
            Ok(phases) if phases.iter().any(|phase| phase.repeats_setup || phase.due().next().is_some()) => None,
            Ok(phases) => Some(Outcome { steps: phases.iter().flat_map(Phase::reports).collect(), failure: None }),
        }
    }

    /// `tip` with the gate of `old_tree` laid over it.
    pub fn under_gate_of(&self, old_tree: &Oid, tip: &Tip) -> Result<Tip> {
        let old = self.definition(old_tree)?;
        let tree = old.laid_over(&self.repo, &tip.tree, &old.changed_in(&self.repo.objects, &tip.tree)?)?;
        Ok(Tip::plain(self.repo.commit(&NewCommit::scratch(&tree, &[&tip.commit], "Lay the old gate over"))?, tree))
    }

    /// The candidate's own gate comes first, so that a red old gate means that only the old one is red.
    pub(super) fn agenda(&self, trial: &Trial, secrets: &Secrets, first: Option<&str>) -> Result<Vec<Phase>, Failure> {
        let tree = &trial.candidate.tree;
        let own = self.definition(tree).map_err(|error| {
            let failure = Failure::new(FailureKind::Red, "it breaks the gate's settings")
                .in_files(vec![crate::config::FILE.into()]);
            match self.definition(&trial.base.tree) {
                // Only a push by hand can have broken those of `stage`, and no proposal is to blame for that.
                Err(theirs) => Error::new(format!("the settings on stage are broken: {}", theirs.message))
                    .hint("propose a repair")
                    .into(),
                Ok(_) if error.in_settings => Failure { excerpt: error.in_full(), ..failure },
                Ok(_) => error.into(),
            }
        })?;
        let mut gates = vec![(own.clone(), tree.clone(), false)];
        let mut replaced = BTreeSet::new();
        if !matches!(trial.scope, Scope::Land { new_gate: true } | Scope::Promote { .. }) {
            let old = self.definition(&trial.base.tree)?;
            let changed = old.changed_in(&self.repo.objects, tree)?;
            // Once the change has landed, promotion no longer knows the old version of its steps.
            let only_settings = changed.iter().all(|path| path == crate::config::FILE);
            let stays = |step: &Step| {
                only_settings && serde_json::json!(own.config.step(&step.name)) == serde_json::json!(step)
            };
            let is_replaced =
                |step: &&Step| step.when == When::Promote && matches!(trial.scope, Scope::Land { .. }) && !stays(step);
            replaced.extend(old.config.steps.iter().filter(is_replaced).map(|step| step.name.clone()));
            if !changed.is_empty() {
                gates.push((old.clone(), old.laid_over(&self.repo, tree, &changed)?, true));
            }
        }
        let timings = self.store.timings();
        let mut phases = Vec::new();
        for (definition, tree, old_gate) in gates {
            let config = &definition.config;
            let mut phase = Phase {
                setups: config.setup.iter().map(|setup| self.digest_of_setup(setup, &tree)).collect::<Result<_>>()?,
                repeats_setup: !config.setup.is_empty()
                    && matches!(&trial.scope, Scope::Probe { step } if step == SETUP),
                copies: self.digest_of_copies(config)?,
                steps: Vec::new(),
                definition: definition.clone(),
                tree,
                old_gate,
            };
            let is_wanted =
                |step: &Step| is_selected(step, &trial.scope) || (old_gate && replaced.contains(&step.name));
            phase.steps = self.plan_steps(&phase, trial, &is_wanted, secrets, &timings)?;
            // Stable, so steps that never failed keep the order of the file.
            let urgency = |planned: &Planned| match timings.steps.get(&planned.step.name) {
                _ if first == Some(&planned.step.name) => f64::INFINITY,
                history => history.map_or(0.0, |history| history.yield_of_failures()),
            };
            phase.steps.sort_by(|one, other| urgency(other).total_cmp(&urgency(one)));
            phases.push(phase);
        }
        Ok(phases)
    }

    fn plan_steps(
        &self,
        phase: &Phase,
        trial: &Trial,
        is_wanted: &dyn Fn(&Step) -> bool,
        secrets: &Secrets,
        timings: &Timings,
    ) -> Result<Vec<Planned>> {
        let config = &phase.definition.config;
        let mut all = Vec::new();
        let mut due = BTreeSet::new();
        for step in &config.steps {
            let keys = self.keys(phase, step, trial, secrets)?;
            let is_young = |pass: &Pass| {
                Timestamp::now()
                    .duration_since(pass.at)
                    .try_into()
                    .is_ok_and(|age: std::time::Duration| age < step.max_age.0)
            };
            let passes: Vec<_> = keys.iter().map(|key| self.cache.pass(key)).collect();
            // The latest word on this very input counts, not an older pass on an equal one.
            let latest = passes.iter().flatten().next();
            let reused = latest
                .filter(|pass| pass.passed && is_young(pass) && !matches!(trial.scope, Scope::Probe { .. }))
                .cloned();
            let after = predecessors(config, step, timings);
            if is_wanted(step) && reused.is_none() {
                due.extend(after.iter().cloned().chain([step.name.clone()]));
            }
            all.push(Planned { step: step.clone(), key: keys[0].clone(), last: passes[0].clone(), reused, after });
        }
        all.retain(|planned| due.contains(&planned.step.name) || is_wanted(&planned.step));
        all.iter_mut().filter(|planned| due.contains(&planned.step.name)).for_each(|planned| planned.reused = None);
        Ok(all)
    }

    /// The key that a pass of this run is stored under, and then any other whose pass would do.
    fn keys(&self, phase: &Phase, step: &Step, trial: &Trial, secrets: &Secrets) -> Result<Vec<String>> {
        let config = &phase.definition.config;
        let values: Vec<_> = config.gate.pass_env.iter().map(|name| secrets.get(name)).collect();
        let key = |subject: String| {
            let inputs =
                serde_json::json!([step, phase.definition.digest, phase.setups, phase.copies, values, subject]);
            blake3::hash(inputs.to_string().as_bytes()).to_hex()[..40].to_owned()
        };
        // Patterns that match nothing are a typo or a renamed folder, and must not make one pass stand for every tree.
        let named = files_in(&self.repo.objects, &phase.tree, &[], &step.paths)?;
        if !named.is_empty() {
            return Ok(vec![key(definition::digest(&named))]);
        }
        let of = |base_tree: &Oid, proposed: &Oid| key(format!("{base_tree} {} {proposed}", phase.tree));
        let mut keys = vec![of(&trial.base.tree, &trial.proposed)];
        if let Scope::Promote { landed: Some(landed) } = &trial.scope {
            keys.push(of(&landed.base_tree, &landed.proposed));
        }
        Ok(keys)
    }

    fn digest_of_setup(&self, setup: &Setup, tree: &Oid) -> Result<String> {
        let scripts: Vec<_> = scripts::run_by(&self.repo.objects, tree, &setup.run)?.into_iter().collect();
        let inputs = definition::digest(&files_in(&self.repo.objects, tree, &scripts, &setup.paths)?);
        Ok(blake3::hash(format!("{inputs} {}", setup.run).as_bytes()).to_hex()[..32].to_owned())
    }
}

pub fn is_selected(step: &Step, scope: &Scope) -> bool {
    match scope {
        Scope::Land { .. } => step.when == When::Always,
        Scope::Promote { .. } => true,
        Scope::Probe { step: name } => step.name == *name,
        Scope::Partial { skip, .. } if skip.contains(&step.name) => false,
        Scope::Partial { only, .. } if !only.is_empty() => only.contains(&step.name),
        Scope::Partial { quick, .. } => step.when == When::Always && !(*quick && step.slow),
    }
}

/// Whether the step says nothing about what it depends on, so that its place in the file may be all there is.
pub(super) fn is_unmarked(step: &Step) -> bool {
    !step.overlaps() && step.paths.is_empty()
}

/// What `step` needs. An earlier unmarked step that leaves files behind counts too: run out of order or alone,
/// `test` would find no output of `build`, or a stale one.
pub(super) fn predecessors(config: &Config, step: &Step, timings: &Timings) -> BTreeSet<String> {
    let leaves_files = |other: &Step| timings.steps.get(&other.name).is_some_and(|history| history.leaves_files);
    let earlier = config.steps.iter().take_while(|other| other.name != step.name);
    // With needs that point forward, the file's order is not the order meant.
    let position = |name: &str| config.steps.iter().position(|step| step.name == name);
    let in_order = config.steps.iter().all(|step| step.needs.iter().all(|need| position(need) < position(&step.name)));
    let is_implied = |other: &&Step| {
        in_order && is_unmarked(step) && is_unmarked(other) && leaves_files(other) && other.when == When::Always
    };
    let implied: Vec<_> = earlier.filter(is_implied).collect();
    let needed = implied.iter().copied().chain([step]).flat_map(|step| config.needed_by(step));
    implied.iter().map(|step| step.name.as_str()).chain(needed).map(str::to_owned).collect()
}
