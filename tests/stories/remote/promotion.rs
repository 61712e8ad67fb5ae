use serde_json::json;

use super::support::http::{Response, Server};
use super::team::shared;
use crate::world::{RED, World};

#[test]
fn promote_moves_main_on_the_remote_and_here() {
    let one = World::founder(&shared(""));
    let two = one.teammate();
    one.land("a", &[]);
    two.person(&["promote", "--yes"]).ok().says("1 commit further");
    assert_eq!((two.tip("main"), two.remote_tip("main")), (one.tip("stage"), one.tip("stage")));

    // The first clone's own `main` is behind by now.
    one.land("b", &[]);
    let protect = "#!/bin/sh\n! grep -q refs/heads/main\n";
    one.write(&one.remote(), &[("hooks/pre-receive", protect)]);
    let before = one.tip("main");
    one.person(&["promote", "--yes"]).exits(1).says("esclusa promote --pr");
    assert_eq!(one.tip("main"), before);
    std::fs::remove_file(one.remote().join("hooks/pre-receive")).unwrap();
    one.person(&["promote", "--yes"]).ok().says("1 commit further");
    assert_eq!((one.tip("main"), one.remote_tip("main")), (one.tip("stage"), one.tip("stage")));
}

#[test]
fn pulling_what_a_teammate_promoted_leaves_nothing_to_approve() {
    let one = World::founder(&shared(""));
    let two = one.teammate();
    one.land("a", &[]);
    one.person(&["promote", "--yes"]).ok();
    two.git(&["pull", "--quiet", "--ff-only"]);
    two.settle();
    assert_eq!((&two.status()["proposals"], two.tip("stage")), (&json!([]), one.tip("stage")));
}

#[cfg(feature = "failpoints")]
#[test]
fn a_promotion_that_was_killed_after_its_push_is_finished_by_the_next() {
    let world = World::founder(&shared("")).mortal();
    world.land("a", &[]);
    world.die_at("remote-main-pushed");
    world.person(&["promote", "--yes"]).exits(137);
    world.person(&["promote", "--yes"]).ok();
    assert_eq!((world.tip("main"), world.remote_tip("main")), (world.tip("stage"), world.tip("stage")));
}

#[test]
fn a_tip_that_was_pushed_by_hand_is_gated_and_cannot_weaken_its_gate() {
    let world = World::founder(&shared(""));
    let (careless, main) = (world.plain_clone(), world.tip("main"));
    careless.push_by_hand("stage", "stage", RED);
    world.person(&["promote", "--yes"]).exits(10).says("the sum is wrong");

    careless.push_by_hand("stage", "stage", &[("gate.sh", "#!/bin/sh\n")]);
    world.land("on-top", &[]);
    world.person(&["promote", "--yes"]).exits(10).says("the sum is wrong").says("--new-gate");
    assert_eq!((world.tip("main"), world.remote_tip("main")), (main.clone(), main));
    world.person(&["promote", "--yes", "--new-gate"]).ok();
}

#[test]
fn commits_on_the_remotes_main_become_a_proposal() {
    let world = World::founder(&shared(""));
    world.land("a", &[]);
    world.person(&["promote", "--yes"]).ok();
    world.land("b", &[]);
    // A revert gives `main` the tree of an old commit of `stage`, and must not pass for a promotion.
    let other = world.plain_clone();
    other.git(&["revert", "--no-edit", "-m", "1", "HEAD"]);
    other.git(&["push", "--quiet", "origin", "main"]);

    world.person(&["promote", "--yes"]).exits(1).says("esclusa approve 3");
    assert_eq!(world.show(3)["branch"], "origin/main");
    world.approve(&[3]).ok();
    world.person(&["promote", "--yes"]).ok();
    assert_eq!(world.on_remote(&["ls-tree", "--name-only", "main", "a.txt", "b.txt"]), "b.txt");
}

/// Lands and promotes in three rounds, with a landing while each pull request is open.
/// `merge` merges the pull request with this number, as the forge would.
pub fn promote_in_rounds(world: &World, label: &str, merge: impl Fn(u64)) {
    let mut names = Vec::new();
    let mut land = |name: String| {
        world.land(&name, &[("log.txt", &name), (&format!("{name}.txt"), "")]);
        names.push(name);
    };
    for round in 0..3 {
        land(format!("{label}-{round}"));
        let offered = world.person(&["promote", "--pr", "--yes", "--json"]).ok().json();
        assert_eq!(offered["commits"].as_array().unwrap().len(), if round == 0 { 1 } else { 2 }, "{offered}");
        let again = world.person(&["promote", "--pr", "--yes", "--json"]).ok().json();
        assert_eq!(offered["pull_request"], again["pull_request"]);
        let gated = world.tip("stage^{tree}");
        if round < 2 {
            land(format!("{label}-{round}-later"));
        }
        merge(offered["pull_request"]["number"].as_u64().unwrap());
        world.git(&["fetch", "--quiet", "origin"]);
        assert_eq!(world.tip("origin/main^{tree}"), gated);
    }
    world.person(&["promote", "--pr", "--yes"]).ok().says("nothing to promote");
    world.git(&["merge", "--quiet", "--ff-only", "origin/main"]);
    world.git(&["merge-base", "--is-ancestor", "main", "stage"]);
    assert_eq!(world.status()["proposals"], json!([]));
    for name in names {
        let touching =
            world.git(&["log", "--full-history", "--no-merges", "--format=%h", "main", "--", &format!("{name}.txt")]);
        assert_eq!(touching.lines().count(), 1, "{name} is on main as {touching}");
    }
}

/// A forge that takes any pull request. The story merges it with git.
fn with_a_forge() -> (World, Server) {
    let server = Server::start(|request| {
        let side = json!({"ref": "x", "sha": "0".repeat(40), "repo": {"id": 1}});
        let pull = json!({"number": 1, "title": "", "html_url": "", "state": "open", "head": side, "base": side});
        Response::json(200, if request.method == "GET" { json!([]) } else { pull })
    });
    let forge = format!("forge = {{ kind = \"github\", url = \"{}\", repository = \"team/app\" }}\n", server.url());
    (World::founder(&shared(&forge)), server)
}

fn with_pull_requests(style: &str, merge: &[&[&str]]) {
    let (world, _server) = with_a_forge();
    let forge = world.plain_clone();
    forge.git(&["config", "user.name", "Forge"]);
    promote_in_rounds(&world, style, |_| {
        forge.git(&["fetch", "--quiet"]);
        merge.iter().for_each(|args| drop(forge.git(args)));
        forge.git(&["push", "--quiet", "origin", "HEAD:main"]);
    });
}

#[test]
fn a_merged_pull_request_is_taken_back() {
    with_pull_requests("merge", &[&["merge", "--no-ff", "--no-edit", "origin/esclusa/promote"]]);
}

#[test]
fn a_squashed_pull_request_is_taken_back() {
    with_pull_requests("squash", &[&["merge", "--squash", "origin/esclusa/promote"], &["commit", "-m", "Promote"]]);
}

#[test]
fn a_rebased_pull_request_is_taken_back() {
    with_pull_requests("rebase", &[&["rebase", "--force-rebase", "origin/main", "origin/esclusa/promote"]]);
}

#[test]
fn a_pull_request_does_not_bring_back_what_was_reverted_while_it_was_open() {
    let (world, _server) = with_a_forge();
    world.land("a", &[]);
    world.person(&["promote", "--pr", "--yes"]).ok();
    world.person(&["revert", "1", "--yes"]).ok();
    let forge = world.plain_clone();
    world.person(&["promote", "--pr", "--yes"]).ok().says("nothing to promote");
    assert_eq!(world.git(&["ls-remote", "origin", "esclusa/promote"]), "");

    // Had it been squashed before that, together with a hotfix.
    forge.push_by_hand("main", "main", &[("a.txt", "a"), ("hotfix.txt", "")]);
    world.person(&["promote", "--pr", "--yes"]).exits(1).says("esclusa approve 3");
    assert_eq!(world.show(3)["flags"], json!(["contains-reverted"]));
}
