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
#[command(after_help = "Examples:\n  esclusa promote\n  esclusa promote --yes")]
pub struct Args {
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let (desk, person) = (context.desk()?, context.caller.person("promote")?);
        let shown = desk.promotable()?;
        let (main, count) = (text::line(&shown.main), text::count(shown.commits.len(), "commit"));
        if !shown.commits.is_empty() {
            console::note(paint(BOLD, format!("{count} for {main}:")));
            for commit in shown.commits.iter().take(COMMITS_SHOWN) {
                console::note(format!("  {} {}", paint(YELLOW, commit.commit.short()), commit.subject));
            }
            if shown.commits.len() > COMMITS_SHOWN {
                console::note(format!("  and {} more", shown.commits.len() - COMMITS_SHOWN));
            }
            if !self.yes {
                console::confirm(
                    &format!("Move {main} to {}?", shown.stage.tip.commit.short()),
                    "nothing was promoted",
                )?;
            }
        }
        let promoted = progress::watching(&[], None, |observer| desk.promote(&person, &shown, observer))?;
        context.answer(&promoted, || match &promoted.reason {
            Some(failure) => {
                let hint = console::hint(&format!(
                    "{main} was not moved. Land a fix on stage, then run `esclusa promote` again"
                ));
                console::say(render::steps(&promoted.steps) + &render::failure(failure) + &hint);
            }
            None if promoted.promoted => {
                console::say(paint(GREEN.bold(), format!("{main} is now at {}, {count} further", promoted.to.short())))
            }
            None => console::say(format!("nothing to promote: {main} has all that has landed")),
        });
        Ok(promoted.reason.map_or(Exit::Done, |failure| failure.kind.exit()))
    }
}
