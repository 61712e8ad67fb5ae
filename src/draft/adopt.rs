//! Finds the gate that a project already has: a script, or else Makefile targets.

use std::sync::LazyLock;

use serde::Deserialize;

use super::makefile::Makefile;
use super::preset::Role;
use super::scripts::Scripts;
use super::{Project, Step, commands, folder};
use crate::text;

static KNOWN: LazyLock<Known> =
    LazyLock::new(|| toml::from_str(include_str!("presets/adopt.toml")).expect("built-in presets are valid"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Known {
    folders: Vec<String>,
    names: Vec<String>,
    scripts: Vec<String>,
    makefiles: Vec<String>,
    targets: Vec<String>,
    signs_of_tests: Vec<String>,
}

pub struct Adopted {
    pub found: String,
    pub steps: Vec<Step>,
    /// If not, the ecosystem's tests are drafted beside it.
    pub runs_tests: bool,
}

pub fn find(project: &dyn Project, notes: &mut Vec<String>) -> Option<Adopted> {
    script(project, notes).or_else(|| make_targets(project, notes))
}

fn script(project: &dyn Project, notes: &mut Vec<String>) -> Option<Adopted> {
    let named = KNOWN.names.iter().flat_map(|name| KNOWN.folders.iter().map(move |folder| format!("{folder}{name}")));
    let paths = named.chain(KNOWN.scripts.iter().cloned()).flat_map(|path| [format!("{path}.sh"), path]);
    for path in paths.filter(|path| project.files().contains(path)) {
        let source = folder::read(project, &path);
        let Some(run) = invocation(project, &path, &source) else { continue };
        // A script that calls `esclusa check` would gate itself for ever.
        let calls_back = commands::split(&source).iter().any(|words| words[0] == "esclusa");
        match objection(project, &source).or_else(|| calls_back.then(|| "calls esclusa".into())) {
            Some(why) => notes.push(format!("{path} is not adopted: it {why}")),
            None => {
                let steps = vec![step("gate", run)];
                return Some(Adopted { found: format!("gate script {path}"), steps, runs_tests: true });
            }
        }
    }
    None
}

/// `None` for a file that is no script.
fn invocation(project: &dyn Project, path: &str, source: &str) -> Option<String> {
    if project.is_executable(path) {
        return Some(format!("./{path}"));
    }
    let Some(shebang) = source.lines().next()?.strip_prefix("#!") else {
        return path.ends_with(".sh").then(|| format!("bash {path}"));
    };
    // The interpreter's flags stay: without its `-e`, a failure in the script would pass.
    let words = shebang.split_whitespace().skip_while(|word| word.ends_with("/env") || *word == "-S");
    let words: Vec<_> = words.chain([path]).map(text::quoted).collect();
    (words.len() > 1).then(|| words.join(" "))
}

fn make_targets(project: &dyn Project, notes: &mut Vec<String>) -> Option<Adopted> {
    let file = KNOWN.makefiles.iter().find(|file| project.files().contains(file))?;
    let makefile = Makefile::parse(&folder::read(project, file));
    let mut targets: Vec<&str> = Vec::new();
    let mut runs_tests = false;
    // `check` is often lint alone, so targets are added until one runs the tests.
    for target in KNOWN.targets.iter().filter(|target| makefile.has(target)) {
        if runs_tests || targets.iter().any(|earlier| makefile.reached(earlier).contains(target)) {
            continue;
        }
        let recipes = makefile.recipes(target);
        let words = commands::split(&recipes).concat();
        match objection(project, &recipes).or_else(|| words.is_empty().then(|| "runs nothing".into())) {
            Some(why) => notes.push(format!("`make {target}` is not adopted: it {why}")),
            None => {
                let is_sign =
                    |word: &String| KNOWN.signs_of_tests.iter().any(|sign| word.rsplit('/').next() == Some(sign));
                runs_tests = makefile.reached(target).iter().any(is_sign)
                    || commands::split(&recipes).iter().any(|words| words[0] != "test" && words.iter().any(is_sign));
                targets.push(target);
            }
        }
    }
    if !targets.is_empty() && !project.has_tool("make") {
        notes.push("`make` is not on PATH, and the gate cannot pass without it".into());
    }
    let steps: Vec<_> = targets.iter().map(|target| step(target, format!("make {target}"))).collect();
    let found = format!("Makefile target{} {}", if targets.len() == 1 { "" } else { "s" }, targets.join(" and "));
    (!steps.is_empty()).then_some(Adopted { found, steps, runs_tests })
}

fn objection(project: &dyn Project, shell: &str) -> Option<String> {
    commands::objection(&Scripts::of(project, "").with_called(shell))
}

fn step(name: &str, run: String) -> Step {
    Step { name: name.into(), run, role: Role::Tests, ..Step::default() }
}
