use crate::queue::gate::step;
use crate::world::{World, hold, wait_until};

#[test]
fn parallel_steps_overlap_within_a_slot_and_across_slots() {
    let steps = [step("one", &hold("gate"), "parallel = true"), step("two", &hold("gate"), "parallel = true")].concat();
    let world = World::with_config(&format!("slots = 3\n{steps}"));
    let ids = ["a", "b", "c", "d"].map(|name| world.propose(name, &[]));
    wait_until("six steps at once", || world.lines("steps").len() == 6);
    assert_eq!(world.status()["conductor"]["runs"].as_array().unwrap().len(), 3);
    world.mark("gate.go");
    world.approve(&ids).ok();
    assert_eq!((world.landed(), world.lines("steps").len()), (ids.to_vec(), 8));
}

#[test]
fn eight_checks_and_the_queue_never_overlap_an_unmarked_step() {
    // The pause only widens the window in which an overlap would be seen.
    let port = "mkdir @MARKS@/port || { touch @MARKS@/collided; exit 1; }; trap 'rmdir @MARKS@/port' EXIT; sleep 0.05";
    let world = World::with_config(&format!(
        "slots = 4\n{}{}{}",
        step("lint", "true", "parallel = true"),
        step("one", port, ""),
        step("two", port, "")
    ));
    let dirs: Vec<_> = (0..8).map(|index| world.branch(&format!("agent{index}"), &[])).collect();
    world.person(&["pause"]).ok();
    let ids = ["a", "b"].map(|name| world.propose(name, &[]));
    world.approve(&ids).exits(3);
    let checks: Vec<_> = dirs.iter().map(|dir| world.spawn_in(dir, &["check"])).collect();
    world.person(&["resume"]).ok();
    checks.into_iter().for_each(|check| drop(check.finish().ok()));
    world.settle();
    assert_eq!((world.has_mark("collided"), world.landed()), (false, ids.to_vec()));
}

#[test]
fn the_first_red_cancels_the_other_steps() {
    let fails = "until [ -e @MARKS@/slow.started ]; do sleep 0.01; done; false";
    let world = World::with_config(
        &[step("slow", &hold("slow"), "parallel = true"), step("quick", fails, "parallel = true")].concat(),
    );
    let checked = world.run_in(&world.branch("a", &[]), &["check", "--json"]).exits(10).json();
    assert_eq!((&checked["steps"][0]["status"], &checked["reason"]["step"]), (&"cancelled".into(), &"quick".into()));
}

#[test]
fn the_step_likeliest_to_fail_goes_first_but_never_before_one_whose_output_it_may_use() {
    let build = "mkdir -p target; ls > target/built";
    let world = World::with_config(
        &[step("build", build, ""), step("docs", "true", ""), step("test", "! grep bad target/built || false", "")]
            .concat(),
    );
    world.run_in(&world.branch("a", &[("bad", "")]), &["check"]).exits(10);
    world.run_in(&world.branch("b", &[]), &["check"]).ok();
    assert_eq!(world.lines("steps"), ["build", "docs", "test", "build", "test", "docs"]);
}

#[test]
fn a_check_that_is_given_up_frees_its_slot() {
    let world = World::new();
    let mut check = world.spawn_in(&world.branch("a", &[("tests/held.sh", &hold("gate"))]), &["check"]);
    world.await_mark("gate.started");
    check.child.kill().unwrap();
    check.finish();
    world.land("b", &[]);
}
