//! Setting a repository up: its settings, its state, `stage` and the guard.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Caller, Desk, Guard, Snapshot};
use crate::config::{self, Config};
use crate::draft::{self, Project};
use crate::error::{Context, Error, Exit, Result};
use crate::failpoint::failpoint;
use crate::gate::{Run, Secrets, Site};
use crate::git::{Entry, Git, NewCommit, Repo, STAGE_PIN};
use crate::process::Cancel;
use crate::queue::{Oid, Outcome, Queue, Scope, Shared, Stage, StepStatus, Tip, Trial};
use crate::store::{Machine, Store};
use crate::text;

pub(super) const OLDEST_GIT: (u32, u32) = (2, 39);

pub struct Init {
    desk: Desk,
    main: String,
}

/// Settings that are not committed yet, and how their gate did on the project as it is.
pub struct Drafted {
    pub toml: String,
    /// What was recognised. Empty if the file was there already.
    pub found: Vec<String>,
    pub notes: Vec<String>,
    pub outcome: Outcome,
}

#[derive(Serialize)]
pub struct Initialised {
    pub main: String,
    pub stage: String,
    pub commit: Oid,
    pub steps: Vec<String>,
    pub guard: Guard,
    /// False if all was set up already.
    pub created: bool,
}

impl Init {
    pub fn begin(dir: &Path, caller: Caller) -> Result<Self> {
        let repo = Repo::discover(dir)?;
        if repo.git_version()? < OLDEST_GIT {
            return Err(
                Error::new("esclusa needs git 2.39 or newer").hint("upgrade git, then run `esclusa init` again")
            );
        }
        let store = Store::new(&repo.common);
        let queue = store.has_queue().then(|| store.read()).transpose()?;
        let main = queue.map_or_else(|| default_branch(&repo), |queue| Ok(queue.head.main_branch))?;
        let (identity, known) = (repo.identity()?, store.machine().ok());
        let primary = repo
            .worktrees()?
            .into_iter()
            .find(|worktree| !worktree.bare && repo.owns(&worktree.path) && worktree.path != repo.common);
        let primary = primary.and_then(|worktree| worktree.path.into_os_string().into_string().ok());
        let machine = match known {
            Some(known) if !caller.is_person() => known,
            _ => Machine { variables: Machine::variables_of_this_process(), identity, primary },
        };
        store.remember_machine(&machine)?;
        Ok(Self { desk: Desk { site: Site::open(repo)?, caller }, main })
    }

    pub fn desk(&self) -> &Desk {
        &self.desk
    }

    fn main_tip(&self) -> Result<Tip> {
        let repo = &self.desk.site.repo;
        repo.objects.tip(&repo.branch(&self.main)?.ok_or_else(|| no_branch(&self.main))?)
    }

    /// The file in the checkout of `main`.
    fn file(&self) -> Result<PathBuf> {
        let checkout = self.desk.checkout_of(&self.main)?.ok_or_else(|| {
            Error::new(format!("{} has no {}, and is not checked out to get one", self.main, config::FILE))
                .hint(format!("run `git switch {}`, then `esclusa init` again", text::quoted(&self.main)))
        })?;
        Ok(checkout.path.join(config::FILE))
    }

    /// Drafts settings and tries them, unless some are committed.
    pub fn draft(&self, show: &(dyn Fn(&Snapshot) + Sync)) -> Result<Option<Drafted>> {
        let (site, tip) = (&self.desk.site, self.main_tip()?);
        let is_settings = |(name, _): &(String, Entry)| name.eq_ignore_ascii_case(config::FILE);
        let has_settings = site.store.has_queue() || site.repo.objects.list(&tip.tree)?.iter().any(is_settings);
        if has_settings || self.desk.cloned_gate().is_some() {
            return Ok(None);
        }
        if let Some(written) = crate::store::files::read(&self.file()?)? {
            Config::parse(&written)?;
            let toml = text::decode(&written);
            return Ok(Some(Drafted {
                outcome: self.try_out(&tip, &toml, Vec::new(), show)?,
                toml,
                found: Vec::new(),
                notes: Vec::new(),
            }));
        }
        let mut draft = draft::draft(&Tracked::at(&site.repo, &tip.tree)?).ok_or_else(|| {
            Error::new("found no tests or gate script to make a gate from").hint(format!(
                "write {} with these lines, then run `esclusa init` again:\n  [[step]]\n  name = \"test\"\n  run = \"YOUR TEST COMMAND\"",
                config::FILE
            ))
        })?;
        let mut passed = Vec::new();
        loop {
            let outcome = self.try_out(
                &tip,
                &draft.toml(),
                passed.iter().map(|run: &crate::queue::StepRun| run.name.clone()).collect(),
                show,
            )?;
            let failed =
                outcome.failure.as_ref().and_then(|failure| Some((failure.step_to_confirm()?, &failure.detail)));
            let Some((step, detail)) = failed.filter(|(step, _)| draft.is_optional(step)) else {
                passed.retain(|run| outcome.steps.iter().all(|again| again.name != run.name));
                passed.extend(outcome.steps);
                let outcome = Outcome { steps: passed, failure: outcome.failure };
                return Ok(Some(Drafted {
                    toml: draft.toml(),
                    found: draft.found.clone(),
                    notes: draft.notes.clone(),
                    outcome,
                }));
            };
            draft.switch_off(step, &format!("it {detail} on the project as it is"));
            passed.retain(|run| outcome.steps.iter().all(|again| again.name != run.name));
            passed.extend(outcome.steps.iter().filter(|run| run.status == StepStatus::Passed).cloned());
        }
    }

    /// Runs the gate of `toml` on `tip` in the first slot, which also warms that slot.
    fn try_out(&self, tip: &Tip, toml: &str, skip: Vec<String>, show: &(dyn Fn(&Snapshot) + Sync)) -> Result<Outcome> {
        let (site, repo) = (&self.desk.site, &self.desk.site.repo);
        let blob = repo.git().durable().args(["hash-object", "-w", "--stdin"]).input(toml).oid()?;
        let tree = repo.edit_tree(&tip.tree, &[(config::FILE, Some(&Entry { mode: 0o100_644, oid: blob }))])?;
        let tip = Tip::plain(repo.commit(&NewCommit::scratch(&tree, &[&tip.commit], "Try the gate"))?, tree);
        let scope = Scope::Partial { quick: false, only: Vec::new(), skip };
        let trial = Trial {
            base: tip.clone(),
            proposed: tip.commit.clone(),
            candidate: tip.clone(),
            scope,
            secrets: String::new(),
        };
        let queue = Queue::new(self.main.clone(), String::new(), tip);
        let host = |steps| show(&Snapshot::of_one_run(&queue, steps));
        Ok(Run {
            site,
            trial: &trial,
            secrets: &Secrets::default(),
            slot: 0,
            first: None,
            host: &host,
            cancel: &Cancel::default(),
        }
        .run())
    }

    /// Writes the file, unless it is there already.
    pub fn write(&self, drafted: &Drafted) -> Result<()> {
        let file = self.file()?;
        if file.exists() {
            Ok(())
        } else {
            std::fs::write(&file, &drafted.toml).context(format_args!("could not write {}", file.display()))
        }
    }

    /// Commits that file alone, whatever else is staged.
    pub fn commit(&self) -> Result<()> {
        let file = self.file()?;
        let git = || Git::at(file.parent().expect("a file is in a folder"));
        git().args(["add", "--force", "--", config::FILE]).run()?;
        let committed = git()
            .with_hooks()
            .args(["commit", "--quiet", "--only", "-m", "Add the gate for esclusa", "--", config::FILE])
            .run();
        committed
            .map(drop)
            .map_err(|error| error.hint(format!("commit {} yourself, then run `esclusa init` again", config::FILE)))
    }

    pub fn finish(mut self) -> Result<Initialised> {
        let store = self.desk.site.store.clone();
        let _alone = store.exclusively("init")?;
        let created = !store.has_queue();
        if created {
            let queue = self.first_queue()?;
            failpoint!("stage-created");
            store.write(&store.lock()?, &queue)?;
        } else {
            self.follow_renames()?;
        }
        let _ = self.desk.site.cache.claim();
        let queue = self.desk.tend()?;
        let steps =
            self.desk.site.definition(&queue.tip().tree)?.config.steps.iter().map(|step| step.name.clone()).collect();
        let (guard, commit) = (self.desk.install_guard(&queue)?, queue.tip().commit.clone());
        Ok(Initialised { main: queue.head.main_branch, stage: queue.head.stage_branch, commit, steps, guard, created })
    }

    /// Makes or adopts `stage`.
    fn first_queue(&mut self) -> Result<Queue> {
        let site = self.desk.site.clone();
        let repo = &site.repo;
        let gate = self.desk.cloned_gate().map_or_else(|| site.definition(&self.main_tip()?.tree), Ok)?;
        if let Some(main) = &gate.config.main {
            self.main.clone_from(main);
        }
        let (main, stage) = (self.main_tip()?, self.stage_name(&gate.config)?);
        let found = repo.branch(&stage)?;
        let mut tip = match &found {
            Some(found) if !repo.is_ancestor(found, &main.commit)? => repo.objects.tip(found)?,
            _ => main.clone(),
        };
        if let Some(remote) = &gate.config.remote {
            tip = self.desk.join(remote, &stage, &tip, Some(&tip.commit).filter(|_| tip != main))?;
        }
        site.definition(&tip.tree).map_err(|error| {
            Error::new(format!("the existing branch {stage} cannot be adopted: {error}")).hint(format!(
                "merge {} into it, or name another branch with `stage = \"…\"` in {}",
                self.main,
                config::FILE
            ))
        })?;
        if let Some(user) = repo.users_of(&stage)?.first().filter(|_| found.as_ref() != Some(&tip.commit)) {
            return Err(Error::new(format!("{stage} is checked out in {}", user.path.display()))
                .hint("switch that to another branch, then run `esclusa init` again"));
        }
        // A queue that is made anew still knows what was squashed.
        let pinned = repo.objects.find(STAGE_PIN)?.filter(|pinned| {
            repo.objects
                .commit(pinned)
                .is_ok_and(|pinned| pinned.parents.first() == Some(&tip.commit) && pinned.tree == tip.tree)
        });
        tip.ancestry = pinned.unwrap_or(tip.ancestry);
        // The history that everything will stand on may not have reached the disk either.
        let unpacked = repo
            .rev_list(&["--objects", "--no-object-names", "--unpacked", "--missing=allow-any"], &tip.ancestry, &[])
            .oids()?;
        repo.sync_objects(&unpacked)?;
        repo.move_branch(&stage, found.as_ref(), &tip.commit, &[(STAGE_PIN, &tip.ancestry)], "esclusa: init")?;
        let mut queue = Queue::new(self.main.clone(), stage, tip.clone());
        queue.head.stage = Stage { tip, gated: None };
        queue.head.shared =
            gate.config.remote.clone().map(|remote| Shared { remote, joined: true, ..Shared::default() });
        queue.head.last_id = site.store.last_archived_id();
        Ok(queue)
    }

    fn stage_name(&self, config: &Config) -> Result<String> {
        let stage = config.stage.clone().unwrap_or_else(|| "stage".to_owned());
        if stage == self.main || !self.desk.site.repo.is_branch_name(&stage)? {
            return Err(Error::new(format!("{} cannot be the name of the stage branch", text::quoted(&stage)))
                .hint(format!("set `stage = \"…\"` in {}, commit it, and run `esclusa init` again", config::FILE)));
        }
        Ok(stage)
    }

    /// Takes up branch names that landed settings have changed.
    fn follow_renames(&mut self) -> Result<()> {
        let (site, before) = (self.desk.site.clone(), self.desk.site.store.read()?);
        let gate = site.definition(&before.tip().tree)?;
        self.main = match &gate.config.main {
            Some(main) => main.clone(),
            None if site.repo.branch(&self.main)?.is_none() => default_branch(&site.repo)?,
            None => self.main.clone(),
        };
        let stage = self.stage_name(&gate.config)?;
        if (&self.main, &stage) == (&before.head.main_branch, &before.head.stage_branch) {
            return Ok(());
        }
        self.desk.caller.person("change which branches esclusa looks after")?;
        self.main_tip()?;
        let renamed = self.desk.change(|queue| {
            if site.repo.branch(&stage)?.is_none() {
                site.repo.move_branch(&stage, None, &queue.tip().commit, &[], "esclusa: init")?;
            }
            // The remote has yet to get the branch under its new name.
            queue.head.shared.iter_mut().for_each(|shared| shared.joined &= queue.head.stage_branch == stage);
            (queue.head.main_branch, queue.head.stage_branch) = (self.main.clone(), stage);
            Ok(())
        });
        renamed.map(drop)
    }
}

impl Drafted {
    /// A gate that esclusa drafted must pass before it is committed. One that a person wrote is theirs to judge.
    pub fn refusal(&self) -> Option<Error> {
        let failure = self.outcome.failure.as_ref().filter(|_| !self.found.is_empty())?;
        let error = Error::new(format!(
            "the drafted gate does not pass on the project as it is, so {} is not committed",
            config::FILE
        ));
        Some(error.hint("fix the project or edit that file, then run `esclusa init` again").exit(
            match failure.kind.exit() {
                Exit::Error => Exit::Error,
                _ => Exit::Red,
            },
        ))
    }
}

fn no_branch(name: &str) -> Error {
    Error::new(format!("there is no branch {}", text::quoted(name)))
        .hint(format!("make it, or set `main` in {}", config::FILE))
}

fn default_branch(repo: &Repo) -> Result<String> {
    let symbolic = |name: &str| repo.git_here().args(["symbolic-ref", "--quiet", name]).optional_text();
    let remote = symbolic("refs/remotes/origin/HEAD")?
        .and_then(|name| Some(name.strip_prefix("refs/remotes/origin/")?.to_owned()));
    let current = symbolic("HEAD")?.and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned()));
    // Settings on the current branch may name it outright.
    let named = || {
        let tree = repo.objects.commit(&repo.resolve("HEAD").ok()??).ok()?.tree;
        Config::parse(
            repo.objects.text(&repo.objects.entry(&tree, config::FILE).ok()??, config::MAX_BYTES).ok()??.as_bytes(),
        )
        .ok()?
        .main
    };
    if let Some(name) = named() {
        return if repo.branch(&name)?.is_some() { Ok(name) } else { Err(no_branch(&name)) };
    }
    let usual = ["main", "master", "trunk"].map(|name| Some(name.to_owned()));
    for name in [remote, repo.setting("init.defaultBranch")?].into_iter().chain(usual).chain([current]).flatten() {
        if repo.branch(&name)?.is_some() {
            return Ok(name);
        }
    }
    Err(match repo.resolve("HEAD")? {
        Some(_) => no_branch("main"),
        None => {
            Error::new("this repository has no commits yet").hint("make a first commit, then run `esclusa init` again")
        }
    })
}

/// The project as one tree has it.
struct Tracked<'a> {
    repo: &'a Repo,
    tree: &'a Oid,
    files: Vec<String>,
}

impl<'a> Tracked<'a> {
    fn at(repo: &'a Repo, tree: &'a Oid) -> Result<Self> {
        let mut files = Vec::new();
        repo.objects.walk(tree, &mut |path, entry| {
            files.extend((!entry.is_tree()).then(|| path.to_owned()));
            true
        })?;
        files.sort();
        Ok(Self { repo, tree, files })
    }

    fn entry(&self, path: &str) -> Option<Entry> {
        self.repo.objects.entry(self.tree, path).ok().flatten()
    }
}

impl Project for Tracked<'_> {
    fn files(&self) -> &[String] {
        &self.files
    }

    fn read(&self, path: &str) -> Option<String> {
        self.repo.objects.text(&self.entry(path)?, 16 << 20).ok().flatten()
    }

    fn is_executable(&self, path: &str) -> bool {
        self.entry(path).is_some_and(|entry| entry.is_executable())
    }

    fn has_tool(&self, name: &str) -> bool {
        let path = std::env::var_os("PATH").unwrap_or_default();
        std::env::split_paths(&path).any(|folder| folder.join(name).is_file())
    }
}
