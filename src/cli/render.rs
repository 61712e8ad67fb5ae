//! How proposals, steps and tables look.

use std::time::Duration;

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::console::{self, BOLD, CYAN, DIM, GREEN, RED, YELLOW, paint};
use crate::desk::{Brief, explain};
use crate::git::Identity;
use crate::queue::{Failure, ProposalView, State, StepRun, StepStatus};
use crate::text;

pub type Cell = (String, Style);

pub fn style_of(state: State) -> Style {
    match state {
        State::Landed => GREEN,
        State::Bounced | State::Rejected => RED,
        State::Proposed | State::Held => YELLOW,
        State::Queued => CYAN,
        State::Withdrawn | State::Superseded => DIM,
    }
}

/// A proposal with all there is to say about it.
pub fn proposal(view: &ProposalView) -> String {
    let next = explain::next_step(view).map(|next| console::hint(&next)).unwrap_or_default();
    format!("{}\n{}{next}", paint(style_of(view.state).bold(), explain::headline(view)), explain::details(view))
}

/// What a person reads before deciding.
pub fn brief(brief: &Brief) -> String {
    let view = &brief.proposal;
    let number = if view.id == 0 { String::new() } else { format!("{} ", view.id) };
    let heading = paint(BOLD, text::line(&format!("{number}{}: {}", view.name(), view.title)));
    let mut lines =
        vec![format!("{heading} {}", paint(DIM, format!("by {}", text::line(Identity(&view.author).name()))))];
    lines.extend(
        brief.commits.iter().map(|commit| format!("  {} {}", paint(YELLOW, commit.commit.short()), commit.subject)),
    );
    let more = brief.commit_count - brief.commits.len();
    lines.extend((more > 0).then(|| format!("  and {}", text::count(more, "older commit"))));
    lines.extend(brief.diffstat.lines().map(|line| format!(" {line}")));
    let verdict = match view.forecast {
        None if view.state == State::Proposed && !view.gated_after_approval && view.waits_for.is_empty() => {
            "no verdict yet".to_owned()
        }
        _ => explain::standing(view).replace(", needs approval", ""),
    };
    lines.push(format!("  gate: {verdict}"));
    let details = explain::details(view);
    lines.extend(details.lines().map(|line| {
        format!("  {}", if line.starts_with("flag ") { paint(YELLOW.bold(), line) } else { line.to_owned() })
    }));
    lines.join("\n") + "\n\n"
}

pub fn step(run: &StepRun, elapsed: Duration) -> String {
    let (word, style) = match run.status {
        StepStatus::Waiting => ("waiting", DIM),
        StepStatus::Running => ("running", CYAN),
        StepStatus::Passed => ("passed", GREEN),
        StepStatus::Reused => ("reused", GREEN),
        StepStatus::Flaky => ("flaky", YELLOW),
        StepStatus::Failed => ("failed", RED),
        StepStatus::Cancelled => ("cancelled", DIM),
    };
    let is_timed =
        !matches!(run.status, StepStatus::Waiting | StepStatus::Reused | StepStatus::Cancelled) && !elapsed.is_zero();
    let time = if is_timed { paint(DIM, format!(" {}", text::duration(elapsed))) } else { String::new() };
    format!("{}{} {}{time}", text::line(&run.name), if run.old_gate { " (old gate)" } else { "" }, paint(style, word))
}

pub fn steps(runs: &[StepRun]) -> String {
    runs.iter().map(|run| format!("  {}\n", step(run, Duration::from_millis(run.millis)))).collect()
}

/// A failed run that is no proposal's.
pub fn failure(failure: &Failure) -> String {
    format!("{}\n{}", paint(RED.bold(), explain::cause(failure)), explain::evidence(failure))
}

pub fn age(since: jiff::Timestamp) -> String {
    let seconds = jiff::Timestamp::now().duration_since(since).as_secs().max(0);
    let (size, unit) =
        [(86_400, "d"), (3600, "h"), (60, "m")].into_iter().find(|(size, _)| seconds >= *size).unwrap_or((1, "s"));
    format!("{}{unit}", seconds / size)
}

/// Aligned columns. On a terminal, the widest give way until the table fits.
pub fn table(headings: &[&str], rows: Vec<Vec<Cell>>) -> String {
    let headings = headings.iter().map(|heading| ((*heading).to_owned(), DIM)).collect();
    let rows: Vec<Vec<Cell>> = std::iter::once(headings).chain(rows).collect();
    let mut widths: Vec<_> =
        (0..rows[0].len()).map(|column| rows.iter().map(|row| row[column].0.width()).max().unwrap_or(0)).collect();
    let room = console::columns().unwrap_or(usize::MAX).saturating_sub(2 * (widths.len() - 1));
    while widths.iter().sum::<usize>() > room {
        let Some(widest) = widths.iter_mut().max().filter(|widest| **widest > 10) else { break };
        *widest -= 1;
    }
    let mut table = String::new();
    for row in rows {
        let last = row.iter().rposition(|(words, _)| !words.is_empty()).unwrap_or(0);
        for (column, (words, style)) in row.iter().enumerate().take(last + 1) {
            let words = text::fit(words, widths[column]);
            table += &paint(*style, &words);
            table += &if column == last {
                "\n".to_owned()
            } else {
                " ".repeat(widths[column].saturating_sub(words.width()) + 2)
            };
        }
    }
    table
}

/// One row for each proposal. `note` says where it stands.
pub fn proposals<'a>(
    views: impl IntoIterator<Item = &'a ProposalView>,
    note: impl Fn(&ProposalView) -> String,
) -> String {
    let row = |view: &ProposalView| {
        vec![
            (view.id.to_string(), BOLD),
            (view.state.name().to_owned(), style_of(view.state)),
            (text::line(view.name()), Style::new()),
            (text::fit(&text::line(&view.title), 50), Style::new()),
            (age(view.proposed_at), DIM),
            (note(view), if view.flags.is_empty() || !view.state.is_open() { Style::new() } else { YELLOW }),
        ]
    };
    table(&["ID", "STATE", "BRANCH", "TITLE", "AGE", "NOTE"], views.into_iter().map(row).collect())
}
