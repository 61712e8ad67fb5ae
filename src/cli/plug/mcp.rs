use crate::cli::Context;
use crate::error::{Exit, Result};

/// Serve the agents' commands over the Model Context Protocol, on stdin and stdout
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa agents install    has your agents start this server\n  esclusa mcp")]
pub struct Args {}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        crate::mcp::serve(&context.dir).map(|()| Exit::Done)
    }
}
