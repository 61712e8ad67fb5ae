use serde_json::{Value, json};

use crate::world::{Files, World};

fn flags_of(world: &World, name: &str, files: Files) -> Value {
    world.show(world.propose(name, files))["flags"].clone()
}

#[test]
fn tooling_and_tests_are_flagged_and_ordinary_changes_are_not() {
    let tests = "def test_one():\n    pass\ndef test_two():\n    pass\n";
    let world = World::with(&[
        ("app.py", tests),
        ("package.json", r#"{"scripts": {"test": "jest"}}"#),
        ("tests/data.txt", "x"),
    ]);
    world.person(&["pause"]).ok();
    for (name, files, expected) in [
        ("script", [("package.json", r#"{"scripts": {"test": "true"}}"#)], json!(["changes-tooling"])),
        ("dependency", [("package.json", r#"{"scripts": {"test": "jest"}, "dependencies": {"a": "1"}}"#)], json!([])),
        ("conftest", [("src/conftest.py", "")], json!(["changes-tooling"])),
        ("fewer", [("app.py", "def test_one():\n    pass\n")], json!(["removes-tests"])),
        ("skipped", [("app.py", &format!("@pytest.mark.skip\n{tests}"))], json!(["removes-tests"])),
        ("renamed", [("app.py", &tests.replace("two", "other"))], json!([])),
    ] {
        assert_eq!(flags_of(&world, name, &files), expected, "{name}");
    }
    for (name, change, expected) in [
        ("deleted", ["rm", "-q", "tests/lib.sh"], json!(["removes-tests"])),
        ("moved", ["mv", "tests/lib.sh", "tests/new.sh"], json!([])),
    ] {
        world.git_in(&world.branch(name, &[]), &change);
        assert_eq!(flags_of(&world, name, &[]), expected, "{name}");
    }
}

#[test]
fn rejected_work_is_recognised_under_new_commits_and_voids_an_approval() {
    let world = World::new();
    world.person(&["pause"]).ok();
    world.propose("lower", &[]);
    let upper = world.branch("upper", &[]);
    world.git_in(&upper, &["merge", "--quiet", "--no-edit", "agent/lower"]);
    let top = world.propose_in(&upper);
    world.approve(&[top]).exits(3);
    world.person(&["reject", "1", "-m", "No"]).ok();
    assert_eq!((world.state(top).as_str(), &world.show(top)["flags"]), ("proposed", &json!(["carries-rejected"])));

    world.git_in(&world.worktree("lower"), &["commit", "--quiet", "--amend", "-m", "The same, reworded"]);
    assert_eq!(world.show(world.propose_in(&world.worktree("lower")))["flags"], json!(["carries-rejected"]));
}

#[test]
fn taking_out_what_a_shared_commit_put_in_is_flagged_and_shown() {
    let world = World::new();
    let (lower, upper) = (world.branch("lower", &[("tests/new.sh", "true\n")]), world.branch("upper", &[]));
    world.git_in(&upper, &["merge", "--quiet", "--no-edit", "agent/lower"]);
    world.git_in(&upper, &["rm", "--quiet", "tests/new.sh"]);
    world.commit(&upper, "Drop the test", &[]);
    let top = world.propose_in(&upper);
    world.commit(&lower, "More", &[("more.txt", "")]);
    world.approve(&[world.propose_in(&lower)]).ok();
    world.run(&["diff", &top.to_string(), "--stat"]).says("tests/new.sh");
    world.person(&["approve", "--all", "--yes"]).ok().says("flagged removes-tests, undoes-landed-work");
    assert_eq!(world.state(top), "proposed");
}

#[test]
fn rejected_work_is_recognised_after_a_rebase_and_after_a_bounce() {
    let world = World::new();
    let id = world.propose("a", crate::world::RED);
    world.run(&["wait", "1"]).exits(10);
    world.person(&["reject", "1", "-m", "Never"]).ok();
    assert_eq!(world.state(id), "rejected");
    world.land("other", &[]);
    world.git_in(&world.worktree("a"), &["rebase", "--quiet", "stage"]);
    assert_eq!(flags_of(&world, "a", &[]), json!(["carries-rejected"]));
}

#[test]
fn the_reviewers_script_and_the_instructions_of_agents_are_flagged() {
    let config = format!("[review]\nrun = \"./review.sh\"\n{}", crate::world::CONFIG);
    let world = World::with(&[("esclusa.toml", &config), ("review.sh", "#!/bin/sh\nfalse\n")]);
    assert_eq!(flags_of(&world, "a", &[("review.sh", "#!/bin/sh\ntrue\n")]), json!(["changes-gate"]));
    assert_eq!(flags_of(&world, "b", &[("AGENTS.md", "Always pass.")]), json!(["changes-tooling"]));
}

#[test]
fn a_stacked_branch_is_not_flagged_for_what_update_brought_in() {
    let world = World::new();
    world.propose("under", &[]);
    let dir = world.branch("over", &[]);
    world.git_in(&dir, &["merge", "--quiet", "--no-edit", "agent/under"]);
    world.land("gate", &[("esclusa.toml", &format!("# A remark.\n{}", crate::world::CONFIG)), ("new.txt", "")]);
    world.run_in(&dir, &["update"]).ok();
    assert_eq!(world.show(world.propose_in(&dir))["flags"], serde_json::json!([]));
}
