//! Names of git objects.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A full object id. Being hexadecimal, it is safe as an argument and as a file name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Oid(String);

impl Oid {
    pub fn parse(text: &str) -> Option<Self> {
        Self::try_from(text.trim().to_owned()).ok()
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
        Self(digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn short(&self) -> &str {
        &self.0[..8]
    }
}

impl TryFrom<String> for Oid {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let valid = matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        if valid { Ok(Self(text)) } else { Err("not an object id") }
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl AsRef<std::ffi::OsStr> for Oid {
    fn as_ref(&self) -> &std::ffi::OsStr {
        self.0.as_ref()
    }
}

/// A state of `stage`, real or guessed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tip {
    pub commit: Oid,
    pub tree: Oid,
    /// The same tree, with every squashed commit as an ancestor. Merges start from here.
    pub ancestry: Oid,
}

impl Tip {
    pub fn plain(commit: Oid, tree: Oid) -> Self {
        Self { ancestry: commit.clone(), commit, tree }
    }
}
