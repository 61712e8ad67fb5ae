//! The documents, checked against the code.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::CommandFactory;
use esclusa::config::Config;
use serde_json::Value;

use crate::world::World;

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn documents() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    pages.chain([root.join("README.md")]).filter(|path| path.extension().is_some_and(|end| end == "md")).collect()
}

fn fenced<'a>(document: &'a str, language: &str) -> Vec<&'a str> {
    document.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

/// The code in the first cell of each table row.
fn first_cells(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next())
}

#[test]
fn the_command_reference_has_exactly_the_commands_and_their_options() {
    let reference = read("docs/commands.md");
    let tables = reference.split("## Exit codes").next().unwrap();
    let options = |usage: &str| {
        usage
            .split([' ', '[', ']', '|'])
            .filter_map(|word| Some(word.strip_prefix("--")?.to_owned()))
            .filter(|name| !name.is_empty())
            .collect()
    };
    let documented: BTreeSet<(String, BTreeSet<String>)> =
        first_cells(tables).map(|usage| (usage.split(' ').next().unwrap().to_owned(), options(usage))).collect();
    let real = |command: &clap::Command| {
        let arguments = command.get_arguments().chain(command.get_subcommands().flat_map(clap::Command::get_arguments));
        (
            command.get_name().to_owned(),
            arguments
                .filter(|argument| !argument.is_hide_set())
                .filter_map(|argument| argument.get_long())
                .map(str::to_owned)
                .collect(),
        )
    };
    let real = esclusa::cli::Cli::command().get_subcommands().map(real).collect();
    assert_eq!(documented.symmetric_difference(&real).collect::<Vec<_>>(), Vec::<&(String, BTreeSet<String>)>::new());
}

#[test]
fn the_settings_reference_has_exactly_the_keys() {
    let (reference, schema) = (read("docs/config.md"), schemars::schema_for!(Config).to_value());
    let keys = |table: &Value| table["properties"].as_object().unwrap().keys().cloned().collect::<BTreeSet<_>>();
    let section =
        |heading: &str| reference.split(&format!("\n## {heading}\n")).nth(1).unwrap().split("\n## ").next().unwrap();
    let listed = |heading: &str| first_cells(section(heading)).map(str::to_owned).collect::<BTreeSet<_>>();
    let tables = ["step", "setup", "gate", "review", "forge"].map(str::to_owned).into();
    assert_eq!(listed("Top level"), &keys(&schema) - &tables);
    for (heading, name) in [("`[[step]]`", "Step"), ("`[[setup]]`", "Setup"), ("`[gate]`", "GateSettings")] {
        assert_eq!(listed(heading), keys(&schema["$defs"][name]), "{heading}");
    }
    for (table, name) in [("[review]", "ReviewSettings"), ("[forge]", "ForgeSettings")] {
        let row =
            section("`[review]` and `[forge]`").lines().find(|line| line.starts_with(&format!("| `{table}`"))).unwrap();
        assert_eq!(
            row.split('`').skip(3).step_by(2).map(str::to_owned).collect::<BTreeSet<_>>(),
            keys(&schema["$defs"][name])
        );
    }
}

#[test]
fn every_sample_of_settings_parses_and_every_link_leads_somewhere() {
    for path in documents() {
        let document = read(&path);
        // Samples of other tools' settings have tables that esclusa's lack.
        for sample in fenced(&document, "toml")
            .into_iter()
            .filter(|sample| !sample.contains("sandbox") && !sample.contains("mcp_servers"))
        {
            let step = if sample.contains("[[step]]") { "" } else { crate::world::CONFIG };
            Config::parse(format!("{sample}\n{step}").as_bytes()).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        }
        for target in document
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next())
            .filter(|target| !target.contains("://"))
        {
            assert!(path.parent().unwrap().join(target).exists(), "{path:?} links to {target}");
        }
    }
}

#[test]
fn the_readmes_first_landing_works_as_written() {
    let world = World::empty();
    world.commit(&world.repo, "Start", &[("gate.sh", "#!/bin/sh\ntrue\n")]);
    let agent = "#!/bin/sh\necho work > work.txt && git add . && git commit -qm Work && esclusa propose\n";
    world.write(&world.bin, &[("claude", agent)]);
    let readme = read("README.md");
    let commands = fenced(&readme, "sh").into_iter().find(|block| block.contains("esclusa init")).unwrap();
    assert!(commands.lines().count() <= 4, "with the install, a first landing takes five commands");
    for line in commands.lines() {
        let words = shlex::split(line).unwrap();
        let mut terminal = crate::terminal::Terminal::open(
            &world,
            &words[1..].iter().map(String::as_str).collect::<Vec<_>>(),
            100,
            40,
        );
        terminal.press("y\r");
        assert_eq!(terminal.exit_code(), 0, "{line}");
    }
    assert_eq!(world.git(&["show", "main:work.txt"]), "work");
}
