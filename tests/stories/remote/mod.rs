//! Clones that share a `stage`, and the gate on a CI.

mod ci;
mod crowd;
mod elsewhere;
mod gitea;
mod landing;
mod mishaps;
mod promotion;
#[path = "../../support/mod.rs"]
mod support;
mod team;
mod worker;
