//! Drafts for made-up projects, read back through the real config parser.

mod adopting;
mod ecosystems;
mod engine;

use super::{Draft, Project, draft};
use crate::config::Config;

/// A file is executable if it starts with `#!/bin/sh`. Every tool is there but the `missing` ones and the auditors.
struct Fake {
    paths: Vec<String>,
    texts: Vec<String>,
    missing: Vec<&'static str>,
}

impl Project for Fake {
    fn files(&self) -> &[String] {
        &self.paths
    }

    fn read(&self, path: &str) -> Option<String> {
        Some(self.texts[self.paths.iter().position(|known| known == path)?].clone())
    }

    fn is_executable(&self, path: &str) -> bool {
        self.read(path).is_some_and(|text| text.starts_with("#!/bin/sh"))
    }

    fn has_tool(&self, name: &str) -> bool {
        !self.missing.contains(&name)
    }
}

fn project(files: &[(&str, &str)]) -> Fake {
    let (paths, texts) = files.iter().map(|&(path, text)| (path.to_owned(), text.to_owned())).unzip();
    Fake { paths, texts, missing: vec!["cargo-audit", "govulncheck"] }
}

fn drafted(files: &[(&str, &str)]) -> (Draft, Config) {
    let draft = draft(&project(files)).expect("something is recognised");
    let config = parsed(&draft);
    (draft, config)
}

fn parsed(draft: &Draft) -> Config {
    Config::parse(draft.toml().as_bytes()).unwrap_or_else(|error| panic!("{error}\n{}", draft.toml()))
}

fn names(config: &Config) -> Vec<&str> {
    config.steps.iter().map(|step| step.name.as_str()).collect()
}

fn run<'a>(config: &'a Config, step: &str) -> &'a str {
    config.step(step).and_then(|step| step.run.as_deref()).unwrap_or_else(|| panic!("no {step}: {:?}", names(config)))
}

fn has_note(draft: &Draft, words: &str) -> bool {
    draft.notes.iter().any(|note| note.contains(words))
}

const LARAVEL: [(&str, &str); 8] = [
    ("artisan", ""),
    ("composer.json", r#"{"require-dev": {"laravel/pint": "1", "larastan/larastan": "3", "pestphp/pest": "3"}}"#),
    ("composer.lock", "{}"),
    ("phpstan.neon", ""),
    ("package.json", r#"{"scripts": {"build": "vite build", "dev": "vite"}}"#),
    ("package-lock.json", "{}"),
    ("resources/views/app.blade.php", "@vite(['resources/js/app.js'])"),
    ("tests/TestCase.php", ""),
];
