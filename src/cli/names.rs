//! Shell completion for arguments that name a proposal. It only reads.

use clap_complete::{ArgValueCandidates, CompletionCandidate};

use crate::git::Repo;
use crate::queue::{Proposal, State};
use crate::store::Store;
use crate::text;

/// The variable by which a shell asks for completions.
pub const COMPLETE: &str = "ESCLUSA_COMPLETE";

pub fn open_proposals() -> ArgValueCandidates {
    ArgValueCandidates::new(|| candidates(Proposal::is_open))
}

/// Those that are not archived yet.
pub fn recent_landings() -> ArgValueCandidates {
    ArgValueCandidates::new(|| candidates(|proposal| proposal.state() == State::Landed))
}

/// Each by number and by branch.
fn candidates(fits: impl Fn(&Proposal) -> bool) -> Vec<CompletionCandidate> {
    // The arguments are the line that is being completed.
    let dir = std::env::args_os().skip_while(|word| word != "-C").nth(1).unwrap_or_else(|| ".".into());
    let Ok(queue) = Repo::discover(dir.as_ref()).and_then(|repo| Store::new(&repo.common).read()) else {
        return Vec::new();
    };
    let names = queue.proposals.iter().filter(|proposal| fits(proposal)).flat_map(|proposal| {
        // Shells put a candidate on the line as it is, and a branch's name may hold `$(` or `;`.
        let is_plain = |name: &String| name.chars().all(|c| c.is_alphanumeric() || "/-_.+@".contains(c));
        let names = [Some(proposal.id.to_string()), proposal.branch.clone().filter(is_plain)];
        let help = || Some(text::line(&proposal.title).into());
        names.into_iter().flatten().map(move |name| CompletionCandidate::new(name).help(help()))
    });
    names.collect()
}
