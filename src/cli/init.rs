use super::console::{self, BOLD, DIM, GREEN, paint};
use super::{Context, progress, render};
use crate::config;
use crate::desk::{Drafted, Guard, Init};
use crate::error::{Error, Exit, Result};
use crate::text;

/// Set this repository up: the gate, the stage branch and the guard
///
/// Without a committed esclusa.toml, it drafts one from the project or its gate script, tries it, shows it and
/// commits that file alone. It is safe to repeat.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa init\n  esclusa init --yes")]
pub struct Args {
    /// Commit the drafted settings without asking
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let init = Init::begin(&context.dir, context.caller)?;
        if let Some(drafted) = progress::watching(&[], None, |observer| init.draft(observer.show))? {
            present(&drafted);
            if let Some(refusal) = drafted.refusal() {
                init.write(&drafted)?;
                return Err(refusal);
            }
            if !self.yes && !context.caller.on_terminal {
                return Err(Error::new(format!("{} is not committed, since there is nobody to ask", config::FILE))
                    .hint("run `esclusa init --yes`")
                    .exit(Exit::NeedsPerson));
            }
            if !self.yes {
                console::confirm(&format!("Commit this as {}?", config::FILE), "nothing was committed")?;
            }
            init.write(&drafted)?;
            init.commit()?;
        }
        let done = init.finish()?;
        if done.guard != Guard::On {
            console::warn(
                "the guard is off, since core.hooksPath names a folder that is not this repository's alone. \
                esclusa still notices a moved stage, and stops",
            );
        }
        context.answer(&done, || {
            let headline = if done.created { "esclusa is set up" } else { "esclusa is set up already" };
            console::say(format!(
                "{}: work lands on {} and is promoted to {}",
                paint(GREEN.bold(), headline),
                done.stage,
                done.main
            ));
            console::say(format!("gate: {}", text::list(&done.steps)));
            console::say(console::hint("give an agent a worktree with `esclusa start NAME`"));
        });
        Ok(Exit::Done)
    }
}

fn present(drafted: &Drafted) {
    let source = if drafted.found.is_empty() {
        "as you wrote it".to_owned()
    } else {
        format!("drafted for {}", text::list(&drafted.found))
    };
    console::note(paint(BOLD, format!("{}, {source}:", config::FILE)));
    for line in text::visible(&drafted.toml).lines() {
        console::note(format!("  {}", if line.starts_with('#') { paint(DIM, line) } else { line.to_owned() }));
    }
    drafted.notes.iter().for_each(|note| console::note(format!("note: {}", text::line(note))));
    console::note(format!("\n{}\n{}", paint(BOLD, "On the project as it is:"), render::steps(&drafted.outcome.steps)));
    drafted.outcome.failure.iter().for_each(|failure| console::note(render::failure(failure)));
}
