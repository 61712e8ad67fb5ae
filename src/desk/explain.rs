//! The words for what happened and what to do next, the same for every front end. All of it is safe to print.

use std::fmt::Write;

use crate::error::Error;
use crate::git::Identity;
use crate::queue::{
    Clash, Failure, FailureKind, Fault, Halt, Id, Outlook, ProposalView, Queue, Review, ReviewVerdict, SETUP, State,
};
use crate::text;

/// What keeps the whole line from moving.
pub fn obstacle(queue: &Queue) -> Option<Error> {
    let paused = || {
        queue
            .head
            .paused
            .then(|| Error::new("the line is paused").hint("a person starts it again with `esclusa resume`"))
    };
    queue.head.halt.as_ref().map(|reason| halt(queue, reason)).or_else(paused)
}

pub fn halt(queue: &Queue, halt: &Halt) -> Error {
    let (stage, known) = (&queue.head.stage_branch, queue.tip().commit.short());
    match halt {
        Halt::Moved { found: None } => Error::new(format!("the line is stopped: {stage} was deleted"))
            .hint("a person puts it back with `esclusa resume --restore`"),
        Halt::Moved { found: Some(found) } => Error::new(format!(
            "the line is stopped: {stage} was moved from {known} to {} without esclusa",
            found.short()
        ))
        .hint(
            "a person decides: `esclusa resume --accept` sends the new commits through the gate, \
                 and `esclusa resume --restore` sets them aside on a branch",
        ),
        Halt::Blocked { why } => match text::visible(why).split_once("\nhint: ") {
            Some((message, hint)) => Error::new(format!("nothing can land: {message}")).hint(hint),
            None => Error::new(format!("nothing can land: {}", text::visible(why)))
                .hint("put that right, then run `esclusa resume`"),
        },
    }
}

/// A failure in one phrase.
pub fn cause(failure: &Failure) -> String {
    let old = if failure.old_gate { " of the old gate" } else { "" };
    let subject = match failure.step.as_deref() {
        Some(SETUP) => format!("the setup{old} "),
        Some(step) => format!("step `{step}`{old} "),
        None => String::new(),
    };
    let detail = failure.detail.split("\nhint: ").next().unwrap_or_default();
    text::line(&match failure.kind {
        FailureKind::Conflict => format!("conflict in {}", text::list(&failure.files)),
        FailureKind::Modified => format!("{subject}changed {}", text::list(&failure.files)),
        FailureKind::Review => format!("the review asks for changes: {detail}"),
        FailureKind::Error => detail.to_owned(),
        FailureKind::Red | FailureKind::Empty => format!("{subject}{detail}"),
    })
}

fn numbers(ids: &[Id]) -> String {
    format!(
        "proposal{} {}",
        if ids.len() == 1 { "" } else { "s" },
        text::list(&ids.iter().map(Id::to_string).collect::<Vec<_>>())
    )
}

/// Where a proposal stands, in one phrase that goes after its state.
pub fn standing(view: &ProposalView) -> String {
    let with =
        if view.clashes_with.is_empty() { String::new() } else { format!(", with {}", numbers(&view.clashes_with)) };
    match (view.state, view.reason.as_ref().or(view.forecast_reason.as_ref())) {
        (State::Landed, _) if !view.together.is_empty() => {
            format!("as {}, gated together ({})", short(view), numbers(&view.together))
        }
        (State::Landed, _) => format!("as {}", short(view)),
        (State::Superseded, _) => format!("by proposal {}", view.superseded_by.unwrap_or_default()),
        (State::Rejected, _) => text::line(view.rejection.as_deref().unwrap_or_default()),
        (State::Withdrawn, _) => String::new(),
        (State::Held, Some(failure)) if failure.kind != FailureKind::Error => {
            format!("{}, on stage itself too", cause(failure))
        }
        (_, Some(failure)) if view.state != State::Queued => format!("{}{with}", cause(failure)),
        _ if !view.waits_for.is_empty() => format!("waits for {}", numbers(&view.waits_for)),
        (State::Queued, _) => "approved".to_owned(),
        _ if view.forecast == Some(Outlook::Green) => "green, needs approval".to_owned(),
        _ if view.gated_after_approval => "needs approval, and is gated after that".to_owned(),
        _ => "needs approval".to_owned(),
    }
}

fn short(view: &ProposalView) -> &str {
    view.landed_as.as_ref().unwrap_or(&view.commit).short()
}

/// "proposal 2 (agent/report) bounced: step `test` exited with 1".
pub fn headline(view: &ProposalView) -> String {
    let joint = match view.state {
        State::Landed | State::Superseded => " ",
        State::Withdrawn => "",
        _ => ": ",
    };
    let verb = if matches!(view.state, State::Landed | State::Bounced) { "" } else { "is " };
    format!("proposal {} ({}) {verb}{}{joint}{}", view.id, text::line(view.name()), view.state.name(), standing(view))
}

fn indented(text: &str) -> String {
    text::visible(text).lines().map(|line| format!("    {line}\n")).collect()
}

/// The failing tests and the part of the log that matters.
pub fn evidence(failure: &Failure) -> String {
    let tests = if failure.tests.is_empty() {
        String::new()
    } else {
        format!("failing tests: {}\n", text::list(&failure.tests))
    };
    tests + &indented(&failure.excerpt)
}

fn clash(view: &ProposalView, failure: &Failure, other: &Clash) -> String {
    let name = other.id.map_or_else(|| format!("commit {}", other.commit.short()), |id| format!("proposal {id}"));
    let whom = text::line(&format!("{name}, \"{}\" by {}", other.title, Identity(&other.author).name()));
    let when = if view.state.is_open() { ", which is ahead of it" } else { "" };
    let what = match failure.kind {
        FailureKind::Conflict => "It conflicts with",
        FailureKind::Empty => "It makes the same change as",
        _ => "It is green alone, but red with",
    };
    format!("{what} {whom}{when}:\n{}", indented(&other.diff))
}

pub fn review(review: &Review) -> String {
    let verdict = match review.verdict {
        ReviewVerdict::Pass => "passes it",
        ReviewVerdict::Changes => "asks for changes",
        ReviewVerdict::Error => "gave no verdict",
    };
    let mut words = format!("review: {} {verdict}. {}\n", text::line(&review.reviewer), text::visible(&review.summary));
    for finding in &review.findings {
        let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
        let place = finding.file.as_ref().map(|file| format!("{file}{line}: ")).unwrap_or_default();
        words += &indented(&format!("{}: {place}{}", finding.severity, finding.message));
    }
    words
}

/// All that there is to say beyond the headline, without the next step.
pub fn details(view: &ProposalView) -> String {
    let mut words = String::new();
    for flag in view.flags.iter().filter(|_| view.state.is_open()) {
        let _ = writeln!(words, "flag {}: {}", flag.name(), flag.meaning());
    }
    if view.other_pass_env && view.state == State::Proposed && view.forecast.is_none() {
        words += "The line has other `pass_env` values than its proposer had. Propose it again with those to have it gated now.\n";
    }
    if let Some(drift) = &view.drift {
        let _ =
            writeln!(words, "The branch has moved on to {}. Only {} is proposed.", drift.short(), view.commit.short());
    }
    if let Some(failure) = view.reason.as_ref().or(view.forecast_reason.as_ref()) {
        words += &evidence(failure);
        words.extend(view.clashes.iter().map(|other| clash(view, failure, other)));
        words += match (view.blame, failure.step_to_confirm()) {
            (Some(Fault::Alone), Some(_)) if failure.old_gate => {
                "It passes its own gate, but a branch is judged by the gate that it replaces too.\n"
            }
            (Some(Fault::Alone), Some(_)) => "It is red by itself, whatever has landed since it began.\n",
            (Some(Fault::Unknown), Some(_)) => {
                "No cause could be pinned down. If the step is flaky, proposing it again clears it.\n"
            }
            (Some(Fault::Searching), _) => "Whether it clashes with another proposal is still being found out.\n",
            _ => "",
        };
    }
    words.extend(view.review.iter().map(review));
    words
}

/// The command that runs the failed step again.
pub fn reproduce(failure: &Failure) -> String {
    match failure.step.as_deref().filter(|step| *step != SETUP) {
        Some(step) => format!("esclusa check --only={}", text::quoted(step))
            .replace("--only=", if step.starts_with('-') { "--only=" } else { "--only " }),
        None => "esclusa check".to_owned(),
    }
}

/// What an author does about a failure.
pub fn remedy(failure: &Failure, then: &str) -> String {
    match failure.kind {
        FailureKind::Conflict => format!("run `esclusa update`, resolve the conflict, commit, then {then}"),
        FailureKind::Modified => format!(
            "the gate may only check: commit those changes yourself, or stop the step from making them; then {then}"
        ),
        FailureKind::Review => format!("deal with the findings, commit, then {then}"),
        FailureKind::Empty => "nothing is left to do; `esclusa update` brings the branch up to date".to_owned(),
        FailureKind::Error => text::line(
            failure.detail.split_once("\nhint: ").map_or("put that right, then run `esclusa resume`", |(_, hint)| hint),
        ),
        FailureKind::Red => format!(
            "reproduce it with `{}` (`esclusa update` brings in stage), fix it, commit, then {then}",
            reproduce(failure)
        ),
    }
}

pub fn remedy_after_a_check(failure: &Failure) -> String {
    match failure.kind {
        FailureKind::Red if failure.old_gate => {
            "this work changes the gate, and fails the old one; only a person can let that land".to_owned()
        }
        FailureKind::Red => {
            format!("fix it, then run `{}`; `esclusa update` brings stage into this worktree", reproduce(failure))
        }
        FailureKind::Error => remedy(failure, "").replace("`esclusa resume`", "`esclusa check`"),
        _ => remedy(failure, "`esclusa check`"),
    }
}

/// What to run next.
pub fn next_step(view: &ProposalView) -> Option<String> {
    let id = view.id;
    if let (State::Bounced, Some(reverted), Some(FailureKind::Red | FailureKind::Conflict)) =
        (view.state, view.reverts, view.reason.as_ref().map(|failure| failure.kind))
    {
        let start = format!("`esclusa start undo-{reverted}`");
        return Some(format!(
            "later work depends on proposal {reverted}: revert that first, or undo it by hand after {start}"
        ));
    }
    Some(match (view.state, &view.reason) {
        (State::Bounced, Some(failure)) if failure.old_gate => {
            format!("make it pass the old gate too, or ask a person to judge the new one: `esclusa approve {id} --new-gate`")
        }
        (State::Bounced, Some(failure)) if failure.step.is_some() => {
            format!("{}. The whole log: `esclusa logs {id}`", remedy(failure, "`esclusa propose`"))
        }
        (State::Held, Some(failure)) if failure.kind != FailureKind::Error => {
            "it is not at fault, and keeps its place. Propose a fix for stage, or put the machine right and run `esclusa run`".to_owned()
        }
        (State::Bounced | State::Held, Some(failure)) => remedy(failure, "`esclusa propose`"),
        (State::Proposed, _) if !view.clashes_with.is_empty() => format!("once {} has landed, run `esclusa update` and mend it; a person may also let this go first with `esclusa approve {id}`", numbers(&view.clashes_with)),
 (State::Proposed, _) => format!("a person reads it with `esclusa diff {id}` and decides with `esclusa approve {id}`"),
        (State::Queued, _) if !view.waits_for.is_empty() => format!("it goes once {} has landed or ended", numbers(&view.waits_for)),
        (State::Queued, _) => format!("follow it with `esclusa wait {id}`"),
        (State::Rejected, _) => "this commit stays rejected; a new commit can be proposed".to_owned(),
        _ => return None,
    })
}

/// Headline, details and next step, as plain text.
pub fn in_full(view: &ProposalView) -> String {
    format!(
        "{}\n{}{}",
        headline(view),
        details(view),
        next_step(view).map(|next| format!("next: {next}\n")).unwrap_or_default()
    )
}
