//! A local merge queue for many coding agents on one repository.
//!
//! `docs/architecture.md` explains the layers. The library serves the binary and its tests; it is not a stable API.

pub mod agents;
pub mod cli;
pub mod conductor;
pub mod config;
pub mod desk;
pub mod draft;
pub mod error;
mod failpoint;
pub mod forge;
pub mod gate;
pub mod git;
pub mod mcp;
pub mod process;
pub mod queue;
pub mod review;
pub mod store;
pub mod text;
pub mod tui;
