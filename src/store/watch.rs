//! Being woken when the state changes.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use notify::{EventKind, RecursiveMode, Watcher};

use super::{Store, progress, queue_file, requests};

/// How often to look where the system offers no watch, as when the user's limit on watches is reached.
const FALLBACK: Duration = Duration::from_millis(100);

/// Watches until it is dropped.
pub struct Watch {
    _watcher: Option<notify::RecommendedWatcher>,
    _stop_polling: mpsc::Sender<()>,
}

impl Store {
    /// Calls `wake` when there is news for the conductor.
    pub fn watch_for_work(&self, wake: impl Fn() + Send + Sync + 'static) -> Watch {
        self.watch(|name| name == queue_file::FILE || requests::is_request(name), wake)
    }

    /// Calls `wake` when there is news for someone who waits.
    pub fn watch_for_news(&self, wake: impl Fn() + Send + Sync + 'static) -> Watch {
        let names = [queue_file::FILE, progress::FILE, "conductor"];
        self.watch(move |name| names.contains(&name) || requests::is_request(name) || requests::is_answer(name), wake)
    }

    fn watch(&self, matters: impl Fn(&str) -> bool + Send + 'static, wake: impl Fn() + Send + Sync + 'static) -> Watch {
        let wake = Arc::new(wake);
        let on_event = wake.clone();
        let handler = move |event: notify::Result<notify::Event>| {
            let is_news = |event: notify::Event| {
                let named = event
                    .paths
                    .iter()
                    .any(|path| path.file_name().and_then(|name| name.to_str()).is_some_and(&matters));
                event.need_rescan() || (named && !matches!(event.kind, EventKind::Access(_)))
            };
            if event.map_or(true, is_news) {
                on_event();
            }
        };
        let watcher = notify::recommended_watcher(handler)
            .and_then(|mut watcher| watcher.watch(&self.dir, RecursiveMode::NonRecursive).map(|()| watcher));
        let (stop_polling, stopped) = mpsc::channel();
        if watcher.is_err() {
            std::thread::spawn(move || {
                while stopped.recv_timeout(FALLBACK) == Err(RecvTimeoutError::Timeout) {
                    wake();
                }
            });
        }
        Watch { _watcher: watcher.ok(), _stop_polling: stop_polling }
    }
}
