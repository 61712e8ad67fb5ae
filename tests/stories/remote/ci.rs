use std::sync::Mutex;

use serde_json::json;

use super::support::mock_forge::MockForge;
use super::team::{CALL_OLD_NAME, RENAME};
use super::worker::with_ci;
use crate::world::{World, wait_until};

/// `forge` and `step` are further lines for those tables.
fn on_the_ci(mock: &MockForge, forge: &str, step: &str) -> World {
    let forge = mock.settings("github") + forge;
    World::founder(&format!("remote = \"origin\"\n{forge}[[step]]\nname = \"test\"\nci = [\"gate\"]\n{step}"))
}

fn scratch_commits(world: &World) -> Vec<String> {
    let listed = world.on_remote(&["for-each-ref", "--format=%(objectname)", "refs/heads/esclusa/ci"]);
    listed.lines().map(str::to_owned).collect()
}

#[test]
fn the_ci_decides_what_lands() {
    let mock = MockForge::start();
    let world = on_the_ci(&mock, "", "");
    let report = |commit: &str, passed| mock.post_status(commit, "gate", if passed { "success" } else { "failure" });
    with_ci(&world, report, || {
        let ids = [world.propose("rename", RENAME), world.propose("caller", CALL_OLD_NAME), world.propose("c", &[])];
        world.approve(&ids).exits(10).says("`gate` failed");
        world.settle();
    });
    assert_eq!(world.remote_landings(), ["rename", "c"]);
    assert_eq!((&world.show(2)["clashes_with"], world.leftovers()), (&json!([1]), String::new()));
    // With no CI at work, only the pass of the landing can do.
    world.person(&["promote", "--yes"]).ok();

    let id = world.propose("workflow", &[(".github/workflows/gate.yml", "on: push\n")]);
    let shown = world.show(id);
    assert_eq!((&shown["flags"], &shown["gated_after_approval"]), (&json!(["changes-gate"]), &json!(true)));
    world.run_in(&world.worktree("workflow"), &["check"]).exits(1).says("it changes the CI's workflows");
    with_ci(&world, report, || drop(world.approve(&[id]).ok()));
    assert!(world.git(&["log", "-1", "stage"]).contains("passed test, and the old gate"));
}

#[test]
fn candidates_wait_side_by_side_and_a_crash_leaves_no_branch() {
    let mock = MockForge::start();
    let world = on_the_ci(&mock, "at_once = 6\n", "");
    let ids: Vec<_> = (0..6).map(|number| world.propose(&format!("p{number}"), &[])).collect();
    wait_until("six candidates on the CI", || scratch_commits(&world).len() == 6);
    let orphans = scratch_commits(&world);
    world.kill_conductor();

    let report = |commit: &str, _| {
        if !orphans.iter().any(|orphan| orphan == commit) {
            mock.post_check_run(commit, json!({"name": "gate", "conclusion": "success"}));
        }
    };
    with_ci(&world, report, || drop(world.approve(&ids).ok()));
    world.settle();
    assert_eq!((world.landed(), world.leftovers()), (ids, String::new()));
    assert_eq!(world.git(&["for-each-ref", "refs/remotes/origin/esclusa"]), "");
}

#[test]
fn what_could_not_run_is_held_and_each_try_gets_a_fresh_commit() {
    let mock = MockForge::start();
    let world = on_the_ci(&mock, "", "retries = 1\n");
    let conclusions = Mutex::new(vec!["success", "cancelled", "skipped", "cancelled"]);
    let report = |commit: &str, _| {
        mock.post_check_run(commit, json!({"name": "gate", "conclusion": conclusions.lock().unwrap().pop()}));
    };
    with_ci(&world, report, || {
        let id = world.propose("a", &[]);
        world.run(&["wait", "1"]).exits(3).says("`gate` was skipped");
        assert_eq!((world.state(id).as_str(), &world.show(id)["reason"]["kind"]), ("held", &json!("error")));
        world.settle();
        world.approve(&[id]).ok();
        assert_eq!(world.show(id)["steps"][0]["status"], "flaky");
    });
}

#[test]
fn a_missing_check_or_a_forge_that_is_down_blames_nobody() {
    let mock = MockForge::start();
    let world = on_the_ci(&mock, "", "timeout = \"300ms\"\n");
    let id = world.propose("a", &[]);
    world.run(&["wait", "1"]).exits(3).says("`gate` has not been reported");
    mock.set_down(true);
    world.approve(&[id]).exits(3);
    assert_eq!((world.state(id).as_str(), &world.show(id)["reason"]["kind"]), ("held", &json!("error")));
}

#[test]
fn a_push_for_the_ci_outlasts_a_short_outage() {
    let mock = MockForge::start();
    let world = on_the_ci(&mock, "", "");
    let report = |commit: &str, _| mock.post_status(commit, "gate", "success");
    with_ci(&world, report, || {
        world.mark("down");
        let id = world.propose("a", &[]);
        wait_until("the failed push", || {
            world.files_with("the wire is cut").iter().any(|log| log.ends_with("0-test.log"))
        });
        world.unmark("down");
        world.approve(&[id]).ok();
    });
    world.settle();
    assert_eq!((world.leftovers(), world.state_dir().join("scratch").read_dir().unwrap().count()), (String::new(), 0));
}

#[test]
fn work_from_elsewhere_reaches_the_ci_only_once_it_is_approved() {
    let mock = MockForge::start();
    let world = on_the_ci(&mock, "", "");
    let commit = world.plain_clone().push_by_hand("stage", "cloud", &[("cloud.txt", "")]);
    world.run(&["propose", "origin/cloud"]).ok();
    let dir = world.branch("local", &[]);
    world.git_in(&dir, &["merge", "--quiet", "--no-edit", &commit]);
    world.run_in(&dir, &["check"]).exits(1).says("contains proposal 1, which came from elsewhere");
    world.settle();
    assert!(mock.server.requests().is_empty());
}

#[test]
fn the_token_goes_to_the_forge_and_nowhere_else() {
    const TOKEN: &str = "s3cret-of-the-forge";
    let mock = MockForge::start();
    let settings = "notify = 'env > @MARKS@/notify'\n[forge]\nkind = \"github\"\n\
        [[step]]\nname = \"ci\"\nci = [\"gate\"]\n[[step]]\nname = \"local\"\nrun = \"env\"\n";
    let mut world = World::empty();
    // The remote's URL is on the forge's host, and a stand-in for ssh leads to a folder.
    let ssh =
        format!("#!/bin/sh\nfor last; do :; done\ncd {} && exec sh -c \"git ${{last#git-}}\"\n", world.root.display());
    let gh = format!("#!/bin/sh\n[ \"$1 $2\" = 'auth token' ] && echo {TOKEN}\n");
    world.write(&world.bin, &[("ssh", &ssh), ("gh", &gh)]);
    world.env.push(("GITEA_TOKEN".into(), TOKEN.into()));
    world.git(&["init", "--quiet", "--bare", "../team/app.git"]);
    world.git(&["remote", "add", "origin", "git@127.0.0.1:team/app.git"]);
    let settings = settings.replace("[forge]\n", &format!("[forge]\nurl = \"{}\"\n", mock.server.url()));
    world.begin(&[("esclusa.toml", &format!("remote = \"origin\"\n{settings}"))]);

    let id = world.propose("a", &[]);
    wait_until("the push", || !mock.server.requests().is_empty());
    mock.post_status(&world.leftovers()[..40], "gate", "success");
    world.approve(&[id]).ok();
    wait_until("the notification", || !world.lines("notify").is_empty());
    assert_eq!(mock.server.requests()[0].headers["authorization"], format!("Bearer {TOKEN}"));
    assert!(world.files_with(TOKEN).is_empty() && !world.lines("notify").concat().contains(TOKEN));
    assert!(!world.files_with("ESCLUSA_CANDIDATE").is_empty());
}

#[test]
fn check_pushes_no_untracked_file_and_no_pipeline_of_another_ci() {
    let mock = MockForge::start();
    let world = on_the_ci(&mock, "", "");
    let dir = world.branch("a", &[(".woodpecker.yml", "steps: []\n")]);
    world.write(&dir, &[(".env", "SECRET=1\n")]);
    world.run_in(&dir, &["check"]).exits(1).says("would push untracked files to the remote: .env");
    std::fs::remove_file(dir.join(".env")).unwrap();
    world.run_in(&dir, &["check"]).exits(1).says("it changes the CI's workflows");
    assert_eq!(world.show(world.propose_in(&dir))["flags"], json!(["changes-gate"]));
    assert!(mock.server.requests().is_empty());
}

#[test]
fn workflows_from_before_the_first_ci_step_wait_for_approval_too() {
    let mock = MockForge::start();
    let world = World::founder(&super::team::shared(""));
    let note = "#!/bin/sh\nwhile read -r _ new _; do git ls-tree -r --name-only $new; done >> @MARKS@/pushed; true\n";
    let hook = note.replace("@MARKS@", world.marks.to_str().unwrap());
    world.write(&world.remote(), &[("hooks/post-receive", &hook)]);
    world.propose("open", &[(".github/workflows/open.yml", "on: push\n")]);
    let late = world.branch("late", &[(".github/workflows/late.yml", "on: push\n")]);
    let config = format!("remote = 'origin'\n{}[[step]]\nname = 'test'\nci = ['gate']\n", mock.settings("github"));
    with_ci(
        &world,
        |commit: &str, _| mock.post_status(commit, "gate", "success"),
        || {
            world.land("ci", &[("esclusa.toml", &config)]);
            world.settle();
            world.person(&["pause"]).ok();
            assert_eq!(world.show(world.propose_in(&late))["gated_after_approval"], true);
            world.propose("innocent", &[]);
            world.person(&["resume"]).ok();
            world.settle();
        },
    );
    let pushed = world.lines("pushed").join(" ");
    assert!(pushed.contains("innocent.txt") && !pushed.contains("workflows"), "{pushed}");
}
