//! Questions and help, drawn over the screen. Each holds what it asks about, so news cannot change its meaning.

use ratatui::Frame;
use ratatui::layout::Constraint;
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Clear, Padding, Paragraph};
use unicode_width::UnicodeWidthStr;

use super::draw::{key_hints, panel};
use super::notes::{self, paragraph};
use super::page::wrap;
use crate::desk::{ApproveOptions, Promotable};
use crate::queue::ProposalView;
use crate::text;

pub enum Dialog {
    Approve {
        shown: Vec<ProposalView>,
        options: ApproveOptions,
        /// Why one key was not enough.
        doubt: Option<&'static str>,
    },
    Reject {
        shown: Box<ProposalView>,
        why: String,
    },
    CannotReject(crate::error::Error),
    Promote(Box<Promotable>),
    /// Leaving while a promotion is being gated.
    Abandon,
    Help,
}

const KEYS: [(&str, &str); 17] = [
    ("j k ↓ ↑", "move in the line, or scroll after enter"),
    ("n  s", "go to the next decision, or to stage"),
    ("enter esc", "read in the pane, and go back"),
    ("1 2 3 tab", "diff, details, logs"),
    ("] [", "next and previous file or step"),
    ("J K ^d ^u", "scroll; also PgDn, PgUp and the wheel"),
    ("g G  h l", "top, bottom; left, right"),
    ("a", "approve the commit on screen, or those marked"),
    ("space", "mark or unmark; esc unmarks all"),
    ("t", "approve those marked together"),
    ("F", "approve, and put first in line"),
    ("N", "approve, judged by its new gate alone"),
    ("r", "reject, with a reason"),
    ("p", "promote stage"),
    ("P", "pause or resume the line"),
    ("R", "look again for changes made outside esclusa"),
    ("q", "quit; the line goes on"),
];

impl Dialog {
    pub fn draw(&self, frame: &mut Frame<'_>) {
        let screen = frame.area();
        let outer = screen.width.saturating_sub(4).min(76);
        let (width, room) = (usize::from(outer.saturating_sub(4)), usize::from(screen.height.saturating_sub(6)).max(2));
        let (title, mut lines) = self.content(width);
        if lines.len() > room {
            let hidden = lines.len() - room + 1;
            match self {
                Self::Reject { .. } => drop(lines.drain(..hidden - 1)),
                _ => drop(lines.splice(room - 1.., [Line::from(format!("and {hidden} more lines")).dim()])),
            }
        }
        let keys: &[_] = match self {
            Self::Reject { .. } => &[("enter", "reject"), ("esc", "cancel")],
            Self::Help | Self::CannotReject(_) => &[("esc", "close")],
            _ => &[("y", "yes"), ("n", "no")],
        };
        let block =
            panel(&title, true).padding(Padding::uniform(1)).title_bottom(key_hints(keys, width).right_aligned());
        let area = screen.centered(Constraint::Length(outer), Constraint::Length(lines.len() as u16 + 4));
        if let (Self::Reject { .. }, Some(last)) = (self, lines.last()) {
            let inner = block.inner(area);
            frame.set_cursor_position((inner.x + last.width().min(width) as u16, inner.bottom().saturating_sub(1)));
        }
        frame.buffer_mut().set_style(screen, Style::new().dim().not_bold());
        frame.render_widget(Clear, area);
        frame.render_widget(Paragraph::new(lines).block(block), area);
    }

    fn content(&self, width: usize) -> (String, Vec<Line<'static>>) {
        match self {
            Self::CannotReject(why) => {
                ("Nothing to reject".to_owned(), paragraph(&text::line(&why.message), Style::new(), width))
            }
            Self::Approve { shown, options, doubt } => {
                let how = [
                    (options.together, " together"),
                    (options.first, " first"),
                    (options.new_gate, " by the new gate alone"),
                ];
                let how: String = how.into_iter().filter(|(is_set, _)| *is_set).map(|(_, words)| words).collect();
                // Flagged ones first, so that a long list never hides a flag.
                let mut shown: Vec<_> = shown.iter().collect();
                shown.sort_by_key(|view| view.flags.is_empty());
                let lines =
                    shown.iter().flat_map(|view| [vec![naming(view, width)], notes::flags(view, width)].concat());
                let lines = doubt.iter().flat_map(|doubt| paragraph(doubt, Style::new().yellow(), width)).chain(lines);
                (format!("Approve {}{how}?", text::count(shown.len(), "proposal")), lines.collect())
            }
            Self::Reject { shown, why } => {
                let mut lines = vec![naming(shown, width), Line::default(), Line::from("Tell its author why:").dim()];
                lines.extend(wrap(&format!("> {}", text::line(why)), width).into_iter().map(Line::from));
                (format!("Reject proposal {}", shown.id), lines)
            }
            Self::Promote(shown) => {
                let (main, count) = (text::line(&shown.main), text::count(shown.commits.len(), "commit"));
                let pushes = shown.shared.as_ref().map(|shared| format!("This pushes {main} to {}.", shared.remote));
                let old_gate = "The gate was changed outside this clone, so the one from before must pass too.";
                let remarks = pushes.iter().map(String::as_str).chain(shown.old_gate.as_ref().map(|_| old_gate));
                let remarks = remarks.flat_map(|remark| paragraph(remark, Style::new().yellow(), width));
                let lines = remarks.chain(shown.commits.iter().map(|commit| notes::commit(commit, width))).collect();
                (format!("Move {main} to {}, {count} further?", shown.stage.tip.commit.short()), lines)
            }
            Self::Abandon => {
                let words = "It is still being gated. If you quit now, nothing is promoted.";
                ("Give up the promotion?".to_owned(), paragraph(words, Style::new(), width))
            }
            Self::Help => {
                let line =
                    |(keys, does): (&str, &'static str)| Line::from(vec![format!("{keys:<12}").cyan(), does.into()]);
                ("Keys".to_owned(), KEYS.map(line).into())
            }
        }
    }
}

fn naming(view: &ProposalView, width: usize) -> Line<'static> {
    let start = format!("{} ", view.id);
    let words = text::line(&format!(" {}: {}", view.name(), view.title));
    let words = text::fit(&words, width.saturating_sub(start.width() + view.commit.short().len()));
    Line::from(vec![start.bold(), view.commit.short().to_owned().yellow(), words.into()])
}
