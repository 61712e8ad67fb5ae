use crate::cli::{Context, console, names, progress};
use crate::desk::agent::Reviewed;
use crate::desk::explain;
use crate::error::{Exit, Result};
use crate::queue::ReviewVerdict;
use crate::text;

/// Show what the fresh reviewer said about a proposal
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa review 3\n  esclusa review 3 --again")]
pub struct Args {
    /// A number or a branch
    #[arg(add = names::open_proposals())]
    id: String,
    /// Repeat a review that gave no verdict, and wait for it
    #[arg(long)]
    again: bool,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let desk = context.desk()?;
        let reviewed = match self.again {
            true => progress::watching(&[], None, |observer| desk.review_again(&self.id, observer))?,
            false => desk.review(&self.id)?,
        };
        context.answer(&reviewed, || console::say(describe(&reviewed)));
        Ok(Exit::Done)
    }
}

fn describe(Reviewed { id, state, review, log }: &Reviewed) -> String {
    match review {
        None if state.is_open() => {
            format!("proposal {id} has no review yet\n{}", console::hint(&format!("`esclusa wait {id}` waits for it")))
        }
        None => format!("proposal {id} ended without a review"),
        Some(review) if review.verdict == ReviewVerdict::Error => {
            let log = log.iter().map(|log| format!("The reviewer's log: {}\n", text::line(&log.to_string_lossy())));
            let again = state.is_open().then(|| console::hint(&format!("`esclusa review {id} --again` repeats it")));
            [explain::review(review)].into_iter().chain(log).chain(again).collect()
        }
        Some(review) => explain::review(review),
    }
}
