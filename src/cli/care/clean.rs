use crate::cli::Context;
use crate::cli::console::{self, BOLD, DIM, GREEN, paint};
use crate::desk::care::{Clean, Cleaned, Litter, size};
use crate::error::{Exit, Result};
use crate::text;

/// Remove landed worktrees and their branches, old logs and spare slots
///
/// It removes only worktrees that `start` made, and says why each of the others stays. Unlanded commits, uncommitted
/// changes, untracked files and ignored files of value are never removed.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa clean --dry-run\n  esclusa clean\n  esclusa clean --slots")]
pub struct Args {
    /// Only say what would go
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Remove every idle slot too; the next run of the gate starts cold
    #[arg(long)]
    slots: bool,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let cleaned = context.desk()?.clean(Clean { dry_run: self.dry_run, all_slots: self.slots })?;
        context.answer(&cleaned, || console::say(describe(&cleaned)));
        Ok(Exit::Done)
    }
}

fn describe(cleaned: &Cleaned) -> String {
    let (verb, total) = if cleaned.dry_run { ("would remove", "would free") } else { ("removed", "freed") };
    let (verb, mut lines) = (paint(GREEN, verb), Vec::new());
    let of = |kind| cleaned.removed.iter().filter(move |removed| removed.kind == kind);
    let named =
        [(Litter::Worktree, "worktree"), (Litter::Branch, "branch"), (Litter::Slot, "slot"), (Litter::Cache, "cache")];
    for (kind, noun) in named {
        lines.extend(of(kind).map(|removed| format!("{verb} {noun} {}", text::line(&removed.name))));
    }
    for (kind, noun) in [(Litter::Log, "old record"), (Litter::Pin, "spare pin")] {
        let count = Some(of(kind).count()).filter(|count| *count > 0);
        lines.extend(count.map(|count| format!("{verb} {}", text::count(count, noun))));
    }
    let kept = cleaned.kept.iter().map(|kept| text::line(&format!("{}: {}", kept.name, kept.why)));
    lines.extend(kept.map(|kept| format!("{} {kept}", paint(DIM, "kept"))));
    lines.push(match cleaned.removed.iter().map(|removed| removed.bytes).reduce(|sum, bytes| sum + bytes) {
        Some(bytes) => paint(BOLD, format!("{total} {}", size(bytes))),
        None => "nothing to remove".to_owned(),
    });
    lines.join("\n")
}
