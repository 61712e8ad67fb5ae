use serde_json::{Value, json};

use super::{HI, HOLA, files_under};
use crate::world::{CONFIG, World, wait_until};

impl World {
    /// Each as "ONE + OTHER: FILES", with the two names in order.
    fn conflicts(&self) -> Vec<String> {
        let conflicts = &self.run(&["status", "--all-conflicts", "--json"]).ok().json()["conflicts"];
        assert_eq!(conflicts["cut_short"], Value::Null);
        let line = |found: &Value| {
            assert_eq!(found["certain"], true);
            let mut names = ["one", "other"].map(|side| found[side]["name"].as_str().unwrap().replace("agent/", ""));
            names.sort();
            format!("{}: {}", names.join(" + "), found["files"])
        };
        let mut lines: Vec<_> = conflicts["found"].as_array().unwrap().iter().map(line).collect();
        lines.sort();
        lines
    }

    fn edit(&self, name: &str, files: crate::world::Files) {
        self.run(&["start", name]).ok();
        self.write(&self.worktree(name), files);
    }
}

#[test]
fn commits_edits_and_proposals_are_compared_and_nothing_is_written() {
    let world = World::with(&[("list.txt", "1\n2\n3\n4\n5\n6\n7\n")]);
    world.propose("proposed", HI);
    world.edit("editing", HOLA);
    world.branch("top", &[("list.txt", "one\n2\n3\n4\n5\n6\n7\n"), ("new.txt", "top\n")]);
    world.branch("bottom", &[("list.txt", "1\n2\n3\n4\n5\n6\nseven\n")]);
    world.edit("untracked", &[("new.txt", "other\n")]);
    world.settle();
    let on_disk = || [&world.repo, &world.worktree("")].map(|folder| files_under(folder));
    let before = on_disk();

    assert_eq!(world.conflicts(), [r#"editing + proposed: ["lib.sh"]"#, r#"top + untracked: ["new.txt"]"#]);
    let words = "agent/editing (uncommitted) conflicts with proposal 1 (agent/proposed) in lib.sh";
    wait_until("plain status to say so", || world.run(&["status"]).ok().out.contains(words));
    assert!(before == on_disk());

    world.edit("editing", HI);
    std::fs::remove_dir_all(world.worktree("untracked")).unwrap();
    assert_eq!(world.conflicts(), [""; 0]);
}

#[test]
fn a_conflict_with_stage_is_blamed_on_no_bystander_and_ends_with_the_update() {
    for merge in ["merge", "squash"] {
        let world = World::with_config(&format!("merge = '{merge}'\n{CONFIG}"));
        let behind = world.branch("behind", &[HOLA[0], ("same.txt", "same\n")]);
        world.land("first", HI);
        world.branch("bystander", &[("same.txt", "same\n")]);
        world.edit("first", &[("lib.sh", "greet() { echo hi again; }\n")]);
        assert_eq!(world.conflicts(), [r#"behind + first: ["lib.sh"]"#, r#"behind + stage: ["lib.sh"]"#]);

        world.run_in(&behind, &["update"]).exits(11);
        world.commit(&behind, "Resolve", HI);
        assert_eq!(world.conflicts(), [""; 0]);
    }
}

#[test]
fn it_merges_as_the_queue_would() {
    let world = World::with(&[(".gitattributes", "NEWS merge=union\n"), ("NEWS", "old\n"), ("año 1.txt", "a\nb\nc\n")]);
    world.branch("a", &[("NEWS", "a\nold\n"), ("thing", "a file\n"), ("año 1.txt", "a\nb\nchanged\n")]);
    world.edit("b", &[("NEWS", "b\nold\n"), ("thing/inside", "a folder\n")]);
    world.git_in(&world.worktree("b"), &["mv", "año 1.txt", "moved.txt"]);
    world.propose("own", HI);
    world.git_in(&world.worktree("own"), &["reset", "--quiet", "--hard", "stage"]);
    world.edit("own", HOLA);
    assert_eq!(world.conflicts(), [r#"a + b: ["thing"]"#]);
}

#[test]
fn only_overlapping_work_is_merged_and_only_once() {
    let world = World::new();
    (0..6).for_each(|number| world.edit(&format!("w{number}"), &[(&format!("{number}.txt"), "own\n")]));
    world.edit("w0", HI);
    world.edit("w1", HOLA);
    let merges =
        || world.run(&["status", "--all-conflicts", "-v"]).ok().says("lib.sh").err.matches("merge-tree").count();
    assert_eq!([merges(), merges()], [1, 0]);
}

#[test]
fn a_search_that_runs_out_of_time_says_so_and_can_be_finished() {
    let world = World::new();
    [("a", HI), ("b", HOLA)].into_iter().for_each(|(name, files)| drop(world.branch(name, files)));
    let git = std::fs::read_link(world.bin.join("git")).unwrap();
    std::fs::remove_file(world.bin.join("git")).unwrap();
    let slow = format!("#!/bin/sh\n[ \"$1\" != worktree ] || sleep 1.1\nexec {} \"$@\"\n", git.display());
    world.write(&world.bin, &[("git", &slow)]);

    world.run(&["status"]).ok().says("cut short; `esclusa status --all-conflicts` finishes it");
    assert_eq!(world.status()["conflicts"]["found"], json!([]));
    assert_eq!(world.conflicts(), [r#"a + b: ["lib.sh"]"#]);
}
