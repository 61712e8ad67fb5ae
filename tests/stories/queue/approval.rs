use crate::world::{Started, World};

const PERSONS_COMMANDS: [&[&str]; 6] = [
    &["approve", "1", "--yes"],
    &["reject", "1", "-m", "no"],
    &["promote", "--yes"],
    &["revert", "1", "--yes"],
    &["pause"],
    &["resume"],
];

#[test]
fn only_a_terminal_without_an_agents_marker_is_a_person() {
    let world = World::new();
    let id = world.propose("a", &[]);
    let on_terminal = |args: &[&str], marker: &str| {
        Started::on_terminal(world.command("esclusa", &world.repo, args).env(marker, "1")).finish()
    };
    for args in PERSONS_COMMANDS {
        let (piped, marked) = (world.run(args).exits(3), on_terminal(args, "ESCLUSA_AGENT").exits(3));
        assert_eq!(piped.err, marked.err, "the refusal must not tell which test failed");
        assert!(!piped.err.contains("terminal") && !piped.err.contains("ESCLUSA_AGENT"));
    }
    for marker in [
        "CLAUDE_CODE_CHILD_SESSION",
        "CODEX_THREAD_ID",
        "GEMINI_CLI",
        "CURSOR_AGENT",
        "COPILOT_CLI",
        "OPENCODE",
        "AI_AGENT",
    ] {
        on_terminal(PERSONS_COMMANDS[0], marker).exits(3);
    }
    world.settle();
    assert_eq!(world.state(id), "proposed");
    on_terminal(PERSONS_COMMANDS[0], "CLAUDECODE").ok();
    assert_eq!(world.landed(), [id]);
}

#[test]
fn nothing_is_approved_unseen_by_accident() {
    let world = World::new();
    let (plain, flagged) = (world.propose("plain", &[]), world.propose("flagged", &[("Makefile", "all:\n")]));
    world.person(&["approve", "--all", "--yes"]).ok().says("flagged changes-tooling");
    assert_eq!((world.landed(), world.state(flagged).as_str()), (vec![plain], "proposed"));

    world.propose("moved", &[]);
    let newer = world.propose("moved", &[("surprise.txt", "")]);
    world.person(&["approve", "agent/moved", "--yes"]).exits(1).says("esclusa approve 4");
    world.approve(&[3, plain]).ok().says("it has ended: superseded").says("it has ended: landed");
    assert_eq!(world.state(newer), "proposed");
}

#[test]
fn a_commit_that_arrives_while_the_person_reads_is_not_approved() {
    let world = World::new();
    world.propose("a", &[]);
    let mut terminal = crate::terminal::Terminal::open(&world, &["approve", "agent/a"], 100, 30);
    terminal.await_text("[y/N]");
    let newer = world.propose("a", &[("surprise.txt", "")]);
    terminal.press("y\r");
    terminal.await_text("changed meanwhile");
    world.settle();
    assert_eq!((world.landed(), world.state(newer).as_str()), (vec![], "proposed"));
}

#[test]
fn promotion_runs_its_own_steps_against_main_and_a_red_holds_nothing() {
    let release = "[[step]]\nname = \"release\"\nwhen = \"promote\"\nrun = 'echo $ESCLUSA_BASE >> @MARKS@/bases; [ ! -e unreleasable ]'\n";
    let world = World::with_config(&format!("{}{release}", crate::world::CONFIG));
    let main = world.tip("main");
    world.land("a", &[("unreleasable", "")]);
    assert_eq!(world.person(&["promote", "--yes", "--json"]).exits(10).json()["reason"]["step"], "release");
    assert_eq!(world.tip("main"), main);

    let dir = world.branch("b", &[]);
    world.git_in(&dir, &["rm", "--quiet", "unreleasable"]);
    world.commit(&dir, "Make it releasable", &[]);
    world.approve(&[world.propose_in(&dir)]).ok();
    world.person(&["promote", "--yes"]).ok();
    assert_eq!(
        (world.tip("main"), world.lines("bases"), world.lines("runs").len()),
        (world.tip("stage"), vec![main.clone(), main], 2)
    );
}

#[test]
fn promotion_moves_main_to_the_commit_that_it_showed() {
    let world = World::new();
    world.land("shown", &[]);
    let shown = world.tip("stage");
    let mut terminal = crate::terminal::Terminal::open(&world, &["promote"], 100, 30);
    terminal.await_text("[y/N]");
    world.land("later", &[]);
    terminal.press("y\r");
    assert_eq!((terminal.exit_code(), world.tip("main")), (0, shown));
}

#[test]
fn an_adopted_stage_is_gated_before_it_is_promoted() {
    let world = World::empty();
    world.commit(&world.repo, "Start", &[("esclusa.toml", "[[step]]\nname = \"t\"\nrun = \"[ ! -e broken ]\"\n")]);
    world.git(&["checkout", "--quiet", "-b", "stage"]);
    let adopted = world.commit(&world.repo, "Break", &[("broken", "")]);
    world.git(&["checkout", "--quiet", "main"]);
    assert_eq!(world.run(&["init", "--json"]).ok().json()["commit"], adopted);
    world.person(&["promote", "--yes"]).exits(10);
}
