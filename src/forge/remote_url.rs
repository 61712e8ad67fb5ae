//! The parts of a git remote's URL that say where it is. User and password are left behind.

use url::{Host, Position, Url};

pub(super) struct RemoteUrl {
    pub host: String,
    /// Scheme, host and port of the web server: the remote's own, or a guess for ssh.
    pub web_root: Url,
    pub over_http: bool,
    pub segments: Vec<String>,
}

impl RemoteUrl {
    /// `None` for a local path, a remote helper, or anything else without a host.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let url = if text.contains("://") { Url::parse(text).ok()? } else { from_scp_like(text)? };
        let over_http = match url.scheme() {
            "http" | "https" => true,
            "ssh" | "git" | "git+ssh" | "ssh+git" => false,
            _ => return None,
        };
        // An unescaped `/`, `?` or `#` in a password turns its parts into a host and a path, which may be shown.
        if url[Position::BeforePath..].contains('@') {
            return None;
        }
        let host = Host::parse(url.host_str()?).ok()?.to_string();
        let host = match host.trim_end_matches('.') {
            "ssh.github.com" | "www.github.com" => "github.com".to_owned(),
            host => host.to_owned(),
        };
        let mut web_root = Url::parse(&format!("https://{host}/")).ok()?;
        if over_http {
            web_root.set_scheme(url.scheme()).ok()?;
            web_root.set_port(url.port()).ok()?;
        }
        let path = url.path().trim_end_matches('/');
        let segments = path.strip_suffix(".git").unwrap_or(path).split('/').filter(|segment| !segment.is_empty());
        Some(Self { host, web_root, over_http, segments: segments.map(str::to_owned).collect() })
    }
}

/// `[user@]host:path`. As in git, a slash before the first colon makes it a local path.
fn from_scp_like(text: &str) -> Option<Url> {
    let host_end = if text.split(':').next()?.contains('[') { text.find("]:")? + 1 } else { text.find(':')? };
    let (authority, path) = (&text[..host_end], &text[host_end + 1..]);
    if authority.contains('/') || path.starts_with(':') {
        return None;
    }
    let host = authority.rsplit('@').next()?;
    // Git also takes a port inside brackets: `[git@host:2222]:path`.
    let is_ipv6 = host.starts_with('[') && Host::parse(host).is_ok();
    let host = if is_ipv6 { host } else { host.trim_matches(['[', ']']) };
    Url::parse(&format!("ssh://{host}/{path}")).ok()
}
