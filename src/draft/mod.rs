//! Drafts an `esclusa.toml` from what a project has.
//!
//! What is known about each ecosystem is data, in `presets/`. `docs/presets.md` describes the result.

mod adopt;
mod commands;
mod condition;
mod folder;
mod makefile;
mod part;
mod preset;
mod render;
mod scripts;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use part::Part;

use crate::text;

/// The project at one commit, and the machine that will gate it.
pub trait Project {
    /// The tracked paths.
    fn files(&self) -> &[String];
    /// A tracked file's text.
    fn read(&self, path: &str) -> Option<String>;
    fn is_executable(&self, path: &str) -> bool;
    /// Whether a program is on `PATH`.
    fn has_tool(&self, name: &str) -> bool;
}

/// A gate that has not been tried yet. It always has a step that is switched on.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    /// What was recognised, such as "Rust" or "gate script ci/gate.sh".
    pub found: Vec<String>,
    /// What was left out and why.
    pub notes: Vec<String>,
    env: BTreeMap<String, Variable>,
    setup: Vec<Setup>,
    steps: Vec<Step>,
}

#[derive(Clone, Debug)]
struct Variable {
    value: String,
    comment: String,
}

#[derive(Clone, Debug)]
struct Setup {
    run: String,
    paths: Vec<String>,
}

#[derive(Clone, Debug, Default)]
struct Step {
    name: String,
    comment: String,
    run: String,
    paths: Vec<String>,
    needs: Vec<String>,
    parallel: bool,
    max_age: Option<String>,
    junit: Option<String>,
    role: preset::Role,
    /// Why it is commented out.
    off: Option<String>,
}

/// `None` if nothing that could be checked was recognised.
pub fn draft(project: &dyn Project) -> Option<Draft> {
    let mut draft = Draft::default();
    let mut parts = part::find(project, &mut draft.notes);
    let adopted = adopt::find(project, &mut draft.notes);
    let is_adopted = adopted.is_some();
    if let Some(adopted) = &adopted {
        let is_alone = parts.iter().filter(|part| part.has_tests()).count() == 1;
        for part in &mut parts {
            if adopted.tests(part, is_alone) || !part.has_tests() {
                part.steps.clear();
            } else {
                part.keep_only_tests();
                draft.notes.push(format!(
                    "{}: its tests are drafted too, since {} does not plainly run them",
                    part.found, adopted.found
                ));
            }
        }
    }
    if is_adopted || parts.iter().any(Part::has_real_step) {
        parts.iter_mut().for_each(|part| part.steps.retain(|step| step.role != preset::Role::LastResort));
    }
    if let Some(adopted) = adopted {
        let activate: String = parts.iter().filter_map(|part| part.activate.as_deref()).collect();
        draft.found.push(adopted.found);
        draft.steps.extend(adopted.steps.into_iter().map(|step| Step { run: activate.clone() + &step.run, ..step }));
    }
    part::name_steps(&mut parts, is_adopted);
    for part in parts {
        if !is_adopted {
            draft.notes.extend(part.left_out);
        }
        if is_adopted || !part.steps.is_empty() {
            draft.found.push(part.found);
            draft.notes.extend(part.notes);
            draft.env.extend(part.env);
            draft.setup.extend(part.setup);
            draft.steps.extend(part.steps);
        }
    }
    if project.files().iter().any(|path| path == ".env") {
        draft.notes.push(".env is tracked, so the gate sees it: check that it names no database of yours".into());
    }
    for line in draft.found.iter_mut().chain(&mut draft.notes) {
        *line = text::line(line);
    }
    (!draft.steps.is_empty()).then_some(draft)
}

impl Draft {
    pub fn toml(&self) -> String {
        render::file(self)
    }

    /// Whether the gate can do without this step: it is not the tests, the adopted gate, or the only step left.
    pub fn is_optional(&self, step: &str) -> bool {
        self.steps.iter().any(|known| known.name == step && known.role == preset::Role::Optional)
            && self.live_steps().any(|other| other.name != step)
    }

    /// Comments out an optional step, with the reason. Any other step stays as it is.
    pub fn switch_off(&mut self, step: &str, why: &str) {
        if self.is_optional(step)
            && let Some(known) = self.steps.iter_mut().find(|known| known.name == step)
        {
            known.off = Some(why.to_owned());
        }
    }

    fn live_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.off.is_none())
    }
}
