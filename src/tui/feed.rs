//! Follows the queue on a thread of its own, which also revives a dead conductor.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use super::app::Message;
use crate::desk::{Desk, Observer};
use crate::process::Cancel;

pub struct Feed {
    rounds: Sender<Cancel>,
    current: Cancel,
}

impl Feed {
    pub fn start(desk: Arc<Desk>, send: Sender<Message>) -> Self {
        let (rounds, asked) = mpsc::channel();
        std::thread::spawn(move || {
            for cancel in asked.into_iter().filter(|cancel: &Cancel| !cancel.is_cancelled()) {
                let mut latest = None;
                let followed = desk.tend().and_then(|_| {
                    desk.follow(&Observer { cancel, ..Observer::new(&|_| {}) }, |snapshot| {
                        let overview = Arc::new(desk.live_overview(snapshot, latest.as_deref())?);
                        latest = Some(overview.clone());
                        Ok(send.send(Message::News(Ok(overview))).err().map(drop))
                    })
                });
                if let Err(error) = followed {
                    let _ = send.send(Message::News(Err(error)));
                }
            }
        });
        let mut feed = Self { rounds, current: Cancel::default() };
        feed.refresh();
        feed
    }

    /// Also notices what no news announces, such as a commit on `main`.
    pub fn refresh(&mut self) {
        std::mem::take(&mut self.current).cancel();
        let _ = self.rounds.send(self.current.clone());
    }
}
