use serde_json::{Value, json};

use crate::world::World;

const OWN: &str = "{\n  // mine\n  \"model\": \"opus\"\n}\n";

#[test]
fn installing_keeps_settings_repeats_harmlessly_and_can_be_undone() {
    let world = World::with(&[(".claude/settings.json", OWN), ("AGENTS.md", "# Rules\n")]);
    let changed = || world.git(&["status", "--porcelain", "-uall"]);
    world.run(&["agents", "install", "--dry-run"]).ok().says("+++ .mcp.json").says("+## Landing your work");
    assert_eq!(changed(), "");

    let grant = world.state_dir().display().to_string();
    world.run(&["agents", "install"]).ok().says("changed AGENTS.md").says("commit these files").says(&grant);
    assert!(std::fs::read_to_string(world.repo.join(".claude/settings.json")).unwrap().contains("// mine"));
    assert_eq!(world.run(&["agents", "install", "--json"]).ok().json()["changes"], json!([]));

    world.run(&["agents", "uninstall"]).ok().says("removed .mcp.json");
    assert_eq!(changed(), "");
    world.run(&["agents", "uninstall"]).ok().says("nothing to change");
}

#[test]
fn the_tools_on_the_path_are_set_up_and_reach_new_worktrees_once_landed() {
    let world = World::new();
    world.write(&world.bin, &[("codex", "#!/bin/sh\nexit 1\n")]);
    let tools: Value =
        world.run_in(&world.repo.join("tests"), &["agents", "install", "--json"]).ok().json()["tools"].take();
    assert!(tools.as_array().unwrap().contains(&json!("codex")) && tools.as_array().unwrap().len() < 5);

    world.commit(&world.repo, "Plug in agents", &[]);
    world.person(&["approve", "main", "--yes"]).ok();
    assert!(world.branch("a", &[]).join(".codex/hooks.json").exists());
}

#[test]
fn settings_that_cannot_be_read_stop_everything() {
    let world = World::with(&[(".cursor/mcp.json", "{ broken")]);
    world.run(&["agents", "install", "claude", "cursor"]).exits(1).says(".cursor/mcp.json");
    world.run(&["agents", "install", "emacs"]).exits(2).says("possible values");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn it_says_when_git_ignores_what_it_wrote() {
    let world = World::with(&[(".gitignore", ".claude/\n")]);
    world.run(&["agents", "install", "claude"]).ok().says("git ignores .claude/settings.json,");
}
