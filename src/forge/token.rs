//! Finding the token for a forge, and keeping it out of everything else.

use url::{Origin, Url};

use super::Location;
use crate::config::ForgeKind;
use crate::error::{Error, Result};
use crate::text;

const GITHUB_CLOUD_VARIABLES: &[&str] = &["GH_TOKEN", "GITHUB_TOKEN"];

/// A secret for one API. It has no `Debug`, `Display` or `Serialize`, so it cannot be logged or stored by accident.
pub struct Token {
    secret: String,
    audience: Origin,
    source: &'static str,
}

impl Token {
    /// Looks in the environment, then asks `gh`. `None`: there is no token, or none may go to this forge.
    ///
    /// `variable` reads the environment. `run` takes a program with its arguments, and returns its
    /// stdout if it succeeded; it must not log that output.
    pub fn find(
        location: &Location,
        variable: impl Fn(&str) -> Option<String>,
        run: impl FnOnce(&[&str]) -> Option<String>,
    ) -> Result<Option<Self>> {
        if location.token_barrier().is_some() {
            return Ok(None);
        }
        let filled = |value: Option<String>| value.map(|value| value.trim().to_owned()).filter(|v| !v.is_empty());
        let from_environment = variables(location).iter().find_map(|name| Some((*name, filled(variable(name))?)));
        let found = from_environment.or_else(|| {
            let ask_gh = || run(&["gh", "auth", "token", "--hostname", location.host()]);
            let secret = filled(location.is_github().then(ask_gh)?)?;
            // In a codespace, gh answers for any host with the token of github.com.
            let is_cloud_token =
                GITHUB_CLOUD_VARIABLES.iter().any(|name| filled(variable(name)).as_ref() == Some(&secret));
            (!is_cloud_token).then_some(("`gh auth token`", secret))
        });
        let Some((source, secret)) = found else { return Ok(None) };
        if secret.len() < 8 || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::new(format!("the value of {source} is not a token")).hint(how_to_sign_in(location)));
        }
        Ok(Some(Self { secret, audience: location.api().origin(), source }))
    }

    /// Where it came from, such as `GH_TOKEN`.
    pub fn source(&self) -> &'static str {
        self.source
    }

    /// The `Authorization` header for `url`, if the token is meant for that scheme, host and port.
    pub(super) fn header_for(&self, url: &Url) -> Option<String> {
        (url.origin() == self.audience).then(|| format!("Bearer {}", self.secret))
    }

    /// Forges and proxies may quote a request's token in their answer.
    pub(super) fn redact(&self, text: &str) -> String {
        text.replace(&self.secret, "[token]")
    }
}

fn variables(location: &Location) -> &'static [&'static str] {
    match location.kind() {
        ForgeKind::GitHub if location.is_github_cloud() => GITHUB_CLOUD_VARIABLES,
        ForgeKind::GitHub => &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"],
        ForgeKind::Gitea => &["GITEA_TOKEN"],
        ForgeKind::Forgejo => &["FORGEJO_TOKEN"],
    }
}

pub(super) fn how_to_sign_in(location: &Location) -> String {
    let variable = variables(location)[0];
    match location.token_barrier() {
        Some(barrier) => format!("no token is sent, since {barrier}; use https and the remote's own host"),
        None if location.is_github() => {
            format!("set {variable}, or run `gh auth login --hostname {}`", text::quoted(location.host()))
        }
        None => format!("set {variable} to a token from {}user/settings/applications", location.home()),
    }
}
