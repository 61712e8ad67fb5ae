//! Shows long work: live on a terminal, one plain line per change elsewhere.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use super::console::{self, BOLD, paint};
use super::render;
use crate::desk::{Observer, Snapshot, explain};
use crate::queue::{Id, ProposalView, Purpose, StepStatus};
use crate::store::RunProgress;
use crate::text;

const MOST_LINES: usize = 8;

/// Runs `work`, showing the progress of the proposals in `ids`, or of everything if there are none.
pub fn watching<T>(ids: &[Id], timeout: Option<Duration>, work: impl FnOnce(&Observer<'_>) -> T) -> T {
    let display = Display::new(ids);
    let result = work(&Observer { timeout, ..Observer::new(&|snapshot| display.show(snapshot)) });
    display.live.iter().for_each(ProgressBar::finish_and_clear);
    result
}

struct Display<'a> {
    ids: &'a [Id],
    live: Option<ProgressBar>,
    runs: Arc<Mutex<Vec<RunProgress>>>,
    /// The last thing said about each step and proposal.
    said: Mutex<HashMap<String, String>>,
}

impl<'a> Display<'a> {
    fn new(ids: &'a [Id]) -> Self {
        let runs = Arc::<Mutex<Vec<RunProgress>>>::default();
        let shown = runs.clone();
        let lines = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
            let lines = live_lines(&shown.lock().expect("no holder panics"));
            let coloured = anstream::AutoStream::choice(&std::io::stderr()) != anstream::ColorChoice::Never;
            let _ = out.write_str(&if coloured { lines } else { text::plain(lines.as_bytes()) });
        };
        let is_live = std::io::stderr().is_terminal() && std::env::var("TERM").is_ok_and(|term| term != "dumb");
        let style = ProgressStyle::with_template("{spinner} {runs}").expect("a fixed template").with_key("runs", lines);
        let live = is_live.then(|| ProgressBar::new_spinner().with_style(style));
        live.iter().for_each(|bar| bar.enable_steady_tick(Duration::from_millis(120)));
        Self { ids, live, runs, said: Mutex::default() }
    }

    fn show(&self, snapshot: &Snapshot) {
        let is_watched = |id: &Id| self.ids.is_empty() || self.ids.contains(id);
        let runs = &snapshot.progress.runs;
        self.runs.lock().expect("no holder panics").clone_from(runs);
        for run in
            runs.iter().filter(|run| self.live.is_none() && (self.ids.is_empty() || run.ids.iter().any(is_watched)))
        {
            for step in run.steps.iter().filter(|step| step.status != StepStatus::Waiting) {
                let key = format!("{} {} {}", label(run), step.name, step.old_gate);
                let whose = if run.ids.is_empty() { String::new() } else { format!("{}: ", label(run)) };
                let line = || whose + &render::step(step, Duration::from_millis(step.millis));
                self.say_once(key, format!("{:?}", step.status), true, line);
            }
        }
        // A conductor stays to try again, and the wait would look like a hang.
        if let Some(halt) = snapshot.queue.head.halt.as_ref().filter(|_| !snapshot.idle) {
            let why = explain::halt(&snapshot.queue, halt).message;
            self.say_once("halt".into(), why.clone(), true, || why);
        }
        // The answer at the end says how a lone proposal ended.
        for proposal in
            snapshot.queue.proposals.iter().filter(|proposal| self.ids.len() != 1 && is_watched(&proposal.id))
        {
            let state = if proposal.is_open() { "open" } else { "ended" };
            let line = || paint(render::style_of(proposal.state()), explain::headline(&ProposalView::from(proposal)));
            self.say_once(proposal.id.to_string(), state.to_owned(), false, line);
        }
    }

    fn say_once(&self, key: String, state: String, even_at_first: bool, line: impl FnOnce() -> String) {
        let before = self.said.lock().expect("no holder panics").insert(key, state.clone());
        if before.map_or(even_at_first, |before| before != state) {
            match &self.live {
                Some(bar) => bar.suspend(|| console::note(line())),
                None => console::note(line()),
            }
        }
    }
}

fn label(run: &RunProgress) -> String {
    let ids = text::list(&run.ids.iter().map(Id::to_string).collect::<Vec<_>>());
    match run.purpose {
        Purpose::Land | Purpose::Guess => format!("proposal {ids}"),
        Purpose::Confirm => format!("stage without {ids}"),
        Purpose::Blame => format!("cause of {ids}"),
        Purpose::Check | Purpose::Promote => "gate".to_owned(),
    }
}

fn live_lines(runs: &[RunProgress]) -> String {
    let now = jiff::Timestamp::now();
    let line = |run: &RunProgress| {
        let steps: Vec<_> = run.steps.iter().map(|step| render::step(step, run.elapsed(step, now))).collect();
        format!(
            "{}  {}",
            paint(BOLD, label(run)),
            if steps.is_empty() { "checking out".to_owned() } else { steps.join(" · ") }
        )
    };
    let lines: Vec<_> = runs.iter().take(MOST_LINES).map(line).collect();
    if lines.is_empty() { "waiting".to_owned() } else { lines.join("\n  ") }
}
