use super::{Context, console, names};
use crate::desk::explain;
use crate::error::{Exit, Result};

/// Take a proposal back. Its branch is left as it is
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa withdraw 3\n  esclusa withdraw agent/report")]
pub struct Args {
    /// A number or a branch
    #[arg(add = names::open_proposals())]
    id: String,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let view = context.desk()?.withdraw(&self.id)?;
        context.answer(&view, || console::say(explain::headline(&view)));
        Ok(Exit::Done)
    }
}
