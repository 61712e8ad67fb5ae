//! All that is known about the cursor's item, besides its diff.

use std::time::Duration;

use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::app::{App, Item, Promotion};
use super::line::{self, style_of};
use super::page::wrap;
use crate::desk::care::Dossier;
use crate::desk::{CommitLine, explain};
use crate::git::Identity;
use crate::queue::{ProposalView, ReviewVerdict, State, StepStatus};
use crate::text;

const BAR: usize = 12;
/// `explain` indents evidence by this much.
const EVIDENCE: &str = "    ";

pub fn paragraph(words: &str, style: Style, width: usize) -> Vec<Line<'static>> {
    let words = text::visible(words).replace('\t', "    ");
    words.lines().flat_map(|line| wrap(line, width)).map(|piece| Line::styled(piece, style)).collect()
}

pub fn commit(commit: &CommitLine, width: usize) -> Line<'static> {
    let id = format!("{} ", commit.commit.short());
    let subject = text::fit(&commit.subject, width.saturating_sub(id.len()));
    Line::from(vec![id.yellow(), subject.into()])
}

pub fn flags(view: &ProposalView, width: usize) -> Vec<Line<'static>> {
    let words = view.flags.iter().map(|flag| format!("⚑ {}: {}", flag.name(), flag.meaning()));
    words.flat_map(|words| paragraph(&words, Style::new().yellow().bold(), width)).collect()
}

/// What must not be missed, a line each, for above the diff.
pub fn warnings(view: &ProposalView, width: usize) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    let mut say = |words: String, style: Style| lines.push(Line::styled(text::fit(&text::line(&words), width), style));
    if view.state != State::Proposed || view.forecast_reason.is_some() {
        say(explain::headline(view), style_of(view));
    }
    match view.flags[..] {
        [] => {}
        [flag] => say(format!("⚑ {}: {}", flag.name(), flag.meaning()), Style::new().yellow().bold()),
        _ => {
            let names: Vec<_> = view.flags.iter().map(|flag| flag.name()).collect();
            say(format!("⚑ {}", names.join(", ")), Style::new().yellow().bold());
        }
    }
    if let Some(review) = &view.review {
        let words = explain::review(review).lines().next().unwrap_or_default().to_owned();
        say(words, if review.verdict == ReviewVerdict::Pass { Style::new().green() } else { Style::new().magenta() });
    }
    if let Some(drift) = &view.drift {
        say(
            format!("the branch has moved on to {}; only {} is proposed", drift.short(), view.commit.short()),
            Style::new().yellow(),
        );
    }
    lines
}

pub fn details(app: &App, width: usize) -> Vec<Line<'static>> {
    let parts = match (app.cursor, app.dossier()) {
        (Item::Stage, _) => of_stage(app, width),
        (_, Some(dossier)) => of_proposal(app, dossier, width),
        (_, None) => Vec::new(),
    };
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(&Line::default())
}

fn of_proposal(app: &App, dossier: &Dossier, width: usize) -> Vec<Vec<Line<'static>>> {
    let view = &dossier.view;
    let at = view.proposed_at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%b %-d, %H:%M").to_string();
    let by = text::line(&format!("by {}, {at}", Identity(&view.author).name()));
    let heading = [
        paragraph(&text::line(&view.title), Style::new().bold(), width),
        paragraph(&by, Style::new().dim(), width),
        paragraph(&line::verdict(view), style_of(view), width),
        if view.state.is_open() { flags(view, width) } else { Vec::new() },
    ];
    let mut commits: Vec<_> = dossier.commits.iter().map(|line| commit(line, width)).collect();
    let older = dossier.commit_count - commits.len();
    commits.extend((older > 0).then(|| Line::from(format!("and {}", text::count(older, "older commit"))).dim()));
    let rest = explain::details(&ProposalView { flags: Vec::new(), ..view.clone() });
    vec![heading.concat(), steps(app), explained(&rest, width), commits]
}

fn of_stage(app: &App, width: usize) -> Vec<Vec<Line<'static>>> {
    let ((stage, main), commits) = (app.branches(), &app.overview.unpromoted);
    let heading = match commits.len() {
        0 => format!("{main} has all that has landed on {stage}."),
        count => format!("{} on {stage}, not yet on {main}", text::count(count, "commit")),
    };
    let failure = match &app.promotion {
        Promotion::Ended(outcome) => outcome.failure.as_ref(),
        _ => None,
    };
    let failure = failure.map(|failure| {
        let cause = format!("The last promotion failed: {}", explain::cause(failure));
        [paragraph(&cause, Style::new().red(), width), explained(&explain::evidence(failure), width)].concat()
    });
    vec![
        paragraph(&heading, Style::new().bold(), width),
        steps(app),
        failure.unwrap_or_default(),
        commits.iter().map(|line| commit(line, width)).collect(),
    ]
}

fn explained(words: &str, width: usize) -> Vec<Line<'static>> {
    let lines = words.lines().flat_map(|line| match line.strip_prefix(EVIDENCE) {
        Some(evidence) => {
            let style = match evidence.bytes().next() {
                Some(b'+') => Style::new().green(),
                Some(b'-') => Style::new().red(),
                Some(b'@') => Style::new().cyan(),
                _ => Style::new(),
            };
            let pieces = paragraph(evidence, style, width.saturating_sub(2));
            pieces
                .into_iter()
                .map(|piece| Line::from(vec!["│ ".dim(), Span::styled(piece.to_string(), style)]))
                .collect()
        }
        None => paragraph(line, Style::new(), width),
    });
    lines.collect()
}

/// Each step with its time, and while it runs, how far along it usually is by now.
fn steps(app: &App) -> Vec<Line<'static>> {
    let (run, now) = (app.run_of(app.cursor), jiff::Timestamp::now());
    let lines = app.steps().iter().map(|step| {
        let elapsed = run.map_or(Duration::from_millis(step.millis), |run| run.elapsed(step, now));
        let usual = app.overview.timings.steps.get(&step.name).and_then(|history| history.usual_millis);
        let usual = usual.filter(|millis| *millis > 0).map(Duration::from_millis);
        let name = text::fit(&text::line(&format!("{}{}", step.name, if step.old_gate { " (old)" } else { "" })), 16);
        let mut spans = vec![line::mark_of(step.status), format!(" {name:<16} ").into()];
        match (step.status, usual) {
            (StepStatus::Running, Some(usual)) => {
                let done = ((elapsed.div_duration_f64(usual) * BAR as f64) as usize).min(BAR);
                let times = format!(" {} of ~{}", text::duration(elapsed), text::duration(usual));
                spans.extend(["━".repeat(done).cyan(), "─".repeat(BAR - done).dim(), times.dim()]);
            }
            (StepStatus::Waiting, Some(usual)) => spans.push(format!("waiting, ~{}", text::duration(usual)).dim()),
            (StepStatus::Waiting | StepStatus::Reused | StepStatus::Cancelled, _) => {
                spans.push(format!("{:?}", step.status).to_lowercase().dim());
            }
            (status, _) => spans.push(format!("{status:?} {}", text::duration(elapsed)).to_lowercase().dim()),
        }
        Line::from(spans)
    });
    lines.collect()
}
