use super::Context;
use super::console::{self, RED, paint};
use crate::error::{Exit, Result};

/// Merge stage into this worktree
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa update\n  esclusa update --main")]
pub struct Args {
    /// Merge main instead
    #[arg(long)]
    main: bool,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let updated = context.desk()?.update(self.main)?;
        updated.warnings.iter().for_each(|warning| console::warn(warning));
        context.answer(&updated, || match updated.next_step() {
            None => console::say(updated.headline()),
            Some(next) => console::say(format!("{}\n{}", paint(RED.bold(), updated.headline()), console::hint(next))),
        });
        Ok(if updated.conflicts.is_empty() { Exit::Done } else { Exit::Conflict })
    }
}
