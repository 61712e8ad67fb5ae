//! A request to stop, which wakes whoever waits.

use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::Duration;

type Listener = Box<dyn FnOnce() + Send>;

/// Clones share one state. The listeners are gone once it is cancelled.
#[derive(Clone)]
pub struct Cancel(Arc<Mutex<Option<Vec<Listener>>>>);

impl Default for Cancel {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Some(Vec::new()))))
    }
}

impl Cancel {
    pub fn cancel(&self) {
        let listeners = self.0.lock().expect("no listener runs under the lock").take();
        listeners.into_iter().flatten().for_each(|listener| listener());
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.lock().expect("no listener runs under the lock").is_none()
    }

    /// Calls `listener` on cancellation, or at once if that has happened.
    pub fn then(&self, listener: impl FnOnce() + Send + 'static) {
        let mut listeners = self.0.lock().expect("no listener runs under the lock");
        match listeners.as_mut() {
            Some(listeners) => listeners.push(Box::new(listener)),
            None => {
                drop(listeners);
                listener();
            }
        }
    }

    /// One that is cancelled with this one, and can also be cancelled alone.
    #[must_use]
    pub fn child(&self) -> Self {
        let child = Self::default();
        let linked = child.clone();
        self.then(move || linked.cancel());
        child
    }

    /// Waits for `time`. False if cancelled first.
    pub fn sleep(&self, time: Duration) -> bool {
        let (wake, woken): (_, Receiver<()>) = mpsc::channel();
        self.then(move || drop(wake));
        woken.recv_timeout(time) == Err(mpsc::RecvTimeoutError::Timeout)
    }

    /// Runs a call that may block, on a thread that is abandoned on cancellation.
    pub fn unless_cancelled<T: Send + 'static>(&self, call: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let (answer, answered) = mpsc::channel();
        let abandon = answer.clone();
        self.then(move || drop(abandon.send(None)));
        std::thread::spawn(move || drop(answer.send(Some(call()))));
        answered.recv().ok().flatten()
    }
}
