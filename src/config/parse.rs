//! From the file's bytes to settings, with errors that point at a line.

use toml::de::{DeTable, DeValue, Deserializer};

use super::validate::Place;
use super::{Config, FILE, Globs, MAX_BYTES, WORKFLOWS};
use crate::error::{Error, Result};
use crate::text;

/// Keys whose value is one of a few fixed words, in any letter case.
const WORD_KEYS: [&str; 5] = ["merge", "approval", "when", "agent", "kind"];

impl Config {
    pub fn check_size(bytes: usize) -> Result<()> {
        if bytes > MAX_BYTES {
            return Err(Error::new(format!("{FILE} is larger than the limit of {} KiB", MAX_BYTES / 1024))
                .hint("move long commands into scripts, and name those in `run`"));
        }
        Ok(())
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::check_size(bytes.len())?;
        let source = text::decode(bytes);
        let from_toml =
            |error: toml::de::Error| located(&source, error.span().map_or(0, |at| at.start), error.message());
        let mut table = DeTable::parse(&source).map_err(from_toml)?;
        lower_words(table.get_mut());
        let config: Self = serde::Deserialize::deserialize(Deserializer::from(table.clone())).map_err(from_toml)?;
        match config.problem() {
            Some((place, message)) => Err(located(&source, offset(table.get_ref(), &place).unwrap_or(0), &message)),
            None => Ok(config.with_workflows_in_the_gate()),
        }
    }

    fn with_workflows_in_the_gate(mut self) -> Self {
        if self.steps.iter().any(|step| !step.ci.is_empty()) {
            let patterns = self.gate.files.patterns().iter().map(String::as_str).chain(WORKFLOWS);
            self.gate.files = Globs::known(&patterns.collect::<Vec<_>>());
        }
        self
    }
}

fn lower_words(table: &mut DeTable<'_>) {
    for (key, value) in table.iter_mut() {
        match (key.get_ref().as_ref(), value.get_mut()) {
            (key, DeValue::String(word)) if WORD_KEYS.contains(&key) => *word = word.to_lowercase().into(),
            ("review" | "forge", DeValue::Table(inner)) => lower_words(inner),
            ("step", DeValue::Array(steps)) => {
                for step in steps.iter_mut() {
                    if let DeValue::Table(inner) = step.get_mut() {
                        lower_words(inner);
                    }
                }
            }
            _ => {}
        }
    }
}

fn offset(table: &DeTable<'_>, place: &Place) -> Option<usize> {
    let mut value = table.get(place.table)?;
    if let Some(index) = place.index {
        value = value.get_ref().get(index)?;
    }
    Some(value.get_ref().get(place.key).unwrap_or(value).span().start)
}

fn located(source: &str, offset: usize, message: &str) -> Error {
    let number = source.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
    let line = text::fit(&text::line(source.lines().nth(number - 1).unwrap_or_default()), 120);
    let (message, hint) = explain(&text::line(message));
    Error::new(format!("{FILE}:{number}: {message}\n{number:>4} | {line}")).hint(hint)
}

/// Rewords serde's "unknown field `x`, expected one of `a`, `b`" for someone who writes TOML.
fn explain(message: &str) -> (String, String) {
    if message == "missing field `step`" {
        return ("the gate has no step".into(), "add a [[step]] with a `name` and a `run` command".into());
    }
    let mut words = message.split('`').skip(1).step_by(2);
    let what = [("unknown field", "key"), ("unknown variant", "value")]
        .into_iter()
        .find(|(start, _)| message.starts_with(start));
    let (Some((_, what)), Some(typed)) = (what, words.next()) else {
        return (message.replace("missing field", "missing key"), format!("fix that line of {FILE} and commit it"));
    };
    let known: Vec<_> = words.collect();
    let hint = match text::closest(typed, known.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("known here: {}", known.join(", ")),
    };
    (format!("unknown {what} `{}`", text::fit(typed, 60)), hint)
}

#[cfg(test)]
mod tests {
    use crate::config::{Config, MergeStyle};

    const STEP: &str = "[[step]]\nname = \"test\"\nrun = \"true\"\n";

    fn refusal(source: &str) -> String {
        Config::parse(source.as_bytes()).unwrap_err().in_full()
    }

    #[test]
    fn a_misspelt_key_gets_its_line_and_a_suggestion() {
        assert_eq!(
            refusal(&format!("{STEP}paralel = true\n")),
            "esclusa.toml:4: unknown key `paralel`\n   4 | paralel = true\nhint: did you mean `parallel`?"
        );
    }

    #[test]
    fn mistakes_between_keys_point_at_a_line() {
        for (source, expected) in [
            (format!("{STEP}needs = [\"lint\"]\n"), "esclusa.toml:4: step `test` needs `lint`, which is no step"),
            (format!("{STEP}{STEP}"), "esclusa.toml:5: two steps are named `test`"),
            (format!("{STEP}needs = [\"test\"]\n"), "esclusa.toml:4: step `test` needs itself"),
            (format!("{STEP}timeout = \"soon\"\n"), "esclusa.toml:4: \"soon\" is not a length of time"),
            (format!("{STEP}when = \"promote\"\n"), "no step runs before a landing"),
            (format!("slots = 0\n{STEP}"), "esclusa.toml:1: `slots` must be"),
            (format!("[gate]\ncopy = [\"../x\"]\n{STEP}"), "esclusa.toml:2: "),
            (format!("approval = \"review\"\n{STEP}"), "needs a [review] table"),
            (format!("remote = \"../app.git\"\n{STEP}"), "esclusa.toml:1: `remote` must be the name of a git remote"),
            (format!("remote = \"o\"\n[gate]\npass_env = [\"GH_TOKEN\"]\n{STEP}"), "esclusa.toml:3: GH_TOKEN signs"),
            (String::new(), "the gate has no step"),
            ("#".repeat(300_000), "larger than the limit"),
        ] {
            assert!(refusal(&source).contains(expected), "{}", refusal(&source));
        }
    }

    #[test]
    fn files_as_editors_save_them_read_the_same() {
        let source = "\u{feff}merge = \"Squash\"\r\n[[step]]\r\nname = \"a\"\r\nrun = '''\r\none\r\ntwo'''\r\n";
        let utf16: Vec<u8> = source.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [source.as_bytes(), &utf16] {
            let config = Config::parse(bytes).unwrap();
            assert_eq!((config.merge, config.steps[0].run.as_deref()), (MergeStyle::Squash, Some("one\ntwo")));
        }
    }
}
