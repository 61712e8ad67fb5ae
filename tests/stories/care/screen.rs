use crate::terminal::Terminal;
use crate::world::{CONFIG, GATE, RED, World, hold, wait_until};

impl World {
    /// `esclusa ui`, once it shows `words`.
    pub fn screen(&self, words: &str) -> Terminal {
        let screen = Terminal::open(self, &["ui"], 80, 24);
        screen.await_text(words);
        screen
    }
}

impl Terminal {
    pub fn press_for(&mut self, keys: &str, words: &str) {
        self.press(keys);
        self.await_text(words);
    }
}

#[test]
fn a_person_goes_from_proposal_to_promotion_on_one_screen() {
    let world = World::new();
    let mut screen = world.screen("nothing is waiting");
    world.propose(
        "login",
        &[("tests/login.sh", &format!("echo first $((6 * 7))\n{}\necho last $((7 * 7))\n", hold("login")))],
    );
    screen.await_text("1 to decide");
    screen.press_for("a", "the cursor is on no proposal");
    screen.press_for("n", "+echo first");
    screen.press_for("3", "first 42");
    world.mark("login.go");
    screen.await_text("last 49");
    screen.await_text("green, needs approval");

    screen.press_for("a", "1 commit to promote");
    assert_eq!(world.landed(), [1]);
    screen.press_for("p", "Move main to");
    let shown = world.tip("stage");
    world.land("later", &[]);
    screen.press_for("y", "main is now at");
    assert_eq!(world.tip("main"), shown, "what landed after the question is not promoted");
    screen.press("q");
    assert_eq!(screen.exit_code(), 0);
    wait_until("the terminal's return", || !screen.parser.lock().unwrap().screen().alternate_screen());
}

#[test]
fn a_newer_commit_is_never_approved_in_place_of_the_one_on_screen() {
    let world = World::new();
    world.propose("one", &[("one.txt", "as read\n")]);
    world.propose("two", &[]);
    let mut screen = world.screen("+as read");
    world.propose("one", &[("one.txt", "as never seen\n")]);
    world.settle();
    screen.await_text("is superseded by proposal 3");
    screen.press_for("a?", "Keys");
    screen.press("x");
    screen.await_no_text("Keys");
    // Keys that outrun the screen decide nothing, and neither does pasted text.
    let git = std::fs::read_link(world.bin.join("git")).unwrap();
    let slow = format!("#!/bin/sh\ncase $* in *--patch*) {} ;; esac\nexec '{}' \"$@\"\n", hold("diff"), git.display());
    world.write(&world.bin, &[("slow-git", &slow)]);
    std::fs::rename(world.bin.join("slow-git"), world.bin.join("git")).unwrap();
    screen.press_for("na", "was not on screen yet");
    world.mark("diff.go");
    screen.await_text("+two");
    screen.press("\x1b[200~a\x1b[201~q");
    screen.exit_code();
    assert_eq!([1, 2, 3].map(|id| world.state(id)), ["superseded", "proposed", "proposed"]);
}

#[test]
fn a_question_keeps_its_proposal_while_the_list_changes() {
    let world = World::new();
    world.propose("gate", &[("gate.sh", &format!("{GATE}# more\n"))]);
    let mut screen = world.screen("changes-gate");
    screen.press_for("a", "Approve 1 proposal?");
    world.propose("gate", &[("gate.sh", "#!/bin/sh\n")]);
    screen.await_text("superseded");
    screen.press_for("y", "not approved, since it changed meanwhile: 1");
    assert_eq!(world.state(2), "proposed");
}

#[test]
fn marked_proposals_land_together_and_another_is_rejected_with_a_reason() {
    let world = World::new();
    for name in ["one", "two", "three"] {
        world.propose(name, &[]);
    }
    world.settle();
    let mut screen = world.screen("+one");
    screen.press_for("t", "mark two or more");
    screen.press_for(" j", "+two");
    screen.press_for(" j", "+three");
    screen.press_for("r", "Tell its author why");
    screen.press_for("\rquit approving ñx\x7f\r", "is rejected: quit approving ñ");
    screen.press_for("t", "Approve 2 proposals together?");
    screen.press_for("y", "1 commit to promote");
    assert_eq!(world.show(1)["together"], serde_json::json!([1, 2]));
    assert_eq!(world.show(3)["rejection"], "quit approving ñ");
}

#[test]
fn a_huge_diff_can_be_read_at_any_size() {
    let world = World::new();
    let huge: String = (1..=100_000).map(|number| format!("row {number}\n")).collect();
    let wide = format!("{}far right \x1b]0;title\x07日本語\n", "x".repeat(90));
    world.propose("huge", &[("huge.txt", &huge), ("wide.txt", &wide)]);
    let mut screen = world.screen("+row 1");
    screen.press_for("G", "+row 100000");
    screen.press_for("]lll", "far right ␛]0;title␇日本語");
    screen.press_for("hhh[", "file 1 of 2");
    screen.resize(160, 50);
    screen.await_text("2 files +100001 -0");
    screen.await_text("+row 40");
    screen.resize(30, 4);
    screen.await_text("esclusa needs 44x12");
    screen.press("a");
    for (cols, rows) in [(2, 2), (44, 12), (300, 12), (44, 90), (120, 30)] {
        screen.resize(cols, rows);
        screen.press("?x\t");
    }
    screen.resize(80, 24);
    screen.press("q");
    assert_eq!(screen.exit_code(), 0);
}

#[test]
fn the_screen_revives_a_dead_conductor_and_says_why_a_proposal_bounced() {
    let world = World::new();
    world.propose("red", &[RED[0], ("tests/a.sh", &hold("slow"))]);
    world.await_mark("slow.started");
    let mut screen = world.screen("tests/a.sh");
    world.unmark("slow.started");
    assert!(world.kill_conductor());
    world.await_mark("slow.started");
    world.mark("slow.go");
    screen.await_text("bounced: step `test`");
    screen.press_for("2", "│ the sum is wrong");
}

#[test]
fn a_red_promotion_moves_nothing_and_quitting_gives_one_up() {
    let step =
        format!("[[step]]\nname = \"deep\"\nwhen = \"promote\"\nrun = \"{}; echo too deep; false\"\n", hold("deep"));
    let world = World::with_config(&format!("{CONFIG}{step}"));
    let main = world.tip("main");
    world.land("one", &[]);
    let mut leaving = world.screen("1 commit to promote");
    leaving.press_for("p", "Move main to");
    leaving.press_for("y", "deep ");
    leaving.press_for("q", "Give up the promotion?");
    leaving.press("y");
    assert_eq!(leaving.exit_code(), 0);

    world.mark("deep.go");
    let mut screen = world.screen("1 commit to promote");
    screen.press_for("p", "Move main to");
    screen.press_for("y", "main was not moved: step `deep`");
    screen.press_for("3", "too deep");
    assert_eq!(world.tip("main"), main);
}

#[test]
fn only_a_person_gets_the_screen() {
    let mut world = World::new();
    world.run(&["ui"]).exits(3).says("only a person");
    world.person(&["ui"]).exits(2).says("needs a terminal");
    world.env.push(("ESCLUSA_AGENT".into(), "one".into()));
    assert_eq!(world.screen("only a person").exit_code(), 3);
}

#[cfg(target_os = "linux")]
#[test]
fn an_idle_screen_is_never_woken() {
    let world = World::new();
    world.propose("one", &[]);
    world.settle();
    let mut screen = world.screen("+one");
    let pid = screen.child.process_id().unwrap();
    let wakings = || {
        let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
        let states: String = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("status"))).collect();
        states.lines().filter(|line| line.contains("ctxt_switches")).collect::<String>()
    };
    wait_until("a whole second in which no thread runs", || {
        let before = wakings();
        std::thread::sleep(std::time::Duration::from_secs(1));
        wakings() == before
    });
    let pid = rustix::process::Pid::from_raw(pid.cast_signed()).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    assert_eq!(screen.exit_code(), 0);
}

#[test]
fn findings_sit_in_the_diff_and_a_clash_is_shown_beside_it() {
    let verdict = r#"{"verdict": "changes", "summary": "Risky.", "findings": [
        {"file": "tests/caller.sh", "line": 2, "severity": "major", "message": "about to be renamed"}]}"#;
    let world = World::with(&[
        ("esclusa.toml", &format!("{CONFIG}[review]\nrun = './review.sh'\n")),
        ("review.sh", &format!("#!/bin/sh\ncat >/dev/null\necho '{verdict}'\n")),
    ]);
    world.propose("rename", &[("lib.sh", "welcome() { echo hello; }\n"), ("tests/lib.sh", "true\n")]);
    world.propose("caller", &[("tests/caller.sh", ". ./lib.sh\ngreet\n")]);
    world.settle();
    let mut screen = Terminal::open(&world, &["ui"], 160, 50);
    screen.await_text("+welcome()");
    // A click on the second proposal's row.
    screen.press_for("\x1b[<0;12;5M\x1b[<0;12;5m", "┃ major: about to be renamed");
    screen.await_text("green alone, but red with proposal 1");
    screen.await_text("│ -greet()");
}

#[test]
fn the_line_is_paused_and_resumed_and_a_commit_on_main_is_noticed() {
    let world = World::new();
    let mut screen = world.screen("nothing is waiting");
    screen.press_for("P", "P resumes it");
    world.commit(&world.repo, "By hand", &[("hand.txt", "x")]);
    screen.press_for("R", "By hand");
    screen.press_for("n", "hand.txt");
    screen.press_for("a", "1 approved");
    screen.press_for("P", "landed as");
}

#[test]
fn a_reason_that_is_typed_for_an_ended_proposal_is_never_taken_as_keys() {
    let world = World::new();
    world.propose("first", &[]);
    let mut screen = world.screen("+first");
    let newer = world.propose("first", &[("more.txt", "")]);
    screen.await_text("by proposal 2");
    screen.press_for("r", "Nothing to reject");
    screen.press("unclear\rq");
    assert_eq!((screen.exit_code(), world.state(newer).as_str()), (0, "proposed"));
}

#[test]
fn a_proposal_that_lands_under_the_cursor_keeps_its_row() {
    let world = World::new();
    ["first", "second"].iter().for_each(|name| _ = world.propose(name, &[]));
    let mut screen = world.screen("+first");
    screen.press_for("a", "1 commit to promote");
    screen.press_for("j", "+second");
}
