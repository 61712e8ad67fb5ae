use serde_json::json;

use crate::queue::main_job::{CALL_OLD_NAME, RENAME};
use crate::world::{World, hold, wait_until};

#[test]
fn approval_finds_the_verdicts_ready() {
    let world = World::new();
    let ids = ["a", "b", "c", "d", "e"].map(|name| world.propose(name, &[]));
    world.settle();
    assert_eq!(world.lines("runs").len(), 5);
    world.approve(&ids).ok();
    world.person(&["promote", "--yes"]).ok();
    assert_eq!((world.landed(), world.lines("runs").len()), (ids.to_vec(), 5));
}

#[test]
fn a_wrong_guess_is_cancelled_for_approved_work() {
    let world = World::new();
    let endless = format!("trap 'touch @MARKS@/cancelled; exit 1' TERM; {}", hold("guess"));
    let guessed = world.propose("guessed", &[("tests/endless.sh", &endless)]);
    world.await_mark("guess.started");
    let approved = world.land("approved", &[]);
    assert_eq!(
        (world.has_mark("cancelled"), world.landed(), world.state(guessed).as_str()),
        (true, vec![approved], "proposed")
    );
}

#[test]
fn a_guess_gives_way_to_a_check() {
    let world = World::new();
    world.propose("guessed", &[("tests/endless.sh", &hold("guess"))]);
    world.await_mark("guess.started");
    world.run_in(&world.branch("checked", &[]), &["check"]).ok();
    world.mark("guess.go");
    world.run(&["wait", "1"]).exits(3).says("green, needs approval");
}

#[test]
fn red_only_on_top_of_an_unapproved_proposal_is_no_bounce() {
    let world = World::new();
    let ids = [
        world.propose("a", &[]),
        world.propose("rename", RENAME),
        world.propose("b", &[]),
        world.propose("caller", CALL_OLD_NAME),
    ];
    world.settle();
    assert_eq!(json!([world.state(ids[3]), world.show(ids[3])["clashes_with"]]), json!(["proposed", [2]]));
    let runs = world.lines("runs").len();
    world.propose("later", &[]);
    world.settle();
    assert_eq!(world.lines("runs").len(), runs + 1, "the next conductor repeats no guess");
    world.run(&["withdraw", "2"]).ok();
    world.settle();
    assert_eq!(json!([world.show(ids[3])["forecast"], world.show(ids[3])["clashes_with"]]), json!(["green", []]));
}

#[test]
fn status_expects_a_time_from_past_runs() {
    let world = World::with(&[("tests/slow.sh", "sleep 0.2\n")]);
    world.land("measured", &[]);
    world.propose("running", &[("tests/held.sh", &hold("gate"))]);
    world.propose("behind", &[]);
    wait_until("the gate", || world.has_mark("gate.started"));
    assert!(world.status()["proposals"][1]["expected_seconds"].as_f64().unwrap() > 0.0);
    world.run(&["status"]).says("running test").says("to go");
}
