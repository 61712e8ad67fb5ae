//! Decides what a hook answers, with as few git commands as will do.

use std::path::Path;

use super::{Answer, Call, Event, EventKind};
use crate::agents::Tool;
use crate::agents::command::{self, Head, Protected};
use crate::desk::{Caller, Desk, Observer};
use crate::error::Result;
use crate::git::{Git, Repo};
use crate::review::REVIEWER_MARKER;

/// What to print for this input. `None` on any failure.
pub fn respond(tool: Tool, kind: EventKind, input: &[u8], own_cwd: &Path) -> Option<Vec<u8>> {
    let call = Call::parse(tool, kind, input, own_cwd)?;
    let runs_no_git = matches!(&call.event, Event::BeforeShell { command } if !command.contains("git"));
    if runs_no_git || std::env::var_os(REVIEWER_MARKER).is_some() {
        return None;
    }
    let desk = Desk::open(&call.cwd, Caller::AGENT).or_else(|error| match call.event {
        // A command run elsewhere can still reach into the project, where tools start their hooks.
        Event::BeforeShell { .. } => Desk::open(own_cwd, Caller::AGENT),
        _ => Err(error),
    });
    Some(call.render(&answer(&desk.ok()?, &call).ok()?))
}

fn answer(desk: &Desk, call: &Call) -> Result<Answer> {
    let repo = &desk.site.repo;
    Ok(match &call.event {
        _ if repo.worktree.as_ref().is_some_and(|root| call.is_duplicate(root)) => Answer::Nothing,
        Event::SessionStart => Answer::Context(desk.greeting()?),
        Event::Stop { continued, session } => {
            desk.bad_news(session.as_deref(), *continued)?.map_or(Answer::Nothing, Answer::Block)
        }
        Event::BeforeShell { command } => {
            let head = desk.site.store.head()?;
            let protected = Protected { main: &head.main_branch, stage: &head.stage_branch };
            let refusal = command::refusal(command, &call.cwd, protected, |dir| head_of(repo, dir), pushed_to);
            refusal.map_or(Answer::Nothing, |refusal| Answer::Deny(refusal.to_string()))
        }
        // Even if its setup failed, since the agent can put that right.
        Event::WorktreeCreate { name } => Answer::Path(desk.start_for_a_tool(name, &Observer::new(&|_| {}))?.path),
    })
}

fn head_of(repo: &Repo, dir: &Path) -> Head {
    if !repo.owns(dir) && !Repo::discover(dir).is_ok_and(|found| found.common == repo.common) {
        return Head::Elsewhere;
    }
    let branch = Git::at(dir).args(["branch", "--show-current"]).text();
    branch.ok().filter(|branch| !branch.is_empty()).map_or(Head::Detached, Head::Branch)
}

fn pushed_to(dir: &Path, branch: &str) -> Option<String> {
    let setting = |key: &str| Git::at(dir).args(["config", "--get", key]).optional_text().ok().flatten();
    setting("push.default").filter(|mode| ["upstream", "tracking"].contains(&mode.as_str()))?;
    setting(&format!("branch.{branch}.merge"))
}
