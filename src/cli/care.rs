//! The commands for looking after a repository.

mod clean;
mod doctor;
mod generate;
mod stats;
mod ui;
mod uninstall;

use super::Context;
use crate::error::{Exit, Result};

#[derive(clap::Subcommand)]
pub enum Command {
    Ui(ui::Args),
    Stats(stats::Args),
    Doctor(doctor::Args),
    Clean(clean::Args),
    Uninstall(uninstall::Args),
    Completions(generate::Completions),
    Man(generate::Man),
    Schema(generate::Schema),
}

impl Command {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Ui(args) => args.run(context),
            Self::Stats(args) => args.run(context),
            Self::Doctor(args) => args.run(context),
            Self::Clean(args) => args.run(context),
            Self::Uninstall(args) => args.run(context),
            Self::Completions(args) => args.run(context),
            Self::Man(args) => args.run(context),
            Self::Schema(args) => args.run(context),
        }
    }
}
