//! The keeper: runs one command, logs it, and leaves none of its processes behind.
//!
//! Its stdin is a pipe from its parent, and the end of that pipe is the order to stop. Its stdout and stderr are
//! locks that it only holds.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal, WaitOptions};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::descendants;
use super::log::Log;

pub const COMMAND: &str = "__keeper";
/// The keeper's own failure. A command that exits with this code is reported as exiting with 1.
pub(super) const FAILED: i32 = 213;
/// From TERM to KILL.
const GRACE: Duration = Duration::from_secs(1);

/// Takes the log, the input file, the output file, the masked names, and then the command.
pub fn main(arguments: &[OsString]) -> i32 {
    keep(arguments).unwrap_or(FAILED)
}

fn keep(arguments: &[OsString]) -> io::Result<i32> {
    let [log, input, output, masked, program, arguments @ ..] = arguments else { return Ok(FAILED) };
    // No terminal to read from, and out of reach of signals meant for the parent's group.
    let _ = process::setsid();
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;
    let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGINT, SIGHUP])?;
    let mut log = Log::open(log.as_ref())?;
    let (printed, printer) = io::pipe()?;
    let spawned = Command::new(program)
        .args(arguments)
        .process_group(0)
        .stdin(if input.is_empty() { Stdio::null() } else { File::open(input)?.into() })
        .stdout(if output.is_empty() { Stdio::from(printer.try_clone()?) } else { File::create(output)?.into() })
        .stderr(printer)
        .spawn();
    let leader = match spawned {
        Ok(child) => Pid::from_child(&child),
        Err(cause) => {
            writeln!(log, "{}: command not found ({cause})", program.display())?;
            return Ok(127);
        }
    };
    let copied = log.copy_from(printed, &masked.to_string_lossy());

    let (report, reports) = mpsc::channel();
    let (on_hangup, on_signal) = (report.clone(), report.clone());
    thread::spawn(move || {
        let _ = io::stdin().read(&mut [0]);
        on_hangup.send(128 + SIGTERM)
    });
    thread::spawn(move || {
        signals.forever().next();
        on_signal.send(FAILED)
    });
    thread::spawn(move || report.send(wait_for(leader)));
    let code = reports.recv().unwrap_or(FAILED);

    end_all(leader);
    // Only a process that could not be ended still holds the pipe.
    let _ = copied.recv_timeout(GRACE);
    Ok(if log.finish().is_err() && code != 0 { FAILED } else { code })
}

/// Reaps adopted orphans along the way.
fn wait_for(leader: Pid) -> i32 {
    loop {
        match process::wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == leader => {
                let code = status.exit_status().or_else(|| Some(128 + status.terminating_signal()?));
                return code.filter(|code| *code != FAILED).unwrap_or(1);
            }
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(_) => return FAILED,
        }
    }
}

/// A server left running could answer the next candidate's tests, so daemons go too.
fn end_all(group: Pid) {
    let started = Instant::now();
    let mut warned = false;
    while started.elapsed() < GRACE * 10 {
        let has_children = loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some(_)) => {}
                Ok(None) => break true,
                Err(_) => break false,
            }
        };
        if !has_children && process::test_kill_process_group(group).is_err() {
            return;
        }
        let signal = if started.elapsed() > GRACE { Some(Signal::KILL) } else { (!warned).then_some(Signal::TERM) };
        if let Some(signal) = signal {
            let _ = process::kill_process_group(group, signal);
            for pid in descendants::outside_group(process::getpid(), group) {
                let _ = process::kill_process(pid, signal);
            }
        }
        warned = true;
        // No call waits for a process group to empty.
        thread::sleep(Duration::from_millis(2));
    }
}
