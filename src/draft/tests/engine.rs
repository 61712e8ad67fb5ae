use super::*;
use crate::draft::condition::{Condition, Question};
use crate::draft::folder::Folder;
use crate::draft::preset::PRESETS;

#[test]
fn a_project_with_nothing_to_check_gets_no_draft() {
    assert!(draft(&project(&[("README.md", ""), ("docs/requirements.txt", ""), ("docs/conf.py", "")])).is_none());
    assert!(draft(&project(&[("package.json", "{ broken")])).is_none());
}

#[test]
fn a_switched_off_step_is_a_comment_that_nothing_needs() {
    let (mut draft, _) = drafted(&LARAVEL);
    draft.switch_off("node-build", "exit 1\n[[step]]\x1b[31m");
    draft.switch_off("php-test", "red");
    let config = parsed(&draft);
    assert!(config.step("node-build").is_none());
    assert!(config.step("php-test").unwrap().needs.is_empty());
    assert!(draft.toml().contains("# Switched off: exit 1 [[step]]␛[31m\n# [[step]]\n# name = \"node-build\"\n"));
}

#[test]
fn the_last_step_stays_on() {
    let (mut draft, _) = drafted(&[("package.json", r#"{"scripts": {"lint": "eslint .", "build": "vite build"}}"#)]);
    assert!(draft.is_optional("build") && !draft.is_optional("unknown"));
    draft.switch_off("lint", "red");
    assert!(!draft.is_optional("build"));
    draft.switch_off("build", "red");
    assert_eq!(names(&parsed(&draft)), ["build"]);
}

#[test]
fn folders_of_any_name_get_their_own_steps() {
    let manifest = "\u{feff}{\"scripts\": {\"test\": \"mocha\"}}";
    let (_, config) =
        drafted(&[("Cargo.toml", ""), ("a/[my] web/package.json", manifest), ("b/myweb/package.json", manifest)]);
    assert_eq!(names(&config), ["rust-format", "rust-lint", "rust-test", "myweb-test", "myweb2-test"]);
    assert_eq!(run(&config, "myweb-test"), "cd 'a/[my] web' && npm run test");
    assert!(config.setup[0].paths.covers("a/[my] web/package.json"));
    assert!(!config.setup[0].paths.covers("b/myweb/package.json"));
}

#[test]
fn missing_tools_are_named() {
    let missing = vec!["cargo", "cargo-clippy"];
    let draft = draft(&Fake { missing, ..project(&[("Cargo.toml", "")]) }).unwrap();
    assert_eq!(names(&parsed(&draft)), ["format", "test"]);
    assert!(has_note(&draft, "no lint step, since `cargo-clippy`") && has_note(&draft, "`cargo` is not on PATH"));
}

/// A misspelt name in a preset would otherwise panic only for the projects that reach it.
#[test]
fn presets_name_only_their_own_facts_and_words() {
    let empty = project(&[]);
    for preset in PRESETS.iter() {
        let choices = || preset.words.values().flatten().chain(&preset.note);
        let mut conditions: Vec<&Condition> = preset.facts.values().flatten().collect();
        conditions.extend(choices().flat_map(|choice| &choice.when));
        conditions.extend(preset.env.iter().flat_map(|rule| &rule.when));
        conditions.extend(preset.setup.iter().flat_map(|rule| &rule.when));
        conditions.extend(preset.step.iter().flat_map(|rule| &rule.when));
        for (_, question) in conditions.iter().flat_map(|condition| &condition.0) {
            if let Question::Fact(name) = question {
                assert!(preset.facts.contains_key(name), "{}: {name}", preset.id);
            }
        }
        let mut texts: Vec<_> = choices().map(|choice| &choice.is).collect();
        texts.extend(preset.setup.iter().flat_map(|rule| rule.paths.iter().chain([&rule.run])));
        texts.extend(preset.step.iter().flat_map(|rule| rule.paths.iter().chain(&rule.needs).chain([&rule.run])));
        for text in texts {
            assert!(!Folder::new(&empty, preset, "").fill(&text.replace("{{script}}", "")).contains("{{"), "{text}");
        }
    }
}
