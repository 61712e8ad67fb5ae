use serde_json::json;

use crate::terminal::Terminal;
use crate::world::{Files, RED, World, hold};

pub const RENAME: Files = &[("lib.sh", "welcome() { echo hello; }\n"), ("tests/lib.sh", ". ./lib.sh\nwelcome\n")];
pub const CALL_OLD_NAME: Files = &[("tests/caller.sh", ". ./lib.sh\ngreet\n")];

#[test]
fn of_five_branches_two_land_and_three_bounce_with_their_reasons() {
    let world = World::new();
    let main = world.tip("main");
    let branches: [(&str, Files); 5] =
        [("a", RENAME), ("b", CALL_OLD_NAME), ("c", &[("lib.sh", "greet() { echo hi; }\n")]), ("d", RED), ("e", &[])];
    let ids = branches.map(|(name, files)| world.propose(name, files));
    let agents =
        || branches.map(|(name, _)| world.git_in(&world.worktree(name), &["status", "--porcelain=v2", "--branch"]));
    let before = agents();

    world.approve(&ids).exits(10);
    world.settle();

    assert_eq!(world.landed(), [1, 5]);
    assert_eq!(world.git(&["rev-list", "--first-parent", "--count", "main..stage"]), "2");
    let verdict = |id| {
        let shown = world.show(id);
        json!([
            shown["state"],
            shown["reason"]["kind"],
            shown["reason"]["step"],
            shown["reason"]["files"],
            shown["clashes_with"]
        ])
    };
    assert_eq!(verdict(2), json!(["bounced", "red", "test", [], [1]]));
    assert_eq!(verdict(3), json!(["bounced", "conflict", null, ["lib.sh"], [1]]));
    assert_eq!(verdict(4), json!(["bounced", "red", "test", [], []]));
    world
        .run(&["show", "2"])
        .says("green alone, but red with proposal 1")
        .says("-greet() {")
        .says("esclusa check --only test");
    world.run(&["wait", "3"]).exits(11).says("conflicts with proposal 1").says("esclusa update");
    world.run(&["wait", "4"]).exits(10).says("the sum is wrong").says("red by itself");
    assert_eq!((agents(), world.tip("main")), (before, main));

    world.person(&["promote", "--yes"]).ok();
    assert_eq!((world.tip("main"), world.git(&["status", "--porcelain"])), (world.tip("stage"), String::new()));
    assert!(world.repo.join("e.txt").exists());
}

#[test]
fn the_demo_plays_through_and_leaves_nothing_behind() {
    let mut world = World::empty();
    world.env.push(("TMPDIR".into(), world.marks.display().to_string()));
    let status = world.run(&["demo", "--json"]).ok().says("green alone, but red with proposal 1").json();
    let landed = status["recent"].as_array().unwrap().iter().filter(|proposal| proposal["state"] == "landed");
    assert_eq!((landed.count(), std::fs::read_dir(&world.marks).unwrap().count()), (2, 0));
}

#[test]
fn a_person_is_asked_and_ctrl_c_only_stops_the_watching() {
    let world = World::new();
    let id = world.propose("slow", &[("tests/slow.sh", &hold("slow"))]);
    let mut declining = Terminal::open(&world, &["approve", "1"], 100, 30);
    declining.await_text("Approve 1 proposal? [y/N]");
    assert!(declining.screen().contains("tests/slow.sh | 1 +"));
    declining.press("\r");
    assert_eq!((declining.exit_code(), world.state(id).as_str()), (1, "proposed"));

    let mut approving = Terminal::open(&world, &["approve", "1"], 100, 30);
    approving.await_text("[y/N]");
    approving.press("y\r");
    approving.await_text("proposal 1  test running");
    approving.press("\x03");
    assert_ne!(approving.exit_code(), 0);
    world.mark("slow.go");
    world.run(&["wait", "1"]).ok();
}
