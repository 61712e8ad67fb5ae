//! The scripts of a `package.json`, and all that running one of them runs.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Project, commands, folder};

const RUNNERS: [&str; 9] =
    ["npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all", "npm-run-all2", "concurrently"];

pub struct Scripts(BTreeMap<String, String>);

impl Scripts {
    pub fn of(project: &dyn Project, prefix: &str) -> Self {
        let source = folder::read(project, &format!("{prefix}package.json"));
        let manifest: Value = serde_json::from_str(&source).unwrap_or_default();
        let scripts = manifest["scripts"].as_object().into_iter().flatten();
        Self(scripts.filter_map(|(name, body)| Some((name.clone(), body.as_str()?.to_owned()))).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Why a gate should not run this script, worded to follow "it".
    pub fn objection(&self, name: &str) -> Option<String> {
        let is_idle = |words: &Vec<String>| ["exit", "true", ":"].contains(&words[0].as_str());
        if commands::split(self.0.get(name)?).iter().all(is_idle) {
            return Some("is a placeholder".into());
        }
        commands::objection(&self.with_called(&format!("npm run {name}")))
    }

    /// The shell text, followed by each script that it runs, directly or not.
    pub fn with_called(&self, shell: &str) -> String {
        let mut texts = vec![shell];
        let mut reached = Vec::new();
        let mut next = 0;
        while let Some(text) = texts.get(next) {
            next += 1;
            for name in self.called_by(text) {
                for name in [format!("pre{name}"), name.to_owned(), format!("post{name}")] {
                    if let Some(body) = self.0.get(&name).filter(|_| !reached.contains(&name)) {
                        texts.push(body);
                        reached.push(name);
                    }
                }
            }
        }
        texts.join("\n")
    }

    fn called_by(&self, shell: &str) -> Vec<&str> {
        let commands = commands::split(shell);
        let arguments = commands.iter().flat_map(|words| words.iter().skip_while(|word| !RUNNERS.contains(&&***word)));
        let names = |argument: &str, name: &str| {
            let argument = argument.strip_prefix("npm:").or(argument.strip_prefix("pnpm:")).unwrap_or(argument);
            argument.split_once('*').map_or(argument == name, |(start, _)| !start.is_empty() && name.starts_with(start))
        };
        arguments.flat_map(|word| self.0.keys().filter(move |name| names(word, name))).map(String::as_str).collect()
    }
}
