use super::{Context, approve, console, names, render};
use crate::error::{Exit, Result};

/// Take a landing back, through the gate (a person only)
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa revert 3")]
pub struct Args {
    /// The number or branch of a landed proposal
    #[arg(add = names::recent_landings())]
    id: String,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Return at once
    #[arg(long)]
    no_wait: bool,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let (desk, person) = (context.desk()?, context.caller.person("revert")?);
        let (drafted, brief) = desk.draft_revert(&person, &self.id)?;
        console::note(render::brief(&brief));
        if !self.yes {
            console::confirm("Send this through the gate?", "nothing was reverted")?;
        }
        super::wait::answer(context, &approve::follow(&desk, vec![desk.revert(&person, drafted)?], self.no_wait)?)
    }
}
