//! The layout of the screen, and the pieces that its panels share.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::{Color, Modifier, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Padding, Paragraph};

use super::app::{App, Item, Places};
use super::dialogs::Dialog;
use super::line;
use super::notes::{self, paragraph};
use super::pane::{self, Tab};
use crate::error::Error;
use crate::queue::State;
use crate::text;

const SMALLEST: (u16, u16) = (44, 12);
/// From this size on, the line, the files and the details sit beside the pane.
const ROOMY: (u16, u16) = (120, 30);

pub fn screen(frame: &mut Frame<'_>, app: &mut App) {
    let area = frame.area();
    (app.places, app.seen) = (Places::default(), None);
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        let words = format!("esclusa needs {}x{}. q quits.", SMALLEST.0, SMALLEST.1);
        // A question that cannot be read must not be answered, but typing a reason must not turn into keys.
        app.dialog.take_if(|dialog| !matches!(dialog, Dialog::Reject { .. } | Dialog::CannotReject(_)));
        return frame.render_widget(Paragraph::new(paragraph(&words, Style::new(), area.width.into())), area);
    }
    let (above, below) = (heading(app, area.width.into()), footing(app, area.width.into()));
    let [top, middle, bottom] =
        Layout::vertical([Length(above.len() as u16), Fill(1), Length(below.len() as u16)]).areas(area);
    frame.render_widget(Paragraph::new(above), top);
    frame.render_widget(Paragraph::new(below), bottom);
    if area.width >= ROOMY.0 && area.height >= ROOMY.1 {
        side_by_side(frame, middle, app);
    } else if app.pane.has_focus {
        pane::draw(frame, middle, app, false);
    } else {
        let rows = app.items.len().min(usize::from(middle.height / 4).max(2)) as u16;
        let [list, rest] = Layout::vertical([Length(rows + 2), Fill(1)]).areas(middle);
        line::draw(frame, list, app, false);
        pane::draw(frame, rest, app, false);
    }
    app.seen = app.dossier().map(|dossier| dossier.view.clone());
    app.dialog.iter().for_each(|dialog| dialog.draw(frame));
    if !app.is_coloured {
        frame.buffer_mut().set_style(area, Style::new().fg(Color::Reset).bg(Color::Reset));
    }
}

fn side_by_side(frame: &mut Frame<'_>, area: Rect, app: &mut App) {
    let [side, rest] = Layout::horizontal([Length((area.width / 5 * 2).min(72)), Fill(1)]).areas(area);
    let rows = 2 * app.items.len().min(usize::from(area.height / 5)) as u16;
    let [list, about, files] = Layout::vertical([Length(rows + 2), Fill(1), Length(area.height / 5)]).areas(side);
    line::draw(frame, list, app, true);
    let inner = about.inner(Margin::new(2, 1));
    let details = notes::details(app, inner.width.into());
    let is_whole = details.len() <= inner.height.into();
    let more = Line::from(if is_whole { "" } else { " 2 shows all " }).right_aligned();
    frame.render_widget(
        Paragraph::new(details).block(panel("Details", false).padding(Padding::horizontal(1)).title_bottom(more)),
        about,
    );
    draw_files(frame, files, app);
    pane::draw(frame, rest, app, is_whole);
}

fn draw_files(frame: &mut Frame<'_>, area: Rect, app: &mut App) {
    let inner = area.inner(Margin::new(1, 1));
    let Some(diff) = app.reading.as_ref().map(|reading| &reading.diff).filter(|diff| !diff.sections.is_empty()) else {
        return frame.render_widget(panel("Files", false), area);
    };
    let (added, removed) = diff.sections.iter().fold((0, 0), |sum, file| (sum.0 + file.added, sum.1 + file.removed));
    let total = Line::from(format!(" {} +{added} -{removed} ", text::count(diff.sections.len(), "file")));
    frame.render_widget(panel("Files", false).title_bottom(total.right_aligned()), area);
    let (current, room) = (diff.section_at(app.pane.top_of_diff()).unwrap_or(0), usize::from(inner.height));
    let first = current.saturating_sub(room / 2).min(diff.sections.len().saturating_sub(room));
    for ((index, file), place) in diff.sections.iter().enumerate().skip(first).zip(inner.rows()) {
        let name = match index == current && app.pane.tab == Tab::Diff {
            true => vec![" ▸ ".green(), file.name.clone().bold()],
            false => vec!["   ".into(), file.name.clone().into()],
        };
        frame.render_widget(spread(name, pane::counts(file), inner.width.into()), place);
        app.places.sections.push((place, file.row));
    }
}

fn heading(app: &App, width: usize) -> Vec<Line<'static>> {
    let (overview, (stage, _)) = (&app.overview, app.branches());
    let count = |state| overview.open.iter().filter(|view| view.state == state).count();
    let counts = [
        (count(State::Proposed), "to decide", Style::new().yellow().bold()),
        (count(State::Queued), "approved", Style::new().cyan()),
        (count(State::Held), "held", Style::new().yellow()),
        (overview.unpromoted.len(), "to promote", Style::new().blue()),
    ];
    let counts = counts.into_iter().filter(|(count, ..)| *count > 0);
    let mut left = vec![" esclusa".bold()];
    left.extend(counts.map(|(count, what, style)| Span::styled(format!("  {count} {what}"), style)));
    if overview.open.is_empty() && overview.unpromoted.is_empty() {
        left.push("  nothing is waiting; agents send work with `esclusa propose`".dim());
        return [vec![cut(left, width)], obstacles(app, width)].concat();
    }
    let right = vec![format!("{stage} at {}", overview.queue.tip().commit.short()).dim()];
    [vec![spread(left, right, width)], obstacles(app, width)].concat()
}

fn obstacles(app: &App, width: usize) -> Vec<Line<'static>> {
    let head = &app.overview.queue.head;
    match (&app.trouble, &app.overview.obstacle) {
        (Some(trouble), _) => {
            let words = format!("no longer live; R tries again. {}", trouble.message);
            complaint(&Error { message: words, ..trouble.clone() }, Style::new().red(), width)
        }
        (_, Some(paused)) if head.halt.is_none() => {
            complaint(&paused.clone().hint("P resumes it"), Style::new().yellow(), width)
        }
        (_, Some(obstacle)) => complaint(obstacle, Style::new().yellow(), width),
        (None, None) => Vec::new(),
    }
}

fn complaint(error: &Error, style: Style, width: usize) -> Vec<Line<'static>> {
    const MOST_LINES: usize = 4;
    let hint = error.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
    let mut lines = paragraph(&text::line(&format!(" {}{hint}", error.message)), style.bold(), width);
    lines.truncate(MOST_LINES);
    lines
}

/// The answer to the last key, or else the keys that matter now.
fn footing(app: &App, width: usize) -> Vec<Line<'static>> {
    match &app.notice {
        Some(Ok(done)) => return vec![cut(vec![format!(" {}", text::line(done)).green().bold()], width)],
        Some(Err(error)) => return complaint(error, Style::new().red(), width),
        None if app.dialog.is_some() => return vec![Line::default()],
        None => {}
    }
    let is_open = app.cursor.id().and_then(|id| app.view(id)).is_some_and(|view| view.state.is_open());
    let can_promote = !app.overview.unpromoted.is_empty();
    let has_next =
        app.overview.open.iter().any(|view| view.state == State::Proposed && app.cursor != Item::Proposal(view.id));
    let keys = [
        (is_open && app.marked.is_empty(), ("a", "approve")),
        (!app.marked.is_empty(), ("a", "approve marked")),
        (app.marked.len() > 1, ("t", "together")),
        (is_open, ("r", "reject")),
        (can_promote, ("p", "promote")),
        (has_next, ("n", "next")),
        (app.pane.has_focus, ("esc", "back")),
        (!app.pane.has_focus, ("enter", "read")),
        (is_open, ("space", "mark")),
        (app.pane.tab == Tab::Diff, ("] [", "file")),
        (true, ("tab", "view")),
        (true, ("q", "quit")),
    ];
    let keys: Vec<_> = keys.into_iter().filter(|(applies, _)| *applies).map(|(_, key)| key).collect();
    let help = key_hints(&[("?", "keys")], width);
    vec![spread(key_hints(&keys, width.saturating_sub(help.width() + 2)).spans, help.spans, width)]
}

/// As many of the keys as fit.
pub fn key_hints(keys: &[(&'static str, &'static str)], width: usize) -> Line<'static> {
    let mut line = Line::default();
    for (key, does) in keys {
        if line.width() + key.len() + does.len() + 3 <= width {
            line.extend([format!(" {key}").cyan().bold(), format!(" {does} ").reset()]);
        }
    }
    line
}

pub fn panel(title: &str, has_focus: bool) -> Block<'static> {
    let style = if has_focus { Style::new().green() } else { Style::new().dim() };
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(style);
    if title.is_empty() { block } else { block.title(format!(" {title} ").bold().not_dim()) }
}

pub fn highlight(frame: &mut Frame<'_>, area: Rect, is_coloured: bool) {
    let style = if is_coloured { Style::new().white().on_blue() } else { Style::new().reversed() };
    frame.buffer_mut().set_style(area, style.remove_modifier(Modifier::DIM));
}

/// At most `width` wide, ending in an ellipsis if cut.
pub fn cut(spans: Vec<Span<'static>>, width: usize) -> Line<'static> {
    let (mut room, mut line) = (width, Line::default());
    for span in spans.into_iter().filter(|span| !span.content.is_empty()) {
        if room == 0 {
            break;
        }
        let is_last = span.width() > room;
        let span = Span::styled(text::fit(&span.content, room), span.style);
        room = if is_last { 0 } else { room.saturating_sub(span.width()) };
        line.push_span(span);
    }
    line
}

/// `left` at one end and `right` at the other. `left` gives way.
pub fn spread(left: Vec<Span<'static>>, right: Vec<Span<'static>>, width: usize) -> Line<'static> {
    let room = width.saturating_sub(right.iter().map(Span::width).sum::<usize>() + 1);
    let mut line = cut(left, room.saturating_sub(1));
    line.push_span(" ".repeat(room.saturating_sub(line.width())));
    line.extend(right);
    line
}
