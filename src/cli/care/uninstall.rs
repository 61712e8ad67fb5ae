use serde_json::json;

use crate::agents::{Tool, install};
use crate::cli::{Context, console};
use crate::config;
use crate::error::{Exit, Result};
use crate::text;

/// Remove esclusa from this repository (a person only)
///
/// It removes the guard, the state, the slots and esclusa's refs. Branches, worktrees and committed files stay, and a
/// proposed commit that no branch holds gets one under rescued/.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa uninstall\n  esclusa uninstall --guard-only")]
pub struct Args {
    /// Remove only the guard; `esclusa init` puts it back
    #[arg(long)]
    guard_only: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let (desk, person) = (context.desk()?, context.caller.person("remove esclusa")?);
        if self.guard_only {
            desk.remove_guard(&person)?;
            context
                .answer(&json!({"guard": "missing"}), || console::say("the guard is off; `esclusa init` puts it back"));
            return Ok(Exit::Done);
        }
        let site = &desk.site;
        console::note(text::visible(&format!(
            "This removes the guard, refs/esclusa/ and these folders, with the history of proposals and their logs:\n  {}\n  {}",
            site.store.dir().display(),
            site.cache.dir().display()
        )));
        if let Ok(open @ 1..) = site.store.read().map(|queue| queue.open().count()) {
            console::warn(&format!("{} will not land; the commits are kept", text::count(open, "open proposal")));
        }
        if let Ok(ahead @ 1..) = desk.status().map(|status| status.stage.ahead_of_main) {
            console::warn(&format!(
                "the stage branch has {} that main lacks; promote first, or keep that branch",
                text::count(ahead, "commit")
            ));
        }
        let plugged =
            Tool::ALL.into_iter().filter(|tool| site.primary().is_some_and(|root| install::is_installed(&root, *tool)));
        for tool in plugged {
            console::warn(&format!(
                "{} is still set up to call esclusa; `esclusa agents uninstall` undoes that",
                tool.title()
            ));
        }
        if !self.yes {
            console::confirm("Remove esclusa from this repository?", "nothing was removed")?;
        }
        if site.store.has_conductor() {
            console::note("waiting for the conductor to stop");
        }
        let done = desk.uninstall(&person)?;
        context.answer(&done, || {
            console::say(format!("esclusa is removed. Branches, worktrees and {} are as they were", config::FILE));
            done.rescued
                .iter()
                .for_each(|branch| console::say(format!("proposed work is kept on the branch {branch}")));
            let stores = done.submodule_commits.iter().map(|path| text::line(&path.to_string_lossy()));
            stores.for_each(|path| console::say(format!("commits of submodules are kept in {path}")));
        });
        Ok(Exit::Done)
    }
}
