use super::console::{self, BOLD, GREEN, YELLOW, paint};
use super::{Context, progress, render};
use crate::error::{Exit, Result};
use crate::text;

const COMMITS_SHOWN: usize = 40;

/// Move main up to stage (a person only)
///
/// It runs the steps marked when = "promote", and any whose pass has expired, and then moves main to exactly the
/// commit that it showed.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa promote\n  esclusa promote --yes\n  esclusa promote --pr")]
pub struct Args {
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Open or update a pull request, for a protected main
    #[arg(long)]
    pr: bool,
    /// If the gate was changed outside this clone, do not also run the one from before
    #[arg(long)]
    new_gate: bool,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let (desk, person) = (context.desk()?, context.caller.person("promote")?);
        let mut shown = desk.promotable()?;
        shown.old_gate.take_if(|_| self.new_gate);
        let (main, count) = (text::line(&shown.main), text::count(shown.commits.len(), "commit"));
        if !shown.commits.is_empty() {
            console::note(paint(BOLD, format!("{count} for {main}:")));
            for commit in shown.commits.iter().take(COMMITS_SHOWN) {
                console::note(format!("  {} {}", paint(YELLOW, commit.commit.short()), commit.subject));
            }
            if shown.commits.len() > COMMITS_SHOWN {
                console::note(format!("  and {} more", shown.commits.len() - COMMITS_SHOWN));
            }
            if shown.old_gate.is_some() {
                console::warn("the gate was changed outside this clone, so the one from before must pass too");
            }
            if !self.yes {
                let to = shown.stage.tip.commit.short();
                let question = match &shown.shared {
                    _ if self.pr => format!("Open a pull request from {to} into {main}?"),
                    Some(shared) => format!("Move {main} to {to}, here and on {}?", shared.remote),
                    None => format!("Move {main} to {to}?"),
                };
                console::confirm(&question, "nothing was promoted")?;
            }
        }
        let promoted = progress::watching(&[], None, |observer| match self.pr {
            true => desk.promote_by_pull_request(&person, &shown, observer),
            false => desk.promote(&person, &shown, observer),
        })?;
        context.answer(&promoted, || match &promoted.reason {
            Some(failure) => {
                let or = if failure.old_gate { "; if that change to the gate is meant, add `--new-gate`" } else { "" };
                let hint = console::hint(&format!(
                    "{main} was not moved. Land a fix on stage, then run `esclusa promote` again{or}"
                ));
                console::say(render::steps(&promoted.steps) + &render::failure(failure) + &hint);
            }
            None if let Some(pull) = &promoted.pull_request => {
                console::say(paint(GREEN.bold(), format!("pull request {} offers {count} to {main}", pull.number)));
                console::say(&pull.url);
                console::say(console::hint("merge it on the forge; the next landing or promotion takes it back"));
            }
            None if promoted.promoted => {
                console::say(paint(GREEN.bold(), format!("{main} is now at {}, {count} further", promoted.to.short())))
            }
            None => console::say(format!("nothing to promote: {main} has all that has landed")),
        });
        Ok(promoted.reason.map_or(Exit::Done, |failure| failure.kind.exit()))
    }
}
