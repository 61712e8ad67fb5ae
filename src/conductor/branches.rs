//! Notices a `stage` that is not where esclusa left it.

use crate::error::Result;
use crate::gate::Site;
use crate::queue::{Halt, Queue};

/// Sets or lifts the halt. Only under the queue's lock is the answer sure.
pub fn notice_moved_stage(site: &Site, queue: &mut Queue) -> Result<()> {
    if queue.head.landing.is_some() {
        // The conductor is moving it, or will find out how far it got.
        return Ok(());
    }
    let found = site.repo.branch(&queue.head.stage_branch)?;
    if found.as_ref() != Some(&queue.tip().commit) {
        queue.head.halt = Some(Halt::Moved { found });
    } else if matches!(queue.head.halt, Some(Halt::Moved { .. })) {
        (queue.head.halt, queue.head.settled) = (None, false);
    }
    Ok(())
}
