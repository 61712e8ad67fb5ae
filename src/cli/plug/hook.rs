use std::io::{Read, Write};

use crate::agents::Tool;
use crate::agents::hook::{self, EventKind};
use crate::cli::Context;
use crate::error::Exit;

/// Answer a coding agent's hook; `esclusa agents install` sets this up
///
/// It reads the tool's event from stdin. Whatever goes wrong, it prints nothing and exits 0.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  echo '{}' | esclusa hook claude session-start")]
pub struct Args {
    /// Whose protocol to speak
    tool: Tool,
    /// What is happening
    event: EventKind,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Exit {
        std::panic::set_hook(Box::new(|_| {}));
        let _ = std::panic::catch_unwind(|| {
            let mut input = Vec::new();
            std::io::stdin().read_to_end(&mut input)?;
            let dir = std::path::absolute(&context.dir).unwrap_or_default();
            std::io::stdout().write_all(&hook::respond(self.tool, self.event, &input, &dir).unwrap_or_default())
        });
        Exit::Done
    }
}
