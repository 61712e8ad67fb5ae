//! When the next request may go out. One rate limit covers all callers, so they share one pace.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::patience::{Fault, Patience};
use super::reply::Reply;
use crate::error::Error;
use crate::text;

/// Time that a request gets even at the deadline, so that a last look can succeed.
pub(super) const GRACE: Duration = Duration::from_secs(3);

/// GitHub's secondary limit is 900 reads a minute. This spends 600, and leaves the rest to other tools.
const GITHUB_REQUEST_SPACING: Duration = Duration::from_millis(100);
/// Statuses and check runs.
const REQUESTS_PER_POLL: u32 = 2;
/// With fewer requests left than this, polls are spread until the limit is renewed.
const SCARCE_REQUESTS: u64 = 200;

pub(super) struct Pace {
    /// GitHub asks for one request at a time, and limits their rate.
    is_github: bool,
    state: Mutex<State>,
    turn_ended: Condvar,
}

#[derive(Default)]
struct State {
    in_flight: bool,
    held_until: Option<Instant>,
    limits_in_a_row: u32,
    pollers: u32,
    affordable_spacing: Duration,
    asked_poll_interval: Duration,
}

/// The right to send one request.
pub(super) struct Turn<'a>(&'a Pace);

/// Counts as one of the callers that poll.
pub(super) struct Poller<'a>(&'a Pace);

impl Pace {
    pub fn new(is_github: bool) -> Self {
        Self { is_github, state: Mutex::default(), turn_ended: Condvar::new() }
    }

    /// Waits out any rate limit, and any other caller's request.
    pub fn turn(&self, patience: &mut Patience) -> Result<Turn<'_>, Fault> {
        let mut waited_out = None;
        loop {
            patience.sleep(Duration::ZERO)?;
            let mut state = self.state();
            let hold = state.held_until.filter(|until| Some(*until) != waited_out);
            if let Some(wait) = hold.and_then(|until| until.checked_duration_since(Instant::now())) {
                drop(state);
                if wait > patience.left() {
                    let error = Error::new(format!("the forge takes no more requests for {}", text::duration(wait)));
                    return Err(Fault::Unavailable(error.hint("try again then; a token raises the rate limit")));
                }
                patience.sleep(wait)?;
                waited_out = hold;
            } else if !state.in_flight {
                state.in_flight = self.is_github;
                return Ok(Turn(self));
            } else if patience.overdue() > GRACE {
                let error = Error::new("the forge has not answered an earlier request");
                return Err(Fault::Unavailable(error.hint("check the connection, then try again")));
            } else {
                drop(self.turn_ended.wait_timeout(state, Duration::from_millis(50)));
            }
        }
    }

    pub fn poller(&self) -> Poller<'_> {
        self.state().pollers += 1;
        Poller(self)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn<'_> {
    /// Takes note of the limits in `reply` before anyone else may send.
    pub fn end_with(self, reply: &Reply) {
        let mut state = self.0.state();
        let until_reset = reply.until_reset();
        let asked = reply.retry_after().filter(|_| reply.status >= 400);
        let mut wait = asked.max(until_reset.filter(|_| reply.is_out_of_requests()));
        if reply.is_rate_limit() {
            // Without a header, GitHub asks for a minute, and for longer each time.
            let unstated = Duration::from_secs(60 << state.limits_in_a_row.min(4));
            wait = Some(wait.unwrap_or(unstated).max(Duration::from_secs(1)));
            state.limits_in_a_row += 1;
        } else {
            state.limits_in_a_row = 0;
        }
        state.held_until = state.held_until.max(wait.map(|wait| Instant::now() + wait));
        state.affordable_spacing = match (reply.number("x-ratelimit-remaining"), until_reset) {
            (Some(left @ 1..SCARCE_REQUESTS), Some(time)) => time / left as u32,
            _ => Duration::ZERO,
        };
        state.asked_poll_interval = reply.seconds("x-poll-interval").unwrap_or_default();
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.state().in_flight = false;
        self.0.turn_ended.notify_one();
    }
}

impl Poller<'_> {
    /// The pause before the next poll. It grows with the time already `waited`, so a result is seen at most
    /// about a tenth late, and with the number of pollers, so that together they stay inside the limits.
    pub fn pause(&self, waited: Duration) -> Duration {
        let state = self.0.state();
        let spacing = if self.0.is_github { GITHUB_REQUEST_SPACING } else { Duration::ZERO };
        let fair_share = spacing.max(state.affordable_spacing) * REQUESTS_PER_POLL * state.pollers;
        let backed_off = (waited / 10).clamp(Duration::from_millis(250), Duration::from_secs(30));
        jittered(backed_off.max(fair_share).max(state.asked_poll_interval))
    }
}

impl Drop for Poller<'_> {
    fn drop(&mut self) {
        self.0.state().pollers -= 1;
    }
}

/// Up to a tenth longer, so that callers who started together drift apart.
pub(super) fn jittered(time: Duration) -> Duration {
    time.mul_f64(1.0 + fastrand::f64() / 10.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sixteen_pollers_stay_inside_the_secondary_limit() {
        let pace = Pace::new(true);
        let mut pollers: Vec<_> = (0..16).map(|_| pace.poller()).collect();
        let requests_a_minute = 16.0 * 2.0 * 60.0 / pollers[0].pause(Duration::ZERO).as_secs_f64();
        assert!(requests_a_minute <= 600.0, "{requests_a_minute}");
        pollers.truncate(1);
        assert!(pollers[0].pause(Duration::ZERO) < Duration::from_millis(300));
    }

    #[test]
    fn a_caller_waiting_for_its_turn_can_cancel() {
        let pace = Pace::new(true);
        let _in_flight = pace.turn(&mut Patience::up_to(Duration::ZERO)).ok().unwrap();
        let mut answers = [true, false].into_iter();
        let mut patience = Patience::new(Duration::from_secs(60), |_| answers.next().unwrap());
        assert!(matches!(pace.turn(&mut patience), Err(Fault::Cancelled)));
    }
}
