//! Remotes that are mistyped, out of reach, rewritten or not what they seem.

use super::team::shared;
use crate::world::{CONFIG, World};

#[test]
fn a_mistyped_remote_is_held_and_the_line_goes_on() {
    let world = World::founder(CONFIG);
    let id = world.propose("typo", &[("esclusa.toml", &shared("").replace("origin", "orgin"))]);
    world.approve(&[id]).exits(3).says("orgin, which this clone does not have");
    world.land("other", &[]);
    world.land("typo", &[("esclusa.toml", &shared(""))]);
    world.land("shared", &[]);
    assert_eq!(world.remote_tip("stage"), world.tip("stage"));
}

#[test]
fn a_remote_that_never_took_a_push_can_be_dropped_again() {
    let world = World::founder(CONFIG);
    world.write(&world.remote(), &[("hooks/pre-receive", "#!/bin/sh\nexit 1\n")]);
    world.land("share", &[("esclusa.toml", &shared(""))]);
    world.land("unshare", &[("esclusa.toml", CONFIG)]);
    assert_eq!(world.on_remote(&["branch", "--list", "stage"]), "");
}

#[test]
fn a_branch_that_only_has_the_name_of_stage_is_neither_joined_nor_followed() {
    let deploy = |world: &World| {
        let empty = world.git(&["mktree"]);
        let commit = world.git(&["commit-tree", "-m", "Deploy", &empty]);
        world.git(&["push", "--quiet", "--force", "origin", &format!("{commit}:refs/heads/stage")]);
        commit
    };
    let world = World::founder(CONFIG);
    let commit = deploy(&world);
    let id = world.propose("share", &[("esclusa.toml", &shared(""))]);
    world.approve(&[id]).exits(3).says("has no readable esclusa.toml");
    assert_eq!(world.remote_tip("stage"), commit);

    let world = World::founder(&shared(""));
    world.land("a", &[]);
    deploy(&world);
    world.run(&["start", "b"]).ok().says("lacks landings");
    world.person(&["resume", "--accept"]).exits(1).says("has no readable esclusa.toml");
    assert_eq!(world.landed(), [1]);
}

#[test]
fn a_blocked_line_is_announced_once_however_often_it_is_looked_at() {
    let world = World::founder(&shared("notify = 'grep blocked >> @MARKS@/events'\n"));
    world.land("a", &[]);
    world.on_remote(&["update-ref", "refs/heads/stage", "stage^"]);
    world.run(&["start", "b"]).ok();
    world.await_status("lacks landings");
    for _ in 0..3 {
        world.run(&["status"]);
        world.run(&["wait", "--idle"]);
    }
    crate::world::wait_until("the notification", || !world.lines("events").is_empty());
    assert_eq!(world.lines("events").len(), 1);
}

#[test]
fn start_and_update_say_when_the_remote_could_not_be_read() {
    let world = World::founder(&shared(""));
    world.mark("down");
    world.run(&["start", "a"]).ok().says("stage may be behind the remote").says("the wire is cut");
    world.run_in(&world.worktree("a"), &["update"]).ok().says("stage may be behind the remote");
}

#[test]
fn a_commit_that_was_purged_from_main_is_not_published_again() {
    let world = World::founder(&shared(""));
    world.plain_clone().push_by_hand("main", "main", &[("secret.txt", "")]);
    world.run(&["start", "a"]).ok();
    world.settle();
    assert_eq!(world.show(1)["branch"], "origin/main");
    world.on_remote(&["update-ref", "refs/heads/main", "main^"]);
    world.approve(&[1]);
    assert_eq!((world.state(1).as_str(), world.remote_tip("stage")), ("withdrawn", world.remote_tip("main")));
}

#[test]
fn a_proposal_that_the_remote_refuses_is_named() {
    let world = World::founder(&shared(""));
    world.write(&world.remote(), &[("hooks/pre-receive", "#!/bin/sh\necho too large; exit 1\n")]);
    let id = world.propose("large", &[]);
    world.approve_with(&[id], &["--no-wait"]).ok();
    world.await_status("the push held proposal 1");
}

#[test]
fn a_push_that_went_to_another_repository_is_no_landing() {
    let world = World::founder(&shared(""));
    let fork = world.root.join("fork.git");
    world.on_remote(&["clone", "--quiet", "--bare", ".", fork.to_str().unwrap()]);
    world.git(&["remote", "set-url", "--push", "origin", fork.to_str().unwrap()]);
    let id = world.propose("a", &[]);
    world.approve_with(&[id], &["--no-wait"]).ok();
    world.await_status("pushed to at one URL and fetched from another");
    assert!(world.landed().is_empty());
}

#[test]
fn settings_that_were_broken_by_hand_blame_nobody() {
    let world = World::founder(&shared(""));
    let id = world.propose("innocent", &[]);
    world.settle();
    world.plain_clone().push_by_hand("stage", "stage", &[("esclusa.toml", "broken")]);
    world.approve(&[id]).exits(3).says("the settings on stage are broken");
    let repair = world.propose("repair", &[("esclusa.toml", &shared(""))]);
    world.approve_with(&[repair], &["--new-gate"]).ok();
    world.settle();
    assert_eq!(world.state(id), "landed");
}
