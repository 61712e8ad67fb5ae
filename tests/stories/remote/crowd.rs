//! Three clones land on one remote at once, while conductors are killed and connections drop.
//!
//! The full size: `cargo test --features failpoints --test stories remote::crowd -- --ignored --nocapture`.
//! `ESCLUSA_TEST_SEED` picks the faults.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::team::shared;
use crate::world::World;

/// Passes alone, and fails together with the proposal of any other clone that takes the same seat.
fn take_seat(seat: usize, name: &str) -> [(String, String); 2] {
    let check = format!("[ \"$(ls seats/{seat} | wc -l)\" -eq 1 ]\n");
    [(format!("seats/{seat}/{name}"), String::new()), (format!("tests/{name}.sh"), check)]
}

fn land_together(each: usize, style: &str) {
    let seed = std::env::var("ESCLUSA_TEST_SEED").map_or(7, |seed| seed.parse().unwrap());
    let founder = World::founder(&shared(&format!("merge = \"{style}\"\n")));
    let worlds = [founder.teammate(), founder.teammate(), founder].map(World::mortal);
    let name = |clone: usize, number: usize| format!("c{clone}-{number}");
    let is_contested = |number: usize| number % 4 == 1;
    for (clone, world) in worlds.iter().enumerate() {
        world.person(&["pause"]).ok();
        for number in 0..each {
            let files = take_seat(number, &name(clone, number));
            let files = files.iter().map(|(path, text)| (&**path, &**text)).filter(|_| is_contested(number));
            world.propose(&name(clone, number), &files.collect::<Vec<_>>());
        }
        world.person(&["approve", "--all", "--yes", "--no-wait"]);
    }

    let (done, mut random) = (AtomicBool::new(false), fastrand::Rng::with_seed(seed));
    let (mut kills, mut cuts, mut lost_answers, started) = (0, 0, 0, Instant::now());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            worlds.iter().for_each(|world| drop(world.person(&["resume"])));
            let is_busy =
                |world: &&World| world.run(&["status", "--json"]).json()["proposals"] != serde_json::json!([]);
            // Each look also revives a conductor.
            while worlds.iter().filter(is_busy).count() > 0 && started.elapsed() < Duration::from_secs(600) {
                std::thread::sleep(Duration::from_millis(100));
            }
            done.store(true, Ordering::SeqCst);
        });
        // A limit on the faults, so that a slow machine gets to the end too.
        for fault in (0..each * 6).take_while(|_| !done.load(Ordering::SeqCst)) {
            let world = &worlds[random.usize(..worlds.len())];
            let pause = Duration::from_millis(random.u64(50..400));
            match fault % 4 {
                0 => world.mark("lose-answer"),
                1 => kills += usize::from(world.kill_conductor()),
                2 => world.die_at(["remote-stage-pushed", "remote-adoption-decided", "landing-decided"][fault % 3]),
                _ => {
                    world.mark("down");
                    std::thread::sleep(pause);
                    world.unmark("down");
                    cuts += 1;
                }
            }
            std::thread::sleep(pause);
            let lost = worlds.iter().filter(|world| std::fs::remove_file(world.marks.join("answer-lost")).is_ok());
            lost_answers += lost.count();
        }
    });

    let mut landed = Vec::new();
    for (clone, world) in worlds.iter().enumerate() {
        // A conductor that was cut off as it left has not removed its claim. The next one does.
        world.person(&["resume"]).ok();
        world.settle();
        for number in 0..each {
            match world.state(number as u64 + 1).as_str() {
                "landed" => landed.push(name(clone, number)),
                state => assert!(state == "bounced" && is_contested(number), "{} is {state}", name(clone, number)),
            }
        }
    }
    let contested = (0..each).filter(|number| is_contested(*number)).count();
    assert_eq!(landed.len(), 3 * each - 2 * contested);
    let mut on_stage = worlds[0].remote_landings();
    on_stage.sort();
    landed.sort();
    assert_eq!((on_stage, worlds[0].leftovers()), (landed.clone(), String::new()));

    let judge = worlds[0].plain_clone();
    for commit in judge.git(&["rev-list", "--first-parent", "origin/stage"]).lines() {
        judge.git(&["checkout", "--quiet", "--detach", commit]);
        assert!(judge.command("./gate.sh", &judge.repo, &[]).output().unwrap().status.success(), "{commit} is red");
    }
    let files = judge.git(&["ls-tree", "-r", "--name-only", "origin/stage"]);
    assert!(landed.iter().all(|name| files.contains(&format!("{name}."))), "{files}");
    println!(
        "{style}, seed {seed}: {} of {} landed; {kills} kills, {cuts} cuts, {lost_answers} lost answers",
        landed.len(),
        3 * each
    );
}

#[test]
fn three_clones_land_six_proposals() {
    land_together(2, "merge");
}

#[test]
#[ignore = "slow"]
fn three_clones_land_thirty_proposals() {
    land_together(10, "merge");
}

#[test]
#[ignore = "slow"]
fn three_clones_squash_thirty_proposals() {
    land_together(10, "squash");
}
