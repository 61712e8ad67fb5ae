//! The terminal: answers on stdout, everything else on stderr.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, BufRead, IsTerminal, Write};
use std::process::{Command, Stdio};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::error::{Context, Error, Result};
use crate::git::Repo;
use crate::text;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Prints an answer. A reader that has gone is no error, and the command still does its work.
pub fn say(text: impl Display) {
    let _ = anstream::stdout().write_all(with_newline(text).as_bytes());
}

/// Prints progress or an aside.
pub fn note(text: impl Display) {
    let _ = anstream::stderr().write_all(with_newline(text).as_bytes());
}

fn with_newline(text: impl Display) -> String {
    let text = text.to_string();
    if text.ends_with('\n') { text } else { text + "\n" }
}

pub fn json(value: &impl Serialize) {
    let mut json = serde_json::to_string(value)
        .unwrap_or_else(|cause| serde_json::json!({"error": cause.to_string()}).to_string());
    // JSON allows these raw, and they can only be inside its strings.
    for steering in json.chars().filter(|c| text::steers_a_terminal(*c)).collect::<BTreeSet<_>>() {
        json = json.replace(steering, &format!("\\u{:04x}", u32::from(steering)));
    }
    let _ = io::stdout().write_all((json + "\n").as_bytes());
}

pub fn hint(text: &str) -> String {
    format!("{} {}", paint(CYAN, "hint:"), text::visible(text))
}

/// An error or a warning, with its hint under it.
pub fn labelled(label: &str, style: Style, error: &Error) -> String {
    let hint = error.hint.as_deref().map(|text| format!("\n{}", hint(text))).unwrap_or_default();
    format!("{} {}{hint}", paint(style.bold(), label), text::visible(&error.message))
}

pub fn error(error: &Error) {
    note(labelled("error:", RED, error));
}

pub fn warn(message: &str) {
    note(labelled("warning:", YELLOW, &Error::new(message)));
}

/// Asks a person. Anything but yes is a refusal, and `declined` says what then did not happen.
pub fn confirm(question: &str, declined: &str) -> Result<()> {
    let _ = write!(anstream::stderr(), "{} [y/N] ", paint(BOLD, question));
    let mut answer = String::new();
    io::stdin().lock().read_line(&mut answer).context("could not read the answer")?;
    if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) { Ok(()) } else { Err(Error::new(declined)) }
}

/// The width to fit tables to. `None` if the answer does not go to a terminal.
pub fn columns() -> Option<usize> {
    rustix::termios::tcgetwinsize(io::stdout()).ok().map(|size| usize::from(size.ws_col)).filter(|columns| *columns > 0)
}

/// Writes a long answer, through git's pager on a terminal. A reader that quits early is no error.
pub fn paged(repo: &Repo, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let colour = anstream::AutoStream::choice(&io::stdout());
    let pager = io::stdout().is_terminal().then(|| repo.git_here().args(["var", "GIT_PAGER"]).text().ok()).flatten();
    let is_installed = |pager: &String| {
        pager != "cat"
            && Command::new("sh")
                .args(["-c", "command -v \"${0%% *}\"", pager])
                .output()
                .is_ok_and(|found| found.status.success())
    };
    let mut child = pager.filter(is_installed).and_then(|pager| {
        let defaults = [("LESS", "FRX"), ("LV", "-c")].into_iter().filter(|(name, _)| std::env::var_os(name).is_none());
        Command::new("sh").args(["-c", &pager]).envs(defaults).stdin(Stdio::piped()).spawn().ok()
    });
    let sink: Box<dyn Write> = match child.as_mut().and_then(|child| child.stdin.take()) {
        Some(pipe) => Box::new(pipe),
        None => Box::new(io::stdout()),
    };
    let mut output =
        Reader { inner: io::BufWriter::new(sink), coloured: colour != anstream::ColorChoice::Never, gone: false };
    let result = write(&mut output).and_then(|()| output.flush().context("could not write the answer"));
    let gone = output.gone;
    drop(output);
    let _ = child.map(|mut child| child.wait());
    if gone { Ok(()) } else { result }
}

/// Whoever reads a long answer. Each write must hold whole escape sequences.
struct Reader<W> {
    inner: W,
    coloured: bool,
    gone: bool,
}

impl<W: Write> Reader<W> {
    fn noting<T>(&mut self, result: io::Result<T>) -> io::Result<T> {
        self.gone |= result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
        result
    }
}

impl<W: Write> Write for Reader<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let result = match self.coloured || !bytes.contains(&0x1b) {
            true => self.inner.write_all(bytes),
            false => anstream::adapter::strip_bytes(bytes).try_for_each(|plain| self.inner.write_all(plain)),
        };
        self.noting(result.map(|()| bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        let result = self.inner.flush();
        self.noting(result)
    }
}

/// Writes one line of a long answer.
pub fn put(output: &mut dyn Write, line: impl Display) -> Result<()> {
    output.write_all(with_newline(line).as_bytes()).context("could not write the answer")
}
