use std::io::{IsTerminal, Write};

use anstyle::Style;

use super::console::{self, BOLD, CYAN, GREEN, RED, paint};
use super::{Context, names};
use crate::error::{Exit, Result};
use crate::text;

/// Show what a proposal changes
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa diff 3\n  esclusa diff 3 --stat")]
pub struct Args {
    /// A number or a branch
    #[arg(add = names::open_proposals())]
    id: String,
    /// Only the files, and how much each changes
    #[arg(long)]
    stat: bool,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let desk = context.desk()?;
        let (proposal, git) = desk.diff(&self.id, &[if self.stat { "--stat" } else { "--patch" }])?;
        if context.json {
            console::json(
                &serde_json::json!({"id": proposal.id, "commit": proposal.commit, "diff": String::from_utf8_lossy(&git.run()?)}),
            );
            return Ok(Exit::Done);
        }
        let on_terminal = std::io::stdout().is_terminal();
        console::paged(&desk.site.repo, |output| {
            git.stream(|diff| {
                let mut line = Vec::new();
                while diff.read_until(b'\n', &mut line)? > 0 {
                    write_line(output, &line, on_terminal)?;
                    line.clear();
                }
                Ok(())
            })
        })?;
        Ok(Exit::Done)
    }
}

fn write_line(output: &mut dyn Write, line: &[u8], on_terminal: bool) -> std::io::Result<()> {
    // Off a terminal it stays a patch that applies, unless the line could steer one further down the pipe.
    if !on_terminal && !line.contains(&0x1b) {
        return output.write_all(line);
    }
    let line = text::visible(String::from_utf8_lossy(line).trim_end_matches('\n'));
    let styles = [("diff ", BOLD), ("+++ ", BOLD), ("--- ", BOLD), ("+", GREEN), ("-", RED), ("@@", CYAN)];
    let style = styles.into_iter().find(|(start, _)| line.starts_with(start)).map_or(Style::new(), |(_, style)| style);
    output.write_all((paint(style, line) + "\n").as_bytes())
}
