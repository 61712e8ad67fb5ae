use super::console::{self, GREEN, paint};
use super::{Context, progress, render};
use crate::desk::{Check, explain};
use crate::error::{Exit, Result};
use crate::queue::StepStatus;

/// Gate this worktree's work, uncommitted changes included, merged with stage
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa check\n  esclusa check --quick\n  esclusa check --only test --only lint")]
pub struct Args {
    /// Leave out the steps marked slow
    #[arg(long)]
    quick: bool,
    /// Run only this step, and those that it needs
    #[arg(long, value_name = "STEP")]
    only: Vec<String>,
    /// Leave out this step, unless another needs it
    #[arg(long, value_name = "STEP")]
    skip: Vec<String>,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let (desk, check) = (context.desk()?, Check { quick: self.quick, only: self.only, skip: self.skip });
        let checked = progress::watching(&[], None, |observer| desk.check(&check, observer))?;
        if checked.in_place {
            console::note(
                "This is a sandbox, so the check ran in the worktree itself, not merged with stage, and records no pass.",
            );
        }
        context.answer(&checked, || {
            let verdict = match &checked.reason {
                None if checked.partial => paint(GREEN.bold(), "green so far: some steps were left out"),
                None => paint(GREEN.bold(), "green"),
                Some(failure) => {
                    let log = checked
                        .steps
                        .iter()
                        .find(|run| run.status == StepStatus::Failed)
                        .and_then(|run| run.log.as_ref());
                    let log = log
                        .map(|log| format!("The whole log: {}\n", desk.site.store.path(log).display()))
                        .unwrap_or_default();
                    format!(
                        "{}{log}{}",
                        render::failure(failure),
                        console::hint(&explain::remedy_after_a_check(failure))
                    )
                }
            };
            console::say(render::steps(&checked.steps) + &verdict);
        });
        Ok(checked.exit())
    }
}
