//! Which forge holds the remote, and where its API is.

use std::fmt::{self, Display};

use url::{Host, Url};

use super::remote_url::RemoteUrl;
use crate::config::{FILE, ForgeKind, ForgeSettings, is_forge_name};
use crate::error::{Context, Error, Result};

/// One repository on one forge. It holds no credentials, so it may be shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    kind: ForgeKind,
    home: Url,
    api: Url,
    owner: String,
    name: String,
    on_remote_host: bool,
}

impl Location {
    /// `remote_url` is what `git remote get-url` prints. No error repeats it, since it may hold a password.
    pub fn find(remote_url: &str, settings: &ForgeSettings) -> Result<Self> {
        let invalid = |problem| Error::new(problem).hint(format!("correct it under [forge] in {FILE}"));
        let unknown = |what: &str, key: &str| {
            Error::new(format!("the remote's URL does not tell {what}"))
                .hint(format!("set {key} under [forge] in {FILE}"))
        };
        let remote = RemoteUrl::parse(remote_url);
        let mut home = match (settings.home_page().map_err(invalid)?, &remote) {
            (Some(url), _) => url,
            (None, Some(remote)) => home_page_of(remote),
            (None, None) => return Err(unknown("where the forge is", "`url`, `kind` and `repository`")),
        };
        home.set_path(&format!("{}/", home.path().trim_end_matches('/')));
        let host = home.host_str().unwrap_or_default().to_owned();

        let kind = match (public_kind(&host), settings.kind) {
            (Some(known), Some(named)) if known != named => {
                let hint = format!("remove `kind` under [forge] in {FILE}");
                return Err(Error::new(format!("{host} runs {known:?}, not {named:?}")).hint(hint));
            }
            (Some(kind), _) | (None, Some(kind)) => kind,
            (None, None) => {
                return Err(unknown(
                    &format!("which forge {host} runs"),
                    r#"`kind` to "github", "gitea" or "forgejo""#,
                ));
            }
        };
        let (owner, name) = match (settings.owner_and_name().map_err(invalid)?, remote.as_ref().map(|r| &*r.segments)) {
            (Some((owner, name)), _) => (owner.to_owned(), name.to_owned()),
            (None, Some([.., owner, name])) if is_forge_name(owner) && is_forge_name(name) => {
                (owner.clone(), name.clone())
            }
            _ => return Err(unknown("which repository it is", r#"`repository = "owner/name"`"#)),
        };
        let api = match kind {
            ForgeKind::GitHub if is_github_cloud(&host) => Url::parse(&format!("https://api.{host}/")),
            ForgeKind::GitHub => home.join("api/v3/"),
            ForgeKind::Gitea | ForgeKind::Forgejo => home.join("api/v1/"),
        };
        let api = api.context("cannot form the address of the forge's API")?;
        let on_remote_host = remote.is_some_and(|remote| is_same_server(&remote, &home));
        Ok(Self { kind, home, api, owner, name, on_remote_host })
    }

    pub fn kind(&self) -> ForgeKind {
        self.kind
    }

    /// The root of the API, ending in a slash.
    pub fn api(&self) -> &Url {
        &self.api
    }

    /// Why no token may go to this forge, if none may.
    pub fn token_barrier(&self) -> Option<&'static str> {
        // The settings file is committed, so it must not be able to choose who gets a person's token.
        if !self.on_remote_host {
            return Some("`url` under [forge] is not on the remote's host");
        }
        (self.api.scheme() != "https" && !self.is_loopback()).then_some("plain http would expose it")
    }

    pub(super) fn home(&self) -> &Url {
        &self.home
    }

    pub(super) fn owner(&self) -> &str {
        &self.owner
    }

    /// The host, with its port unless that is the usual one.
    pub(super) fn host(&self) -> &str {
        self.home.authority()
    }

    pub(super) fn is_github(&self) -> bool {
        self.kind == ForgeKind::GitHub
    }

    pub(super) fn is_github_cloud(&self) -> bool {
        self.home.host_str().is_some_and(is_github_cloud)
    }

    pub(super) fn is_loopback(&self) -> bool {
        match self.api.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        }
    }

    /// The address of `path` under this repository in the API.
    pub(super) fn endpoint(&self, path: &str, query: &[(&str, &str)]) -> Url {
        let mut url = self.api.clone();
        url.set_path(&format!("{}repos/{}/{}/{path}", self.api.path(), self.owner, self.name));
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}/{}", self.home, self.owner, self.name)
    }
}

/// What precedes `owner/name` is the forge's sub-path over http, but a folder on its disk over ssh.
fn home_page_of(remote: &RemoteUrl) -> Url {
    let mut home = remote.web_root.clone();
    if let (true, [sub_path @ .., _, _]) = (remote.over_http, &*remote.segments) {
        home.set_path(&sub_path.join("/"));
    }
    home
}

/// Another port of the same web host may be somebody else's service.
fn is_same_server(remote: &RemoteUrl, home: &Url) -> bool {
    let upgraded = remote.web_root.scheme() == "http" && home.scheme() == "https" && home.port().is_none();
    home.host_str() == Some(&remote.host)
        && (!remote.over_http || upgraded || home.origin() == remote.web_root.origin())
}

fn is_github_cloud(host: &str) -> bool {
    host == "github.com" || host.ends_with(".ghe.com")
}

fn public_kind(host: &str) -> Option<ForgeKind> {
    match host {
        "gitea.com" => Some(ForgeKind::Gitea),
        "codeberg.org" | "code.forgejo.org" => Some(ForgeKind::Forgejo),
        _ => is_github_cloud(host).then_some(ForgeKind::GitHub),
    }
}
