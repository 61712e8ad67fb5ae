//! The state of the screen, and how messages change it.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Instant;

use ratatui::crossterm::event::Event;
use ratatui::layout::Rect;

use super::actions::Actions;
use super::aim::Aim;
use super::dialogs::Dialog;
use super::feed::Feed;
use super::page::Page;
use super::pane::{Pane, Tab};
use super::reader::{Reader, Reading};
use crate::desk::care::{Dossier, Overview};
use crate::desk::{Desk, Person, Promotable, Promoted, Snapshot, explain};
use crate::error::{Error, Result};
use crate::queue::{Id, Outcome, ProposalView, State, StepRun};
use crate::store::RunProgress;
use crate::text;

pub enum Message {
    Input(Event),
    News(Result<Arc<Overview>>),
    Read(Box<Reading>),
    Logs(Item, Page),
    Done(Result<String>),
    Promotable(Result<Box<Promotable>>),
    Promoting(Option<RunProgress>),
    Promoted(Result<Box<Promoted>>),
    Close,
}

/// What the cursor can be on. It holds on to this, never to a position, so news cannot move it to another proposal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    Proposal(Id),
    Stage,
}

impl Item {
    pub fn id(self) -> Option<Id> {
        match self {
            Self::Proposal(id) => Some(id),
            Self::Stage => None,
        }
    }
}

#[derive(Default)]
pub enum Promotion {
    #[default]
    None,
    Running(Option<RunProgress>),
    Ended(Outcome),
}

/// Where things were drawn last, for the mouse.
#[derive(Default)]
pub struct Places {
    pub list: Rect,
    pub items: Vec<(Rect, Item)>,
    pub sections: Vec<(Rect, usize)>,
    pub tabs: Vec<(Rect, Tab)>,
}

pub struct App {
    pub overview: Arc<Overview>,
    pub items: Vec<Item>,
    pub cursor: Item,
    pub aim: Aim,
    /// The proposal as it was last drawn. Decisions are about this and nothing else.
    pub seen: Option<ProposalView>,
    /// Each as it was seen when it was marked.
    pub marked: Vec<ProposalView>,
    pub reading: Option<Reading>,
    pub logs: Option<Page>,
    pub pane: Pane,
    /// The first row of the list that is on screen.
    pub list_top: usize,
    pub places: Places,
    pub dialog: Option<Dialog>,
    /// The answer to the last key.
    pub notice: Option<Result<String>>,
    /// Why the screen is no longer live.
    pub trouble: Option<Error>,
    pub promotion: Promotion,
    pub is_coloured: bool,
    pub is_closed: bool,
    pub actions: Actions,
    pub feed: Feed,
    reader: Reader,
}

impl App {
    pub fn open(desk: Arc<Desk>, person: Person, send: Sender<Message>) -> Result<Self> {
        let snapshot = Snapshot { queue: desk.tend()?, progress: desk.site.store.progress(), idle: false };
        let overview = Arc::new(desk.live_overview(&snapshot, None)?);
        let first = overview.open.iter().find(|view| view.state == State::Proposed).or(overview.open.first());
        let cursor = first.map_or(Item::Stage, |view| Item::Proposal(view.id));
        Ok(Self {
            items: items_of(&overview, cursor),
            overview,
            cursor,
            aim: Aim::default(),
            seen: None,
            marked: Vec::new(),
            reading: None,
            logs: None,
            pane: Pane::default(),
            list_top: 0,
            places: Places::default(),
            dialog: None,
            notice: None,
            trouble: None,
            promotion: Promotion::None,
            is_coloured: anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never,
            is_closed: false,
            actions: Actions::new(desk.clone(), person, send.clone()),
            feed: Feed::start(desk.clone(), send.clone()),
            reader: Reader::start(desk, send),
        })
    }

    pub fn take(&mut self, message: Message) {
        match message {
            Message::Input(event) if !self.is_closed => self.on_input(&event),
            Message::News(Ok(overview)) => self.on_news(overview),
            Message::News(Err(error)) => self.trouble = Some(error),
            Message::Read(reading) if reading.item == self.cursor => self.reading = Some(*reading),
            Message::Logs(item, page) if item == self.cursor => self.logs = Some(page),
            Message::Input(_) | Message::Read(_) | Message::Logs(..) => {}
            Message::Done(answer) => self.notice = Some(answer),
            Message::Promotable(Ok(shown)) if shown.commits.is_empty() => {
                self.notice = Some(Ok(format!("nothing to promote: {} has all that has landed", shown.main)));
            }
            Message::Promotable(Ok(shown)) => {
                self.notice = None;
                self.dialog.get_or_insert(Dialog::Promote(shown));
            }
            Message::Promotable(Err(error)) => self.notice = Some(Err(error)),
            Message::Promoting(run) => self.promotion = Promotion::Running(run),
            Message::Promoted(promoted) => self.on_promoted(promoted),
            Message::Close => self.is_closed = true,
        }
    }

    fn on_news(&mut self, overview: Arc<Overview>) {
        let mut items = items_of(&overview, self.cursor);
        // A proposal that ends under the cursor keeps its row, so that `j` leads to the next one in line.
        let row = |items: &[Item], item| items.iter().position(|other| *other == item).unwrap_or_default();
        let (before, now, stage) = (row(&self.items, self.cursor), row(&items, self.cursor), row(&items, Item::Stage));
        if before < row(&self.items, Item::Stage) && now > stage {
            items[before.min(stage)..=now].rotate_right(1);
        }
        if items != self.items {
            self.aim.list_changed(std::mem::replace(&mut self.items, items), Instant::now());
        }
        self.marked.retain(|marked| overview.view(marked.id).is_some_and(|view| view.state.is_open()));
        (self.overview, self.trouble) = (overview, None);
    }

    fn on_promoted(&mut self, promoted: Result<Box<Promoted>>) {
        self.promotion = Promotion::None;
        self.notice = Some(promoted.and_then(|promoted| {
            let Promoted { branch, to, reason, steps, .. } = *promoted;
            self.promotion = Promotion::Ended(Outcome { steps, failure: reason.clone() });
            match reason {
                Some(failure) if failure.old_gate => {
                    Err(Error::new(format!("{branch} was not moved: {}", explain::cause(&failure)))
                        .hint("if that change to the gate is meant, run `esclusa promote --new-gate`"))
                }
                Some(failure) => Err(Error::new(format!("{branch} was not moved: {}", explain::cause(&failure)))
                    .hint("`s` then `3` shows the logs. Land a fix, then promote again")),
                None => Ok(format!("{branch} is now at {}", to.short())),
            }
        }));
    }

    /// Moves the cursor to what `choose` picks from the list.
    pub fn go(&mut self, choose: impl Fn(&[Item]) -> Option<Item>) {
        let Some(item) = choose(&self.items).filter(|item| *item != self.cursor) else { return };
        self.aim.cursor_moved(choose, item, Instant::now());
        (self.cursor, self.seen, self.reading, self.logs) = (item, None, None, None);
        self.pane.rewind();
        // One key approves, so a proposal is always met by its diff.
        self.pane.tab = super::pane::Tab::Diff;
        // Even if the cursor is back before the next draw, the reader must know that its answer was dropped.
        self.ask_reader();
    }

    pub fn ask_reader(&mut self) {
        let logs = (self.pane.tab == Tab::Logs).then(|| self.steps().to_vec());
        self.reader.ask(self.cursor, self.overview.clone(), logs);
    }

    /// Whether anything on screen changes with time alone.
    pub fn is_moving(&self) -> bool {
        let progress = &self.overview.progress;
        self.trouble.is_none() && !(progress.runs.is_empty() && progress.reviewing.is_empty())
    }

    pub fn dossier(&self) -> Option<&Dossier> {
        self.reading.as_ref()?.dossier.as_ref()
    }

    pub fn view(&self, id: Id) -> Option<&ProposalView> {
        self.overview.view(id).or_else(|| self.dossier().map(|dossier| &dossier.view).filter(|view| view.id == id))
    }

    /// The run that is under way for an item.
    pub fn run_of(&self, item: Item) -> Option<&RunProgress> {
        match (item, &self.promotion) {
            (Item::Proposal(id), _) => {
                self.overview.run_of(id).filter(|_| self.view(id).is_some_and(|view| view.state.is_open()))
            }
            (Item::Stage, Promotion::Running(run)) => run.as_ref(),
            (Item::Stage, _) => None,
        }
    }

    /// The steps of the run under way for the cursor's item, or else of its last one.
    pub fn steps(&self) -> &[StepRun] {
        match (self.run_of(self.cursor), self.cursor, &self.promotion) {
            (Some(run), ..) => &run.steps,
            (None, Item::Proposal(id), _) => self.view(id).map_or(&[], |view| &view.steps),
            (None, Item::Stage, Promotion::Ended(outcome)) => &outcome.steps,
            (None, Item::Stage, _) => &[],
        }
    }

    /// The page of the current tab, once it is read.
    pub fn page(&self) -> Option<&Page> {
        match self.pane.tab {
            Tab::Diff => self.reading.as_ref().map(|reading| &*reading.diff),
            Tab::Logs => self.logs.as_ref(),
            Tab::Details => None,
        }
    }

    pub fn branches(&self) -> (String, String) {
        let head = &self.overview.queue.head;
        (text::line(&head.stage_branch), text::line(&head.main_branch))
    }
}

/// The line, `stage`, and what has ended. The cursor's proposal stays listed even once it is archived.
fn items_of(overview: &Overview, cursor: Item) -> Vec<Item> {
    let item = |view: &ProposalView| Item::Proposal(view.id);
    let mut items: Vec<_> =
        overview.open.iter().map(item).chain([Item::Stage]).chain(overview.ended.iter().map(item)).collect();
    items.extend((!items.contains(&cursor)).then_some(cursor));
    items
}
