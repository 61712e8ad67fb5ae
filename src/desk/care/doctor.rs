//! Examining a repository's set-up. It assumes nothing, so it works where no other command does.

use std::collections::HashSet;
use std::path::Path;

use serde::Serialize;

use super::clean::entries;
use super::tools;
use crate::config::{self, Config};
use crate::desk::init::OLDEST_GIT;
use crate::desk::tend::PACKS;
use crate::desk::{Caller, Desk, Guard, explain};
use crate::error::{Error, Result};
use crate::git::{Git, PINS, Repo};
use crate::queue::{Queue, State};
use crate::store::files::{self, size_of};
use crate::{conductor, text};

const LITTLE_SPACE: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Warning,
    Fault,
}

#[derive(Serialize)]
pub struct Diagnosis {
    pub topic: &'static str,
    pub health: Health,
    pub message: String,
    pub remedy: Option<String>,
}

#[derive(Default)]
struct Report(Vec<Diagnosis>);

impl Report {
    fn add(&mut self, topic: &'static str, if_wrong: Health, found: Result<String>) {
        self.0.push(match found {
            Ok(message) => Diagnosis { topic, health: Health::Ok, message, remedy: None },
            Err(error) => Diagnosis { topic, health: if_wrong, message: error.message, remedy: error.hint },
        });
    }

    /// What later checks need, or else a fault.
    fn require<T>(&mut self, topic: &'static str, found: Result<T>) -> Option<T> {
        found.map_err(|error| self.add(topic, Health::Fault, Err(error))).ok()
    }
}

pub fn diagnose(dir: &Path, caller: Caller) -> Vec<Diagnosis> {
    let mut report = Report::default();
    if caller.on_terminal {
        report.add("you", Health::Warning, who_calls(caller));
    }
    examine(dir, caller, &mut report);
    report.0
}

fn examine(dir: &Path, caller: Caller, report: &mut Report) -> Option<()> {
    let version = Git::at("/".as_ref()).arg("version").text().map_err(|error| error.hint("install git"));
    let version = text::line(&report.require("git", version)?);
    let repo = report.require("git", Repo::discover(dir))?;
    report.add("git", Health::Fault, git_is_fit(&repo, &version));
    let opened = Desk::open(dir, caller).and_then(|desk| Ok((desk.site.store.read()?, desk)));
    let Some((mut queue, desk)) = report.require("state", opened) else {
        // What is on disk is the best guess at what `init` would find.
        let written = files::read(&repo.worktree?.join(config::FILE)).ok()??;
        report.add("config", Health::Fault, Config::parse(&written).map(|config| describe(&config)));
        return None;
    };
    let noticed = conductor::notice_moved_stage(&desk.site, &mut queue);
    report.add("state", Health::Fault, noticed.and_then(|()| desk.state_is_whole(&queue)));
    report.add("line", Health::Warning, desk.line_moves(&queue));
    report.add("guard", Health::Warning, desk.guard_is_on(&queue));
    if let Some(gate) = report.require("config", desk.site.definition(&queue.tip().tree)) {
        let pending = desk.settings_on_disk(&queue);
        report.add("config", Health::Warning, pending.map(|()| describe(&gate.config)));
        report.add("tools", Health::Warning, tools::are_found(&desk.site, &gate.config));
        let inputs = desk.inputs_exist(&gate.config);
        inputs.into_iter().for_each(|missing| report.add("inputs", Health::Warning, Err(missing)));
        report.add("slots", Health::Fault, desk.slots_work(&queue));
        if let Some(name) = &gate.config.remote {
            let read = desk.site.remote(name).and_then(|remote| remote.branch(&queue.head.stage_branch));
            report.add("remote", Health::Fault, read.map(|_| format!("{} can be read", text::line(name))));
        }
    }
    report.add("disk", Health::Warning, desk.disk_has_room());
    Some(())
}

fn who_calls(caller: Caller) -> Result<String> {
    match caller.marker {
        None => Ok("a person: on a terminal, with no agent marker".into()),
        Some(marker) => Err(Error::new(format!("taken for an agent, since {marker} is set"))
            .hint("a person decides from a terminal of their own, which no agent started")),
    }
}

fn git_is_fit(repo: &Repo, version: &str) -> Result<String> {
    if repo.git_version()? < OLDEST_GIT {
        let (major, minor) = OLDEST_GIT;
        return Err(Error::new(format!("{version} is too old")).hint(format!("install git {major}.{minor} or newer")));
    }
    Ok(format!("{version}, committing as {}", text::line(&repo.identity()?)))
}

fn describe(config: &Config) -> String {
    let names: Vec<_> = config.steps.iter().map(|step| &step.name).collect();
    format!("{} has {}: {}", config::FILE, text::count(names.len(), "step"), text::list(&names))
}

/// "12 kB", "3.4 GB".
pub fn size(bytes: u64) -> String {
    indicatif::DecimalBytes(bytes).to_string()
}

impl Desk {
    fn state_is_whole(&self, queue: &Queue) -> Result<String> {
        let (repo, store) = (&self.site.repo, &self.site.store);
        let ended = self.history(queue).try_fold(0, |count, proposal| proposal.map(|_| count + 1))?;
        let pins = repo.git().args(["for-each-ref", "--format=%(objectname)", PINS]).oids()?;
        let pins: HashSet<_> = pins.into_iter().collect();
        let packed: Vec<_> = entries(&store.path(PACKS));
        for proposal in queue.open().filter(|proposal| !pins.contains(&proposal.commit)) {
            let (id, commit) = (proposal.id, &proposal.commit);
            if packed.iter().any(|pack| pack.file_stem() == Some(commit.as_ref())) {
                continue;
            }
            return Err(match repo.objects.has(commit)? {
                true => Error::new(format!("proposal {id} has lost its pin, so `git gc` could take its commit"))
                    .hint(format!("run `git update-ref {PINS}{commit} {commit}`")),
                false => Error::new(format!("the commit of proposal {id} is gone"))
                    .hint(format!("run `esclusa withdraw {id}`, and propose the work again")),
            });
        }
        Ok(format!(
            "{} and {ended} ended, in {}",
            text::count(queue.open().count(), "open proposal"),
            store.dir().display()
        ))
    }

    fn line_moves(&self, queue: &Queue) -> Result<String> {
        let store = &self.site.store;
        if let Some(obstacle) = explain::obstacle(queue) {
            return Err(obstacle);
        }
        if let Some(held) = queue.open().find(|proposal| proposal.state() == State::Held) {
            let view = held.into();
            return Err(Error::new(explain::headline(&view)).hint(explain::next_step(&view).unwrap_or_default()));
        }
        match store.conductor_pid() {
            Some(pid) => Ok(format!("conductor {pid} is at work")),
            None if queue.head.settled => Ok("nothing is left to do".into()),
            None if size_of(&store.path(conductor::LOG)) > 0 => {
                Err(self.conductors_failure().hint("`esclusa run` tries again, in the foreground"))
            }
            None => Err(Error::new("there is work, and no conductor").hint("`esclusa status` starts one")),
        }
    }

    fn guard_is_on(&self, queue: &Queue) -> Result<String> {
        let (stage, main) = (&queue.head.stage_branch, &queue.head.main_branch);
        match self.guard()? {
            Guard::On => Ok(format!("keeps everyone off {stage}, and agents off {main}")),
            Guard::Missing => Err(Error::new("the guard is off").hint("run `esclusa init`")),
            Guard::HooksElsewhere => Err(Error::new(format!(
                "the guard is off, since core.hooksPath is set. A moved {stage} is still noticed"
            ))
            .hint("to have it, unset core.hooksPath or install git 2.56, and run `esclusa init`")),
        }
    }

    /// People edit the file, and wonder why nothing changes.
    fn settings_on_disk(&self, queue: &Queue) -> Result<()> {
        let Some(dir) = &self.site.repo.worktree else { return Ok(()) };
        let Some(written) = files::read(&dir.join(config::FILE))? else { return Ok(()) };
        Config::parse(&written)?;
        if Git::at(dir).args(["status", "--porcelain", "--", config::FILE]).run()?.is_empty() {
            return Ok(());
        }
        Err(Error::new(format!("{} has uncommitted changes, which do not count yet", config::FILE))
            .hint(format!("the gate comes from {}; commit the file, and land it", queue.head.stage_branch)))
    }

    fn inputs_exist(&self, config: &Config) -> Vec<Error> {
        let primary = self.site.primary();
        let is_missing = |path: &&String| primary.as_ref().is_none_or(|primary| !primary.join(path).exists());
        let files = config.gate.copy.iter().filter(is_missing).map(|path| {
            Error::new(format!("`copy` names {}, which the primary checkout lacks", text::quoted(path)))
                .hint("put it there, or take it out of `copy`")
        });
        let variables = config.gate.pass_env.iter().filter(|name| std::env::var_os(name).is_none()).map(|name| {
            Error::new(format!("`pass_env` names {name}, which is not set here"))
                .hint("export it wherever esclusa is run, if the steps need it")
        });
        files.chain(variables).collect()
    }

    fn slots_work(&self, queue: &Queue) -> Result<String> {
        self.site.cache.claim()?;
        let folder = self.site.cache.path("slots");
        let is_numbered = |slot: &&std::path::PathBuf| slot.file_name().is_some_and(|name| name != "merge");
        let made = entries(&folder).iter().filter(is_numbered).count();
        Ok(format!("{made} made of {} allowed, in {}", self.slot_count(queue)?, folder.display()))
    }

    fn disk_has_room(&self) -> Result<String> {
        let (state, cache) = (self.site.store.dir(), self.site.cache.dir());
        let free = |dir: &Path| rustix::fs::statvfs(dir).ok().map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize));
        let least = [state, cache].into_iter().filter_map(free).min();
        let words = format!(
            "state and logs take {}, slots and passes {}{}",
            size(size_of(state)),
            size(size_of(cache)),
            least.map(|free| format!("; {} is free", size(free))).unwrap_or_default()
        );
        match least {
            Some(free) if free < LITTLE_SPACE => {
                Err(Error::new(words).hint("free some space; `esclusa clean --slots` helps"))
            }
            _ => Ok(words),
        }
    }
}
