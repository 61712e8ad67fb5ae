//! Gating ahead, reuse, overlap, groups and blame.

mod ahead;
mod blame;
mod overlap;
mod reuse;
mod together;
