use serde_json::json;

use crate::world::{RED, World};

pub fn step(name: &str, run: &str, keys: &str) -> String {
    format!("[[step]]\nname = \"{name}\"\nrun = '''echo {name} >> @MARKS@/steps; {run}'''\n{keys}\n")
}

#[test]
fn a_gate_that_changes_a_tracked_file_is_red_and_nothing_of_it_is_remembered() {
    let fixer = "if [ -e untidy ]; then echo tidy >> lib.sh; git update-index --assume-unchanged lib.sh; fi";
    let world =
        World::with_config(&(step("first", "touch lib.sh", "paths = [\"untidy\"]") + &step("format", fixer, "")));
    let id = world.propose("a", &[("untidy", "")]);
    world.run(&["wait", "1"]).exits(10).says("step `format` changed lib.sh");
    assert_eq!(
        json!([world.show(id)["reason"]["kind"], world.show(id)["reason"]["files"]]),
        json!(["modified", ["lib.sh"]])
    );
    let again = world.run_in(&world.worktree("a"), &["check", "--only", "first", "--json"]).ok().json();
    assert_eq!(again["steps"][0]["status"], "passed");
    world.land("b", &[]);
    assert_eq!(world.tip("stage:lib.sh"), world.tip("main:lib.sh"));
}

#[test]
fn check_gates_uncommitted_work_merged_with_stage_and_touches_nothing() {
    let world = World::new();
    let dir = world.branch("a", &[]);
    world.land("rename", super::main_job::RENAME);
    world.run_in(&dir, &["check"]).ok();
    world.write(&dir, super::main_job::CALL_OLD_NAME);
    let before = world.git_in(&dir, &["status", "--porcelain"]);
    world.run_in(&dir, &["check"]).exits(10).says("FAIL tests/caller.sh").says("esclusa check --only test");
    world.write(&dir, &[("lib.sh", "greet() { echo hi; }\n")]);
    assert_eq!(world.run_in(&dir, &["check", "--json"]).exits(11).json()["reason"]["files"], json!(["lib.sh"]));
    assert_eq!(world.git_in(&dir, &["status", "--porcelain"]), format!(" M lib.sh\n{before}"));
}

#[test]
fn check_leaves_out_dependencies_and_copied_secrets_that_nothing_ignores() {
    let world = World::with_config(&format!("[gate]\ncopy = [\".env\"]\n{}", step("list", "git ls-files", "")));
    let dir = world.branch("a", &[]);
    world.write(&dir, &[(".env", "secret"), ("web/node_modules/dep.js", ""), ("web/new.js", "")]);
    world.git_in(&dir, &["init", "--quiet", "nested"]);
    let checked = world.run_in(&dir, &["check", "--json"]).ok().json();
    let listed = std::fs::read_to_string(world.state_dir().join(checked["steps"][0]["log"].as_str().unwrap())).unwrap();
    assert!(listed.contains("web/new.js") && !listed.contains("dep.js") && !listed.contains(".env"), "{listed}");
}

#[test]
fn a_partial_check_runs_what_it_names_and_lands_nothing() {
    let world = World::with_config(
        &[
            step("lint", "true", ""),
            step("build", "true", "needs = [\"lint\"]"),
            step("test", "./gate.sh", "slow = true"),
        ]
        .concat(),
    );
    let dir = world.branch("a", RED);
    world.run_in(&dir, &["check", "--only", "build"]).ok().says("some steps were left out");
    assert_eq!(world.lines("steps"), ["lint", "build"]);
    world.run_in(&dir, &["check", "--quick"]).ok();
    world.run_in(&dir, &["check", "--skip", "test"]).ok();
    world.run_in(&dir, &["check", "--skip", "tset"]).exits(2).says("lint, build, test");
    world.run_in(&dir, &["check", "--only", "lint", "--skip", "lint"]).exits(2);
    assert_eq!(world.lines("steps").len(), 2);
    world.approve(&[world.propose_in(&dir)]);
    world.run(&["wait", "1"]).exits(10);
}

#[test]
fn setup_runs_when_its_inputs_change_and_what_it_made_is_kept() {
    let setup = "[gate]\nkeep = [\".cache\"]\n[[setup]]\nrun = 'echo >> @MARKS@/setups; cp lock installed'\npaths = [\"lock\"]\n";
    let run = "cmp lock installed; [ ! -e litter ]; touch litter; mkdir -p .cache; echo >> .cache/runs; wc -l < .cache/runs >> @MARKS@/kept";
    let world = World::with(&[
        ("esclusa.toml", &format!("{setup}{}", step("test", run, ""))),
        ("lock", "1"),
        (".gitignore", "installed\n"),
    ]);
    world.land("a", &[]);
    world.land("b", &[]);
    assert_eq!(world.lines("setups").len(), 3, "two worktrees and one slot");
    world.land("c", &[("lock", "2")]);
    assert_eq!((world.lines("setups").len(), world.lines("kept").last().unwrap().trim()), (5, "3"));
}

#[test]
fn steps_get_a_fixed_environment_and_secrets_are_never_stored() {
    let gate = "[gate]\nenv = { DB = \"test_${ESCLUSA_SLOT}\" }\npass_env = [\"TOKEN\"]\ncopy = [\".env\"]\n";
    let run = "echo \"$DB|$TOKEN|${STRAY-}|$(cat .env)|$ESCLUSA_BASE|$(git diff --name-only $ESCLUSA_BASE $ESCLUSA_CANDIDATE)\" | tee @MARKS@/seen";
    let mut world =
        World::with(&[("esclusa.toml", &format!("{gate}{}", step("test", run, ""))), (".gitignore", ".env\n")]);
    world.write(&world.repo, &[(".env", "copied")]);
    world.env = vec![("TOKEN".into(), "hunter2-secret".into()), ("STRAY".into(), "stray".into())];
    world.land("a", &[]);
    world.settle();
    assert_eq!(world.lines("seen"), [format!("test_0|hunter2-secret||copied|{}|a.txt", world.tip("main"))]);
    world.run(&["logs", "1"]).ok().says("test_0|[hidden]|");
    let files = [world.state_dir(), world.home.clone()]
        .into_iter()
        .flat_map(walkdir::WalkDir::new)
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    for file in files {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).contains("hunter2"), "{file:?}");
    }
}

#[test]
fn a_failure_inside_a_pipe_or_a_script_is_red_and_so_is_a_timeout() {
    let world = World::with_config(
        &(step("pipe", "[ ! -e pipe ] | cat; true", "")
            + &step("slow", "[ ! -e hang ] || sleep 600", "timeout = \"2s\"")),
    );
    world.run_in(&world.branch("pipe", &[("pipe", "")]), &["check"]).exits(10).says("step `pipe` exited with 1");
    world.run_in(&world.branch("hang", &[("hang", "")]), &["check"]).exits(10).says("timed out after 2s");
}

#[test]
fn a_pass_on_retry_lands_and_is_recorded_as_flaky() {
    let world =
        World::with_config(&step("test", "[ -e @MARKS@/warm ] || { touch @MARKS@/warm; false; }", "retries = 1"));
    world.run_in(&world.branch("a", &[]), &["propose", "--wait"]).exits(3);
    assert_eq!(world.show(1)["steps"][0]["status"], "flaky");
    world.approve(&[1]).ok();
}

#[test]
fn failing_tests_are_named_from_the_junit_report() {
    let report = "<testsuite><testcase classname=\"sums\" name=\"adds\"><failure/></testcase><testcase name=\"fine\"/></testsuite>";
    let world = World::with_config(&step(
        "test",
        &format!("[ ! -e bad ] || {{ echo '{report}' > report.xml; false; }}"),
        "junit = \"report.xml\"",
    ));
    world
        .run_in(&world.branch("a", &[("bad", "")]), &["propose", "--wait"])
        .exits(10)
        .says("failing tests: sums::adds");
}

#[test]
fn a_secret_in_the_name_of_a_failing_test_is_hidden() {
    let run = r#"[ ! -e red ] || { echo "<testcase name=\"login[$TOKEN]\"><failure/></testcase>" > r.xml; false; }"#;
    let mut world =
        World::with_config(&format!("[gate]\npass_env = ['TOKEN']\n{}", step("test", run, "junit = 'r.xml'")));
    world.env.push(("TOKEN".into(), "very-secret".into()));
    let bounced = world.run_in(&world.branch("a", &[("red", "")]), &["propose", "--wait", "--json"]).exits(10).json();
    assert_eq!(bounced["reason"]["tests"], serde_json::json!(["login[[hidden]]"]));
}

#[test]
fn unapproved_code_never_gets_a_value_that_its_proposer_lacked() {
    let config = format!("[gate]\npass_env = ['TOKEN']\n{}", crate::world::CONFIG);
    let mut world = World::with_config(&config);
    let slow = world.propose("slow", &[("tests/slow.sh", &crate::world::hold("slow"))]);
    let curious = world.propose("curious", &[("tests/curious.sh", "echo \"got $TOKEN\" >> @MARKS@/seen\n")]);
    world.await_mark("slow.started");
    world.env.push(("TOKEN".into(), "the-persons".into()));
    world.approve_with(&[slow], &["--no-wait"]).ok();
    world.mark("slow.go");
    world.settle();
    assert!(world.landed() == [slow] && !world.lines("seen").contains(&"got the-persons".to_owned()));
    assert_eq!(world.show(curious)["gated_after_approval"], true);
    world.run(&["show", "2"]).says("other `pass_env` values");
    world.run_in(&world.worktree("curious"), &["propose", "--wait"]).exits(3).says("green");
    assert_eq!(world.lines("seen").last().unwrap(), "got the-persons");
}

#[test]
fn nor_does_it_get_one_through_a_gate_that_is_to_come_or_has_gone() {
    let plain = format!("slots = 2\n{}parallel = true\n", crate::world::CONFIG);
    let asking = format!("{plain}[gate]\npass_env = ['TOKEN']\n");
    let curious: crate::world::Files = &[("tests/curious.sh", "echo \"got $TOKEN\" >> @MARKS@/seen; false\n")];
    let mut world = World::with_config(&plain);
    world.person(&["pause"]).ok();
    let gate = world.propose("gate", &[("esclusa.toml", &asking)]);
    world.propose("early", curious);
    world.settle();
    world.env.push(("TOKEN".into(), "the-persons".into()));
    world.approve_with(&[gate], &["--no-wait"]).ok();
    world.settle();
    world.person(&["resume"]).ok();
    world.settle();
    let old = world.branch("late", curious);
    world.land("gate", &[("esclusa.toml", &plain)]);
    world.run_in(&old, &["propose", "--wait"]).exits(10);
    assert!(world.landed().len() == 2 && !world.lines("seen").contains(&"got the-persons".to_owned()));
}
