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
