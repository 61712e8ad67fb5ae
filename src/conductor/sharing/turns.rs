//! Back-off between clones, so that a slow gate is not overtaken for ever by a quick one.
//!
//! A clone that lost a race leaves a claim on the remote, and the others hold their landings back until it has landed
//! or the claim runs out. Claims only decide who goes next: the compare-and-swap is what keeps `stage` safe.

use std::time::Duration;

use jiff::Timestamp;

use crate::conductor::Conductor;
use crate::forge::Scratch;
use crate::process::Cancel;
use crate::queue::Passed;

pub(super) const CLAIMS: &str = "refs/esclusa/turns/";
/// In milliseconds. A claim lasts for two runs of the gate and this much more.
const SLACK: i64 = 10_000;
const LONGEST: i64 = 2 * 3_600_000;

/// All of it is in the ref's name. The one that has waited longest is the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Claim {
    /// Milliseconds since 1970.
    since: i64,
    until: i64,
    /// Tells apart claims made in the same instant.
    mark: i64,
}

/// This clone's own claim.
pub(super) struct Held {
    claim: Claim,
    _on_the_remote: Scratch,
}

impl Claim {
    pub fn parse(name: &str) -> Option<Self> {
        let numbers: Option<Vec<i64>> = name.strip_prefix(CLAIMS)?.split('-').map(|part| part.parse().ok()).collect();
        let [since, until, mark] = numbers?[..] else { return None };
        Some(Self { since, until, mark })
    }

    /// One from a clock that is far ahead does not stand either.
    fn stands(&self, now: i64) -> bool {
        (now..=now + LONGEST).contains(&self.until)
    }
}

impl Conductor {
    /// `lost` passed, but on a tip that another clone has since moved.
    pub(super) fn claim_the_next_landing(&mut self, lost: &Passed) {
        let Some(remote) = &self.sharing.remote else { return };
        let now = Timestamp::now().as_millisecond();
        let gate: i64 = lost.outcome.steps.iter().map(|run| run.millis.cast_signed()).sum();
        let since = self.sharing.claim.as_ref().map_or(now, |held| held.claim.since);
        let claim = Claim { since, until: now + (2 * gate + SLACK).min(LONGEST), mark: fastrand::i64(0..1 << 30) };
        let name = format!("{CLAIMS}{}-{}-{}", claim.since, claim.until, claim.mark);
        let pushed = Scratch::push(&self.site.store, remote, name, self.queue.tip().commit.clone(), &Cancel::default());
        // A remote that refuses such refs loses only the fairness.
        self.sharing.claim = pushed.ok().map(|scratch| Held { claim, _on_the_remote: scratch });
    }

    /// How long to wait before looking again, if another clone has waited longer.
    pub(super) fn pause_for(&self, claims: &[Claim]) -> Option<Duration> {
        let (now, own) = (Timestamp::now().as_millisecond(), self.sharing.claim.as_ref().map(|held| held.claim));
        let is_owed = |claim: &&Claim| claim.stands(now) && own.is_none_or(|own| claim.since < own.since);
        let first = claims.iter().filter(is_owed).min()?;
        Some(Duration::from_millis(((first.until - now) / 100).clamp(100, 5000).cast_unsigned()))
    }
}
