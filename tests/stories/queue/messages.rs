use crate::world::{CONFIG, RED, World};

#[test]
fn each_wrong_place_gets_one_clear_sentence() {
    let world = World::empty();
    world.run_in(&world.home, &["status"]).exits(1).says("error: this folder is not inside a git repository\n");
    world.run(&["status"]).exits(1).says("error: esclusa is not set up in this repository\nhint: run `esclusa init`");
    world.run(&["init"]).exits(1).says("error: this repository has no commits yet\n");
    world.commit(&world.repo, "Start", &[("esclusa.toml", &format!("{CONFIG}timeot = \"1m\"\n"))]);
    world.run(&["init"]).exits(1).says("esclusa.toml:4: unknown key `timeot`").says("did you mean `timeout`?");
    std::fs::write(world.home.join(".gitconfig"), "").unwrap();
    world.run(&["init"]).exits(1).says("error: git does not know who you are");
    world.run(&["frobnicate"]).exits(2);
}

#[test]
fn every_reading_command_answers_in_json_and_so_do_errors() {
    let world = World::new();
    world.propose("a", RED);
    world.settle();
    let json = |args: &[&str]| world.run(&[args, &["--json"]].concat()).json();
    assert_eq!((&json(&[])["format"], &json(&["status"])["stage"]["commit"]), (&1.into(), &world.tip("stage").into()));
    assert!(json(&["diff", "1"])["diff"].as_str().unwrap().contains("+echo the sum is wrong"));
    assert!(json(&["logs", "a"])["steps"][0]["text"].as_str().unwrap().contains("FAIL tests/red.sh"));
    assert_eq!(json(&["history"])["proposals"][0]["state"], "bounced");
    assert_eq!(json(&["wait", "1"])["proposals"][0]["reason"]["step"], "test");
    assert_eq!(json(&["withdraw", "1"])["state"], "bounced");
    assert_eq!(json(&["show", "9"])["error"], "there is no proposal 9");
}

#[test]
fn users_text_stays_text() {
    let world = World::new();
    let name = "$(touch${IFS}pwned);'`id`";
    let dir = world.branch(name, &[("evil\x1b[2J.txt", "\x1b]0;title\x07\n")]);
    let title = "\x1b[31m$(touch pwned) \u{202e}%n";
    let mut said = vec![world.run_in(&dir, &["propose", "-m", title]).ok(), world.approve(&[1]).ok()];
    said.extend([&["status"][..], &["show", "1"], &["diff", "1"], &["history"]].map(|args| world.run(args).ok()));
    said.push(world.person(&["promote", "--yes"]).ok());
    for ran in said {
        assert!(!format!("{}{}", ran.out, ran.err).contains(['\x1b', '\x07', '\u{202e}']), "{ran:?}");
    }
    assert!(world.git(&["log", "-1", "--format=%B", "main"]).contains(&format!("Esclusa-Branch: agent/{name}\n")));
    assert!(walkdir::WalkDir::new(&world.root).into_iter().flatten().all(|entry| entry.file_name() != "pwned"));
}

#[test]
fn input_past_a_limit_is_refused_and_changes_nothing() {
    let world = World::new();
    let dir = world.branch("a", &[]);
    world.run_in(&dir, &["propose", "-m", &"x".repeat(501)]).exits(1).says("limit of 500 characters");
    world
        .run_in(&world.branch("big", &[("esclusa.toml", &format!("{CONFIG}#{}", "x".repeat(300_000)))]), &["check"])
        .exits(10)
        .says("limit of 256 KiB");

    world.person(&["pause"]).ok();
    world.propose("b", &[]);
    world.settle();
    let store = esclusa::store::Store::new(&world.repo.join(".git"));
    let mut queue = store.read().unwrap();
    let template = queue.proposals[0].clone();
    queue.proposals.extend((2..=10_000).map(|id| esclusa::queue::Proposal { id, arrival: id, ..template.clone() }));
    store.write(&store.lock().unwrap(), &queue).unwrap();
    world.run_in(&dir, &["propose"]).exits(1).says("limit of 10000 open proposals");
    assert_eq!(store.read().unwrap(), queue);
}

#[test]
fn json_has_no_raw_control_character() {
    let world = World::new();
    let dir = world.branch("a", &[]);
    world.git_in(&dir, &["branch", "--move", "agent/a\u{9b}2J"]);
    let proposed = world.run_in(&dir, &["propose", "--json"]).ok();
    assert!(!proposed.out.contains('\u{9b}') && proposed.json()["branch"] == "agent/a\u{9b}2J");
}
