use super::*;

fn read(mock: &MockForge, kind: &str, wanted: &[&str]) -> Checks {
    client(&mock.server, kind).checks(COMMIT, &names(wanted), &mut simulated()).unwrap()
}

fn verdict_of_runs(runs: &[Value]) -> Verdict {
    let mock = MockForge::start();
    for run in runs {
        mock.post_check_run(COMMIT, overlaid(json!({"name": "test", "conclusion": "success"}), run));
    }
    read(&mock, "github", &["test"]).verdict()
}

#[test]
fn only_a_successful_run_is_green() {
    assert_eq!(verdict_of_runs(&[json!({})]), Verdict::Green);
    assert_eq!(verdict_of_runs(&[json!({"conclusion": "failure"})]), Verdict::Red);
    for conclusion in ["skipped", "neutral", "cancelled", "timed_out", "stale", "action_required", "newly_invented"] {
        assert_eq!(verdict_of_runs(&[json!({"conclusion": conclusion})]), Verdict::CouldNotRun, "{conclusion}");
    }
    for status in ["queued", "in_progress", "waiting"] {
        assert_eq!(verdict_of_runs(&[json!({"status": status})]), Verdict::Pending, "{status}");
    }
    assert_eq!(verdict_of_runs(&[json!({"head_sha": OTHER_COMMIT})]), Verdict::Pending);
}

#[test]
fn a_rerun_replaces_its_run_and_nothing_else_does() {
    let failed = json!({"conclusion": "failure"});
    assert_eq!(verdict_of_runs(&[failed.clone(), json!({})]), Verdict::Green);
    assert_eq!(verdict_of_runs(&[json!({}), json!({"status": "queued", "started_at": null})]), Verdict::Pending);
    assert_eq!(verdict_of_runs(&[failed.clone(), json!({"check_suite": {"id": 6}})]), Verdict::Red);
    assert_eq!(verdict_of_runs(&[failed.clone(), json!({"app": {"id": 1}})]), Verdict::Red);
    let sibling_in_a_matrix = json!({"started_at": "2026-05-04T01:00:00Z"});
    assert_eq!(verdict_of_runs(&[failed, sibling_in_a_matrix]), Verdict::Red);
}

#[test]
fn the_latest_status_of_each_account_counts() {
    for kind in ["github", "gitea"] {
        let mock = MockForge::start();
        for (state, verdict) in [
            ("success", Verdict::Green),
            ("pending", Verdict::Pending),
            ("error", Verdict::Red),
            ("warning", Verdict::CouldNotRun),
            ("failure", Verdict::Red),
        ] {
            mock.post_status(COMMIT, "test", state);
            assert_eq!(read(&mock, kind, &["test"]).verdict(), verdict, "{kind} {state}");
        }
        mock.post_status_with(COMMIT, json!({"context": "test", "state": "success", "creator": {"id": 2}}));
        assert_eq!(read(&mock, kind, &["test"]).verdict(), Verdict::Red);
    }
}

#[test]
fn a_status_and_a_run_of_one_name_must_both_succeed() {
    let mock = MockForge::start();
    mock.post_status(COMMIT, "test", "success");
    mock.post_status(COMMIT, "linter", "success");
    mock.post_check_run(
        COMMIT,
        json!({"name": "test", "conclusion": "failure", "output": {"title": "2\u{1b} failed"}}),
    );
    let checks = read(&mock, "github", &["lint", "test"]);
    assert_eq!(checks.verdict(), Verdict::Red);
    assert_eq!(
        checks.explain(),
        "`test` failed: 2␛ failed (https://forge.example/runs/1)\n\
         `lint` has not been reported: the commit has a check `linter`"
    );
}

#[test]
fn a_failure_on_the_last_page_is_found() {
    let mock = MockForge::start();
    mock.post_status(COMMIT, "lint", "failure");
    mock.post_check_run(COMMIT, json!({"name": "test", "conclusion": "failure"}));
    for shard in 0..230 {
        mock.post_status(COMMIT, &format!("shard {shard}"), "success");
        mock.post_check_run(COMMIT, json!({"name": format!("shard {shard}"), "conclusion": "success"}));
    }
    let forge = client(&mock.server, "github");
    for _fresh_then_cached in 0..2 {
        let checks = forge.checks(COMMIT, &names(&["lint", "test"]), &mut simulated()).unwrap();
        assert_eq!(checks.all().iter().map(|check| check.state).collect::<Vec<_>>(), [CheckState::Failed; 2]);
        assert_eq!(mock.full_answers(), 6);
    }
}

#[test]
fn a_gitea_actions_job_answers_to_its_short_names() {
    let mock = MockForge::start();
    mock.post_status(COMMIT, "CI / test (linux) (push)", "success");
    mock.post_status(COMMIT, "other / build (linux)", "success");
    for name in ["test (linux)", "CI / test (linux)", "CI / test (linux) (push)"] {
        assert_eq!(read(&mock, "forgejo", &[name]).verdict(), Verdict::Green, "{name}");
    }
    for name in ["test", "CI", "build"] {
        assert_eq!(read(&mock, "gitea", &[name]).verdict(), Verdict::Pending, "{name}");
    }
    assert_eq!(read(&mock, "github", &["test (linux)"]).verdict(), Verdict::Pending);
    mock.post_status(COMMIT, "Nightly / test (linux) (push)", "failure");
    assert_eq!(read(&mock, "gitea", &["test (linux)"]).verdict(), Verdict::Red);
}

#[test]
fn gitea_actions_disguises_skipped_and_cancelled_jobs() {
    let mock = MockForge::start();
    for (state, words, expected) in
        [("success", "Has been skipped", CheckState::Skipped), ("failure", "Has been cancelled", CheckState::Cancelled)]
    {
        let status =
            json!({"context": "CI / test (push)", "state": state, "description": words, "target_url": "/runs/1"});
        mock.post_status_with(COMMIT, status);
        let checks = read(&mock, "gitea", &["test"]);
        assert_eq!(checks.all()[0].state, expected);
        assert_eq!(checks.all()[0].url, Some(format!("{}/runs/1", mock.server.url())));
    }
}

#[test]
fn a_vague_question_is_never_sent() {
    let mock = MockForge::start();
    let forge = client(&mock.server, "github");
    for (commit, wanted) in [("main", &["test"][..]), (&COMMIT[..12], &["test"]), (COMMIT, &[])] {
        assert!(forge.checks(commit, &names(wanted), &mut simulated()).is_err());
    }
    assert!(mock.server.requests().is_empty());
}
