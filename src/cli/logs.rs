use std::time::Duration;

use super::console::{self, BOLD, DIM, paint};
use super::{Context, names, render};
use crate::desk::explain;
use crate::error::{Exit, Result};
use crate::queue::{ProposalView, StepStatus};

/// Show the logs of a proposal's run of the gate, the failed step last
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa logs 3\n  esclusa logs 3 --step test")]
pub struct Args {
    /// A number or a branch
    #[arg(add = names::open_proposals())]
    id: String,
    /// Only this step's log
    #[arg(long, value_name = "STEP")]
    step: Option<String>,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let desk = context.desk()?;
        let (proposal, logs) = desk.logs(&self.id)?;
        let mut logs: Vec<_> =
            logs.filter(|log| self.step.as_ref().is_none_or(|name| *name == log.step.name)).collect();
        logs.sort_by_key(|log| log.step.status == StepStatus::Failed);
        if context.json {
            console::json(&serde_json::json!({"id": proposal.id, "steps": logs}));
        } else if logs.is_empty() {
            let names: Vec<_> = proposal.steps.iter().map(|run| &run.name).collect();
            let others = if names.is_empty() {
                String::new()
            } else {
                format!(" There are logs of {}.", crate::text::list(&names))
            };
            console::say(format!(
                "{}\nNo such step has run on it.{others}",
                explain::headline(&ProposalView::from(&proposal))
            ));
        } else {
            console::paged(&desk.site.repo, |output| {
                logs.iter().try_for_each(|log| {
                    console::put(
                        output,
                        format!(
                            "{} {}",
                            paint(BOLD, "==>"),
                            render::step(&log.step, Duration::from_millis(log.step.millis))
                        ),
                    )?;
                    match (&log.text, &log.path) {
                        (Some(text), _) if !text.is_empty() => console::put(output, text),
                        (None, Some(_)) => {
                            console::put(output, paint(DIM, "This log has been removed, as old logs are."))
                        }
                        _ => Ok(()),
                    }
                })
            })?;
        }
        Ok(Exit::Done)
    }
}
