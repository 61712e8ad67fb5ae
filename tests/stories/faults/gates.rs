//! Gates that misbehave.

use super::tools::{assert_verdict, read, step};
use crate::world::{World, hold, wait_until};

fn sleepers(world: &World) -> usize {
    world.processes().iter().filter(|process| process.words.starts_with(&["sleep".into(), "300".into()])).count()
}

#[test]
fn a_gate_that_changes_a_tracked_file_is_red_however_it_hides_that() {
    let world = World::with(&[("data.txt", "one\n")]);
    let identity = "git -c user.name=Gate -c user.email=gate@example.com";
    for (index, script) in [
        "echo two > data.txt",
        "rm data.txt",
        "chmod +x data.txt",
        "cp -p data.txt was; echo two > data.txt; touch -r was data.txt",
        "git update-index --assume-unchanged data.txt; echo two > data.txt",
        &format!("echo two > data.txt; {identity} commit -qam Format"),
    ]
    .into_iter()
    .enumerate()
    {
        let proposal = world.attempt(&format!("b{index}"), &[("tests/writes.sh", script)]);
        assert_verdict(&proposal, "bounced modified");
        assert_eq!(proposal["reason"]["files"][0], "data.txt");
    }
    world.land("touches", &[("tests/touches.sh", "touch data.txt; grep one data.txt\n")]);
}

#[test]
fn a_gates_git_commands_and_links_never_reach_the_repository() {
    let world = World::new();
    world.write(&world.marks, &[("precious/file", "mine")]);
    let script = "git config user.name Gate; git config core.hooksPath nowhere; git tag from-gate; git branch -f stage
        echo x > junk; git stash -qu; git commit -q --allow-empty -m Empty; git gc -q --prune=now
        ln -s @MARKS@/precious link; mkdir -p locked/in; ln -s @MARKS@/precious locked/in/link; chmod -R a-w locked\n";
    world.land("a", &[("tests/git.sh", script)]);
    world.land("b", &[]);
    assert_eq!(world.git(&["for-each-ref", "refs/tags", "refs/stash"]), "");
    assert_eq!((world.git(&["config", "user.name"]).as_str(), &world.status()["guard"]), ("Person", &"on".into()));
    assert_eq!((world.landed(), read(world.marks.join("precious/file"))), (vec![1, 2], "mine".to_owned()));
}

#[test]
fn daemons_inherit_no_lock_and_end_with_their_step() {
    let world = World::new();
    let script = "sleep 300 &\nsetsid env -i HOME=\"$HOME\" sleep 300 &\nls -l /proc/self/fd/ > @MARKS@/open\ncat\n";
    world.land("a", &[("tests/daemon.sh", script)]);
    assert_eq!(sleepers(&world), 0);
    assert!(!read(world.marks.join("open")).contains("locks"));
}

#[test]
fn the_timeout_holds_against_a_gate_that_ignores_signals() {
    let run = "if [ -e hangs.txt ]; then trap '' TERM; setsid sleep 300 & sleep 300; fi";
    let world = World::with_config(&format!("{}timeout = \"2s\"\n", step(run)));
    let proposal = world.attempt("hangs", &[]);
    assert_verdict(&proposal, "bounced red");
    assert_eq!((&proposal["reason"]["detail"], sleepers(&world)), (&"timed out after 2s".into(), 0));
}

#[test]
fn a_killed_conductor_or_keeper_leaves_no_process_and_blames_nobody() {
    for victims in [&["__conduct"][..], &["__keeper"], &["__keeper", "__conduct"]] {
        let world = World::new();
        let script = format!("[ -e @MARKS@/slow.started ] && exit; setsid sleep 300 & {}", hold("slow"));
        let id = world.propose("a", &[("tests/slow.sh", &script)]);
        world.approve_with(&[id], &["--no-wait"]).ok();
        world.await_mark("slow.started");
        wait_until("the daemon", || sleepers(&world) == 1);
        let processes = world.processes();
        for victim in victims {
            assert!(world.kill(processes.iter().find(|process| process.words.contains(&(*victim).into())).unwrap()));
        }
        world.settle();
        assert_ne!(world.state(id), "bounced");
        world.person(&["resume"]).ok();
        world.run(&["wait", "1"]).ok();
        assert_eq!(sleepers(&world), 0, "{victims:?}");
    }
}

#[test]
fn a_missing_or_killed_command_is_never_green() {
    let world = World::with_config(&step("for run in *.run; do [ ! -e \"$run\" ] || . \"./$run\"; done"));
    for (name, script, words) in [
        ("missing", "no-such-tool | cat", "no-such-tool: command not found"),
        ("forbidden", "./lib.sh", "./lib.sh: Permission denied"),
        ("killed", "kill -9 $$", "killed by signal 9"),
    ] {
        let proposal = world.attempt(name, &[("it.run", script)]);
        assert_verdict(&proposal, "bounced red");
        assert!(proposal["reason"]["detail"].as_str().unwrap().contains(words), "{proposal}");
    }
}

#[test]
fn escapes_and_binary_output_never_reach_a_terminal() {
    let world = World::new();
    let script = r"printf 'error: \033]0;title\007\033[2J\377\000\302\233loud\n'; false";
    assert_verdict(&world.attempt("a", &[("tests/loud.sh", script)]), "bounced red");
    for command in ["show", "logs", "wait"] {
        let ran = world.run(&[command, "1"]).says("loud");
        assert!(!(ran.out + &ran.err).contains(['\x1b', '\x07', '\0', '\u{9b}']), "{command}");
    }
}

/// Floods the log with one endless line, and returns the peak memory of all esclusa processes together, in KiB.
fn flood(megabytes: u64) -> u64 {
    let world = World::new();
    let script = format!("echo first; head -c {megabytes}M /dev/zero; echo; echo last; {}; false", hold("flood"));
    let id = world.propose("a", &[("tests/flood.sh", &script)]);
    let approving = world.spawn_person(&["approve", "--yes", &id.to_string()]);
    world.await_mark("flood.started");
    let own: Vec<_> = world.processes().into_iter().filter(|process| process.words[0] == "esclusa").collect();
    assert!(own.iter().any(super::tools::Process::is_keeper));
    let measure = |field: &str| -> Vec<u64> {
        let of = |status: String| status.split(field).nth(1)?.split_whitespace().next()?.parse().ok();
        own.iter().map(|process| of(read(format!("/proc/{}/status", process.pid))).unwrap()).collect()
    };
    let (peaks, code) = (measure("VmHWM:"), measure("RssFile:"));
    // They share the pages of the program itself.
    let total = peaks.iter().sum::<u64>() - code.iter().sum::<u64>() + code.iter().max().unwrap();
    println!("after {megabytes} MiB, the processes peaked at {peaks:?} KiB, and at {total} KiB together");
    world.mark("flood.go");
    approving.finish().exits(10);
    world.run(&["logs", "1"]).says("first").says("esclusa left out").says("last");
    let logs = walkdir::WalkDir::new(world.state_dir().join("logs")).into_iter().flatten();
    assert!(logs.map(|log| log.metadata().unwrap().len()).max().unwrap() < 9 << 20);
    total
}

#[test]
fn a_flood_of_output_takes_bounded_memory_and_disk() {
    assert!(flood(100) < 50_000_000 / 1024);
}

#[test]
#[ignore = "prints 5 GB"]
fn five_gigabytes_of_output_keep_esclusa_under_fifty_megabytes() {
    assert!(flood(5 << 10) < 50_000_000 / 1024);
}
