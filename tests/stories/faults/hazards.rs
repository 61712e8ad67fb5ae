//! What people and agents do to a repository while the line moves.

use std::fs;

use super::tools::{assert_verdict, read, step};
use crate::world::{CONFIG, World, hold};

#[test]
fn squashes_from_old_bases_undo_nothing_and_a_continued_branch_has_no_false_conflict() {
    let world = World::with_config(&format!("merge = \"squash\"\n{CONFIG}"));
    let ids = ["a", "b", "c"].map(|name| world.propose(name, &[]));
    world.approve(&ids).ok();
    world.commit(&world.worktree("a"), "Go on", &[("a.txt", "a, continued")]);
    assert_verdict(&world.decide(world.propose_in(&world.worktree("a"))), "landed");
    assert_eq!(["a.txt", "b.txt", "c.txt"].map(|file| world.on_stage(file)), ["a, continued", "b", "c"]);
    assert!(world.lines("runs").iter().any(|run| world.tip(&format!("{run}^{{tree}}")) == world.tip("stage^{tree}")));
}

#[test]
fn an_old_whole_tree_on_top_of_stage_is_flagged() {
    let world = World::new();
    let worktree = world.branch("old", &[]);
    world.land("a", &[("feature.sh", "true\n"), ("tests/feature.sh", "sh feature.sh\n")]);
    world.sh(&worktree, "git reset -q --soft stage; git commit -qm 'Squash my work'").ok();
    let flags = world.show(world.propose_in(&worktree))["flags"].clone();
    assert!(flags.as_array().unwrap().contains(&"undoes-landed-work".into()), "{flags}");
}

#[test]
fn a_proposal_outlives_its_branch_its_worktree_and_a_collection() {
    let world = World::new();
    let ids = ["a", "b"].map(|name| world.propose(name, &[]));
    world.settle();
    let purge = "for name in a b; do git worktree remove ../repo.agents/$name; git branch -qD agent/$name; done
        git reflog expire --expire=now --all; git gc -q --prune=now";
    world.sh(&world.repo, purge).ok();
    world.approve(&ids).ok();
    assert_eq!([world.on_stage("a.txt"), world.on_stage("b.txt")], ["a", "b"]);
}

#[test]
fn only_the_approved_commit_lands_when_the_branch_is_amended_during_the_gate() {
    let world = World::new();
    let id = world.propose("a", &[("tests/slow.sh", &hold("slow")), ("a.txt", "approved")]);
    world.approve_with(&[id], &["--no-wait"]).ok();
    world.await_mark("slow.started");
    world.sh(&world.worktree("a"), "echo unseen > a.txt; git commit -qa --amend -m a; git gc -q --prune=now").ok();
    assert_eq!(world.status()["proposals"][0]["drift"], *world.tip("agent/a"));
    world.mark("slow.go");
    world.run(&["wait", "1"]).ok();
    assert_eq!(world.on_stage("a.txt"), "approved");
}

#[test]
fn two_insertions_at_one_line_conflict_whatever_the_users_settings_prefer() {
    let world = World::with(&[("list", "first\nlast\n")]);
    world.configure(&[("merge.default", "union"), ("pull.twohead", "ours"), ("rerere.enabled", "true")]);
    world.write(&world.repo, &[(".gitattributes", "* merge=union\n")]);
    let ids = ["a", "b"].map(|name| world.propose(name, &[("list", &format!("first\n{name}\nlast\n"))]));
    world.approve(&ids).exits(11);
    assert_verdict(&world.show(2), "bounced conflict");
    assert_eq!(world.on_stage("list"), "first\na\nlast");
}

#[test]
fn committed_merge_attributes_count_and_a_missing_driver_is_no_conflict() {
    let attributes = ("docs/.gitattributes", "log merge=union\nlock merge=locks\n");
    let world = World::with(&[attributes, ("docs/log", "0\n"), ("docs/lock", "0\n")]);
    world.git(&["config", "merge.locks.driver", "merge-locks %A %B"]);
    let ids = ["a", "b"]
        .map(|name| world.propose(name, &[("docs/log", &format!("0\n{name}\n")), ("docs/lock", &format!("{name}\n"))]));
    world.approve(&[ids[0], ids[1], world.propose("c", &[])]);
    world.settle();
    assert_verdict(&world.show(2), "held error");
    world.run(&["show", "2"]).says("merge-locks");
    assert_eq!(world.landed(), [1, 3]);

    world.write(&world.bin, &[("merge-locks", "#!/bin/sh\ncat \"$2\" >> \"$1\"\n")]);
    world.person(&["resume"]).ok();
    world.run(&["wait", "2"]).ok();
    assert_eq!([world.on_stage("docs/log"), world.on_stage("docs/lock")], ["0\na\nb", "a\nb"]);
}

#[test]
fn a_merge_driver_that_is_killed_is_no_conflict() {
    let world = World::with(&[(".gitattributes", "lock merge=locks\n"), ("lock", "0\n")]);
    world.git(&["config", "merge.locks.driver", "sh -c 'kill -9 $PPID'; true"]);
    let ids = ["a", "b"].map(|name| world.propose(name, &[("lock", name)]));
    world.approve(&ids);
    world.settle();
    assert_verdict(&world.show(2), "held error");
}

#[test]
fn a_failing_git_is_never_a_verdict() {
    let world = World::new();
    let real = fs::read_link(world.bin.join("git")).unwrap();
    fs::remove_file(world.bin.join("git")).unwrap();
    let script = format!(
        "#!/bin/sh\nfor word; do [ -e \"@MARKS@/fail-$word\" ] && {{ echo 'fatal: broken' >&2; exit 128; }}; done\n\
         exec {} \"$@\"\n",
        real.display()
    );
    world.write(&world.bin, &[("git", &script)]);
    for (index, command) in ["merge-tree", "checkout", "diff-files", "commit-tree"].into_iter().enumerate() {
        world.mark(&format!("fail-{command}"));
        let proposal = world.attempt(&format!("b{index}"), &[]);
        assert_verdict(&proposal, "held error");
        world.unmark(&format!("fail-{command}"));
        world.person(&["resume"]).ok();
        world.run(&["wait", &(index + 1).to_string()]).ok();
    }
}

#[test]
fn nothing_new_and_no_shared_history_get_clear_answers() {
    let world = World::new();
    let twin = world.branch("twin", &[("same.txt", "same")]);
    world.land("a", &[("same.txt", "same")]);
    assert_verdict(&world.decide(world.propose_in(&twin)), "bounced empty");
    world.run(&["propose", "main"]).exits(1).says("nothing that stage lacks");
    world.sh(&twin, "git checkout -q --orphan stranger; git commit -qm Stranger").ok();
    world.run_in(&twin, &["propose"]).exits(1).says("shares no history");
    assert_eq!(world.landed(), [1]);
}

#[test]
fn a_landing_waits_while_stage_is_checked_out() {
    let world = World::new();
    world.git(&["worktree", "add", "--quiet", "../look", "stage"]);
    let (look, id) = (world.root.join("look"), world.propose("a", &[]));
    world.approve(&[id]).exits(3).says("stage is checked out in");
    assert_eq!((world.landed(), world.git_in(&look, &["status", "--porcelain"])), (vec![], String::new()));
    world.git_in(&look, &["switch", "--quiet", "--detach"]);
    world.person(&["resume"]).ok();
    world.run(&["wait", "1"]).ok();
}

#[test]
fn proposing_in_the_middle_of_a_merge_or_a_rebase_is_refused() {
    let world = World::new();
    let [worktree, _] = ["a", "b"].map(|name| world.branch(name, &[("same.txt", name)]));
    for operation in ["merge", "rebase", "cherry-pick"] {
        world.try_git(&worktree, &[operation, "agent/b"]).exits(1);
        world.run_in(&worktree, &["propose"]).exits(1).says(&format!("middle of a {operation}"));
        world.git_in(&worktree, &[operation, "--abort"]);
    }
}

#[test]
fn our_stale_ref_locks_are_cleared_and_anybody_elses_is_named() {
    let world = World::new();
    let theirs = format!("{}\n", world.tip("main"));
    world.write(&world.repo, &[(".git/refs/esclusa/slots/0.lock", ""), (".git/refs/heads/stage.lock", &theirs)]);
    world.approve(&[world.propose("a", &[])]).exits(3).says("stage.lock");
    assert_eq!(world.git_locks(), [world.repo.join(".git/refs/heads/stage.lock")]);
    fs::remove_file(&world.git_locks()[0]).unwrap();
    world.person(&["resume"]).ok();
    world.run(&["wait", "1"]).ok();
}

#[test]
fn starts_and_proposals_in_one_instant_all_succeed_with_one_conductor() {
    let world = World::with(&[("tests/slow.sh", &hold("slow"))]);
    let names: Vec<_> = (0..8).map(|index| format!("w{index}")).collect();
    let starts: Vec<_> = names.iter().map(|name| world.spawn_in(&world.repo, &["start", name])).collect();
    starts.into_iter().for_each(|start| drop(start.finish().ok()));
    names.iter().for_each(|name| drop(world.commit(&world.worktree(name), name, &[(name, name)])));
    let racing: Vec<_> =
        names.iter().map(|name| world.spawn_in(&world.worktree(name), &["propose", "--json"])).collect();
    let mut ids: Vec<_> = racing.into_iter().map(|one| one.finish().ok().json()["id"].as_u64().unwrap()).collect();
    ids.sort_unstable();
    assert_eq!(ids, [1, 2, 3, 4, 5, 6, 7, 8]);
    world.await_mark("slow.started");
    crate::world::wait_until("one conductor", || {
        world.processes().iter().filter(|process| process.words.contains(&"__conduct".into())).count() == 1
    });
}

#[test]
fn a_recorded_pid_that_is_now_another_process_is_neither_trusted_nor_signalled() {
    let world = World::new();
    let mut bystander = world.command("sleep", &world.root, &["300"]).spawn().unwrap();
    fs::write(world.state_dir().join("conductor"), format!("format 1\npid {}\nturn 1\n", bystander.id())).unwrap();
    assert!(world.status()["conductor"].is_null());
    world.land("a", &[]);
    assert!(bystander.try_wait().unwrap().is_none());
    bystander.kill().and_then(|()| bystander.wait()).unwrap();
}

#[test]
fn a_branch_that_breaks_or_deletes_the_settings_bounces_and_the_line_goes_on() {
    let world = World::new();
    assert_verdict(&world.attempt("broken", &[("esclusa.toml", "[[step]\n")]), "bounced red");
    let worktree = world.branch("gone", &[]);
    world.sh(&worktree, "git rm -q esclusa.toml; git commit -qm Gone").ok();
    assert_verdict(&world.decide(world.propose_in(&worktree)), "bounced red");
    world.land("fine", &[]);
}

#[test]
fn called_from_a_git_hook_no_child_sees_gits_variables() {
    let world = World::with_config(&step("env > @MARKS@/environment"));
    let hook = "#!/bin/sh\nenv > @MARKS@/in-hook\nesclusa propose --wait\n";
    world.write(&world.repo, &[(".git/hooks/post-commit", hook)]);
    let worktree = world.branch("a", &[]);
    world.approve(&[1]).ok();
    assert!(read(world.marks.join("in-hook")).contains("GIT_INDEX_FILE="));
    assert!(!world.lines("environment").iter().any(|line| line.starts_with("GIT_")));
    assert_eq!(world.git_in(&worktree, &["status", "--short", "--branch"]), "## agent/a");
}

#[test]
fn a_failing_post_checkout_hook_stops_neither_slots_nor_worktrees() {
    let world = World::new();
    world.write(&world.repo, &[(".git/hooks/post-checkout", "#!/bin/sh\npwd >> @MARKS@/hook\nexit 1\n")]);
    world.land("a", &[]);
    assert_eq!(world.lines("hook"), [world.worktree("a").display().to_string()]);
}

#[test]
fn landings_are_signed_or_stop_with_the_reason() {
    let world = World::new();
    let id = world.propose("a", &[]);
    let [key, signers] = ["key", "signers"].map(|name| world.home.join(name).display().to_string());
    world.configure(&[("commit.gpgSign", "true"), ("gpg.format", "ssh"), ("user.signingKey", &key)]);
    world.configure(&[("gpg.ssh.allowedSignersFile", &signers)]);
    world.approve(&[id]).exits(3).says("could not be signed");
    assert!(world.landed().is_empty());

    world
        .sh(&world.home, "ssh-keygen -q -t ed25519 -N '' -f key; echo \"person@example.com $(cat key.pub)\" > signers")
        .ok();
    world.person(&["resume"]).ok();
    world.run(&["wait", "1"]).ok();
    world.git(&["verify-commit", "stage"]);
}
