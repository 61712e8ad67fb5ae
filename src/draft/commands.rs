//! Reads shell text closely enough to tell that it is no check. A first filter: a gate that changes files is red anyway.

use std::sync::LazyLock;

use serde::Deserialize;

static UNFIT: LazyLock<Unfit> =
    LazyLock::new(|| toml::from_str(include_str!("presets/unfit.toml")).expect("built-in presets are valid"));

#[derive(Deserialize)]
struct Unfit {
    kind: Vec<Kind>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Kind {
    why: String,
    commands: Vec<String>,
}

/// Commands that mention a tool or a flag without running it.
const ONLY_MENTION: [&str; 8] = ["echo", "printf", "command", "which", "type", "hash", "[", "[["];
const SHELL_KEYWORDS: [&str; 7] = ["if", "then", "else", "elif", "do", "!", "{"];

/// The words of each command, without quotes or comments.
pub fn split(shell: &str) -> Vec<Vec<String>> {
    let joined = shell.replace("\\\n", " ");
    let code = joined.lines().map(|line| line.split(" #").next().unwrap_or(line).trim_start());
    let commands = code.filter(|line| !line.starts_with('#')).flat_map(|line| line.split([';', '&', '|']));
    let words = |command: &str| -> Vec<String> {
        let words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'', '(', ')', '`']));
        words.skip_while(|word| SHELL_KEYWORDS.contains(word)).map(Into::into).collect()
    };
    commands.map(words).filter(|words| words.first().is_some_and(|first| !ONLY_MENTION.contains(&&**first))).collect()
}

/// Why a gate should not run this, worded to follow "it".
pub fn objection(shell: &str) -> Option<String> {
    split(shell).iter().find_map(|words| {
        if words.iter().any(|word| ["install", "add", "--version"].contains(&word.as_str())) {
            return None;
        }
        let kind = UNFIT.kind.iter().find(|kind| kind.commands.iter().any(|pattern| matches(pattern, words)))?;
        Some(format!("{} (`{}`)", kind.why, crate::text::fit(&words.join(" "), 60)))
    })
}

fn matches(pattern: &str, words: &[String]) -> bool {
    let has = |wanted: &str| {
        let mut names = words.iter().filter_map(|word| word.strip_suffix("=true").unwrap_or(word).rsplit('/').next());
        names.any(|name| wanted.strip_suffix('*').map_or(name == wanted, |start| name.starts_with(start)))
    };
    pattern.split(' ').all(|piece| piece.strip_prefix('!').map_or_else(|| has(piece), |absent| !has(absent)))
}
