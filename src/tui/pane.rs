//! The large pane: the diff, the details or the logs. Only the rows on screen are ever styled.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Scrollbar, ScrollbarOrientation, ScrollbarState};
use unicode_width::UnicodeWidthChar;

use super::app::App;
use super::draw::{cut, panel, spread};
use super::notes;
use super::page::{Kind, Page, Row, Section};
use crate::text;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Tab {
    #[default]
    Diff,
    Details,
    Logs,
}

impl Tab {
    pub const ALL: [Self; 3] = [Self::Diff, Self::Details, Self::Logs];

    fn title(self) -> &'static str {
        [" 1 Diff ", " 2 Details ", " 3 Logs "][self as usize]
    }
}

#[derive(Default)]
pub struct Pane {
    pub tab: Tab,
    pub has_focus: bool,
    /// The first row on screen, for each tab. `None` is where it rests: the top, or for logs the moving end.
    tops: [Option<usize>; 3],
    pub left: usize,
    /// As last drawn.
    pub height: usize,
    length: usize,
}

impl Pane {
    pub fn rewind(&mut self) {
        (self.tops, self.left) = Default::default();
    }

    pub fn turn(&mut self, by: usize) {
        self.tab = Tab::ALL[(self.tab as usize + by) % Tab::ALL.len()];
    }

    /// The top at which the last row is at the bottom.
    fn end(&self) -> usize {
        self.length.saturating_sub(self.height)
    }

    pub fn top(&self) -> usize {
        let resting = if self.tab == Tab::Logs { self.end() } else { 0 };
        self.tops[self.tab as usize].map_or(resting, |top| top.min(self.length.saturating_sub(1)))
    }

    pub fn top_of_diff(&self) -> usize {
        self.tops[Tab::Diff as usize].unwrap_or(0)
    }

    pub fn jump(&mut self, row: usize) {
        self.tops[self.tab as usize] = Some(row);
    }

    pub fn scroll(&mut self, by: isize) {
        let top = self.top().saturating_add_signed(by).min(self.end().max(self.top()));
        self.tops[self.tab as usize] = Some(top).filter(|top| self.tab != Tab::Logs || by < 0 || *top < self.end());
    }
}

/// `has_notes_beside` spares the warnings that would otherwise head the diff.
pub fn draw(frame: &mut Frame<'_>, area: Rect, app: &mut App, has_notes_beside: bool) {
    let inner = area.inner(Margin::new(2, 1));
    let width = usize::from(inner.width);
    let warnings = match app.dossier() {
        Some(dossier) if app.pane.tab == Tab::Diff && !has_notes_beside => notes::warnings(&dossier.view, width),
        _ => Vec::new(),
    };
    let [above, body] = Layout::vertical([Constraint::Length(warnings.len() as u16), Constraint::Fill(1)]).areas(inner);
    let details = (app.pane.tab == Tab::Details).then(|| notes::details(app, width));
    let length = details.as_ref().map(Vec::len).or(app.page().map(|page| page.rows.len()));
    (app.pane.height, app.pane.length) = (usize::from(body.height), length.unwrap_or(0));
    let (top, height) = (app.pane.top(), app.pane.height);
    let lines = match (details, app.page()) {
        (Some(details), _) => details.into_iter().skip(top).take(height).collect(),
        (None, Some(page)) => {
            let rows = (top..page.rows.len()).take(height);
            rows.map(|index| line_of(page, index, app.pane.left, width)).collect()
        }
        (None, None) => vec![Line::from("reading…").dim()],
    };
    frame_of(frame, area, app);
    frame.render_widget(Paragraph::new(warnings), above);
    frame.render_widget(Paragraph::new(lines), body);
    if app.pane.length > height && height > 0 {
        let bar = Scrollbar::new(ScrollbarOrientation::VerticalRight).begin_symbol(None).end_symbol(None);
        let mut state = ScrollbarState::new(app.pane.end() + 1).position(top).viewport_content_length(height);
        frame.render_stateful_widget(
            bar.track_symbol(None).thumb_symbol("┃"),
            area.inner(Margin::new(0, 1)),
            &mut state,
        );
    }
}

/// The border: tabs and the commit above, the file and the place below.
fn frame_of(frame: &mut Frame<'_>, area: Rect, app: &mut App) {
    let (mut tabs, mut x) = (Vec::new(), area.x + 1);
    for tab in Tab::ALL {
        let style = if tab == app.pane.tab { Style::new().green().bold().underlined() } else { Style::new().dim() };
        tabs.extend([" ".into(), Span::styled(tab.title().trim(), Style::reset().patch(style)), " ".into()]);
        app.places.tabs.push((Rect::new(x, area.y, tab.title().len() as u16, 1), tab));
        x += tab.title().len() as u16;
    }
    let subject = match app.dossier().map(|dossier| &dossier.view) {
        Some(view) => {
            let room = usize::from(area.right().saturating_sub(x)).saturating_sub(view.commit.short().len() + 5);
            let name = text::fit(&text::line(&format!("{} {}", view.id, view.name())), room);
            vec![format!(" {name} ").reset(), format!("{} ", view.commit.short()).reset().yellow()]
        }
        None => Vec::new(),
    };
    let mut block = panel("", app.pane.has_focus).title(tabs).title(Line::from(subject).right_aligned());
    if let Some((page, index)) = app.page().and_then(|page| Some((page, page.section_at(app.pane.top())?))) {
        let noun = if app.pane.tab == Tab::Diff { "file" } else { "step" };
        let place = format!(" {noun} {} of {} ", index + 1, page.sections.len());
        let name = text::fit(&page.sections[index].name, usize::from(area.width).saturating_sub(place.len() + 6));
        block = block.title_bottom(format!(" {name} ")).title_bottom(Line::from(place).right_aligned());
    }
    frame.render_widget(block, area);
}

/// Its findings, and the lines that it adds and removes.
pub fn counts(section: &Section) -> Vec<Span<'static>> {
    let counts = [
        (section.findings, "!", Style::new().magenta().bold()),
        (section.added, "+", Style::new().green()),
        (section.removed, "-", Style::new().red()),
    ];
    let counts = counts.into_iter().filter(|(count, ..)| *count > 0);
    counts.map(|(count, sign, style)| Span::styled(format!(" {sign}{count}"), style)).collect()
}

fn line_of(page: &Page, index: usize, left: usize, width: usize) -> Line<'static> {
    let Row { kind, number, text } = &page.rows[index];
    let style = match kind {
        Kind::Heading => {
            let section = &page.sections[page.section_at(index).unwrap_or(0)];
            let remark = if section.remark.is_empty() { String::new() } else { format!("({}) ", section.remark) };
            let name = vec!["━━ ".blue(), format!("{} ", section.name).bold(), remark.dim()];
            return spread(name, counts(section), width);
        }
        Kind::Hunk => Style::new().cyan(),
        Kind::Added => Style::new().green(),
        Kind::Removed => Style::new().red(),
        Kind::Finding => Style::new().magenta().bold(),
        Kind::Aside => Style::new().dim(),
        Kind::Context | Kind::Plain => Style::new(),
    };
    let gutter = page.last_number.map_or_else(String::new, |last| {
        let digits = last.to_string().len().max(3);
        format!("{:>digits$} ", number.map(|number| number.to_string()).unwrap_or_default())
    });
    let mut passed = 0;
    let is_left_of_the_pane = |c: &char| {
        passed += c.width().unwrap_or(0);
        left > 0 && passed <= left
    };
    // Enough to fill the pane, however long the line is.
    let shown: String = text.chars().skip_while(is_left_of_the_pane).take(8 * width).collect();
    cut(vec![gutter.dim(), Span::styled(shown, style)], width)
}
