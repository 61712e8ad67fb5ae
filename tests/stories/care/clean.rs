use std::fs;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::world::{CONFIG, RED, World};

fn removed(cleaned: &Value, kind: &str) -> Vec<String> {
    let of_kind = cleaned["removed"].as_array().unwrap().iter().filter(|removed| removed["kind"] == kind);
    of_kind.map(|removed| removed["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn landed_worktrees_go_whether_merged_or_squashed() {
    for style in ["merge", "squash"] {
        let config = format!("merge = \"{style}\"\n[gate]\ncopy = [\".env\"]\n{CONFIG}");
        let world = World::with(&[("esclusa.toml", &config), (".gitignore", ".env\ntarget\n"), (".env", "KEY=1\n")]);
        world.land("one", &[]);
        world.land("team/two", &[]);
        world.run_in(&world.worktree("one"), &["update"]).ok();
        world.write(&world.worktree("one"), &[("target/debug/built", "output")]);

        let planned = world.run(&["clean", "--dry-run", "--json"]).ok().json();
        assert_eq!(removed(&planned, "branch").len(), 2, "{planned}");
        assert!(world.worktree("one").join(".env").exists() && world.tip("agent/one").len() == 40);

        world.run(&["clean"]).ok().says("removed branch agent/team/two");
        assert!(!world.worktree("").exists());
        assert_eq!(world.git(&["for-each-ref", "refs/heads/agent", "refs/esclusa/pins"]), "");
        world.git(&["gc", "--quiet", "--prune=now"]);
        world.run(&["diff", "1"]).ok().says("+one");

        world.run(&["start", "one"]).ok();
        world.run(&["clean"]).ok().says("nothing has been proposed from it");
    }
}

#[test]
fn a_worktree_that_holds_anything_of_value_stays() {
    let config = format!("[gate]\ncopy = [\".env\"]\n{CONFIG}");
    let world = World::with(&[("esclusa.toml", &config), (".gitignore", ".env\ndata\nvendor\n"), (".env", "KEY=1\n")]);
    world.git(&["config", "status.showUntrackedFiles", "no"]);
    world.land("one", &[]);
    let dir = world.worktree("one");
    let stays = |why: &str| drop(world.run(&["clean"]).ok().says(why));

    world.write(&dir, &[(".env", "KEY=2\n"), ("data/deep/notes.db", "x"), ("vendor/a/b/.git/HEAD", "x")]);
    stays("may be of value: .env, data/, vendor/");
    world.write(&dir, &[("draft.txt", "x")]);
    stays("untracked files: draft.txt");
    world.git_in(&dir, &["clean", "-qffdx"]);
    world.write(&dir, &[("lib.sh", "edited")]);
    stays("uncommitted changes to lib.sh");
    world.git_in(&dir, &["update-index", "--assume-unchanged", "lib.sh"]);
    stays("not to look for changes to lib.sh");
    world.git_in(&dir, &["update-index", "--no-assume-unchanged", "lib.sh"]);
    world.commit(&dir, "More", &[]);
    stays("1 commit that did not land");
    world.git_in(&dir, &["reset", "--quiet", "--hard", "HEAD~"]);
    world.git(&["worktree", "lock", dir.to_str().unwrap()]);
    stays("it is locked");
    world.git(&["worktree", "unlock", dir.to_str().unwrap()]);
    let mut agent = world.command("cat", &dir.join("tests"), &[]).stdin(Stdio::piped()).spawn().unwrap();
    stays("it is in use");
    agent.wait().unwrap();

    world.propose("open", &[]);
    world.propose("red", RED);
    world.git(&["worktree", "add", "--quiet", "../own", "stage~0"]);
    world.settle();
    let cleaned =
        world.run(&["clean", "--json"]).ok().says("proposal 2 is proposed").says("proposal 3 is bounced").json();
    assert_eq!(removed(&cleaned, "worktree"), [dir.display().to_string()]);
    assert!(world.root.join("own").exists());
}

#[test]
fn a_pin_that_is_the_last_copy_stays() {
    let world = World::new();
    let [held, last, open] = ["held", "last", "open"].map(|name| world.propose(name, &[]));
    let commits = [last, open].map(|id| world.show(id)["commit"].as_str().unwrap().to_owned());
    for id in [held, last] {
        world.person(&["reject", &id.to_string(), "-m", "No"]).ok();
    }
    world.git_in(&world.worktree("last"), &["reset", "--quiet", "--hard", "stage"]);
    assert_eq!(removed(&world.run(&["clean", "--json"]).ok().json(), "pin").len(), 1);
    let pins = world.git(&["for-each-ref", "--format=%(objectname)", "refs/esclusa/pins"]);
    assert!(commits.iter().all(|commit| pins.contains(commit)), "{pins}");
}

#[test]
fn old_logs_spare_slots_and_orphaned_caches_go() {
    let world = World::new();
    world.propose("one", &[]);
    world.settle();
    let site = world.site();
    world.git(&["clone", "--quiet", ".", "../gone"]);
    world.git(&["clone", "--quiet", ".", "../alive"]);
    for name in ["gone", "alive"] {
        world.run_in(&world.root.join(name), &["init", "--yes"]).ok();
        world.run_in(&world.root.join(name), &["wait", "--idle"]).ok();
    }
    fs::remove_dir_all(world.root.join("gone")).unwrap();
    world.write(&site.cache.path("slots"), &[("7/work/file", "x")]);
    world.write(&site.store.path("logs"), &[("old/test.log", "x")]);
    for log in fs::read_dir(site.store.path("logs")).unwrap() {
        let long_ago = SystemTime::now() - Duration::from_secs(20 * 86_400);
        fs::File::open(log.unwrap().path()).unwrap().set_modified(long_ago).unwrap();
    }

    let cleaned = world.run(&["clean", "--json"]).ok().json();
    assert_eq!(removed(&cleaned, "log"), [site.store.path("logs/old").display().to_string()]);
    assert_eq!(removed(&cleaned, "slot"), [site.cache.path("slots/7").display().to_string()]);
    assert!(matches!(&removed(&cleaned, "cache")[..], [only] if only.contains("/gone-")), "{cleaned}");
    world.run(&["clean", "--slots"]).ok().says("slots/0");
    world.approve(&[1]).ok();
    world.land("two", &[]);
}

#[test]
fn clean_spares_what_hides_in_build_folders_and_reflogs() {
    let world = World::with(&[(".gitignore", "build/\ntarget/\n")]);
    for name in ["script", "nested", "reset"] {
        world.land(name, &[]);
    }
    world.write(&world.worktree("script"), &[("build/release.sh", "by hand")]);
    world.git_in(&world.worktree("nested"), &["init", "--quiet", "target/a/b/c/d"]);
    let lost = world.commit(&world.worktree("reset"), "Lost", &[("lost.txt", "")]);
    world.git_in(&world.worktree("reset"), &["reset", "--quiet", "--hard", "HEAD~"]);
    world.run(&["clean"]).ok();
    assert_eq!(["script", "nested", "reset"].map(|name| world.worktree(name).exists()), [true, true, false]);
    world.git(&["gc", "--quiet", "--prune=now"]);
    world.git(&["cat-file", "-e", &lost]);
}
