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
            live: if is_live { Some(MultiProgress::new()) } else { None },
            warned: RefCell::default(),
            lost_output: Cell::new(false),
        }
    }

    /// The width of stdout, if it is a terminal.
    pub fn width(&self) -> Option<usize> {
        columns(io::stdout())
    }

    /// Prints a result that is safe to show. Colours go when stdout is piped or `NO_COLOR` is set.
    pub fn print(&self, styled: &str) {
        self.write_result(&mut anstream::stdout().lock(), styled);
    }

    fn write_result(&self, out: &mut dyn Write, result: &str) {
        let written = process::while_printing(|| {
            out.write_all(result.as_bytes())?;
            out.flush()
        });
        if let Err(cause) = written
            && cause.kind() != io::ErrorKind::BrokenPipe
        {
            self.report_lost_output(&format!("cannot write the result: {cause}"));
        }
    }

    fn report_lost_output(&self, message: &str) {
        self.lost_output.set(true);
        self.labelled_line(Tone::Bad, "error:", message);
    }

    pub fn print_json(&self, value: &impl Serialize) {
        match serde_json::to_string_pretty(value) {
            Ok(json) => {
                self.write_result(&mut io::stdout().lock(), &(text::printable_json(&json) + "\n"));
            }
            Err(cause) => {
                self.report_lost_output(&format!("cannot write the result as JSON: {cause}"));
            }
        }
    }

    /// Prints `value` with `--json`, and otherwise what `fill` puts on a page.
    pub fn show(&self, value: &impl Serialize, fill: impl FnOnce(&mut Page)) {
        if self.json {
            self.print_json(value);
            return;
        }
        let mut page = Page::new(self.width());
        fill(&mut page);
        self.print(&page.finish());
    }

    /// Prints `value` with `--json`, and otherwise `message`.
    pub fn show_message(&self, value: &impl Serialize, message: &str) {
        self.show(value, |page| page.prose(0, Tone::Plain, message));
    }

    /// Prints `value` with `--json`, and otherwise `styled`, which must be safe to show.
    pub fn show_text(&self, value: &impl Serialize, styled: &str) {
        if self.json {
            self.print_json(value);
        } else {
            self.print(styled);
        }
    }

    /// Puts what `fill` puts on a page beside the progress lines, for a command whose stdout is taken.
    pub fn show_on_stderr(&self, fill: impl FnOnce(&mut Page)) {
        let mut page = Page::new(columns(io::stderr()));
        fill(&mut page);
        let gap = if self.live.is_some() { "\n" } else { "" };
        self.write_to_stderr(&format!("{gap}{}", page.finish()));
    }

    fn write_to_stderr(&self, styled: &str) {
        // There is nowhere to report that stderr cannot be written.
        let _ = process::while_printing(|| match &self.live {
            Some(live) => live.suspend(|| anstream::stderr().write_all(styled.as_bytes())),
            None => anstream::stderr().write_all(styled.as_bytes()),
        });
    }

    fn labelled_line(&self, tone: Tone, label: &str, words: &str) {
        let indented = text::printable(words).replace('\n', "\n  ");
        self.write_to_stderr(&format!("{} {indented}\n", tone.paint(label)));
    }

    pub fn note(&self, words: &str) {
        if !self.quiet {
            self.write_to_stderr(&(text::printable(words) + "\n"));
        }
    }

    /// A line of progress whose cells have tones.
    pub fn progress_row(&self, cells: &[(Tone, &str)]) {
        if !self.quiet {
            let mut page = Page::new(columns(io::stderr()));
            page.row(2, cells);
            self.write_to_stderr(&page.finish());
        }
    }

    /// A warning that repeats is shown once.
    pub fn warn(&self, words: &str) {
        if self.warned.borrow_mut().insert(words.to_owned()) {
            self.labelled_line(Tone::Warning, "warning:", words);
        }
    }

    /// Whether a person is there to answer a question.
    pub fn is_attended(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Puts a question to the person, and returns the line that they type; `None` at the end of input.
    pub fn ask(&self, question: &str) -> Result<Option<String>> {
        self.write_to_stderr(&text::printable(question));
        // Read on a thread, because a blocked read would not notice Ctrl-C.
        let (send, receive) = mpsc::channel();
        std::thread::spawn(move || send.send(io::stdin().lines().next().and_then(io::Result::ok)));
        loop {
            let received = receive.recv_timeout(Duration::from_millis(50));
            if process::is_interrupted() {
                return Err(Error::interrupted());
            }
            match received {
                Ok(line) => return Ok(line),
                Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(None),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
            }
        }
    }

    /// Asks a question whose answer is no, unless a person is there and says yes.
    pub fn confirm(&self, question: &str) -> Result<bool> {
        if !self.is_attended() {
            return Ok(false);
        }
        let answer = self.ask(&format!("{question} [y/N] "))?.unwrap_or_default();
        Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }

    /// Reports how a command ended, and gives its exit code.
    pub fn finish(&self, result: Result<Exit>) -> Exit {
        match result {
            Ok(Exit::Done) if self.lost_output.get() => Exit::Unfinished,
            Ok(exit) => exit,
            Err(error) => {
                self.labelled_line(Tone::Bad, "error:", &error.message);
                self.labelled_line(Tone::Strong, "hint:", &error.hint);
                if self.json {
                    self.print_json(&serde_json::json!({ "error": error }));
                }
                error.kind.into()
            }
        }
    }
}
