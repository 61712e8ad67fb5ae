//! The shared remote, its CI and its pull requests.
