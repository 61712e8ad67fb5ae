//! Has one proposal reviewed by a fresh process.

use crate::gate::{Secrets, Site};
use crate::process::Cancel;
use crate::queue::{Proposal, Review, ReviewVerdict, Tip};

pub(super) fn review(_site: &Site, _stage: &Tip, _proposal: &Proposal, _secrets: &Secrets, _cancel: &Cancel) -> Review {
    let summary = "no reviewer is connected".to_owned();
    Review { reviewer: "none".into(), verdict: ReviewVerdict::Error, summary, findings: Vec::new() }
}
