//! Power cuts and a full disk, on a real ext4 file system. Mounting one needs root.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;

use super::ordeal::Kind::{Clashing, Plain, Red};
use super::ordeal::{Ledger, Ordeal};
use super::tools::number_from_environment;
use crate::world::World;

struct Mounted(PathBuf);

fn must(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?} failed");
}

impl Mounted {
    /// With these options, nothing reaches the image soon unless it is synced.
    fn new(image: &Path, at: &Path) -> Self {
        must(Command::new("mount").args(["-o", "loop,noauto_da_alloc,commit=600"]).args([image, at]));
        Self(at.to_owned())
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

/// A world whose repository and cache are on a small disk of their own, and that disk's image.
fn on_a_disk() -> (World, Mounted, PathBuf) {
    let mut world = World::empty();
    let (image, disk) = (world.root.join("image"), world.root.join("disk"));
    fs::File::create(&image).unwrap().set_len(6 << 20).unwrap();
    must(Command::new("mkfs.ext4").args(["-q", "-m0", "-b1024", "-N2000", "-Elazy_itable_init=0"]).arg(&image));
    fs::create_dir(&disk).unwrap();
    let mounted = Mounted::new(&image, &disk);
    must(Command::new("mv").args([&world.repo, &disk]));
    world.repo = disk.join("repo");
    world.env.push(("XDG_CACHE_HOME".into(), disk.join("cache").display().to_string()));
    (world, mounted, image)
}

/// What the disk holds at one instant. The world stands still meanwhile, and two equal reads show that it did.
fn cut_the_power(world: &World, image: &Path) -> Vec<u8> {
    let (mut stopped, mut before) = (Vec::new(), Vec::new());
    loop {
        stopped.extend(world.processes().into_iter().filter(|process| world.signal(process, Signal::STOP)));
        let after = fs::read(image).unwrap();
        if after == before {
            stopped.iter().for_each(|process| _ = world.signal(process, Signal::CONT));
            return after;
        }
        before = after;
    }
}

#[test]
#[ignore = "needs root, to mount an image"]
fn power_cuts_lose_nothing_that_was_acknowledged() {
    let wanted = number_from_environment("ESCLUSA_CUTS", 500);
    let (world, mounted, image) = on_a_disk();
    let disk = mounted.0.clone();
    let ordeal = Ordeal::new(world, "", &[Clashing, Plain, Red, Clashing]);
    // The person's checkout is old. The branches' objects are as fresh as an agent's would be: not on the disk.
    let fresh = ordeal.world.git(&["rev-list", "--objects", "--no-object-names", "--branches", "--not", "main"]);
    must(Command::new("sync").arg("--file-system").arg(&disk));
    ordeal.init();
    for id in fresh.lines() {
        let path = ordeal.world.repo.join(".git/objects").join(&id[..2]).join(&id[2..]);
        let bytes = fs::read(&path).unwrap();
        fs::remove_file(&path).and_then(|()| fs::write(&path, bytes)).unwrap();
    }

    let mut cuts: Vec<(Ledger, PathBuf)> = Vec::new();
    let mut last = Vec::new();
    let mut cut = || {
        let (ledger, bytes) = (ordeal.acknowledged(), cut_the_power(&ordeal.world, &image));
        let copy = image.with_extension(cuts.len().to_string());
        if bytes == last {
            // The later ledger asks more of the same disk.
            cuts.last_mut().unwrap().0 = ledger;
        } else {
            fs::write(&copy, &bytes).unwrap();
            cuts.push((ledger, copy));
            last = bytes;
        }
    };
    std::thread::scope(|scope| {
        let work = scope.spawn(|| {
            ordeal.propose();
            ordeal.approve(&[]);
            ordeal.drain();
            ordeal.promote();
            ordeal.world.await_no_processes();
        });
        while !work.is_finished() {
            cut();
            std::thread::sleep(Duration::from_millis(2));
        }
    });
    cut();
    drop(mounted);

    let stride = cuts.len().div_ceil(usize::try_from(wanted).unwrap());
    let chosen: Vec<_> = cuts.iter().rev().step_by(stride).collect();
    for (ledger, copy) in &chosen {
        eprintln!("recovering {}", copy.display());
        let _mounted = Mounted::new(copy, &disk);
        ordeal.ledger.lock().unwrap().clone_from(ledger);
        ordeal.assert_nothing_is_lost();
        // Work that was never acknowledged is git's to lose, so its author commits it again.
        restore_empty_objects(&ordeal.world, &image, &disk);
        ordeal.propose();
        ordeal.approve(&[]);
        ordeal.drain();
        ordeal.promote();
        ordeal.assert_promises(&[]);
    }
    println!("recovered from {} of {} distinct disk states", chosen.len(), cuts.len());
}

/// Takes them from the disk that lost no power.
fn restore_empty_objects(world: &World, image: &Path, disk: &Path) {
    let whole = world.root.join("whole");
    fs::create_dir_all(&whole).unwrap();
    let _mounted = Mounted::new(image, &whole);
    for file in walkdir::WalkDir::new(world.repo.join(".git/objects")).into_iter().flatten() {
        if file.metadata().unwrap().len() == 0 {
            let _ = fs::copy(whole.join(file.path().strip_prefix(disk).unwrap()), file.path());
        }
    }
}

#[test]
#[ignore = "needs root, to mount an image"]
fn a_full_disk_blames_nobody_and_loses_nothing() {
    // Each amount of room runs out at another write.
    for room in [0, 2, 5, 9, 14, 20, 30, 45, 70, 100, 150] {
        eprintln!("{room} KiB of room");
        let (world, mounted, _) = on_a_disk();
        let mut ordeal = Ordeal::new(world, "", &[Plain, Plain]);
        ordeal.holds_work = true;
        let world = &ordeal.world;
        ordeal.init();
        world.person(&["pause"]).ok();
        ordeal.propose();
        ordeal.approve(&[]);
        world.settle();
        let filler = mounted.0.join("filler");
        fs::create_dir(&filler).unwrap();
        fs::write(filler.join("room"), vec![1; room << 10]).unwrap();
        // One file cannot take the last blocks.
        let fill = "cat /dev/zero > big || :; sync -f .; for n in $(seq 900); do printf %1024s x > $n; done";
        assert_ne!(world.sh(&filler, fill).code, 0);
        world.sh(&filler, "rm room; sync -f .").ok();

        let resumed = world.person(&["resume"]);
        if room == 0 {
            resumed.exits(1).says("free some space");
        }
        for command in [&["wait", "--idle"][..], &["promote", "--yes"]] {
            let ran = world.person(command);
            assert!([0, 1, 3].contains(&ran.code), "{ran:?}");
        }
        ordeal.assert_nothing_is_lost();

        fs::remove_dir_all(filler).unwrap();
        must(Command::new("sync").arg("--file-system").arg(&mounted.0));
        world.person(&["resume"]).ok();
        ordeal.drain();
        ordeal.promote();
        ordeal.assert_promises(&[]);
    }
}
