use serde_json::json;

use super::{Context, console};
use crate::desk::ForeignMove;
use crate::error::{Exit, Result};

/// Stop landings, and gating for the line, until `resume` (a person only)
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa pause")]
pub struct Pause {}

/// Start the line again, and retry held proposals (a person only)
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa resume\n  esclusa resume --accept")]
pub struct Resume {
    /// If stage was moved behind esclusa's back: send the new commits through the gate
    #[arg(long)]
    accept: bool,
    /// If stage was moved behind esclusa's back: put it back, and keep the new commits on a branch
    #[arg(long, conflicts_with = "accept")]
    restore: bool,
}

impl Pause {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        context.desk()?.pause(&context.caller.person("pause the line")?)?;
        context.answer(&json!({"paused": true}), || {
            console::say("the line is paused; nothing lands until `esclusa resume`")
        });
        Ok(Exit::Done)
    }
}

impl Resume {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let (desk, person) = (context.desk()?, context.caller.person("resume the line")?);
        let (rescued, proposal) = match (self.accept, self.restore) {
            (false, false) => desk.resume(&person).map(|()| (None, None))?,
            (accept, _) => {
                desk.settle_moved_stage(&person, if accept { ForeignMove::Accept } else { ForeignMove::Restore })?
            }
        };
        context.answer(&json!({"paused": false, "rescued": rescued, "proposal": proposal}), || {
            console::say("the line is moving");
            rescued
                .iter()
                .for_each(|branch| console::say(format!("what was put on stage is kept on the branch {branch}")));
            proposal.iter().for_each(|id| {
                console::say(format!("it is proposal {id}, first in line; follow it with `esclusa wait {id}`"))
            });
        });
        Ok(Exit::Done)
    }
}
