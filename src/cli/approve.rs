use super::{Context, console, names, render, wait};
use crate::desk::{ApproveOptions, Desk, Until, Waited, explain};
use crate::error::{Exit, Result};
use crate::queue::Id;
use crate::text;

/// Read proposals and let them land (a person only)
///
/// It shows the commits, the diffstat, the verdicts and the flags, asks, and then follows progress. Approval is of
/// exactly the commit shown. Ctrl-C only stops the watching.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  esclusa approve 3\n  esclusa approve --all\n  esclusa approve 3 4 5 --together --yes"
)]
pub struct Args {
    /// Numbers or branches
    #[arg(value_name = "ID", required_unless_present = "all", add = names::open_proposals())]
    ids: Vec<String>,
    /// All that await approval. With --yes, flagged ones are left out
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Gate them as one, and land them as one commit
    #[arg(long)]
    together: bool,
    /// Put them at the front of the line
    #[arg(long)]
    first: bool,
    /// Judge a change to the gate by the new gate alone
    #[arg(long)]
    new_gate: bool,
    /// Return at once
    #[arg(long)]
    no_wait: bool,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let (desk, person) = (context.desk()?, context.caller.person("approve")?);
        let options =
            ApproveOptions { together: self.together, first: self.first, new_gate: self.new_gate, unasked: self.yes };
        let selection = desk.select(&self.ids, options)?;
        for (view, why) in &selection.skipped {
            console::note(format!("skipped proposal {} ({}): {why}", view.id, text::line(view.name())));
        }
        let mut skipped: Vec<_> = selection.skipped.into_iter().map(|(view, _)| view).collect();
        if selection.briefs.is_empty() {
            let answer = serde_json::json!({"proposals": [], "skipped": skipped, "obstacle": null});
            context.answer(&answer, || console::say("nothing to approve"));
            return Ok(Exit::Done);
        }
        console::note(selection.briefs.iter().map(render::brief).collect::<String>());
        let shown: Vec<_> = selection.briefs.into_iter().map(|brief| brief.proposal).collect();
        if !self.yes {
            let how = [
                (self.together, " together"),
                (self.first, " first"),
                (self.new_gate, ", judged by the new gate alone"),
            ];
            let how: String = how.into_iter().filter(|(is_set, _)| *is_set).map(|(_, words)| words).collect();
            console::confirm(
                &format!("Approve {}{how}?", text::count(shown.len(), "proposal")),
                "nothing was approved",
            )?;
        }
        let approved = desk.approve(&person, &shown, options)?;
        for view in shown.iter().filter(|view| !approved.contains(&view.id)) {
            let now = desk.show(&view.id.to_string())?;
            console::note(format!("skipped, since it changed meanwhile: {}", explain::headline(&now)));
            skipped.push(now);
        }
        let waited = follow(&desk, approved, self.no_wait)?;
        let mut answer = wait::as_json(&waited);
        answer["skipped"] = serde_json::json!(skipped);
        context.answer(&answer, || wait::report(&waited));
        Ok(waited.exit)
    }
}

/// Follows approved proposals to their end, or only says where they stand.
pub(super) fn follow(desk: &Desk, ids: Vec<Id>, no_wait: bool) -> Result<Waited> {
    if !no_wait {
        return wait::follow(desk, &Until { ids, idle: false }, None);
    }
    let queue = desk.site.store.read()?;
    let proposals = desk.views(&queue, ids.iter().filter_map(|id| queue.get(*id)))?;
    Ok(Waited { proposals, exit: Exit::Done, obstacle: explain::obstacle(&queue) })
}
