//! A scratch home, repository and PATH, so that a story takes a few lines and touches nothing else.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::pty::{self, OpenptFlags};
use serde_json::Value;

/// Paths with their contents. `@MARKS@` stands for the world's folder of markers.
pub type Files<'a> = &'a [(&'a str, &'a str)];

pub const CONFIG: &str = "[[step]]\nname = \"test\"\nrun = \"./gate.sh\"\n";
/// Notes each run in the marker `runs`. A branch brings its own test as `tests/NAME.sh`.
pub const GATE: &str = "#!/bin/sh\necho \"$ESCLUSA_CANDIDATE\" >> @MARKS@/runs\n\
    for test in tests/*.sh; do sh -e \"$test\" || { echo \"FAIL $test\"; exit 1; }; done\n";
pub const RED: Files = &[("tests/red.sh", "echo the sum is wrong; false\n")];
/// Only a hung story gets this far. It is no measure of speed.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct World {
    pub root: PathBuf,
    /// The person's checkout, on `main`.
    pub repo: PathBuf,
    pub home: PathBuf,
    /// First on the PATH. Stand-ins go here.
    pub bin: PathBuf,
    pub marks: PathBuf,
    /// Set for every command.
    pub env: Vec<(String, String)>,
    _scratch: tempfile::TempDir,
}

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    /// 128 + N after death by signal N.
    pub code: i32,
    pub out: String,
    pub err: String,
}

/// A command under way. It keeps its terminal, if it has one.
pub struct Started {
    pub child: Child,
    _terminal: Option<File>,
}

/// A shell command that sets the marker `NAME.started`, and then blocks until the story sets `NAME.go`.
pub fn hold(name: &str) -> String {
    format!(
        "touch @MARKS@/{name}.started; until [ -e @MARKS@/{name}.go ]; do [ -d @MARKS@ ] || exit 1; sleep 0.01; done"
    )
}

pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

impl World {
    /// A project with a gate, after `init`.
    pub fn new() -> Self {
        Self::with(&[])
    }

    /// The same, with these files added or replaced.
    pub fn with(files: Files) -> Self {
        let world = Self::empty();
        world.begin(files);
        world
    }

    pub fn with_config(config: &str) -> Self {
        Self::with(&[("esclusa.toml", config)])
    }

    /// Commits the usual project and these files, and runs `init`.
    pub fn begin(&self, files: Files) {
        let library = [("lib.sh", "greet() { echo hello; }\n"), ("tests/lib.sh", ". ./lib.sh\ngreet\n")];
        self.write(&self.repo, &[("esclusa.toml", CONFIG), ("gate.sh", GATE), library[0], library[1]]);
        self.commit(&self.repo, "Start", files);
        self.person(&["init", "--yes"]).ok();
    }

    /// A repository with no commits. `ESCLUSA_TEST_GIT` names the git to test with.
    pub fn empty() -> Self {
        let scratch = tempfile::Builder::new().prefix("esclusa-").tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let [repo, home, bin, marks] = ["repo", "home", "bin", "marks"].map(|name| root.join(name));
        [&repo, &home, &bin, &marks].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let on_path = || {
            std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join("git")).find(|git| git.is_file())
        };
        symlink(std::env::var_os("ESCLUSA_TEST_GIT").map(PathBuf::from).or_else(on_path).unwrap(), bin.join("git"))
            .unwrap();
        symlink(env!("CARGO_BIN_EXE_esclusa"), bin.join("esclusa")).unwrap();
        fs::write(home.join(".gitconfig"), "[user]\n\tname = Person\n\temail = person@example.com\n").unwrap();
        let world = Self { root, repo, home, bin, marks, env: Vec::new(), _scratch: scratch };
        world.git(&["init", "--quiet", "--initial-branch=main"]);
        world
    }

    /// The whole environment of commands.
    pub fn environment(&self) -> Vec<(String, String)> {
        let fixed = [
            ("HOME", self.home.display().to_string()),
            ("PATH", format!("{}:/usr/bin:/bin", self.bin.display())),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("GIT_PAGER", "cat".into()),
            ("LANG", "C.UTF-8".into()),
        ];
        fixed.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(self.env.clone()).collect()
    }

    pub fn command(&self, program: &str, dir: &Path, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(dir).env_clear().envs(self.environment());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// esclusa, as an agent runs it in the primary checkout.
    pub fn run(&self, args: &[&str]) -> Ran {
        self.run_in(&self.repo, args)
    }

    pub fn run_in(&self, dir: &Path, args: &[&str]) -> Ran {
        self.spawn_in(dir, args).finish()
    }

    pub fn spawn_in(&self, dir: &Path, args: &[&str]) -> Started {
        Started::plain(&mut self.command("esclusa", dir, args))
    }

    /// esclusa, as a person runs it: its input is a terminal.
    pub fn person(&self, args: &[&str]) -> Ran {
        self.spawn_person(args).finish()
    }

    pub fn spawn_person(&self, args: &[&str]) -> Started {
        Started::on_terminal(&mut self.command("esclusa", &self.repo, args))
    }

    pub fn try_git(&self, dir: &Path, args: &[&str]) -> Ran {
        Started::plain(&mut self.command("git", dir, args)).finish()
    }

    pub fn git_in(&self, dir: &Path, args: &[&str]) -> String {
        self.try_git(dir, args).ok().out.trim_end().to_owned()
    }

    pub fn git(&self, args: &[&str]) -> String {
        self.git_in(&self.repo, args)
    }

    pub fn tip(&self, revision: &str) -> String {
        self.git(&["rev-parse", revision])
    }

    /// A file that starts with `#!` is made executable.
    pub fn write(&self, dir: &Path, files: Files) {
        for (name, content) in files {
            let path = dir.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, content.replace("@MARKS@", self.marks.to_str().unwrap())).unwrap();
            fs::set_permissions(
                &path,
                PermissionsExt::from_mode(if content.starts_with("#!") { 0o755 } else { 0o644 }),
            )
            .unwrap();
        }
    }

    /// Commits these files and every other change.
    pub fn commit(&self, dir: &Path, message: &str, files: Files) -> String {
        self.write(dir, files);
        self.git_in(dir, &["add", "--all"]);
        self.git_in(dir, &["commit", "--quiet", "-m", message]);
        self.git_in(dir, &["rev-parse", "HEAD"])
    }

    pub fn worktree(&self, name: &str) -> PathBuf {
        PathBuf::from(format!("{}.agents/{name}", self.repo.display()))
    }

    /// Commits these files in the worktree `name`, starting it if need be. With no files, it adds `NAME.txt`.
    pub fn branch(&self, name: &str, files: Files) -> PathBuf {
        let dir = PathBuf::from(self.run(&["start", name]).ok().out.trim_end());
        let own = format!("{name}.txt");
        let own = [(own.as_str(), name)];
        self.commit(&dir, name, if files.is_empty() { &own } else { files });
        dir
    }

    pub fn propose(&self, name: &str, files: Files) -> u64 {
        self.propose_in(&self.branch(name, files))
    }

    pub fn propose_in(&self, dir: &Path) -> u64 {
        self.run_in(dir, &["propose", "--json"]).ok().json()["id"].as_u64().unwrap()
    }

    /// Approves these, and follows them to their end.
    pub fn approve(&self, ids: &[u64]) -> Ran {
        self.approve_with(ids, &[])
    }

    pub fn approve_with(&self, ids: &[u64], options: &[&str]) -> Ran {
        let ids: Vec<_> = ids.iter().map(u64::to_string).collect();
        self.person(&[&["approve", "--yes"], options, &ids.iter().map(String::as_str).collect::<Vec<_>>()].concat())
    }

    pub fn land(&self, name: &str, files: Files) -> u64 {
        let id = self.propose(name, files);
        self.approve(&[id]).ok();
        assert_eq!(self.state(id), "landed");
        id
    }

    /// Waits until the conductor has left.
    pub fn settle(&self) {
        let waited = self.run(&["wait", "--idle"]);
        assert!([0, 3].contains(&waited.code), "{waited:?}");
    }

    pub fn show(&self, id: u64) -> Value {
        self.run(&["show", &id.to_string(), "--json"]).ok().json()
    }

    pub fn state(&self, id: u64) -> String {
        self.show(id)["state"].as_str().unwrap().to_owned()
    }

    pub fn status(&self) -> Value {
        self.run(&["status", "--json"]).ok().json()
    }

    /// The proposals on the first-parent line of `stage`, oldest first.
    pub fn landed(&self) -> Vec<u64> {
        let log = self.git(&[
            "log",
            "--first-parent",
            "--reverse",
            "--format=%(trailers:key=Esclusa-Proposal,valueonly)",
            "refs/heads/stage",
        ]);
        log.split_whitespace().map(|id| id.parse().unwrap()).collect()
    }

    pub fn site(&self) -> esclusa::gate::Site {
        esclusa::gate::Site::open(esclusa::git::Repo::discover(&self.repo).unwrap()).unwrap()
    }

    pub fn state_dir(&self) -> PathBuf {
        Path::new(&self.git(&["rev-parse", "--path-format=absolute", "--git-common-dir"])).join("esclusa")
    }

    pub fn mark(&self, name: &str) {
        fs::write(self.marks.join(name), "").unwrap();
    }

    pub fn unmark(&self, name: &str) {
        fs::remove_file(self.marks.join(name)).unwrap();
    }

    pub fn has_mark(&self, name: &str) -> bool {
        self.marks.join(name).exists()
    }

    pub fn await_mark(&self, name: &str) {
        wait_until(name, || self.has_mark(name));
    }

    /// The lines that were appended to a marker.
    pub fn lines(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.marks.join(name)).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    /// Kills this world's conductor with SIGKILL and waits until it is gone. False if there is none.
    pub fn kill_conductor(&self) -> bool {
        let found = self.try_git(&self.repo, &["rev-parse", "--path-format=absolute", "--git-common-dir"]);
        let store = esclusa::store::Store::new(Path::new(found.out.trim_end()));
        let Some(pid) = store.conductor_pid().and_then(|pid| rustix::process::Pid::from_raw(pid.cast_signed())) else {
            return false;
        };
        let _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL);
        wait_until("the conductor's end", || store.conductor_pid() != Some(pid.as_raw_pid().cast_unsigned()));
        true
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if self.repo.is_dir() {
            self.kill_conductor();
        }
    }
}

impl Started {
    pub fn plain(command: &mut Command) -> Self {
        Self { child: command.spawn().unwrap(), _terminal: None }
    }

    pub fn on_terminal(command: &mut Command) -> Self {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
        let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
        let slave =
            rustix::fs::open(pty::ptsname(&master, Vec::new()).unwrap(), flags, rustix::fs::Mode::empty()).unwrap();
        Self { child: command.stdin(slave).spawn().unwrap(), _terminal: Some(master.into()) }
    }

    pub fn finish(self) -> Ran {
        use std::os::unix::process::ExitStatusExt;
        let pid = rustix::process::Pid::from_child(&self.child);
        let (done, ended) = std::sync::mpsc::channel();
        std::thread::spawn(move || done.send(self.child.wait_with_output()).is_ok());
        let Output { status, stdout, stderr } = ended
            .recv_timeout(PATIENCE)
            .or_else(|_| {
                rustix::process::kill_process(pid, rustix::process::Signal::KILL)
                    .map_or_else(|_| ended.recv(), |()| panic!("it hung: {:?}", ended.recv()))
            })
            .unwrap()
            .unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Ran {
            code: status.code().or(status.signal().map(|signal| 128 + signal)).unwrap(),
            out: text(stdout),
            err: text(stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\nstdout:\n{}\nstderr:\n{}", self.out, self.err);
        self
    }

    /// On stdout or stderr.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.out.contains(words) || self.err.contains(words),
            "no {words:?} in\nstdout:\n{}\nstderr:\n{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|cause| panic!("{cause}: {self:?}"))
    }
}
