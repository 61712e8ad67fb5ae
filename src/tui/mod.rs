//! `esclusa ui`: one live screen to read and decide.
//!
//! One thread owns the state and draws. Keys, news and the results of slow work reach it as messages, so it sleeps
//! until one comes, and never waits for git.

mod actions;
mod aim;
mod app;
mod dialogs;
mod draw;
mod feed;
mod keys;
mod line;
mod notes;
mod page;
mod pane;
mod reader;

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, MouseEventKind};
use ratatui::crossterm::execute;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use self::app::{App, Message};
use crate::desk::{Desk, Person};
use crate::error::{Context, Error, Exit, Result};

/// How often clocks and live logs move on, while something runs.
const TICK: Duration = Duration::from_millis(200);

pub fn run(desk: Desk, person: Person) -> Result<()> {
    if !io::stdout().is_terminal() || std::env::var("TERM").is_ok_and(|term| term == "dumb") {
        return Err(Error::new("this screen needs a terminal that can draw")
            .hint("`esclusa status` shows the line as text")
            .exit(Exit::Usage));
    }
    let (send, messages) = mpsc::channel();
    let mut app = App::open(Arc::new(desk), person, send.clone())?;
    forward_signals(send.clone())?;
    let mut terminal = ratatui::try_init().context("could not take over the terminal")?;
    let reports = Reports::enable();
    forward_input(send);
    let result = show(&mut terminal, &mut app, &messages);
    drop(reports);
    // The terminal may be gone by now, and ratatui would then panic in saying so.
    let _ = terminal.show_cursor();
    std::mem::forget(terminal);
    let _ = ratatui::try_restore();
    app.actions.finish();
    result.context("could not draw")
}

fn show(terminal: &mut DefaultTerminal, app: &mut App, messages: &Receiver<Message>) -> io::Result<()> {
    while !app.is_closed {
        app.ask_reader();
        terminal.draw(|frame| draw::screen(frame, app))?;
        match messages.recv_timeout(if app.is_moving() { TICK } else { Duration::MAX }) {
            Ok(first) => std::iter::once(first).chain(messages.try_iter()).for_each(|message| app.take(message)),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    Ok(())
}

fn forward_input(send: Sender<Message>) {
    std::thread::spawn(move || {
        while let Ok(event) = event::read() {
            let is_noise = matches!(event, Event::Mouse(mouse) if mouse.kind == MouseEventKind::Moved);
            if !is_noise && send.send(Message::Input(event)).is_err() {
                return;
            }
        }
        let _ = send.send(Message::Close);
    });
}

fn forward_signals(send: Sender<Message>) -> Result<()> {
    let mut signals =
        signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM]).context("could not take signals")?;
    std::thread::spawn(move || signals.forever().try_for_each(|_| send.send(Message::Close)).is_ok());
    Ok(())
}

/// While this lives, the terminal reports the mouse and focus, and marks pasted text, which must never act as keys.
struct Reports;

impl Reports {
    fn enable() -> Self {
        let _ =
            execute!(io::stdout(), event::EnableBracketedPaste, event::EnableFocusChange, event::EnableMouseCapture);
        Self
    }
}

impl Drop for Reports {
    fn drop(&mut self) {
        let _ =
            execute!(io::stdout(), event::DisableMouseCapture, event::DisableFocusChange, event::DisableBracketedPaste);
    }
}
