use super::{Context, console, names};
use crate::desk::explain;
use crate::error::{Exit, Result};

/// Turn a proposal down, and tell its author why (a person only)
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa reject 3 -m 'Use the existing parser'")]
pub struct Args {
    /// A number or a branch
    #[arg(add = names::open_proposals())]
    id: String,
    /// The reason
    #[arg(short = 'm', long = "why", value_name = "WHY", allow_hyphen_values = true)]
    why: String,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let view = context.desk()?.reject(&context.caller.person("reject")?, &self.id, &self.why)?;
        context.answer(&view, || console::say(explain::headline(&view)));
        Ok(Exit::Done)
    }
}
