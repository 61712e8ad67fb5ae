use super::{Context, console, render};
use crate::desk::explain;
use crate::error::{Exit, Result};
use crate::queue::ProposalView;

/// List the proposals that have ended, highest number first
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa history\n  esclusa history -n 500 --json")]
pub struct Args {
    /// How many to list
    #[arg(short = 'n', long, value_name = "N", default_value_t = 100)]
    limit: usize,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let desk = context.desk()?;
        let queue = desk.tend()?;
        let mut history = desk.history(&queue);
        let views: Vec<_> = history
            .by_ref()
            .take(self.limit)
            .map(|proposal| Ok(ProposalView::from(&proposal?)))
            .collect::<Result<_>>()?;
        let more = history.next().is_some();
        if context.json {
            console::json(&serde_json::json!({"proposals": views, "more": more}));
        } else if views.is_empty() && !more {
            console::say("No proposal has ended yet.");
        } else {
            let rest = if more { console::hint("there are older ones; `-n` lists more") } else { String::new() };
            console::paged(&desk.site.repo, |output| {
                console::put(output, render::proposals(&views, explain::standing) + &rest)
            })?;
        }
        Ok(Exit::Done)
    }
}
