//! The tools: each calls the desk, off the protocol's thread, and words its answer.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{Implementation, ServerCapabilities, ServerConfig};
use rmcp::service::RequestContext;
use rmcp::{Json, RoleServer, ServerHandler, tool, tool_handler, tool_router};

use super::jobs::{Job, Jobs, patience};
use super::reply::{self, Logs, Proposals, Reply, answer};
use super::requests;
use crate::desk::agent::Overview;
use crate::desk::{Caller, Check, Checked, Desk, Observer, Proposing, Started, Updated, explain};
use crate::error::{Context, Exit, Result};
use crate::queue::{ProposalView, State, StepStatus};
use crate::text;

const INSTRUCTIONS: &str = "esclusa is this repository's merge queue. `start` a worktree, work and commit there, \
    `check`, `propose`, then `wait`. After a bounce: `update`, fix, commit and `propose` again. Pass your worktree's \
    path to every tool. On the outcome `waiting`, repeat the call. Only a person approves, rejects or promotes: on \
    `needs_person`, tell them and stop. If one of these tools is turned off, run the `esclusa` command of that name.";
/// For a wait that has timed out to read where its proposals stand.
const LAST_LOOK: Duration = Duration::from_secs(5);

pub struct Server {
    dir: PathBuf,
    starts: Jobs<Started>,
    checks: Jobs<Checked>,
}

impl Server {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), starts: Jobs::default(), checks: Jobs::default() }
    }

    async fn at_desk<T: Send + 'static>(
        &self,
        worktree: Option<PathBuf>,
        work: impl FnOnce(Desk) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let dir = self.dir.join(worktree.unwrap_or_default());
        let task = tokio::task::spawn_blocking(move || work(Desk::open(&dir, Caller::AGENT)?));
        task.await.context("esclusa hit a bug of its own")?
    }
}

// The macro finds each tool's output schema by reading its return type, so that type is spelled out.
#[tool_router]
impl Server {
    /// Make a worktree and the branch agent/NAME from stage, with the project's setup done. Work in the path it returns.
    #[tool(annotations(destructive_hint = false, idempotent_hint = true))]
    async fn start(
        &self,
        Parameters(request): Parameters<requests::Start>,
        call: RequestContext<RoleServer>,
    ) -> Result<Json<Reply<Started>>, String> {
        let deadline = Instant::now() + patience(request.timeout_seconds);
        let desk = self.at_desk(request.worktree, Ok).await.map_err(|error| error.in_full())?;
        let place = format!("{:?} {}", desk.site.repo.common, request.name);
        let work = move |observer: Observer<'_>| desk.start_for_a_tool(&request.name, &observer).map(started);
        answer(self.starts.resume((place, String::new()), deadline, &call, work).await)
    }

    /// Run the gate on the worktree's work, uncommitted changes included, merged with stage. On `waiting` it keeps
    /// running: call again with the same arguments. Editing files in between starts it anew.
    #[tool(annotations(destructive_hint = false))]
    async fn check(
        &self,
        Parameters(request): Parameters<requests::Check>,
        call: RequestContext<RoleServer>,
    ) -> Result<Json<Reply<Checked>>, String> {
        let deadline = Instant::now() + patience(request.timeout_seconds);
        let opened = self.at_desk(request.worktree, |desk| Ok((desk.state_of_work()?, desk))).await;
        let (state, desk) = opened.map_err(|error| error.in_full())?;
        let check = Check { quick: request.quick, only: request.only, skip: request.skip };
        let place = format!("{:?}", (&desk.site.repo.git_dir, check.quick, &check.only, &check.skip));
        let work = move |observer: Observer<'_>| desk.check(&check, &observer).map(|result| checked(&desk, result));
        answer(self.checks.resume((place, state), deadline, &call, work).await)
    }

    /// Offer the worktree's committed work for landing. It returns at once; `wait` gives the verdict.
    #[tool(annotations(destructive_hint = false, idempotent_hint = true))]
    async fn propose(
        &self,
        Parameters(request): Parameters<requests::Propose>,
    ) -> Result<Json<Reply<ProposalView>>, String> {
        let work = |desk: Desk| {
            let proposed = desk.propose(&Proposing { revision: request.revision, title: request.title })?;
            let view = proposed.proposal;
            let (exit, mut message) = match (view.state, &view.reason) {
                (State::Rejected, _) => (Exit::Error, explain::in_full(&view)),
                (State::Bounced, Some(reason)) => (reason.kind.exit(), explain::in_full(&view)),
                _ => {
                    let (headline, details) = (explain::headline(&view), explain::details(&view));
                    (Exit::Done, format!("{headline}\n{details}next: call `wait` for the verdict\n"))
                }
            };
            if !proposed.left_out.is_empty() {
                message += &format!("Untracked files are not part of it: {}", text::list(&proposed.left_out));
            }
            Ok(Reply::new(exit, message, view))
        };
        answer(self.at_desk(request.worktree, work).await)
    }

    /// Wait until a proposal has landed, has bounced or needs a person. On `waiting`, call again.
    #[tool(annotations(read_only_hint = true))]
    async fn wait(
        &self,
        Parameters(request): Parameters<requests::Wait>,
        call: RequestContext<RoleServer>,
    ) -> Result<Json<Reply<Proposals>>, String> {
        let deadline = Instant::now() + patience(request.timeout_seconds);
        let desk = self.at_desk(request.worktree, Ok).await.map_err(|error| error.in_full())?;
        let mut job = Job::start(move |observer| {
            let until = desk.awaited(&Vec::from_iter(request.id.map(|id| id.word())), false)?;
            let timeout = Some(deadline.saturating_duration_since(Instant::now()));
            let waited = desk.wait(&until, &Observer { timeout, ..observer })?;
            let obstacle = waited.obstacle.map(|obstacle| obstacle.in_full());
            let message = match waited.exit {
                Exit::Waiting => "No verdict yet. Call `wait` again.".to_owned(),
                Exit::Done if waited.proposals.is_empty() => "Nothing is left to wait for.".to_owned(),
                _ => waited.proposals.iter().map(explain::in_full).chain(obstacle).collect(),
            };
            Ok(Reply::new(waited.exit, message, Proposals { proposals: waited.proposals }))
        });
        let followed = job.follow(deadline + LAST_LOOK, &call).await;
        job.cancel.cancel();
        answer(followed.unwrap_or_else(|progress| Ok(Reply::waiting(&progress))))
    }

    /// The line of proposals, and which worktrees and proposals already conflict with each other or with stage.
    #[tool(annotations(read_only_hint = true))]
    async fn status(&self, Parameters(request): Parameters<requests::Status>) -> Result<Json<Reply<Overview>>, String> {
        let work = |desk: Desk| {
            let overview = desk.overview(false)?;
            let open = text::count(overview.status.proposals.len(), "open proposal");
            let message = format!("{open}, {} ahead", text::count(overview.conflicts.found.len(), "conflict"));
            Ok(Reply::new(Exit::Done, message, overview))
        };
        answer(self.at_desk(request.worktree, work).await)
    }

    /// One proposal: where it stands, why it bounced, what it clashes with, its review, and what to do next.
    #[tool(annotations(read_only_hint = true))]
    async fn show(
        &self,
        Parameters(request): Parameters<requests::Proposal>,
    ) -> Result<Json<Reply<ProposalView>>, String> {
        answer(self.at_desk(request.worktree, move |desk| desk.show(&request.id.word()).map(shown)).await)
    }

    /// The logs of a proposal's run of the gate, the failed step last. Long logs keep their end.
    #[tool(annotations(read_only_hint = true))]
    async fn logs(&self, Parameters(request): Parameters<requests::Logs>) -> Result<Json<Reply<Logs>>, String> {
        let work = move |desk: Desk| {
            let id = request.id.word();
            let (proposal, logs) = desk.logs(&id)?;
            let mut steps: Vec<_> =
                logs.filter(|log| request.step.as_ref().is_none_or(|name| *name == log.step.name)).collect();
            steps.sort_by_key(|log| log.step.status == StepStatus::Failed);
            reply::shorten(&mut steps);
            Ok(Reply::new(Exit::Done, explain::headline(&(&proposal).into()), Logs { id: proposal.id, steps }))
        };
        answer(self.at_desk(request.worktree, work).await)
    }

    /// Merge stage into the worktree. On `conflict` the merge is left for you to resolve and commit.
    #[tool(annotations(destructive_hint = false, idempotent_hint = true))]
    async fn update(&self, Parameters(request): Parameters<requests::Update>) -> Result<Json<Reply<Updated>>, String> {
        let work = move |desk: Desk| {
            let updated = desk.update(request.main)?;
            let exit = if updated.conflicts.is_empty() { Exit::Done } else { Exit::Conflict };
            let next = updated.next_step().map(|next| format!("\nnext: {next}")).unwrap_or_default();
            Ok(Reply::new(exit, updated.headline() + &next, updated))
        };
        answer(self.at_desk(request.worktree, work).await)
    }

    /// Take a proposal back. Its branch and worktree stay as they are.
    #[tool(annotations(idempotent_hint = true))]
    async fn withdraw(
        &self,
        Parameters(request): Parameters<requests::Proposal>,
    ) -> Result<Json<Reply<ProposalView>>, String> {
        answer(self.at_desk(request.worktree, move |desk| desk.withdraw(&request.id.word()).map(shown)).await)
    }
}

#[tool_handler]
impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("esclusa", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }
}

fn shown(view: ProposalView) -> Reply<ProposalView> {
    Reply::new(Exit::Done, explain::in_full(&view), view)
}

fn started(started: Started) -> Reply<Started> {
    let path = text::line(&started.path.to_string_lossy());
    match &started.reason {
        None => Reply::new(Exit::Done, format!("Work in {path}, and pass that as `worktree`."), started),
        Some(failure) => {
            let (cause, name) = (explain::cause(failure), text::quoted(&started.name));
            let message =
                format!("{path} is there, but {cause}. Run `esclusa start {name}` in your shell to set it up.");
            Reply::new(Exit::Error, message, started)
        }
    }
}

fn checked(desk: &Desk, mut checked: Checked) -> Reply<Checked> {
    // No tool reads the logs of a check, so the agent needs paths that it can open.
    for log in checked.steps.iter_mut().filter_map(|step| step.log.as_mut()) {
        *log = desk.site.store.path(&*log).to_string_lossy().into_owned();
    }
    let mut message = match &checked.reason {
        None if checked.partial => "green so far: some steps were left out".to_owned(),
        None => "green".to_owned(),
        Some(failure) => {
            let (cause, evidence) = (explain::cause(failure), explain::evidence(failure));
            format!("{cause}\n{evidence}next: {}", explain::remedy_after_a_check(failure))
        }
    };
    if checked.in_place {
        message += "\nIt ran in the worktree itself, not merged with stage, since this is a sandbox.";
    }
    Reply::new(checked.exit(), message, checked)
}
