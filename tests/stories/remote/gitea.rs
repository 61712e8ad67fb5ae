//! The whole way against a real Gitea: `cargo test --features failpoints --test stories remote::gitea -- --ignored`.

use serde_json::json;

use super::promotion::promote_in_rounds;
use super::support::gitea::Gitea;
use super::team::{CALL_OLD_NAME, RENAME};
use super::worker::with_ci;
use crate::world::World;

const CONFIG: &str = "remote = \"origin\"\n[forge]\nkind = \"gitea\"\n[[step]]\nname = \"test\"\nci = [\"gate\"]\n";

#[test]
#[ignore = "installs and starts Gitea"]
fn from_a_proposal_to_a_protected_main() {
    let gitea = Gitea::start();
    let mut world = World::empty();
    world.env.push(("GITEA_TOKEN".into(), gitea.token.clone()));
    world.git(&["remote", "add", "origin", &gitea.remote_url()]);
    world.git(&["pull", "--quiet", "origin", "main"]);
    world.begin(&[("esclusa.toml", CONFIG)]);
    world.git(&["push", "--quiet", "origin", "main"]);
    gitea.protect("main", &["gate"]);
    // The refs with which clones take turns.
    world.git(&["push", "--quiet", "origin", "stage:refs/esclusa/turns/1-2-3"]);
    assert!(world.leftovers().ends_with("turns/1-2-3"));
    world.git(&["push", "--quiet", "origin", ":refs/esclusa/turns/1-2-3"]);

    let report =
        |commit: &str, passed| gitea.post_status(commit, "gate", if passed { "success" } else { "failure" }, "");
    with_ci(&world, report, || {
        world.plain_clone().push_by_hand("main", "caller", CALL_OLD_NAME);
        let pull = gitea.call("POST", "pulls", &json!({"head": "caller", "base": "main", "title": "Call it"}));
        let renamed = world.propose("rename", RENAME);
        world.run(&["propose", "--pr", &pull["number"].to_string()]).ok();
        world.approve(&[renamed, 2]).exits(10).says("`gate` failed");
        assert_eq!((world.landed(), world.state(2).as_str()), (vec![renamed], "bounced"));

        world.person(&["promote", "--yes"]).exits(1).says("esclusa promote --pr");
        #[cfg(feature = "failpoints")]
        {
            let mut killed = world.command("esclusa", &world.repo, &["promote", "--pr", "--yes"]);
            world.die_at("remote-pull-request-pushed");
            crate::world::Started::on_terminal(killed.env("ESCLUSA_FAILPOINTS", &world.marks)).finish().exits(137);
        }
        let offered = world.person(&["promote", "--pr", "--yes", "--json"]).ok().json();
        assert_eq!(offered["pull_request"]["commit"], world.tip("stage"));
        gitea.merge(offered["pull_request"]["number"].as_u64().unwrap(), "merge");
        for style in ["merge", "squash", "rebase"] {
            promote_in_rounds(&world, style, |number| gitea.merge(number, style));
        }
        world.settle();
    });
    assert_eq!((world.leftovers(), world.files_with(&gitea.token)), (String::new(), Vec::new()));
}
