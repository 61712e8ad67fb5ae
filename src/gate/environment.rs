//! The environment of steps: fixed, so that whoever starts the conductor cannot change a verdict.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Site;
use crate::config::Config;
use crate::error::Result;

pub(super) type Environment = BTreeMap<String, OsString>;

const FIXED: [(&str, &str); 4] = [
    ("CI", "true"),
    ("TERM", "dumb"),
    ("LANG", if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" }),
    // A step is no person, whatever it runs.
    ("ESCLUSA_AGENT", "gate"),
];

/// One caller's values of the `pass_env` variables; `None` where it has none. They live in memory only.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Secrets {
    for_steps: Values,
    /// These change no verdict of the gate, so they are no part of the digest.
    for_the_reviewer: Values,
}

type Values = BTreeMap<String, Option<String>>;

fn values_of<'a>(names: impl IntoIterator<Item = &'a String>) -> Values {
    names.into_iter().map(|name| (name.clone(), std::env::var(name).ok())).collect()
}

impl Secrets {
    pub fn of_this_process<'a>(names: impl IntoIterator<Item = &'a String>) -> Self {
        Self { for_steps: values_of(names), for_the_reviewer: Values::new() }
    }

    /// All that the line needs under these settings.
    pub fn for_the_line(config: &Config) -> Self {
        let reviewers: Vec<_> = config.review.iter().flat_map(crate::review::pass_env).collect();
        Self { for_steps: values_of(&config.gate.pass_env), for_the_reviewer: values_of(&reviewers) }
    }

    pub fn is_empty(&self) -> bool {
        self.for_steps.is_empty() && self.for_the_reviewer.is_empty()
    }

    /// A name that the caller did not know of, as in a proposal's own gate, has this process's value.
    pub fn get(&self, name: &str) -> Option<String> {
        self.value(name).cloned().unwrap_or_else(|| std::env::var(name).ok())
    }

    fn value(&self, name: &str) -> Option<&Option<String>> {
        self.for_steps.get(name).or_else(|| self.for_the_reviewer.get(name))
    }

    /// Takes over the values that `other` has: all of them, or only those that are missing here.
    pub fn absorb(&mut self, other: &Self, overrule: bool) {
        // As one unit: a key from one caller must never be sent to the address from another.
        let same_names = self.for_the_reviewer.keys().eq(other.for_the_reviewer.keys());
        if same_names && (overrule || self.for_the_reviewer.values().all(Option::is_none)) {
            self.for_the_reviewer.clone_from(&other.for_the_reviewer);
        }
        for (name, value) in &mut self.for_steps {
            if let Some(theirs @ Some(_)) = other.for_steps.get(name).filter(|_| overrule || value.is_none()) {
                value.clone_from(theirs);
            }
        }
    }

    pub fn digest(&self) -> String {
        if self.for_steps.is_empty() {
            String::new()
        } else {
            blake3::hash(format!("{:?}", self.for_steps).as_bytes()).to_hex()[..16].to_owned()
        }
    }
}

impl Site {
    /// The environment for commands in `dir`. `own` holds the `ESCLUSA_` variables.
    pub fn environment(
        &self,
        config: &Config,
        secrets: &Secrets,
        dir: &Path,
        own: &[(&str, &str)],
    ) -> Result<Environment> {
        let machine = self.store.machine()?;
        let others = self.other_checkouts(dir);
        let passed = config.gate.pass_env.iter().filter_map(|name| Some((name.clone(), secrets.get(name)?)));
        let scrub = |(name, value): (String, String)| Some((name, without_paths_into(&others, &value)?.into()));
        let fixed = || FIXED.iter().chain(own).map(|(name, value)| ((*name).to_owned(), OsString::from(value)));
        let mut environment: Environment =
            fixed().chain(machine.variables.into_iter().chain(passed).filter_map(scrub)).collect();
        environment.extend(fixed().filter(|(name, _)| name.starts_with("ESCLUSA_")));
        let expanded: Vec<_> =
            config.gate.env.iter().map(|(name, value)| (name.clone(), expand(value, &environment))).collect();
        environment.extend(expanded);
        Ok(environment)
    }

    /// Deepest first, since worktrees can lie inside one another.
    pub(super) fn other_checkouts(&self, dir: &Path) -> Vec<PathBuf> {
        let all = self
            .repo
            .linked_worktree_paths()
            .into_iter()
            .chain(self.primary())
            .filter_map(|path| path.canonicalize().ok());
        // A repository at the home folder holds all of the person's tools, and the slots too.
        let mut others: Vec<_> = all.filter(|path| path != dir && !self.cache.dir().starts_with(path)).collect();
        others.sort_by_key(|path| std::cmp::Reverse(path.as_os_str().len()));
        others
    }
}

/// `None` if nothing is left.
fn without_paths_into(checkouts: &[PathBuf], value: &str) -> Option<String> {
    let leads_there = |part: &str| {
        let real = part.starts_with('/').then(|| Path::new(part).canonicalize().unwrap_or_else(|_| part.into()));
        real.is_some_and(|real| checkouts.iter().any(|checkout| real.starts_with(checkout)))
    };
    let parts: Vec<_> = value.split(':').filter(|part| !leads_there(part)).collect();
    (!parts.is_empty()).then(|| parts.join(":"))
}

fn expand(template: &str, environment: &Environment) -> OsString {
    let mut pieces = template.split("${");
    let mut expanded = OsString::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.split_once('}') {
            Some((name, rest)) => {
                expanded.extend([environment.get(name).map_or("".as_ref(), OsString::as_os_str), rest.as_ref()])
            }
            None => expanded.push(format!("${{{piece}")),
        }
    }
    expanded
}
