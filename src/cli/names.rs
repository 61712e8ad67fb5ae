//! Shell completion for arguments that name a proposal.

use clap_complete::{ArgValueCandidates, CompletionCandidate};

use crate::git::Repo;
use crate::store::Store;
use crate::text;

/// The variable by which a shell asks for completions.
pub const COMPLETE: &str = "ESCLUSA_COMPLETE";

/// The open proposals, by number and by branch. It only reads.
pub fn open_proposals() -> ArgValueCandidates {
    ArgValueCandidates::new(|| {
        let Ok(queue) = Repo::discover(".".as_ref()).and_then(|repo| Store::new(&repo.common).read()) else {
            return Vec::new();
        };
        let names = queue.open().flat_map(|proposal| {
            let names = [Some(proposal.id.to_string()), proposal.branch.as_deref().map(text::line)];
            names
                .into_iter()
                .flatten()
                .map(|name| CompletionCandidate::new(name).help(Some(text::line(&proposal.title).into())))
        });
        names.collect()
    })
}
