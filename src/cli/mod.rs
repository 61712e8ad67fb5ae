//! The command line: parse, call the desk, render. A file per command.

mod approve;
mod care;
mod check;
mod console;
mod demo;
mod diff;
mod history;
mod init;
mod line;
mod logs;
mod names;
mod plug;
mod progress;
mod promote;
mod propose;
mod reject;
mod render;
mod revert;
mod run;
mod show;
mod start;
mod status;
mod update;
mod wait;
mod withdraw;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand};
use serde::Serialize;

use crate::desk::{Caller, Desk};
use crate::error::{Exit, Result};
use crate::{conductor, git, process};

const OVERVIEW: &str = "\
Examples:
  esclusa init                     set this repository up
  esclusa start login -- claude    give an agent a worktree of its own
  esclusa propose                  (the agent) offer the committed work
  esclusa approve 1                (you) read it, and let it land on stage
  esclusa promote                  (you) move main to stage

Exit codes: 0 done or green, 1 error, 2 usage, 3 needs a person, 10 red, 11 conflict, 12 still waiting.";

/// Run many coding agents on one repository without breaking main
#[derive(Parser)]
#[command(name = "esclusa", version, after_help = OVERVIEW, max_term_width = 110)]
pub struct Cli {
    /// Run as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR", value_hint = clap::ValueHint::DirPath, help_heading = "Global options")]
    dir: Option<PathBuf>,
    /// Answer in JSON
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Show each git command
    #[arg(short, long, global = true, help_heading = "Global options")]
    verbose: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Init(init::Args),
    Start(start::Args),
    Check(check::Args),
    Propose(propose::Args),
    Wait(wait::Args),
    Update(update::Args),
    Withdraw(withdraw::Args),
    Status(status::Args),
    Show(show::Args),
    Diff(diff::Args),
    Logs(logs::Args),
    History(history::Args),
    Approve(approve::Args),
    Reject(reject::Args),
    Promote(promote::Args),
    Revert(revert::Args),
    Pause(line::Pause),
    Resume(line::Resume),
    Run(run::Args),
    #[command(flatten)]
    Care(care::Command),
    #[command(flatten)]
    Plug(plug::Command),
}

/// Where and for whom a command runs.
struct Context {
    dir: PathBuf,
    caller: Caller,
    json: bool,
}

impl Context {
    fn desk(&self) -> Result<Desk> {
        Desk::open(&self.dir, self.caller)
    }

    /// Prints the answer: `value` for scripts, or what `for_people` prints.
    fn answer(&self, value: &impl Serialize, for_people: impl FnOnce()) {
        if self.json { console::json(value) } else { for_people() }
    }
}

/// Returns the exit code.
pub fn main() -> i32 {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    match (arguments.get(1).and_then(|first| first.to_str()), arguments.get(2..).unwrap_or_default()) {
        (Some(process::keeper::COMMAND), rest) => return process::keeper::main(rest),
        (Some(conductor::COMMAND), [git_common_dir]) => return conductor::main(git_common_dir.as_ref()),
        _ => {}
    }
    clap_complete::CompleteEnv::with_factory(Cli::command).var(names::COMPLETE).complete();
    let cli = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        // To an agent, a hook's exit code 2 is an order to block.
        Err(error) if error.use_stderr() && arguments.get(1).is_some_and(|first| first == "hook") => {
            let _ = error.print();
            return Exit::Done as i32;
        }
        Err(error) => error.exit(),
    };
    if cli.verbose {
        git::show_commands();
    }
    let context =
        Context { dir: cli.dir.unwrap_or_else(|| ".".into()), caller: Caller::of_this_process(), json: cli.json };
    execute(&context, cli.command) as i32
}

fn execute(context: &Context, command: Option<Command>) -> Exit {
    let result = match command.unwrap_or(Command::Status(status::Args::default())) {
        Command::Demo(args) => args.run(context),
        Command::Init(args) => args.run(context),
        Command::Start(args) => args.run(context),
        Command::Check(args) => args.run(context),
        Command::Propose(args) => args.run(context),
        Command::Wait(args) => args.run(context),
        Command::Update(args) => args.run(context),
        Command::Withdraw(args) => args.run(context),
        Command::Status(args) => args.run(context),
        Command::Show(args) => args.run(context),
        Command::Diff(args) => args.run(context),
        Command::Logs(args) => args.run(context),
        Command::History(args) => args.run(context),
        Command::Approve(args) => args.run(context),
        Command::Reject(args) => args.run(context),
        Command::Promote(args) => args.run(context),
        Command::Revert(args) => args.run(context),
        Command::Pause(args) => args.run(context),
        Command::Resume(args) => args.run(context),
        Command::Run(args) => args.run(context),
        Command::Care(command) => command.run(context),
        Command::Plug(command) => command.run(context),
    };
    result.unwrap_or_else(|error| {
        console::error(&error);
        context.answer(&serde_json::json!({"error": error.message, "hint": error.hint}), || {});
        error.exit
    })
}
