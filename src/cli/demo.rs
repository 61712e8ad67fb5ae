use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use clap::Parser;

use super::console::{self, BOLD, CYAN, paint};
use super::{Cli, Context, execute};
use crate::desk::Caller;
use crate::error::{Context as _, Error, Exit, Result};
use crate::git::Git;
use crate::process;

const RESULT: &str = "status.json";
const SETTINGS: &str = "[user]\n\tname = Demo\n\temail = demo@example.com\n[init]\n\tdefaultBranch = main\n";
const GATE: &str =
    "#!/bin/sh\nfor test in tests/*.sh; do\n    sh -e \"$test\" || { echo \"FAIL $test\"; exit 1; }\ndone\n";

type Files = &'static [(&'static str, &'static str)];

const PROJECT: Files = &[
    ("greeting.sh", "greet() { echo \"Hello, $1\"; }\n"),
    ("tests/greeting.sh", ". ./greeting.sh\ntest \"$(greet world)\" = \"Hello, world\"\n"),
    ("gate.sh", GATE),
];
const BRANCHES: [(&str, &str, Files); 5] = [
    (
        "rename",
        "Rename greet to welcome",
        &[
            ("greeting.sh", "welcome() { echo \"Hello, $1\"; }\n"),
            ("tests/greeting.sh", ". ./greeting.sh\ntest \"$(welcome world)\" = \"Hello, world\"\n"),
        ],
    ),
    (
        "banner",
        "Add a banner that calls greet",
        &[
            ("banner.sh", ". ./greeting.sh\nbanner() { greet everyone; }\n"),
            ("tests/banner.sh", ". ./banner.sh\ntest \"$(banner)\" = \"Hello, everyone\"\n"),
        ],
    ),
    ("default", "Greet the world by default", &[("greeting.sh", "greet() { echo \"Hello, ${1:-world}\"; }\n")]),
    (
        "sum",
        "Add sum",
        &[
            ("sum.sh", "sum() { echo $(($1 - $2)); }\n"),
            ("tests/sum.sh", ". ./sum.sh\necho \"2 + 2 gives $(sum 2 2)\"\ntest \"$(sum 2 2)\" = 4\n"),
        ],
    ),
    ("readme", "Add a README", &[("README.md", "A library of greetings.\n")]),
];

/// Play the whole story in a scratch repository, with real git and a real gate
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa demo")]
pub struct Args {
    /// Set for the process that plays the story, whose home is the scratch folder.
    #[arg(long, hide = true)]
    play: bool,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        if self.play {
            return play().map(|()| Exit::Done);
        }
        let home =
            tempfile::Builder::new().prefix("esclusa-demo-").tempdir().context("could not make a scratch folder")?;
        fs::write(home.path().join(".gitconfig"), SETTINGS).context("could not write to the scratch folder")?;
        let mut player = process::own_program()?;
        let kept = std::env::vars_os()
            .filter(|(name, _)| ["PATH", "TERM", "NO_COLOR", "CLICOLOR_FORCE"].iter().any(|kept| name == kept));
        player.args(["demo", "--play"]).current_dir(home.path()).env_clear().envs(kept).env("HOME", home.path());
        player.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_PAGER", "cat").stdin(Stdio::null());
        if context.json {
            player.stdout(std::io::stderr());
        }
        if !player.status().context("could not start the demo")?.success() {
            return Err(Error::new("the demo did not play through"));
        }
        let result = fs::read(home.path().join(RESULT)).context("the demo left no result")?;
        context
            .answer(&serde_json::from_slice::<serde_json::Value>(&result).context("the demo left no result")?, || {});
        Ok(Exit::Done)
    }
}

/// The person here is played too, which is harmless: the story only ever acts on the repository that it makes.
fn play() -> Result<()> {
    let project = std::env::current_dir().context("the scratch folder is gone")?.join("greetings");
    fs::create_dir(&project).context("could not make the scratch repository")?;
    Git::at(&project).args(["init", "--quiet"]).run()?;
    commit(&project, "Start", PROJECT)?;
    let person = Context { dir: project.clone(), caller: Caller { on_terminal: true, marker: None }, json: false };
    let agent = |dir: PathBuf| Context { dir, caller: Caller::AGENT, json: false };

    tell("A small project has a gate script. You set esclusa up.");
    act("you", &person, "init --yes", Exit::Done)?;
    tell("Five agents each get a worktree, commit their work and propose it.");
    for (name, title, files) in BRANCHES {
        let desk = person.desk()?;
        let worktree = desk.start(name, &crate::desk::Observer::new(&|_| {}))?.path;
        commit(&worktree, title, files)?;
        act(name, &agent(worktree), "propose", Exit::Done)?;
    }
    tell("The gate runs ahead of you. It bounces what is red by itself, and foresees two clashes.");
    person.desk()?.wait(&crate::desk::Until { ids: Vec::new(), idle: true }, &crate::desk::Observer::new(&|_| {}))?;
    act("you", &person, "status", Exit::Done)?;
    tell("An agent cannot approve its own work.");
    act("rename", &agent(project.clone()), "approve 1 --yes", Exit::NeedsPerson)?;
    tell("You approve the rest. Each lands only if the merged result is green.");
    act("you", &person, "approve --all --yes", Exit::Red)?;
    tell("main has not moved so far. It does when you say so.");
    act("you", &person, "promote --yes", Exit::Done)?;
    act("you", &person, "history", Exit::Done)?;
    tell(
        "Two landed, three came back with their reasons, and main never broke. Next: `esclusa init` in a project of yours.",
    );
    let desk = person.desk()?;
    desk.wait(&crate::desk::Until { ids: Vec::new(), idle: true }, &crate::desk::Observer::new(&|_| {}))?;
    let status = serde_json::to_vec(&desk.status()?).context("could not write the result")?;
    fs::write(RESULT, status).context("could not write the result")
}

fn tell(words: &str) {
    console::say(format!("\n{}", paint(BOLD, format!("# {words}"))));
}

fn act(who: &str, context: &Context, line: &str, expected: Exit) -> Result<()> {
    console::say(paint(CYAN, format!("{who}$ esclusa {line}")));
    let cli =
        Cli::try_parse_from(["esclusa"].into_iter().chain(line.split(' '))).context("the demo's script is wrong")?;
    match execute(context, cli.command) {
        exit if exit == expected => Ok(()),
        exit => Err(Error::new(format!(
            "`esclusa {line}` exited with {}, and the story needs {}",
            exit as i32, expected as i32
        ))),
    }
}

fn commit(dir: &Path, message: &str, files: Files) -> Result<()> {
    for (name, content) in files {
        let path = dir.join(name);
        fs::create_dir_all(path.parent().unwrap_or(dir))
            .and_then(|()| fs::write(&path, content))
            .context("could not write a file")?;
    }
    Git::at(dir).args(["add", "--all"]).run()?;
    Git::at(dir).args(["commit", "--quiet", "-m", message]).run().map(drop)
}
