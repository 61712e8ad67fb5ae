use serde::Serialize;
use similar::TextDiff;

use crate::agents::Tool;
use crate::agents::install::{self, Action, Change, Note};
use crate::cli::Context;
use crate::cli::console::{self, BOLD, paint};
use crate::error::{Exit, Result};
use crate::git::Repo;
use crate::store::Store;
use crate::text;

/// Plug coding agents in: instructions, the MCP server and hooks
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa agents install\n  esclusa agents install claude codex --dry-run\n  \
    esclusa agents uninstall")]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Add esclusa to this checkout's agent settings [default: for the tools on your PATH, or else all]
    Install(Options),
    /// Take it out again [default: for all tools]
    Uninstall(Options),
}

#[derive(clap::Args)]
struct Options {
    /// The tools whose settings to change
    #[arg(value_name = "TOOL")]
    tools: Vec<Tool>,
    /// Show the change, and write nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize)]
struct Report {
    tools: Vec<Tool>,
    dry_run: bool,
    changes: Vec<Changed>,
    notes: Vec<Note>,
}

#[derive(Serialize)]
struct Changed {
    path: String,
    action: &'static str,
    diff: String,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let (action, Options { mut tools, dry_run }) = match self.verb {
            Verb::Install(options) => (Action::Install, options),
            Verb::Uninstall(options) => (Action::Uninstall, options),
        };
        if tools.is_empty() && action == Action::Install {
            tools.extend(Tool::ALL.into_iter().filter(|tool| tool.is_on_path()));
        }
        let tools: Vec<_> = Tool::ALL.into_iter().filter(|tool| tools.is_empty() || tools.contains(tool)).collect();
        let repo = Repo::discover(&context.dir)?;
        let store = Store::new(&repo.common);
        let plan = install::plan(repo.require_worktree()?, store.dir(), &tools, action)?;
        if !dry_run {
            plan.apply()?;
        }
        let report = Report { tools, dry_run, changes: plan.changes.iter().map(changed).collect(), notes: plan.notes };
        context.answer(&report, || console::say(describe(&report)));
        let written = report.changes.iter().map(|change| change.path.as_str());
        let ignored = repo.ignored(written.filter(|_| action == Action::Install)).unwrap_or_default();
        if !ignored.is_empty() {
            console::warn(&format!(
                "git ignores {}, which new worktrees would lack; use `git add --force`",
                text::list(&ignored)
            ));
        }
        if action == Action::Install && !store.has_queue() {
            console::warn("esclusa is not set up in this repository yet; run `esclusa init`");
        }
        Ok(Exit::Done)
    }
}

fn changed(change: &Change) -> Changed {
    let path = change.path.to_string_lossy().into_owned();
    let [before, after] =
        [&change.before, &change.after].map(|bytes| text::decode(bytes.as_deref().unwrap_or_default()));
    let diff = TextDiff::from_lines(&before, &after).unified_diff().header(&path, &path).to_string();
    let action = match (&change.before, &change.after) {
        (None, _) => "created",
        (_, None) => "removed",
        _ => "changed",
    };
    Changed { path, action, diff }
}

fn describe(report: &Report) -> String {
    let line = |change: &Changed| match report.dry_run {
        true => text::visible(&change.diff),
        false => format!("{} {}\n", change.action, text::line(&change.path)),
    };
    let mut words: String = report.changes.iter().map(line).collect();
    if words.is_empty() {
        words += "nothing to change\n";
    }
    for notes in report.notes.chunk_by(|one, other| one.tool == other.tool) {
        words += &format!("\n{}\n", paint(BOLD, notes[0].tool.title()));
        words.extend(notes.iter().map(|note| format!("  - {}\n", text::line(&note.text))));
    }
    let next = match report.dry_run {
        _ if report.changes.is_empty() => return words,
        true => "nothing was written; run it without --dry-run",
        false => {
            "commit these files and let that commit land (`esclusa status` shows it): new worktrees start from stage"
        }
    };
    format!("{words}\n{}", console::hint(next))
}
