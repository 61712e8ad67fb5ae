//! The forge client against a real Gitea: `cargo test --test gitea -- --ignored`.

mod support;

use std::time::Duration;

use esclusa::config::{ForgeKind, ForgeSettings};
use esclusa::forge::{CheckState, Forge, Location, Patience, PullState, PullText, Token, Verdict, Waited};
use serde_json::{Value, json};
use support::gitea::{Gitea, REPOSITORY, USER, wait_until};

fn client(gitea: &Gitea, token: Option<&str>) -> Forge {
    let settings = ForgeSettings { kind: Some(ForgeKind::Gitea), ..ForgeSettings::default() };
    let location = Location::find(&gitea.remote_url(), &settings).unwrap();
    let variable = |name: &str| token.filter(|_| name == "GITEA_TOKEN").map(str::to_owned);
    let token = Token::find(&location, variable, |_| None).unwrap();
    Forge::new(location, token)
}

fn patience() -> Patience<'static> {
    Patience::up_to(Duration::from_secs(60))
}

fn branch_off_main(gitea: &Gitea, branch: &str) {
    gitea.call("POST", "branches", &json!({"new_branch_name": branch, "old_branch_name": "main"}));
}

fn commit_file(gitea: &Gitea, branch: &str, file: &str) -> String {
    let answer = gitea.call("POST", &format!("contents/{file}"), &json!({"branch": branch, "content": "b2sK"}));
    answer["commit"]["sha"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "installs and starts Gitea"]
fn checks_on_a_real_gitea() {
    let gitea = Gitea::start();
    let forge = client(&gitea, Some(&gitea.token));
    let names = ["lint".to_owned(), "test".to_owned()];
    let read = |commit: &str| forge.checks(commit, &names, &mut patience()).unwrap();
    let (commit, child) = (commit_file(&gitea, "main", "a"), commit_file(&gitea, "main", "b"));
    assert_eq!(read(&commit).all()[0].state, CheckState::Missing);

    gitea.post_status(&commit, "lint", "success", "");
    gitea.post_status(&commit, "CI / test (push)", "failure", "2 tests failed");
    assert_eq!(read(&commit).verdict(), Verdict::Red);
    assert_eq!(read(&commit).explain(), "`CI / test (push)` failed: 2 tests failed (https://ci.example/run)");

    // From here on, the latest result is on the second page.
    for shard in 0..55 {
        gitea.post_status(&commit, &format!("shard {shard}"), "failure", "");
    }
    for (state, words) in [("skipped", ""), ("warning", ""), ("failure", "Has been cancelled")] {
        gitea.post_status(&commit, "CI / test (push)", state, words);
        assert_eq!(read(&commit).verdict(), Verdict::CouldNotRun, "{state}");
    }

    gitea.post_status(&commit, "CI / test (push)", "pending", "");
    let waited = forge.wait_for_checks(&commit, &names, &mut patience(), |checks| {
        if checks.unwrap().verdict() == Verdict::Pending {
            gitea.post_status(&commit, "CI / test (push)", "success", "");
        }
    });
    assert!(matches!(waited, Ok(Waited::Green(_))), "{waited:?}");
    assert_eq!(read(&child).verdict(), Verdict::Pending);

    for token in [None, Some("0123456789abcdef0123456789abcdef01234567")] {
        let error = client(&gitea, token).checks(&commit, &names, &mut patience()).unwrap_err().in_full();
        assert!(error.contains("set GITEA_TOKEN"), "{error}");
        assert!(!error.contains("0123456789abcdef") && !error.contains(&gitea.token), "{error}");
    }
}

#[test]
#[ignore = "installs and starts Gitea"]
fn pull_requests_on_a_real_gitea() {
    let gitea = Gitea::start();
    let forge = client(&gitea, Some(&gitea.token));
    gitea.protect("main", &["gate"]);
    let direct = json!({"branch": "main", "content": "b2sK"});
    assert_eq!(gitea.request("POST", &format!("repos/{REPOSITORY}/contents/direct"), &direct).0, 403);

    for style in ["merge", "squash", "rebase"] {
        let branch = format!("promote/{style}");
        branch_off_main(&gitea, &branch);
        let head = commit_file(&gitea, &branch, style);
        let wanted = PullText { head_branch: &branch, base_branch: "main", title: "Promote", body: "one" };
        let opened = forge.open_or_update_pull_request(wanted, &mut patience()).unwrap();
        assert_eq!((&opened.state, &opened.head_commit), (&PullState::Open, &head));
        assert_eq!((opened.author.as_deref(), opened.from_fork), (Some(USER), false));
        let fetched = gitea.call("GET", &format!("git/{}", opened.fetch_ref()), &Value::Null);
        assert!(fetched.to_string().contains(&head), "{fetched}");

        let reworded = PullText { title: "Promote again", ..wanted };
        let updated = forge.open_or_update_pull_request(reworded, &mut patience()).unwrap();
        assert_eq!((updated.number, &*updated.title), (opened.number, "Promote again"));

        gitea.post_status(&head, "gate", "success", "");
        gitea.merge(opened.number, style);
        let later = commit_file(&gitea, &branch, &format!("after-{style}"));
        wait_until("the branch has moved on", || {
            gitea.call("GET", &format!("branches/{branch}"), &Value::Null)["commit"]["id"] == later
        });
        let main = gitea.call("GET", "git/refs/heads/main", &Value::Null);
        let main = main.get(0).unwrap_or(&main)["object"]["sha"].as_str().unwrap().to_owned();
        let merged = forge.pull_request(opened.number, &mut patience()).unwrap();
        assert_eq!((&merged.state, &merged.head_commit), (&PullState::Merged { commit: Some(main) }, &head), "{style}");

        gitea.call("DELETE", &format!("branches/{branch}"), &Value::Null);
        let orphaned = forge.pull_request(opened.number, &mut patience()).unwrap();
        assert_eq!((orphaned.state, orphaned.head_commit), (merged.state, head));
    }

    branch_off_main(&gitea, "unwanted");
    commit_file(&gitea, "unwanted", "unwanted");
    let wanted = PullText { head_branch: "unwanted", base_branch: "main", title: "Promote", body: "" };
    let closed = forge.open_or_update_pull_request(wanted, &mut patience()).unwrap().number;
    gitea.call("PATCH", &format!("pulls/{closed}"), &json!({"state": "closed"}));
    assert_eq!(forge.pull_request(closed, &mut patience()).unwrap().state, PullState::Closed);
    assert_ne!(forge.open_or_update_pull_request(wanted, &mut patience()).unwrap().number, closed);
    assert!(forge.pull_request(999, &mut patience()).unwrap_err().message.contains("HTTP 404"));
}
