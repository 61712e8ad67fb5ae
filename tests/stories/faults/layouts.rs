//! Unusual but legal repositories and git settings give the same result as the plain case.

use std::fs;

use super::tools::{assert_verdict, read};
use crate::world::{RED, World};

/// Two branches land, one of them by a real merge; a red one and a conflict bounce; `main` follows.
fn assert_plain_outcome(world: &World) {
    let ids = [
        world.propose("a", &[("same.txt", "a\n")]),
        world.propose("b", &[("tests/git.sh", "git log -1 && git diff --quiet HEAD\n")]),
        world.propose("c", RED),
        world.propose("d", &[("same.txt", "d\n")]),
    ];
    world.approve(&ids);
    world.settle();
    for (id, expected) in ids.into_iter().zip(["landed", "landed", "bounced red", "bounced conflict"]) {
        assert_verdict(&world.show(id), expected);
    }
    world.person(&["promote", "--yes"]).ok();
    assert_eq!(world.tip("refs/heads/main"), world.tip("refs/heads/stage"));
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    world.try_git(&world.repo, &["branch", "--force", "stage", "agent/c"]).says("only esclusa moves stage");
    world.try_git(&world.repo, &["gc", "--quiet"]).ok();
}

fn made_with(mut world: World, folder: &str, options: &[&str]) -> World {
    world.git_in(&world.root, &[&["init", "--quiet", "--initial-branch=main"], options, &[folder]].concat());
    world.repo = world.root.join(folder);
    world.begin(&[]);
    world
}

/// A world whose repository is what `script` makes in `copy`, from a project with some history.
fn cloned_by(script: &str) -> World {
    let mut world = World::new();
    world.commit(&world.repo, "More", &[("more.txt", "more")]);
    world.git(&["config", "uploadpack.allowFilter", "true"]);
    world.sh(&world.root, script).ok();
    world.repo = world.root.join("copy");
    world.person(&["init", "--yes"]).ok();
    world
}

#[test]
fn sha_256() {
    assert_plain_outcome(&made_with(World::empty(), "long", &["--object-format=sha256"]));
}

#[test]
fn reftable() {
    let world = World::empty();
    if world.git_is_at_least(45) {
        assert_plain_outcome(&made_with(world, "table", &["--ref-format=reftable"]));
    }
}

#[test]
fn a_separate_git_directory() {
    assert_plain_outcome(&made_with(World::empty(), "files", &["--separate-git-dir=elsewhere.git"]));
}

#[test]
fn a_path_with_every_awkward_character() {
    assert_plain_outcome(&made_with(World::empty(), "a b:c'd\"e$f\\g*é\n#h", &[]));
}

#[test]
fn a_bare_repository_with_worktrees() {
    let mut world =
        cloned_by("git clone -q --bare --single-branch repo bare; git -C bare worktree add -q ../copy main");
    world.configure(&[("safe.bareRepository", "explicit")]);
    assert_plain_outcome(&world);
    world.git(&["switch", "--quiet", "--detach"]);
    world.land("e", &[]);
    world.configure(&[("safe.bareRepository", "all")]);
    world.repo = world.root.join("bare");
    world.person(&["promote", "--yes"]).ok();
    assert_eq!(world.tip("main"), world.tip("stage"));
}

#[test]
fn a_shallow_clone() {
    assert_plain_outcome(&cloned_by("git clone -q --depth 1 \"file://$PWD/repo\" copy"));
}

#[test]
fn a_partial_sparse_clone() {
    let world = cloned_by("git clone -q --filter=blob:none --sparse \"file://$PWD/repo\" copy");
    assert!(!world.repo.join("tests").exists());
    // The tests are outside what the person has checked out, or even fetched.
    assert_verdict(&world.attempt("breaks", &[("lib.sh", "true\n")]), "bounced red");
    world.land("fine", &[]);
    world.person(&["promote", "--yes"]).ok();
    assert!(world.repo.join("fine.txt").exists() && !world.repo.join("tests").exists());
}

#[test]
fn a_git_config_full_of_opinions() {
    let world = World::new();
    let settings = "color.ui=always diff.noprefix=true diff.external=false log.showSignature=true log.decorate=full \
        status.showUntrackedFiles=no status.short=true merge.ff=false merge.verifySignatures=true core.abbrev=5 \
        merge.conflictStyle=zdiff3 core.splitIndex=true core.untrackedCache=true index.version=4 \
        i18n.logOutputEncoding=ISO-8859-1 branch.autoSetupMerge=always submodule.recurse=true format.pretty=oneline \
        safe.bareRepository=explicit core.quotePath=false grep.patternType=perl commit.cleanup=scissors";
    world.configure(&settings.split_whitespace().filter_map(|setting| setting.split_once('=')).collect::<Vec<_>>());
    world.git(&["tag", "stage"]);
    world.git(&["tag", "main"]);
    assert_plain_outcome(&world);
}

#[test]
fn odd_names_of_branches_and_files() {
    let world = World::new();
    let worktree = world.branch("a", &[]);
    let script = r#"git switch -qc 'fix/$(touch${IFS}x);"é"'
        for name in ' a b' -rf '*' ':(top)x' 'new
line' "$(printf 'latin\351')" 'q"\'; do echo one > "./$name"; done
        ln -s nowhere link; git add -A; git commit -qm "$(printf 'Odd \033[2J names')""#;
    world.sh(&worktree, script).ok();
    let id = world.propose_in(&worktree);
    assert!(!world.run(&["status"]).out.contains('\x1b'));
    assert_verdict(&world.decide(id), "landed");
    world.person(&["promote", "--yes"]).ok();
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    let changes = "for file in latin*; do echo two > \"$file\"; done\n";
    assert_verdict(&world.attempt("b", &[("tests/changes.sh", changes)]), "bounced modified");
}

#[test]
fn line_ends_are_the_trees_own_whatever_autocrlf_says() {
    let world = World::with(&[("dos.txt", "one\r\n"), ("unix.txt", "one\n")]);
    world.configure(&[("core.autocrlf", "true")]);
    world.land("a", &[("tests/ends.sh", "[ \"$(wc -c < unix.txt)\" = 4 ]\n")]);
    // git calls `dos.txt` changed in every checkout from now on.
    world.configure(&[("core.autocrlf", "false")]);
    let worktree = world.branch("b", &[]);
    world.write(&worktree, &[(".gitattributes", "dos.txt text\n")]);
    world.sh(&worktree, "git add .gitattributes; git commit -qm Attributes").ok();
    assert_verdict(
        &world.decide(world.run(&["propose", "agent/b", "--json"]).json()["id"].as_u64().unwrap()),
        "landed",
    );
}

#[test]
fn new_attributes_reach_files_that_did_not_change() {
    let world = World::with(&[("unix.txt", "one\n"), ("tests/ends.sh", "[ \"$(wc -c < unix.txt)\" = 4 ]\n")]);
    world.land("a", &[]);
    assert_verdict(&world.attempt("b", &[(".gitattributes", "unix.txt eol=crlf\n")]), "bounced red");
    world.land("c", &[]);
}

#[test]
fn submodules_are_whole_even_at_a_commit_that_only_a_deleted_worktree_had() {
    let world = World::with_submodule("lib", "echo 1 > v");
    world.begin(&[("tests/sub.sh", "cmp lib/v wanted\n"), ("wanted", "1\n")]);
    world.land("a", &[]);

    world.person(&["pause"]).ok();
    let worktree = world.branch("b", &[("wanted", "2\n")]);
    world.sh(&worktree, "echo 2 > lib/v; git -C lib commit -qam Two; git commit -qam Two").ok();
    let id = world.propose_in(&worktree);
    world.git(&["worktree", "remove", "--force", worktree.to_str().unwrap()]);
    let writer = world.propose("c", &[("tests/writes.sh", "echo 3 > lib/v\n")]);
    world.person(&["resume"]).ok();
    assert_verdict(&world.decide(id), "landed");
    assert_eq!(world.decide(writer)["reason"]["files"][0], "lib/v");
}

#[test]
fn lfs_files_are_real_and_a_missing_one_is_no_verdict() {
    let world = World::empty();
    world.sh(&world.repo, "git lfs install --local; git lfs track '*.bin'").ok();
    world.begin(&[("data.bin", "real\n"), ("tests/lfs.sh", "! grep -q git-lfs *.bin\n")]);
    let [a, b] = ["a", "b"].map(|name| world.branch(name, &[(&format!("{name}.bin"), name)]));
    world.sh(&world.repo, "git lfs install --local --skip-smudge; git config lfs.fetchexclude '*'").ok();
    world.write(&a, &[("draft.bin", "not committed")]);
    world.run_in(&a, &["check"]).ok();
    assert_eq!(world.git_in(&a, &["status", "--porcelain"]), "?? draft.bin");
    assert_verdict(&world.decide(world.propose_in(&a)), "landed");

    let id = world.git_in(&b, &["lfs", "ls-files", "--long", "--include=b.bin"])[..64].to_owned();
    let object = world.repo.join(".git/lfs/objects").join(&id[..2]).join(&id[2..4]).join(&id);
    let content = read(&object);
    fs::remove_file(&object).unwrap();
    world.run(&["propose", "agent/b"]).ok();
    assert_verdict(&world.decide(2), "held error");
    fs::write(object, content).unwrap();
    world.person(&["resume"]).ok();
    world.run(&["wait", "2"]).ok();
}
