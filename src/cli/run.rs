use super::{Context, wait};
use crate::desk::Until;
use crate::error::{Exit, Result};

/// Conduct in the foreground until nothing is left to do, retrying held proposals
///
/// Nobody has to run this: any command starts a conductor when there is work. If one is at work already, this
/// follows it.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa run\n  esclusa -v run")]
pub struct Args {}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let desk = context.desk()?;
        let conductor = desk.take_the_seat()?.map(|conductor| std::thread::spawn(|| conductor.conduct()));
        let waited = wait::follow(&desk, &Until { ids: Vec::new(), idle: true }, None);
        conductor.map_or(Ok(()), |thread| thread.join().expect("the conductor does not panic"))?;
        wait::answer(context, &waited?)
    }
}
