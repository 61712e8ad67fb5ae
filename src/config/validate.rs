//! Rules between keys, which the types alone cannot state.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use super::{ApprovalPolicy, Config, MAX_SLOTS, MAX_STEPS, Step, TOKEN_VARIABLES, When, is_forge_name};

/// Where in the file a problem is: `table[index].key`.
pub(super) struct Place {
    pub table: &'static str,
    pub index: Option<usize>,
    pub key: &'static str,
}

type Problem = (Place, String);

fn at(table: &'static str, key: &'static str, message: impl Into<String>) -> Option<Problem> {
    Some((Place { table, index: None, key }, message.into()))
}

impl Config {
    pub(super) fn problem(&self) -> Option<Problem> {
        self.policy_problem().or_else(|| self.gate_problem()).or_else(|| {
            self.steps.iter().enumerate().find_map(|(index, step)| {
                let (key, message) = self.step_problem(index, step)?;
                Some((Place { table: "step", index: Some(index), key }, message))
            })
        })
    }

    fn policy_problem(&self) -> Option<Problem> {
        for (key, name) in [("main", &self.main), ("stage", &self.stage), ("remote", &self.remote)] {
            if name.as_ref().is_some_and(|name| name.is_empty() || name.starts_with('-')) {
                return at(key, "", format!("`{key}` must be a name that does not start with a dash"));
            }
        }
        if self.remote.as_ref().is_some_and(|name| !is_forge_name(name)) {
            return at("remote", "", "`remote` must be the name of a git remote, such as \"origin\", and not its URL");
        }
        if self.main.as_deref() == Some(self.stage.as_deref().unwrap_or("stage")) {
            return at("main", "", "`main` and `stage` must be different branches");
        }
        if self.slots.is_some_and(|slots| !(1..=MAX_SLOTS).contains(&slots)) {
            return at("slots", "", format!("`slots` must be between 1 and {MAX_SLOTS}"));
        }
        if self.approval == ApprovalPolicy::Review && self.review.is_none() {
            return at("approval", "", "approval = \"review\" needs a [review] table");
        }
        let review = self.review.as_ref().and_then(|review| at("review", "", review.problem()?));
        review.or_else(|| at("forge", "", self.forge.as_ref()?.problem()?))
    }

    fn gate_problem(&self) -> Option<Problem> {
        if self.steps.len() > MAX_STEPS {
            return at("step", "", format!("the gate has more than the limit of {MAX_STEPS} steps"));
        }
        if !self.steps.iter().any(|step| step.when == When::Always) {
            return at("step", "", "no step runs before a landing, so anything would pass");
        }
        if let Some(path) = self.gate.copy.iter().find(|path| !is_inside(path)) {
            return at("gate", "copy", format!("`copy` takes paths inside the repository, not {path:?}"));
        }
        let names = self.gate.env.keys().map(|name| ("env", name));
        for (key, name) in names.chain(self.gate.pass_env.iter().map(|name| ("pass_env", name))) {
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                return at("gate", key, format!("{name:?} is not the name of a variable"));
            }
        }
        let is_token = |name: &&String| self.remote.is_some() && TOKEN_VARIABLES.contains(&name.as_str());
        if let Some(name) = self.gate.pass_env.iter().find(is_token) {
            let message =
                format!("{name} signs in to the forge, so no step gets it; give steps a token under another name");
            return at("gate", "pass_env", message);
        }
        let index = self.setup.iter().position(|setup| setup.run.trim().is_empty())?;
        Some((Place { table: "setup", index: Some(index), key: "run" }, "`run` is empty".into()))
    }

    fn step_problem(&self, index: usize, step: &Step) -> Option<(&'static str, String)> {
        let name = &step.name;
        if name.trim().is_empty() || name.len() > 64 || name.chars().any(char::is_control) {
            return Some(("name", "a step's name must be 1 to 64 printable characters".into()));
        }
        if self.steps[..index].iter().any(|earlier| earlier.name == *name) {
            return Some(("name", format!("two steps are named `{name}`")));
        }
        let runs = step.run.as_ref().is_some_and(|run| !run.trim().is_empty());
        if runs != step.ci.is_empty() {
            return Some(("run", format!("step `{name}` needs either a `run` command or `ci` checks")));
        }
        if !step.ci.is_empty() && self.remote.is_none() {
            return Some(("ci", format!("step `{name}` runs on the CI, which needs `remote`")));
        }
        if step.timeout.0.is_zero() {
            return Some(("timeout", "`timeout` must be longer than zero".into()));
        }
        if step.retries > 10 {
            return Some(("retries", "`retries` must be at most 10".into()));
        }
        if step.junit.as_ref().is_some_and(|path| !is_inside(path)) {
            return Some(("junit", "`junit` takes a path inside the repository".into()));
        }
        for need in &step.needs {
            match self.step(need) {
                None => return Some(("needs", format!("step `{name}` needs `{need}`, which is no step"))),
                Some(needed) if needed.when == When::Promote && step.when == When::Always => {
                    return Some(("needs", format!("step `{name}` needs `{need}`, which runs only at promotion")));
                }
                Some(_) => {}
            }
        }
        self.needed_by(step).contains(name.as_str()).then(|| ("needs", format!("step `{name}` needs itself")))
    }

    /// The names of all steps that `step` needs, directly or not.
    pub fn needed_by<'a>(&'a self, step: &'a Step) -> BTreeSet<&'a str> {
        let mut found = BTreeSet::new();
        let mut open: Vec<_> = step.needs.iter().collect();
        while let Some(name) = open.pop() {
            if found.insert(name.as_str()) {
                open.extend(self.step(name).into_iter().flat_map(|needed| &needed.needs));
            }
        }
        found
    }
}

fn is_inside(path: &str) -> bool {
    let parts = || Path::new(path).components().filter(|part| *part != Component::CurDir);
    parts().next().is_some() && parts().all(|part| matches!(part, Component::Normal(name) if name != ".git"))
}
