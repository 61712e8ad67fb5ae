//! Each input to a pass's key, changed alone.

use std::path::Path;

use crate::queue::gate::step;
use crate::world::{Files, World, hold, wait_until};

const SHARED: &str = "[gate]\nfiles = [\"rules/**\"]\ncopy = [\".env\"]\npass_env = [\"TOKEN\"]\n[[setup]]\nrun = \"true\"\npaths = [\"lock\"]\n";

/// A step that depends on `web/` alone, so that each other input shows by itself.
fn project(keys: &str) -> World {
    let config = format!("{SHARED}{}", step("build", "./gate.sh", keys));
    World::with(&[
        ("esclusa.toml", &config),
        ("web/app.js", "1"),
        ("lock", "1"),
        ("rules/a", "1"),
        (".gitignore", ".env\n"),
    ])
}

/// Whether a `check` ran the branch's own version of the step.
fn runs(world: &World, dir: &Path) -> bool {
    world.run_in(dir, &["check", "--json"]).ok().json()["steps"][0]["status"] != "reused"
}

#[test]
fn with_paths_only_those_paths_the_gate_and_the_setup_inputs_count() {
    let world = project("paths = [\"web/**\"]");
    assert!(runs(&world, &world.branch("first", &[])));
    assert!(!runs(&world, &world.branch("unrelated", &[])));
    let definition = format!("{SHARED}{}", step("build", "./gate.sh && true", "paths = [\"web/**\"]"));
    let changes: [(&str, Files); 6] = [
        ("path", &[("web/app.js", "2")]),
        ("new-path", &[("web/new.js", "")]),
        ("setup-input", &[("lock", "2")]),
        ("gate-file", &[("rules/a", "2")]),
        ("script", &[("gate.sh", "#!/bin/sh\n")]),
        ("definition", &[("esclusa.toml", &definition)]),
    ];
    for (name, files) in changes {
        let dir = world.branch(name, files);
        assert_eq!((runs(&world, &dir), runs(&world, &dir)), (true, false), "{name}");
    }
}

#[test]
fn a_copied_file_and_a_passed_value_count() {
    let mut world = project("");
    let dir = world.branch("a", &[]);
    assert_eq!((runs(&world, &dir), runs(&world, &dir)), (true, false));
    for content in ["A=1", "A=2"] {
        world.write(&world.repo, &[(".env", content)]);
        assert_eq!((runs(&world, &dir), runs(&world, &dir)), (true, false));
    }
    for value in ["one", "two"] {
        world.env = vec![("TOKEN".into(), value.into())];
        assert_eq!((runs(&world, &dir), runs(&world, &dir)), (true, false));
    }
}

#[test]
fn without_paths_the_base_tree_the_candidate_tree_and_the_commit_count() {
    let world = project("");
    let dir = world.branch("a", &[("one", ""), ("two", "")]);
    assert!(runs(&world, &dir));
    world.git_in(&dir, &["commit", "--quiet", "--amend", "-m", "Only the commit differs"]);
    assert!(runs(&world, &dir));
    world.land("half", &[("one", "")]);
    assert!(runs(&world, &dir), "the same candidate tree, on another base");
    world.write(&dir, &[("two", "edited")]);
    assert_eq!((runs(&world, &dir), runs(&world, &dir)), (true, false));
}

#[test]
fn a_pass_from_before_the_approval_must_still_be_valid() {
    let (expiring, world) = (project("max_age = \"0s\""), project(""));
    for (world, edits) in [(&expiring, &[][..]), (&world, &[(".env", "edited since")][..])] {
        let id = world.propose("a", &[]);
        // A second guess keeps the conductor, and its verdict on the first, alive.
        world.propose("b", &[("tests/held.sh", &hold("gate"))]);
        world.await_mark("gate.started");
        world.write(&world.repo, edits);
        world.approve(&[id]).ok();
        assert_eq!(world.show(id)["steps"].as_array().unwrap().last().unwrap()["status"], "passed");
    }
}

#[test]
fn a_persons_values_reach_a_conductor_that_an_agent_started() {
    let mut world =
        World::with_config(&format!("{SHARED}{}", step("test", "echo $TOKEN >> @MARKS@/tokens; ./gate.sh", "")));
    world.env = vec![("TOKEN".into(), "agent".into())];
    let id = world.propose("a", &[]);
    world.propose("b", &[("tests/held.sh", &hold("gate"))]);
    world.await_mark("gate.started");
    world.env = vec![("TOKEN".into(), "person".into())];
    world.approve(&[id]).ok();
    assert_eq!(world.lines("tokens")[..3], ["agent", "agent", "person"]);
}

#[test]
fn check_and_the_queue_share_passes_and_work_in_flight() {
    let world = World::with(&[("tests/held.sh", &hold("gate"))]);
    let dir = world.branch("a", &[]);
    let id = world.propose_in(&dir);
    world.await_mark("gate.started");
    let checks: Vec<_> = (0..4).map(|_| world.spawn_in(&dir, &["check"])).collect();
    wait_until("all checks", || {
        world.status()["conductor"]["runs"][0]["tokens"].as_array().is_some_and(|tokens| tokens.len() == 4)
    });
    world.mark("gate.go");
    checks.into_iter().for_each(|check| drop(check.finish().ok()));
    world.approve(&[id]).ok();
    assert_eq!(world.lines("runs").len(), 1);
}

#[test]
fn a_step_that_is_needed_runs_whenever_its_dependant_does() {
    let world = World::with_config(
        &(step("build", "touch built", "paths = [\"web/**\"]") + &step("test", "[ -e built ]", "needs = [\"build\"]")),
    );
    world.land("a", &[]);
    world.land("b", &[]);
    assert_eq!(world.lines("steps"), ["build", "test", "build", "test"]);
}

#[test]
fn paths_that_match_nothing_vouch_for_nothing() {
    let world = project("paths = [\"wbe/**\"]");
    world.land("a", &[]);
    world.run_in(&world.branch("b", crate::world::RED), &["check"]).exits(10);
}
