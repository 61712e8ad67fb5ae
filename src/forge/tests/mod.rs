//! The client against mock servers on 127.0.0.1. `tests/gitea.rs` runs it against a real forge.

mod checks;
#[path = "../../../tests/support/http.rs"]
mod http;
mod locating;
#[path = "../../../tests/support/mock_forge.rs"]
mod mock_forge;
mod pulls;
mod requests;
mod waiting;

use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::config::ForgeSettings;
use crate::error::Result;
use http::{Response, Server};
use mock_forge::{MockForge, overlaid};

const COMMIT: &str = "6dcb09b5b57875f334f61aebed695e2e4193db5e";
const OTHER_COMMIT: &str = "e5bd3914e2e596debea16f433f57875b5b90bcd6";
const SECRET: &str = "not-a-real-token";
const HOUR: Duration = Duration::from_secs(3600);

fn locate(remote_url: &str, table: &str) -> Result<Location> {
    Location::find(remote_url, &toml::from_str::<ForgeSettings>(table).unwrap())
}

fn client(server: &Server, kind: &str) -> Forge {
    let location = locate(&format!("{}/team/app.git", server.url()), &format!("kind = '{kind}'")).unwrap();
    let token = Token::find(&location, |_| Some(SECRET.to_owned()), |_| None).unwrap();
    Forge::new(location, token)
}

/// Sleeps take no time.
fn simulated() -> Patience<'static> {
    Patience::new(HOUR, |_| true)
}

/// Like [`simulated`], and notes each sleep in seconds.
fn recording(limit: Duration, sleeps: &mut Vec<f64>) -> Patience<'_> {
    Patience::new(limit, |time| {
        sleeps.extend((!time.is_zero()).then_some(time.as_secs_f64()));
        true
    })
}

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

/// An open pull request in GitHub's shape, with `fields` replaced.
fn pull(fields: Value) -> Value {
    let side =
        |branch: &str| json!({"label": format!("team:{branch}"), "ref": branch, "sha": COMMIT, "repo": {"id": 1}});
    let pull = json!({
        "id": 90, "number": 7, "state": "open", "title": "Promote", "body": null, "draft": false,
        "user": {"login": "agent", "id": 2}, "html_url": "https://forge.example/team/app/pull/7",
        "merged_at": null, "merge_commit_sha": OTHER_COMMIT, "head": side("promote"), "base": side("main"),
    });
    overlaid(pull, &fields)
}
