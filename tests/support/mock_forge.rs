//! An in-process forge that serves commit statuses and check runs, with paging and ETags.
//!
//! It speaks as GitHub Enterprise under `/api/v3` and as Gitea under `/api/v1`, for any repository.
//! A CI worker in another process can report with `POST …/repos/OWNER/NAME/statuses/COMMIT`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::http::{Request, Response, Server};

pub const REPOSITORY: &str = "team/app";

pub struct MockForge {
    pub server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    statuses: Vec<(String, Value)>,
    check_runs: Vec<(String, Value)>,
    down: bool,
    full_answers: usize,
}

impl MockForge {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = Arc::clone(&state);
        Self { server: Server::start(move |request| shared.lock().unwrap().answer(request)), state }
    }

    /// The `[forge]` table that points at this forge, for a remote that is a local path.
    pub fn settings(&self, kind: &str) -> String {
        format!("[forge]\nkind = \"{kind}\"\nurl = \"{}\"\nrepository = \"{REPOSITORY}\"\n", self.server.url())
    }

    pub fn post_status(&self, commit: &str, context: &str, state: &str) {
        self.post_status_with(commit, json!({"context": context, "state": state}));
    }

    /// `fields` replace those of an ordinary status.
    pub fn post_status_with(&self, commit: &str, fields: Value) {
        self.state.lock().unwrap().add_status(commit, &fields);
    }

    /// `fields` replace those of a finished run by GitHub Actions.
    pub fn post_check_run(&self, commit: &str, fields: Value) {
        let mut state = self.state.lock().unwrap();
        let id = state.check_runs.len() + 1;
        let run = json!({
            "id": id, "head_sha": commit, "external_id": "", "status": "completed", "conclusion": null,
            "html_url": format!("https://forge.example/runs/{id}"), "details_url": null,
            "started_at": "2026-05-04T01:14:52Z", "completed_at": "2026-05-04T01:14:52Z",
            "output": {"title": null, "summary": null, "text": null, "annotations_count": 0},
            "check_suite": {"id": 5}, "app": {"id": 15368, "slug": "github-actions"}, "pull_requests": [],
        });
        state.check_runs.push((commit.to_owned(), overlaid(run, &fields)));
    }

    /// While down, it hangs up on every request.
    pub fn set_down(&self, down: bool) {
        self.state.lock().unwrap().down = down;
    }

    /// The reads that GitHub would have charged to the rate limit.
    pub fn full_answers(&self) -> usize {
        self.state.lock().unwrap().full_answers
    }
}

impl State {
    fn add_status(&mut self, commit: &str, fields: &Value) -> Value {
        let status = json!({
            "id": self.statuses.len() + 1, "context": "default", "description": null, "target_url": null,
            "created_at": "2026-05-04T01:14:52Z", "creator": {"id": 1, "login": "ci"},
        });
        let status = overlaid(status, fields);
        self.statuses.push((commit.to_owned(), status.clone()));
        status
    }

    fn answer(&mut self, request: &Request) -> Response {
        let segments: Vec<_> = request.path.split('/').skip(1).collect();
        let not_found = Response::json(404, json!({"message": "Not Found"}));
        let ["api", version, "repos", _, _, route @ ..] = &*segments else { return not_found };
        let on = |all: &[(String, Value)], commit: &str| -> Vec<Value> {
            all.iter().filter(|(id, _)| id == commit).map(|(_, item)| item.clone()).collect()
        };
        match (&*request.method, *version, route) {
            _ if self.down => Response::HangUp,
            ("POST", _, ["statuses", commit]) => Response::json(201, self.add_status(commit, &request.body)),
            ("GET", "v1", ["statuses", commit]) => {
                let mut statuses = on(&self.statuses, commit);
                for status in statuses.iter_mut().filter_map(Value::as_object_mut) {
                    let state = status.remove("state").unwrap_or_default();
                    status.insert("status".to_owned(), state);
                }
                self.page(request, &statuses, |page| json!(page))
            }
            ("GET", "v3", ["commits", commit, "statuses"]) => {
                let newest_first: Vec<_> = on(&self.statuses, commit).into_iter().rev().collect();
                self.page(request, &newest_first, |page| json!(page))
            }
            ("GET", "v3", ["commits", commit, "check-runs"]) => {
                let newest_first: Vec<_> = on(&self.check_runs, commit).into_iter().rev().collect();
                self.page(request, &newest_first, |page| json!({"total_count": newest_first.len(), "check_runs": page}))
            }
            _ => not_found,
        }
    }

    fn page(&mut self, request: &Request, items: &[Value], wrap: impl Fn(&[Value]) -> Value) -> Response {
        let number = |key| request.query.get(key).and_then(|value| value.parse::<usize>().ok());
        let (size, page) = (number("per_page").or(number("limit")).unwrap_or(30), number("page").unwrap_or(1));
        let body = wrap(items.chunks(size).nth(page - 1).unwrap_or_default());
        let mut hasher = DefaultHasher::new();
        (body.to_string(), items.len()).hash(&mut hasher);
        let etag = format!("W/\"{:x}\"", hasher.finish());
        if request.headers.get("if-none-match") == Some(&etag) {
            return Response::text(304, "");
        }
        self.full_answers += 1;
        let response = Response::json(200, body).header("ETag", &etag);
        if page * size >= items.len() {
            return response;
        }
        let link = |page: usize, relation: &str| {
            let mut query = request.query.clone();
            query.insert("page".to_owned(), page.to_string());
            let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
            format!("<http://{}{}?{query}>; rel=\"{relation}\"", request.headers["host"], request.path)
        };
        response.header("Link", &format!("{}, {}", link(page + 1, "next"), link(items.len().div_ceil(size), "last")))
    }
}

/// `object`, with each of `fields` added or replaced.
pub fn overlaid(mut object: Value, fields: &Value) -> Value {
    for (key, value) in fields.as_object().into_iter().flatten() {
        object[key] = value.clone();
    }
    object
}
