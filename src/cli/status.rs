use std::time::Duration;

use super::console::{self, BOLD, DIM, YELLOW, paint};
use super::{Context, render};
use crate::desk::agent::{Conflicts, Overview};
use crate::desk::{Guard, Status, explain};
use crate::error::{Error, Exit, Result};
use crate::queue::{ProposalView, State, StepStatus};
use crate::text;

/// Show the line, and what needs a person
#[derive(clap::Args, Default)]
#[command(after_help = "Examples:\n  esclusa\n  esclusa status --json\n  esclusa status --all-conflicts")]
pub struct Args {
    /// Compare every worktree and proposal, however long that takes
    #[arg(long)]
    all_conflicts: bool,
}

const CONFLICTS_SHOWN: usize = 12;

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let overview = context.desk()?.overview(self.all_conflicts)?;
        let shown = if self.all_conflicts { usize::MAX } else { CONFLICTS_SHOWN };
        context.answer(&overview, || console::say(describe(&overview, shown)));
        Ok(Exit::Done)
    }
}

fn describe(Overview { status, conflicts }: &Overview, conflicts_shown: usize) -> String {
    let stage = &status.stage;
    let main = text::line(&stage.main);
    let ahead = match stage.ahead_of_main {
        0 => format!("with nothing that {main} lacks"),
        count => format!("{} ahead of {main}", text::count(count, "commit")),
    };
    let conductor =
        status.conductor.as_ref().map(|conductor| paint(DIM, format!(" (conductor {} at work)", conductor.pid)));
    let mut parts = vec![format!(
        "{} is at {}, {ahead}{}\n",
        paint(BOLD, text::line(&stage.branch)),
        stage.commit.short(),
        conductor.unwrap_or_default()
    )];
    let mut open: Vec<_> = status.proposals.iter().collect();
    open.sort_by_key(|view| view.place.unwrap_or(usize::MAX));
    parts.push(if open.is_empty() {
        "No proposal is open.\n".to_owned()
    } else {
        render::proposals(open, |view| note(status, view))
    });
    parts.extend(conflicts_ahead(conflicts, conflicts_shown));
    if !status.recent.is_empty() {
        parts.push(format!(
            "{}\n{}",
            paint(BOLD, "Recently ended"),
            render::proposals(&status.recent, explain::standing)
        ));
    }
    let mut remarks = Vec::new();
    remarks.extend(status.obstacle.as_ref().map(|obstacle| console::labelled("note:", YELLOW, &Error::new(obstacle))));
    remarks.extend(
        match status.guard {
            Guard::On => None,
            Guard::Missing => Some("the guard is off; `esclusa init` puts it back"),
            Guard::HooksElsewhere => {
                Some("the guard is off, since core.hooksPath is set; a moved stage is still noticed")
            }
        }
        .map(|words| console::labelled("note:", YELLOW, &Error::new(words))),
    );
    remarks.extend(conflicts.cut_short.as_ref().map(|why| console::labelled("note:", YELLOW, &Error::new(why))));
    let renamed =
        || Error::new("esclusa.toml now names other branches").hint("a person takes them up with `esclusa init`");
    remarks.extend(status.awaits_init.then(|| console::labelled("note:", YELLOW, &renamed())));
    remarks.extend(next_step(status).filter(|_| !stage.moved).map(|next| console::hint(&next)));
    parts.extend((!remarks.is_empty()).then(|| remarks.join("\n")));
    parts.join("\n")
}

fn conflicts_ahead(conflicts: &Conflicts, shown: usize) -> Option<String> {
    let mut lines: String = conflicts.found.iter().take(shown).map(|conflict| format!("  {conflict}\n")).collect();
    if let more @ 1.. = conflicts.found.len().saturating_sub(shown) {
        lines += &format!("  and {more} more; `esclusa status --all-conflicts` lists them\n");
    }
    (!lines.is_empty()).then(|| format!("{}\n{lines}", paint(BOLD, "Conflicts ahead")))
}

fn note(status: &Status, view: &ProposalView) -> String {
    let conductor = status.conductor.as_ref();
    let runs = conductor.iter().flat_map(|conductor| &conductor.runs).filter(|run| run.ids.contains(&view.id));
    let running: Vec<_> = runs
        .flat_map(|run| &run.steps)
        .filter(|step| step.status == StepStatus::Running)
        .map(|step| &step.name)
        .collect();
    let mut notes = vec![explain::standing(view)];
    notes.extend((!running.is_empty()).then(|| format!("running {}", text::list(&running))));
    let expected = view.expected_seconds.filter(|seconds| *seconds > 0.0);
    notes.extend(expected.map(|seconds| format!("about {} to go", text::duration(Duration::from_secs_f64(seconds)))));
    notes.extend(
        conductor.filter(|conductor| conductor.reviewing.contains(&view.id)).map(|_| "being reviewed".to_owned()),
    );
    notes.extend(
        view.review.as_ref().map(|review| format!("review: {}", format!("{:?}", review.verdict).to_lowercase())),
    );
    notes.extend(view.flags.iter().map(|flag| flag.name().to_owned()));
    notes.extend(view.drift.as_ref().map(|drift| format!("branch moved on to {}", drift.short())));
    notes.join("; ")
}

fn next_step(status: &Status) -> Option<String> {
    let waiting: Vec<_> = status.proposals.iter().filter(|view| view.state == State::Proposed).collect();
    match waiting[..] {
        [only] => explain::next_step(only),
        [_, ..] => {
            Some(format!("{} proposals wait for a person: `esclusa ui`, or `esclusa approve --all`", waiting.len()))
        }
        [] if status.stage.ahead_of_main > 0 => {
            Some(format!("a person moves {} up with `esclusa promote`", status.stage.main))
        }
        [] if status.proposals.is_empty() && status.recent.is_empty() => {
            Some("give an agent a worktree with `esclusa start NAME`".to_owned())
        }
        [] => None,
    }
}
