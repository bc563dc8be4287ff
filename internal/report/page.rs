//! Text for a terminal. Everything put on a page is made printable first, so the only escape codes
//! in it are our own colours.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;

use crate::base::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Dim,
    Strong,
    Good,
    Bad,
    Warning,
}

impl Tone {
    /// `words`, printable and in this tone.
    pub fn paint(self, words: &str) -> String {
        let style = match self {
            Self::Plain => Style::new(),
            Self::Dim => Style::new().dimmed(),
            Self::Strong => Style::new().bold(),
            Self::Good => AnsiColor::Green.on_default().bold(),
            Self::Bad => AnsiColor::Red.on_default().bold(),
            Self::Warning => AnsiColor::Yellow.on_default().bold(),
        };
        format!("{style}{}{style:#}", text::printable(words))
    }

    pub fn of(passed: Option<bool>) -> Self {
        match passed {
            Some(true) => Self::Good,
            Some(false) => Self::Bad,
            None => Self::Warning,
        }
    }
}

pub struct Page {
    /// `None` when piped: lines then stay whole, for whatever reads them.
    width: Option<usize>,
    text: String,
}

impl Page {
    pub fn new(width: Option<usize>) -> Self {
        Self { width, text: String::new() }
    }

    /// One line of code, with its own spaces and never wrapped.
    pub fn verbatim(&mut self, indent: usize, tone: Tone, line: &str) {
        let _ = writeln!(self.text, "{:indent$}{}", "", tone.paint(&text::spelt_out(line)));
    }

    pub fn blank(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Prose, wrapped between words only, so that a path stays clickable.
    pub fn prose(&mut self, indent: usize, tone: Tone, words: &str) {
        let room = self.width.map_or(usize::MAX, |width| width.saturating_sub(indent).max(20));
        for line in text::printable(words)
            .replace('\t', "    ")
            .lines()
            .filter(|line| !line.trim().is_empty())
        {
            let hanging = &line[..line.len() - line.trim_start().len()];
            let options = textwrap::Options::new(room)
                .break_words(false)
                .word_splitter(textwrap::WordSplitter::NoHyphenation);
            for piece in textwrap::wrap(line, options.subsequent_indent(hanging)) {
                let _ = writeln!(self.text, "{:indent$}{}", "", tone.paint(&piece));
            }
        }
    }

    /// Cells two spaces apart, on further lines where they do not fit.
    pub fn row(&mut self, indent: usize, cells: &[(Tone, &str)]) {
        self.table(
            indent,
            &[cells.iter().map(|(tone, words)| (*tone, (*words).to_owned())).collect()],
        );
    }

    /// Rows whose cells line up.
    pub fn table(&mut self, indent: usize, rows: &[Vec<(Tone, String)>]) {
        let shown = |words: &str| text::printable(words).replace(['\n', '\t'], " ");
        let column = |position: usize| {
            rows.iter()
                .filter_map(|row| row.get(position))
                .map(|cell| display_width(&shown(&cell.1)))
                .max()
        };
        let widths: Vec<usize> = (0..).map_while(column).collect();
        for row in rows {
            let (mut used, mut gap) = (0, indent);
            for ((tone, words), width) in row.iter().zip(&widths) {
                let words = shown(words);
                let length = display_width(&words);
                if length > 0 {
                    if used > 0 && self.width.is_some_and(|most| used + gap + length > most) {
                        self.text.push('\n');
                        (used, gap) = (0, indent + 4);
                    }
                    let _ = write!(self.text, "{:gap$}{}", "", tone.paint(&words));
                    (used, gap) = (used + gap + length, 0);
                }
                gap += if *width == 0 { 0 } else { width - length + 2 };
            }
            self.text.push('\n');
        }
    }

    pub fn finish(self) -> String {
        self.text
    }
}
