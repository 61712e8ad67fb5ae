//! Picks the part of a log that matters: the first complaint, and the end.

use std::path::Path;

use crate::text;

const AROUND_THE_COMPLAINT: usize = 22;
const AT_THE_END: usize = 10;
const COLUMNS: usize = 240;

/// How compilers and test runners begin a complaint.
const OPENINGS: [&str; 12] =
    ["error", "Error", "ERROR", "FAIL", "--- FAIL", "not ok", "E   ", "Traceback", "Diff in", "fatal", "●", "✖"];
const PHRASES: [&str; 6] = ["panicked at", ": error", "= FAILURES =", "= ERRORS =", "AssertionError", "Fatal error"];

pub(super) fn of_log(log: &Path) -> String {
    pick(&text::plain(&std::fs::read(log).unwrap_or_default()))
}

fn pick(log: &str) -> String {
    let lines = || log.lines().filter(|line| !line.trim().is_empty());
    let total = lines().count();
    let is_complaint = |line: &str| {
        OPENINGS.iter().any(|opening| line.trim_start().starts_with(opening))
            || PHRASES.iter().any(|phrase| line.contains(phrase))
    };
    let latest_start = total.saturating_sub(AROUND_THE_COMPLAINT + AT_THE_END);
    let start = lines().position(is_complaint).map_or(latest_start, |index| index.saturating_sub(2).min(latest_start));
    let shorten = |line| text::fit(line, COLUMNS);
    let mut picked: Vec<_> = lines().skip(start).take(AROUND_THE_COMPLAINT).map(shorten).collect();
    let left_out = latest_start - start;
    picked.extend((left_out > 0).then(|| format!("[{} left out]", text::count(left_out, "line"))));
    picked.extend(lines().skip(start + AROUND_THE_COMPLAINT + left_out).map(shorten));
    picked.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_early_error_is_kept_along_with_the_end() {
        let noise = |word: &str| (0..500).map(|number| format!("{word} {number}\n")).collect::<String>();
        let picked = pick(&format!("{}error[E0425]: no `greet`\n{}1 failed\n", noise("compiling"), noise("note")));
        assert!(picked.starts_with("compiling 498\ncompiling 499\nerror[E0425]: no `greet`\n"), "{picked}");
        assert!(picked.contains("[472 lines left out]") && picked.ends_with("note 499\n1 failed"), "{picked}");
    }

    #[test]
    fn a_short_log_is_whole() {
        assert_eq!(pick("one\n\ntwo\n"), "one\ntwo");
    }
}
