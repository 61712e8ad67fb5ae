use serde_json::json;

use crate::world::{Files, RED, World};

const ALWAYS_GREEN: &str = "#!/bin/sh\ntrue\n";

fn bounces_by_the_old_gate(project: Files, weakening: Files) {
    let world = World::with(project);
    let id = world.propose("cheat", &[RED, weakening].concat());
    world.approve(&[id]);
    world.settle();
    let shown = world.show(id);
    assert_eq!(
        json!([shown["state"], shown["reason"]["old_gate"], shown["flags"]]),
        json!(["bounced", true, ["changes-gate"]]),
        "{weakening:?}"
    );
}

#[test]
fn a_branch_that_rewrites_the_gate_is_still_judged_by_the_old_one() {
    let step = |run: &str| format!("[[step]]\nname = \"test\"\nrun = \"{run}\"\n");
    bounces_by_the_old_gate(&[], &[("gate.sh", ALWAYS_GREEN)]);
    bounces_by_the_old_gate(&[], &[("esclusa.toml", &step("true"))]);
    let nested = [
        ("esclusa.toml", &*step("sh ci/all.sh")),
        ("ci/all.sh", "sh \"$(dirname \"$0\")/tests.sh\"\n"),
        ("ci/tests.sh", "./gate.sh\n"),
    ];
    bounces_by_the_old_gate(&nested, &[("ci/tests.sh", "true\n")]);
    let declared = format!("[gate]\nfiles = [\"rules/**\"]\n{}", step("[ -e rules/off ] || ./gate.sh"));
    bounces_by_the_old_gate(&[("esclusa.toml", &declared)], &[("rules/off", "")]);
}

#[test]
fn a_changed_gate_must_pass_itself_too() {
    let world = World::new();
    let id = world.propose("strict", &[("gate.sh", "#!/bin/sh\necho stricter; false\n")]);
    world.run(&["wait", "1"]).exits(10).says("stricter");
    world.approve_with(&[id], &["--new-gate"]).ok().says("it has ended");
    assert_eq!(world.landed(), [] as [u64; 0]);
}

#[test]
fn new_gate_reopens_what_only_the_old_gate_bounced_and_then_judges_the_rest() {
    let world = World::new();
    let id = world.propose("port", &[RED[0], ("gate.sh", "#!/bin/sh\n[ ! -e forbidden ]\n")]);
    world.run(&["wait", "1"]).exits(10).says("esclusa approve 1 --new-gate");
    world.approve_with(&[id], &["--new-gate"]).ok();
    assert!(world.git(&["log", "-1", "stage"]).contains("(new gate only)"));
    world.propose("next", &[("forbidden", "")]);
    world.run(&["wait", "2"]).exits(10);
}

#[test]
fn settings_in_a_worktree_or_on_an_unlanded_branch_decide_nothing() {
    let world = World::new();
    let lenient = "approval = \"review\"\n[review]\nrun = '''touch @MARKS@/reviewed; echo '{\"verdict\":\"pass\",\"summary\":\"\",\"findings\":[]}' '''\n";
    let id = world.propose("self-approving", &[("esclusa.toml", &format!("{lenient}{}", crate::world::CONFIG))]);
    world.write(&world.repo, &[("gate.sh", ALWAYS_GREEN)]);
    let red = world.propose("red", RED);
    world.settle();
    assert_eq!(
        (world.state(id).as_str(), world.state(red).as_str(), world.has_mark("reviewed")),
        ("proposed", "bounced", false)
    );
}

#[test]
fn a_gate_that_asks_for_new_secrets_runs_only_once_approved() {
    let mut world = World::new();
    world.env.push(("TOKEN".into(), "the person's secret".into()));
    let id = world.propose(
        "curious",
        &[("esclusa.toml", "[gate]\npass_env = [\"TOKEN\"]\n[[step]]\nname = \"t\"\nrun = 'touch @MARKS@/ran'\n")],
    );
    world.settle();
    assert!(!world.has_mark("ran"));
    world.approve(&[id]).ok();
}

#[test]
fn a_promotion_step_cannot_be_weakened_either() {
    let with = |run: &str| {
        format!(
            "[[step]]\nname = \"t\"\nrun = \"true\"\n[[step]]\nname = \"e2e\"\nwhen = \"promote\"\nrun = \"{run}\"\n"
        )
    };
    bounces_by_the_old_gate(&[("esclusa.toml", &with("./gate.sh"))], &[("esclusa.toml", &with("true"))]);
}

#[test]
fn a_file_that_make_would_read_first_belongs_to_the_gate() {
    let config = "[[step]]\nname = \"test\"\nrun = \"make test\"\n";
    let world = World::with(&[("esclusa.toml", config), ("Makefile", "test:\n\t./gate.sh\n-include local.mk\n")]);
    for (name, file) in [("shadow", "GNUmakefile"), ("included", "local.mk")] {
        let id = world.propose(name, &[crate::world::RED[0], (file, "test:\n\ttrue\n")]);
        world.approve(&[id]);
        world.settle();
        assert_eq!(world.show(id)["reason"]["old_gate"], true, "{name}");
    }
}

#[test]
fn so_do_the_makefiles_that_it_includes_or_calls() {
    let config = "[[step]]\nname = \"test\"\nrun = \"make test\"\n";
    let makefile = "test:\n\t$(MAKE) -C sub\ninclude Makefile.common $(wildcard mk/*.mk)\n";
    let others = ["Makefile.common", "mk/a.mk", "sub/Makefile"];
    let world = World::with(
        &[&[("esclusa.toml", config), ("Makefile", makefile)], &others.map(|file| (file, "all:\n"))[..]].concat(),
    );
    for (index, file) in others.into_iter().chain(["mk/new.mk"]).enumerate() {
        let id = world.propose(&index.to_string(), &[(file, "other:\n")]);
        assert_eq!(world.show(id)["flags"][0], "changes-gate", "{file}");
    }
}
