//! A length of time, written like "10m" or "1h 30m".

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A length of time, such as "90s", "10m" or "1h 30m".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Span(pub Duration);

/// Longer spans mean "for ever", and would overflow a deadline.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);

impl Span {
    pub fn default_timeout() -> Self {
        Self(Duration::from_secs(30 * 60))
    }

    pub fn default_max_age() -> Self {
        Self(Duration::from_secs(24 * 3600))
    }
}

impl std::str::FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Lower case, or "10M" would be ten months.
        humantime::parse_duration(&text.to_lowercase())
            .map(|time| Self(time.min(LONGEST)))
            .map_err(|_| format!("{text:?} is not a length of time; write it like \"90s\", \"10m\" or \"2h\""))
    }
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        humantime::format_duration(span.0).to_string()
    }
}
