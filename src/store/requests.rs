//! A `check` or a `promote` that waits for the conductor. It stands as long as its caller holds the file's lock.

use std::fs::{self, File};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::files::{self, Durability};
use super::{QueueLock, Store, locks};
use crate::error::{Context, Result};
use crate::queue::{Outcome, Request, Trial};

const REQUEST: &str = "request-";
const ANSWER: &str = "answer-";

#[derive(Serialize, Deserialize)]
struct Asked {
    trial: Trial,
}

/// The caller's end. Dropping it takes the request back.
pub struct RequestFile {
    pub token: String,
    request: PathBuf,
    answer: PathBuf,
    _alive: File,
}

pub enum Pending {
    Answered(Outcome),
    Waiting,
    /// A conductor could not take it on, and it must be made again.
    Dropped,
}

impl RequestFile {
    pub fn poll(&self) -> Pending {
        // The answer is written before the request is removed.
        let stands = self.request.exists();
        files::read_cached(&self.answer)
            .map_or(if stands { Pending::Waiting } else { Pending::Dropped }, Pending::Answered)
    }
}

impl Drop for RequestFile {
    fn drop(&mut self) {
        let _ = (fs::remove_file(&self.request), fs::remove_file(&self.answer));
    }
}

pub(super) fn is_request(name: &str) -> bool {
    name.starts_with(REQUEST)
}

pub(super) fn is_answer(name: &str) -> bool {
    name.starts_with(ANSWER)
}

impl Store {
    fn request_path(&self, token: &str) -> PathBuf {
        self.path(format!("{REQUEST}{token}"))
    }

    pub fn submit(&self, _held: &QueueLock, trial: &Trial) -> Result<RequestFile> {
        // Sorts in arrival order.
        let token = format!("{:020}-{:08x}", jiff::Timestamp::now().as_nanosecond(), fastrand::u32(..));
        let request = self.request_path(&token);
        files::write_json(&request, &Asked { trial: trial.clone() }, Durability::Cached)?;
        let alive =
            File::open(&request).and_then(|file| file.lock().map(|()| file)).context("could not lock a request")?;
        Ok(RequestFile { answer: self.path(format!("{ANSWER}{token}")), token, request, _alive: alive })
    }

    /// The requests whose callers still wait, oldest first. The others are removed.
    pub fn requests(&self, _held: &QueueLock) -> Vec<Request> {
        let names = fs::read_dir(&self.dir)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        let mut tokens: Vec<_> = names.filter_map(|name| Some(name.strip_prefix(REQUEST)?.to_owned())).collect();
        tokens.sort();
        let read = |token: String| {
            let path = self.request_path(&token);
            let asked: Option<Asked> = locks::is_held(&path).then(|| files::read_cached(&path)).flatten();
            if asked.is_none() {
                self.drop_request(&token);
            }
            asked.map(|Asked { trial }| Request { token, trial })
        };
        tokens.into_iter().filter_map(read).collect()
    }

    pub fn when_request_is_abandoned(&self, token: &str, then: impl FnOnce() + Send + 'static) {
        locks::when_free(&self.request_path(token), then);
    }

    pub fn answer(&self, token: &str, outcome: &Outcome) -> Result<()> {
        files::write_json(&self.path(format!("{ANSWER}{token}")), outcome, Durability::Cached)?;
        self.drop_request(token);
        Ok(())
    }

    pub fn drop_request(&self, token: &str) {
        let _ = fs::remove_file(self.request_path(token));
    }
}
