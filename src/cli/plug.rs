//! The commands that plug agents in.

mod agents;
mod hook;
mod mcp;
mod review;

use super::Context;
use crate::error::{Exit, Result};

#[derive(clap::Subcommand)]
pub enum Command {
    Review(review::Args),
    Agents(agents::Args),
    Mcp(mcp::Args),
    Hook(hook::Args),
}

impl Command {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Review(args) => args.run(context),
            Self::Agents(args) => args.run(context),
            Self::Mcp(args) => args.run(context),
            Self::Hook(args) => Ok(args.run(context)),
        }
    }
}
