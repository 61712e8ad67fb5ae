//! Real `kill -9` at random moments: of commands, conductors, keepers, and the git processes that they start.

use std::collections::BTreeMap;
use std::time::Duration;

use super::ordeal::Kind::{Clashing, Conflicting, Plain, Red};
use super::ordeal::Ordeal;
use super::tools::{Process, number_from_environment};
use crate::world::World;

const KILLS_A_ROUND: u64 = 20;

/// A gate's own processes are spared, since killing one makes it red by rights.
fn role(process: &Process) -> Option<&'static str> {
    let is_from_esclusa = process.environment.iter().any(|variable| variable == "GIT_NO_REPLACE_OBJECTS=1");
    match (process.words[0].as_str(), process.words.get(1)?.as_str()) {
        // Until it has started its program, a child looks like its parent.
        ("esclusa", _) if !process.has_started_its_program() => None,
        ("esclusa", "__conduct") => Some("conductor"),
        ("esclusa", "__keeper") => Some("keeper"),
        ("esclusa", _) => Some("command"),
        ("git", _) if is_from_esclusa => Some("git"),
        _ => None,
    }
}

/// Returns the role of each process that was killed.
fn round(seed: u64, most_kills: u64) -> Vec<&'static str> {
    let mut random = fastrand::Rng::with_seed(seed);
    let kinds = [Plain, Plain, Plain, Red, Conflicting, Conflicting, Clashing, Clashing];
    let kinds: Vec<_> = (0..5).map(|_| random.choice(kinds).unwrap()).collect();
    let settings = if random.bool() { "merge = \"squash\"" } else { "" };
    // A group is judged as a whole, which for these branches gives the same outcome.
    let options: &[&str] = if random.u8(..3) == 0 { &["--together"] } else { &[] };
    let mut ordeal = Ordeal::new(World::empty(), settings, &kinds);
    // In the other rounds, the line must go on by itself, and in order.
    ordeal.holds_work = seed.is_multiple_of(2);
    let is_fair_game = |(_, role): &(&Process, &str)| ordeal.holds_work || !["git", "keeper"].contains(role);
    ordeal.init();
    let mut killed = Vec::new();
    std::thread::scope(|scope| {
        let work = scope.spawn(|| {
            ordeal.propose();
            ordeal.approve(options);
            ordeal.drain();
            ordeal.promote();
        });
        let longest_pause = random.u64(20..200);
        while !work.is_finished() && (killed.len() as u64) < most_kills {
            std::thread::sleep(Duration::from_millis(random.u64(..longest_pause)));
            let processes = ordeal.world.processes();
            let victims = processes.iter().filter_map(|process| Some((process, role(process)?)));
            let victims: Vec<_> = victims.filter(is_fair_game).collect();
            let victim = random.choice(victims).filter(|(process, _)| ordeal.world.kill(process));
            killed.extend(victim.map(|(_, role)| role));
        }
    });
    ordeal.assert_promises(&[]);
    killed
}

#[test]
fn random_kills_break_no_promise() {
    let (wanted, first) = (number_from_environment("ESCLUSA_KILLS", 30), number_from_environment("ESCLUSA_SEED", 1));
    let (mut seed, mut kills, mut by_role) = (first, 0, BTreeMap::<_, u64>::new());
    while kills < wanted {
        eprintln!("seed {seed}, {kills} kills so far");
        for role in round(seed, KILLS_A_ROUND.min(wanted - kills)) {
            *by_role.entry(role).or_default() += 1;
            kills += 1;
        }
        seed += 1;
    }
    println!("{kills} kills in {} rounds: {by_role:?}", seed - first);
}
