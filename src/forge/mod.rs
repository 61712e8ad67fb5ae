//! The shared remote, its CI and its pull requests.
//!
//! [`Location::find`] tells where the forge is, [`Token::find`] how to sign in, and [`Forge`] asks it.

mod api;
mod check_runs;
mod checks;
mod location;
mod pace;
mod patience;
mod pulls;
mod remote_url;
mod reply;
mod statuses;
#[cfg(test)]
mod tests;
mod token;
mod wait;

pub use checks::{Check, CheckState, Checks, Verdict};
pub use location::Location;
pub use patience::Patience;
pub use pulls::{PullRequest, PullState, PullText};
pub use token::{TOKEN_VARIABLES, Token};
pub use wait::Waited;

/// A blocking client for one repository.
///
/// Share one between threads: rate limits and cached answers hold for all of its callers.
pub struct Forge {
    api: api::Api,
}

impl Forge {
    /// Sends nothing yet. A token that was found for another forge is dropped.
    pub fn new(location: Location, token: Option<Token>) -> Self {
        Self { api: api::Api::new(location, token) }
    }

    pub fn location(&self) -> &Location {
        &self.api.location
    }
}

/// Whether `text` is a full SHA-1 or SHA-256 id. A forge would resolve anything shorter, perhaps as a branch.
fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
