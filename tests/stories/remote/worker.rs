//! A CI: it watches the remote, runs the real gate on each scratch branch, and reports.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::world::World;

struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

/// Tells `story` with a CI at work on the remote of `world`. `report` gets each commit, and whether it passed.
pub fn with_ci(world: &World, report: impl Fn(&str, bool) + Sync, story: impl FnOnce()) {
    let (machine, stopped) = (world.plain_clone(), AtomicBool::new(false));
    let watch = || {
        let mut seen = HashSet::new();
        while !stopped.load(Ordering::SeqCst) {
            let listed = machine.try_git(&machine.repo, &["ls-remote", "origin", "refs/heads/esclusa/*"]).out;
            for (commit, name) in listed.lines().filter_map(|line| line.split_once('\t')) {
                // The branch of a cancelled run may be gone by now.
                if !seen.contains(commit) && machine.try_git(&machine.repo, &["fetch", "origin", name]).code == 0 {
                    seen.insert(commit.to_owned());
                    machine.git(&["checkout", "--quiet", "--detach", commit]);
                    report(commit, machine.command("./gate.sh", &machine.repo, &[]).output().unwrap().status.success());
                }
            }
            std::thread::sleep(Duration::from_millis(30));
        }
    };
    std::thread::scope(|scope| {
        let _stop = Stop(&stopped);
        scope.spawn(watch);
        story();
    });
}
