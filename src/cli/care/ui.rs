use crate::cli::Context;
use crate::error::{Error, Exit, Result};

/// Read and decide on one live screen (a person only)
///
/// It shows the line, each proposal's diff, flags, review and logs, and what is ready to promote. One key approves the
/// commit that is on screen; `?` lists the others.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa ui\n  esclusa -C ~/project ui")]
pub struct Args {}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        if context.json {
            return Err(Error::new("the screen has no JSON").hint("run `esclusa status --json`").exit(Exit::Usage));
        }
        crate::tui::run(context.desk()?, context.caller.person("use this screen")?).map(|()| Exit::Done)
    }
}
