//! Users' text, made safe to print and short enough to read.

use std::time::Duration;

use unicode_width::UnicodeWidthChar;

/// Decodes a text file as editors save it: any BOM decides the encoding, and CRLF becomes LF.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n")
}

/// Output of a program without its terminal escapes. Newlines and tabs stay.
pub fn plain(bytes: &[u8]) -> String {
    visible(&anstream::adapter::strip_str(&decode(bytes)).to_string().replace('\r', "\n"))
}

/// Replaces whatever could steer a terminal or reorder a line, so that nothing is hidden.
pub fn visible(text: &str) -> String {
    text.chars()
        .map(|c| match c {
            '\n' | '\t' => c,
            '\0'..='\x1f' => char::from_u32(0x2400 + c as u32).unwrap_or('\u{fffd}'),
            _ if steers_a_terminal(c) => '\u{fffd}',
            _ => c,
        })
        .collect()
}

/// Beyond the controls below the space.
pub fn steers_a_terminal(c: char) -> bool {
    matches!(c, '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// [`visible`], on one line.
pub fn line(text: &str) -> String {
    visible(&text.replace(['\n', '\r', '\t', '\u{2028}', '\u{2029}'], " "))
}

/// At most `columns` wide on a terminal, ending in an ellipsis if cut.
pub fn fit(text: &str, columns: usize) -> String {
    let width = |c: char| c.width().unwrap_or(0);
    if text.chars().map(width).sum::<usize>() <= columns {
        return text.to_owned();
    }
    let mut used = 1;
    let kept = text.chars().take_while(|&c| {
        used += width(c);
        used <= columns
    });
    kept.chain(['…']).collect()
}

/// One word of a command that the reader may paste into a shell.
pub fn quoted(word: &str) -> String {
    let word = line(word);
    shlex::try_quote(&word).map_or_else(|_| word.clone(), Into::into)
}

/// "a, b, c and 4 more".
pub fn list<S: AsRef<str>>(items: &[S]) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<_> = items.iter().take(SHOWN).map(|item| line(item.as_ref())).collect();
    match items.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// "1 commit", "2 commits".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "0.4s", "12s", "3m05s", "2h10m", "4d".
pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..10 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ 3600..172_800 => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// The known word that `typed` most likely meant.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let scored = known.into_iter().map(|word| (strsim::jaro_winkler(&typed, &word.to_lowercase()), word));
    scored.filter(|(score, _)| *score > 0.78).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, word)| word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_never_survive() {
        assert_eq!(plain(b"\x1b[31mred\x1b[0m \x1b]0;title\x07done\r\n"), "red done\n");
        assert_eq!(line("a\x1b[2Jb\nc\u{202e}"), "a␛[2Jb c\u{fffd}");
    }

    #[test]
    fn fit_counts_columns() {
        assert_eq!(fit("日本語です", 7), "日本語…");
        assert_eq!(fit("short", 5), "short");
    }
}
