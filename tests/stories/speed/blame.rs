use serde_json::{Value, json};

use crate::queue::gate::step;
use crate::queue::main_job::{CALL_OLD_NAME, RENAME};
use crate::world::{CONFIG, RED, World, hold, wait_until};

#[test]
fn among_thirty_landings_the_one_that_clashes_is_named_in_few_runs() {
    let world = World::with_config(&(step("lint", "true", "") + CONFIG));
    let old = world.branch("caller", CALL_OLD_NAME);
    let ids: Vec<_> =
        (1..=30).map(|number| world.propose(&format!("n{number}"), if number == 19 { RENAME } else { &[] })).collect();
    world.approve(&ids).ok();
    world.settle();
    let (tests, lints) = (world.lines("runs").len(), world.lines("steps").len());
    let bounced = world.run_in(&old, &["propose", "--wait", "--json"]).exits(10).json();
    assert_eq!(
        json!([bounced["clashes_with"], bounced["blame"], bounced["clashes"][0]["title"]]),
        json!([[19], "clash", "n19"])
    );
    let extra = world.lines("runs").len() - tests - 1;
    println!("{extra} extra runs");
    assert!(extra <= 8 && world.lines("steps").len() == lints + 1, "{extra} extra runs");
}

#[test]
fn no_landing_is_blamed_for_a_red_that_does_not_repeat() {
    let world = World::new();
    let old = world.branch("moody", &[("tests/moody.sh", "[ -e @MARKS@/mood ] || { touch @MARKS@/mood; false; }\n")]);
    world.land("innocent", &[]);
    let bounced = world.run_in(&old, &["propose", "--wait", "--json"]).exits(10).json();
    assert_eq!(json!([bounced["clashes_with"], bounced["blame"]]), json!([[], "unknown"]));
}

#[test]
fn an_old_base_that_is_red_by_now_does_not_make_a_proposal_red_by_itself() {
    let world = World::with(&[("tests/audit.sh", "[ ! -e @MARKS@/advisory ] || [ -e cure.txt ]\n")]);
    let old = world.branch("caller", CALL_OLD_NAME);
    world.land("rename", RENAME);
    world.land("cure", &[]);
    world.mark("advisory");
    assert_eq!(world.run_in(&old, &["propose", "--wait", "--json"]).exits(10).json()["blame"], "unknown");
}

#[test]
fn the_search_for_a_cause_gives_way_to_approved_work() {
    let world = World::new();
    let old = world.branch("caller", &[CALL_OLD_NAME[0], ("tests/zlast.sh", &hold("search"))]);
    world.land("rename", RENAME);
    let bounced = world.propose_in(&old);
    world.await_mark("search.started");
    world.land("urgent", &[]);
    assert_eq!(world.show(bounced)["blame"], "searching");
    world.mark("search.go");
    world.settle();
    assert_eq!(world.show(bounced)["clashes_with"], json!([1]));
}

#[test]
fn a_step_that_fails_and_then_passes_on_the_same_input_is_flaky() {
    let world = World::new();
    let dir = world.branch("a", &[("tests/moody.sh", "[ -e @MARKS@/mood ]\n")]);
    world.run_in(&dir, &["check"]).exits(10);
    world.mark("mood");
    assert_eq!(world.run_in(&dir, &["check", "--json"]).ok().json()["steps"][0]["status"], "flaky");
}

#[test]
fn notify_hears_once_of_each_thing_that_needs_a_person_lands_or_bounces() {
    let world = World::with_config(&format!("notify = 'cat >> @MARKS@/events; false'\n{CONFIG}"));
    world.run_in(&world.branch("$(a)", &[]), &["propose", "--wait"]).exits(3);
    world.settle();
    world.approve(&[1]).ok();
    world.propose("b", RED);
    wait_until("three events", || world.lines("events").len() >= 3);
    world.settle();
    let event = |line: &String| serde_json::from_str::<Value>(line).unwrap();
    let mut events: Vec<_> = world
        .lines("events")
        .iter()
        .map(event)
        .map(|event| format!("{} {}", event["event"], event["proposal"]["branch"]))
        .collect();
    events.sort();
    assert_eq!(events, [r#""bounced" "agent/b""#, r#""landed" "agent/$(a)""#, r#""needs-person" "agent/$(a)""#]);
}
