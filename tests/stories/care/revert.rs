use serde_json::json;

use crate::world::{CONFIG, World};

impl World {
    fn stage_has(&self, file: &str) -> bool {
        !self.git(&["ls-tree", "stage", file]).is_empty()
    }
}

#[test]
fn reverted_work_comes_back_only_when_it_is_proposed_again() {
    for style in ["merge", "squash"] {
        let world = World::with_config(&format!("merge = \"{style}\"\n{CONFIG}"));
        world.land("feature", &[]);
        world.land("other", &[]);
        let bystander = world.branch("bystander", &[]);
        world.run(&["revert", "1", "--yes"]).exits(3);
        world.person(&["revert", "1", "--yes"]).ok();
        assert!(!world.stage_has("feature.txt") && world.stage_has("other.txt"));
        world.person(&["revert", "1", "--yes"]).exits(1).says("reverts proposal 1 already");

        let id = world.propose_in(&bystander);
        assert_eq!(world.show(id)["flags"], json!([]));
        world.approve(&[id]).ok();
        assert!(!world.stage_has("feature.txt") && world.stage_has("bystander.txt"));

        let again = world.propose("feature", &[("fix.txt", "fixed")]);
        assert!(world.show(again)["flags"].as_array().unwrap().contains(&json!("contains-reverted")));
        world.run(&["diff", &again.to_string()]).ok().says("feature.txt");
        world.approve(&[again]).ok();
        assert!(world.stage_has("feature.txt") && world.stage_has("fix.txt"));
    }
}

#[test]
fn a_revert_goes_through_the_gate() {
    let world = World::new();
    world.land("base", &[]);
    world.land("user", &[("tests/user.sh", "test -e base.txt\n")]);
    world.person(&["revert", "1", "--yes"]).exits(10);
    assert!(world.stage_has("base.txt"));
    let open = world.propose("open", &[]);
    world.person(&["revert", &open.to_string(), "--yes"]).exits(1).says("no landing to take back");
}

#[test]
fn one_member_of_a_group_can_be_reverted() {
    let world = World::new();
    let ids = ["one", "two"].map(|name| world.propose(name, &[]));
    world.approve_with(&ids, &["--together"]).ok();
    world.person(&["revert", "one", "--yes"]).ok();
    assert!(!world.stage_has("one.txt") && world.stage_has("two.txt"));
}

#[test]
fn a_branch_that_was_reverted_twice_is_restored_whole() {
    let world = World::new();
    ["1", "2"].iter().for_each(|content| _ = world.land("feature", &[("f", content)]));
    ["2", "1"].iter().for_each(|id| _ = world.person(&["revert", id, "--yes"]).ok());
    world.land("feature", &[("more", "")]);
    assert_eq!(world.on_stage("f"), "2");
}

#[test]
fn reverted_work_is_restored_only_once() {
    let world = World::new();
    world.land("feature", &[("f", "1"), ("g", "1")]);
    for name in ["editor", "sibling"] {
        world.git(&["branch", &format!("agent/{name}"), "agent/feature"]);
        world.git(&["worktree", "add", "--quiet", world.worktree(name).to_str().unwrap(), &format!("agent/{name}")]);
    }
    world.person(&["revert", "1", "--yes"]).ok();
    std::fs::remove_file(world.worktree("editor").join("g")).unwrap();
    world.approve(&[world.propose("editor", &[("f", "2")]), world.propose("sibling", &[])]).ok();
    world.settle();
    esclusa::conductor::archive(&world.site(), 0).unwrap();
    world.land("feature", &[("more", "")]);
    assert!(world.on_stage("f") == "2" && !world.stage_has("g") && world.stage_has("sibling.txt"));
}

#[test]
fn work_that_is_approved_together_with_its_revert_waits_for_a_person() {
    let world = World::new();
    world.land("feature", &[]);
    world.person(&["pause"]).ok();
    world.person(&["revert", "1", "--yes", "--no-wait"]).ok();
    let ids = [2, world.propose("feature", &[("more", "")])];
    world.approve_with(&ids, &["--together", "--no-wait"]).ok();
    world.person(&["resume"]).ok();
    world.settle();
    assert_eq!((world.landed(), &world.show(3)["flags"]), (vec![1, 2], &json!(["contains-reverted"])));
}

#[test]
fn start_leaves_a_reverted_branch_its_work() {
    let world = World::new();
    world.land("feature", &[]);
    world.person(&["revert", "1", "--yes"]).ok();
    world.git(&["worktree", "remove", world.worktree("feature").to_str().unwrap()]);
    world.run(&["start", "feature"]).ok().says("was there already");
    assert!(world.worktree("feature").join("feature.txt").exists());
}

#[test]
fn a_revert_that_conflicts_says_what_to_do() {
    let world = World::new();
    ["1", "2"].iter().for_each(|content| _ = world.land("feature", &[("f", content)]));
    world.person(&["revert", "1", "--yes"]).exits(11).says("later work depends on proposal 1");
}

#[test]
fn work_that_update_brought_back_is_flagged_too() {
    let world = World::new();
    world.land("feature", &[("f", "1")]);
    world.person(&["revert", "1", "--yes"]).ok();
    world.run_in(&world.worktree("feature"), &["update"]).ok();
    let again = world.propose("feature", &[("f", "2")]);
    assert_eq!(world.show(again)["flags"], json!(["contains-reverted"]));
    world.approve(&[again]).ok();
    assert_eq!(world.on_stage("f"), "2");
}

#[test]
fn a_revert_that_was_reverted_leaves_nothing_to_restore() {
    let world = World::new();
    world.land("feature", &[("f", "1")]);
    ["1", "2"].iter().for_each(|id| _ = world.person(&["revert", id, "--yes"]).ok());
    world.land("editor", &[("f", "2")]);
    let id = world.land("feature", &[("more", "")]);
    assert_eq!((&world.show(id)["flags"], world.on_stage("f").as_str()), (&json!([]), "2"));
}
