//! Ending a proposal without landing it.

use jiff::Timestamp;

use super::Desk;
use crate::error::{Error, Result};
use crate::queue::{Proposal, ProposalView, Standing, State};

impl Desk {
    pub fn withdraw(&self, id: &str) -> Result<ProposalView> {
        let (proposal, repo) = (self.find(&self.tend()?, id)?, &self.site.repo);
        if proposal.origin.needs_a_person() {
            self.caller.person("withdraw what a person proposed")?;
        }
        // One mistyped number must not throw away the approval of another agent's work.
        let here = repo.worktree.as_deref().filter(|_| repo.git_dir != repo.common).and_then(|path| path.to_str());
        let is_anothers = here.zip(proposal.worktree.as_deref()).is_some_and(|(here, theirs)| here != theirs);
        if is_anothers && proposal.state() == State::Queued {
            self.caller.person("withdraw approved work of another worktree")?;
        }
        self.end(id, Standing::Withdrawn)
    }

    /// Ends a proposal. Withdrawing one that has ended without landing changes nothing.
    pub(super) fn end(&self, id: &str, standing: Standing) -> Result<ProposalView> {
        let id = self.find(&self.tend()?, id)?.id;
        let ((), queue) = self.change(|queue| {
            if queue.is_landing(id) {
                return Err(Error::new(format!("proposal {id} is landing right now"))
                    .hint(format!("`esclusa revert {id}` takes a landing back")));
            }
            let Some(proposal) = self.site.store.proposal(queue, id)? else { return Ok(()) };
            match proposal.state() {
                State::Landed => {
                    return Err(Error::new(format!("proposal {id} has landed"))
                        .hint(format!("a person takes it back with `esclusa revert {id}`")));
                }
                // It may have bounced while the person was reading, and the rejection must still stand.
                State::Bounced | State::Withdrawn | State::Superseded
                    if matches!(standing, Standing::Rejected { .. }) =>
                {
                    let arrival = queue.next_in_sequence();
                    queue.proposals.retain(|other| other.id != id);
                    queue.proposals.push(Proposal { standing: Standing::InLine, arrival, ..proposal });
                }
                _ => {}
            }
            queue.end(id, standing, Timestamp::now());
            Ok(())
        })?;
        self.view(&queue, &self.find(&queue, &id.to_string())?)
    }
}
