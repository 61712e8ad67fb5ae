//! Picks the part of a log that matters: the first complaint, and the end.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use crate::process::LOG_LIMIT;
use crate::text;

const AROUND_THE_COMPLAINT: usize = 22;
const AT_THE_END: usize = 10;
const COLUMNS: usize = 240;

/// How compilers and test runners begin a complaint.
const OPENINGS: [&str; 12] =
    ["error", "Error", "ERROR", "FAIL", "--- FAIL", "not ok", "E   ", "Traceback", "Diff in", "fatal", "●", "✖"];
const PHRASES: [&str; 6] = ["panicked at", ": error", "= FAILURES =", "= ERRORS =", "AssertionError", "Fatal error"];
static SIGNS: LazyLock<AhoCorasick> =
    LazyLock::new(|| AhoCorasick::new(OPENINGS.iter().chain(&PHRASES)).expect("a few short words"));

pub(super) fn of_log(log: &Path) -> String {
    // With retries a log holds several runs, and the last is the one that failed for good.
    let last_run = || {
        let (mut file, mut bytes) = (File::open(log)?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOG_LIMIT as u64 + 100)))?;
        file.read_to_end(&mut bytes).map(|_| bytes)
    };
    pick(&last_run().unwrap_or_default())
}

/// Only the lines that are looked at are decoded, so a large log costs no more than its own size.
fn pick(log: &[u8]) -> String {
    let lines = || log.split(|byte| b"\n\r".contains(byte)).filter(|line| !line.trim_ascii().is_empty());
    let readable = |line: &[u8]| text::plain(&line[..line.len().min(COLUMNS * 8)]);
    let is_complaint = |line: &[u8]| {
        SIGNS.is_match(line) && {
            let line = readable(line);
            OPENINGS.iter().any(|opening| line.trim_start().starts_with(opening))
                || PHRASES.iter().any(|phrase| line.contains(phrase))
        }
    };
    let total = lines().count();
    let latest_start = total.saturating_sub(AROUND_THE_COMPLAINT + AT_THE_END);
    let start = lines()
        .position(is_complaint)
        .filter(|_| latest_start > 0)
        .map_or(latest_start, |index| index.saturating_sub(2));
    let shorten = |line| text::fit(&readable(line), COLUMNS);
    let mut picked: Vec<_> = lines().skip(start).take(AROUND_THE_COMPLAINT).map(shorten).collect();
    let left_out = latest_start.saturating_sub(start);
    picked.extend((left_out > 0).then(|| format!("[{} left out]", text::count(left_out, "line"))));
    let end: Vec<_> = lines().rev().take(total.saturating_sub(start + AROUND_THE_COMPLAINT + left_out)).collect();
    picked.extend(end.into_iter().rev().map(shorten));
    picked.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_early_error_is_kept_along_with_the_end() {
        let noise = |word: &str| (0..500).map(|number| format!("{word} {number}\n")).collect::<String>();
        let picked =
            pick(format!("{}error[E0425]: no `greet`\n{}1 failed\n", noise("compiling"), noise("note")).as_bytes());
        assert!(picked.starts_with("compiling 498\ncompiling 499\nerror[E0425]: no `greet`\n"), "{picked}");
        assert!(picked.contains("[472 lines left out]") && picked.ends_with("note 499\n1 failed"), "{picked}");
    }

    #[test]
    fn a_short_log_is_whole() {
        assert_eq!(pick(b"one\n\ntwo\n"), "one\ntwo");
    }
}
