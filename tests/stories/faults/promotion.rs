//! Moving `main` under the person's own checkout.

use std::fs;

use super::tools::read;
use crate::world::World;

/// `stage` changes `lib.sh`, adds three files and deletes one.
fn ready() -> World {
    let world = World::with(&[("notes.txt", "first\n"), ("old.txt", "old\n"), (".gitignore", ".env\n")]);
    let worktree = world.branch("a", &[("lib.sh", "greet() { echo hi; }\n"), ("m.txt", "m\n"), ("z/z.txt", "z\n")]);
    world.sh(&worktree, "echo theirs > .env; git add -f .env; git rm -q old.txt; git commit -qm More").ok();
    world.approve(&[world.propose_in(&worktree)]).ok();
    world.write(&world.repo, &[("notes.txt", "an edit\n")]);
    world
}

#[track_caller]
fn assert_promoted(world: &World) {
    assert_eq!(world.tip("main"), world.tip("stage"));
    assert_eq!(world.git(&["status", "--porcelain"]), " M notes.txt");
    assert_eq!(read(world.repo.join("notes.txt")), "an edit\n");
    assert!(world.git_locks().is_empty());
}

/// Runs `script` once, as git is about to write `m.txt`.
fn interrupt_with(world: &World, script: &str) {
    let filter = format!("if rm {}/armed 2>/dev/null; then {script}; fi; cat", world.marks.display());
    world.settle();
    world.configure(&[("filter.trap.smudge", &filter), ("filter.trap.clean", "cat"), ("filter.trap.required", "true")]);
    world.write(&world.repo, &[(".git/info/attributes", "m.txt filter=trap\n")]);
    world.mark("armed");
}

#[test]
fn files_in_the_way_are_named_and_left_alone() {
    let world = ready();
    world.configure(&[("merge.autoStash", "true"), ("branch.main.mergeOptions", "--squash")]);
    let main = world.tip("main");
    for (file, make, clear) in [
        ("lib.sh", "echo mine > lib.sh", "git checkout -q lib.sh"),
        ("lib.sh", ": > lib.sh", "git checkout -q lib.sh"),
        ("lib.sh", "echo mine > lib.sh; git add lib.sh", "git checkout -q HEAD lib.sh"),
        ("lib.sh", "echo mine > lib.sh; git add lib.sh; git show stage:lib.sh > lib.sh", "git checkout -q HEAD lib.sh"),
        ("old.txt", "echo mine > old.txt", "git checkout -q old.txt"),
        ("m.txt", "echo mine > m.txt", "rm m.txt"),
        (".env", "echo mine > .env", "rm .env"),
        ("z", "echo mine > z", "rm z"),
    ] {
        world.sh(&world.repo, make).ok();
        let state = || (world.git(&["status", "--porcelain=v2", "--ignored"]), read(world.repo.join(file)));
        let before = state();
        world.person(&["promote", "--yes"]).exits(1).says(file).says("nothing was changed");
        assert_eq!((state(), world.tip("main")), (before, main.clone()), "{make}");
        world.sh(&world.repo, clear).ok();
    }
    world.person(&["promote", "--yes"]).ok();
    assert_promoted(&world);
}

#[test]
fn a_rebase_of_main_or_somebody_elses_lock_is_waited_out() {
    let world = ready();
    world.sh(&world.repo, "GIT_SEQUENCE_EDITOR='echo break >' git rebase -q --autostash -i HEAD").ok();
    world.person(&["promote", "--yes"]).exits(1).says("in the middle of a rebase");
    world.git(&["rebase", "--continue"]);

    world.write(&world.repo, &[(".git/index.lock", "")]);
    world.person(&["promote", "--yes"]).exits(1).says("index.lock");
    fs::remove_file(world.repo.join(".git/index.lock")).unwrap();
    world.person(&["promote", "--yes"]).ok();
    assert_promoted(&world);
}

#[test]
fn git_killed_half_way_through_the_checkout_is_finished_at_once() {
    let world = ready();
    interrupt_with(&world, "kill -9 $PPID");
    world.person(&["promote", "--yes"]).ok();
    assert!(!world.has_mark("armed"));
    assert_promoted(&world);
}

#[test]
fn git_and_esclusa_killed_half_way_are_finished_by_any_command() {
    let world = ready();
    interrupt_with(&world, "kill -9 $(cut -d ' ' -f 4 /proc/$PPID/stat) $PPID");
    world.person(&["promote", "--yes"]).exits(137);
    world.await_no_processes();
    assert!(world.repo.join(".git/index.lock").exists() && world.repo.join(".env").exists());
    // As git leaves a file that it has made and not yet filled.
    world.write(&world.repo, &[("m.txt", "")]);
    world.run(&["status"]).ok();
    assert_promoted(&world);
}

#[test]
fn a_checkout_that_fails_half_way_says_so_and_is_finished_next_time() {
    let world = ready();
    interrupt_with(&world, &format!("touch {}/armed; exit 1", world.marks.display()));
    world.person(&["promote", "--yes"]).exits(1).says("half way");
    world.unmark("armed");
    world.person(&["promote", "--yes"]).ok();
    assert_promoted(&world);
}

#[test]
fn a_folder_that_became_a_file_is_promoted_after_a_stale_lock() {
    let world = World::with(&[("d/f", "")]);
    let worktree = world.branch("a", &[]);
    world.sh(&worktree, "git rm -qr d; echo file > d; git add d; git commit -qm File").ok();
    world.approve(&[world.propose_in(&worktree)]).ok();
    world.write(&world.repo, &[(".git/refs/heads/main.lock", "")]);
    world.person(&["promote", "--yes"]).exits(1).says("main.lock");
    fs::remove_file(world.repo.join(".git/refs/heads/main.lock")).unwrap();
    world.person(&["promote", "--yes"]).ok();
    assert_eq!((world.tip("main"), world.git(&["status", "--porcelain"])), (world.tip("stage"), String::new()));
}

#[test]
fn a_checkout_that_is_away_is_not_left_behind() {
    let world = World::new();
    world.land("a", &[]);
    world.sh(&world.repo, "git switch -q --detach; git worktree add -q ../disk main; mv ../disk ../away").ok();
    world.person(&["promote", "--yes"]).exits(1).says("that folder is missing");
    world.sh(&world.root, "mv away disk").ok();
    world.person(&["promote", "--yes"]).ok();
    assert!(world.root.join("disk/a.txt").exists());
}

#[test]
fn neither_a_merge_strategy_nor_a_hooks_child_gets_in_the_way() {
    let world = ready();
    world.configure(&[("pull.twohead", "ours")]);
    let hook = format!("#!/bin/sh\n({}) &\n", crate::world::hold("child"));
    world.write(&world.repo, &[(".git/hooks/post-merge", &hook), (".git/hooks/post-checkout", &hook)]);
    world.run(&["start", "b"]).ok();
    world.person(&["promote", "--yes"]).ok();
    world.await_mark("child.started");
    assert_promoted(&world);
}

#[test]
fn the_persons_own_hook_can_refuse_a_promotion() {
    let world = ready();
    let frozen = "#!/bin/sh\n[ $1 != prepared ] || ! grep -q refs/heads/main || { echo main is frozen >&2; exit 1; }\n";
    world.write(&world.repo, &[(".git/hooks/reference-transaction.before-esclusa", frozen)]);
    world.person(&["promote", "--yes"]).exits(1).says("main is frozen");
    assert_ne!(world.tip("main"), world.tip("stage"));
}

#[cfg(feature = "failpoints")]
#[test]
fn a_power_cut_between_the_index_and_the_branch_leaves_no_file_empty_or_missing() {
    let world = ready().mortal();
    world.die_at("promotion-decided");
    world.person(&["promote", "--yes"]).exits(137);
    world.sh(&world.repo, "git read-tree -m -u main stage; : > m.txt; : > lib.sh").ok();
    world.person(&["promote", "--yes"]).ok();
    assert_promoted(&world);
}
