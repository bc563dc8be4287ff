//! Text for a terminal. Everything that is put on a [`Page`] is made printable first, so the only
//! escape codes in it are our own colours.

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use textwrap::WordSplitter;
use textwrap::core::display_width;

use crate::base::text;

/// The space between the cells of a row.
pub const COLUMN_GAP: usize = 2;
/// How much further a row is indented where it goes on in another line.
const CONTINUATION_INDENT: usize = 4;

/// How some text is to look. It is serialised as the class that `page.css` has for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Plain,
    Dim,
    Strong,
    Good,
    Bad,
    #[serde(rename = "warn")]
    Warning,
    /// Set aside by a person or by the judge. A terminal shows it as a warning.
    #[serde(rename = "other")]
    Overruled,
}

impl Tone {
    /// The tone of something that has passed, has failed, or has not ended.
    pub fn of(passed: Option<bool>) -> Self {
        match passed {
            Some(true) => Self::Good,
            Some(false) => Self::Bad,
            None => Self::Warning,
        }
    }

    /// `words`, printable and in this tone.
    pub fn paint(self, words: &str) -> String {
        let style = match self {
            Self::Plain => Style::new(),
            Self::Dim => Style::new().dimmed(),
            Self::Strong => Style::new().bold(),
            Self::Good => AnsiColor::Green.on_default().bold(),
            Self::Bad => AnsiColor::Red.on_default().bold(),
            Self::Warning | Self::Overruled => AnsiColor::Yellow.on_default().bold(),
        };
        format!("{style}{}{style:#}", text::printable(words))
    }
}

pub struct Page {
    /// `None` when the output is piped. Lines then stay whole, for whatever reads them.
    width: Option<usize>,
    text: String,
}

impl Page {
    pub fn new(width: Option<usize>) -> Self {
        Self { width, text: String::new() }
    }

    /// Whether a line of this many columns fits.
    pub fn has_room_for(&self, columns: usize) -> bool {
        self.width.is_none_or(|width| columns <= width)
    }

    /// An empty line, unless the page is empty or already ends with one.
    pub fn blank(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// One line of code, with its own spaces and never wrapped.
    pub fn verbatim(&mut self, indent: usize, tone: Tone, line: &str) {
        self.push(indent, tone, &text::spelt_out(line));
        self.text.push('\n');
    }

    /// Prose. It is wrapped between words only, so that a path stays clickable.
    pub fn prose(&mut self, indent: usize, tone: Tone, words: &str) {
        let room = self.width.map_or(usize::MAX, |width| width.saturating_sub(indent).max(20));
        let words = text::printable(words).replace('\t', "    ");
        for line in words.lines().filter(|line| !line.trim().is_empty()) {
            let own_indent = &line[..line.len() - line.trim_start().len()];
            let options = textwrap::Options::new(room)
                .break_words(false)
                .word_splitter(WordSplitter::NoHyphenation)
                .subsequent_indent(own_indent);
            for piece in textwrap::wrap(line, options) {
                self.push(indent, tone, &piece);
                self.text.push('\n');
            }
        }
    }

    /// Cells two spaces apart. Those that do not fit go on in further lines.
    pub fn row(&mut self, indent: usize, cells: &[(Tone, &str)]) {
        let cells = cells.iter().map(|&(tone, words)| (tone, words.to_owned())).collect();
        self.table(indent, &[cells]);
    }

    /// A few short cells and then prose, which goes on in indented lines if it does not fit.
    pub fn entry(&mut self, cells: &[(Tone, &str)], words: &str) {
        let mut used = 0;
        for (tone, cell) in cells.iter().filter(|(_, cell)| !cell.is_empty()) {
            let cell = as_cell(cell);
            self.push(if used == 0 { 0 } else { COLUMN_GAP }, *tone, &cell);
            used += display_width(&cell) + COLUMN_GAP;
        }
        let taken = " ".repeat(used);
        let continuation = " ".repeat(CONTINUATION_INDENT);
        let options = textwrap::Options::new(self.width.unwrap_or(usize::MAX))
            .break_words(false)
            .word_splitter(WordSplitter::NoHyphenation)
            .initial_indent(&taken)
            .subsequent_indent(&continuation);
        for (number, line) in textwrap::wrap(&as_cell(words), options).iter().enumerate() {
            match number {
                0 => self.push(COLUMN_GAP.min(used), Tone::Plain, line.trim_start()),
                _ => self.push(0, Tone::Plain, line),
            }
            self.text.push('\n');
        }
    }

    /// Rows whose cells line up. A column that is empty in every row takes no room.
    pub fn table(&mut self, indent: usize, rows: &[Vec<(Tone, String)>]) {
        let widths = column_widths(rows);
        for row in rows {
            self.table_row(indent, row, &widths);
        }
    }

    fn table_row(&mut self, indent: usize, row: &[(Tone, String)], widths: &[usize]) {
        let mut used = 0;
        // Spaces are written only before a cell, so that no line ends with any.
        let mut spaces_due = indent;
        for ((tone, words), &width) in row.iter().zip(widths) {
            let words = as_cell(words);
            let length = display_width(&words);
            if length > 0 {
                if used > 0 && !self.has_room_for(used + spaces_due + length) {
                    self.text.push('\n');
                    used = 0;
                    spaces_due = indent + CONTINUATION_INDENT;
                }
                self.push(spaces_due, *tone, &words);
                used += spaces_due + length;
                spaces_due = 0;
            }
            if width > 0 {
                spaces_due += width - length + COLUMN_GAP;
            }
        }
        self.text.push('\n');
    }

    fn push(&mut self, spaces: usize, tone: Tone, words: &str) {
        self.text += &" ".repeat(spaces);
        self.text += &tone.paint(words);
    }

    pub fn finish(self) -> String {
        self.text
    }
}

fn as_cell(words: &str) -> String {
    text::printable(words).replace(['\n', '\t'], " ")
}

fn column_widths(rows: &[Vec<(Tone, String)>]) -> Vec<usize> {
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in rows {
        for (width, (_, words)) in widths.iter_mut().zip(row) {
            *width = display_width(&as_cell(words)).max(*width);
        }
    }
    widths
}
