//! A `stage` that was moved behind esclusa's back.

use super::tools::assert_verdict;
use crate::world::{Files, RED, World, hold, wait_until};

fn move_stage(world: &World, files: Files) -> String {
    world.branch("foreign", files);
    let foreign = world.tip("agent/foreign");
    world.unguarded(&["branch", "--force", "stage", &foreign]);
    foreign
}

#[test]
fn a_move_during_the_gate_is_not_overwritten_and_is_accepted_through_the_gate() {
    let world = World::new();
    world.branch("foreign", &[]);
    let id = world.propose("slow", &[("tests/slow.sh", &hold("slow"))]);
    world.approve_with(&[id], &["--no-wait"]).ok();
    world.await_mark("slow.started");
    // No command runs from here to the landing, so only the compare-and-swap can notice.
    let foreign = world.tip("agent/foreign");
    world.unguarded(&["branch", "--force", "stage", &foreign]);
    world.mark("slow.go");
    wait_until("the conductor's end", || world.processes().is_empty());
    assert_eq!((world.tip("stage"), world.state(id).as_str()), (foreign.clone(), "queued"));
    world.run(&["wait", "1"]).exits(3).says("without esclusa");
    world.person(&["promote", "--yes"]).exits(3);
    world.person(&["resume"]).exits(3).says("--accept");
    world.run(&["resume", "--accept"]).exits(3);

    world.person(&["resume", "--accept"]).ok();
    world.settle();
    assert_eq!((world.landed(), world.tip("stage~^2")), (vec![2, 1], foreign));
}

#[test]
fn accepted_commits_that_are_red_stay_off_stage_and_on_a_branch() {
    let world = World::new();
    let (before, foreign) = (world.tip("stage"), move_stage(&world, RED));
    let resumed = world.person(&["resume", "--accept", "--json"]).ok().json();
    world.settle();
    assert_verdict(&world.show(1), "bounced red");
    assert_eq!((world.tip("stage"), world.tip(resumed["rescued"].as_str().unwrap())), (before, foreign));
}

#[test]
fn restoring_keeps_the_foreign_commits_on_a_branch() {
    let world = World::new();
    let (before, foreign) = (world.tip("stage"), move_stage(&world, &[]));
    assert_eq!(world.status()["stage"]["moved"], true);
    let resumed = world.person(&["resume", "--restore", "--json"]).ok().json();
    assert_eq!((world.tip("stage"), world.tip(resumed["rescued"].as_str().unwrap())), (before, foreign));
    world.land("a", &[]);
}

#[test]
fn landings_outlive_a_rewound_or_deleted_stage_and_a_collection() {
    let world = World::new();
    world.land("a", &[]);
    world.settle();
    let landed = world.tip("stage");
    for damage in [&["branch", "--force", "stage", "main"][..], &["branch", "-D", "stage"]] {
        world.unguarded(damage);
        world.git(&["reflog", "expire", "--expire=now", "--all"]);
        world.git(&["gc", "--quiet", "--prune=now"]);
        world.person(&["resume", "--accept"]).exits(1).says("--restore");
        world.person(&["resume", "--restore"]).ok();
        assert_eq!(world.tip("stage"), landed);
    }
}
