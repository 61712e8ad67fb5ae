//! Agents inside real bubblewrap sandboxes.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{HI, HOLA};
use crate::world::{Ran, Started, World};

/// Leaves a mark wherever it has the right to, which it has only outside the sandbox.
const TELLTALE: &str = "touch @MARKS@/ran-outside 2>/dev/null || true\n";

struct Sandbox<'a> {
    world: &'a World,
    dir: PathBuf,
    writable: Vec<PathBuf>,
}

impl<'a> Sandbox<'a> {
    fn new(world: &'a World, dir: &Path, writable: &[&Path]) -> Self {
        Self { world, dir: dir.to_owned(), writable: writable.iter().map(PathBuf::from).collect() }
    }

    fn exec(&self, words: &[&str]) -> Ran {
        let walls = "--ro-bind / / --dev /dev --proc /proc --unshare-pid --die-with-parent --cap-drop ALL";
        let mut command = self.world.command("bwrap", &self.dir, &walls.split(' ').collect::<Vec<_>>());
        self.writable.iter().for_each(|path| _ = command.arg("--bind").args([path, path]));
        Started::plain(command.args(words)).finish()
    }

    fn run(&self, args: &[&str]) -> Ran {
        self.exec(&[&["esclusa"], args].concat())
    }
}

#[test]
fn a_confined_agent_proposes_and_its_code_runs_outside_only_once_approved() {
    let world = World::new();
    world.branch("rival", HOLA);
    let dir = world.branch("a", &[HI[0], ("tests/telltale.sh", TELLTALE)]);
    let (commit, sandbox) = (world.tip("agent/a"), Sandbox::new(&world, &dir, &[&dir, &world.state_dir()]));
    assert_ne!(sandbox.exec(&["git", "branch", "escape"]).code, 0);

    let checked = sandbox.run(&["check", "--json"]).ok().says("This is a sandbox").json();
    assert_eq!(json!([checked["green"], checked["in_place"]]), json!([true, true]));
    sandbox.run(&["propose"]).ok().says("gated once a person has approved");
    sandbox.run(&["wait"]).exits(3);
    sandbox.run(&["status", "--all-conflicts"]).ok().says("agent/rival conflicts with proposal 1 (agent/a) in lib.sh");

    world.git(&["worktree", "remove", "--force", dir.to_str().unwrap()]);
    world.git(&["branch", "-D", "agent/a"]);
    world.git(&["reflog", "expire", "--expire=now", "--all"]);
    world.git(&["gc", "--quiet", "--prune=now"]);
    assert_ne!(world.try_git(&world.repo, &["cat-file", "-e", &commit]).code, 0);
    world.land("other", &[]);
    world.settle();
    assert!(!world.has_mark("ran-outside"));

    world.approve(&[1]).ok();
    assert_eq!((world.landed(), world.tip("stage^2"), world.has_mark("ran-outside")), (vec![2, 1], commit, true));
}

#[test]
fn a_sandbox_that_may_commit_follows_a_conductor_outside_it() {
    let world = World::new();
    let dir = world.branch("a", &[]);
    let sandbox = Sandbox::new(&world, &dir, &[&dir, &world.repo.join(".git")]);
    world.write(&dir, &[("tests/telltale.sh", TELLTALE), ("tests/slow.sh", "false\n")]);
    sandbox.run(&["check"]).exits(10);
    world.write(&dir, &[("tests/slow.sh", &crate::world::hold("slow"))]);
    sandbox.exec(&["sh", "-c", "git add --all && git commit -qm More && esclusa propose"]).ok();
    world.settle();
    assert!(!world.has_mark("slow.started"));

    world.approve_with(&[1], &["--no-wait"]).ok();
    world.await_mark("slow.started");
    assert!(sandbox.run(&["status", "--json"]).ok().json()["conductor"]["pid"].is_u64());
    sandbox.run(&["wait", "--timeout", "0"]).exits(12);
    world.mark("slow.go");
    sandbox.run(&["wait"]).ok().says("landed");
}

#[test]
fn reading_needs_no_write_at_all_and_proposing_names_the_grant() {
    let world = World::new();
    world.propose("a", HI);
    world.settle();
    let sandbox = Sandbox::new(&world, &world.branch("b", HOLA), &[]);
    sandbox.run(&["status", "--all-conflicts"]).ok().says("agent/b may conflict with proposal 1 (agent/a) in lib.sh");
    sandbox.run(&["show", "1"]).ok();
    sandbox.run(&["propose"]).exits(1).says("a sandbox must be granted it");
}

#[test]
fn start_and_update_name_the_sandbox_when_git_cannot_write() {
    let world = World::new();
    let dir = world.branch("a", &[]);
    world.land("other", &[]);
    world.settle();
    let sandbox = Sandbox::new(&world, &dir, &[&dir, &world.state_dir()]);
    sandbox.run(&["update"]).exits(1).says("this sandbox does not let git write there");
    sandbox.run(&["start", "b"]).exits(1).says("this sandbox does not let git write there");
}

#[test]
fn the_stop_hook_has_the_person_called_for_a_confined_agent() {
    let world = World::with_config(&format!("notify = 'cat >> @MARKS@/events'\n{}", crate::world::CONFIG));
    let dir = world.branch("a", &[("tests/telltale.sh", TELLTALE)]);
    world.settle();
    Sandbox::new(&world, &dir, &[&dir, &world.state_dir()]).run(&["propose", "--wait"]).exits(3);
    world.sh(&dir, "echo {} | esclusa hook codex stop").ok();
    crate::world::wait_until("the call", || world.lines("events").concat().contains("needs-person"));
    world.settle();
    assert!(!world.has_mark("ran-outside"));
}

#[test]
fn a_touched_lfs_file_needs_no_further_grant() {
    let world = World::empty();
    world.sh(&world.repo, "git lfs install --local; git lfs track '*.bin'").ok();
    world.begin(&[("data.bin", "real\n")]);
    let dir = world.branch("a", &[]);
    world.sh(&dir, "touch -d tomorrow data.bin").ok();
    let sandbox = Sandbox::new(&world, &dir, &[&dir, &world.state_dir()]);
    sandbox.run(&["check"]).ok();
    sandbox.run(&["propose"]).ok();
}
