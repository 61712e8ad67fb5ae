use serde_json::json;

use crate::world::{CONFIG, RED, World};

#[test]
fn stats_count_landings_bounces_flakes_and_reuse() {
    let lint = "[[step]]\nname = \"lint\"\nrun = \"sleep 0.01\"\npaths = [\"docs/**\"]\n";
    let world = World::with(&[("esclusa.toml", &format!("{CONFIG}retries = 1\n{lint}")), ("docs/a", "")]);
    world.run(&["stats"]).ok().says("No proposal has ended yet");
    world.branch("conflict", &[("one.txt", "other")]);
    world.land("one", &[]);
    world.land("flaky", &[("tests/flaky.sh", "[ -e @MARKS@/once ] || { touch @MARKS@/once; false; }\n")]);
    world.propose("red", RED);
    world.propose_in(&world.worktree("conflict"));
    world.settle();
    world.propose("open", &[]);

    let stats = world.run(&["stats", "--json"]).ok().json();
    assert_eq!((&stats["ended"], &stats["open"]), (&json!({"landed": 2, "bounced": 2}), &json!(1)));
    assert_eq!(stats["bounces"], json!({"conflict": 1, "red in test": 1}));
    assert_eq!(stats["landings_by_day"].as_array().unwrap().iter().flat_map(|day| day.as_u64()).sum::<u64>(), 2);
    assert_eq!((&stats["steps"]["test"]["flaky"], &stats["steps"]["lint"]["runs"]), (&json!(1), &json!(1)));
    let shown = world.run(&["stats"]).ok().says("2 landed, 2 bounced, 1 open").says("Reused passes saved");
    shown.says("red in test  1      ████████████████").says("line and gate");
}
