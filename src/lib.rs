//! A local merge queue for many coding agents on one repository.
//!
//! `docs/architecture.md` explains the layers. The library serves the binary and its tests; it is not a stable API.

pub mod agents;
pub mod config;
pub mod draft;
pub mod error;
pub mod forge;
pub mod review;
pub mod text;
