use super::*;

fn found() -> Response {
    Response::json(200, pull(json!({})))
}

/// Reads a pull request from a server that gives `responses`. Also returns the sleeps.
fn ask(responses: impl IntoIterator<Item = Response>) -> (Result<PullRequest>, Vec<f64>) {
    let (server, mut sleeps) = (Server::scripted(responses), Vec::new());
    let answer = client(&server, "github").pull_request(7, &mut recording(HOUR, &mut sleeps));
    (answer, sleeps)
}

#[test]
fn requests_carry_what_github_requires() {
    let server = Server::scripted([found()]);
    client(&server, "github").pull_request(7, &mut simulated()).unwrap();
    let request = &server.requests()[0];
    assert_eq!(request.path, "/api/v3/repos/team/app/pulls/7");
    assert_eq!(request.headers["authorization"], format!("Bearer {SECRET}"));
    assert_eq!(request.headers["accept"], "application/vnd.github+json");
    assert_eq!(request.headers["x-github-api-version"], "2022-11-28");
    assert!(request.headers["user-agent"].starts_with("esclusa/"));
}

#[test]
fn server_errors_and_lost_connections_are_retried_for_a_while() {
    let (answer, sleeps) = ask([Response::text(502, "<html>"), Response::HangUp, Response::text(500, ""), found()]);
    assert_eq!(answer.unwrap().number, 7);
    assert!(sleeps.len() == 3 && sleeps.is_sorted(), "{sleeps:?}");
    let (answer, sleeps) = ask([Response::text(503, "")]);
    assert!(answer.unwrap_err().message.ends_with("is not available: HTTP 503"));
    assert_eq!(sleeps.len(), 4);
}

#[test]
fn rate_limits_are_waited_out_by_the_clock_of_the_forge() {
    let refusal = |status, words: &str| {
        Response::json(status, json!({"message": words})).header("Date", "Thu, 01 Jan 1970 00:00:00 GMT")
    };
    let primary = refusal(403, "").header("X-RateLimit-Remaining", "0").header("X-RateLimit-Reset", "300");
    let secondary = refusal(403, "You have exceeded a secondary rate limit.");
    for (responses, seconds) in [
        (vec![primary], 301.0),
        (vec![secondary.clone().header("Retry-After", "20")], 20.0),
        (vec![secondary.clone()], 60.0),
        (vec![secondary.clone(), secondary], 120.0),
        (vec![refusal(429, "").header("Retry-After", "Thu, 01 Jan 1970 00:01:30 GMT")], 90.0),
        (vec![refusal(503, "").header("Retry-After", "45")], 45.0),
    ] {
        let (answer, sleeps) = ask(responses.into_iter().chain([found()]));
        assert!(answer.is_ok() && (seconds - 5.0..=seconds).contains(sleeps.last().unwrap()), "{seconds}: {sleeps:?}");
    }
}

#[test]
fn a_limit_past_the_deadline_stops_every_caller() {
    let server = Server::scripted([Response::text(429, "").header("Retry-After", &u64::MAX.to_string())]);
    let forge = client(&server, "github");
    for number in [7, 8] {
        let error = forge.pull_request(number, &mut simulated()).unwrap_err();
        assert!(error.message.contains("takes no more requests"), "{error}");
    }
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_refusal_is_not_retried_and_never_quotes_the_token() {
    for status in [401, 403, 404] {
        let (answer, sleeps) = ask([Response::json(status, json!({"message": format!("no access for {SECRET}")}))]);
        let error = answer.unwrap_err().in_full();
        assert!(error.contains("no access for [token]") && error.contains("GH_ENTERPRISE_TOKEN"), "{error}");
        assert!(sleeps.is_empty());
    }
}

#[test]
fn redirects_are_followed_only_within_the_api() {
    let moved = |to: &str| Response::text(301, "").header("Location", to);
    let server = Server::scripted([moved("/api/v3/repositories/1/pulls/7"), found()]);
    client(&server, "github").pull_request(7, &mut simulated()).unwrap();
    assert_eq!(server.requests()[1].path, "/api/v3/repositories/1/pulls/7");

    let elsewhere = Server::scripted([found()]);
    let error = ask([moved(&format!("{}/api/v3/", elsewhere.url()))]).0.unwrap_err();
    assert!(error.message.contains("redirects out of its API") && elsewhere.requests().is_empty(), "{error}");
    assert!(ask([moved("/api/v3/loop")]).0.unwrap_err().message.contains("HTTP 301"));
}

#[test]
fn a_link_chooses_the_page_but_never_the_host() {
    let elsewhere = Server::scripted([found()]);
    let link = format!("<{0}/?page=9>; rel=\"last\", <{0}/?page=2>; rel=\"next\"", elsewhere.url());
    let endless = Server::scripted([Response::json(200, json!([])).header("Link", &link)]);
    let error = client(&endless, "gitea").checks(COMMIT, &names(&["test"]), &mut simulated()).unwrap_err();
    assert!(error.message.contains("had not ended after 100 pages"), "{error}");
    assert_eq!(endless.requests()[1].query["page"], "2");
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_token_does_not_follow_the_settings_to_another_host() {
    let mock = MockForge::start();
    let table = mock.settings("gitea").replace("[forge]", "");
    let own = locate("git@git.example:team/app", "kind = 'gitea'").unwrap();
    let token = Token::find(&own, |_| Some(SECRET.to_owned()), |_| None).unwrap();
    let forge = Forge::new(locate("git@git.example:team/app", &table).unwrap(), token);
    let error = forge.pull_request(7, &mut simulated()).unwrap_err().in_full();
    assert!(error.contains("not on the remote's host"), "{error}");
    assert!(!mock.server.requests()[0].headers.contains_key("authorization"));
}

#[test]
fn silence_and_unusable_bodies_are_errors() {
    let silent = Server::scripted([Response::Stall]);
    let error = client(&silent, "github").pull_request(7, &mut Patience::up_to(Duration::ZERO)).unwrap_err();
    assert!(error.message.contains("timeout"), "{error}");
    assert!(ask([Response::text(200, " ".repeat(17 << 20))]).0.unwrap_err().message.contains("larger than"));
    assert!(ask([Response::text(200, "<html>Sign in</html>")]).0.unwrap_err().message.contains("unexpected JSON"));
}
