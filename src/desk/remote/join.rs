//! `init` in a clone whose `stage` is shared.

use std::sync::Arc;

use crate::desk::Desk;
use crate::error::{Error, Result};
use crate::gate::Definition;
use crate::git::branch_ref;
use crate::process::Cancel;
use crate::queue::{Oid, Tip};
use crate::text;

impl Desk {
    /// The settings on a shared `stage` that came with the clone. A protected `main` may not have them yet.
    pub(in crate::desk) fn cloned_gate(&self) -> Option<Arc<Definition>> {
        let objects = &self.site.repo.objects;
        let tip = objects.tip(&objects.find("refs/remotes/origin/stage").ok()??).ok()?;
        let gate = self.site.definition(&tip.tree).ok()?;
        (gate.config.remote.is_some() && gate.config.stage.as_deref().unwrap_or("stage") == "stage").then_some(gate)
    }

    /// The remote's `stage`, which starts at `own` if there is none. `local` is this clone's branch of that name,
    /// if it has commits that `main` lacks.
    pub(in crate::desk) fn join(&self, remote: &str, stage: &str, own: &Tip, local: Option<&Oid>) -> Result<Tip> {
        let (repo, remote) = (&self.site.repo, self.site.remote(remote)?);
        let found = match remote.branch(stage)? {
            Some(found) => found,
            None => {
                self.site.definition(&own.tree)?;
                match remote.swap(&branch_ref(stage), None, &own.commit, &Cancel::default()) {
                    Ok(()) => own.commit.clone(),
                    Err(error) => remote.branch(stage).ok().flatten().ok_or(error)?,
                }
            }
        };
        if !local.map_or(Ok(true), |local| repo.is_ancestor(local, &found))? {
            let (remote, quoted) = (remote.name(), text::quoted(stage));
            return Err(Error::new(format!("{stage} has commits that {stage} on {remote} lacks"))
                .hint(format!("run `git branch -m {quoted} earlier-stage`, then `esclusa init`, and propose that")));
        }
        repo.objects.tip(&found)
    }
}
