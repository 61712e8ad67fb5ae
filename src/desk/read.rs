//! Reading: the line, one proposal, its diff and logs, and history.

use std::collections::HashMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Desk, Guard, estimate, explain};
use crate::error::Result;
use crate::git::Git;
use crate::queue::{Blame, Clash, Halt, Id, Oid, Proposal, ProposalView, Queue, Standing, StepRun};
use crate::store::{FORMAT, Key, Progress, RunProgress};
use crate::text;

const RECENT: usize = 8;
const CLASH_LINES: usize = 60;

#[derive(Serialize, JsonSchema)]
pub struct Status {
    pub format: u32,
    pub stage: StageView,
    pub conductor: Option<ConductorView>,
    /// The open proposals, in arrival order.
    pub proposals: Vec<ProposalView>,
    /// The proposals that ended last, newest first.
    pub recent: Vec<ProposalView>,
    pub paused: bool,
    /// What keeps the whole line from moving.
    pub obstacle: Option<String>,
    pub guard: Guard,
    /// The settings on `stage` name other branches than those in use. `init` takes them up.
    pub awaits_init: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct StageView {
    pub branch: String,
    /// The last accepted commit.
    pub commit: Oid,
    pub main: String,
    /// First-parent commits that `main` lacks.
    pub ahead_of_main: usize,
    /// The branch was moved behind esclusa's back.
    pub moved: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct ConductorView {
    pub pid: u32,
    /// The proposals whose turn has begun.
    pub turn: Vec<Id>,
    pub runs: Vec<RunProgress>,
    pub reviewing: Vec<Id>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CommitLine {
    pub commit: Oid,
    pub subject: String,
}

impl CommitLine {
    pub(super) fn new(commit: Oid, subject: &str) -> Self {
        Self { commit, subject: text::fit(&text::line(subject), 200) }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Log {
    #[serde(flatten)]
    pub step: StepRun,
    pub path: Option<PathBuf>,
    /// Without terminal escapes. `None` if the step did not run, or its log has been pruned.
    pub text: Option<String>,
}

impl Desk {
    pub fn status(&self) -> Result<Status> {
        self.status_of(&self.tend()?)
    }

    pub(super) fn status_of(&self, queue: &Queue) -> Result<Status> {
        let (repo, store) = (&self.site.repo, &self.site.store);
        let ahead_of_main = || match repo.branch(&queue.head.main_branch)?.filter(|main| *main != queue.tip().commit) {
            Some(main) => Ok(repo
                .rev_list(&["--first-parent", "--count"], &queue.tip().commit, &[&main])
                .text()?
                .parse()
                .unwrap_or(0)),
            None => Result::<usize>::Ok(0),
        };
        let (around, proposals) = std::thread::scope(|scope| {
            let around = scope.spawn(|| Result::<_>::Ok((self.guard()?, ahead_of_main()?)));
            let proposals = self.views(queue, queue.open());
            (around.join().expect("asking git does not panic"), proposals)
        });
        let (guard, ahead_of_main) = around?;
        let mut ended: Vec<_> = queue.proposals.iter().filter(|proposal| !proposal.is_open()).collect();
        ended.sort_by_key(|proposal| std::cmp::Reverse((proposal.ended_at, proposal.arrival)));
        let Progress { runs, reviewing, turn } = store.progress();
        Ok(Status {
            format: FORMAT,
            stage: StageView {
                branch: queue.head.stage_branch.clone(),
                commit: queue.tip().commit.clone(),
                main: queue.head.main_branch.clone(),
                ahead_of_main,
                moved: matches!(queue.head.halt, Some(Halt::Moved { .. })),
            },
            conductor: store.conductor_pid().map(|pid| ConductorView { pid, turn, runs, reviewing }),
            proposals: proposals?,
            recent: ended.into_iter().take(RECENT).map(ProposalView::from).collect(),
            paused: queue.head.paused,
            obstacle: explain::obstacle(queue).map(|obstacle| obstacle.in_full()),
            guard,
            awaits_init: self.site.definition(&queue.tip().tree).is_ok_and(|gate| {
                gate.config.stage.as_deref().unwrap_or("stage") != queue.head.stage_branch
                    || gate.config.main.as_ref().is_some_and(|main| *main != queue.head.main_branch)
            }),
        })
    }

    /// Each with its place, its expected time and where its branch has gone.
    pub fn views<'a>(&self, queue: &Queue, proposals: impl Iterator<Item = &'a Proposal>) -> Result<Vec<ProposalView>> {
        let mut views: Vec<_> = proposals
            .map(|proposal| ProposalView { waits_for: queue.waits_for(proposal), ..proposal.into() })
            .collect();
        let open = views.iter().filter(|view| view.state.is_open());
        let names: Vec<_> = open.filter_map(|view| view.branch.clone()).collect();
        if !views.iter().any(|view| view.state.is_open()) {
            return Ok(views);
        }
        let (store, branches) = (&self.site.store, self.site.repo.branches(&names)?);
        let progress = store.progress();
        let order = queue.order(&progress.turn);
        let places: HashMap<_, _> = order.all().zip(1..).map(|(proposal, place)| (proposal.id, place)).collect();
        let gate = self.site.definition(&queue.tip().tree).ok().filter(|_| explain::obstacle(queue).is_none());
        let expected = gate
            .map(|gate| estimate::seconds_to_verdicts(&order, &gate.config, &store.timings(), &progress))
            .unwrap_or_default();
        for view in views.iter_mut().filter(|view| view.state.is_open()) {
            (view.place, view.expected_seconds) = (places.get(&view.id).copied(), expected.get(&view.id).copied());
            view.drift = view
                .branch
                .as_ref()
                .and_then(|branch| branches.get(branch))
                .filter(|tip| **tip != view.commit)
                .cloned();
        }
        Ok(views)
    }

    /// Also with the work that it clashes with.
    pub fn view(&self, queue: &Queue, proposal: &Proposal) -> Result<ProposalView> {
        let mut view = self.views(queue, std::iter::once(proposal))?.remove(0);
        let repo = &self.site.repo;
        for id in &proposal.clashes_with {
            let Some(other) = self.site.store.proposal(queue, *id)? else { continue };
            let (from, to) = self.span_of(queue, &other)?;
            let diff = self.telling_part(&view, &from, &to)?;
            view.clashes.push(Clash {
                id: Some(other.id),
                commit: other.commit,
                title: other.title,
                author: other.author,
                diff,
            });
        }
        if let (Standing::Bounced { blame: Blame::Clash { commit }, .. }, []) = (&proposal.standing, &view.clashes[..])
        {
            let details = repo.objects.commit(commit)?;
            let diff = self.telling_part(&view, details.parents.first().unwrap_or(commit), commit)?;
            view.clashes.push(Clash {
                id: None,
                commit: commit.clone(),
                title: text::line(details.subject()),
                author: details.author,
                diff,
            });
        }
        Ok(view)
    }

    /// The files of a diff that share the most with the failure: its files, or the words in its log.
    fn telling_part(&self, failed: &ProposalView, from: &Oid, to: &Oid) -> Result<String> {
        let Some(failure) = failed.reason.as_ref().or(failed.forecast_reason.as_ref()) else {
            return Ok(String::new());
        };
        let diff = self.site.repo.diff(&["--patch", "--unified=2"], from, to).first_bytes(1 << 20)?;
        let diff = format!("\n{}", text::visible(&text::decode(&diff)));
        let words = |text: &str| -> std::collections::HashSet<String> {
            text.split(|c: char| !c.is_alphanumeric() && c != '_')
                .filter(|word| word.len() > 3)
                .map(str::to_owned)
                .collect()
        };
        let logged = words(&failure.excerpt);
        let mut files: Vec<_> = diff.split("\ndiff --git ").skip(1).collect();
        files.sort_by_cached_key(|file| {
            let is_named = failure
                .files
                .iter()
                .any(|path| file.lines().next().is_some_and(|header| header.ends_with(path.as_str())));
            let removed: String = file.lines().filter(|line| line.starts_with('-')).collect();
            std::cmp::Reverse((
                is_named,
                words(&removed).intersection(&logged).count(),
                words(file).intersection(&logged).count(),
            ))
        });
        let lines = files
            .iter()
            .flat_map(|file| file.lines().skip_while(|line| !line.starts_with("--- ") && !line.starts_with("rename ")));
        Ok(lines.take(CLASH_LINES).map(|line| text::fit(line, 200)).collect::<Vec<_>>().join("\n"))
    }

    pub fn show(&self, id: &str) -> Result<ProposalView> {
        let queue = self.tend()?;
        self.view(&queue, &self.find(&queue, id)?)
    }

    /// The latest proposal from the caller's worktree.
    pub fn own_proposal(&self, queue: &Queue) -> Result<Option<Proposal>> {
        self.proposal_from(queue, &self.site.repo.git_here().args(["branch", "--show-current"]).text()?)
    }

    /// The same, for a caller that knows its branch. A detached HEAD has an empty one.
    pub(super) fn proposal_from(&self, queue: &Queue, branch: &str) -> Result<Option<Proposal>> {
        let Some(worktree) = &self.site.repo.worktree else { return Ok(None) };
        match branch {
            "" => Ok(queue
                .proposals
                .iter()
                .rfind(|p| p.branch.is_none() && p.worktree.as_deref() == worktree.to_str())
                .cloned()),
            branch if branch == queue.head.main_branch => Ok(None),
            branch => self.site.store.latest(queue, Key::Branch(branch)),
        }
    }

    /// The two commits whose difference is what the proposal changes.
    pub fn span_of(&self, queue: &Queue, proposal: &Proposal) -> Result<(Oid, Oid)> {
        let repo = &self.site.repo;
        let parent = |commit: &Oid| {
            Result::<_>::Ok(repo.objects.commit(commit)?.parents.into_iter().next().unwrap_or_else(|| commit.clone()))
        };
        if let Some(landing) = proposal.landing() {
            return Ok((parent(&landing.own.commit)?, landing.own.commit.clone()));
        }
        if !proposal.restores.is_empty()
            && let Ok(candidate) = self.site.candidate_of(queue.tip(), proposal)
        {
            return Ok((queue.tip().commit.clone(), candidate.commit));
        }
        // Some of its commits may have landed since, with another proposal.
        let is_current = proposal.commits.len() <= 1 || !proposal.is_open() || proposal.base == queue.tip().commit;
        Ok((
            if is_current { proposal.base.clone() } else { self.fork_of(queue, &proposal.commit)? },
            proposal.commit.clone(),
        ))
    }

    /// A git command that prints the proposal's diff, with these options.
    pub fn diff(&self, id: &str, options: &[&str]) -> Result<(Proposal, Git)> {
        let queue = self.tend()?;
        let proposal = self.find(&queue, id)?;
        let (from, to) = self.span_of(&queue, &proposal)?;
        Ok((proposal, self.site.repo.diff(options, &from, &to)))
    }

    /// The logs of the run under way, or else of the one behind its state. They are read as the iterator gets to them.
    pub fn logs(&self, id: &str) -> Result<(Proposal, impl Iterator<Item = Log>)> {
        let proposal = self.find(&self.tend()?, id)?;
        let is_its_own =
            |run: &RunProgress| proposal.is_open() && proposal.steps.is_empty() && run.ids.contains(&proposal.id);
        let steps = self
            .site
            .store
            .progress()
            .runs
            .into_iter()
            .find(is_its_own)
            .map_or_else(|| proposal.steps.clone(), |run| run.steps);
        Ok((proposal, steps.into_iter().map(|step| self.log(step))))
    }

    pub fn log(&self, step: StepRun) -> Log {
        let path = step.log.as_ref().map(|log| self.site.store.path(log));
        Log {
            text: path.as_ref().and_then(|path| std::fs::read(path).ok()).map(|bytes| text::plain(&bytes)),
            path,
            step,
        }
    }

    /// Ended proposals, highest number first. They are read as the iterator gets to them.
    pub fn history<'a>(&'a self, queue: &'a Queue) -> impl Iterator<Item = Result<Proposal>> + 'a {
        let current: HashMap<_, _> = queue.proposals.iter().map(|proposal| (proposal.id, proposal)).collect();
        let read = move |id| {
            current
                .get(&id)
                .map_or_else(|| self.site.store.archived(id), |proposal| Ok(Some((*proposal).clone())))
                .transpose()
        };
        (1..=queue.head.last_id)
            .rev()
            .filter_map(read)
            .filter(|proposal| !proposal.as_ref().is_ok_and(Proposal::is_open))
    }

    pub(super) fn commit_line(&self, commit: &Oid) -> Result<CommitLine> {
        Ok(CommitLine::new(commit.clone(), self.site.repo.objects.commit(commit)?.subject()))
    }
}
