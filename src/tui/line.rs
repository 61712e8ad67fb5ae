//! The list: the line, `stage`, and what has ended.

use std::time::Duration;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::app::{App, Item, Promotion};
use super::draw::{cut, highlight, panel, spread};
use crate::desk::explain;
use crate::queue::{Outlook, ProposalView, ReviewVerdict, State, StepStatus};
use crate::store::RunProgress;
use crate::text;

const SPINNER: [&str; 4] = ["◐", "◓", "◑", "◒"];

pub fn style_of(view: &ProposalView) -> Style {
    match view.state {
        State::Landed => Style::new().green(),
        State::Bounced | State::Rejected => Style::new().red(),
        State::Proposed if view.forecast == Some(Outlook::Red) => Style::new().red(),
        State::Proposed if view.forecast == Some(Outlook::Green) => Style::new().green(),
        State::Proposed | State::Held => Style::new().yellow(),
        State::Queued => Style::new().cyan(),
        State::Withdrawn | State::Superseded => Style::new().dim(),
    }
}

/// Its state and where it stands, for places that name it already.
pub fn verdict(view: &ProposalView) -> String {
    match view.state {
        State::Proposed | State::Queued => explain::standing(view),
        State::Withdrawn => view.state.name().to_owned(),
        State::Landed | State::Superseded => format!("{} {}", view.state.name(), explain::standing(view)),
        State::Held | State::Bounced | State::Rejected => format!("{}: {}", view.state.name(), explain::standing(view)),
    }
}

pub fn mark_of(status: StepStatus) -> Span<'static> {
    match status {
        StepStatus::Running => {
            let ticks = jiff::Timestamp::now().as_millisecond().unsigned_abs() / super::TICK.as_millis() as u64;
            SPINNER[ticks as usize % SPINNER.len()].cyan()
        }
        StepStatus::Passed | StepStatus::Reused => "✓".green(),
        StepStatus::Flaky => "✓".yellow(),
        StepStatus::Failed => "✗".red(),
        StepStatus::Waiting | StepStatus::Cancelled => "·".dim(),
    }
}

/// With `is_tall`, each item gets a second row for where it stands.
pub fn draw(frame: &mut Frame<'_>, area: Rect, app: &mut App, is_tall: bool) {
    let position = app.items.iter().position(|item| *item == app.cursor).unwrap_or(0);
    let counter = Line::from(format!(" {} of {} ", position + 1, app.items.len())).right_aligned();
    let block = panel("Line", !app.pane.has_focus).title_bottom(counter);
    let (inner, height) = (block.inner(area), 1 + u16::from(is_tall));
    frame.render_widget(block, area);
    let room = usize::from(inner.height / height).max(1);
    let top = app.list_top.min(app.items.len().saturating_sub(room));
    app.list_top = top.clamp((position + 1).saturating_sub(room), position);
    app.places.list = area;
    let digits = app.overview.queue.head.last_id.to_string().len();
    for (index, item) in app.items.iter().skip(app.list_top).take(room).enumerate() {
        let place = Rect { y: inner.y + index as u16 * height, height, ..inner }.intersection(inner);
        let (name, standing) = match item.id().and_then(|id| app.view(id)) {
            Some(view) => (name_of(app, view, digits), standing_of(app, view)),
            None if *item == Item::Stage => of_stage(app, digits),
            None => continue,
        };
        let width = usize::from(inner.width);
        let rows = match is_tall {
            true => vec![cut(name, width - 1), cut([vec![" ".repeat(digits + 4).into()], standing].concat(), width)],
            false => vec![spread(name, cut(standing, width * 9 / 20).spans, width)],
        };
        rows.into_iter().zip(place.rows()).for_each(|(row, place)| frame.render_widget(row, place));
        if *item == app.cursor {
            highlight(frame, Rect { height: place.height.min(1), ..place }, app.is_coloured);
        }
        app.places.items.push((place, *item));
    }
}

fn name_of(app: &App, view: &ProposalView, digits: usize) -> Vec<Span<'static>> {
    let sign = match view.state {
        State::Proposed => "●",
        State::Queued => "▶",
        State::Held => "‖",
        State::Landed => "✓",
        State::Bounced | State::Rejected => "✗",
        State::Withdrawn | State::Superseded => "–",
    };
    let mark = if app.marked.iter().any(|marked| marked.id == view.id) { "+".magenta().bold() } else { " ".into() };
    let style = if view.state.is_open() { Style::new() } else { Style::new().dim() };
    let name = text::fit(&text::line(view.name().trim_start_matches("agent/")), 24);
    let gap = " ".repeat(10_usize.saturating_sub(name.width()) + 1);
    vec![
        mark,
        Span::styled(sign, if view.state == State::Proposed { Style::new().yellow() } else { style_of(view) }),
        Span::styled(
            format!(" {:>digits$} {name}{gap}", view.id),
            if view.state.is_open() { style.bold() } else { style },
        ),
        Span::styled(text::line(&view.title), style),
    ]
}

fn standing_of(app: &App, view: &ProposalView) -> Vec<Span<'static>> {
    if !view.state.is_open() {
        return vec![Span::styled(verdict(view), style_of(view))];
    }
    let mut spans = Vec::new();
    spans.extend((!view.flags.is_empty()).then(|| "⚑ ".yellow().bold()));
    let run = app.run_of(Item::Proposal(view.id));
    match run {
        Some(run) => spans.extend(progress(run)),
        None => spans.push(Span::styled(verdict(view), style_of(view))),
    }
    // The estimate is as old as the last news.
    let left = view.expected_seconds.map(|seconds| seconds - app.overview.taken.elapsed().as_secs_f64());
    let left = left.filter(|seconds| *seconds >= 1.0 && app.is_moving());
    spans.extend(left.map(|seconds| format!(", ~{} to go", text::duration(Duration::from_secs_f64(seconds))).dim()));
    spans.extend(app.overview.progress.reviewing.contains(&view.id).then(|| ", being reviewed".dim()));
    let objects = view.review.as_ref().is_some_and(|review| review.verdict == ReviewVerdict::Changes);
    spans.extend(objects.then(|| ", review objects".magenta()));
    spans
}

/// A mark for each step, and the name and time of one that runs.
fn progress(run: &RunProgress) -> Vec<Span<'static>> {
    const MOST_MARKS: usize = 10;
    let running = run.steps.iter().position(|step| step.status == StepStatus::Running);
    let shown = run.steps.iter().skip((running.unwrap_or(0) + 1).saturating_sub(MOST_MARKS)).take(MOST_MARKS);
    let mut spans: Vec<_> = shown.map(|step| mark_of(step.status)).collect();
    spans.push(match running.map(|index| &run.steps[index]) {
        Some(step) => {
            let elapsed = run.elapsed(step, jiff::Timestamp::now());
            format!(" {} {}", text::line(&step.name), text::duration(elapsed)).cyan()
        }
        None if run.steps.is_empty() => "checking out".cyan(),
        None => " waits for its turn".dim(),
    });
    spans
}

fn of_stage(app: &App, digits: usize) -> (Vec<Span<'static>>, Vec<Span<'static>>) {
    let ((stage, main), count) = (app.branches(), app.overview.unpromoted.len());
    let name = vec![" ◆ ".blue(), format!("{:digits$} {stage} → {main}", "").blue().bold()];
    let standing = match &app.promotion {
        Promotion::Running(Some(run)) => [vec!["promoting ".cyan()], progress(run)].concat(),
        Promotion::Running(None) => vec!["promoting".cyan()],
        _ if count == 0 => vec!["nothing to promote".dim()],
        _ => vec![format!("{} to promote", text::count(count, "commit")).blue()],
    };
    (name, standing)
}
