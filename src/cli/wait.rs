use std::time::Duration;

use super::console::{self, YELLOW};
use super::{Context, names, progress, render};
use crate::config::Span;
use crate::desk::{Desk, Until, Waited};
use crate::error::{Error, Exit, Result};

/// Block until only a person can move a proposal on
///
/// Exits 0 if it landed, 3 if it needs a person, 10 if it is red, 11 on a conflict, and 12 if the time ran out.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa wait\n  esclusa wait 3 4 --timeout 5m\n  esclusa wait --idle")]
pub struct Args {
    /// Numbers or branches [default: this worktree's proposal, or else all open ones]
    #[arg(value_name = "ID", add = names::open_proposals())]
    ids: Vec<String>,
    /// Wait until the conductor has nothing left to do
    #[arg(long)]
    idle: bool,
    /// Give up after this long, such as 90s or 5m
    #[arg(long, value_name = "D", value_parser = seconds_or_span)]
    timeout: Option<Duration>,
}

fn seconds_or_span(words: &str) -> Result<Duration, String> {
    words
        .parse::<u32>()
        .map(|seconds| Duration::from_secs(seconds.into()))
        .or_else(|_| words.parse::<Span>().map(|span| span.0))
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let desk = context.desk()?;
        answer(context, &follow(&desk, &desk.awaited(&self.ids, self.idle)?, self.timeout)?)
    }
}

pub(super) fn follow(desk: &Desk, until: &Until, timeout: Option<Duration>) -> Result<Waited> {
    progress::watching(&until.ids, timeout, |observer| desk.wait(until, observer))
}

pub(super) fn answer(context: &Context, waited: &Waited) -> Result<Exit> {
    context.answer(&as_json(waited), || report(waited));
    Ok(waited.exit)
}

pub(super) fn as_json(waited: &Waited) -> serde_json::Value {
    serde_json::json!({"proposals": waited.proposals, "obstacle": waited.obstacle.as_ref().map(Error::in_full)})
}

pub(super) fn report(waited: &Waited) {
    waited.proposals.iter().for_each(|view| console::say(render::proposal(view)));
    waited.obstacle.iter().for_each(|obstacle| console::say(console::labelled("note:", YELLOW, obstacle)));
    match waited.exit {
        Exit::Waiting => console::say("still waiting; run the same command to go on"),
        Exit::Done if waited.proposals.is_empty() => console::say("nothing is left to wait for"),
        _ => {}
    }
}
