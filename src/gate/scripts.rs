//! Finds the tracked scripts that a shell command runs.
//!
//! This reads the command; it does not run it. What it cannot see, `[gate] files` can name.

use std::collections::BTreeSet;

use super::definition::follow;
use crate::error::Result;
use crate::git::Objects;
use crate::queue::Oid;

/// Words after which the command is still to come.
const PREFIXES: &str = "env exec command time timeout nice nohup xvfb-run if then else elif do while until ! { \
    uv poetry pipenv pdm bundle run npx";
const SHELLS: &str = "sh bash dash zsh ksh";
const INTERPRETERS: &str = "python node deno bun tsx ts-node ruby perl php pwsh fish lua";
const RUNNERS: [(&str, &[&str]); 4] = [
    ("make", &["GNUmakefile", "makefile", "Makefile"]),
    ("gmake", &["GNUmakefile", "makefile", "Makefile"]),
    ("just", &["justfile", "Justfile", ".justfile"]),
    ("task", &["Taskfile.yml", "Taskfile.yaml"]),
];
/// A script that another script runs may be the product under test. In these places it is taken for the gate's.
const GATE_FOLDERS: &str = "ci .ci gate .github scripts script tools hack";
const GATE_WORDS: [&str; 4] = ["gate", "check", "lint", "verify"];
const LARGEST_SCRIPT: usize = 1 << 20;

struct Mention {
    /// Where it may be, relative to the folder that the command runs in.
    path: String,
    sourced: bool,
}

pub(super) fn run_by(objects: &Objects, tree: &Oid, command: &str) -> Result<BTreeSet<String>> {
    let mut found = BTreeSet::new();
    let mut open = vec![(None::<String>, command.to_owned())];
    while let Some((caller, text)) = open.pop() {
        let home = caller.as_deref().map(folder_of);
        for mention in mentions(&text) {
            if let Some(folder) = join("", &mention.path).as_deref().and_then(included_folder) {
                let include = |path: &String| (caller.clone(), format!("include {}", crate::text::quoted(path)));
                open.extend(
                    makefiles_in(objects, tree, folder)?.iter().filter(|path| !path.contains('*')).map(include),
                );
            }
            for path in [Some(""), home].into_iter().flatten().filter_map(|folder| join(folder, &mention.path)) {
                let is_direct = caller.is_none() && !mention.sourced;
                let (visited, Some(entry)) = follow(objects, tree, &path)? else {
                    // A `GNUmakefile` that a branch adds would be read in place of the `Makefile`.
                    found.extend(is_a_runners(&path).then_some(path));
                    continue;
                };
                if entry.is_tree() || found.contains(&path) || !(is_direct || looks_like_the_gates(&path)) {
                    continue;
                }
                found.extend(visited.iter().cloned().chain([path]));
                open.extend(objects.text(&entry, LARGEST_SCRIPT)?.map(|text| (visited.last().cloned(), text)));
            }
        }
    }
    Ok(found)
}

/// The folder of a pattern such as `mk/*.mk`, which stands for any makefile that is there or comes to be.
pub(super) fn included_folder(path: &str) -> Option<&str> {
    path.ends_with("*.mk").then(|| folder_of(path))
}

pub(super) fn makefiles_in(objects: &Objects, tree: &Oid, folder: &str) -> Result<Vec<String>> {
    let Some(entry) = objects.entry(tree, folder)?.filter(|entry| entry.is_tree()) else { return Ok(Vec::new()) };
    Ok(objects
        .list(&entry.oid)?
        .iter()
        .filter(|(name, _)| name.ends_with(".mk"))
        .filter_map(|(name, _)| join(folder, name))
        .collect())
}

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

fn looks_like_the_gates(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let named =
        name.split(['.', '-', '_']).any(|word| GATE_WORDS.contains(&word.trim_end_matches('s')) || word == "ci");
    named || is_in(GATE_FOLDERS, path.split('/').next().unwrap_or(path)) || is_a_runners(path)
}

fn is_a_runners(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.ends_with(".mk") || name.starts_with("Makefile.") || RUNNERS.iter().any(|(_, files)| files.contains(&name))
}

fn mentions(script: &str) -> Vec<Mention> {
    let mut found = Vec::new();
    let mut folders = vec![String::new()];
    let script = script.replace("\\\n", " ").replace("$(dirname \"$0\")", ".").replace("$(dirname $0)", ".");
    let script = script.replace("$(MAKE)", "make").replace("${MAKE}", "make");
    let lines = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    for simple in lines.flat_map(|line| line.split([';', '&', '|', '(', ')', '`'])) {
        // A fragment with an open quote comes from cutting inside one, as in `sh -c "a && b"`.
        let unquoted = || simple.replace(['"', '\''], "").split_whitespace().map(str::to_owned).collect();
        let words: Vec<String> = shlex::split(simple).unwrap_or_else(unquoted);
        let is_prefix = |word: &&str| {
            is_in(PREFIXES, word) || word.contains('=') || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        let mut words = words
            .iter()
            .map(|word| word.trim_start_matches('@'))
            .skip_while(|word| *word != "-include" && is_prefix(word));
        let Some(program) = words.next() else { continue };
        let arguments: Vec<_> = words.collect();
        let value = |short: &str, long: &str| {
            let apart = arguments.iter().skip_while(|word| ![short, long].contains(word)).nth(1).copied();
            apart.or_else(|| {
                arguments.iter().find_map(|word| word.strip_prefix(&format!("{long}=")).or(word.strip_prefix(short)))
            })
        };
        let operand =
            arguments.iter().copied().find(|word| !word.starts_with('-') && !["pipefail", "run"].contains(word));
        let name =
            program.rsplit('/').next().unwrap_or(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let mut paths: Vec<String> = program.contains('/').then(|| program.to_owned()).into_iter().collect();
        match RUNNERS.iter().find(|(runner, _)| *runner == name) {
            Some((_, files)) => {
                let files = value("-f", "--file").map_or_else(|| files.to_vec(), |file| vec![file]);
                paths.extend(files.iter().map(|file| format!("{}/{file}", value("-C", "--directory").unwrap_or("."))));
            }
            None if is_in("include -include sinclude wildcard", program) => {
                paths.extend(arguments.iter().map(|path| (*path).to_owned()))
            }
            None if program == "cd" => {
                folders.extend(operand.and_then(|to| join(folders.last()?, to)).filter(|_| folders.len() < 8))
            }
            None if is_in(SHELLS, name)
                && arguments.iter().any(|word| word.starts_with('-') && word.ends_with('c')) =>
            {
                found.extend(mentions(operand.unwrap_or_default()));
            }
            None if arguments.first().is_some_and(|first| ["-m", "-c", "--test", "--check", "-n"].contains(first)) => {}
            None if [".", "source"].contains(&program) || is_in(SHELLS, name) || is_in(INTERPRETERS, name) => {
                paths.extend(operand.map(str::to_owned));
            }
            None => {}
        }
        for path in paths {
            // Of `$ROOT/ci/lint.sh`, and of what follows a `$(…)`, only the end is known.
            let known = path
                .rsplit_once('$')
                .map_or(path.as_str(), |(_, end)| end.split_once('/').map_or("", |(_, rest)| rest));
            let sourced = [".", "source"].contains(&program);
            found.extend(folders.iter().map(|folder| Mention { path: format!("./{folder}/{known}"), sourced }));
        }
    }
    found
}

pub(super) fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// `None` if the result is outside the repository.
pub(super) fn join(folder: &str, relative: &str) -> Option<String> {
    if relative.starts_with('/') {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(command: &str) -> Vec<String> {
        mentions(command).iter().filter_map(|mention| join("", &mention.path)).collect()
    }

    #[test]
    fn scripts_are_found_however_they_are_started() {
        for (command, script) in [
            ("./gate.sh --fast", "gate.sh"),
            ("bash -eu -o pipefail ci/run", "ci/run"),
            ("CI=1 timeout 10m 'my dir/gate'", "my dir/gate"),
            ("cd web && ./test.sh", "web/test.sh"),
            ("uv run python3.12 tools/check.py | tee out", "tools/check.py"),
            ("sh -c './a.sh && ./b.sh'", "b.sh"),
            ("\"$PWD/ci/lint.sh\"", "ci/lint.sh"),
            ("\"$(git rev-parse --show-toplevel)/ci/lint.sh\"", "ci/lint.sh"),
            ("make -C native check", "native/Makefile"),
            ("-include rules.mk local.mk", "local.mk"),
            ("\t@$(MAKE) -Csub check", "sub/Makefile"),
            ("make --directory=sub --file ci.mk", "sub/ci.mk"),
        ] {
            assert!(paths(command).contains(&script.to_owned()), "{command}: {:?}", paths(command));
        }
    }

    #[test]
    fn files_that_are_only_read_are_not_scripts() {
        for command in ["pytest tests/test_a.py", "grep -q x src/a.sh", "python -m mypy app.py", "sh -n app.sh"] {
            assert_eq!(paths(command), Vec::<String>::new(), "{command}");
        }
    }
}
