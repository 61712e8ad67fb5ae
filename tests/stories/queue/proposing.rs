use serde_json::json;

use crate::world::{RED, World};

#[test]
fn uncommitted_changes_are_refused_and_untracked_files_are_named() {
    let world = World::new();
    let dir = world.branch("a", &[]);
    world.write(&dir, &[("lib.sh", "# edited\n"), ("notes.txt", "")]);
    world.run_in(&dir, &["propose"]).exits(1).says("uncommitted changes: lib.sh");
    world.git_in(&dir, &["checkout", "lib.sh"]);
    world
        .run_in(&dir, &["propose"])
        .ok()
        .says("untracked files are not part of it: notes.txt")
        .says("number 1 in line");
}

#[test]
fn the_same_commit_is_the_same_proposal() {
    let world = World::new();
    let (red, turned_down) = (world.propose("red", RED), world.propose("no", &[]));
    world.run(&["wait", "1"]).exits(10);
    world.person(&["pause"]).ok();
    assert_eq!((world.propose_in(&world.worktree("red")), world.state(red).as_str()), (red, "proposed"));
    assert_eq!(world.propose_in(&world.worktree("red")), red);

    world.person(&["reject", "agent/no", "-m", "Not this way"]).ok();
    let again = world.run_in(&world.worktree("no"), &["propose", "--json"]).exits(1).json();
    assert_eq!(
        json!([again["id"], again["state"], again["rejection"]]),
        json!([turned_down, "rejected", "Not this way"])
    );
}

#[test]
fn a_new_commit_supersedes_the_old_one_and_needs_its_own_approval() {
    let world = World::new();
    world.person(&["pause"]).ok();
    let old = world.propose("a", &[]);
    world.approve(&[old]).exits(3);
    let new = world.propose("a", &[("more.txt", "")]);
    world.person(&["resume"]).ok();
    world.settle();
    assert_eq!(
        (world.state(old).as_str(), world.state(new).as_str(), world.landed()),
        ("superseded", "proposed", vec![])
    );
}

#[test]
fn a_detached_head_can_be_proposed_and_continued() {
    let world = World::new();
    let dir = world.branch("a", &[]);
    world.git_in(&dir, &["checkout", "--quiet", "--detach"]);
    let first = world.propose_in(&dir);
    world.commit(&dir, "More", &[("more.txt", "")]);
    let second = world.propose_in(&dir);
    assert_eq!((world.state(first).as_str(), &world.show(second)["branch"]), ("superseded", &json!(null)));
    world.approve(&[second]).ok();
}

#[test]
fn propose_can_wait_for_the_verdict() {
    let world = World::new();
    let green = world.run_in(&world.branch("a", &[]), &["propose", "--wait", "--json"]).exits(3).json();
    assert_eq!(json!([green["state"], green["forecast"]]), json!(["proposed", "green"]));
    world.run_in(&world.branch("b", RED), &["propose", "--wait"]).exits(10).says("the sum is wrong");
}

#[test]
fn update_merges_stage_or_leaves_the_conflict_to_resolve() {
    let world = World::new();
    let (clean, clashing) = (world.branch("clean", &[]), world.branch("clashing", &[("same.txt", "theirs\n")]));
    world.land("first", &[("same.txt", "ours\n")]);
    assert_eq!(world.run_in(&clean, &["update", "--json"]).ok().json()["changed"], true);
    assert!(clean.join("same.txt").exists());
    assert_eq!(world.run_in(&clashing, &["update", "--json"]).exits(11).json()["conflicts"], json!(["same.txt"]));
    world.commit(&clashing, "Resolve", &[("same.txt", "both\n")]);
    world.approve(&[world.propose_in(&clashing)]).ok();
    world.run(&["update"]).exits(1).says("on main");
}

#[test]
fn start_copies_sets_up_and_runs_the_command_as_an_agent() {
    let config =
        "[gate]\ncopy = [\".env\"]\n[[setup]]\nrun = \"touch installed\"\n[[step]]\nname = \"t\"\nrun = \"true\"\n";
    let world = World::with(&[("esclusa.toml", config), (".gitignore", ".env\ninstalled\n")]);
    world.write(&world.repo, &[(".env", "KEY=1")]);
    let ran = world
        .run(&["start", "a", "--", "sh", "-c", "echo $ESCLUSA_AGENT $(cat .env) $(ls installed); exit 7"])
        .exits(7);
    assert_eq!(ran.out, format!("{}\na KEY=1 installed\n", world.worktree("a").display()));
    assert_eq!(world.git_in(&world.worktree("a"), &["branch", "--show-current"]), "agent/a");
    world.run(&["start", "../out"]).exits(2).says("cannot be the name of a branch");
}

#[test]
fn ended_proposals_leave_the_hot_path_and_can_still_be_found() {
    let world = World::new();
    let landed = world.land("landed", &[]);
    let rejected = world.propose("no", &[]);
    world.person(&["reject", "2", "-m", "No"]).ok();
    world.person(&["pause"]).ok();
    for round in 0..50 {
        world.propose("busy", &[("busy.txt", &round.to_string())]);
    }
    world.settle();
    let queue = std::fs::read_to_string(world.state_dir().join("queue.jsonl")).unwrap();
    assert!(queue.lines().count() < 30 && !queue.contains("agent/landed"), "{queue}");
    assert_eq!(world.run(&["show", "agent/landed", "--json"]).ok().json()["id"], landed);
    assert_eq!(world.run_in(&world.worktree("no"), &["propose", "--json"]).exits(1).json()["id"], rejected);
    assert_eq!(world.run(&["history", "--json"]).ok().json()["proposals"].as_array().unwrap().len(), 51);
}

#[test]
fn an_amend_on_a_detached_head_supersedes_but_other_work_there_does_not() {
    let world = World::new();
    let dir = world.branch("a", &[]);
    world.git_in(&dir, &["checkout", "--quiet", "--detach"]);
    let wrong = world.propose_in(&dir);
    world.git_in(&dir, &["commit", "--quiet", "--amend", "-m", "Right"]);
    let right = world.propose_in(&dir);
    world.git_in(&dir, &["checkout", "--quiet", "--detach", "stage"]);
    world.commit(&dir, "Other", &[("other.txt", "")]);
    world.propose_in(&dir);
    assert_eq!((world.state(wrong).as_str(), world.state(right).as_str()), ("superseded", "proposed"));
}

#[test]
fn reverted_work_survives_check_and_update_in_its_own_worktree() {
    let world = World::new();
    world.land("a", &[("feature.txt", "1\n"), ("other.txt", "")]);
    world.person(&["pause"]).ok();
    world.person(&["revert", "1", "--yes"]).exits(3);
    world.run(&["withdraw", "2"]).exits(3);
    world.person(&["resume"]).ok();
    world.settle();
    let dir = world.branch("a", &[("feature.txt", "2\n")]);
    world.run_in(&dir, &["check"]).ok();
    world.run_in(&dir, &["update"]).ok();
    let id = world.propose_in(&dir);
    assert_eq!(world.show(id)["title"], "a");
    world.approve(&[id]).ok().says("flag ");
    assert_eq!(world.git(&["show", "stage:feature.txt", "stage:other.txt"]), "2");
}

#[test]
fn start_says_when_it_continues_an_old_branch() {
    let world = World::new();
    let dir = world.branch("old", &[]);
    world.git(&["worktree", "remove", dir.to_str().unwrap()]);
    world.land("other", &[]);
    let started = world.run(&["start", "old", "--json", "--", "no-such-agent"]).exits(1).says("could not run");
    assert!(started.json()["warnings"][0].as_str().unwrap().contains("agent/old was there already"));
    assert!(dir.join("old.txt").exists());
}

#[test]
fn an_agent_cannot_withdraw_the_approved_work_of_another() {
    let world = World::new();
    world.person(&["pause"]).ok();
    world.approve_with(&[world.propose("a", &[])], &["--no-wait"]).ok();
    world.run_in(&world.branch("b", &[]), &["withdraw", "1"]).exits(3);
    world.run_in(&world.worktree("a"), &["withdraw", "1"]).ok();
}

#[test]
fn update_overwrites_no_ignored_file() {
    let world = World::with(&[(".gitignore", ".env\ndata\n")]);
    let (own, other) = (world.branch("n=2", &[]), world.branch("other", &[]));
    world.sh(&other, "mkdir data; echo theirs | tee .env > data/seed; git add -f .env data; git commit -qm Track").ok();
    world.approve(&[world.propose_in(&other)]).ok();
    for file in [".env", "data"] {
        world.write(&own, &[(file, "mine")]);
        world.run_in(&own, &["update"]).exits(1).says(&format!("ignored files: {file}"));
        assert_eq!(std::fs::read_to_string(own.join(file)).unwrap(), "mine");
        std::fs::remove_file(own.join(file)).unwrap();
    }
    world.run_in(&own, &["update"]).ok();
}

#[test]
fn a_start_that_was_killed_is_finished_by_the_next() {
    let world = World::with_config(&format!("[[setup]]\nrun = 'touch ready'\n{}", crate::world::CONFIG));
    // In the middle of the checkout, it kills `git reset`, `git worktree add` and esclusa.
    let kill = "p=$PPID; all=; for _ in 1 2 3; do all=\"$p $all\"; p=$(ps -o ppid= -p $p); done; kill -9 $all";
    world.write(
        &world.bin,
        &[("trap-filter", &format!("#!/bin/sh\nif rm @MARKS@/armed 2>/dev/null; then {kill}; fi; cat\n"))],
    );
    world.configure(&[("filter.trap.smudge", "trap-filter")]);
    world.write(&world.repo, &[(".git/info/attributes", "lib.sh filter=trap\n")]);
    world.mark("armed");
    world.run(&["start", "a"]).exits(137);
    world.run(&["start", "a"]).ok();
    assert_eq!(world.git_in(&world.worktree("a"), &["status", "--porcelain"]), "?? ready");
    assert!(!world.git(&["worktree", "list"]).contains("locked"));

    world.mark("armed");
    world.run(&["start", "b"]).exits(137);
    world.write(&world.worktree("b"), &[("esclusa.toml", "an edit")]);
    world.run(&["start", "b"]).ok();
    assert_eq!(world.git_in(&world.worktree("b"), &["status", "--porcelain"]), " M esclusa.toml\n?? ready");
}

#[test]
fn start_replaces_a_missing_worktree_unless_it_has_staged_changes() {
    let world = World::new();
    world.sh(&world.branch("a", &[]), "echo draft > new.txt; git add new.txt; mv ../a ../moved").ok();
    world.run(&["start", "a"]).exits(1).says("has staged changes").says("git worktree repair");
    std::fs::remove_dir_all(world.branch("b", &[])).unwrap();
    world.run(&["start", "b"]).ok();
    assert!(world.worktree("b").join("b.txt").exists());
}
