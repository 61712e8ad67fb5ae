//! A kill at each named point between two durable effects, and again during recovery.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use esclusa::queue::Standing;
use esclusa::store::Store;

use super::ordeal::Kind::{Clashing, Conflicting, Plain, Red};
use super::ordeal::{Kind, Ordeal};
use super::tools::{number_from_environment, read};
use crate::world::World;

struct Scenario {
    name: &'static str,
    settings: &'static str,
    branches: &'static [Kind],
    /// Points at which a kill would keep the first try from reaching later ones.
    spares: &'static [&'static str],
    /// Calls `arm` where the kills are to begin. Returns what landed ahead of the branches.
    play: fn(&Ordeal, arm: &dyn Fn()) -> Vec<u64>,
}

const MERGE: Scenario =
    Scenario { name: "init and merge", settings: "", branches: &[Plain, Plain], spares: &[], play: from_the_start };
const SCENARIOS: [Scenario; 8] = [
    MERGE,
    Scenario { name: "squash", settings: "merge = \"squash\"", play: approved_at_once, ..MERGE },
    Scenario { name: "bounce", branches: &[Conflicting, Red, Conflicting], play: approved_at_once, ..MERGE },
    Scenario { name: "together", branches: &[Clashing, Plain, Clashing], play: together, ..MERGE },
    Scenario {
        name: "promote",
        branches: &[Plain],
        spares: &["queue-replaced", "promotion-decided"],
        play: landed,
        ..MERGE
    },
    Scenario { name: "archive", branches: &[Plain], play: archive, ..MERGE },
    Scenario { name: "resume", branches: &[], play: accept_a_moved_stage, ..MERGE },
    Scenario { name: "clean", branches: &[], play: clean, ..MERGE },
];

fn landed(ordeal: &Ordeal, arm: &dyn Fn()) -> Vec<u64> {
    from_the_start(ordeal, &|| {});
    ordeal.drain();
    arm();
    Vec::new()
}

fn from_the_start(ordeal: &Ordeal, arm: &dyn Fn()) -> Vec<u64> {
    arm();
    ordeal.init();
    ordeal.propose();
    ordeal.approve(&[]);
    Vec::new()
}

fn approve_all(ordeal: &Ordeal, arm: &dyn Fn(), options: &[&str]) -> Vec<u64> {
    ordeal.init();
    ordeal.insist(&["pause"], &[0]);
    ordeal.propose();
    ordeal.world.settle();
    arm();
    ordeal.approve(options);
    ordeal.insist(&["resume"], &[0]);
    Vec::new()
}

fn approved_at_once(ordeal: &Ordeal, arm: &dyn Fn()) -> Vec<u64> {
    approve_all(ordeal, arm, &[])
}

fn together(ordeal: &Ordeal, arm: &dyn Fn()) -> Vec<u64> {
    approve_all(ordeal, arm, &["--together"])
}

fn archive(ordeal: &Ordeal, arm: &dyn Fn()) -> Vec<u64> {
    landed(ordeal, &|| {});
    // Enough ended proposals for the next conductor to tidy up, without the wait for real ones.
    let store = Store::new(&ordeal.world.repo.join(".git"));
    let mut queue = store.read().unwrap();
    for id in 2..=50 {
        let mut copy = queue.proposals[0].clone();
        (copy.id, copy.arrival, copy.standing) = (id, id + 100, Standing::Withdrawn);
        queue.proposals.push(copy);
    }
    (queue.head.last_id, queue.head.sequence, queue.head.settled) = (50, 200, false);
    store.write(&store.lock().unwrap(), &queue).unwrap();
    arm();
    ordeal.drain();
    let queue = store.read().unwrap();
    assert!(queue.proposals.len() < 20 && store.archived(1).unwrap().is_some());
    assert!((1..=50).all(|id| store.proposal(&queue, id).unwrap().is_some()));
    Vec::new()
}

fn accept_a_moved_stage(ordeal: &Ordeal, arm: &dyn Fn()) -> Vec<u64> {
    let world = &ordeal.world;
    ordeal.init();
    let foreign = world.git_in(&world.branch("foreign", &[]), &["rev-parse", "HEAD"]);
    world.unguarded(&["branch", "--force", "stage", &foreign]);
    arm();
    while ordeal.insist(&["status", "--json"], &[0]).json()["stage"]["moved"] == true {
        ordeal.insist(&["resume", "--accept"], &[0, 1, 137]);
    }
    ordeal.drain();
    assert_eq!(world.tip("stage^2"), foreign);
    vec![1]
}

fn clean(ordeal: &Ordeal, arm: &dyn Fn()) -> Vec<u64> {
    let world = &ordeal.world;
    ordeal.init();
    let landed = ["a", "b"].map(|name| world.land(name, &[]));
    let forgotten = world.commit(&world.worktree("a"), "Forgotten", &[("forgotten.txt", "")]);
    world.git_in(&world.worktree("a"), &["reset", "--quiet", "--hard", "HEAD^"]);
    let unlanded = world.branch("unlanded", &[]);
    world.settle();
    arm();
    ordeal.insist(&["clean", "--slots"], &[0]);
    world.git(&["-c", "gc.reflogExpireUnreachable=now", "gc", "--quiet", "--prune=now"]);
    world.git(&["cat-file", "-e", &forgotten]);
    assert!(unlanded.join("unlanded.txt").exists() && !world.worktree("a").exists() && !world.worktree("b").exists());
    // A branch that a kill left behind must not give the next agent an old base.
    world.run(&["start", "a"]).ok();
    assert_eq!(world.tip("agent/a"), world.tip("stage"));
    landed.into()
}

/// Every point in the source, but for those of the remote, which has stories of its own.
fn points() -> BTreeSet<String> {
    let files = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).into_iter().flatten();
    let mut names = BTreeSet::new();
    for source in files.filter(|file| file.path().extension() == Some("rs".as_ref())).map(|file| read(file.path())) {
        names.extend(source.split("failpoint!(\"").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned()));
    }
    names.retain(|name| !name.starts_with("remote-"));
    names
}

/// Plays a scenario with a letter for each visit to these points, and returns how many visits each had.
fn play(scenario: &Scenario, plan: &[(String, String)]) -> Vec<usize> {
    let mut world = World::empty();
    let folder: PathBuf = world.root.join("points");
    fs::create_dir(&folder).unwrap();
    world.env.push(("ESCLUSA_FAILPOINTS".into(), folder.display().to_string()));
    let ordeal = Ordeal::new(world, scenario.settings, scenario.branches);
    let arm = || plan.iter().for_each(|(point, visits)| fs::write(folder.join(point), visits).unwrap());
    let first = (scenario.play)(&ordeal, &arm);
    ordeal.drain();
    ordeal.promote();
    ordeal.insist(&["wait", "--idle"], &[0]);
    let left = |point: &String| fs::read(folder.join(point)).unwrap_or_default().len();
    let visited = plan.iter().map(|(point, visits)| visits.len() - left(point)).collect();
    fs::remove_dir_all(&folder).unwrap();
    ordeal.assert_promises(&first);
    visited
}

#[test]
fn two_kills_at_every_point_break_no_promise() {
    let mut unreached = points();
    assert!(unreached.contains("stage-moved"));
    for scenario in &SCENARIOS {
        eprintln!("scenario: {}", scenario.name);
        // The second kill at a point, and the first at each later one, hits a recovery.
        let armed = points().into_iter().filter(|point| !scenario.spares.contains(&point.as_str()));
        let plan: Vec<_> = armed.map(|point| (point, "kk".to_owned())).collect();
        let visits = play(scenario, &plan);
        for ((point, _), _) in plan.iter().zip(visits).filter(|(_, visits)| *visits > 0) {
            unreached.remove(point);
        }
    }
    assert!(unreached.is_empty(), "no scenario reaches {unreached:?}");
}

#[test]
#[ignore = "takes minutes"]
fn a_kill_at_each_single_visit_breaks_no_promise() {
    let most_visits = usize::try_from(number_from_environment("ESCLUSA_VISITS", 12)).unwrap();
    let census: Vec<_> = points().into_iter().map(|point| (point, ".".repeat(most_visits))).collect();
    let mut runs = 0;
    for scenario in &SCENARIOS {
        for ((point, _), visits) in census.iter().zip(play(scenario, &census)) {
            for spared in 0..visits {
                eprintln!("scenario: {}, visit {spared} to {point}", scenario.name);
                play(scenario, &[(point.clone(), ".".repeat(spared) + "kk")]);
                runs += 1;
            }
        }
    }
    println!("{runs} runs over {} points", census.len());
}
