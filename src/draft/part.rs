//! Finds the folders that presets apply to, and works out what each adds to the gate.

use std::collections::{BTreeMap, BTreeSet};

use super::folder::Folder;
use super::preset::{PRESETS, Preset, Role, StepRule};
use super::scripts::Scripts;
use super::{Project, Setup, Step, Variable};
use crate::text;

const DEEPEST_FOLDER: usize = 2;
const MOST_FOLDERS: usize = 6;
/// A manifest under one of these belongs to a sample or to somebody else.
const NOT_THE_PRODUCT: &str = "bench benches benchmarks demo demos doc docs example examples fixtures fuzz \
    node_modules sample samples template templates test testdata tests third_party vendor";

/// What one ecosystem in one folder adds to the gate.
#[derive(Default)]
pub struct Part {
    id: &'static str,
    prefix: String,
    runners: Vec<String>,

    pub found: String,
    /// What an adopted gate's command starts with.
    pub activate: Option<String>,
    pub env: BTreeMap<String, Variable>,
    pub setup: Vec<Setup>,
    pub steps: Vec<Step>,
    /// Notes on the setup and the environment.
    pub notes: Vec<String>,
    /// Notes on steps, which say nothing about an adopted gate.
    pub left_out: Vec<String>,
}

pub fn find(project: &dyn Project, notes: &mut Vec<String>) -> Vec<Part> {
    let mut parts = Vec::new();
    for preset in PRESETS.iter() {
        let mut prefixes = prefixes(project, preset);
        if prefixes.len() > MOST_FOLDERS {
            let rest = prefixes.split_off(MOST_FOLDERS);
            notes.push(format!(
                "only {MOST_FOLDERS} {} folders are drafted; left out: {}",
                preset.id,
                text::list(&rest)
            ));
        }
        parts.extend(prefixes.into_iter().map(|prefix| Part::new(&preset.id, &Folder::new(project, preset, prefix))));
    }
    parts
}

/// The folders that hold a project of this kind, outermost first.
fn prefixes<'a>(project: &'a dyn Project, preset: &Preset) -> Vec<&'a str> {
    let holding = |names: &[String]| -> BTreeSet<&'a str> {
        let split = project.files().iter().map(|path| path.split_at(path.rfind('/').map_or(0, |slash| slash + 1)));
        split.filter(|(_, file)| names.iter().any(|name| name == file)).map(|(prefix, _)| prefix).collect()
    };
    let standalone = holding(&preset.standalone);
    let mut chosen: Vec<&str> = Vec::new();
    for prefix in holding(&preset.markers).into_iter().filter(|prefix| may_hold_the_product(prefix)) {
        if standalone.contains(prefix) || !chosen.iter().any(|outer| prefix.starts_with(outer)) {
            chosen.push(prefix);
        }
    }
    chosen
}

fn may_hold_the_product(prefix: &str) -> bool {
    let is_aside = |name: &str| name.starts_with(['.', '_']) || NOT_THE_PRODUCT.split(' ').any(|aside| aside == name);
    // Path patterns cannot name a folder that has a backslash.
    !prefix.contains(|c: char| c == '\\' || c.is_control())
        && prefix.matches('/').count() <= DEEPEST_FOLDER
        && !prefix.split('/').any(is_aside)
}

impl Part {
    fn new(id: &'static str, folder: &Folder) -> Self {
        let preset = folder.preset;
        let mut part = Self { id, prefix: folder.prefix.into(), found: folder.fill(&preset.title), ..Self::default() };
        if !part.prefix.is_empty() {
            part.found += &format!(" in {}", part.prefix);
        }
        part.activate = preset.activate.as_ref().map(|file| format!("source {} && ", part.shell_path(file)));
        part.runners.clone_from(&preset.runners);
        let tool = folder.fill(&preset.tool);
        if !folder.project.has_tool(&tool) {
            part.notes.push(format!("{}: `{tool}` is not on PATH, and the gate cannot pass without it", part.found));
        }
        for note in preset.note.iter().filter(|note| folder.holds(&note.when)) {
            part.notes.push(format!("{}: {}", part.found, note.is));
        }
        for rule in preset.env.iter().filter(|rule| folder.holds(&rule.when)) {
            part.env.insert(rule.name.clone(), Variable { value: rule.value.clone(), comment: rule.comment.clone() });
        }
        for rule in preset.setup.iter().filter(|rule| folder.holds(&rule.when)) {
            let tracked = rule.paths_if_tracked.iter().filter(|pattern| folder.tracks(pattern));
            let paths = part.patterns(folder, rule.paths.iter().chain(tracked));
            part.setup.push(Setup { run: part.command(&folder.fill(&rule.run)), paths });
        }
        for rule in &preset.step {
            if part.steps.iter().all(|step| step.name != rule.name) && folder.holds(&rule.when) {
                let step = part.step(folder, rule);
                part.steps.extend(step);
            }
        }
        if !part.has_tests() {
            part.left_out.push(format!("{}: no tests were found that the gate could run", part.found));
        }
        part
    }

    fn step(&mut self, folder: &Folder, rule: &StepRule) -> Option<Step> {
        if let Some(tool) = rule.tool.as_ref().filter(|tool| !folder.project.has_tool(tool)) {
            self.leave_out(&format!("no {} step, since `{tool}` is not on PATH", rule.name));
            return None;
        }
        let script = if rule.scripts.is_empty() { "" } else { self.script(folder, &rule.scripts)? };
        let needs = rule.needs.iter().map(|need| folder.fill(need));
        Some(Step {
            name: rule.name.clone(),
            comment: rule.comment.clone(),
            run: self.command(&folder.fill(&rule.run.replace("{{script}}", script))),
            paths: self.patterns(folder, rule.paths.iter()),
            needs: needs.filter(|need| !need.is_empty()).collect(),
            parallel: rule.parallel,
            max_age: rule.max_age.clone(),
            junit: rule.junit.as_ref().map(|report| format!("{}{report}", self.prefix)),
            role: rule.role,
            off: None,
        })
    }

    /// The first of these scripts that exists and only checks.
    fn script<'a>(&mut self, folder: &Folder, names: &'a [String]) -> Option<&'a str> {
        let scripts = Scripts::of(folder.project, folder.prefix);
        for name in names.iter().filter(|name| scripts.has(name)) {
            match scripts.objection(name) {
                Some(why) => self.leave_out(&format!("the `{name}` script is left out: it {why}")),
                None => return Some(name),
            }
        }
        None
    }

    fn leave_out(&mut self, why: &str) {
        let note = format!("{}: {why}", self.found);
        if !self.left_out.contains(&note) {
            self.left_out.push(note);
        }
    }

    /// Makes a command run in this folder. Lines that came out empty are dropped.
    fn command(&self, run: &str) -> String {
        let run = run.lines().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        match self.prefix.as_str() {
            "" => run,
            _ if run.contains('\n') => format!("cd {}\n{run}", self.shell_path("")),
            _ => format!("cd {} && {run}", self.shell_path("")),
        }
    }

    fn shell_path(&self, file: &str) -> String {
        let dot = if self.prefix.starts_with('-') { "./" } else { "" };
        text::quoted(format!("{dot}{}{file}", self.prefix).trim_end_matches('/'))
    }

    fn patterns<'a>(&self, folder: &Folder, patterns: impl Iterator<Item = &'a String>) -> Vec<String> {
        let dot = if self.prefix.starts_with('!') { "./" } else { "" };
        let prefix = format!("{dot}{}", globset::escape(&self.prefix));
        let placed = |pattern: String| {
            // A pattern without a slash matches at any depth, and must go on doing so under the prefix.
            let depth = if prefix.is_empty() || pattern.contains('/') { "" } else { "**/" };
            format!("{prefix}{depth}{pattern}")
        };
        patterns.map(|pattern| folder.fill(pattern)).filter(|pattern| !pattern.is_empty()).map(placed).collect()
    }

    pub fn has_real_step(&self) -> bool {
        self.steps.iter().any(|step| step.role != Role::LastResort)
    }

    pub fn has_tests(&self) -> bool {
        self.steps.iter().any(|step| step.role == Role::Tests)
    }

    /// Whether these words of a command name its folder, or, at the top, a program that runs its tests.
    pub fn is_named_in(&self, words: &[String]) -> bool {
        let mut pieces = words.iter().flat_map(|word| word.split(['/', '=']));
        match self.prefix.split('/').rfind(|name| !name.is_empty()) {
            Some(folder) => pieces.any(|piece| piece == folder),
            None => pieces.any(|piece| self.runners.iter().any(|runner| runner == piece)),
        }
    }

    /// For use beside an adopted gate. Tests may read what a build wrote, so that stays too.
    pub fn keep_only_tests(&mut self) {
        self.steps.retain(|step| step.role == Role::Tests || step.name == "build");
        // They may need what only that gate sets up, and then must not keep it from being adopted.
        self.steps.iter_mut().for_each(|step| step.role = Role::Optional);
    }
}

/// Gives each step a name that is unique in the gate, and turns `needs` into those names.
pub fn name_steps(parts: &mut [Part], beside_other_steps: bool) {
    let is_alone = !beside_other_steps && parts.iter().filter(|part| !part.steps.is_empty()).count() == 1;
    let mut labels = BTreeSet::new();
    let mut names = BTreeMap::new();
    for part in parts.iter_mut().filter(|part| !part.steps.is_empty()) {
        let folder = part.prefix.split('/').rfind(|name| !name.is_empty()).unwrap_or_default();
        let folder: String = folder.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '-').take(30).collect();
        let mut label = if folder.starts_with(char::is_alphanumeric) { folder } else { part.id.to_owned() };
        if labels.contains(&label) {
            label = (2..).map(|number| format!("{label}{number}")).find(|new| !labels.contains(new)).unwrap_or(label);
        }
        for step in &mut part.steps {
            let name = if is_alone { step.name.clone() } else { format!("{label}-{}", step.name) };
            names.insert((part.prefix.clone(), format!("{}:{}", part.id, step.name)), name.clone());
            step.name = name;
        }
        labels.insert(label);
    }
    for part in parts {
        for step in &mut part.steps {
            let needs = std::mem::take(&mut step.needs).into_iter();
            step.needs = needs.filter_map(|need| names.get(&(part.prefix.clone(), need)).cloned()).collect();
        }
    }
}
