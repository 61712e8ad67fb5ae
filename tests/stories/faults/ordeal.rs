//! Work that goes on while esclusa is being killed, and the promises to check afterwards.

use std::sync::Mutex;

use super::tools::read;
use crate::world::{Files, Ran, World};

/// Each step notes the trees that it passed. The first leaves a process for its keeper to end.
const STEPS: &str = r#"
[[setup]]
run = "mkdir -p vendor"
[[step]]
name = "test"
run = "sleep 300 & ./gate.sh; git rev-parse HEAD^{tree} >> @MARKS@/passed-test"
[[step]]
name = "lint"
run = "sh -n lib.sh; git rev-parse HEAD^{tree} >> @MARKS@/passed-lint"
parallel = true
"#;
const MOST_TRIES: usize = 300;

/// What a branch does. Which ones land follows from their order alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Plain,
    Red,
    /// Conflicts with any earlier one of its kind.
    Conflicting,
    /// Green alone, but red with any earlier one of its kind.
    Clashing,
}

/// All that esclusa has acknowledged.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    pub proposed: Vec<(u64, String)>,
    pub approved: Vec<u64>,
    pub landed: Vec<u64>,
    pub promoted: Option<String>,
}

pub struct Ordeal {
    pub world: World,
    pub ledger: Mutex<Ledger>,
    /// git or a keeper may fail. Work is then held until `resume`, and may be overtaken meanwhile.
    pub holds_work: bool,
    branches: Vec<(String, Kind)>,
}

impl Ordeal {
    /// A project with these branches, which esclusa has not seen yet. `settings` go before the steps.
    pub fn new(world: World, settings: &str, kinds: &[Kind]) -> Self {
        let config = format!("slots = 3\n{settings}\n{STEPS}");
        let at_most_one = "[ \"$(ls | grep -c '^clash-')\" -le 1 ]\n";
        let files: Files = &[
            ("esclusa.toml", &config),
            ("gate.sh", crate::world::GATE),
            ("lib.sh", "true\n"),
            ("notes.txt", "first\n"),
            ("tests/clash.sh", at_most_one),
        ];
        world.commit(&world.repo, "Start", files);
        let branches: Vec<_> = kinds.iter().enumerate().map(|(index, kind)| (format!("b{index}"), *kind)).collect();
        for (name, kind) in &branches {
            let (path, content) = match kind {
                Kind::Plain => (format!("{name}.txt"), name.as_str()),
                Kind::Red => (format!("tests/{name}.sh"), "false\n"),
                Kind::Conflicting => ("shared.txt".to_owned(), name.as_str()),
                Kind::Clashing => (format!("clash-{name}"), name.as_str()),
            };
            world.git(&["switch", "--quiet", "--create", name, "main"]);
            world.commit(&world.repo, name, &[(&path, content)]);
        }
        world.git(&["switch", "--quiet", "main"]);
        world.write(&world.repo, &[("notes.txt", "an edit of the person's\n")]);
        Self { world, ledger: Mutex::default(), holds_work: false, branches }
    }

    /// Repeats a person's command, as a person would, until it gives one of these answers.
    pub fn insist(&self, args: &[&str], codes: &[i32]) -> Ran {
        let mut tries = std::iter::repeat_with(|| self.world.person(args)).enumerate();
        let answered = |(count, ran): &(usize, Ran)| {
            assert!(*count < MOST_TRIES && ran.code != 101, "{args:?} never worked: {ran:?}");
            codes.contains(&ran.code)
        };
        tries.find(answered).unwrap().1
    }

    pub fn init(&self) {
        self.insist(&["init", "--yes"], &[0]);
    }

    pub fn acknowledged(&self) -> Ledger {
        self.ledger.lock().unwrap().clone()
    }

    /// Proposes each branch that has no number yet.
    pub fn propose(&self) {
        for (name, _) in &self.branches[self.acknowledged().proposed.len()..] {
            let proposal = self.insist(&["propose", name, "--json"], &[0]).json();
            let entry = (proposal["id"].as_u64().unwrap(), proposal["commit"].as_str().unwrap().to_owned());
            self.ledger.lock().unwrap().proposed.push(entry);
        }
    }

    /// Approves all at once, unless that has been acknowledged.
    pub fn approve(&self, options: &[&str]) {
        let Ledger { proposed, approved, .. } = self.acknowledged();
        if approved.is_empty() {
            let ids: Vec<_> = proposed.iter().map(|(id, _)| id.to_string()).collect();
            let ids: Vec<_> = ids.iter().map(String::as_str).collect();
            self.insist(&[&["approve", "--yes", "--no-wait"], options, &ids].concat(), &[0, 10, 11]);
            self.ledger.lock().unwrap().approved = proposed.iter().map(|(id, _)| *id).collect();
        }
    }

    /// Waits until the line is empty.
    pub fn drain(&self) {
        for _ in 0..MOST_TRIES {
            self.insist(&["wait", "--idle"], &[0, 3]);
            let status = self.insist(&["status", "--json"], &[0]).json();
            let landed = status["recent"].as_array().unwrap().iter().filter(|ended| ended["state"] == "landed");
            self.ledger.lock().unwrap().landed.extend(landed.map(|ended| ended["id"].as_u64().unwrap()));
            if status["proposals"].as_array().unwrap().is_empty() {
                return;
            }
            assert!(self.holds_work, "the line did not go on by itself: {status}");
            self.insist(&["resume"], &[0]);
        }
        panic!("the line never emptied: {:#}", self.world.status());
    }

    pub fn promote(&self) {
        let promoted = self.insist(&["promote", "--yes", "--json"], &[0]).json();
        self.ledger.lock().unwrap().promoted = promoted["to"].as_str().map(str::to_owned);
    }

    /// The numbers that land when the branches are gated one at a time.
    pub fn expected(&self) -> Vec<u64> {
        let lands = |index: usize| match self.branches[index].1 {
            Kind::Plain => true,
            Kind::Red => false,
            kind => self.branches[..index].iter().all(|(_, earlier)| *earlier != kind),
        };
        let proposed = self.acknowledged().proposed.into_iter().enumerate();
        proposed.filter(|(index, _)| lands(*index)).map(|(_, (id, _))| id).collect()
    }

    /// Holds at any moment.
    pub fn assert_nothing_is_lost(&self) {
        let (world, ledger) = (&self.world, self.acknowledged());
        for (id, commit) in &ledger.proposed {
            let shown = world.show(*id);
            assert_eq!(shown["commit"], **commit);
            assert!(!ledger.approved.contains(id) || shown["state"] != "proposed", "an approval is lost: {shown}");
            assert!(!ledger.landed.contains(id) || shown["state"] == "landed", "a landing is lost: {shown}");
            world.git(&["archive", "--output=/dev/null", commit]);
        }
        if let Some(promoted) = &ledger.promoted {
            assert_eq!(world.tip("main"), *promoted);
        }
    }

    /// Holds once all is promoted. `first` are proposals that landed ahead of the branches.
    pub fn assert_promises(&self, first: &[u64]) {
        let world = &self.world;
        world.settle();
        self.assert_nothing_is_lost();
        let mut expected = [first, &self.expected()].concat();
        if self.holds_work {
            let proposed = self.acknowledged().proposed;
            let kinds = |ids: &[u64]| {
                let kind = |id: &u64| self.branches[proposed.iter().position(|(other, _)| other == id).unwrap()].1;
                let mut kinds: Vec<_> = ids.iter().map(kind).collect();
                kinds.sort();
                kinds
            };
            let mut once = std::collections::HashSet::new();
            let landed: Vec<_> = world.landed().into_iter().filter(|id| once.insert(*id)).collect();
            assert_eq!(kinds(&landed), kinds(&expected), "{}", world.run(&["history"]).out);
            expected = landed;
        }
        assert_eq!(world.landed(), expected, "each lands once, in arrival order");
        for (id, _) in self.acknowledged().proposed {
            assert_eq!(world.state(id), if expected.contains(&id) { "landed" } else { "bounced" });
        }
        let trees = world.git(&["log", "--first-parent", "--min-parents=1", "--format=%T", "stage"]);
        for passed in ["passed-test", "passed-lint"].map(|step| world.lines(step)) {
            assert!(trees.lines().all(|tree| passed.iter().any(|other| other == tree)), "a tree landed ungated");
        }
        assert_eq!(world.tip("main"), world.tip("stage"));
        assert_eq!(world.git(&["status", "--porcelain"]), " M notes.txt");
        assert_eq!(read(world.repo.join("notes.txt")), "an edit of the person's\n");
        world.git(&["rev-list", "--objects", "--quiet", "stage", "--glob=refs/esclusa"]);
        world.await_no_processes();
        assert_eq!(world.git_locks(), [] as [std::path::PathBuf; 0]);
    }
}
