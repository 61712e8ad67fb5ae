//! Taking a landing back, through the gate.

use super::{Brief, Desk, Person};
use crate::error::{Error, Result};
use crate::git::{Identity, NewCommit};
use crate::queue::{Id, Origin, Proposal};
use crate::store::Key;
use crate::text;

impl Desk {
    /// The proposal that would undo the landing of `id`, and what to show of it. It is not in line yet.
    pub fn draft_revert(&self, _: &Person, id: &str) -> Result<(Proposal, Brief)> {
        let (queue, repo) = (self.tend()?, &self.site.repo);
        let landed = self.find(&queue, id)?;
        let id = landed.id;
        let Some(landing) = landed.landing() else {
            return Err(Error::new(format!(
                "proposal {id} is {}, so there is no landing to take back",
                landed.state().name()
            ))
            .hint("`esclusa history` lists what has landed"));
        };
        let reverts = self.site.store.find(&queue, Key::LandedRevert)?.collect::<Result<Vec<_>>>()?;
        if let Some(revert) = reverts.iter().chain(queue.open()).find(|other| other.origin == Origin::Revert(id)) {
            return Err(Error::new(format!("proposal {} reverts proposal {id} already", revert.id))
                .hint(format!("see `esclusa show {}`", revert.id)));
        }
        // On top of the landing, the tree from before it. Merging that undoes the landing and nothing else.
        let before = repo.objects.commit(&repo.objects.commit(&landing.own.commit)?.parents[0])?.tree;
        let title = format!("Revert \"{}\"", text::fit(&landed.title, 400));
        let message = format!("{title}\n\nThis reverts proposal {id}, commit {}.\n", landing.own.commit);
        let by = repo.identity()?;
        let (author, sign) = (Identity(&by), repo.signs_commits()?);
        let parents = &[&landing.own.commit];
        let commit = repo.commit(&NewCommit {
            tree: &before,
            parents,
            message: &message,
            author,
            committer: author,
            sign,
            time: None,
        })?;
        let proposal = self.examine(&queue, &commit, Some(format!("revert/{id}")), None, Origin::Revert(id))?;
        let brief = self.briefs(&queue, std::slice::from_ref(&proposal))?.remove(0);
        Ok((proposal, brief))
    }

    pub fn revert(&self, _: &Person, drafted: Proposal) -> Result<Id> {
        let by = self.site.repo.identity()?;
        self.change(|queue| self.admit_approved(queue, drafted, &by)).map(|(id, _)| id)
    }
}
