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
/// The guard's name in git's settings, and that of its script there.
const NAMED: &str = "esclusa-guard";
const SIGNATURE: &str = "# esclusa's guard:";

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Guard {
    On,
    /// `esclusa init` puts it back.
    Missing,
    /// `core.hooksPath` names a folder that belongs to another tool or to other repositories too, and git is too old
    /// to take a hook from its settings.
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

    fn named_script(&self) -> PathBuf {
        self.site.repo.common.join("hooks").join(NAMED)
    }

    /// Where the guard belongs, if git can be made to run it.
    fn guards_place(&self) -> Result<Option<PathBuf>> {
        if let Some(folder) = self.hooks()? {
            return Ok(Some(folder.join(HOOK)));
        }
        // Without this setting, esclusa could not get its own moves past the guard.
        let known = self.site.repo.git().args(["help", "--config"]).text()?;
        Ok(known.lines().any(|key| key == "hook.<event>.enabled").then(|| self.named_script()))
    }

    pub fn guard(&self) -> Result<Guard> {
        let Some(hook) = self.guards_place()? else { return Ok(Guard::HooksElsewhere) };
        let is_listed = || {
            let listed = self.site.repo.git_here().args(["hook", "list", HOOK]).text();
            listed.is_ok_and(|names| names.lines().any(|name| name == NAMED))
        };
        let runs = hook.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o100 != 0)
            && (hook.ends_with(HOOK) || is_listed());
        Ok(if runs && is_ours(&hook) { Guard::On } else { Guard::Missing })
    }

    pub(super) fn install_guard(&self, queue: &Queue) -> Result<Guard> {
        let Some(hook) = self.guards_place()? else { return Ok(Guard::HooksElsewhere) };
        let previous = hook.with_file_name(PREVIOUS);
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
        if hook.ends_with(HOOK) { self.remove_named_guard() } else { self.name_the_guard() }.map(|()| Guard::On)
    }

    fn name_the_guard(&self) -> Result<()> {
        // git adds the arguments. Slots read these settings too, and have no such script.
        let command = format!(
            "guard=\"$(git rev-parse --git-common-dir)/hooks/{NAMED}\"; [ ! -x \"$guard\" ] || exec \"$guard\""
        );
        // In this order, since an event with no command is an error to git.
        for (key, value) in [("command", command.as_str()), ("event", HOOK)] {
            self.site.repo.git().args(["config", "--local", &format!("hook.{NAMED}.{key}"), value]).run()?;
        }
        Ok(())
    }

    fn remove_named_guard(&self) -> Result<()> {
        if !self.named_script().exists() {
            return Ok(());
        }
        let git = self.site.repo.git().args(["config", "--local", "--remove-section", &format!("hook.{NAMED}")]);
        // 128: there is no such section.
        git.output_among(&[0, 128])?;
        fs::remove_file(self.named_script()).context("could not remove the guard")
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
        self.remove_named_guard()
    }
}

fn is_ours(hook: &std::path::Path) -> bool {
    fs::read_to_string(hook).is_ok_and(|script| script.contains(SIGNATURE))
}
