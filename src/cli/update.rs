use super::Context;
use super::console::{self, RED, paint};
use crate::error::{Exit, Result};
use crate::text;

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
        let merged = text::line(&updated.merged);
        context.answer(&updated, || match &updated.conflicts[..] {
            [] if updated.changed => console::say(format!("merged {merged}; HEAD is now {}", updated.commit.short())),
            [] => console::say(format!("this worktree has all of {merged} already")),
            files => {
                console::say(paint(RED.bold(), format!("merging {merged} conflicts in {}", text::list(files))));
                console::say(console::hint("edit those files, `git add` them, `git commit`, then `esclusa propose`; `git merge --abort` gives up"));
            }
        });
        Ok(if updated.conflicts.is_empty() { Exit::Done } else { Exit::Conflict })
    }
}
