//! Reading a proposal's review, and asking again for one that failed.

use std::path::PathBuf;

use serde::Serialize;

use crate::desk::{Desk, Observer};
use crate::error::{Error, Result};
use crate::queue::{Id, Review, ReviewVerdict, State};
use crate::review;

#[derive(Serialize)]
pub struct Reviewed {
    pub id: Id,
    pub state: State,
    /// `None` until the reviewer has finished.
    pub review: Option<Review>,
    /// What the reviewer wrote to stderr.
    pub log: Option<PathBuf>,
}

impl Desk {
    pub fn review(&self, id: &str) -> Result<Reviewed> {
        let queue = self.tend()?;
        let proposal = self.find(&queue, id)?;
        if proposal.review.is_none() {
            self.require_reviewer(&queue)?;
        }
        let log = Some(self.site.store.path(review::log_of(proposal.id)));
        let log = log.filter(|log| log.metadata().is_ok_and(|file| file.len() > 0));
        Ok(Reviewed { id: proposal.id, state: proposal.state(), review: proposal.review, log })
    }

    /// Only a failed review is repeated: asking again and again would wear a reviewer down.
    pub fn review_again(&self, id: &str, observer: &Observer<'_>) -> Result<Reviewed> {
        let queue = self.tend()?;
        let id = self.find(&queue, id)?.id;
        self.require_reviewer(&queue)?;
        self.change(|queue| {
            let Some(proposal) = queue.get_mut(id).filter(|proposal| proposal.is_open()) else {
                return Err(Error::new(format!("proposal {id} has ended")).hint(format!("run `esclusa show {id}`")));
            };
            if proposal.review.as_ref().is_some_and(|review| review.verdict != ReviewVerdict::Error) {
                return Err(Error::new(format!("proposal {id} has a verdict, which stands for its commit"))
                    .hint("a new commit gets a new review"));
            }
            proposal.review = None;
            Ok(())
        })?;
        self.follow(observer, |snapshot| {
            let is_due = snapshot.queue.get(id).is_some_and(|proposal| proposal.is_open() && proposal.review.is_none());
            Ok((snapshot.idle || !is_due).then_some(()))
        })?;
        self.review(&id.to_string())
    }

    fn require_reviewer(&self, queue: &crate::queue::Queue) -> Result<()> {
        if self.site.definition(&queue.tip().tree)?.config.review.is_some() {
            return Ok(());
        }
        Err(Error::new(format!("the settings on {} name no reviewer", queue.head.stage_branch)).hint(
            "add `[review]` with `agent = \"claude\"`, `\"codex\"` or `\"gemini\"` to esclusa.toml, and land that",
        ))
    }
}
