//! The guard: a `reference-transaction` hook that keeps everyone off `stage`, and agents off `main`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde::Serialize;

use super::Desk;
use super::caller::MARKERS;
use crate::error::{Context, Error, Result};
use crate::queue::Queue;
use crate::store::files::{self, Durability};

const HOOK: &str = "reference-transaction";
const PREVIOUS: &str = "reference-transaction.before-esclusa";
const SIGNATURE: &str = "# esclusa's guard:";

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Guard {
    On,
    /// `esclusa init` puts it back.
    Missing,
    /// `core.hooksPath` names a folder that belongs to another tool or to other repositories too.
    HooksElsewhere,
}

impl Desk {
    /// The folder in which git looks for hooks, if it is this repository's alone.
    fn hooks(&self) -> Result<Option<PathBuf>> {
        let repo = &self.site.repo;
        let folder =
            PathBuf::from(repo.git_here().args(["rev-parse", "--path-format=absolute", "--git-path", "hooks"]).text()?);
        Ok(Some(folder).filter(|folder| folder.starts_with(&repo.common)))
    }

    pub fn guard(&self) -> Result<Guard> {
        let Some(hook) = self.hooks()?.map(|folder| folder.join(HOOK)) else { return Ok(Guard::HooksElsewhere) };
        let runs = hook.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o100 != 0);
        Ok(if runs && is_ours(&hook) { Guard::On } else { Guard::Missing })
    }

    pub(super) fn install_guard(&self, queue: &Queue) -> Result<Guard> {
        let Some(folder) = self.hooks()? else { return Ok(Guard::HooksElsewhere) };
        let (hook, previous) = (folder.join(HOOK), folder.join(PREVIOUS));
        let quoted = |name: &str| shlex::try_quote(name).map(String::from).context("a branch name cannot be quoted");
        let markers: String = MARKERS.iter().map(|name| format!("${{{name}-}}")).collect();
        let script = include_str!("guard.sh").replacen("@MARKERS@", &markers, 1);
        let (start, end) = script.split_once("main=@MAIN@\nstage=@STAGE@").expect("the template names both branches");
        let script = format!(
            "{start}main={}\nstage={}{end}",
            quoted(&queue.head.main_branch)?,
            quoted(&queue.head.stage_branch)?
        );
        if hook.symlink_metadata().is_ok() && !is_ours(&hook) {
            if previous.exists() && fs::read(&previous).ok() != fs::read(&hook).ok() {
                return Err(Error::new(format!(
                    "{} was replaced, and {PREVIOUS} beside it holds an earlier hook",
                    hook.display()
                ))
                .hint("join the two into one, remove the other, and run `esclusa init` again"));
            }
            fs::rename(&hook, &previous).context("could not set the existing hook aside")?;
        }
        if fs::read(&hook).ok().as_deref() != Some(script.as_bytes()) {
            files::replace(&hook, script.as_bytes(), Durability::Synced)?;
        }
        fs::set_permissions(&hook, PermissionsExt::from_mode(0o755)).context("could not make the guard executable")?;
        Ok(Guard::On)
    }

    /// Removes the guard, and puts back the hook that was there before.
    pub fn remove_guard(&self, _: &super::Person) -> Result<()> {
        for folder in self.hooks()?.into_iter().chain([self.site.repo.common.join("hooks")]) {
            let hook = folder.join(HOOK);
            if is_ours(&hook) {
                fs::rename(folder.join(PREVIOUS), &hook)
                    .or_else(|_| fs::remove_file(&hook))
                    .context("could not remove the guard")?;
            }
        }
        Ok(())
    }
}

fn is_ours(hook: &std::path::Path) -> bool {
    fs::read_to_string(hook).is_ok_and(|script| script.contains(SIGNATURE))
}
