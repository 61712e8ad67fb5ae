//! Finds the gate that a project already has: a script, or else Makefile targets.

use std::sync::LazyLock;

use serde::Deserialize;

use super::makefile::Makefile;
use super::part::Part;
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
    starters: Vec<String>,
}

pub struct Adopted {
    pub found: String,
    pub steps: Vec<Step>,
    /// Whether it plainly runs some tests.
    runs_tests: bool,
    /// The words of its commands, and of what they call.
    words: Vec<String>,
}

impl Adopted {
    /// Whether it plainly runs the tests of `part`. `is_alone`: no other part has any.
    pub fn tests(&self, part: &Part, is_alone: bool) -> bool {
        self.runs_tests && (is_alone || part.is_named_in(&self.words))
    }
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
                let reached = with_called(project, source);
                let runs_tests = is_sign_of_tests(&path) || shows_tests(&reached);
                let words = commands::split(&reached).concat();
                return Some(Adopted { found: format!("gate script {path}"), steps, runs_tests, words });
            }
        }
    }
    None
}

/// `shell`, with the tracked scripts, make targets and package scripts that it calls.
fn with_called(project: &dyn Project, mut shell: String) -> String {
    let makefile = makefile_of(project).unwrap_or_default();
    for words in commands::split(&shell) {
        let files = words.iter().take(2).map(|word| word.trim_start_matches("./"));
        for path in files.filter(|path| project.files().iter().any(|file| file == path)) {
            shell += &format!("\n{}", folder::read(project, path));
        }
        shell.extend(
            words.iter().filter(|_| words[0] == "make").map(|target| format!("\n{}", makefile.recipes(target))),
        );
    }
    Scripts::of(project, "").with_called(&shell)
}

fn makefile_of(project: &dyn Project) -> Option<Makefile> {
    let file = KNOWN.makefiles.iter().find(|file| project.files().contains(file))?;
    Some(Makefile::parse(&folder::read(project, file)))
}

/// `test`, `run_tests.sh`, `tests/all.sh` or `vendor/bin/pest`.
fn is_sign_of_tests(program: &str) -> bool {
    program.split(['/', '.', '_', '-']).any(|piece| KNOWN.signs_of_tests.iter().any(|sign| sign == piece))
}

/// Only what a command starts counts: `eslint src test` runs no tests.
fn shows_tests(shell: &str) -> bool {
    let leads_on = |word: &&String| {
        let name = word.rsplit('/').next().unwrap_or(word).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        *word != "--test"
            && (word.starts_with(['-', '+']) || word.contains('=') || KNOWN.starters.iter().any(|known| known == name))
    };
    let runs_them = |words: &Vec<String>| {
        words[0] != "test" && words.iter().find(|word| !leads_on(word)).is_some_and(|word| is_sign_of_tests(word))
    };
    commands::split(shell).iter().any(runs_them)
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
    let makefile = makefile_of(project)?;
    let mut targets: Vec<&str> = Vec::new();
    let (mut runs_tests, mut all_words) = (false, Vec::new());
    // `check` is often lint alone, so targets are added until one runs the tests.
    for target in KNOWN.targets.iter().filter(|target| makefile.has(target)) {
        if runs_tests || targets.iter().any(|earlier| makefile.reached(earlier).contains(target)) {
            continue;
        }
        let recipes = makefile.recipes(target);
        let words = commands::split(&recipes).concat();
        // A target's name can tell more than its recipe.
        let called = makefile.reached(target).iter().map(|target| format!("\nmake {target}")).collect::<String>();
        match objection(project, &(recipes.clone() + &called))
            .or_else(|| words.is_empty().then(|| "runs nothing".into()))
        {
            Some(why) => notes.push(format!("`make {target}` is not adopted: it {why}")),
            None => {
                let reached = with_called(project, recipes) + &called;
                runs_tests = shows_tests(&reached);
                all_words.extend(commands::split(&reached).concat());
                targets.push(target);
            }
        }
    }
    if !targets.is_empty() && !project.has_tool("make") {
        notes.push("`make` is not on PATH, and the gate cannot pass without it".into());
    }
    let steps: Vec<_> = targets.iter().map(|target| step(target, format!("make {target}"))).collect();
    let found = format!("Makefile target{} {}", if targets.len() == 1 { "" } else { "s" }, targets.join(" and "));
    (!steps.is_empty()).then_some(Adopted { found, steps, runs_tests, words: all_words })
}

fn objection(project: &dyn Project, shell: &str) -> Option<String> {
    commands::objection(&Scripts::of(project, "").with_called(shell))
}

fn step(name: &str, run: String) -> Step {
    Step { name: name.into(), run, role: Role::Tests, ..Step::default() }
}
