//! Work from agents that ran on other machines.

use serde_json::json;

use super::support::http::{Response, Server};
use super::team::shared;
use crate::world::World;

#[test]
fn a_remote_branch_runs_only_once_it_is_approved() {
    let world = World::founder(&shared(""));
    let telltale = format!("touch {}/ran", world.marks.display());
    let cloud = world.plain_clone();
    let first = cloud.push_by_hand("stage", "cloud", &[("tests/cloud.sh", &telltale)]);
    let commit = cloud.push_by_hand("cloud", "cloud", &[("cloud.txt", "")]);
    world.run(&["propose", "origin/nothing"]).exits(1).says("origin has no branch nothing");
    let proposed = world.run(&["propose", "origin/cloud", "--json"]).ok().json();
    assert_eq!((&proposed["commit"], &proposed["branch"]), (&json!(commit), &json!("origin/cloud")));

    // Neither through local work that stands on it, or on a part of it, nor after it was withdrawn.
    for (name, base) in [("whole", &commit), ("part", &first)] {
        let dir = world.branch(name, &[]);
        world.git_in(&dir, &["merge", "--quiet", "--no-edit", base]);
        world.propose_in(&dir);
    }
    world.settle();
    world.run(&["withdraw", "1"]).ok();
    world.settle();
    world.run(&["propose", &commit]).ok();
    world.settle();
    assert!(!world.has_mark("ran"));

    world.approve(&[1]).ok();
    assert!(world.has_mark("ran"));
}

#[test]
fn a_pull_request_is_proposed_by_its_number() {
    let head = std::sync::Arc::new(std::sync::OnceLock::<String>::new());
    let known = head.clone();
    let server = Server::start(move |request| {
        let number: u64 = request.path.rsplit('/').next().unwrap().parse().unwrap();
        let side = |branch: &str, id: u64| json!({"ref": branch, "sha": known.get(), "repo": {"id": id}});
        Response::json(
            200,
            json!({
                "number": number, "title": "Add the report", "user": null, "html_url": "https://forge.example/pull",
                "state": if number == 7 { "open" } else { "closed" }, "head": side("report", 2), "base": side("main", 1),
            }),
        )
    });
    let forge = format!("forge = {{ kind = \"github\", url = \"{}\", repository = \"team/app\" }}\n", server.url());
    let world = World::founder(&shared(&forge));
    let commit = world.plain_clone().push_by_hand("main", "fork", &[("report.txt", "")]);
    world.on_remote(&["update-ref", "refs/pull/7/head", &commit]);
    world.on_remote(&["update-ref", "-d", "refs/heads/fork"]);
    head.set(commit).unwrap();

    world.run(&["propose", "--pr", "8"]).exits(1).says("pull request 8 is closed");
    world.run(&["propose", "--pr", "7"]).ok().says("origin/pull/7").says("gated once a person has approved");
    world.settle();
    assert_eq!((world.lines("runs").len(), &world.show(1)["title"]), (0, &json!("Add the report")));
    world.approve(&[1]).ok();
    world.on_remote(&["cat-file", "-e", "stage:report.txt"]);
}

#[test]
fn fetched_work_waits_for_approval_under_any_name() {
    let world = World::founder(&shared(""));
    let cloud = world.plain_clone();
    let [first, _, third] = ["one", "two", "three"].map(|name| cloud.push_by_hand("main", name, &[(name, "")]));
    world.git(&["fetch", "--quiet", "origin", "one"]);
    world.git(&["fetch", "--quiet", world.remote().to_str().unwrap(), "two"]);
    for name in [&first, "FETCH_HEAD", "origin/three"] {
        assert_eq!(world.run(&["propose", name, "--json"]).ok().json()["gated_after_approval"], true, "{name}");
    }
    assert_eq!(world.tip("origin/three"), third);

    cloud.push_by_hand("main", "four", &[("four", "")]);
    world.sh(&world.repo, "git fetch -q origin; git worktree add -q --detach ../loose origin/four").ok();
    world.commit(&world.root.join("loose"), "On top", &[("more", "")]);
    assert_eq!(world.show(world.propose_in(&world.root.join("loose")))["gated_after_approval"], true);
}

#[test]
fn no_part_of_rejected_work_from_elsewhere_runs_or_goes_unflagged() {
    for branch in ["main", "cloud"] {
        let world = World::founder(&shared(""));
        let cloud = world.plain_clone();
        let first = cloud.push_by_hand("main", branch, &[("one", "")]);
        cloud.push_by_hand(branch, branch, &[("two", "")]);
        world.run(&["propose", &format!("origin/{branch}")]).ok();
        world.person(&["reject", "1", "-m", "No."]).ok();
        let dir = world.branch("local", &[]);
        world.git_in(&dir, &["merge", "--quiet", "--no-edit", &first]);
        let id = world.propose_in(&dir);
        world.settle();
        assert_eq!((&world.show(id)["flags"], world.lines("runs").len()), (&json!(["carries-rejected"]), 0));
    }
}
