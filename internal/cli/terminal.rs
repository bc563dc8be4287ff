//! Results to stdout; progress, warnings and errors to stderr.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::sync::mpsc;
use std::time::Duration;

use indicatif::MultiProgress;
use serde::Serialize;

use super::exit::Exit;
use crate::base::{Error, Result, text};
use crate::process;
use crate::report::{Page, Tone};

/// Wider lines than this are hard to read.
const WIDEST: usize = 120;

pub struct Terminal {
    pub json: bool,
    pub quiet: bool,
    /// The live lines, when stderr is a terminal.
    pub live: Option<MultiProgress>,
    warned: RefCell<HashSet<String>>,
    /// Whether a result could not be written, other than to a reader that had seen enough.
    lost_output: Cell<bool>,
}

fn columns(stream: impl std::os::fd::AsFd) -> Option<usize> {
    terminal_size::terminal_size_of(stream).map(|(width, _)| usize::from(width.0).min(WIDEST))
}

impl Terminal {
    pub fn new(json: bool, quiet: bool) -> Self {
        let is_live = !quiet && io::stderr().is_terminal();
        Self {
            json,
            quiet,
            live: is_live.then(MultiProgress::new),
            warned: RefCell::default(),
            lost_output: Cell::new(false),
        }
    }

    /// The width of stdout, if it is a terminal.
    pub fn width(&self) -> Option<usize> {
        columns(io::stdout())
    }

    pub fn page(&self) -> Page {
        Page::new(self.width())
    }

    /// Prints a result that is safe to show. Colours go when stdout is piped or `NO_COLOR` is set.
    pub fn print(&self, styled: &str) {
        self.write(&mut anstream::stdout().lock(), styled);
    }

    fn write(&self, out: &mut dyn Write, result: &str) {
        let write = || out.write_all(result.as_bytes()).and_then(|()| out.flush());
        match process::while_printing(write) {
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                self.lost_output.set(true);
                self.line(Tone::Bad, "error:", &format!("cannot write the result: {cause}"));
            }
            _ => {}
        }
    }

    pub fn print_json(&self, value: &impl Serialize) {
        match serde_json::to_string_pretty(value) {
            Ok(json) => self.write(&mut io::stdout().lock(), &(text::printable_json(&json) + "\n")),
            Err(cause) => {
                self.lost_output.set(true);
                self.line(
                    Tone::Bad,
                    "error:",
                    &format!("cannot write the result as JSON: {cause}"),
                );
            }
        }
    }

    /// Prints `value` with `--json`, and otherwise what `fill` puts on a page.
    pub fn show(&self, value: &impl Serialize, fill: impl FnOnce(&mut Page)) {
        if self.json {
            return self.print_json(value);
        }
        let mut page = self.page();
        fill(&mut page);
        self.print(&page.finish());
    }

    /// Puts what `fill` puts on a page beside the progress lines, for a command whose stdout is taken.
    pub fn tell(&self, fill: impl FnOnce(&mut Page)) {
        let mut page = Page::new(columns(io::stderr()));
        fill(&mut page);
        let gap = if self.live.is_some() { "\n" } else { "" };
        self.aside(&format!("{gap}{}", page.finish()));
    }

    fn aside(&self, styled: &str) {
        let write = || drop(anstream::stderr().write_all(styled.as_bytes()));
        process::while_printing(|| {
            self.live.as_ref().map_or_else(write, |live| live.suspend(write))
        });
    }

    fn line(&self, tone: Tone, label: &str, words: &str) {
        self.aside(&format!(
            "{} {}\n",
            tone.paint(label),
            text::printable(words).replace('\n', "\n  ")
        ));
    }

    pub fn note(&self, words: &str) {
        if !self.quiet {
            self.aside(&(text::printable(words) + "\n"));
        }
    }

    /// A line of progress whose cells have tones.
    pub fn row(&self, cells: &[(Tone, &str)]) {
        if !self.quiet {
            let mut page = Page::new(columns(io::stderr()));
            page.row(2, cells);
            self.aside(&page.finish());
        }
    }

    /// A warning that repeats is shown once.
    pub fn warn(&self, words: &str) {
        if self.warned.borrow_mut().insert(words.to_owned()) {
            self.line(Tone::Warning, "warning:", words);
        }
    }

    /// Whether a person is there to answer a question.
    pub fn is_attended(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Puts a question to the person, and returns the line that they type; `None` at the end of input.
    pub fn ask(&self, question: &str) -> Result<Option<String>> {
        self.aside(&text::printable(question));
        // Read on a thread, because a blocked read would not notice Ctrl-C.
        let (send, receive) = mpsc::channel();
        std::thread::spawn(move || send.send(io::stdin().lines().next().and_then(io::Result::ok)));
        loop {
            match receive.recv_timeout(Duration::from_millis(50)) {
                _ if process::is_interrupted() => return Err(Error::interrupted()),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                answer => return Ok(answer.ok().flatten()),
            }
        }
    }

    /// Reports how a command ended, and gives its exit code.
    pub fn finish(&self, result: Result<Exit>) -> Exit {
        match result {
            Ok(Exit::Done) if self.lost_output.get() => Exit::Unfinished,
            Ok(exit) => exit,
            Err(error) => {
                self.line(Tone::Bad, "error:", &error.message);
                self.line(Tone::Strong, "hint:", &error.hint);
                if self.json {
                    self.print_json(&serde_json::json!({ "error": error }));
                }
                error.kind.into()
            }
        }
    }
}
