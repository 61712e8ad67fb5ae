//! A person's decisions, each carried out on a thread of its own.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread::JoinHandle;

use super::app::Message;
use crate::desk::{ApproveOptions, Desk, Observer, Person, Promotable, Snapshot, explain};
use crate::error::Error;
use crate::process::Cancel;
use crate::queue::{Id, ProposalView};
use crate::text;

pub struct Actions {
    desk: Arc<Desk>,
    person: Arc<Person>,
    send: Sender<Message>,
    threads: Vec<JoinHandle<()>>,
    closing: Cancel,
}

impl Actions {
    pub fn new(desk: Arc<Desk>, person: Person, send: Sender<Message>) -> Self {
        Self { desk, person: Arc::new(person), send, threads: Vec::new(), closing: Cancel::default() }
    }

    fn spawn(&mut self, act: impl FnOnce(&Desk, &Person) -> Message + Send + 'static) {
        let (desk, person, send) = (self.desk.clone(), self.person.clone(), self.send.clone());
        self.threads.retain(|thread| !thread.is_finished());
        self.threads.push(std::thread::spawn(move || drop(send.send(act(&desk, &person)))));
    }

    pub fn approve(&mut self, shown: Vec<ProposalView>, options: ApproveOptions) {
        let approve = move |desk: &Desk, person: &Person| {
            let approved = desk.approve(person, &shown, options)?;
            let names = |was_approved: bool| {
                let views = shown.iter().filter(|view| approved.contains(&view.id) == was_approved);
                text::list(&views.map(|view| format!("{} ({})", view.id, view.commit.short())).collect::<Vec<_>>())
            };
            let done = format!("approved {}{}", names(true), if options.together { " together" } else { "" });
            if approved.len() == shown.len() {
                return Ok(done);
            }
            let rest = if approved.is_empty() { String::new() } else { format!("; {done}") };
            Err(Error::new(format!("not approved, since it changed meanwhile: {}{rest}", names(false))))
        };
        self.spawn(move |desk, person| Message::Done(approve(desk, person)));
    }

    pub fn reject(&mut self, id: Id, why: String) {
        self.spawn(move |desk, person| {
            Message::Done(desk.reject(person, &id.to_string(), &why).map(|view| explain::headline(&view)))
        });
    }

    pub fn set_paused(&mut self, paused: bool) {
        self.spawn(move |desk, person| {
            Message::Done(match paused {
                true => desk.pause(person).map(|()| "the line is paused".to_owned()),
                false => desk.resume(person).map(|()| "the line is moving".to_owned()),
            })
        });
    }

    pub fn prepare_promotion(&mut self) {
        self.spawn(|desk, _| Message::Promotable(desk.promotable().map(Box::new)));
    }

    pub fn promote(&mut self, shown: Promotable) {
        let (send, cancel) = (self.send.clone(), self.closing.clone());
        self.spawn(move |desk, person| {
            let show =
                |snapshot: &Snapshot| drop(send.send(Message::Promoting(snapshot.progress.runs.first().cloned())));
            let promoted = desk.promote(person, &shown, &Observer { cancel, ..Observer::new(&show) });
            Message::Promoted(promoted.map(Box::new))
        });
    }

    /// Gives up a promotion that is still being gated, and lets every other decision reach the disk.
    pub fn finish(&mut self) {
        self.closing.cancel();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
