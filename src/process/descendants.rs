//! Finds processes that left their process group. This needs `/proc`; elsewhere it finds none.

use std::fs;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

/// Set in every process that a keeper starts, to a digest of the folder that it was started in.
pub(super) const MARK: &str = "ESCLUSA_KEEPER";

pub(super) fn mark(dir: &Path) -> String {
    blake3::hash(dir.as_os_str().as_encoded_bytes()).to_hex()[..24].to_owned()
}

fn all() -> impl Iterator<Item = i32> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The descendants of `ancestor` that a signal to `group` misses.
pub(super) fn outside_group(ancestor: Pid, group: Pid) -> Vec<Pid> {
    let parent_and_group = |pid: i32| -> Option<(i32, i32, i32)> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The name before these fields may hold anything, parentheses too.
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace().skip(1).map(str::parse);
        Some((pid, fields.next()?.ok()?, fields.next()?.ok()?))
    };
    let table: Vec<_> = all().filter_map(parent_and_group).collect();
    let (mut found, mut open) = (Vec::new(), vec![ancestor.as_raw_pid()]);
    while let Some(parent) = open.pop() {
        for &(pid, _, its_group) in table.iter().filter(|(_, its_parent, _)| *its_parent == parent) {
            open.push(pid);
            found.extend(Pid::from_raw(pid).filter(|_| its_group != group.as_raw_pid()));
        }
    }
    found
}

/// Kills what was started in `dir` by a keeper that was itself killed. They are known by their mark, never by an id.
pub fn end_strays(dir: &Path) {
    let marked = format!("{MARK}={}", mark(dir));
    let is_stray = |pid: &i32| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|variable| variable == marked.as_bytes())
    };
    for _ in 0..100 {
        let strays: Vec<_> = all().filter(is_stray).filter_map(Pid::from_raw).collect();
        if strays.is_empty() {
            return;
        }
        for pid in strays {
            let _ = kill_process(pid, Signal::KILL);
        }
    }
}
