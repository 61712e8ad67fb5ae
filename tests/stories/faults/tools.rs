//! What the stories about faults add to a world.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use crate::world::{Files, Ran, World, wait_until};

/// A live process that has a world's home folder in its environment.
#[derive(Debug)]
pub struct Process {
    pub pid: i32,
    pub words: Vec<String>,
    pub environment: Vec<String>,
}

impl Process {
    pub fn has_started_its_program(&self) -> bool {
        const FORKED_WITHOUT_EXEC: u64 = 0x40;
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid)).unwrap_or_default();
        let flags = stat.rsplit(')').next().and_then(|fields| fields.split_whitespace().nth(6)?.parse::<u64>().ok());
        // It may have started one since it was listed.
        let words = fs::read(format!("/proc/{}/cmdline", self.pid)).unwrap_or_default();
        flags.is_some_and(|flags| flags & FORKED_WITHOUT_EXEC == 0) && words == self.words.join("\0").as_bytes()
    }

    pub fn is_keeper(&self) -> bool {
        self.words.get(1).is_some_and(|word| word == "__keeper")
    }
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

/// Settings with one step.
pub fn step(run: &str) -> String {
    format!("[[step]]\nname = \"test\"\nrun = '''{run}'''\n")
}

pub fn number_from_environment(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

impl World {
    fn process(&self, pid: i32) -> Option<Process> {
        let list = |file: &str| {
            let bytes = fs::read(format!("/proc/{pid}/{file}")).ok()?;
            Some(String::from_utf8_lossy(&bytes).split('\0').map(str::to_owned).collect::<Vec<_>>())
        };
        let environment = list("environ").filter(|all| all.contains(&format!("HOME={}", self.home.display())))?;
        Some(Process { pid, words: list("cmdline")?, environment })
    }

    pub fn processes(&self) -> Vec<Process> {
        let entries = fs::read_dir("/proc").unwrap().flatten();
        entries.filter_map(|entry| self.process(entry.file_name().to_str()?.parse().ok()?)).collect()
    }

    pub fn kill(&self, process: &Process) -> bool {
        self.signal(process, Signal::KILL)
    }

    /// Sends it, unless the id has gone to a process of another world. Returns whether it did.
    pub fn signal(&self, process: &Process, signal: Signal) -> bool {
        let handle = pidfd_open(Pid::from_raw(process.pid).unwrap(), PidfdFlags::empty());
        handle.is_ok_and(|handle| self.process(process.pid).is_some() && pidfd_send_signal(handle, signal).is_ok())
    }

    pub fn await_no_processes(&self) {
        wait_until("the end of all processes", || self.processes().is_empty());
    }

    pub fn git_locks(&self) -> Vec<PathBuf> {
        let files = walkdir::WalkDir::new(self.state_dir().parent().unwrap()).into_iter().flatten();
        files.map(walkdir::DirEntry::into_path).filter(|path| path.extension() == Some("lock".as_ref())).collect()
    }

    pub fn git_is_at_least(&self, minor: u32) -> bool {
        self.git(&["version"]).split('.').nth(1).unwrap().parse::<u32>().unwrap() >= minor
    }

    /// git without the guard, as anybody can run it.
    pub fn unguarded(&self, args: &[&str]) -> String {
        self.git(&[&["-c", "core.hooksPath=/dev/null"], args].concat())
    }

    pub fn sh(&self, dir: &Path, script: &str) -> Ran {
        crate::world::Started::plain(&mut self.command("sh", dir, &["-ec", script])).finish()
    }

    pub fn configure(&self, settings: &[(&str, &str)]) {
        for (key, value) in settings {
            self.git(&["config", "--global", key, value]);
        }
    }

    /// A repository that has not begun, with a submodule at `path` that holds what `script` writes.
    pub fn with_submodule(path: &str, script: &str) -> Self {
        let world = Self::empty();
        world.configure(&[("protocol.file.allow", "always")]);
        world.sh(&world.root, &format!("git init -q lib; cd lib; {script}; git add .; git commit -qm One")).ok();
        world.git(&["submodule", "--quiet", "add", "../lib", path]);
        world
    }

    pub fn on_stage(&self, path: &str) -> String {
        self.git(&["cat-file", "blob", &format!("refs/heads/stage:{path}")])
    }

    /// Proposes and approves, and returns the proposal once the line has come to rest.
    pub fn attempt(&self, name: &str, files: Files) -> serde_json::Value {
        self.decide(self.propose(name, files))
    }

    pub fn decide(&self, id: u64) -> serde_json::Value {
        self.approve(&[id]);
        self.settle();
        self.show(id)
    }

    pub fn slots(&self) -> PathBuf {
        fs::read_dir(self.home.join(".cache/esclusa")).unwrap().next().unwrap().unwrap().path().join("slots")
    }
}

/// A proposal's state, with the kind of its reason if it has one: "landed", "bounced red".
pub fn verdict(proposal: &serde_json::Value) -> String {
    let words = [&proposal["state"], &proposal["reason"]["kind"]];
    words.iter().filter_map(|word| word.as_str()).collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn assert_verdict(proposal: &serde_json::Value, expected: &str) {
    assert_eq!(verdict(proposal), expected, "{proposal:#}");
}
