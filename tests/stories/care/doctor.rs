use std::fs;

use serde_json::json;

use crate::world::{CONFIG, RED, World};

#[test]
fn each_problem_comes_with_a_remedy_that_works() {
    let config = format!("[gate]\ncopy = [\".env\"]\n{CONFIG}[[step]]\nname = \"lint\"\nrun = \"true && lintish .\"\n");
    let world = World::with_config(&config);
    world.person(&["uninstall", "--guard-only"]).ok();
    world.write(&world.repo, &[("esclusa.toml", &format!("{config}# edited\n"))]);
    let ran = world.run(&["doctor"]).ok().says("not on the steps' PATH: lintish").says("`copy` names .env");
    ran.says("do not count yet").says("the guard is off").says("run `esclusa init`");

    world.write(&world.bin, &[("lintish", "#!/bin/sh\n")]);
    world.write(&world.repo, &[(".env", ""), ("esclusa.toml", &config)]);
    world.person(&["init"]).ok();
    world.propose("one", &[]);
    world.settle();
    let report = world.person(&["doctor", "--json"]).ok().json();
    let is_well = |check: &serde_json::Value| check["health"] == "ok" || check["topic"] == "disk";
    assert!(report["checks"].as_array().unwrap().iter().all(is_well), "{report}");

    world.git(&["update-ref", "-d", &format!("refs/esclusa/pins/{}", world.tip("agent/one"))]);
    world.run(&["doctor"]).exits(1).says("proposal 1 has lost its pin");
    world.git(&["-c", "core.hooksPath=/dev/null", "branch", "-f", "stage", "agent/one"]);
    world.run(&["doctor"]).says("stage was moved").says("resume --accept");
}

#[test]
fn it_works_where_nothing_else_does() {
    let world = World::empty();
    world.run_in(&world.home, &["doctor"]).exits(1).says("not inside a git repository");
    world.write(&world.repo, &[("esclusa.toml", "[[step]]\nname = \"a\"\nrnu = \"true\"\n")]);
    world.run(&["doctor"]).exits(1).says("not set up").says("rnu");

    world.begin(&[]);
    world.settle();
    let queue = world.state_dir().join("queue.jsonl");
    fs::write(&queue, "{\"format\":").unwrap();
    assert_eq!(world.run(&["doctor", "--prove", "--json"]).exits(1).says("is damaged").json()["healthy"], false);
    assert_eq!(fs::read(&queue).unwrap(), b"{\"format\":");
}

#[test]
fn the_marker_is_named_only_on_a_terminal() {
    let mut world = World::new();
    world.env.push(("AI_AGENT".into(), "1".into()));
    world.person(&["doctor"]).ok().says("since AI_AGENT is set");
    assert!(!world.run(&["doctor"]).ok().out.contains("AI_AGENT"));
}

#[test]
fn a_proof_tells_a_gate_that_can_fail_from_one_that_cannot_and_remembers_nothing() {
    let world = World::with_config(&format!("{CONFIG}[[step]]\nname = \"lax\"\nrun = \"sh -n <lib.sh || true\"\n"));
    let proof = world.run(&["doctor", "--prove", "--json"]).ok().json()["proof"].clone();
    assert_eq!(proof["steps"], json!([{"name": "test", "verdict": "red"}, {"name": "lax", "verdict": "green"}]));
    assert_eq!(world.run(&["stats", "--json"]).ok().json()["steps"], json!({}));
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    assert_eq!(world.run(&["check", "--json"]).ok().json()["steps"][0]["status"], "passed");

    let blind = World::with(&[("tests/lib.sh", ". @MARKS@/../repo/lib.sh\ngreet\n")]);
    blind.run(&["doctor", "--prove"]).exits(1).says("the gate stays green with 1 source file broken");
    World::with(RED).run(&["doctor", "--prove"]).exits(1).says("a red would prove nothing");
}

#[test]
fn it_looks_for_the_reviewer_the_notifier_and_the_remote() {
    let world = World::empty();
    let origin = world.root.join("origin.git");
    world.git(&["init", "--quiet", "--bare", origin.to_str().unwrap()]);
    world.git(&["remote", "add", "origin", origin.to_str().unwrap()]);
    let config =
        format!("remote = 'origin'\nnotify = 'ring-a-bell'\n{}[review]\nagent = 'gemini'\n", crate::world::CONFIG);
    world.begin(&[("esclusa.toml", &config)]);
    world.settle();
    world.run(&["doctor"]).says("gemini, ring-a-bell").says("origin can be read");
    std::fs::remove_dir_all(origin).unwrap();
    world.run(&["doctor"]).exits(1).says("origin.git");
}
