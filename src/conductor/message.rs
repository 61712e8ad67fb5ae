//! The messages of landing commits, whose trailers are the lasting record.

use crate::error::Result;
use crate::git::Repo;
use crate::queue::{Id, Outcome, Proposal, ReviewVerdict};
use crate::text;

pub(super) const PROPOSAL_TRAILER: &str = "Esclusa-Proposal";
pub(super) const COMMIT_TRAILER: &str = "Esclusa-Commit";

pub(super) fn of_proposal(
    repo: &Repo,
    proposal: &Proposal,
    squash: bool,
    outcome: &Outcome,
    together: &[Id],
) -> Result<String> {
    let title = text::line(&proposal.title);
    let mut message =
        if squash { format!("{title}\n\n") } else { format!("Land {}: {title}\n\n", text::line(proposal.name())) };
    if squash && proposal.commits.len() > 1 {
        for commit in proposal.commits.iter().take(100).rev() {
            message += &format!("* {}\n", text::line(repo.objects.commit(commit)?.subject()));
        }
        message.push('\n');
    }
    let gate = match together {
        [] => passed(outcome),
        _ => format!("not gated alone; passed together as {}", numbers(together)),
    };
    Ok(message + &trailers_of(proposal) + &trailer("Esclusa-Gate", &gate))
}

pub(super) fn of_group(proposals: &[&Proposal], outcome: &Outcome) -> String {
    let ids: Vec<_> = proposals.iter().map(|proposal| proposal.id).collect();
    let titles: String =
        proposals.iter().map(|p| format!("* {}: {}\n", text::line(p.name()), text::line(&p.title))).collect();
    let trailers: String = proposals.iter().map(|proposal| trailers_of(proposal)).collect();
    let gate = trailer("Esclusa-Gate", &format!("{}; gated together, not one by one", passed(outcome)));
    format!(
        "Land {} together\n\n{titles}\n{trailers}{}{gate}",
        text::count(ids.len(), "proposal"),
        trailer("Esclusa-Together", &numbers(&ids))
    )
}

fn trailers_of(proposal: &Proposal) -> String {
    let mut trailers =
        trailer(PROPOSAL_TRAILER, &proposal.id.to_string()) + &trailer(COMMIT_TRAILER, proposal.commit.as_str());
    trailers.extend(proposal.branch.iter().map(|branch| trailer("Esclusa-Branch", branch)));
    if let Some(approval) = &proposal.approval {
        let how = if approval.by_review {
            " (review)"
        } else if approval.new_gate {
            " (new gate only)"
        } else {
            ""
        };
        trailers += &trailer("Esclusa-Approved-By", &format!("{}{how}", approval.by));
    }
    if let Some(review) = &proposal.review {
        let verdict = match review.verdict {
            ReviewVerdict::Pass => "pass",
            ReviewVerdict::Changes => "changes",
            ReviewVerdict::Error => "no verdict",
        };
        trailers += &trailer("Esclusa-Review", &format!("{verdict} ({})", review.reviewer));
    }
    trailers
}

fn passed(outcome: &Outcome) -> String {
    let names: Vec<_> = outcome.steps.iter().filter(|run| !run.old_gate).map(|run| run.name.as_str()).collect();
    let old = if outcome.steps.iter().any(|run| run.old_gate) { ", and the old gate" } else { "" };
    format!("passed {}{old}", names.join(", "))
}

fn numbers(ids: &[Id]) -> String {
    ids.iter().map(Id::to_string).collect::<Vec<_>>().join(" ")
}

/// On one line, so that no value can forge a trailer.
fn trailer(name: &str, value: &str) -> String {
    format!("{name}: {}\n", text::line(value))
}
