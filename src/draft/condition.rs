//! The questions that a preset can ask about a folder.

use globset::{GlobBuilder, GlobMatcher};
use serde::Deserialize;

/// Questions joined by ` | `, of which one must hold. A leading `!` negates one question.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Condition(pub Vec<(bool, Question)>);

pub enum Question {
    /// `file:GLOB`: such a file is tracked.
    File(GlobMatcher),
    /// `text:GLOB:NEEDLE`: such a file has a line with the needle, in which `*` is any text.
    Text(GlobMatcher, String),
    /// `key:FILE:a>b` or `key:FILE:a>b=VALUE`: a JSON or TOML file has that key.
    Key { file: String, path: Vec<String>, value: Option<String> },
    /// `tool:NAME`: the program is on `PATH`.
    Tool(String),
    /// A bare name: an entry of `[facts]` holds.
    Fact(String),
}

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let signed = |text: &str| match text.strip_prefix('!') {
            Some(negated) => Ok((false, Question::parse(negated)?)),
            None => Ok((true, Question::parse(text)?)),
        };
        source.split(" | ").map(signed).collect::<Result<_, String>>().map(Self)
    }
}

impl Question {
    fn parse(source: &str) -> Result<Self, String> {
        let glob = |pattern: &str| {
            let glob = GlobBuilder::new(pattern).literal_separator(true).build();
            glob.map(|glob| glob.compile_matcher()).map_err(|error| error.to_string())
        };
        match source.splitn(3, ':').collect::<Vec<_>>()[..] {
            [fact] => Ok(Self::Fact(fact.into())),
            ["file", pattern] => Ok(Self::File(glob(pattern)?)),
            ["tool", name] => Ok(Self::Tool(name.into())),
            ["text", pattern, needle] => Ok(Self::Text(glob(pattern)?, needle.into())),
            ["key", file, rest] => {
                let (path, value) = rest.split_once('=').map_or((rest, None), |(path, is)| (path, Some(is.into())));
                Ok(Self::Key { file: file.into(), path: path.split('>').map(Into::into).collect(), value })
            }
            _ => Err(format!("{source:?} is not a condition")),
        }
    }
}
