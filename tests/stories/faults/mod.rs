//! The promises under crashes, power cuts, odd repositories and unruly gates. `docs/guarantees.md` is their index.

#![cfg(target_os = "linux")]

#[cfg(feature = "failpoints")]
mod crash_points;
mod disks;
mod gates;
mod guard;
mod hazards;
mod layouts;
mod moved_stage;
mod ordeal;
mod promotion;
mod random_kills;
mod stale_builds;
mod state;
mod tools;
