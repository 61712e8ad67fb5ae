use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use super::{Context, console, progress, render};
use crate::error::{Error, Exit, Result};
use crate::git::REPOSITORY_VARIABLES;
use crate::text;

/// Make a worktree and the branch agent/NAME from stage, and print its path
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa start login -- claude\n  cd \"$(esclusa start login)\"")]
pub struct Args {
    /// Names the branch and the folder
    name: String,
    /// A command to run there, as an agent
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let desk = context.desk()?;
        let started = progress::watching(&[], None, |observer| desk.start(&self.name, observer))?;
        drop(desk);
        started.warnings.iter().for_each(|warning| console::warn(warning));
        context.answer(&started, || console::say(text::visible(&started.path.to_string_lossy())));
        if let Some(failure) = &started.reason {
            console::note(render::failure(failure));
            console::note(console::hint(&format!(
                "the worktree is there; `esclusa start {}` tries the setup again",
                text::quoted(&started.name)
            )));
            return Ok(Exit::Error);
        }
        let [program, arguments @ ..] = &self.command[..] else { return Ok(Exit::Done) };
        let mut command = std::process::Command::new(program);
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        let cause = command
            .args(arguments)
            .current_dir(&started.path)
            .env("PWD", &started.path)
            .env("ESCLUSA_AGENT", &started.name)
            .exec();
        // Not returned, which would print a second answer.
        let error = Error::new(format!("could not run {}: {cause}", program.display()));
        console::error(&error.hint("the worktree is ready; run the command again with that put right"));
        Ok(Exit::Error)
    }
}
