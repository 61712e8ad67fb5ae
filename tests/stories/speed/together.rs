use crate::world::{CONFIG, Files, RED, World};

/// Approves these as a group, with no guess made beforehand.
fn approve_together(world: &World, branches: &[(&str, Files)]) {
    world.person(&["pause"]).ok();
    let ids: Vec<_> = branches.iter().map(|(name, files)| world.propose(name, files)).collect();
    world.approve_with(&ids, &["--together"]).exits(3);
    world.person(&["resume"]).ok();
    world.settle();
}

#[test]
fn a_group_is_gated_once_and_lands_as_one_commit_that_says_so() {
    for style in ["merge", "squash"] {
        let world = World::with_config(&format!("merge = \"{style}\"\n{CONFIG}"));
        approve_together(&world, &[("a", &[]), ("b", &[]), ("c", &[])]);
        assert_eq!((world.landed(), world.lines("runs").len()), (vec![1, 2, 3], 1));
        assert_eq!(
            (world.tip("stage^"), world.tip("stage^2~3"), world.tip("stage^2^{tree}")),
            (world.tip("main"), world.tip("main"), world.tip("stage^{tree}"))
        );
        assert!(world.git(&["log", "-1", "stage"]).contains("gated together, not one by one"));
        assert_eq!(world.show(2)["together"], serde_json::json!([1, 2, 3]));
    }
}

#[test]
fn a_red_group_lands_its_longest_green_prefix_bounces_the_culprit_and_goes_on() {
    let world = World::new();
    let names = ["a", "b", "c", "d", "e", "red", "g", "h"];
    approve_together(&world, &names.map(|name| (name, if name == "red" { RED } else { &[] })));
    assert_eq!((world.landed(), world.state(6).as_str()), (vec![1, 2, 3, 4, 5, 7, 8], "bounced"));
    assert_eq!(world.git(&["rev-list", "--first-parent", "--count", "main..stage"]), "2");
    // The whole, three prefixes, the culprit on the real tip, the rest, and the culprit on its own base.
    assert_eq!(world.lines("runs").len(), 7);
}

#[test]
fn a_conflict_inside_a_group_names_the_member_that_it_collides_with() {
    let world = World::new();
    approve_together(&world, &[("a", &[("same", "a")]), ("b", &[]), ("c", &[("same", "c")]), ("d", &[])]);
    assert_eq!((world.landed(), &world.show(3)["clashes_with"]), (vec![1, 2, 4], &serde_json::json!([1])));
}
