//! The commands that plug agents in.

use super::Context;
use crate::error::{Exit, Result};

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub(super) fn run(self, _context: &Context) -> Result<Exit> {
        match self {}
    }
}
