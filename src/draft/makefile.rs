//! Reads a Makefile far enough to know its targets and what they run.

use std::collections::{BTreeMap, BTreeSet};

use super::commands;

#[derive(Default)]
pub struct Makefile {
    rules: BTreeMap<String, Rule>,
}

#[derive(Default)]
struct Rule {
    prerequisites: Vec<String>,
    recipe: String,
}

impl Makefile {
    pub fn parse(source: &str) -> Self {
        let mut rules = BTreeMap::<String, Rule>::new();
        let mut variables = BTreeMap::from([("MAKE".to_owned(), "make".to_owned())]);
        let mut targets = Vec::new();
        for line in source.replace("\\\n", " ").lines() {
            let (prerequisites, recipe) = if let Some(recipe) = line.strip_prefix('\t') {
                (String::new(), expand(recipe, &variables))
            } else {
                let line = expand(line.split('#').next().unwrap_or(line), &variables);
                let (head, recipe) = line.split_once(';').unwrap_or((&line, ""));
                if let Some((name, value)) = head.split_once('=') {
                    variables.insert(name.trim_end_matches([' ', '\t', ':', '?', '+']).into(), value.trim().into());
                    continue;
                }
                let Some((names, prerequisites)) = head.split_once(':') else { continue };
                targets = names.split_whitespace().map(str::to_owned).collect();
                (prerequisites.trim_start_matches(':').to_owned(), recipe.to_owned())
            };
            for target in &targets {
                let rule = rules.entry(target.clone()).or_default();
                rule.prerequisites.extend(prerequisites.split_whitespace().map(Into::into));
                rule.recipe += recipe.trim_start_matches([' ', '\t', '@', '-', '+']);
                rule.recipe.push('\n');
            }
        }
        Self { rules }
    }

    pub fn has(&self, target: &str) -> bool {
        self.rules.contains_key(target)
    }

    /// The target and all that making it makes.
    pub fn reached(&self, target: &str) -> BTreeSet<String> {
        let mut reached = BTreeSet::new();
        let mut open = vec![target.to_owned()];
        while let Some(target) = open.pop() {
            if let Some(rule) = self.rules.get(&target).filter(|_| reached.insert(target)) {
                let calls = commands::split(&rule.recipe).into_iter().filter(|words| words[0] == "make");
                open.extend(rule.prerequisites.iter().cloned().chain(calls.flatten()));
            }
        }
        reached
    }

    /// All the shell text that making the target runs.
    pub fn recipes(&self, target: &str) -> String {
        self.reached(target).iter().map(|target| self.rules[target].recipe.as_str()).collect()
    }
}

fn expand(line: &str, variables: &BTreeMap<String, String>) -> String {
    /// Variables that double each other would otherwise fill the memory.
    const LONGEST_VALUE: usize = 4096;
    let mut pieces = line.split('$');
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let reference = piece.strip_prefix(['(', '{']).and_then(|rest| rest.split_once([')', '}']));
        match reference.and_then(|(name, rest)| Some((variables.get(name)?, rest))) {
            Some((value, rest)) if value.len() <= LONGEST_VALUE => expanded.extend([value.as_str(), rest]),
            _ => expanded.extend(["$", piece]),
        }
    }
    expanded
}
