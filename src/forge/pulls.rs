//! Pull requests, which GitHub, Gitea and Forgejo describe in nearly one shape.

use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::Method;

use super::patience::{Fault, Patience};
use super::{Forge, is_commit_id};
use crate::error::Result;
use crate::text;

/// GitHub refuses a longer title or body; Gitea cuts the title.
const MAX_TITLE_CHARS: usize = 255;
const MAX_BODY_CHARS: usize = 65_536;

/// Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullRequest {
    pub number: u64,
    pub title: String,
    /// `None` if the account was deleted.
    pub author: Option<String>,
    pub url: String,
    pub state: PullState,
    pub draft: bool,
    /// Once merged, the commit that was merged, even if its branch has moved on.
    pub head_commit: String,
    pub head_branch: String,
    pub base_branch: String,
    pub from_fork: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PullState {
    Open,
    /// Closed without merging.
    Closed,
    /// `commit` is the merge commit, the squashed commit or the last rebased one, if the forge names it.
    /// Neither API says which: the commit's parents do.
    Merged {
        commit: Option<String>,
    },
}

/// What to ask for. Both branches are in the repository itself.
#[derive(Clone, Copy, Debug)]
pub struct PullText<'a> {
    pub head_branch: &'a str,
    pub base_branch: &'a str,
    pub title: &'a str,
    pub body: &'a str,
}

#[derive(Deserialize)]
struct Pull {
    number: u64,
    title: String,
    user: Option<User>,
    html_url: String,
    state: String,
    draft: Option<bool>,
    merged: Option<bool>,
    merge_commit_sha: Option<String>,
    head: Side,
    base: Side,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

#[derive(Deserialize)]
struct Side {
    #[serde(rename = "ref")]
    branch: String,
    sha: String,
    repo: Option<Repository>,
}

#[derive(Deserialize, PartialEq)]
struct Repository {
    id: u64,
}

impl PullRequest {
    /// The ref that holds the head on the remote, for forks too. It can lag or move: compare with `head_commit`.
    pub fn fetch_ref(&self) -> String {
        format!("refs/pull/{}/head", self.number)
    }
}

impl Pull {
    fn is_from_fork(&self) -> bool {
        self.head.repo.is_none() || self.head.repo != self.base.repo
    }
}

impl Forge {
    pub fn pull_request(&self, number: u64, patience: &mut Patience) -> Result<PullRequest> {
        let pull = self.api.get(&format!("pulls/{number}"), patience)?;
        Ok(self.describe(pull, patience)?)
    }

    /// Opens a pull request, or rewrites the title and body of the open one between these branches. Safe to repeat.
    pub fn open_or_update_pull_request(&self, wanted: PullText, patience: &mut Patience) -> Result<PullRequest> {
        let title: String = wanted.title.chars().take(MAX_TITLE_CHARS).collect();
        let body: String = wanted.body.chars().take(MAX_BODY_CHARS).collect();
        let number = match self.find_open(wanted, patience)? {
            Some(number) => number,
            None => {
                let new = json!({"head": wanted.head_branch, "base": wanted.base_branch, "title": title, "body": body});
                match self.api.write(&Method::POST, "pulls", &new, patience) {
                    Ok(pull) => return Ok(self.describe(pull, patience)?),
                    // Forges refuse a second one: another clone was quicker, or our own answer was lost.
                    Err(Fault::Refused(409 | 422, error)) => self.find_open(wanted, patience)?.ok_or_else(|| {
                        error.hint("check that both branches are pushed, and that the head has commits of its own")
                    })?,
                    Err(fault) => return Err(fault.into()),
                }
            }
        };
        let edit = json!({"title": title, "body": body});
        let pull = self.api.write(&Method::PATCH, &format!("pulls/{number}"), &edit, patience)?;
        Ok(self.describe(pull, patience)?)
    }

    fn find_open(&self, wanted: PullText, patience: &mut Patience) -> Result<Option<u64>, Fault> {
        let head = format!("{}:{}", self.location().owner(), wanted.head_branch);
        let mut query = vec![("state", "open")];
        if self.location().is_github() {
            query.extend([("head", head.as_str()), ("base", wanted.base_branch)]);
        }
        // Gitea lists a pull request that it cannot load as null.
        let pages: Vec<Vec<Option<Pull>>> = self.api.pages("pulls", &query, patience)?;
        let found = pages.into_iter().flatten().flatten().find(|pull| {
            !pull.is_from_fork() && pull.head.branch == wanted.head_branch && pull.base.branch == wanted.base_branch
        });
        Ok(found.map(|pull| pull.number))
    }

    fn describe(&self, mut pull: Pull, patience: &mut Patience) -> Result<PullRequest, Fault> {
        let state = match (pull.merged, pull.state.as_str()) {
            // Until the merge, GitHub's `merge_commit_sha` names a trial merge.
            (Some(true), _) => PullState::Merged { commit: pull.merge_commit_sha.take().filter(|id| is_commit_id(id)) },
            (_, "open") => PullState::Open,
            _ => PullState::Closed,
        };
        if pull.merged == Some(true) && !self.location().is_github() {
            pull.head.sha = self.merged_head_on_gitea(pull.number, patience)?;
        }
        // It will be handed to git.
        if !is_commit_id(&pull.head.sha) {
            return Err(self.api.unusable(&format!("pull request {} has no head commit", pull.number)));
        }
        Ok(PullRequest {
            number: pull.number,
            title: text::line(&pull.title),
            author: pull.user.as_ref().map(|user| text::line(&user.login)),
            url: text::line(&pull.html_url),
            state,
            draft: pull.draft.unwrap_or_default(),
            from_fork: pull.is_from_fork(),
            head_branch: text::line(&pull.head.branch),
            base_branch: text::line(&pull.base.branch),
            head_commit: pull.head.sha,
        })
    }

    /// Gitea's `head.sha` follows the branch even after the merge. The pull request's own ref stays.
    fn merged_head_on_gitea(&self, number: u64, patience: &mut Patience) -> Result<String, Fault> {
        let name = format!("refs/pull/{number}/head");
        let answer: Value = self.api.get(&format!("git/{name}"), patience)?;
        // One ref, or a list of those that start with the name.
        let refs = answer.as_array().map_or(std::slice::from_ref(&answer), Vec::as_slice);
        let head = refs.iter().find(|found| found["ref"] == name).and_then(|found| found["object"]["sha"].as_str());
        Ok(head.unwrap_or_default().to_owned())
    }
}
