//! Servers on 127.0.0.1 for tests.

// Each test binary uses only some of this.
#![allow(dead_code)]

pub mod gitea;
pub mod http;
pub mod mock_forge;
