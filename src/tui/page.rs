//! A long text in sections, ready to draw from any row: a diff by file, or logs by step.

use std::io::{self, BufRead, Read};

use unicode_width::UnicodeWidthStr;

use crate::process::Cancel;
use crate::queue::Finding;
use crate::text;

/// More of a diff than this is left to `esclusa diff`, so that memory stays bounded.
const MOST_BYTES: u64 = 32 << 20;
const FINDING_WIDTH: usize = 66;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The first row of a section.
    Heading,
    Hunk,
    Added,
    Removed,
    Context,
    Finding,
    Aside,
    Plain,
}

pub struct Row {
    pub kind: Kind,
    /// Its line in the new file, or in the old one if it was removed.
    pub number: Option<u64>,
    pub text: String,
}

#[derive(Default)]
pub struct Section {
    pub name: String,
    /// Such as "new" or "failed".
    pub remark: String,
    pub row: usize,
    pub added: usize,
    pub removed: usize,
    pub findings: usize,
}

#[derive(Default)]
pub struct Page {
    pub rows: Vec<Row>,
    pub sections: Vec<Section>,
    /// The highest line number, if its rows have any.
    pub last_number: Option<u64>,
    pub is_cut: bool,
    pub has_binary: bool,
}

impl Page {
    pub fn saying(kind: Kind, words: &str) -> Self {
        let mut page = Self::default();
        words.lines().for_each(|line| page.push(kind, None, line));
        page
    }

    pub fn push(&mut self, kind: Kind, number: Option<u64>, line: &str) {
        self.last_number = self.last_number.max(number);
        self.rows.push(Row { kind, number, text: text::visible(line).replace('\t', "    ") });
    }

    pub fn begin_section(&mut self, name: String, remark: String) {
        if !self.rows.is_empty() {
            self.push(Kind::Plain, None, "");
        }
        self.sections.push(Section { name, remark, row: self.rows.len(), ..Section::default() });
        self.push(Kind::Heading, None, "");
    }

    /// The index of the section that holds `row`.
    pub fn section_at(&self, row: usize) -> Option<usize> {
        self.sections.partition_point(|section| section.row <= row).checked_sub(1)
    }

    /// Reads git's patch, and puts each finding under the line that it is about.
    pub fn of_patch(patch: &mut dyn BufRead, findings: &[Finding], cancel: &Cancel) -> io::Result<Self> {
        let (mut page, mut patch, mut bytes) = (Self::default(), patch.take(MOST_BYTES), Vec::new());
        // The next old and new line numbers. `None` within a file's header.
        let mut numbers = None;
        while patch.read_until(b'\n', &mut bytes)? > 0 {
            if page.rows.len() % 1024 == 0 && cancel.is_cancelled() {
                return Err(io::Error::other("no longer wanted"));
            }
            let line = String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(&bytes));
            if let Some(paths) = line.strip_prefix("diff --git ") {
                page.begin_section(text::line(path_in(paths)), String::new());
                numbers = None;
            } else if line.starts_with("@@ ") {
                let start = |field| line.split(' ').nth(field)?.get(1..)?.split(',').next()?.parse().ok();
                numbers = Some((start(1).unwrap_or(0), start(2).unwrap_or(0)));
                page.push(Kind::Hunk, None, &line);
            } else if let Some(numbers) = &mut numbers {
                page.take_change(&line, numbers, findings);
            } else {
                page.take_header(&line);
            }
            bytes.clear();
        }
        page.is_cut = patch.limit() == 0;
        if page.is_cut {
            page.push(Kind::Finding, None, "The diff is cut here, at 32 MiB. `esclusa diff` shows all of it.");
        }
        Ok(if page.rows.is_empty() { Self::saying(Kind::Aside, "No file differs.") } else { page })
    }

    fn take_header(&mut self, line: &str) {
        let Some(section) = self.sections.last_mut() else { return };
        if let Some(from) = line.strip_prefix("rename from ") {
            section.remark = format!("was {}", text::line(from));
        } else if let Some(to) = line.strip_prefix("rename to ") {
            section.name = text::line(to);
        } else if let Some(mode) = line.strip_prefix("new file mode ") {
            let kinds = [("100755", "new, executable"), ("120000", "new link"), ("160000", "new submodule")];
            section.remark = kinds.into_iter().find(|(known, _)| *known == mode).map_or("new", |kind| kind.1).into();
        } else if line.starts_with("deleted file") {
            section.remark = "deleted".into();
        } else if !["index ", "--- ", "+++ ", "similarity "].iter().any(|start| line.starts_with(start)) {
            self.has_binary |= line.starts_with("Binary files ");
            self.push(Kind::Aside, None, line);
        }
    }

    fn take_change(&mut self, line: &str, (old, new): &mut (u64, u64), findings: &[Finding]) {
        let Some(section) = self.sections.last_mut() else { return };
        let (kind, number) = match line.bytes().next() {
            Some(b'+') => (Kind::Added, *new),
            Some(b'-') => (Kind::Removed, *old),
            Some(b'\\') => return self.push(Kind::Aside, None, line),
            _ => (Kind::Context, *new),
        };
        *old += u64::from(kind != Kind::Added);
        *new += u64::from(kind != Kind::Removed);
        section.added += usize::from(kind == Kind::Added);
        section.removed += usize::from(kind == Kind::Removed);
        let is_here = |finding: &&Finding| {
            kind != Kind::Removed && finding.line == Some(number) && finding.file.as_ref() == Some(&section.name)
        };
        let here: Vec<_> = findings.iter().filter(is_here).collect();
        section.findings += here.len();
        self.push(kind, Some(number), line);
        for finding in here {
            for piece in wrap(&text::line(&format!("{}: {}", finding.severity, finding.message)), FINDING_WIDTH) {
                self.push(Kind::Finding, None, &format!("┃ {piece}"));
            }
        }
    }
}

/// The path in "a/PATH b/PATH". A rename's comes on a later line.
fn path_in(paths: &str) -> &str {
    let second = paths.get(paths.len() / 2 + 1..).unwrap_or(paths);
    second.strip_prefix("b/").or_else(|| second.strip_prefix("\"b/")?.strip_suffix('"')).unwrap_or(second)
}

/// Breaks a line between words, or within one that is too long. Later pieces keep its indent.
pub fn wrap(line: &str, width: usize) -> Vec<String> {
    let indent = " ".repeat((line.len() - line.trim_start_matches(' ').len()).min(width / 2));
    let (mut pieces, mut piece) = (Vec::new(), String::new());
    for word in line.split_inclusive(' ') {
        if !piece.trim().is_empty() && piece.width() + word.trim_end().width() > width {
            pieces.push(std::mem::replace(&mut piece, indent.clone()));
        }
        for c in word.chars() {
            if c != ' ' && piece.width() + c.to_string().width() > width.max(2) {
                pieces.push(std::mem::replace(&mut piece, indent.clone()));
            }
            piece.push(c);
        }
    }
    pieces.push(piece);
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_that_looks_like_a_header_stays_content_and_findings_sit_under_their_line() {
        let patch = "diff --git a/a b.sql b/a b.sql\nindex 1..2 100644\n--- a/a b.sql\n+++ b/a b.sql\n\
            @@ -7,2 +9,2 @@\n keep\n--- comment\n+++ \x1b[2J\n\
            diff --git a/old b/new/name\nsimilarity index 100%\nrename from old\nrename to new/name\n";
        let finding =
            Finding { file: Some("a b.sql".into()), line: Some(10), severity: "high".into(), message: "why".into() };
        let page = Page::of_patch(&mut patch.as_bytes(), &[finding], &Cancel::default()).unwrap();
        let rows: Vec<_> = page.rows[2..6].iter().map(|row| (row.kind, row.number, row.text.as_str())).collect();
        let expected = [
            (Kind::Context, Some(9), " keep"),
            (Kind::Removed, Some(8), "--- comment"),
            (Kind::Added, Some(10), "+++ ␛[2J"),
            (Kind::Finding, None, "┃ high: why"),
        ];
        assert_eq!(rows, expected);
        let files: Vec<_> = page.sections.iter().map(|file| (&*file.name, &*file.remark, file.added)).collect();
        assert_eq!(files, [("a b.sql", "", 1), ("new/name", "was old", 0)]);
    }

    #[test]
    fn wrapping_loses_nothing() {
        assert_eq!(wrap("  one two 日本語日本語", 8), ["  one ", "  two ", "  日本語", "  日本語"]);
    }
}
