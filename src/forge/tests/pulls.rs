use super::*;

const WANTED: PullText = PullText { head_branch: "promote", base_branch: "main", title: "Promote", body: "2 landed" };

fn read(fields: Value) -> Result<PullRequest> {
    let server = Server::scripted([Response::json(200, pull(fields))]);
    client(&server, "github").pull_request(7, &mut simulated())
}

fn list(pulls: &[Value]) -> Response {
    Response::json(200, json!(pulls))
}

fn methods(server: &Server) -> Vec<String> {
    server.requests().into_iter().map(|request| request.method).collect()
}

#[test]
fn a_pull_request_is_read() {
    let open = read(json!({"title": "Fix\u{1b}[2J", "merged": false})).unwrap();
    assert_eq!((&*open.title, open.author.as_deref(), &*open.head_commit), ("Fix␛[2J", Some("agent"), COMMIT));
    assert_eq!((&*open.fetch_ref(), open.state, open.from_fork), ("refs/pull/7/head", PullState::Open, false));

    let abandoned = read(json!({"user": null, "head": {"ref": "x", "sha": COMMIT, "repo": null}})).unwrap();
    assert_eq!((abandoned.author, abandoned.from_fork), (None, true));
    assert!(read(json!({"head": {"ref": "x", "sha": "--all"}})).unwrap_err().message.contains("no head commit"));
}

#[test]
fn a_trial_merge_is_not_a_merge() {
    assert_eq!(read(json!({"state": "closed", "merged": false})).unwrap().state, PullState::Closed);
    let merged = read(json!({"state": "closed", "merged": true})).unwrap();
    assert_eq!(merged.state, PullState::Merged { commit: Some(OTHER_COMMIT.to_owned()) });
}

#[test]
fn a_fork_with_the_same_branch_name_is_left_alone() {
    let fork = pull(json!({"number": 3, "head": {"ref": "promote", "sha": COMMIT, "repo": {"id": 2}}}));
    let server = Server::scripted([list(&[fork]), Response::json(201, pull(json!({})))]);
    assert_eq!(client(&server, "github").open_or_update_pull_request(WANTED, &mut simulated()).unwrap().number, 7);
    let requests = server.requests();
    assert_eq!(methods(&server), ["GET", "POST"]);
    assert_eq!(requests[0].query["head"], "team:promote");
    assert_eq!(requests[1].body, json!({"head": "promote", "base": "main", "title": "Promote", "body": "2 landed"}));
}

#[test]
fn a_lost_answer_ends_in_updating_the_one_pull_request() {
    let exists = json!({"message": "Validation Failed", "errors": [{"message": "A pull request already exists"}]});
    let ours = pull(json!({}));
    let server = Server::scripted([
        list(&[]),
        Response::HangUp,
        Response::json(422, exists),
        list(std::slice::from_ref(&ours)),
        Response::json(200, ours),
    ]);
    assert_eq!(client(&server, "github").open_or_update_pull_request(WANTED, &mut simulated()).unwrap().number, 7);
    assert_eq!(methods(&server), ["GET", "POST", "POST", "GET", "PATCH"]);
    assert_eq!(server.requests()[4].body, json!({"title": "Promote", "body": "2 landed"}));
}

#[test]
fn a_refused_pull_request_gives_the_reason() {
    let empty = json!({"message": "Validation Failed", "errors": [{"message": "No commits between main and promote"}]});
    let server = Server::scripted([list(&[]), Response::json(422, empty), list(&[])]);
    let error = client(&server, "github").open_or_update_pull_request(WANTED, &mut simulated()).unwrap_err();
    assert!(error.message.ends_with("Validation Failed: No commits between main and promote"), "{error}");
}
