//! Whether the programs that the gate starts are on the steps' PATH.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use crate::config::Config;
use crate::error::{Context, Error, Result};
use crate::gate::{Secrets, Site};
use crate::text;

/// Prints those of its arguments that the shell cannot run.
const PRINT_MISSING: &str = r#"for name; do command -v -- "$name" >/dev/null || echo "$name"; done"#;
/// After these, a command can find programs that a look from outside cannot, or has lines that are no commands.
const UNREADABLE: [&str; 8] = ["PATH=", "source ", "activate", "eval ", "()", "<<", "case ", "command -v"];

pub(super) fn are_found(site: &Site, config: &Config) -> Result<String> {
    let preset = config.review.iter().filter_map(|review| Some(format!("{:?}", review.agent?).to_lowercase()));
    let commands = config.commands().chain(config.other_commands());
    let names: BTreeSet<_> = commands.flat_map(programs_in).chain(preset).chain(["bash".to_owned()]).collect();
    let slot = site.cache.path("slots/0/work");
    let environment = site.environment(config, &Secrets::of_this_process(&config.gate.pass_env), &slot, &[])?;
    let mut probe = Command::new("bash");
    probe.args(["-c", PRINT_MISSING, "bash"]).args(&names).env_clear().envs(&environment).stdin(Stdio::null());
    // A PATH may name folders of the checkout, such as node_modules/.bin.
    probe.current_dir(if slot.is_dir() { &slot } else { site.store.dir() });
    let output = probe.output().context("could not run bash").map_err(|error| error.hint("install bash"))?;
    let missing: Vec<_> = String::from_utf8_lossy(&output.stdout).lines().map(str::to_owned).collect();
    if missing.is_empty() {
        return Ok(format!("found {}", text::list(&Vec::from_iter(names))));
    }
    let path = environment.get("PATH").map(|path| path.to_string_lossy()).unwrap_or_default();
    Err(Error::new(format!("not on the steps' PATH: {}", text::list(&missing))).hint(format!(
        "install what is missing. Steps get the PATH of the last esclusa command that a person ran, now {path}"
    )))
}

/// The programs that a command plainly starts by name. What is in doubt is left out.
fn programs_in(command: &str) -> Vec<String> {
    let command = command.replace("\\\n", " ");
    let (mut programs, mut starts) = (Vec::new(), true);
    let lines = command.lines().take_while(|line| !UNREADABLE.iter().any(|sign| line.contains(sign)));
    for words in lines.map_while(shlex::split) {
        for word in words {
            let name = word.trim_end_matches(';');
            if starts && name == "." {
                return programs;
            }
            let is_prefix = name.contains('=') || ["!", "if", "then", "else", "do", "exec", "env"].contains(&name);
            let is_name = name.starts_with(char::is_alphabetic)
                && name.chars().all(|c| c.is_alphanumeric() || "-_.+".contains(c))
                && !["for", "while", "until", "done", "fi", "elif", "cd", "echo"].contains(&name);
            programs.extend((starts && is_name && !is_prefix).then(|| name.to_owned()));
            starts = (starts && is_prefix) || word.ends_with(';') || ["&&", "||", "|"].contains(&name);
        }
        starts = true;
    }
    programs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_starts_of_programs_count() {
        let command = "cd web && CI=1 npm test | tee 'a && b'; ./gate.sh\n# pint\n. .venv/env\npytest";
        assert_eq!(programs_in(command), ["npm", "tee"]);
    }
}
