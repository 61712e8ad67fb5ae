//! A shared remote, and its CI.
