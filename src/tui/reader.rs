//! Reads what the cursor is on, on a thread of its own. Only the latest wish counts.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use super::app::{Item, Message};
use super::page::{Kind, Page};
use crate::desk::Desk;
use crate::desk::care::{Dossier, Overview};
use crate::error::Result;
use crate::process::Cancel;
use crate::queue::{Finding, Oid, StepRun, StepStatus};
use crate::text;

pub struct Reading {
    pub item: Item,
    /// `None` for `stage`.
    pub dossier: Option<Dossier>,
    pub diff: Arc<Page>,
}

struct Wish {
    item: Item,
    overview: Arc<Overview>,
    /// The steps whose logs are on screen.
    logs: Option<Vec<StepRun>>,
    cancel: Cancel,
}

pub struct Reader {
    wishes: Sender<Wish>,
    /// Cancelled when the cursor leaves the item, so that a long diff holds up no other.
    current: (Item, Cancel),
}

impl Reader {
    pub fn start(desk: Arc<Desk>, send: Sender<Message>) -> Self {
        let (wishes, wished) = mpsc::channel();
        let mut worker = Worker { desk, send, read: None, diff: None, logs: None };
        std::thread::spawn(move || {
            while let Ok(wish) = wished.recv() {
                worker.grant(&wished.try_iter().last().unwrap_or(wish));
            }
        });
        Self { wishes, current: (Item::Stage, Cancel::default()) }
    }

    /// An answer comes only if something has changed since the last one.
    pub fn ask(&mut self, item: Item, overview: Arc<Overview>, logs: Option<Vec<StepRun>>) {
        if self.current.0 != item {
            std::mem::replace(&mut self.current, (item, Cancel::default())).1.cancel();
        }
        let _ = self.wishes.send(Wish { item, overview, logs, cancel: self.current.1.clone() });
    }
}

type DiffKey = ((Oid, Oid), Vec<Finding>);

/// Remembers what its last answers were made from.
struct Worker {
    desk: Arc<Desk>,
    send: Sender<Message>,
    read: Option<(Cancel, Arc<Overview>)>,
    diff: Option<(DiffKey, Arc<Page>)>,
    /// Each step with the size of its log.
    logs: Option<Vec<(StepRun, u64)>>,
}

impl Worker {
    fn grant(&mut self, wish: &Wish) {
        if self.read.as_ref().is_some_and(|(cancel, _)| cancel.is_cancelled()) {
            (self.read, self.logs) = (None, None);
        }
        if !self.read.as_ref().is_some_and(|(_, overview)| Arc::ptr_eq(overview, &wish.overview)) {
            self.read = Some((wish.cancel.clone(), wish.overview.clone()));
            let reading = self.reading(wish).unwrap_or_else(|error| Reading {
                item: wish.item,
                dossier: None,
                diff: Arc::new(Page::saying(Kind::Removed, &error.in_full())),
            });
            if wish.cancel.is_cancelled() {
                return;
            }
            let _ = self.send.send(Message::Read(Box::new(reading)));
        }
        let Some(steps) = &wish.logs else { return };
        let size = |step: &StepRun| Some(self.desk.site.store.path(step.log.as_ref()?).metadata().ok()?.len());
        let sizes = Some(steps.iter().map(|step| (step.clone(), size(step).unwrap_or(0))).collect());
        if self.logs != sizes {
            self.logs = sizes;
            let _ = self.send.send(Message::Logs(wish.item, self.logs_of(steps)));
        }
    }

    fn reading(&mut self, wish: &Wish) -> Result<Reading> {
        let (overview, repo) = (&wish.overview, &self.desk.site.repo);
        let dossier = wish.item.id().map(|id| self.desk.dossier(&overview.queue, id)).transpose()?;
        let key = match &dossier {
            Some(dossier) => {
                (dossier.span.clone(), dossier.view.review.iter().flat_map(|review| review.findings.clone()).collect())
            }
            None => {
                let tip = &overview.queue.tip().commit;
                let fork = overview.main.as_ref().map(|main| repo.merge_base(main, tip)).transpose()?.flatten();
                ((fork.unwrap_or_else(|| tip.clone()), tip.clone()), Vec::new())
            }
        };
        let diff = match self.diff.take().filter(|(known, _)| *known == key) {
            Some((_, diff)) => diff,
            None => {
                let ((from, to), findings) = &key;
                let git = repo.diff(&["--patch"], from, to);
                Arc::new(git.stream(|patch| Page::of_patch(patch, findings, &wish.cancel))?)
            }
        };
        self.diff = Some((key, diff.clone()));
        Ok(Reading { item: wish.item, dossier, diff })
    }

    /// What runs or failed comes last, where the pane rests.
    fn logs_of(&self, steps: &[StepRun]) -> Page {
        let mut steps: Vec<_> = steps.iter().filter(|step| step.log.is_some()).collect();
        steps.sort_by_key(|step| matches!(step.status, StepStatus::Running | StepStatus::Failed));
        let mut page = if steps.is_empty() { Page::saying(Kind::Aside, "No step has run.") } else { Page::default() };
        for step in steps {
            page.begin_section(text::line(&step.name), format!("{:?}", step.status).to_lowercase());
            match self.desk.log(step.clone()).text {
                Some(log) => log.lines().for_each(|line| page.push(Kind::Plain, None, line)),
                None if step.status == StepStatus::Running => {}
                None => page.push(Kind::Aside, None, "This log has been removed, as old logs are."),
            }
        }
        page
    }
}
