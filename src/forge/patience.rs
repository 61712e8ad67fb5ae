//! A caller's deadline and cancel signal, and the ways a request can come to nothing.

use std::time::{Duration, Instant};

use crate::error::Error;

/// How long a call may take, and how to call it off.
pub struct Patience<'a> {
    limit: Duration,
    started: Instant,
    slept: Duration,
    sleep: Box<dyn FnMut(Duration) -> bool + 'a>,
}

impl<'a> Patience<'a> {
    /// The clock starts now. `sleep` waits that long and returns true, or returns false as soon as the caller
    /// cancels. It is also called with zero, only to ask. A request in flight is not interrupted.
    pub fn new(limit: Duration, sleep: impl FnMut(Duration) -> bool + 'a) -> Self {
        Self { limit, started: Instant::now(), slept: Duration::ZERO, sleep: Box::new(sleep) }
    }

    /// For a caller that never cancels.
    pub fn up_to(limit: Duration) -> Self {
        Self::new(limit, |time| {
            std::thread::sleep(time);
            true
        })
    }

    /// A sleep counts in full even if it returned early, so a simulated one reaches the deadline too.
    pub(super) fn elapsed(&self) -> Duration {
        self.started.elapsed().max(self.slept)
    }

    pub(super) fn left(&self) -> Duration {
        self.limit.saturating_sub(self.elapsed())
    }

    pub(super) fn overdue(&self) -> Duration {
        self.elapsed().saturating_sub(self.limit)
    }

    pub(super) fn sleep(&mut self, time: Duration) -> Result<(), Fault> {
        self.slept += time;
        if (self.sleep)(time) { Ok(()) } else { Err(Fault::Cancelled) }
    }
}

/// Why a request has no usable answer.
pub(super) enum Fault {
    Cancelled,
    /// It may work later: a lost connection, a server error, a rate limit.
    Unavailable(Error),
    /// The forge said no, with this HTTP status.
    Refused(u16, Error),
    /// Asking again would not help.
    Invalid(Error),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Cancelled => Self::new("the request to the forge was cancelled"),
            Fault::Unavailable(error) | Fault::Refused(_, error) | Fault::Invalid(error) => error,
        }
    }
}
