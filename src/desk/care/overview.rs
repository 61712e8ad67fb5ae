//! What a live screen shows.
//!
//! Nothing here tends the queue. Tending a blocked line starts a conductor, whose leaving is news again, so a screen
//! that tended on all news would never rest.

use crate::desk::{CommitLine, Desk, Snapshot, explain};
use crate::error::{Error, Result};
use crate::queue::{Id, Oid, ProposalView, Queue};
use crate::store::{Progress, RunProgress, Timings};

pub struct Overview {
    pub queue: Queue,
    pub progress: Progress,
    /// In the order of the line.
    pub open: Vec<ProposalView>,
    /// Newest first.
    pub ended: Vec<ProposalView>,
    pub main: Option<Oid>,
    /// The first-parent commits of `stage` that `main` lacks, newest first.
    pub unpromoted: Vec<CommitLine>,
    pub obstacle: Option<Error>,
    pub timings: Timings,
    pub taken: std::time::Instant,
}

/// One proposal, for reading.
#[derive(Clone)]
pub struct Dossier {
    pub view: ProposalView,
    pub commits: Vec<CommitLine>,
    pub commit_count: usize,
    /// The two commits whose difference it is.
    pub span: (Oid, Oid),
}

impl Overview {
    pub fn view(&self, id: Id) -> Option<&ProposalView> {
        self.open.iter().chain(&self.ended).find(|view| view.id == id)
    }

    pub fn run_of(&self, id: Id) -> Option<&RunProgress> {
        self.progress.runs.iter().find(|run| run.ids.contains(&id))
    }
}

impl Desk {
    /// `before` spares asking git again for what has not changed.
    pub fn live_overview(&self, snapshot: &Snapshot, before: Option<&Overview>) -> Result<Overview> {
        let (queue, repo) = (&snapshot.queue, &self.site.repo);
        let mut open = self.views(queue, queue.open())?;
        open.sort_by_key(|view| view.place.unwrap_or(usize::MAX));
        let mut ended: Vec<_> = queue.proposals.iter().filter(|proposal| !proposal.is_open()).collect();
        ended.sort_by_key(|proposal| std::cmp::Reverse((proposal.ended_at, proposal.arrival)));
        let main = repo.branch(&queue.head.main_branch)?;
        let unpromoted = match (before, &main) {
            (Some(before), _) if before.main == main && before.queue.tip() == queue.tip() => before.unpromoted.clone(),
            (_, Some(main)) => {
                let commits = repo.subjects(&["--first-parent"], &queue.tip().commit, &[main])?;
                commits.into_iter().map(|(commit, subject)| CommitLine::new(commit, &subject)).collect()
            }
            (_, None) => Vec::new(),
        };
        Ok(Overview {
            queue: queue.clone(),
            progress: snapshot.progress.clone(),
            open,
            ended: ended.into_iter().map(ProposalView::from).collect(),
            main,
            unpromoted,
            obstacle: explain::obstacle(queue),
            timings: self.site.store.timings(),
            taken: std::time::Instant::now(),
        })
    }

    pub fn dossier(&self, queue: &Queue, id: Id) -> Result<Dossier> {
        const COMMITS_SHOWN: usize = 100;
        let proposal = self.find(queue, &id.to_string())?;
        let commits = proposal.commits.iter().take(COMMITS_SHOWN).map(|commit| self.commit_line(commit));
        Ok(Dossier {
            view: self.view(queue, &proposal)?,
            commits: commits.collect::<Result<_>>()?,
            commit_count: proposal.commits.len(),
            span: self.span_of(queue, &proposal)?,
        })
    }
}
