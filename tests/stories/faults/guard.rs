//! The hook that keeps everyone off `stage`, and agents off `main`.

use std::fs;

use super::tools::read;
use crate::world::World;

#[test]
fn it_refuses_every_ordinary_way_to_move_stage() {
    let world = World::new();
    let (worktree, before) = (world.branch("a", &[]), world.tip("stage"));
    for packed in [false, true] {
        for command in [
            "git branch -f stage HEAD",
            "git branch -D stage",
            "git update-ref refs/heads/stage HEAD",
            "git update-ref -d refs/heads/stage $(git rev-parse stage)",
            "git push . HEAD:stage",
            "git fetch . HEAD:stage",
            "git branch -m stage other",
        ] {
            assert_ne!(world.sh(&worktree, command).says("only esclusa moves stage").code, 0);
            assert_eq!(world.tip("stage"), before, "{command}, packed: {packed}");
        }
        world.git(&["pack-refs", "--all"]);
    }
    assert_eq!(world.git(&["branch", "--list", "rescued/*", "other"]), "");
}

#[test]
fn only_a_person_moves_main() {
    let world = World::new();
    let before = world.tip("main");
    for marker in ["ESCLUSA_AGENT=a", "CLAUDECODE=1", "CODEX_THREAD_ID=7"] {
        world.sh(&world.repo, &format!("{marker} git commit --allow-empty -m x")).says("only a person moves main");
    }
    assert_eq!(world.tip("main"), before);
    world.commit(&world.repo, "By a person", &[("mine.txt", "")]);
    assert_eq!(world.tip("main~"), before);
}

#[test]
fn it_never_blocks_housekeeping() {
    let world = World::new();
    let chores = "export ESCLUSA_AGENT=a
        git gc -q; git pack-refs --all; git maintenance run --quiet
        echo more >> lib.sh; git stash -q; git stash pop -q; git reset -q; git reset -q --hard
        git fetch -q . 'refs/heads/*:refs/remotes/self/*'
        git worktree add -q ../look stage; git -C ../look reset -q --hard; git worktree remove ../look
        git worktree add -q -b side ../side stage; git worktree remove ../side; git branch -q -D side";
    for name in ["a", "b"] {
        // The second time, each branch has a loose copy that is newer than its packed one.
        world.land(name, &[]);
        world.person(&["promote", "--yes"]).ok();
        world.settle();
        assert_eq!(world.sh(&world.repo, chores).ok().err, "");
    }
    assert_eq!(world.landed(), [1, 2]);
}

#[test]
fn renaming_a_branch_onto_stage_loses_nothing() {
    for keeps_reflogs in ["true", "false"] {
        let world = World::empty();
        world.git(&["config", "core.logAllRefUpdates", keeps_reflogs]);
        world.begin(&[]);
        let worktree = world.branch("a", &[]);
        let state = || world.git_in(&worktree, &["log", "--format=%H%d", "--all"]);
        let (before, reflog) = (state(), world.git(&["reflog", "agent/a"]));
        world.sh(&worktree, "git branch -M agent/a stage").says("only esclusa moves stage");
        assert_eq!(state(), before);
        assert!(world.git(&["reflog", "agent/a"]).lines().count() >= reflog.lines().count());
    }
}

#[test]
fn the_hook_that_was_there_still_runs_can_refuse_and_comes_back() {
    let world = World::empty();
    let own = "#!/bin/sh\nupdates=$(cat)\necho \"$1 $updates\" >> @MARKS@/hook\n\
        case $updates in *forbidden*) exit 1 ;; esac\n";
    world.write(&world.repo, &[(".git/hooks/reference-transaction", own)]);
    let hook = world.repo.join(".git/hooks/reference-transaction");
    let before = read(&hook);
    world.begin(&[]);
    world.person(&["init", "--yes"]).ok();

    world.git(&["branch", "allowed"]);
    let calls: Vec<_> = world.lines("hook").into_iter().filter(|line| line.ends_with("heads/allowed")).collect();
    assert!(["prepared", "committed"].iter().all(|phase| calls.iter().any(|call| call.starts_with(phase))));
    assert_ne!(world.try_git(&world.repo, &["branch", "forbidden"]).code, 0);
    world.try_git(&world.repo, &["branch", "-D", "stage"]).says("only esclusa moves stage");

    let caller = esclusa::desk::Caller { on_terminal: true, marker: None };
    let desk = esclusa::desk::Desk::open(&world.repo, esclusa::desk::Caller::AGENT).unwrap();
    desk.remove_guard(&caller.person("remove the guard").unwrap()).unwrap();
    assert_eq!(read(&hook), before);
}

#[test]
fn status_says_when_another_tool_has_taken_the_hooks() {
    let world = World::new();
    assert_eq!(world.status()["guard"], "on");
    fs::remove_file(world.repo.join(".git/hooks/reference-transaction")).unwrap();
    assert_eq!(world.status()["guard"], "missing");

    world.write(&world.repo, &[(".husky/_/pre-commit", "#!/bin/sh\necho ran >> @MARKS@/husky\n")]);
    world.git(&["config", "core.hooksPath", ".husky/_"]);
    world.run(&["status"]).says("the guard is off");
    let again = world.person(&["init", "--yes"]).ok();
    if world.git(&["help", "--config"]).contains("hook.<event>.enabled") {
        assert_eq!(world.status()["guard"], "on");
        let dir = world.branch("intruder", &[]);
        world.try_git(&dir, &["branch", "--force", "stage"]).exits(128).says("only esclusa moves stage");
        fs::remove_file(world.marks.join("husky")).unwrap_or_default();
    } else {
        again.says("the guard is off");
        assert_eq!(world.status()["guard"], "hooks-elsewhere");
    }
    assert_eq!(fs::read_dir(world.repo.join(".husky/_")).unwrap().count(), 1);
    world.land("a", &[]);
    world.git(&["commit", "--quiet", "--allow-empty", "-m", "Mine"]);
    assert_eq!(world.lines("husky"), ["ran"]);
    world.settle();
    world.person(&["uninstall", "--yes"]).ok();
    assert!(!world.git(&["config", "--list"]).contains("esclusa"));
}

/// Only newer git reads these. Older git passes by ignoring them.
#[test]
fn failing_hooks_in_gits_settings_do_not_reach_slots_or_landings() {
    let world = World::new();
    let dir = world.branch("a", &[]);
    world.configure(&[("hook.mine.command", "false"), ("hook.mine.event", "post-checkout")]);
    world.git(&["config", "--add", "hook.mine.event", "reference-transaction"]);
    world.approve(&[world.propose_in(&dir)]).ok();
    assert_eq!(world.landed(), [1]);
}
