//! The commands for looking after a repository.

mod ui;

use super::Context;
use crate::error::{Exit, Result};

#[derive(clap::Subcommand)]
pub enum Command {
    Ui(ui::Args),
}

impl Command {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Ui(args) => args.run(context),
        }
    }
}
