//! Reading and moving refs, and making what they point at survive a power cut.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::Repo;
use crate::error::{Context, Result};
use crate::queue::Oid;

/// Keeps each proposed commit from being collected, under its own id.
pub const PINS: &str = "refs/esclusa/pins/";
/// Keeps the accepted `stage`, with its squashed commits, even if the branch is moved.
pub const STAGE_PIN: &str = "refs/esclusa/stage";

/// How long git waits for a lock that someone else holds.
const LOCK_PATIENCE: [&str; 3] =
    ["core.filesRefLockTimeout=2000", "core.packedRefsTimeout=2000", "reftable.lockTimeout=2000"];

pub fn branch_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

impl Repo {
    pub fn branch(&self, branch: &str) -> Result<Option<Oid>> {
        self.objects.find(&branch_ref(branch))
    }

    /// The tips of those of these branches that exist, and perhaps of others.
    pub fn branches(&self, names: &[String]) -> Result<HashMap<String, Oid>> {
        if names.len() < 50 {
            return names
                .iter()
                .filter_map(|name| Some(self.branch(name).transpose()?.map(|tip| (name.clone(), tip))))
                .collect();
        }
        let listed =
            self.git().args(["for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads"]).text()?;
        Ok(listed
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter_map(|(tip, name)| Some((name.to_owned(), Oid::parse(tip)?)))
            .collect())
    }

    pub fn is_branch_name(&self, name: &str) -> Result<bool> {
        Ok(!name.starts_with('-')
            && name != "HEAD"
            && self.git().args(["check-ref-format", &branch_ref(name)]).test()?)
    }

    /// Runs `update-ref` instructions as one transaction. A kill of esclusa ends the input, and git then rolls back.
    fn transact(&self, why: &str, instructions: &str, durable: bool) -> Result<()> {
        let git = LOCK_PATIENCE.iter().fold(self.git(), |git, setting| git.config(setting));
        let git = if durable { git.durable() } else { git };
        let git = git.without_hooks().uninterruptible().args(["update-ref", "--no-deref", "-m", why, "--stdin"]);
        let (result, was_killed) = git.input(format!("start\n{instructions}commit\n")).run_noting_a_kill();
        for line in instructions.lines().filter(|_| was_killed) {
            let mut words = line.split(' ').skip(1);
            self.remove_ref_lock(words.next().unwrap_or_default(), words.next().and_then(Oid::parse).as_ref());
        }
        result
    }

    /// Moves a branch only if it is at `from` (`None`: does not exist), and sets `pins` with it. Durable on return.
    pub fn move_branch(
        &self,
        branch: &str,
        from: Option<&Oid>,
        to: &Oid,
        pins: &[(&str, &Oid)],
        why: &str,
    ) -> Result<()> {
        let name = branch_ref(branch);
        let mut instructions = match from {
            Some(from) => format!("update {name} {to} {from}\n"),
            None => format!("create {name} {to}\n"),
        };
        instructions.extend(pins.iter().map(|(pin, oid)| format!("update {pin} {oid}\n")));
        let swap = || self.transact(why, &instructions, true);
        swap().or_else(|error| {
            // Only an earlier try of this very move can have left a lock with this id in it.
            let is_ours = fs::read_to_string(self.common.join(format!("{name}.lock")))
                .is_ok_and(|held| held.trim() == to.as_str());
            let locks = pins.iter().map(|(pin, _)| *pin).chain(is_ours.then_some(name.as_str()));
            if locks.filter(|name| self.remove_ref_lock(name, None)).count() > 0 { swap() } else { Err(error) }
        })?;
        pins.iter().map(|(pin, _)| *pin).chain([name.as_str()]).try_for_each(|name| self.sync_ref(name))
    }

    /// Sets one of esclusa's own refs.
    pub fn set_own_ref(&self, name: &str, oid: &Oid, durable: bool) -> Result<()> {
        let set = || self.transact("esclusa", &format!("update {name} {oid}\n"), durable);
        // Nobody else writes these refs, so a lock that outlasts git's patience was left by a crash.
        set().or_else(|error| if self.remove_ref_lock(name, None) { set() } else { Err(error) })?;
        if durable { self.sync_ref(name) } else { Ok(()) }
    }

    pub fn pin(&self, commit: &Oid) -> Result<()> {
        self.set_own_ref(&format!("{PINS}{commit}"), commit, true)
    }

    pub fn delete_own_refs(&self, names: impl IntoIterator<Item = String>) -> Result<()> {
        let instructions: String = names.into_iter().map(|name| format!("delete {name}\n")).collect();
        if instructions.is_empty() { Ok(()) } else { self.transact("esclusa", &instructions, false) }
    }

    /// Removes a ref's lock file; with `holding`, only if git had got no further than writing that id into it.
    pub fn remove_ref_lock(&self, name: &str, holding: Option<&Oid>) -> bool {
        let lock = self.common.join(format!("{name}.lock"));
        let is_ours = |content: String| holding.is_none_or(|oid| oid.as_str().starts_with(content.trim()));
        fs::read_to_string(&lock).is_ok_and(is_ours) && fs::remove_file(lock).is_ok()
    }

    /// git syncs no directory, so a ref that it renamed into place could still vanish.
    pub fn sync_ref(&self, name: &str) -> Result<()> {
        let file = self.common.join(name);
        let folders = file.ancestors().skip(1).take_while(|folder| *folder != self.common);
        folders.chain([self.common.join("reftable").as_path()]).try_for_each(sync_if_present)
    }

    /// Syncs objects that anyone wrote. git syncs packs itself, but not loose objects or any directory.
    pub fn sync_objects(&self, objects: &[Oid]) -> Result<()> {
        let store = self.common.join("objects");
        let loose = objects.iter().map(|oid| store.join(&oid.as_str()[..2]).join(&oid.as_str()[2..]));
        self.sync_files(&loose.collect::<Vec<_>>())?;
        [store.join("pack"), store].iter().try_for_each(|folder| sync_if_present(folder))
    }

    /// Syncs those of `files` that exist, and their folders. All are on one file system.
    pub fn sync_files(&self, files: &[PathBuf]) -> Result<()> {
        let folders: BTreeSet<_> =
            files.iter().filter_map(|file| file.parent()).filter(|folder| folder.is_dir()).collect();
        #[cfg(target_os = "linux")]
        if let Some(folder) = folders.first().filter(|_| files.len() > 500) {
            return File::open(folder).and_then(|folder| Ok(rustix::fs::syncfs(folder)?)).context("could not sync");
        }
        files.iter().filter(|file| file.is_file()).map(PathBuf::as_path).chain(folders).try_for_each(sync_if_present)
    }
}

fn sync_if_present(path: &Path) -> Result<()> {
    // A plain fsync: on macOS the state write that follows flushes the drive, once for all.
    match File::open(path).and_then(|file| Ok(rustix::fs::fsync(file)?)) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        other => other.context(format_args!("could not sync {}", path.display())),
    }
}
