use crate::world::{CONFIG, World};

#[test]
fn a_persons_commit_on_main_is_a_proposal_first_in_line_and_a_true_merge() {
    let world = World::with_config(&format!("merge = \"squash\"\n{CONFIG}"));
    world.land("landed", &[]);
    let waiting = world.propose("waiting", &[]);
    let own = world.commit(&world.repo, "A quick fix", &[("fix.txt", "")]);
    world.person(&["promote", "--yes"]).exits(1).says("esclusa approve 3");
    assert_eq!((&world.show(3)["place"], world.state(3).as_str()), (&1.into(), "proposed"));
    world.approve(&[waiting, 3]).ok();
    assert_eq!((world.landed(), world.tip("stage~^2")), (vec![1, 3, waiting], own));
    world.person(&["promote", "--yes"]).ok();
    assert_eq!(world.tip("main"), world.tip("stage"));
}

#[test]
fn if_it_bounces_promote_says_how_to_resolve_it_and_that_works() {
    let world = World::with_config(&format!("merge = \"squash\"\n{CONFIG}"));
    world.land("theirs", &[("same.txt", "agent\n")]);
    world.commit(&world.repo, "Mine", &[("same.txt", "person\n")]);
    world.settle();
    world.person(&["promote", "--yes"]).exits(1).says("esclusa start fix-main").says("esclusa update --main");
    let dir = std::path::PathBuf::from(world.run(&["start", "fix-main"]).ok().out.trim());
    world.run_in(&dir, &["update", "--main"]).exits(11);
    // Keeping stage's side changes no file, and must still land.
    world.commit(&dir, "Resolve", &[("same.txt", "agent\n")]);
    world.approve(&[world.propose_in(&dir)]).ok();
    world.person(&["promote", "--yes"]).ok();
    assert_eq!(world.git(&["show", "main:same.txt"]), "agent");
}

#[test]
fn the_proposal_follows_main_forward_and_back() {
    let world = World::new();
    world.commit(&world.repo, "One", &[("one.txt", "")]);
    world.settle();
    world.commit(&world.repo, "Two", &[("two.txt", "")]);
    assert_eq!((world.state(1).as_str(), world.state(2).as_str()), ("superseded", "proposed"));
    world.git(&["reset", "--quiet", "--hard", "stage"]);
    assert_eq!(world.state(2), "withdrawn");
}

#[test]
fn main_can_follow_after_a_person_merged_a_branch_that_was_also_squashed() {
    let world = World::with_config(&format!("merge = \"squash\"\n{CONFIG}"));
    world.land("a", &[]);
    world.git(&["merge", "--quiet", "--ff-only", "agent/a"]);
    world.person(&["approve", "main", "--yes"]).ok();
    world.person(&["promote", "--yes"]).ok();
    assert_eq!(world.tip("main"), world.tip("stage"));
}
