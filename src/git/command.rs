//! One git command, shielded from the caller's environment.

use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Context, Error, Result};
use crate::queue::Oid;
use crate::text;

/// Variables that aim git at a repository or change its results. Hooks export several of them.
pub const REPOSITORY_VARIABLES: [&str; 25] = [
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_NAMESPACE",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_GRAFT_FILE",
    "GIT_SHALLOW_FILE",
    "GIT_REPLACE_REF_BASE",
    "GIT_ATTR_SOURCE",
    "GIT_AUTHOR_DATE",
    "GIT_COMMITTER_DATE",
    "GIT_REFLOG_ACTION",
    "GIT_EXTERNAL_DIFF",
    "GIT_LFS_SKIP_SMUDGE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];

/// The events that esclusa's own commands raise. Newer git also takes hooks from its settings, whatever the folder.
const HOOKS: [&str; 4] = ["reference-transaction", "post-checkout", "post-index-change", "pre-push"];

static SHOW_COMMANDS: AtomicBool = AtomicBool::new(false);

/// Prints each git command to stderr from now on.
pub fn show_commands() {
    SHOW_COMMANDS.store(true, Ordering::Relaxed);
}

#[must_use]
pub struct Git {
    command: Command,
    input: Option<Vec<u8>>,
    /// The subcommand and its arguments, which follow all settings.
    words: Vec<OsString>,
    /// Takes all of the output, in place of pipes.
    spool: Option<std::fs::File>,
}

impl Git {
    /// A command that finds its repository from `dir`.
    pub fn at(dir: &Path) -> Self {
        let mut command = Command::new("git");
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        command.current_dir(dir).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.envs([("LANGUAGE", "en"), ("GIT_NO_REPLACE_OBJECTS", "1"), ("GIT_OPTIONAL_LOCKS", "0")]);
        command.env("GIT_TERMINAL_PROMPT", "0");
        Self { command, input: None, words: Vec::new(), spool: None }
    }

    pub fn arg(mut self, word: impl AsRef<OsStr>) -> Self {
        self.words.push(word.as_ref().to_owned());
        self
    }

    pub fn args(self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        words.into_iter().fold(self, Self::arg)
    }

    /// Overrides one setting, given as `key=value`.
    pub fn config(mut self, setting: impl AsRef<OsStr>) -> Self {
        self.command.arg("-c").arg(setting);
        self
    }

    /// For `git merge` on this branch, which must do the same whatever the user has set for it.
    pub fn without_merge_options(mut self, branch: &str) -> Self {
        // `-c` would split the setting at an `=` in the branch's name.
        self.command.arg(format!("--config-env=branch.{branch}.mergeOptions=ESCLUSA_NOTHING"));
        self.env("ESCLUSA_NOTHING", "").config("merge.verifySignatures=false")
    }

    /// For a command that runs the user's hooks: a child that one leaves behind would hold a pipe open.
    pub fn with_hooks(mut self) -> Self {
        let files = tempfile::tempfile().and_then(|file| Ok((file.try_clone()?, file.try_clone()?, file)));
        if let Ok((out, err, spool)) = files {
            self.command.stdout(out).stderr(err);
            self.spool = Some(spool);
        }
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.command.stdin(Stdio::piped());
        self.input = Some(bytes.into());
        self
    }

    /// Gives git a file as its input. If that is a held lock, it stays held until git has ended.
    pub fn stdin(mut self, file: std::fs::File) -> Self {
        self.command.stdin(file);
        self
    }

    /// Syncs the objects and refs that it writes, which git does not do by default.
    pub fn durable(self) -> Self {
        self.config("core.fsync=objects,pack-metadata,reference").config("core.fsyncMethod=fsync")
    }

    pub fn without_hooks(self) -> Self {
        let off = HOOKS.iter().map(|name| format!("hook.{name}.enabled=false"));
        off.fold(self.config("core.hooksPath=/dev/null"), Self::config)
    }

    /// Keeps it out of reach of a Ctrl-C or a kill of our process group, so that it leaves no lock behind.
    pub fn uninterruptible(mut self) -> Self {
        self.command.process_group(0);
        self
    }

    /// The command, for a caller that owns the process itself.
    pub fn into_command(mut self) -> Command {
        if SHOW_COMMANDS.load(Ordering::Relaxed) {
            let words: Vec<_> = self.words.iter().map(|word| text::quoted(&word.to_string_lossy())).collect();
            let _ = writeln!(std::io::stderr(), "+ git {}", words.join(" "));
        }
        self.command.args(&self.words);
        self.command
    }

    pub fn spawn(self) -> Result<Child> {
        let mut command = self.into_command();
        command.spawn().map_err(|cause| match command.get_current_dir().filter(|dir| !dir.is_dir()) {
            Some(dir) => Error::new(format!("the folder {} is gone", dir.display())),
            None => Error::new(format!("could not run git: {cause}")).hint("install git 2.39 or newer, on your PATH"),
        })
    }

    /// Runs it, whatever its exit code.
    pub fn output(mut self) -> Result<Output> {
        let (input, spool) = (self.input.take(), self.spool.take());
        let mut child = self.spawn()?;
        std::thread::scope(|scope| {
            if let (Some(mut pipe), Some(input)) = (child.stdin.take(), &input) {
                // If git stops reading, its exit code tells why.
                scope.spawn(move || pipe.write_all(input));
            }
            let mut output = child.wait_with_output().context("could not wait for git")?;
            if let Some(mut spool) = spool {
                let read = spool.rewind().and_then(|()| spool.take(1 << 20).read_to_end(&mut output.stderr));
                read.context("could not read from git")?;
            }
            Ok(output)
        })
    }

    /// Runs it, and takes these exit codes as answers.
    pub fn output_among(self, codes: &[i32]) -> Result<Output> {
        let name = self.name();
        let output = self.output()?;
        if output.status.code().is_some_and(|code| codes.contains(&code)) {
            Ok(output)
        } else {
            Err(failure(&name, &output))
        }
    }

    /// Runs it. The flag says that a signal ended it, in which case it may have left its locks.
    pub fn run_noting_a_kill(self) -> (Result<()>, bool) {
        let name = self.name();
        match self.output() {
            Ok(output) if output.status.success() => (Ok(()), false),
            Ok(output) => (Err(failure(&name, &output)), output.status.code().is_none()),
            Err(error) => (Err(error), false),
        }
    }

    pub fn run(self) -> Result<Vec<u8>> {
        Ok(self.output_among(&[0])?.stdout)
    }

    /// Hands the output to `read` as it comes. git is stopped if `read` does not take it all.
    pub fn stream<T>(self, read: impl FnOnce(&mut dyn BufRead) -> std::io::Result<T>) -> Result<T> {
        let name = self.name();
        let mut child = self.spawn()?;
        let mut pipe = BufReader::with_capacity(1 << 16, child.stdout.take().expect("piped"));
        std::thread::scope(|scope| {
            let ended = scope.spawn(|| child.wait_with_output());
            let answer = read(&mut pipe).context(format_args!("could not read from git {name}"));
            let took_all = pipe.fill_buf().is_ok_and(<[u8]>::is_empty);
            drop(pipe);
            let output = ended.join().expect("waiting does not panic").context("could not wait for git")?;
            if took_all && !output.status.success() { Err(failure(&name, &output)) } else { answer }
        })
    }

    /// At most `limit` bytes of the output.
    pub fn first_bytes(self, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.stream(|output| output.take(limit).read_to_end(&mut bytes))?;
        Ok(bytes)
    }

    fn name(&self) -> String {
        self.words.first().map(|word| word.to_string_lossy().into_owned()).unwrap_or_default()
    }

    /// For commands that answer yes with 0 and no with 1.
    pub fn test(self) -> Result<bool> {
        Ok(self.output_among(&[0, 1])?.status.success())
    }

    /// The output of a command that exits with 1 when it has no answer.
    pub fn optional_text(self) -> Result<Option<String>> {
        let output = self.output_among(&[0, 1])?;
        Ok(output.status.success().then(|| line_of(&output.stdout)))
    }

    /// The output, without its last newline.
    pub fn text(self) -> Result<String> {
        Ok(line_of(&self.run()?))
    }

    pub fn oid(self) -> Result<Oid> {
        let answer = self.text()?;
        Oid::parse(&answer).ok_or_else(|| Error::new(format!("git answered {answer:?} in place of an object id")))
    }

    pub fn oids(self) -> Result<Vec<Oid>> {
        Ok(self.text()?.lines().filter_map(Oid::parse).collect())
    }

    /// The output of a command that was given `-z`.
    pub fn paths(self) -> Result<Vec<PathBuf>> {
        Ok(fields(&self.run()?).filter(|field| !field.is_empty()).map(path_of).collect())
    }
}

pub(super) fn failure(name: &str, output: &Output) -> Error {
    let said = text::plain(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
    let said: Vec<_> = said.lines().filter(|line| !line.is_empty() && !line.starts_with("hint:")).take(12).collect();
    let cause = if said.is_empty() { output.status.to_string() } else { text::fit(&said.join("\n"), 2000) };
    Error::new(format!("git {name} failed: {cause}"))
}

pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0)
}

pub(super) fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

pub(super) fn line_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(bytes)).into_owned()
}
