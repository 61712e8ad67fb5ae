//! One HTTP answer, and what its headers say about paging and rate limits.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use serde_json::Value;
use ureq::http::HeaderMap;

use crate::text;

/// No real limit lasts this long, and a wild header must not overflow a clock.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

pub(super) struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// With the token redacted.
    pub body: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().map(str::trim)
    }

    pub fn number(&self, header: &str) -> Option<u64> {
        self.header(header)?.parse().ok()
    }

    pub fn seconds(&self, header: &str) -> Option<Duration> {
        Some(Duration::from_secs(self.number(header)?).min(LONGEST_WAIT))
    }

    /// The query of the next page's link. The link's host and path are never used: Gitea builds them from
    /// its own settings, which need not match the address that reached it.
    pub fn next_page_query(&self) -> Option<String> {
        let headers = self.headers.get_all("link").iter().filter_map(|value| value.to_str().ok());
        let mut links = headers.flat_map(|header| header.split('<')).filter_map(|link| link.split_once('>'));
        let is_next = |parameter: &str| matches!(parameter.trim_matches([' ', ',']), "rel=\"next\"" | "rel=next");
        let (target, _) = links.find(|(_, parameters)| parameters.split(';').any(is_next))?;
        Some(target.split_once('?').map_or("", |(_, query)| query).to_owned())
    }

    pub fn retry_after(&self) -> Option<Duration> {
        self.seconds("retry-after").or_else(|| Some(self.time_until(self.date("retry-after")?)))
    }

    /// How long until the primary rate limit is renewed.
    pub fn until_reset(&self) -> Option<Duration> {
        let reset = Timestamp::from_second(self.number("x-ratelimit-reset")?.try_into().ok()?).ok()?;
        // The header is rounded to seconds.
        Some(self.time_until(reset) + Duration::from_secs(1))
    }

    pub fn is_out_of_requests(&self) -> bool {
        self.number("x-ratelimit-remaining") == Some(0)
    }

    /// GitHub answers 403 both to a rate limit and to a missing permission.
    pub fn is_rate_limit(&self) -> bool {
        let says_so = || self.explanation().to_lowercase().contains("rate limit");
        self.status == 429
            || self.status == 403 && (self.is_out_of_requests() || self.retry_after().is_some() || says_so())
    }

    /// The status and the forge's own words, safe to print.
    pub fn explanation(&self) -> String {
        let body: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let details = body["errors"].as_array().into_iter().flatten();
        let details = details.filter_map(|detail| {
            let words = detail.as_str().or(detail["message"].as_str()).map(str::to_owned);
            words.or_else(|| Some(format!("{} is {}", detail["field"].as_str()?, detail["code"].as_str()?)))
        });
        let message = body["message"].as_str().map(str::to_owned);
        let parts = [format!("HTTP {}", self.status)].into_iter().chain(message).chain(details);
        text::fit(&text::line(&parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")), 400)
    }

    fn date(&self, header: &str) -> Option<Timestamp> {
        DateTimeParser::new().parse_timestamp(self.header(header)?).ok()
    }

    /// By the forge's clock, since ours may be wrong.
    fn time_until(&self, moment: Timestamp) -> Duration {
        let now = self.date("date").unwrap_or_else(Timestamp::now);
        Duration::try_from(moment.duration_since(now)).unwrap_or_default().min(LONGEST_WAIT)
    }
}
