//! The one way to send a request to the forge: retries, redirects, paging and conditional reads.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{Method, Request};
use ureq::tls::{RootCerts, TlsConfig};
use url::Url;

use super::pace::{GRACE, Pace, jittered};
use super::patience::{Fault, Patience};
use super::reply::Reply;
use super::token::how_to_sign_in;
use super::{Location, Token};
use crate::config::FILE;
use crate::error::Error;
use crate::text;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: u64 = 16 << 20;
const MAX_CACHED_BYTES: usize = 32 << 20;
const MAX_CACHED_REPLIES: usize = 512;
const MAX_PAGES: usize = 100;
const MAX_REDIRECTS: usize = 5;
const MAX_RETRIES: u32 = 4;

pub(super) struct Api {
    pub location: Location,
    pub pace: Pace,
    token: Option<Token>,
    agent: ureq::Agent,
    /// Replies with an ETag, least recently used first. GitHub does not charge for "304 Not Modified".
    cache: Mutex<VecDeque<(Url, Arc<Reply>)>>,
}

impl Api {
    pub fn new(location: Location, token: Option<Token>) -> Self {
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent(concat!("esclusa/", env!("CARGO_PKG_VERSION")))
            // The system's roots, since a self-hosted forge often has a company's own certificate.
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            // Loopback may be plain http, where a proxy would read the token.
            .proxy(if location.is_loopback() { None } else { ureq::Proxy::try_from_env() })
            .build()
            .new_agent();
        let token =
            token.filter(|token| location.token_barrier().is_none() && token.header_for(location.api()).is_some());
        Self { pace: Pace::new(location.is_github()), location, token, agent, cache: Mutex::default() }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str, patience: &mut Patience) -> Result<T, Fault> {
        self.decode(&*self.call(&Method::GET, &self.location.endpoint(path, &[]), None, patience)?)
    }

    /// Every page of a list, or a fault: part of a list could leave out the one failure.
    pub fn pages<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, &str)],
        patience: &mut Patience,
    ) -> Result<Vec<T>, Fault> {
        let page_size = if self.location.is_github() { ("per_page", "100") } else { ("limit", "50") };
        let mut url = self.location.endpoint(path, &[query, &[page_size]].concat());
        let mut pages = Vec::new();
        while pages.len() < MAX_PAGES && patience.overdue() <= REQUEST_TIMEOUT {
            let reply = self.call(&Method::GET, &url, None, patience)?;
            pages.push(self.decode(&reply)?);
            match reply.next_page_query() {
                Some(query) => url.set_query(Some(&query)),
                None => return Ok(pages),
            }
        }
        Err(self.unusable(&format!("`{path}` had not ended after {}", text::count(pages.len(), "page"))))
    }

    /// A request whose answer is lost is sent again, so it must be harmless to repeat.
    pub fn write<T: DeserializeOwned>(
        &self,
        method: &Method,
        path: &str,
        body: &Value,
        patience: &mut Patience,
    ) -> Result<T, Fault> {
        self.decode(&*self.call(method, &self.location.endpoint(path, &[]), Some(body), patience)?)
    }

    pub fn unusable(&self, why: &str) -> Fault {
        let why = text::fit(&text::line(&self.redact(why)), 300);
        let error = Error::new(format!("cannot use the answer of {}: {why}", self.location.host()));
        Fault::Invalid(error.hint(format!("check the remote's URL, and `kind` and `url` under [forge] in {FILE}")))
    }

    fn call(
        &self,
        method: &Method,
        url: &Url,
        body: Option<&Value>,
        patience: &mut Patience,
    ) -> Result<Arc<Reply>, Fault> {
        let mut url = url.clone();
        let (mut retries, mut redirects) = (0, 0);
        loop {
            let cached = self.cached(&url).filter(|_| method == Method::GET);
            let turn = self.pace.turn(patience)?;
            let etag = cached.as_ref().and_then(|reply| reply.header("etag"));
            let sent = self.send(method, &url, body, etag, patience.left().clamp(GRACE, REQUEST_TIMEOUT));
            match &sent {
                Ok(reply) => turn.end_with(reply),
                Err(_) => drop(turn),
            }
            let trouble = match sent {
                Ok(reply) => match (reply.status, cached) {
                    (200..=299, _) => return Ok(self.remember(method, url, Arc::new(reply))),
                    (304, Some(cached)) => return Ok(self.remember(method, url, revalidated(cached, &reply))),
                    (301 | 302 | 303 | 307 | 308, _) if redirects < MAX_REDIRECTS => {
                        url = self.redirect(&url, &reply)?;
                        redirects += 1;
                        continue;
                    }
                    (408 | 500.., _) => reply.explanation(),
                    _ if reply.is_rate_limit() => reply.explanation(),
                    _ => return Err(self.refusal(method, &url, &reply)),
                },
                Err(error @ ureq::Error::BodyExceedsLimit(_)) => return Err(self.unusable(&error.to_string())),
                Err(error) => text::line(&self.redact(&error.to_string())),
            };
            let pause = jittered(Duration::from_millis(500 << retries));
            if retries == MAX_RETRIES || pause > patience.left() {
                let error = Error::new(format!("{} is not available: {trouble}", self.location.host()));
                let hint = format!("check that {} can be reached, then try again", self.location);
                return Err(Fault::Unavailable(error.hint(hint)));
            }
            patience.sleep(pause)?;
            retries += 1;
        }
    }

    fn send(
        &self,
        method: &Method,
        url: &Url,
        body: Option<&Value>,
        etag: Option<&str>,
        timeout: Duration,
    ) -> Result<Reply, ureq::Error> {
        let is_github = self.location.is_github();
        let authorization = self.token.as_ref().and_then(|token| token.header_for(url));
        let headers = [
            ("accept", Some(if is_github { "application/vnd.github+json" } else { "application/json" })),
            ("x-github-api-version", is_github.then_some("2022-11-28")),
            ("authorization", authorization.as_deref()),
            ("if-none-match", etag),
            ("content-type", body.map(|_| "application/json")),
        ];
        let mut request = Request::builder().method(method).uri(url.as_str());
        for (name, value) in headers {
            if let Some(value) = value {
                request = request.header(name, value);
            }
        }
        let response = match body {
            Some(body) => self.run(request.body(body.to_string())?, timeout),
            None => self.run(request.body(())?, timeout),
        };
        let (head, body) = response?.into_parts();
        let bytes = body.into_with_config().limit(MAX_BODY_BYTES).read_to_vec()?;
        let body = self.redact(&String::from_utf8_lossy(&bytes));
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, body })
    }

    fn run(
        &self,
        request: Request<impl ureq::AsSendBody>,
        timeout: Duration,
    ) -> Result<ureq::http::Response<ureq::Body>, ureq::Error> {
        self.agent.run(self.agent.configure_request(request).timeout_global(Some(timeout)).build())
    }

    /// A renamed repository redirects within the API. Anywhere else gets no token and is not believed.
    fn redirect(&self, from: &Url, reply: &Reply) -> Result<Url, Fault> {
        match reply.header("location").and_then(|target| from.join(target).ok()) {
            Some(to) if to.as_str().starts_with(self.location.api().as_str()) => Ok(to),
            Some(to) => {
                let place = to.origin().ascii_serialization();
                Err(self.unusable(&format!("it redirects out of its API, to a page of {place}")))
            }
            None => Err(self.unusable("it redirects without saying where")),
        }
    }

    fn refusal(&self, method: &Method, url: &Url, reply: &Reply) -> Fault {
        let (location, path) = (&self.location, self.redact(url.path()));
        let error = Error::new(format!("{} refused {method} {path}: {}", location.host(), reply.explanation()));
        let hint = match (reply.status, self.token.as_ref().map(Token::source)) {
            (401, Some(source)) => format!("the token from {source} is wrong or expired; {}", how_to_sign_in(location)),
            (401 | 403, None) => how_to_sign_in(location),
            (403, Some(source)) => {
                format!("let the token from {source} read statuses and checks, and write pull requests, of {location}")
            }
            // Forges answer 404 for what is private, too.
            (404, Some(source)) => format!("check that it exists in {location}, and that {source} gives access to it"),
            (404, None) => {
                format!("check that it exists in {location}; if it is private: {}", how_to_sign_in(location))
            }
            _ => format!("check the state of {location}, then try again"),
        };
        Fault::Refused(reply.status, error.hint(hint))
    }

    fn decode<T: DeserializeOwned>(&self, reply: &Reply) -> Result<T, Fault> {
        serde_json::from_str(&reply.body).map_err(|cause| self.unusable(&format!("unexpected JSON: {cause}")))
    }

    fn redact(&self, text: &str) -> String {
        self.token.as_ref().map_or_else(|| text.to_owned(), |token| token.redact(text))
    }

    fn cached(&self, url: &Url) -> Option<Arc<Reply>> {
        self.cache().iter().find(|(known, _)| known == url).map(|(_, reply)| Arc::clone(reply))
    }

    fn remember(&self, method: &Method, url: Url, reply: Arc<Reply>) -> Arc<Reply> {
        let mut cache = self.cache();
        cache.retain(|(known, _)| *known != url);
        if method == Method::GET && reply.header("etag").is_some() {
            cache.push_back((url, Arc::clone(&reply)));
        }
        while cache.len() > MAX_CACHED_REPLIES
            || cache.iter().map(|(_, reply)| reply.body.len()).sum::<usize>() > MAX_CACHED_BYTES
        {
            cache.pop_front();
        }
        reply
    }

    fn cache(&self) -> MutexGuard<'_, VecDeque<(Url, Arc<Reply>)>> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A page can stay the same while another is added after it, so a newer `Link` replaces the remembered one.
fn revalidated(cached: Arc<Reply>, not_modified: &Reply) -> Arc<Reply> {
    let Some(link) = not_modified.headers.get("link") else { return cached };
    let mut headers = cached.headers.clone();
    headers.insert("link", link.clone());
    Arc::new(Reply { status: cached.status, headers, body: cached.body.clone() })
}
