use super::console::{self, GREEN, paint};
use super::{Context, render, wait};
use crate::desk::{Proposing, Until, explain};
use crate::error::{Exit, Result};
use crate::queue::State;
use crate::text;

/// Offer a commit for landing, and return at once with its place in line
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  esclusa propose\n  esclusa propose -m 'Add the report' --wait\n  esclusa propose agent/report\n  \
        esclusa propose origin/report\n  esclusa propose --pr 42"
)]
pub struct Args {
    /// A branch or commit [default: this worktree's HEAD]
    #[arg(value_name = "REV")]
    revision: Option<String>,
    /// A pull request on the remote's forge, in place of REV
    #[arg(long, value_name = "N", conflicts_with = "revision")]
    pr: Option<u64>,
    /// The title [default: the commit's subject]
    #[arg(short = 'm', long = "title", value_name = "TITLE", allow_hyphen_values = true)]
    title: Option<String>,
    /// Then wait, as `esclusa wait` does
    #[arg(long)]
    wait: bool,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let desk = context.desk()?;
        let proposed = match self.pr {
            Some(number) => desk.propose_pull_request(number, self.title.as_deref())?,
            None => desk.propose(&Proposing { revision: self.revision, title: self.title })?,
        };
        if !proposed.left_out.is_empty() {
            console::warn(&format!("untracked files are not part of it: {}", text::list(&proposed.left_out)));
        }
        let view = &proposed.proposal;
        let words = match view.place {
            Some(place) if proposed.is_new => {
                let headline = paint(
                    GREEN.bold(),
                    format!("proposal {} ({}) is number {place} in line", view.id, text::line(view.name())),
                );
                let waits = if view.waits_for.is_empty() {
                    String::new()
                } else {
                    format!(", and {}", explain::standing(view))
                };
                let next = match view.gated_after_approval {
                    true => "it is gated once a person has approved it".to_owned(),
                    false => format!("`esclusa wait {}` gives the gate's verdict; then a person approves", view.id),
                };
                format!(
                    "{headline}{waits}\n{}{}",
                    explain::details(view),
                    if self.wait { String::new() } else { console::hint(&next) }
                )
            }
            _ if self.wait && view.state.is_open() => format!("proposal {} is in line already", view.id),
            _ => render::proposal(view),
        };
        if self.wait && view.state.is_open() {
            console::note(words);
            let waited = wait::follow(&desk, &Until { ids: vec![view.id], idle: false }, None)?;
            context.answer(&waited.proposals[0], || wait::report(&waited));
            return Ok(waited.exit);
        }
        context.answer(view, || console::say(words));
        Ok(match (view.state, &view.reason) {
            (State::Rejected, _) => Exit::Error,
            (State::Bounced, Some(reason)) => reason.kind.exit(),
            _ => Exit::Done,
        })
    }
}
