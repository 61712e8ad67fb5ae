//! The queue on disk: one file, so that every change is one atomic replacement.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::files::{self, Durability, Versioned};
use super::{FORMAT, QueueLock, Store};
use crate::error::{Error, Result};
use crate::queue::{Head, Proposal, Queue, State};
use crate::text;

pub(super) const FILE: &str = "queue.jsonl";

/// The first line. The count tells a file that was cut short from a shorter queue.
#[derive(Serialize, Deserialize)]
struct Header {
    proposals: usize,
    queue: Head,
}

impl Store {
    pub fn has_queue(&self) -> bool {
        self.path(FILE).exists()
    }

    /// The queue's bytes, which are cheaper to compare than to parse.
    pub fn read_raw(&self) -> Result<Vec<u8>> {
        files::read(&self.path(FILE))?.ok_or_else(|| {
            if self.path("waiting").exists() {
                files::damaged(&self.path(FILE), "it is missing")
            } else {
                Error::new("esclusa is not set up in this repository").hint("run `esclusa init`")
            }
        })
    }

    pub fn read(&self) -> Result<Queue> {
        self.parse(&self.read_raw()?)
    }

    /// Without parsing the proposals, which takes time and memory in a long queue.
    pub fn head(&self) -> Result<Head> {
        Ok(self.split(&String::from_utf8_lossy(&self.read_raw()?))?.0.queue)
    }

    /// The header, and the lines after it.
    fn split<'a>(&self, text: &'a str) -> Result<(Header, impl Iterator<Item = &'a str> + use<'a>)> {
        let mut lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim().is_empty());
        Ok((files::parse(&self.path(FILE), lines.next().unwrap_or_default().as_bytes())?, lines))
    }

    pub fn parse(&self, bytes: &[u8]) -> Result<Queue> {
        let (path, text) = (self.path(FILE), String::from_utf8_lossy(bytes));
        let (header, lines) = self.split(&text)?;
        let parse = |(index, line)| {
            serde_json::from_str(line)
                .map_err(|cause| files::damaged(&path, format_args!("line {}: {cause}", index + 2)))
        };
        let proposals: Vec<Proposal> = lines.enumerate().map(parse).collect::<Result<_>>()?;
        if proposals.len() != header.proposals {
            return Err(files::damaged(
                &path,
                format_args!("it has {} of {} proposals", proposals.len(), header.proposals),
            ));
        }
        Ok(Queue { head: header.queue, proposals })
    }

    /// Durable on return. Returns the bytes written.
    pub fn write(&self, _held: &QueueLock, queue: &Queue) -> Result<Vec<u8>> {
        let header = Header { proposals: queue.proposals.len(), queue: queue.head.clone() };
        let mut bytes =
            serde_json::to_vec(&Versioned { format: FORMAT, content: header }).expect("the queue is plain data");
        for proposal in &queue.proposals {
            bytes.push(b'\n');
            serde_json::to_writer(&mut bytes, proposal).expect("the queue is plain data");
        }
        bytes.push(b'\n');
        files::replace(&self.path(FILE), &bytes, Durability::Synced)?;
        crate::failpoint::failpoint!("queue-replaced");
        self.list_waiting(queue);
        Ok(bytes)
    }

    /// `waiting` is only a view for `cat`, so failing to write it must not fail a change that is already made.
    pub fn list_waiting(&self, queue: &Queue) {
        let mut listing = format!("format {FORMAT}\n");
        let order = queue.order(&[]);
        let out_of_line = queue.open().filter(|proposal| proposal.standing != crate::queue::Standing::InLine);
        for proposal in order.all().chain(out_of_line) {
            let (state, name): (State, _) = (proposal.state(), text::line(proposal.name()));
            let _ = writeln!(listing, "{}\t{}\t{}\t{name}", proposal.id, state.name(), proposal.commit.short());
        }
        let path = self.path("waiting");
        if std::fs::read(&path).ok().as_deref() != Some(listing.as_bytes()) {
            let _ = files::replace(&path, listing.as_bytes(), Durability::Cached);
        }
    }
}
