//! The shared remote, its CI and its pull requests.
//!
//! [`Remote`] fetches and pushes. [`Location::find`] tells where the forge is, [`Token::find`] how to sign in, and [`Forge`] asks it.

mod api;
mod check_runs;
mod checks;
mod location;
mod pace;
mod patience;
mod pulls;
mod remote;
mod remote_url;
mod reply;
mod scratch;
mod statuses;
#[cfg(test)]
mod tests;
mod token;
mod wait;

use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

pub use checks::{Check, CheckState, Checks, Verdict};
pub use location::Location;
pub use patience::Patience;
pub use pulls::{PullRequest, PullState, PullText};
pub use remote::Remote;
pub use scratch::Scratch;
pub use token::Token;
pub use wait::Waited;

use crate::config::ForgeSettings;
pub use crate::config::TOKEN_VARIABLES;
use crate::error::Result;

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

    /// The one client of this process for the forge behind `remote`, signed in as whoever started the process.
    pub fn behind(remote: &Remote, settings: Option<&ForgeSettings>) -> Result<Arc<Self>> {
        static KNOWN: Mutex<Vec<Arc<Forge>>> = Mutex::new(Vec::new());
        let location = Location::find(remote.url(), settings.unwrap_or(&ForgeSettings::default()))?;
        let mut known = KNOWN.lock().expect("no holder panics");
        if let Some(forge) = known.iter().find(|forge| *forge.location() == location) {
            return Ok(forge.clone());
        }
        let token = Token::find(&location, |name| std::env::var(name).ok(), secret_output_of)?;
        let forge = Arc::new(Self::new(location, token));
        known.push(forge.clone());
        Ok(forge)
    }

    pub fn location(&self) -> &Location {
        &self.api.location
    }
}

/// Read through a pipe, so that a token is never in a file.
fn secret_output_of(words: &[&str]) -> Option<String> {
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).env("GH_PROMPT_DISABLED", "1").stdin(Stdio::null()).stderr(Stdio::null());
    let mut child = command.stdout(Stdio::piped()).spawn().ok()?;
    let (pipe, (send, output)) = (child.stdout.take()?, mpsc::channel());
    std::thread::spawn(move || send.send(std::io::read_to_string(pipe).ok()));
    let output = output.recv_timeout(Duration::from_secs(20)).ok().flatten();
    if output.is_none() {
        let _ = child.kill();
    }
    output.filter(|_| child.wait().is_ok_and(|status| status.success()))
}

/// Whether `text` is a full SHA-1 or SHA-256 id. A forge would resolve anything shorter, perhaps as a branch.
fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
