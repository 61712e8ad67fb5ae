//! What keys and the mouse do.

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::app::{App, Item, Promotion};
use super::dialogs::Dialog;
use super::pane::Tab;
use crate::desk::{ApproveOptions, explain};
use crate::error::{Error, Result};
use crate::queue::{ProposalView, State};
use crate::text;

const SIDEWAYS: usize = 20;

impl App {
    pub(super) fn on_input(&mut self, event: &Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.notice = None;
                match self.dialog.take() {
                    Some(dialog) => self.answer(dialog, *key),
                    None => self.on_key(*key).unwrap_or_else(|error| self.notice = Some(Err(error))),
                }
            }
            Event::Paste(pasted) => {
                if let Some(Dialog::Reject { why, .. }) = &mut self.dialog {
                    *why += &text::line(pasted);
                }
            }
            Event::Mouse(mouse) if self.dialog.is_none() => self.on_mouse(*mouse),
            Event::FocusGained => self.feed.refresh(),
            _ => {}
        }
    }

    fn on_key(&mut self, key: KeyEvent) -> Result<()> {
        let (page, is_reading) = (self.pane.height.max(2).cast_signed() - 1, self.pane.has_focus);
        let plain = ApproveOptions::default();
        match (key.code, key.modifiers - KeyModifiers::SHIFT) {
            (KeyCode::Char('c'), KeyModifiers::CONTROL) => self.close(),
            (KeyCode::Char('d'), KeyModifiers::CONTROL) => self.pane.scroll(page / 2),
            (KeyCode::Char('u'), KeyModifiers::CONTROL) => self.pane.scroll(-page / 2),
            (_, modifiers) if !modifiers.is_empty() => {}
            (code, _) => match code {
                KeyCode::Char('j') | KeyCode::Down if is_reading => self.pane.scroll(1),
                KeyCode::Char('k') | KeyCode::Up if is_reading => self.pane.scroll(-1),
                KeyCode::Char('j') | KeyCode::Down => self.step(1),
                KeyCode::Char('k') | KeyCode::Up => self.step(-1),
                KeyCode::Char('n') => self.go_to_next_decision()?,
                KeyCode::Char('s') => self.go(|_| Some(Item::Stage)),
                KeyCode::Char('J') => self.pane.scroll(3),
                KeyCode::Char('K') => self.pane.scroll(-3),
                KeyCode::PageDown => self.pane.scroll(page),
                KeyCode::PageUp => self.pane.scroll(-page),
                KeyCode::Char('g') | KeyCode::Home => self.pane.scroll(isize::MIN),
                KeyCode::Char('G') | KeyCode::End => self.pane.scroll(isize::MAX),
                KeyCode::Char('l') | KeyCode::Right => self.pane.left += SIDEWAYS,
                KeyCode::Char('h') | KeyCode::Left => self.pane.left = self.pane.left.saturating_sub(SIDEWAYS),
                KeyCode::Char(']') => self.go_to_section(|row, top| row > top, false),
                KeyCode::Char('[') => self.go_to_section(|row, top| row < top, true),
                KeyCode::Tab => self.pane.turn(1),
                KeyCode::BackTab => self.pane.turn(Tab::ALL.len() - 1),
                KeyCode::Char(digit @ '1'..='3') => self.pane.tab = Tab::ALL[usize::from(digit as u8 - b'1')],
                KeyCode::Enter => self.pane.has_focus = !is_reading,
                KeyCode::Esc if is_reading => self.pane.has_focus = false,
                KeyCode::Esc => self.marked.clear(),
                KeyCode::Char(' ') => self.mark()?,
                KeyCode::Char('a') => self.approve(plain)?,
                KeyCode::Char('t') => self.approve(ApproveOptions { together: true, ..plain })?,
                KeyCode::Char('F') => self.approve(ApproveOptions { first: true, ..plain })?,
                KeyCode::Char('N') => self.approve(ApproveOptions { new_gate: true, ..plain })?,
                KeyCode::Char('r') => {
                    // Always a dialog: the reason that is about to be typed must never act as keys.
                    let reject = |shown| Dialog::Reject { shown: Box::new(shown), why: String::new() };
                    self.dialog = Some(self.open_on_screen().map_or_else(Dialog::CannotReject, reject));
                }
                KeyCode::Char('p') if matches!(self.promotion, Promotion::Running(_)) => {
                    return Err(Error::new("a promotion is under way"));
                }
                KeyCode::Char('p') => {
                    self.notice = Some(Ok("looking at what can be promoted…".into()));
                    self.actions.prepare_promotion();
                }
                KeyCode::Char('P') => self.actions.set_paused(!self.overview.queue.head.paused),
                KeyCode::Char('R') => self.feed.refresh(),
                KeyCode::Char('?') => self.dialog = Some(Dialog::Help),
                KeyCode::Char('q') => self.close(),
                _ => {}
            },
        }
        Ok(())
    }

    fn close(&mut self) {
        match self.promotion {
            Promotion::Running(_) => self.dialog = Some(Dialog::Abandon),
            _ => self.is_closed = true,
        }
    }

    fn step(&mut self, by: isize) {
        let cursor = self.cursor;
        self.go(|items| items.get(items.iter().position(|item| *item == cursor)?.checked_add_signed(by)?).copied());
    }

    fn go_to_next_decision(&mut self) -> Result<()> {
        let undecided = self.overview.open.iter().filter(|view| view.state == State::Proposed);
        let (undecided, cursor): (Vec<_>, _) = (undecided.map(|view| Item::Proposal(view.id)).collect(), self.cursor);
        if undecided.is_empty() {
            return Err(Error::new("no proposal needs a decision"));
        }
        self.go(|items| {
            let after = items.iter().skip_while(|item| **item != cursor).skip(1);
            after.chain(items).find(|item| undecided.contains(item)).copied()
        });
        Ok(())
    }

    fn go_to_section(&mut self, fits: impl Fn(usize, usize) -> bool, backwards: bool) {
        let sections = self.page().map_or(&[][..], |page| &page.sections);
        let mut rows = sections.iter().map(|section| section.row).filter(|row| fits(*row, self.pane.top()));
        if let Some(row) = if backwards { rows.next_back() } else { rows.next() } {
            self.pane.jump(row);
        }
    }

    fn on_screen(&self) -> Result<ProposalView> {
        self.seen.clone().ok_or_else(|| match self.cursor {
            Item::Stage => Error::new("the cursor is on no proposal").hint("`n` goes to one, and `p` promotes"),
            Item::Proposal(id) => Error::new(format!("proposal {id} was not on screen yet, so nothing was done")),
        })
    }

    fn open_on_screen(&self) -> Result<ProposalView> {
        let shown = self.on_screen()?;
        // The list can be ahead of the pane.
        let ended = self.overview.view(shown.id).into_iter().chain([&shown]).find(|view| !view.state.is_open());
        ended.map(explain::headline).map_or(Ok(shown), |headline| Err(Error::new(headline)))
    }

    fn mark(&mut self) -> Result<()> {
        let shown = self.open_on_screen()?;
        match self.marked.iter().position(|marked| marked.id == shown.id) {
            Some(index) => drop(self.marked.remove(index)),
            None => self.marked.push(shown),
        }
        Ok(())
    }

    /// One plain proposal on screen takes one key. All else is listed first.
    fn approve(&mut self, options: ApproveOptions) -> Result<()> {
        if options.together && self.marked.len() < 2 {
            return Err(Error::new("mark two or more proposals with the space bar first"));
        }
        let shown = match self.marked.is_empty() {
            false => self.marked.clone(),
            // A proposal that only the old gate bounced can be reopened.
            true if options.new_gate && self.on_screen()?.reason.is_some_and(|reason| reason.old_gate) => {
                vec![self.on_screen()?]
            }
            true => vec![self.open_on_screen()?],
        };
        let diff = self.reading.as_ref().map(|reading| &reading.diff).filter(|_| self.marked.is_empty());
        let doubts = [
            (self.aim.is_doubtful, "The list changed just as you moved the cursor."),
            (diff.is_some_and(|diff| diff.is_cut), "The diff is too long to be shown whole."),
            (diff.is_some_and(|diff| diff.has_binary), "It changes a binary file, whose content is not shown."),
        ];
        let doubt = doubts.into_iter().find(|(is_so, _)| *is_so).map(|(_, words)| words);
        if !self.marked.is_empty() || !shown[0].flags.is_empty() || options.new_gate || doubt.is_some() {
            self.dialog = Some(Dialog::Approve { shown, options, doubt });
        } else {
            self.actions.approve(shown, options);
        }
        Ok(())
    }

    fn answer(&mut self, dialog: Dialog, key: KeyEvent) {
        let with_control = key.modifiers.contains(KeyModifiers::CONTROL);
        if key.code == KeyCode::Esc || (with_control && key.code == KeyCode::Char('c')) {
            return;
        }
        match (dialog, key.code) {
            (Dialog::Reject { shown, why }, KeyCode::Enter) if !why.trim().is_empty() => {
                self.actions.reject(shown.id, why);
            }
            (Dialog::Reject { shown, mut why }, code) => {
                match code {
                    KeyCode::Char('u') if with_control => why.clear(),
                    KeyCode::Char('w') if with_control => {
                        why.truncate(why.trim_end().rfind(' ').map_or(0, |at| at + 1))
                    }
                    KeyCode::Char(typed) if !with_control => why.push(typed),
                    KeyCode::Backspace => drop(why.pop()),
                    _ => {}
                }
                self.dialog = Some(Dialog::Reject { shown, why });
            }
            (Dialog::CannotReject(_), KeyCode::Enter) => {}
            (dialog @ Dialog::CannotReject(_), _) => self.dialog = Some(dialog),
            (Dialog::Approve { shown, options, .. }, KeyCode::Char('y')) => {
                self.marked.clear();
                self.actions.approve(shown, options);
            }
            (Dialog::Promote(shown), KeyCode::Char('y')) => {
                self.promotion = Promotion::Running(None);
                self.go(|_| Some(Item::Stage));
                self.actions.promote(*shown);
            }
            (Dialog::Abandon, KeyCode::Char('y')) => self.is_closed = true,
            (Dialog::Help, _) | (_, KeyCode::Char('n' | 'q')) => {}
            (dialog, _) => self.dialog = Some(dialog),
        }
    }

    fn on_mouse(&mut self, mouse: MouseEvent) {
        fn under<T: Copy>(places: &[(Rect, T)], at: Position) -> Option<T> {
            places.iter().find(|(place, _)| place.contains(at)).map(|(_, thing)| *thing)
        }
        let at = Position::new(mouse.column, mouse.row);
        match mouse.kind {
            MouseEventKind::ScrollDown if self.places.list.contains(at) => self.step(1),
            MouseEventKind::ScrollUp if self.places.list.contains(at) => self.step(-1),
            MouseEventKind::ScrollDown => self.pane.scroll(3),
            MouseEventKind::ScrollUp => self.pane.scroll(-3),
            MouseEventKind::Down(_) => {
                if let Some(item) = under(&self.places.items, at) {
                    let position = self.items.iter().position(|other| *other == item);
                    self.go(|items| items.get(position?).copied());
                    self.pane.has_focus = false;
                } else if let Some(row) = under(&self.places.sections, at) {
                    self.pane.tab = Tab::Diff;
                    self.pane.jump(row);
                } else if let Some(tab) = under(&self.places.tabs, at) {
                    self.pane.tab = tab;
                }
            }
            _ => {}
        }
    }
}
