use std::net::TcpListener;

use super::support::http::{Response, Server};
use super::team::{CALL_OLD_NAME, RENAME, shared};
use crate::world::{World, hold, wait_until};

#[test]
fn without_a_remote_in_the_settings_nothing_is_fetched_or_pushed() {
    let world = World::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    world.git(&["remote", "add", "origin", &format!("http://{}/app.git", listener.local_addr().unwrap())]);
    world.land("a", &[]);
    world.person(&["promote", "--yes"]).ok();
    world.run(&["propose", "origin/a"]).exits(1).says("names no commit");
    world.run(&["propose", "--pr", "1"]).exits(1).says("needs a remote");
    let own_remote = "remote = \"origin\"\n[[step]]\nname = \"test\"\nci = [\"gate\"]\n";
    let id = world.propose("b", &[("esclusa.toml", own_remote)]);
    world.run(&["wait", &id.to_string()]).exits(3).says("until a person has approved");
    assert!(listener.accept().is_err());
}

#[test]
fn a_candidate_is_gated_again_when_another_clone_landed_first() {
    let one = World::founder(&shared(""));
    one.land("first", &[]);
    let two = one.teammate();
    assert_eq!(two.tip("stage"), one.tip("stage"));

    let (clashing, sound) = (two.propose("caller", CALL_OLD_NAME), two.propose("sound", &[]));
    two.settle();
    let slow = one.propose("slow", &[]);
    one.land("rename", RENAME);
    two.approve(&[clashing, sound]).exits(10);
    one.approve(&[slow]).ok();

    assert_eq!(two.show(clashing)["reason"]["kind"], "red");
    assert_eq!(one.remote_landings(), ["first", "rename", "sound", "slow"]);
    assert_eq!(one.tip("stage"), one.remote_tip("stage"));
    [&one, &two].iter().for_each(|world| world.settle());
    assert_eq!(one.leftovers(), "");
}

#[test]
fn a_clone_that_lost_a_race_gets_the_next_landing() {
    let one = World::founder(&shared(""));
    let two = one.teammate();
    let marks = two.marks.display().to_string();
    let second_run = hold("again").replace("@MARKS@", &marks);
    let slow = format!("if [ -e a.txt ] && [ ! -e b.txt ]; then {second_run}; else {}; fi", hold("slow"));
    let slow = two.propose("slow", &[("tests/slow.sh", &slow)]);
    two.approve_with(&[slow], &["--no-wait"]).ok();
    two.await_mark("slow.started");
    one.land("a", &[]);
    two.mark("slow.go");
    two.await_mark("again.started");

    let quick = one.propose("b", &[]);
    one.settle();
    one.approve_with(&[quick], &["--no-wait"]).ok();
    one.run(&["wait", &quick.to_string(), "--timeout", "1s"]).exits(12);
    two.mark("again.go");
    one.run(&["wait", &quick.to_string()]).ok();
    assert_eq!(one.remote_landings(), ["a", "slow", "b"]);
}

#[test]
fn a_lost_connection_holds_the_line_and_a_later_command_goes_on() {
    let world = World::founder(&shared(""));
    world.mark("down");
    let (id, before) = (world.propose("a", &[]), world.tip("stage"));
    world.run(&["wait", "1"]).exits(3);
    assert_eq!(world.lines("runs").len(), 1);
    world.approve_with(&[id], &["--no-wait"]).ok();
    world.await_status("the wire is cut");
    assert_eq!((world.state(id).as_str(), world.tip("stage")), ("queued", before));

    world.kill_conductor();
    world.unmark("down");
    world.run(&["wait", "1"]).ok();
    assert_eq!(world.remote_landings(), ["a"]);
}

#[test]
fn a_push_whose_answer_was_lost_is_settled_by_reading_the_remote() {
    let one = World::founder(&shared(""));
    let two = one.teammate();
    one.mark("lose-answer");
    one.land("a", &[]);
    assert!(one.has_mark("answer-lost"));

    ["lose-answer", "then-go-down"].iter().for_each(|name| one.mark(name));
    let id = one.propose("b", &[]);
    one.approve_with(&[id], &["--no-wait"]).ok();
    one.await_status("nothing can land");
    one.run(&["withdraw", "2"]).exits(1).says("is landing right now");
    two.land("c", &[]);
    one.unmark("down");
    one.run(&["wait", "2"]).ok();
    one.settle();
    assert_eq!(one.remote_landings(), ["a", "b", "c"]);
    assert_eq!(one.tip("stage"), one.remote_tip("stage"));
}

#[test]
fn a_refused_push_says_why_and_leaves_the_proposal_free() {
    let world = World::founder(&shared(""));
    world.write(&world.remote(), &[("hooks/pre-receive", "#!/bin/sh\necho 'stage is frozen'; exit 1\n")]);
    let id = world.propose("a", &[]);
    world.approve_with(&[id], &["--no-wait"]).ok();
    world.await_status("stage is frozen");
    wait_until("the withdrawal", || world.run(&["withdraw", "1"]).code == 0);
    assert_eq!((world.remote_landings().len(), world.landed().len()), (0, 0));
}

#[cfg(feature = "failpoints")]
#[test]
fn a_kill_around_the_push_lands_once() {
    let one = World::founder(&shared("")).mortal();
    let two = one.teammate();
    let points = ["landing-decided", "remote-stage-pushed", "remote-adoption-decided", "remote-scratch-pushed"];
    for point in points {
        let id = one.propose(point, &[("tests/slow.sh", &hold(point))]);
        one.approve_with(&[id], &["--no-wait"]).ok();
        one.await_mark(&format!("{point}.started"));
        if point.contains("adoption") || point.contains("scratch") {
            two.land(&format!("before-{point}"), &[]);
        }
        one.die_at(point);
        one.mark(&format!("{point}.go"));
        one.run(&["wait", &id.to_string()]).ok();
        assert!(!one.has_mark(point), "{point} was never reached");
    }
    one.settle();
    let landed: Vec<_> = one.remote_landings().into_iter().filter(|name| !name.starts_with("before-")).collect();
    assert_eq!((landed, one.leftovers()), (points.map(String::from).to_vec(), String::new()));
}

#[test]
fn a_remote_that_was_rewound_stops_the_line_for_a_person() {
    let world = World::founder(&shared(""));
    world.land("a", &[]);
    world.settle();
    world.on_remote(&["update-ref", "refs/heads/stage", "main"]);
    let id = world.propose("b", &[]);
    world.approve(&[id]).exits(3).says("lacks landings").says("git push origin stage");
    assert_eq!(world.remote_tip("stage"), world.remote_tip("main"));

    world.git(&["push", "--quiet", "origin", "stage"]);
    world.person(&["resume"]).ok();
    world.run(&["wait", "2"]).ok();
    assert_eq!(world.remote_landings(), ["a", "b"]);
}

#[test]
fn a_person_can_follow_a_rewritten_remote_and_keeps_what_it_dropped() {
    let world = World::founder(&shared(""));
    world.land("a", &[]);
    world.settle();
    let dropped = world.tip("stage");
    world.on_remote(&["update-ref", "refs/heads/stage", "main"]);
    world.plain_clone().push_by_hand("stage", "stage", &[("other.txt", "")]);
    world.person(&["promote", "--yes"]).exits(1).says("esclusa resume --accept");
    let rescued = world.person(&["resume", "--accept", "--json"]).ok().json();
    assert_eq!(
        (world.tip(rescued["rescued"].as_str().unwrap()), world.tip("stage")),
        (dropped, world.remote_tip("stage"))
    );
    world.land("b", &[]);
    assert_eq!(world.remote_landings(), ["by-hand", "b"]);
    world.approve(&[world.propose_in(&world.worktree("a"))]).ok();
    assert_eq!(world.remote_landings(), ["by-hand", "b", "a"]);
}

#[test]
fn a_tip_with_broken_settings_is_repaired_through_the_remote() {
    let world = World::founder(&shared(""));
    world.plain_clone().push_by_hand("stage", "stage", &[("esclusa.toml", "broken")]);
    world.person(&["promote", "--yes"]).exits(1).says("esclusa.toml:1");
    world.git(&["worktree", "add", "--quiet", "-b", "repair", "../repair", "stage"]);
    world.commit(&world.root.join("repair"), "repair", &[("esclusa.toml", &shared(""))]);
    world.approve_with(&[world.propose_in(&world.root.join("repair"))], &["--new-gate"]).ok();
    assert_eq!(world.remote_landings(), ["by-hand", "repair"]);
}

#[test]
#[ignore = "needs Git LFS"]
fn lfs_files_reach_the_other_clones() {
    let one = World::founder(&shared(""));
    let two = one.teammate();
    [&one, &two].iter().for_each(|world| drop(world.git(&["lfs", "install", "--skip-repo"])));
    let attributes = (".gitattributes", "*.bin filter=lfs -text\n");
    one.land("large", &[attributes, ("large.bin", "content\n"), ("tests/large.sh", "grep -x content large.bin\n")]);
    two.land("b", &[]);
    assert!(one.on_remote(&["show", "stage:large.bin"]).contains("git-lfs"));
    assert_eq!(one.git(&["status", "--porcelain"]), "");
}

#[test]
#[ignore = "waits for the time limit"]
fn a_remote_that_never_answers_is_given_up_on() {
    let world = World::founder(&shared(""));
    let server = Server::start(|_| Response::Stall);
    world.git(&["remote", "set-url", "origin", &format!("{}/app.git", server.url())]);
    world.person(&["promote", "--yes"]).exits(1).says("there was no answer in 30s");
}

#[test]
fn squashes_count_as_merged_in_every_clone() {
    let one = World::founder(&shared("merge = \"squash\"\n"));
    let two = one.teammate();
    let dir = one.branch("notes", &[("notes.txt", "one\n")]);
    one.git_in(&dir, &["push", "--quiet", "origin", "HEAD:refs/heads/notes", "HEAD:refs/heads/same"]);
    let same = two.run(&["propose", "origin/same", "--json"]).ok().json()["id"].as_u64().unwrap();
    one.approve(&[one.propose_in(&dir)]).ok();
    // The same commit, proposed in both clones, lands once.
    two.approve(&[same]).ok();
    assert_eq!((two.state(same).as_str(), one.remote_landings().len()), ("landed", 1));

    // A clone that never saw the squashed commit lands its continuation without a conflict.
    let three = one.teammate();
    one.commit(&dir, "more", &[("notes.txt", "two\n")]);
    one.git_in(&dir, &["push", "--quiet", "origin", "HEAD:refs/heads/notes"]);
    three.run(&["propose", "origin/notes"]).ok();
    three.approve(&[1]).ok();
    assert_eq!((one.on_remote(&["show", "stage:notes.txt"]).as_str(), one.remote_landings().len()), ("two", 2));
}

#[test]
fn init_in_a_second_clone_needs_no_settings_on_main_and_pushes_nothing() {
    let one = World::empty();
    let remote = one.root.join("remote.git");
    one.git(&["init", "--quiet", "--bare", remote.to_str().unwrap()]);
    one.git(&["remote", "add", "origin", "../remote.git"]);
    one.commit(&one.repo, "Empty", &[("README", "")]);
    one.git(&["push", "--quiet", "origin", "main"]);
    one.begin(&[("esclusa.toml", &shared(""))]);
    one.land("a", &[]);
    one.git(&["remote", "set-url", "origin", remote.to_str().unwrap()]);

    let two = one.plain_clone();
    two.commit(&two.repo, "Unpushed", &[("mine.txt", "")]);
    two.mark("down");
    two.person(&["init"]).exits(1).says("the wire is cut");
    two.unmark("down");
    two.person(&["init"]).ok();
    assert_eq!((two.tip("stage"), one.remote_tip("stage")), (one.tip("stage"), one.tip("stage")));
    assert_eq!(two.show(1)["branch"], "main");
}

#[test]
fn nothing_prompts_and_no_password_is_kept() {
    let mut world = World::founder(&shared(""));
    let asker = "#!/bin/sh\ntouch @MARKS@/asked; echo guess\n";
    let ssh = "#!/bin/sh\necho \"$@\" >> @MARKS@/ssh\n(: </dev/tty) 2>/dev/null && touch @MARKS@/asked\nexit 255\n";
    world.write(&world.bin, &[("asker", asker), ("ssh", ssh)]);
    world.env.extend(["GIT_ASKPASS", "SSH_ASKPASS"].map(|name| (name.to_owned(), "asker".to_owned())));
    let server = Server::start(|_| Response::text(401, "").header("WWW-Authenticate", "Basic realm=\"git\""));
    let url = format!("{}/team/app.git", server.url().replace("://", "://s3cret-token@"));
    world.git(&["remote", "set-url", "origin", &url]);
    let id = world.propose("a", &[]);
    world.approve_with(&[id], &["--no-wait"]).ok();
    world.await_status("could not read origin");
    let refused = world.person(&["promote", "--yes"]).exits(1).says("could not read origin");
    assert!(!refused.err.contains("s3cret") && world.files_with("s3cret").is_empty(), "{refused:?}");

    world.git(&["remote", "set-url", "origin", "git@localhost:team/app.git"]);
    let mut terminal = crate::terminal::Terminal::open(&world, &["propose", "origin/x"], 100, 30);
    assert_eq!(terminal.exit_code(), 1);
    assert!(world.lines("ssh").last().unwrap().contains("BatchMode=yes") && !world.has_mark("asked"));
}
