use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};
use std::thread;

use super::*;

fn wait(forge: &Forge, patience: &mut Patience) -> Result<Waited> {
    forge.wait_for_checks(COMMIT, &names(&["test"]), patience, |_| {})
}

#[test]
fn polling_backs_off_and_spends_nothing_while_nothing_changes() {
    let mock = MockForge::start();
    let mut sleeps = Vec::new();
    let waited = wait(&client(&mock.server, "github"), &mut recording(HOUR / 2, &mut sleeps)).unwrap();
    let Waited::TimedOut(checks) = waited else { panic!("{waited:?}") };
    assert_eq!(checks.explain(), "`test` has not been reported");
    assert!(sleeps[0] < 1.0 && sleeps.iter().any(|&sleep| sleep >= 30.0) && sleeps.len() < 120, "{sleeps:?}");
    assert!((sleeps.iter().sum::<f64>() - 1800.0).abs() < 0.01);
    assert_eq!(mock.full_answers(), 2);
}

#[test]
fn the_wait_ends_with_the_verdict() {
    for state in ["success", "failure", "skipped"] {
        let mock = MockForge::start();
        let mut seen = Vec::new();
        let waited =
            client(&mock.server, "gitea").wait_for_checks(COMMIT, &names(&["test"]), &mut simulated(), |now| {
                seen.push(now.unwrap().all()[0].state);
                mock.post_status(COMMIT, "test", if seen.len() == 1 { "pending" } else { state });
            });
        assert_eq!(seen[..2], [CheckState::Missing, CheckState::Pending]);
        let ending = (state, waited.unwrap());
        assert!(
            matches!(
                ending,
                ("success", Waited::Green(_)) | ("failure", Waited::Red(_)) | ("skipped", Waited::CouldNotRun(_))
            ),
            "{ending:?}"
        );
    }
}

#[test]
fn cancelling_ends_a_pause_or_a_retry() {
    for down in [false, true] {
        let mock = MockForge::start();
        mock.set_down(down);
        let waited = wait(&client(&mock.server, "gitea"), &mut Patience::new(HOUR, |time| time.is_zero()));
        assert_eq!((waited.unwrap(), mock.server.requests().len()), (Waited::Cancelled, 1));
    }
}

#[test]
fn an_outage_is_reported_and_outlasted() {
    let mock = MockForge::start();
    let forge = client(&mock.server, "github");
    mock.post_status(COMMIT, "test", "success");
    mock.set_down(true);
    let error = wait(&forge, &mut Patience::new(HOUR / 60, |_| true)).unwrap_err();
    assert!(error.message.contains("is not available"), "{error}");
    let recover = |now: Result<&Checks, &_>| mock.set_down(now.is_ok());
    let waited = forge.wait_for_checks(COMMIT, &names(&["test"]), &mut simulated(), recover);
    assert!(matches!(waited, Ok(Waited::Green(_))), "{waited:?}");
}

#[test]
fn a_refusal_ends_the_wait_but_a_commit_not_yet_known_does_not() {
    let server = Server::scripted([
        Response::json(200, json!([])),
        Response::json(422, json!({"message": "No commit found for SHA"})),
        Response::json(401, json!({"message": "Bad credentials"})),
    ]);
    let error = wait(&client(&server, "github"), &mut simulated()).unwrap_err();
    assert!(error.message.contains("Bad credentials"), "{error}");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn the_forge_can_slow_polling_down() {
    let page = || Response::json(200, json!([])).header("Date", "Thu, 01 Jan 1970 00:00:00 GMT");
    let nearly_spent = page().header("X-RateLimit-Remaining", "20").header("X-RateLimit-Reset", "600");
    for response in [nearly_spent, page().header("X-Poll-Interval", "60")] {
        let (server, mut sleeps) = (Server::scripted([response]), Vec::new());
        wait(&client(&server, "gitea"), &mut recording(HOUR / 30, &mut sleeps)).unwrap();
        assert!(sleeps[0] >= 60.0, "{sleeps:?}");
    }
}

#[test]
fn sixteen_waiters_ask_github_one_at_a_time() {
    let counts = Arc::new((AtomicUsize::new(0), AtomicUsize::new(0)));
    let shared = Arc::clone(&counts);
    let server = Server::start(move |request| {
        let (in_flight, peak) = &*shared;
        peak.fetch_max(in_flight.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        thread::yield_now();
        let statuses = json!([{"id": 1, "context": "test", "state": "success"}]);
        let body = if request.path.ends_with("/statuses") { statuses } else { json!({"check_runs": []}) };
        in_flight.fetch_sub(1, Ordering::SeqCst);
        Response::json(200, body)
    });
    let (forge, start) = (client(&server, "github"), Barrier::new(16));
    thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                start.wait();
                assert!(matches!(wait(&forge, &mut simulated()), Ok(Waited::Green(_))));
            });
        }
    });
    assert_eq!((server.requests().len(), counts.1.load(Ordering::SeqCst)), (32, 1));
}
