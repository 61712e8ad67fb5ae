use std::fs;

use crate::world::{CONFIG, World, hold};

#[test]
fn esclusa_leaves_without_losing_a_proposed_commit() {
    let world = World::empty();
    let hook = "#!/bin/sh\ncat >/dev/null\n";
    world.write(&world.repo, &[(".git/hooks/reference-transaction", hook)]);
    world.begin(&[("esclusa.toml", &format!("merge = \"squash\"\n{CONFIG}"))]);
    let ids = [
        world.land("squashed", &[]),
        world.propose("kept", &[]),
        world.propose("slow", &[("tests/slow.sh", &hold("slow"))]),
    ];
    let commits = ids.map(|id| world.show(id)["commit"].as_str().unwrap().to_owned());
    for name in ["squashed", "slow"] {
        world.git(&["worktree", "remove", world.worktree(name).to_str().unwrap()]);
        world.git(&["branch", "-D", &format!("agent/{name}")]);
    }
    let stage = world.tip("stage");
    world.await_mark("slow.started");

    world.run(&["uninstall", "--yes"]).exits(3);
    let done = world.person(&["uninstall", "--yes", "--json"]).ok().says("2 open proposals will not land").json();
    assert_eq!(done["rescued"].as_array().unwrap().len(), 2);
    for commit in commits {
        assert_ne!(world.git(&["branch", "--contains", &commit]), "");
    }
    assert_eq!((world.git(&["for-each-ref", "refs/esclusa"]), world.tip("stage")), (String::new(), stage));
    assert_eq!(fs::read_to_string(world.repo.join(".git/hooks/reference-transaction")).unwrap(), hook);
    let is_left = |entry: walkdir::DirEntry| entry.file_name() == "repository";
    assert!(!world.state_dir().exists() && !walkdir::WalkDir::new(&world.home).into_iter().flatten().any(is_left));
    world.run(&["status"]).exits(1).says("not set up");

    world.person(&["init"]).ok();
    world.approve(&[world.propose_in(&world.worktree("kept"))]).ok();
}

#[test]
fn damaged_state_keeps_nobody_from_leaving() {
    let world = World::new();
    world.propose("one", &[]);
    world.settle();
    world.git_in(&world.worktree("one"), &["reset", "--quiet", "--hard", "stage"]);
    fs::write(world.state_dir().join("queue.jsonl"), "nonsense").unwrap();
    world.person(&["uninstall", "--yes"]).ok().says("kept on the branch rescued/");
}

#[test]
fn the_guard_alone_can_go() {
    let world = World::new();
    world.land("one", &[]);
    world.run(&["uninstall", "--guard-only"]).exits(3);
    world.person(&["uninstall", "--guard-only"]).ok();
    assert_eq!((&world.status()["guard"], world.state(1).as_str()), (&"missing".into(), "landed"));
}
