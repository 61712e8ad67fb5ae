//! Follows a line's commands in order, tracking the directory and the branch that each would run on.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use super::git::{self, Target};
use super::shell::{self, Item, MAX_DEPTH};
use super::{Head, Protected, Refusal};

const KEYWORDS: [&str; 9] = ["!", "{", "if", "then", "elif", "else", "while", "until", "do"];
const SHELLS: [&str; 5] = ["sh", "bash", "zsh", "dash", "ksh"];
/// Ways to spell a directory of the same worktree.
const SAME_WORKTREE: [&str; 4] = ["$PWD", "${PWD}", "$(pwd)", "$(git rev-parse --show-toplevel)"];

/// `None` once it depends on something that only the shell knows.
type Directory = Option<PathBuf>;

type PushedTo<'a> = &'a dyn Fn(&Path, &str) -> Option<String>;

pub(super) struct Walk<'a> {
    protected: Protected<'a>,
    head_of: &'a mut dyn FnMut(&Path) -> Head,
    pushed_to: PushedTo<'a>,
    heads: HashMap<PathBuf, Head>,
    /// The branches that the line has checked out so far, and where.
    switches: Vec<(Directory, String)>,
}

impl<'a> Walk<'a> {
    pub fn new(protected: Protected<'a>, head_of: &'a mut dyn FnMut(&Path) -> Head, pushed_to: PushedTo<'a>) -> Self {
        Self { protected, head_of, pushed_to, heads: HashMap::new(), switches: Vec::new() }
    }

    pub fn script(&mut self, line: &str, directory: Directory, depth: usize) -> Option<Refusal> {
        if depth > MAX_DEPTH || !line.contains("git") {
            return None;
        }
        self.list(&shell::parse(line), directory, depth)
    }

    fn list(&mut self, items: &[Item], mut directory: Directory, depth: usize) -> Option<Refusal> {
        let mut earlier = Vec::new();
        for item in items {
            let refusal = match item {
                Item::Subshell(inner) => self.list(inner, directory.clone(), depth + 1),
                Item::Command { words, input } => {
                    let (words, runs_in) = unwrap(words, directory.clone());
                    let Some((program, arguments)) = words.split_first() else { continue };
                    let operand = arguments.iter().find(|word| *word == "-" || !word.starts_with('-'));
                    match (file_name(program), operand.map(String::as_str)) {
                        ("popd", _) | ("cd", Some("-")) => directory = earlier.pop().flatten(),
                        ("cd" | "pushd", to) => {
                            earlier.push(directory);
                            directory = enter(runs_in.clone(), to.unwrap_or("~"));
                        }
                        _ => {}
                    }
                    self.program(file_name(program), arguments, input, runs_in, depth)
                }
            };
            if refusal.is_some() {
                return refusal;
            }
        }
        None
    }

    fn program(&mut self, name: &str, words: &[String], input: &str, at: Directory, depth: usize) -> Option<Refusal> {
        match name {
            "git" => self.git(words, input, at),
            "eval" => self.script(&words.join(" "), at, depth + 1),
            _ if SHELLS.contains(&name) => {
                let is_dash_c = |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
                let script = match words.iter().position(is_dash_c) {
                    Some(flag) => words[flag..].iter().find(|word| !word.starts_with('-'))?,
                    None => input,
                };
                self.script(script, at, depth + 1)
            }
            _ => None,
        }
    }

    fn git(&mut self, words: &[String], input: &str, mut directory: Directory) -> Option<Refusal> {
        let mut words = words.iter();
        let subcommand = loop {
            match words.next()?.as_str() {
                "-C" | "--git-dir" => directory = enter(directory, words.next()?),
                "-c" | "--work-tree" | "--namespace" | "--config-env" => drop(words.next()),
                "-h" | "--help" => return None,
                word => match word.strip_prefix("--git-dir=") {
                    Some(path) => directory = enter(directory, path),
                    None if word.starts_with('-') => {}
                    None => break word,
                },
            }
        };
        let effect = git::effect(subcommand, words.as_slice(), input, self.protected);
        if let Some(branch) = effect.targets.iter().find_map(|&target| self.protected_branch(target, &directory)) {
            return Some(Refusal { subcommand: subcommand.to_owned(), branch: branch.to_owned() });
        }
        self.switches.extend(effect.switches_to.map(|branch| (directory, branch.to_owned())));
        None
    }

    fn protected_branch(&mut self, target: Target<'_>, directory: &Directory) -> Option<&'a str> {
        let mut protected = [self.protected.main, self.protected.stage].into_iter();
        let branch = match target {
            Target::Named(pattern) => protected.find(|branch| git::names_branch(pattern, branch))?,
            Target::PushDefault => {
                let current = self.current_branch(directory);
                let destination = (self.pushed_to)(directory.as_ref()?, &current)?;
                protected.find(|branch| git::names_branch(&destination, branch))?
            }
            Target::Current => {
                let current = self.current_branch(directory);
                protected.find(|branch| *branch == current)?
            }
        };
        (self.head(directory) != Some(Head::Elsewhere)).then_some(branch)
    }

    /// The branch after the line's earlier switches; empty if detached or unknown.
    fn current_branch(&mut self, directory: &Directory) -> String {
        let head = self.head(directory);
        let mut current = if let Some(Head::Branch(name)) = &head { name.clone() } else { String::new() };
        let mut previous = String::new();
        for (place, branch) in self.switches.clone() {
            // A branch is checked out in one worktree only, so it tells which folders belong together.
            if place == *directory || (matches!(head, Some(Head::Branch(_))) && self.head(&place) == head) {
                let next = if branch == "-" { previous } else { branch };
                previous = std::mem::replace(&mut current, next);
            }
        }
        current
    }

    fn head(&mut self, directory: &Directory) -> Option<Head> {
        Some(self.heads.entry(directory.clone()?).or_insert_with_key(|path| (self.head_of)(path)).clone())
    }
}

/// Drops keywords, assignments and programs that only start another, and returns where the rest would run.
fn unwrap(mut words: &[String], mut directory: Directory) -> (&[String], Directory) {
    let mut wrapper = None;
    while let [word, rest @ ..] = words {
        let assignment = word.split_once('=').filter(|(name, _)| name.chars().all(|c| c.is_alphanumeric() || c == '_'));
        words = match (wrapper, assignment, rest) {
            (_, Some(("GIT_DIR", path)), _) => {
                directory = enter(directory, path);
                rest
            }
            (_, Some(_), _) => rest,
            (Some(("env", _)), _, [path, rest @ ..]) if word == "-C" || word == "--chdir" => {
                directory = enter(directory, path);
                rest
            }
            (Some((_, valued)), _, [_, rest @ ..]) if str::split(valued, ' ').any(|option| option == word) => rest,
            (Some(_), _, _) if word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) => rest,
            _ if KEYWORDS.contains(&word.as_str()) => rest,
            _ => match wrapper_options(file_name(word)) {
                Some(valued) => {
                    wrapper = Some((file_name(word), valued));
                    rest
                }
                None => break,
            },
        };
    }
    (words, directory)
}

/// For a program that runs its arguments, its options that take a value.
fn wrapper_options(program: &str) -> Option<&'static str> {
    Some(match program {
        "env" => "-u --unset",
        "sudo" | "doas" => "-u -g",
        "timeout" => "-s -k --signal --kill-after",
        "xargs" => "-I -d -a",
        "command" | "builtin" | "exec" | "time" | "nice" | "nohup" | "setsid" | "stdbuf" => "",
        _ => return None,
    })
}

fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

fn enter(from: Directory, path: &str) -> Directory {
    let below = |start: &str| path.strip_prefix(start).filter(|rest| rest.is_empty() || rest.starts_with('/'));
    let (mut directory, path) = if let Some(rest) = ["~", "$HOME", "${HOME}"].into_iter().find_map(below) {
        (std::env::home_dir()?, rest.trim_start_matches('/'))
    } else if let Some(rest) = SAME_WORKTREE.into_iter().find_map(below) {
        (from?, rest.trim_start_matches('/'))
    } else {
        (if path.starts_with('/') { PathBuf::new() } else { from? }, path)
    };
    if path.contains(['$', '`', '*']) {
        return None;
    }
    for part in Path::new(path).components() {
        match part {
            Component::ParentDir => drop(directory.pop()),
            Component::CurDir => {}
            part => directory.push(part),
        }
    }
    Some(directory)
}
