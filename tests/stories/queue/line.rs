use std::fs;

use serde_json::json;

use crate::world::{CONFIG, RED, World, hold};

/// Branches of one commit each, made without worktrees.
fn plain_branches(world: &World, count: usize) -> Vec<String> {
    let scratch = world.root.join("scratch");
    world.git(&["worktree", "add", "--quiet", "--detach", scratch.to_str().unwrap(), "stage"]);
    let make = |index| {
        let name = format!("b{index}");
        world.git_in(&scratch, &["checkout", "--quiet", "-b", &name, "stage"]);
        world.commit(&scratch, &name, &[(&name, "")]);
        name
    };
    (0..count).map(make).collect()
}

#[test]
fn sixty_four_at_once_get_distinct_numbers_and_one_conductor_and_land_in_order() {
    let world = World::with(&[("tests/hold.sh", &hold("gate"))]);
    let names = plain_branches(&world, 64);
    let proposers: Vec<_> =
        names.iter().map(|name| world.spawn_in(&world.repo, &["propose", name, "--json"])).collect();
    let mut ids: Vec<_> =
        proposers.into_iter().map(|proposer| proposer.finish().ok().json()["id"].as_u64().unwrap()).collect();
    ids.sort_unstable();
    assert_eq!(ids, (1..=64).collect::<Vec<_>>());

    world.await_mark("gate.started");
    let pid = &world.status()["conductor"]["pid"];
    assert!(fs::read_to_string(world.state_dir().join("conductor")).unwrap().contains(&format!("pid {pid}\n")));
    let waiting = fs::read_to_string(world.state_dir().join("waiting")).unwrap();
    assert!(waiting.starts_with("format 1\n1\tproposed\t") && waiting.lines().count() == 65, "{waiting}");
    let listed =
        crate::world::Started::plain(&mut world.command("ps", &world.repo, &["-A", "-ww", "-o", "args"])).finish().out;
    assert_eq!(listed.lines().filter(|line| line.contains(&format!("__conduct {}", world.repo.display()))).count(), 1);

    world.mark("gate.go");
    world.person(&["approve", "--all", "--yes"]).ok();
    assert_eq!(world.landed(), ids);
}

#[test]
fn no_arrival_is_stranded_by_a_conductor_that_is_leaving() {
    let world = World::with_config("[[step]]\nname = \"test\"\nrun = \"true\"\n");
    let store = esclusa::store::Store::new(&world.repo.join(".git"));
    // Each proposal arrives just as the conductor runs out of work. No command follows that could revive it.
    for name in plain_branches(&world, 30) {
        world.run(&["propose", &name]).ok();
        crate::world::wait_until("a verdict", || {
            store.read().unwrap().open().all(|proposal| proposal.forecast.is_some())
        });
    }
    assert_eq!(store.read().unwrap().open().count(), 30);
}

#[test]
fn turns_go_by_arrival_and_an_unapproved_or_red_proposal_blocks_nobody() {
    let world = World::new();
    world.person(&["pause"]).ok();
    let ids =
        [world.propose("unread", &[]), world.propose("red", RED), world.propose("c", &[]), world.propose("d", &[])];
    for id in [ids[3], ids[2], ids[1]] {
        world.approve(&[id]).exits(3).says("the line is paused");
    }
    assert_eq!((world.landed(), world.lines("runs")), (vec![], vec![]));
    world.person(&["resume"]).ok();
    world.settle();
    assert_eq!((world.landed(), world.state(1).as_str(), world.state(2).as_str()), (vec![3, 4], "proposed", "bounced"));
}

#[test]
fn a_begun_turn_finishes_and_then_first_goes_first() {
    let world = World::new();
    let ids = [
        world.propose("early", &[]),
        world.propose("slow", &[("tests/slow.sh", &hold("slow"))]),
        world.propose("urgent", &[]),
    ];
    world.approve_with(&[ids[1]], &["--no-wait"]).ok();
    crate::world::wait_until("the turn", || world.status()["conductor"]["turn"] == json!([2]));
    world.approve_with(&[ids[0]], &["--no-wait"]).ok();
    world.approve_with(&[ids[2]], &["--no-wait", "--first"]).ok();
    world.run(&["wait", "2", "--timeout", "0s"]).exits(12);
    world.mark("slow.go");
    world.settle();
    assert_eq!(world.landed(), [2, 3, 1]);
}

#[test]
fn a_stacked_proposal_waits_for_the_one_under_it_whichever_came_first() {
    let world = World::new();
    let lower = world.branch("lower", &[]);
    let upper = world.branch("upper", &[]);
    world.git_in(&upper, &["merge", "--quiet", "--no-edit", "agent/lower"]);
    let (top, bottom) = (world.propose_in(&upper), world.propose_in(&lower));
    world.approve(&[top]).exits(3).says("waits for proposal 2");
    world.run(&["status"]).says("waits for proposal 2");
    world.approve(&[bottom]).ok();
    world.settle();
    assert_eq!(world.landed(), [bottom, top]);
}

#[test]
fn the_commits_of_a_withdrawn_proposal_count_as_those_of_the_one_on_top() {
    let world = World::new();
    let lower = world.propose("lower", &[]);
    let upper = world.branch("upper", &[]);
    world.git_in(&upper, &["merge", "--quiet", "--no-edit", "agent/lower"]);
    let top = world.propose_in(&upper);
    world.run(&["withdraw", &lower.to_string()]).ok();
    world.approve(&[top]).ok().says("lower.txt");
    assert_eq!((world.landed(), world.git(&["show", "stage:lower.txt"]).as_str()), (vec![top], "lower"));
}

#[test]
fn a_squash_is_one_commit_by_the_author_with_the_record_in_trailers() {
    let world = World::with_config(&format!("merge = \"squash\"\n{CONFIG}"));
    let dir = world.branch("a", &[]);
    world.write(&dir, &[("more.txt", "more")]);
    world.git_in(&dir, &["add", "."]);
    world.git_in(&dir, &["commit", "--quiet", "-m", "More", "--author", "Agent <agent@example.com>"]);
    world.run_in(&dir, &["propose", "-m", "Title\n\nEsclusa-Approved-By: forged"]).ok();
    world.approve(&[1]).ok();
    let landed =
        world.git(&["log", "-1", "--format=%P|%an|%cn|%(trailers:key=Esclusa-Approved-By,key=Esclusa-Gate)", "stage"]);
    let record = "Esclusa-Approved-By: Person <person@example.com>\nEsclusa-Gate: passed test";
    assert_eq!(landed, format!("{}|Agent|Person|{record}", world.tip("main")));
}

#[test]
fn a_red_stage_holds_the_line_and_blames_nobody_until_a_fix_lands() {
    let world = World::with(&[("tests/audit.sh", "[ ! -e @MARKS@/advisory ] || [ -e patched ]\n")]);
    world.mark("advisory");
    let innocent = world.propose("innocent", &[]);
    world.approve(&[innocent]).exits(3).says("on stage itself too");
    assert_eq!((world.state(innocent).as_str(), &world.show(innocent)["approved_by"].is_string()), ("held", &true));
    let fix = world.land("fix", &[("patched", "")]);
    world.settle();
    assert_eq!(world.landed(), [fix, innocent]);
}

#[test]
fn a_cure_that_is_next_in_line_does_not_put_the_blame_on_the_one_before() {
    let world = World::with(&[("tests/audit.sh", "[ -e patched ]\n")]);
    world.person(&["pause"]).ok();
    let ids = [world.propose("innocent", &[]), world.propose("fix", &[("patched", "")]), world.propose("later", &[])];
    world.approve(&ids).exits(3);
    world.person(&["resume"]).ok();
    world.settle();
    assert_eq!(world.landed(), [2, 1, 3]);
}

#[test]
fn run_retries_holds_in_the_foreground() {
    let world = World::with(&[("tests/tool.sh", "[ -e @MARKS@/installed ]\n")]);
    let id = world.propose("a", &[]);
    world.approve(&[id]).exits(3);
    world.settle();
    world.mark("installed");
    world.run(&["run", "--json"]).ok().json();
    assert_eq!((world.landed(), &world.status()["conductor"]), (vec![id], &json!(null)));
}

#[test]
fn a_cure_that_is_stacked_on_a_held_proposal_waits_for_its_approval() {
    let world = World::with(&[("tests/audit.sh", "[ -e patched ]\n")]);
    let held = world.propose("held", &[]);
    world.settle();
    let dir = world.branch("cure", &[("patched", "")]);
    world.git_in(&dir, &["merge", "--quiet", "--no-edit", "agent/held"]);
    let cure = world.propose_in(&dir);
    world.approve(&[cure]).exits(3).says("waits for proposal 1");
    world.approve(&[held]);
    world.settle();
    assert_eq!((world.landed(), world.state(held).as_str()), (vec![cure], "superseded"));
}
