//! Electing a conductor, and starting it detached.

use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::path::Path;
use std::process::Stdio;

use super::Conductor;
use crate::error::{Context, Result};
use crate::failpoint::failpoint;
use crate::gate::Site;
use crate::git::{REPOSITORY_VARIABLES, Repo};
use crate::process;
use crate::store::QueueLock;

pub const COMMAND: &str = "__conduct";
/// Why the last conductor stopped, if it failed.
pub const LOG: &str = "conductor.log";

/// Starts a conductor unless there is one. Returns whether it did.
pub fn summon(site: &Site, held: &QueueLock) -> Result<bool> {
    let Some(seat) = site.store.elect(held)? else { return Ok(false) };
    failpoint!("elected");
    let mut command = process::own_program()?;
    for name in REPOSITORY_VARIABLES {
        command.env_remove(name);
    }
    // git looks up merge drivers, filters and signing programs on the person's PATH first.
    let paths = [site.store.machine()?.variables.remove("PATH"), std::env::var("PATH").ok()];
    command.env("PATH", paths.into_iter().flatten().collect::<Vec<_>>().join(":"));
    // The seat travels as its stdin, so that it is held without a gap.
    command
        .arg(COMMAND)
        .arg(&site.repo.common)
        .current_dir("/")
        .stdin(seat)
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let mut child = command.spawn().context("could not start the conductor")?;
    let _ = site.store.announce_conductor(child.id(), "");
    // It closes the pipe once it is out of our terminal's reach and can take secrets.
    let _ = child.stderr.take().map(|mut pipe| pipe.read_to_end(&mut Vec::new()));
    std::thread::spawn(move || child.wait());
    Ok(true)
}

/// The detached conductor.
pub fn main(git_common_dir: &Path) -> i32 {
    let _ = rustix::process::setsid();
    let repo = Repo::at(git_common_dir.to_owned());
    let log = File::create(crate::store::Store::new(git_common_dir).path(LOG)).or_else(|_| File::create("/dev/null"));
    let seat = std::io::stdin().as_fd().try_clone_to_owned().context("the conductor has no lock");
    let _ = File::open("/dev/null").map(rustix::stdio::dup2_stdin);
    let conductor = seat.and_then(|seat| Ok(Conductor::new(Site::open(repo)?, seat.into())));
    let _ = log.map(rustix::stdio::dup2_stderr);
    let Err(error) = conductor.and_then(Conductor::conduct) else { return 0 };
    eprintln!("{}", error.in_full());
    1
}
