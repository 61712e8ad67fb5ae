//! State that is damaged, too new, read-only, deleted or moved.

use std::fs;

use super::tools::{assert_verdict, read};
use crate::world::{Started, World, hold};

fn with_a_proposal() -> World {
    let world = World::new();
    world.propose("a", &[]);
    world.settle();
    world
}

#[test]
fn a_damaged_queue_is_named_and_kept_and_never_read_as_empty() {
    let world = with_a_proposal();
    let (file, commit) = (world.state_dir().join("queue.jsonl"), world.tip("agent/a"));
    let whole = read(&file);
    let header = whole.lines().next().unwrap();
    for damage in ["", header, &whole[..whole.len() - 20], &"\0".repeat(whole.len()), "{\"format\": 1}"] {
        fs::write(&file, damage).unwrap();
        for command in [&["status"][..], &["propose", "agent/a"], &["approve", "1", "--yes"], &["init", "--yes"]] {
            world.person(command).exits(1).says("queue.jsonl is damaged");
        }
        assert_eq!(read(&file), damage);
    }
    fs::remove_file(&file).unwrap();
    world.run(&["status"]).exits(1).says("it is missing").says("refs/esclusa/pins");

    world.person(&["init", "--yes"]).ok();
    assert_eq!(world.git(&["for-each-ref", "--format=%(objectname)", "refs/esclusa/pins"]), commit);
    assert_verdict(&world.decide(world.propose_in(&world.worktree("a"))), "landed");
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let world = with_a_proposal();
    for name in ["queue.jsonl", "machine.json"] {
        let file = world.state_dir().join(name);
        let known = read(&file);
        let newer = known.replacen("\"format\":1", "\"format\":2", 1);
        fs::write(&file, &newer).unwrap();
        for command in [&["status"][..], &["approve", "1", "--yes"]] {
            world.person(command).exits(1).says("has state format 2").says("upgrade");
        }
        assert_eq!(read(&file), newer);
        fs::write(&file, known).unwrap();
    }
}

#[test]
fn a_read_only_state_directory_can_be_read_and_acknowledges_nothing() {
    let world = with_a_proposal();
    let (worktree, state) = (world.branch("b", &[]), world.state_dir().display().to_string());
    let confined = |args: &[&str]| {
        let args = [&["--dev-bind", "/", "/", "--ro-bind", &state, &state, "esclusa"], args].concat();
        Started::on_terminal(&mut world.command("bwrap", &worktree, &args)).finish()
    };
    confined(&["status"]).ok().says("agent/a");
    confined(&["propose"]).exits(1).says("could not write").says("writable");
    confined(&["approve", "1", "--yes"]).exits(1).says("could not write");
    assert_eq!((world.state(1).as_str(), world.propose_in(&worktree)), ("proposed", 2));
}

#[test]
fn a_slot_can_be_damaged_or_deleted_at_any_time() {
    let world = World::new();
    world.land("a", &[]);
    world.settle();
    world.write(&world.slots().join("0"), &[("git/index", "torn"), ("git/index.lock", ""), ("work/lib.sh", "")]);
    world.land("b", &[]);
    world.settle();
    fs::remove_dir_all(world.slots().join("0/work")).unwrap();
    world.land("c", &[]);

    let id = world.propose("d", &[("tests/slow.sh", &hold("slow")), ("tests/then.sh", "true")]);
    world.await_mark("slow.started");
    world.approve_with(&[id], &["--no-wait"]).ok();
    fs::remove_dir_all(world.home.join(".cache")).unwrap();
    world.mark("slow.go");
    world.settle();
    assert_ne!(world.state(id), "bounced");
    world.person(&["resume"]).ok();
    world.run(&["wait", "4"]).ok();
}

#[test]
fn a_moved_repository_keeps_its_queue_and_its_guard() {
    let mut world = with_a_proposal();
    let moved = world.root.join("moved");
    fs::rename(&world.repo, &moved).unwrap();
    world.repo = moved;
    assert_verdict(&world.decide(1), "landed");
    world.land("b", &[]);
    world.person(&["promote", "--yes"]).ok();
    assert_eq!(read(world.repo.join("a.txt")), "a");
    world.try_git(&world.repo, &["branch", "--force", "stage", "main~"]).says("only esclusa moves stage");
}
