use std::fs;

use clap::CommandFactory;

use crate::terminal::Terminal;
use crate::world::{Started, World};

fn is_coloured(terminal: &Terminal) -> bool {
    let parser = terminal.parser.lock().unwrap();
    let (rows, cols) = parser.screen().size();
    let mut cells = (0..rows.get()).flat_map(|row| (0..cols.get()).map(move |col| (row, col)));
    cells.any(|(row, col)| parser.screen().cell(row, col).unwrap().fgcolor() != vt100::Color::Default)
}

#[test]
fn colour_is_for_terminals_without_no_color() {
    let mut world = World::new();
    world.propose("one", &[]);
    assert!(!world.run(&["status"]).ok().out.contains('\x1b'));
    for is_wanted in [true, false] {
        for (args, words) in [(&["status"][..], "agent/one"), (&["diff", "1"], "+one"), (&["ui"], "+one")] {
            let terminal = Terminal::open(&world, args, 100, 30);
            terminal.await_text(words);
            assert_eq!(is_coloured(&terminal), is_wanted, "{args:?}");
        }
        world.env.push(("NO_COLOR".into(), "1".into()));
    }
}

#[test]
fn long_answers_go_to_gits_pager_and_end_quietly_on_a_closed_pipe() {
    let mut world = World::new();
    world.propose("long", &[("long.txt", &"a line of text\n".repeat(50_000))]);
    world.env.push(("GIT_PAGER".into(), "head -n 3 | sed s/^/paged:/".into()));
    let mut terminal = Terminal::open(&world, &["diff", "1"], 100, 30);
    terminal.await_text("paged:");
    assert_eq!(terminal.exit_code(), 0);
    assert!(!world.run(&["diff", "1", "--stat"]).ok().out.contains("paged:"));

    for args in [&["diff", "1"][..], &["status"], &["status", "--json"], &["man"], &["doctor"], &["--help"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Started::plain(world.command("esclusa", &world.repo, args).stdout(writer)).finish().ok();
        assert_eq!(ran.err, "", "{args:?}");
    }
}

#[test]
fn a_command_can_run_elsewhere_and_show_its_git() {
    let world = World::new();
    world.branch("one", &[]);
    world.run_in(&world.root, &["-C", "repo.agents/one", "propose"]).ok();
    let ran = world.run_in(&world.root, &["show", "one", "-v", "-C", "repo", "--json"]).ok();
    assert!(ran.json()["id"] == 1 && ran.err.contains("rev-parse"), "{ran:?}");
    world.run(&["-C", "nowhere", "status"]).exits(1).says("nowhere");
}

#[test]
fn bash_completes_the_open_proposals() {
    let world = World::new();
    world.land("done", &[]);
    world.propose("open", &[]);
    let complete = |dir, words: &str| {
        let script = format!(
            "eval \"$(esclusa completions bash)\"; COMP_WORDS=(esclusa {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n\
             $(complete -p esclusa | sed 's/.*-F \\([^ ]*\\).*/\\1/') esclusa \"${{COMP_WORDS[COMP_CWORD]}}\"; echo \"${{COMPREPLY[*]}}\""
        );
        Started::plain(&mut world.command("bash", dir, &["-c", &script])).finish().ok().out
    };
    assert_eq!(complete(&world.repo, "approve agent/"), "agent/open\n");
    assert_eq!(complete(&world.repo, "revert agent/"), "agent/done\n");
    assert_eq!(complete(&world.root, "-C repo diff ag"), "agent/open\n");
    assert_eq!(complete(&world.root, "doc"), "doctor\n");
    world.run(&["completions", "zsh"]).ok().says("compdef");
    world.run(&["completions", "csh"]).exits(2);
}

#[test]
fn every_command_has_examples_and_a_manual_page() {
    let world = World::empty();
    world.run(&["man", "--into", "pages"]).ok();
    for command in esclusa::cli::Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        let name = command.get_name();
        let page = fs::read_to_string(world.repo.join(format!("pages/esclusa-{name}.1"))).unwrap();
        assert!(page.contains("Examples:"), "{name}");
    }
    world.run(&["man"]).ok().says(".TH esclusa 1");
    world.run(&["man", "approve"]).ok().says("together");
    world.run(&["man", "nonsense"]).exits(2);
}

#[test]
fn the_committed_schema_is_current() {
    let printed = World::empty().run(&["schema"]).ok();
    assert_eq!(printed.json()["required"], serde_json::json!(["step"]));
    let committed = include_str!("../../../esclusa.schema.json");
    assert!(printed.out == committed, "run `cargo run -- schema > esclusa.schema.json`");
}
