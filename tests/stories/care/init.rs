use std::fs;

use crate::terminal::Terminal;
use crate::world::{Files, World};

const SCRIPT: Files = &[("scripts/gate.sh", "#!/bin/sh\ngrep -q good state.txt\n"), ("state.txt", "good\n")];

fn project(files: Files) -> World {
    let world = World::empty();
    world.commit(&world.repo, "Start", files);
    world
}

#[test]
fn a_gate_script_is_adopted_and_only_the_settings_are_committed() {
    let world = project(SCRIPT);
    world.write(&world.repo, &[("staged.txt", "mine")]);
    world.git(&["add", "staged.txt"]);
    world.person(&["init", "--yes"]).ok().says("scripts/gate.sh");
    assert_eq!(world.git(&["show", "--name-only", "--format="]), "esclusa.toml");
    assert_eq!(world.git(&["status", "--porcelain"]), "A  staged.txt");

    let main = world.tip("main");
    world.person(&["init", "--yes"]).ok().says("set up already");
    assert_eq!((world.tip("main"), world.tip("stage")), (main.clone(), main));
    world.approve(&[world.propose("bad", &[("state.txt", "bad\n")])]).says("bounced");
    world.land("fine", &[]);
}

#[test]
fn a_drafted_step_that_the_project_fails_is_switched_off() {
    let manifest = "[package]\nname = \"shop\"\nversion = \"0.1.0\"\n";
    let world = project(&[("Cargo.toml", manifest), ("Cargo.lock", ""), ("src/lib.rs", ""), ("rustfmt.toml", "")]);
    world.write(&world.bin, &[("cargo", "#!/bin/sh\n[ \"$1\" != fmt ]\n")]);
    for tool in ["cargo-fmt", "rustfmt", "cargo-clippy"] {
        world.write(&world.bin, &[(tool, "#!/bin/sh\n")]);
    }
    world.person(&["init", "--yes"]).ok().says("on the project as it is");
    let settings = fs::read_to_string(world.repo.join("esclusa.toml")).unwrap();
    let line_of = |command: &str| settings.lines().find(|line| line.contains(command)).expect(&settings);
    assert!(line_of("cargo fmt").starts_with('#') && line_of("cargo test").starts_with("run"), "{settings}");
    world.land("one", &[]);
}

#[test]
fn nothing_is_committed_unasked_declined_or_red() {
    let world = project(SCRIPT);
    let main = world.tip("main");
    world.run(&["init"]).exits(3).says("nobody to ask");
    let mut asked = Terminal::open(&world, &["init"], 100, 50);
    asked.await_text("[y/N]");
    asked.press("n\r");
    assert_eq!((asked.exit_code(), world.tip("main"), world.git(&["status", "--porcelain"])), (1, main, String::new()));

    let broken = world.commit(&world.repo, "Break", &[("state.txt", "bad\n")]);
    world.person(&["init", "--yes"]).exits(10).says("does not pass");
    assert_eq!(world.tip("main"), broken);
    project(&[("notes.txt", "")]).person(&["init", "--yes"]).exits(1).says("[[step]]");
}

#[test]
fn settings_with_a_bom_and_crlf_work() {
    let world = World::with_config("\u{feff}[[step]]\r\nname = \"test\"\r\nrun = \"\"\"\r\n./gate.sh\r\n\"\"\"\r\n");
    world.land("one", &[]);
    assert!(world.has_mark("runs"));
}
