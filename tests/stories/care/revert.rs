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
