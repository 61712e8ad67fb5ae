use serde_json::json;

use super::files_under;
use crate::world::{CONFIG, World, hold};

const PASS: &str = r#"{"verdict": "pass", "summary": "Fine.", "findings": []}"#;
const CHANGES: &str = r#"{"verdict": "changes", "summary": "It loses data.",
    "findings": [{"file": "a.txt", "line": 1, "severity": "blocker", "message": "Save first."}]}"#;

/// A world whose reviewer is this script, from `stage`.
fn reviewed_by(script: &str, approval: &str, more: &str) -> World {
    let config = format!("approval = '{approval}'\n{CONFIG}[review]\nrun = './review.sh'\n{more}");
    World::with(&[("esclusa.toml", &config), ("review.sh", &format!("#!/bin/sh\n{script}\n"))])
}

#[test]
fn each_preset_gets_the_change_its_own_key_and_the_trusted_stage() {
    let claude = format!(r#"{{"type":"result","subtype":"success","is_error":false,"structured_output":{PASS}}}"#);
    let gemini = json!({"response": format!("```json\n{PASS}\n```"), "stats": {}}).to_string();
    for (agent, key, output, flags) in [
        ("claude", "ANTHROPIC_API_KEY", claude.as_str(), "--tools Read,Grep,Glob"),
        ("codex", "OPENAI_API_KEY", PASS, "exec --sandbox read-only"),
        ("gemini", "GEMINI_API_KEY", gemini.as_str(), "--approval-mode default"),
    ] {
        let mut world = World::empty();
        let stand_in = format!(
            "#!/bin/sh\nset -e\necho \"$*\" >> @MARKS@/argv; cat > @MARKS@/prompt; env > @MARKS@/env\n\
             cat AGENTS.md > @MARKS@/rules; echo \"using ${key}\" >&2\n\
             for word; do case $word in /*) grep -q findings \"$word\";; esac; done\n\
             echo scribble > lib.sh\ncat <<'END'\n{output}\nEND\n"
        );
        world.write(&world.bin, &[(agent, &stand_in)]);
        for name in [key, "CLAUDE_CODE_SESSION_ID", "NPM_TOKEN"] {
            world.env.push((name.into(), format!("value-of-{name}")));
        }
        let session = world.env.remove(1);
        let config = format!(
            "approval = 'review'\n[gate]\npass_env = ['NPM_TOKEN']\n{CONFIG}\
             [review]\nagent = '{agent}'\ninstructions = 'Mind the locks.'\n"
        );
        world.begin(&[("esclusa.toml", &config), ("AGENTS.md", "trusted\n")]);
        world.env.push(session);
        let id = world.propose("a", &[("a.txt", "a new line\n")]);
        world.run(&["wait"]).ok();
        world.settle();

        let shown = world.show(id);
        assert_eq!(json!([shown["state"], shown["approved_by"]]), json!(["landed", agent]));
        let [argv, prompt, env] = ["argv", "prompt", "env"].map(|name| world.lines(name));
        assert!(argv.len() == 1 && argv[0].contains(flags), "{argv:?}");
        assert!(prompt.contains(&"+a new line".into()) && prompt.contains(&"Mind the locks.".into()));
        let passed: Vec<_> = env.iter().filter(|line| line.contains("value-of")).collect();
        assert_eq!(passed, [&format!("{key}=value-of-{key}")]);
        assert_eq!(world.lines("rules"), ["trusted"]);
        assert_eq!(world.git(&["diff", "--name-only", "main", "stage"]), "a.txt");
        let log = world.run(&["review", "a", "--json"]).ok().json()["log"].as_str().unwrap().to_owned();
        assert_eq!(std::fs::read_to_string(log).unwrap(), "using [hidden]\n");
    }
}

#[test]
fn an_advisory_review_shows_everywhere_and_decides_nothing() {
    let world = reviewed_by(&format!("echo '{CHANGES}'"), "human", "");
    let id = world.propose("a", &[]);
    let finding = "blocker: a.txt:1: Save first.";
    world.run(&["wait"]).exits(3).says(finding);
    world.run(&["show", "1"]).says(finding);
    world.run(&["review", "1"]).ok().says("asks for changes. It loses data.").says(finding);
    world.run(&["review", "1", "--again"]).exits(1).says("stands for its commit");
    world.approve(&[id]).ok().says(finding);
}

#[test]
fn a_deciding_review_bounces_and_the_branch_cannot_bring_its_own_reviewer() {
    let world = reviewed_by(&format!("echo ran >> @MARKS@/reviews; echo '{CHANGES}'"), "review", "");
    let lenient = format!("#!/bin/sh\necho '{PASS}'\n");
    let id = world.propose("a", &[("review.sh", &lenient)]);
    world.settle();
    world.run(&["wait", "1"]).exits(10).says("Save first.");
    assert_eq!(world.show(id)["reason"]["kind"], "review");

    world.run_in(&world.worktree("a"), &["propose"]).exits(10);
    world.settle();
    assert_eq!((world.lines("reviews").len(), world.landed().len()), (1, 0));
}

#[test]
fn a_passing_review_does_not_approve_a_flagged_proposal() {
    let world = reviewed_by(&format!("echo '{PASS}'"), "review", "");
    let id = world.propose("a", &[("gate.sh", "#!/bin/sh\n")]);
    world.settle();
    let shown = world.show(id);
    assert_eq!(json!([shown["state"], shown["review"]["verdict"]]), json!(["proposed", "pass"]));
}

#[test]
fn nothing_short_of_a_clean_verdict_on_the_whole_change_is_a_pass() {
    let pass = format!("echo '{PASS}'");
    let huge = "a long line of text\n".repeat(25_000);
    let cases = [
        ("silent", "true".to_owned(), "", "gave no verdict"),
        ("prose", "echo Looks good".into(), "", "it said: Looks good"),
        ("cut", format!("{pass} | head -c 30"), "", "malformed"),
        ("twice", format!("{pass}; {pass}"), "", "malformed"),
        ("torn", format!("echo '{}'", CHANGES.replace("changes", "pass")), "", "ambiguous"),
        ("crash", format!("{pass}; echo not logged in >&2; exit 1"), "", "exit code 1 (not logged in)"),
        ("killed", format!("{pass}; kill -9 $$"), "", "killed by signal 9"),
        ("missing", "no-such-reviewer".into(), "", "not found"),
        ("flood", format!("{pass}; yes ' '"), "", "more than the limit of 8 MiB"),
        ("huge", pass.clone(), &huge, "larger than the review's limit of 400 KiB"),
        ("binary", pass.clone(), "\0rm -r data\n", "not shown these binary files: binary.txt"),
    ];
    let arms: String = cases.iter().map(|(name, script, ..)| format!("*/{name}.txt*) {script};;\n")).collect();
    let world = reviewed_by(&format!("case $(cat) in\n{arms}esac"), "review", "");
    let ids = cases.each_ref().map(|(name, _, content, _)| world.propose(name, &[(&format!("{name}.txt"), content)]));
    world.settle();
    for (id, (name, .., expected)) in ids.into_iter().zip(cases) {
        let shown = world.show(id);
        assert_eq!(json!([shown["state"], shown["review"]["verdict"]]), json!(["proposed", "error"]), "{name}");
        assert!(shown["review"]["summary"].as_str().unwrap().contains(expected), "{name}: {}", shown["review"]);
    }
}

#[test]
fn a_timeout_is_no_pass_whatever_was_printed() {
    let world = reviewed_by(&format!("echo '{PASS}'; {}", hold("never")), "review", "timeout = '1s'");
    world.propose("a", &[]);
    world.run(&["wait"]).exits(3).says("timed out after 1s");
}

#[test]
fn a_failed_review_can_be_repeated_and_an_echoed_key_is_stored_nowhere() {
    let script = format!("[ -e @MARKS@/fixed ] || {{ echo \"bad key $KEY\"; exit; }}; echo '{PASS}'");
    let mut world = reviewed_by(&script, "review", "pass_env = ['KEY']");
    world.env.push(("KEY".into(), "hunter2-hunter2".into()));
    world.propose("a", &[]);
    world.settle();
    world.run(&["review", "1"]).ok().says("bad key [hidden]").says("--again");
    assert!(files_under(&world.root).values().all(|bytes| !String::from_utf8_lossy(bytes).contains("hunter2")));

    world.mark("fixed");
    world.run(&["review", "1", "--again"]).ok().says("passes it");
    world.run(&["wait", "1"]).ok();
}

#[test]
fn two_reviews_run_at_once_beside_the_gate_and_a_killed_conductor_repeats_them() {
    let world = reviewed_by(&format!("pwd >> @MARKS@/places; {}; echo '{PASS}'", hold("review")), "review", "");
    let ids = ["a", "b"].map(|name| world.propose(name, &[]));
    crate::world::wait_until("both reviews", || world.lines("places").len() == 2);
    crate::world::wait_until("the gate", || world.show(ids[1])["forecast"] == "green");
    assert_ne!(world.lines("places")[0], world.lines("places")[1]);
    world.run(&["review", "1"]).ok().says("no review yet");

    assert!(world.kill_conductor());
    world.mark("review.go");
    world.settle();
    assert_eq!(ids.map(|id| world.state(id)), ["landed", "landed"]);
}

#[test]
fn without_the_setting_no_reviewer_runs() {
    let world = World::new();
    world.write(&world.bin, &[("claude", "#!/bin/sh\ntouch @MARKS@/asked\n")]);
    world.land("a", &[]);
    world.run(&["review", "1"]).exits(1).says("name no reviewer");
    assert!(!world.has_mark("asked"));
}

#[test]
fn the_credentials_of_two_callers_are_never_mixed() {
    let mut world = World::empty();
    let stand_in =
        format!("#!/bin/sh\necho \"$ANTHROPIC_BASE_URL,$ANTHROPIC_API_KEY\" >> @MARKS@/seen; {}", hold("review"));
    world.write(&world.bin, &[("claude", &stand_in)]);
    world.begin(&[("esclusa.toml", &format!("{CONFIG}[review]\nagent = 'claude'\n"))]);
    let [first, second] = ["a", "b"].map(|name| world.branch(name, &[]));
    world.settle();
    world.env = vec![("ANTHROPIC_BASE_URL".into(), "address-of-one".into())];
    world.propose_in(&first);
    world.await_mark("review.started");
    world.env = vec![("ANTHROPIC_API_KEY".into(), "key-of-another".into())];
    world.propose_in(&second);
    crate::world::wait_until("the second review", || world.lines("seen").len() == 2);
    assert_eq!(world.lines("seen"), ["address-of-one,", "address-of-one,"]);
}

#[test]
fn the_script_of_notify_comes_from_stage() {
    let script = |word| format!("#!/bin/sh\necho {word} >> @MARKS@/told\n");
    let world =
        World::with(&[("esclusa.toml", &format!("notify = './tell.sh'\n{CONFIG}")), ("tell.sh", &script("stage"))]);
    world.write(&world.repo, &[("tell.sh", &script("uncommitted"))]);
    world.propose("a", &[]);
    crate::world::wait_until("the notification", || !world.lines("told").is_empty());
    assert_eq!(world.lines("told"), ["stage"]);
}

#[test]
fn a_person_who_has_seen_the_findings_can_overrule_them() {
    let world = reviewed_by(&format!("echo '{CHANGES}'"), "review", "");
    world.run_in(&world.branch("a", &[]), &["propose", "--wait"]).exits(10);
    let answer = world.approve_with(&[1], &["--json"]).ok().says("to overrule the review").json();
    assert_eq!(answer["skipped"][0]["state"], "bounced");
    let mut terminal = crate::terminal::Terminal::open(&world, &["approve", "1"], 100, 40);
    terminal.await_text("Approve 1 proposal?");
    terminal.await_text("Save first.");
    terminal.press("y\r");
    assert_eq!((terminal.exit_code(), world.landed()), (0, vec![1]));
}
