//! What hooks tell an agent. They are in a hurry, so they read the queue as it is.

use std::fs::File;
use std::io::{self, Read, Write};

use crate::desk::caller::session_digest;
use crate::desk::{Desk, explain};
use crate::error::Result;
use crate::queue::{Proposal, ProposalView, State};
use crate::text;

/// In the state directory: the bounces and rejections that agents have been handed.
const TOLD: &str = "told";

impl Desk {
    /// Where the work of the caller's worktree stands.
    pub fn greeting(&self) -> Result<String> {
        let queue = self.site.store.read()?;
        let (main, stage) = (text::line(&queue.head.main_branch), text::line(&queue.head.stage_branch));
        let branch = self.site.repo.git_here().args(["branch", "--show-current"]).text()?;
        let own = match self.proposal_from(&queue, &branch)? {
            Some(proposal) => {
                explain::in_full(&ProposalView { waits_for: queue.waits_for(&proposal), ..(&proposal).into() })
            }
            None if [&queue.head.main_branch, &queue.head.stage_branch].contains(&&branch) => format!(
                "This checkout is on {}. Before you change anything, run `esclusa start NAME` and work in the folder \
                 that it prints.\n",
                text::line(&branch)
            ),
            None => "Nothing has been proposed from this worktree. When your work is committed, run `esclusa propose` \
                     and `esclusa wait`.\n"
                .to_owned(),
        };
        let obstacle = explain::obstacle(&queue).map(|obstacle| format!("Note: {obstacle}.\n")).unwrap_or_default();
        Ok(format!(
            "Changes reach {stage} and {main} only through the esclusa merge queue, which has {}.\n{obstacle}{own}",
            text::count(queue.open().count(), "open proposal")
        ))
    }

    /// A bounce or rejection of what this worktree or this `session` proposed, the first time that it is asked for.
    ///
    /// Where that cannot be recorded, `continued` (the agent has been sent back once already) keeps it from looping.
    pub fn bad_news(&self, session: Option<&str>, continued: bool) -> Result<Option<String>> {
        let mut queue = self.site.store.read()?;
        // A sandboxed proposer could start no conductor, and nobody would review its work or call the person.
        if !queue.head.settled && !self.site.store.has_conductor() {
            queue = self.tend()?;
        }
        let is_bad = |proposal: &Proposal| matches!(proposal.state(), State::Bounced | State::Rejected);
        let own = self.own_proposal(&queue)?;
        // Tools report the folder that a session was opened in, wherever its agent then works.
        let session = session.map(session_digest);
        let is_its_own = |proposal: &Proposal| session.is_some() && proposal.session == session;
        let is_followed = |old: &Proposal| {
            let continues =
                |new: &Proposal| new.branch == old.branch && (new.branch.is_some() || new.worktree == old.worktree);
            queue.proposals.iter().any(|new| new.arrival > old.arrival && continues(new))
        };
        let elsewhere = queue.proposals.iter().filter(|p| is_bad(p) && is_its_own(p) && !is_followed(p));
        let mut bad = own.iter().filter(|proposal| is_bad(proposal)).chain(elsewhere);
        let Some(proposal) =
            bad.find(|proposal| self.is_first_telling(proposal, is_its_own(proposal)).unwrap_or(!continued))
        else {
            return Ok(None);
        };
        let view = self.view(&queue, proposal).unwrap_or_else(|_| proposal.into());
        let place = proposal.worktree.as_deref().map(|path| format!(" in {}", text::line(path))).unwrap_or_default();
        Ok(Some(format!("Your work{place} has not landed: {}", explain::in_full(&view))))
    }

    /// Another session in the same worktree must not take the news from the one that proposed.
    fn is_first_telling(&self, proposal: &Proposal, to_its_session: bool) -> io::Result<bool> {
        // A reopened proposal keeps its commit, but arrives anew.
        let whom = if to_its_session { " own" } else { "" };
        let entry = format!("{} {} {}{whom}", proposal.commit.short(), proposal.arrival, proposal.state().name());
        let mut file = File::options().read(true).append(true).create(true).open(self.site.store.path(TOLD))?;
        // Some tools run two sets of hooks at once.
        file.lock()?;
        let mut told = String::new();
        file.read_to_string(&mut told)?;
        if told.lines().any(|line| line.starts_with(&entry)) {
            return Ok(false);
        }
        writeln!(file, "{entry}").map(|()| true)
    }
}
