//! Starts a command under a keeper, and waits for it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use super::{Cancel, descendants, keeper};
use crate::error::{Context, Error, Result};

pub struct Launch<'a> {
    pub argv: Vec<OsString>,
    pub dir: &'a Path,
    /// The whole environment.
    pub env: &'a BTreeMap<String, OsString>,
    /// The variables whose values are kept out of the log.
    pub masked: &'a [String],
    /// Takes stderr, and stdout unless `output` does. It is appended to.
    pub log: &'a Path,
    pub input: Option<&'a Path>,
    pub output: Option<&'a Path>,
    pub timeout: Duration,
    /// Held until the last process is gone, even if esclusa is killed. The command itself never gets them.
    pub locks: [Option<&'a File>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ended {
    /// As a shell reports it: death by signal N is 128 + N.
    Exited(i32),
    TimedOut,
    Cancelled,
}

/// The arguments that run `script` as steps are run.
pub fn shell(script: &str) -> Vec<OsString> {
    ["bash", "--noprofile", "--norc", "-e", "-o", "pipefail", "-c", script].map(OsString::from).into()
}

/// This very program, even if an upgrade has replaced its file.
pub fn own_program() -> Result<Command> {
    let path = std::env::current_exe().context("could not find esclusa")?;
    // By its own name where that still holds, so that `ps` shows it.
    let path = if cfg!(target_os = "linux") && !path.exists() { "/proc/self/exe".into() } else { path };
    let mut command = Command::new(path);
    command.arg0("esclusa");
    // Whatever our caller left open must not be held by a process that outlives it.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    Ok(command)
}

impl<'a> Launch<'a> {
    pub fn new(
        argv: Vec<OsString>,
        dir: &'a Path,
        env: &'a BTreeMap<String, OsString>,
        log: &'a Path,
        timeout: Duration,
    ) -> Self {
        Self { argv, dir, env, masked: &[], log, input: None, output: None, timeout, locks: [None, None] }
    }

    /// When this returns, every process that the command started is gone.
    pub fn run(&self, cancel: &Cancel) -> Result<Ended> {
        if cancel.is_cancelled() {
            return Ok(Ended::Cancelled);
        }
        let carrier = |lock: Option<&File>| lock.map_or(Ok(Stdio::null()), |lock| lock.try_clone().map(Stdio::from));
        let [first, second] = self.locks.map(|lock| carrier(lock).context("could not share a lock"));
        let optional = |path: Option<&'a Path>| path.map_or(OsStr::new(""), Path::as_os_str);
        let mut keeper = own_program()?
            .arg(keeper::COMMAND)
            .args([self.log.as_os_str(), optional(self.input), optional(self.output), self.masked.join(",").as_ref()])
            .args(&self.argv)
            .current_dir(self.dir)
            .env_clear()
            .envs(self.env)
            .env(descendants::MARK, descendants::mark(self.dir))
            .stdin(Stdio::piped())
            .stdout(first?)
            .stderr(second?)
            .spawn()
            .context(format_args!("could not start a process in {}", self.dir.display()))?;
        // The keeper stops the command when this pipe closes, whether we close it or die.
        let lifeline = keeper.stdin.take();
        let (report, reports) = mpsc::channel();
        let on_cancel = report.clone();
        cancel.then(move || on_cancel.send(None).unwrap_or_default());
        let waiter = std::thread::spawn(move || {
            let status = keeper.wait();
            let _ = report.send(Some(()));
            status
        });
        let first_report = reports.recv_timeout(self.timeout);
        drop(lifeline);
        let status = waiter.join().expect("waiting does not panic").context("could not wait for a process")?;
        match (first_report, status.code()) {
            (_, None | Some(keeper::FAILED)) => {
                descendants::end_strays(self.dir);
                Err(Error::new(format!(
                    "the command was interrupted, or its log {} could not be written",
                    self.log.display()
                )))
            }
            (Err(_), _) => Ok(Ended::TimedOut),
            (Ok(None), _) => Ok(Ended::Cancelled),
            (Ok(Some(())), Some(code)) => Ok(Ended::Exited(code)),
        }
    }
}
