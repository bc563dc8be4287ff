//! The files and lines that one finding cites, in the many ways that reviewers write them:
//! `a.rs:12`, `line 12 of a.rs`, `L12-L20`, a Markdown link, or the columns of a table.

use std::borrow::Cow;
use std::collections::HashSet;

use percent_encoding::percent_decode_str;

use super::markdown::MarkdownLine;
use super::paths::{CitedFile, PathResolver, ends_word, looks_like_path, trimmed, word_length};
use super::words::{
    after_phrase, from_first_word, head, is_one_of, mentions, next_word, skip_phrases,
    split_number, split_word, starts_with_digit, starts_with_phrase, up_to,
};
use crate::base::text::tail;
use crate::base::{Location, limits};

/// A bare `:8080` is far more often a port than a line.
const PORTS: [u32; 12] = [443, 3000, 3306, 4000, 5000, 5432, 6379, 8000, 8080, 8443, 9000, 9090];
/// Longer than any path. A longer word is taken in pieces, so that each is looked at only once.
const LONGEST_WORD: usize = 1100;
const MOST_CANDIDATES: usize = 32;

pub struct CitedPlace {
    pub at: Location,
    pub in_tree: bool,
}

/// Collects the citations of one item, a line of text at a time.
pub struct CitationReader<'p, 't> {
    paths: &'p mut PathResolver<'t>,
    found: Vec<CitedPlace>,
    seen: HashSet<Location>,
    /// The file that a line given apart from its path belongs to.
    file: Option<CitedFile>,
    /// The file of the item's `File:` field, which a `Line:` field belongs to.
    field_file: Option<CitedFile>,
    /// Words since `file` that may name a later one, each with the text before it. They are looked
    /// up only if a line needs them, since most are not paths and a lookup may walk the tree.
    candidates: Vec<(String, String)>,
    /// Lines given before any file was named.
    early_lines: Vec<u32>,
}

/// What a table's column holds, in the order in which they are read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TableColumn {
    File,
    Line,
    Other,
}

impl TableColumn {
    fn named(name: &str) -> Self {
        let name = head(name, 40);
        if mentions(name, "file path location where") {
            Self::File
        } else if mentions(name, "line lines ln") {
            Self::Line
        } else {
            Self::Other
        }
    }
}

impl<'p, 't> CitationReader<'p, 't> {
    /// `file` is the one that lines belong to until the item names another.
    pub fn new(paths: &'p mut PathResolver<'t>, file: Option<CitedFile>) -> Self {
        Self {
            paths,
            file,
            found: Vec::new(),
            seen: HashSet::new(),
            field_file: None,
            candidates: Vec::new(),
            early_lines: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// Each distinct place, in order.
    pub fn finish(self) -> Vec<CitedPlace> {
        self.found
    }

    /// The file named last.
    pub fn current_file(&mut self) -> Option<CitedFile> {
        for (before, word) in std::mem::take(&mut self.candidates).iter().rev() {
            if let Some(file) = self.paths.file_mentioned(before, word) {
                self.file = Some(file);
                break;
            }
        }
        self.file.clone()
    }

    /// Reads a table's row: its file column, then its line column, then the rest.
    pub fn read_row(&mut self, header: Option<&MarkdownLine>, row: &MarkdownLine) {
        let mut names = header.into_iter().flat_map(MarkdownLine::cells);
        let mut cells = Vec::new();
        for cell in row.cells() {
            cells.push((TableColumn::named(names.next().unwrap_or("")), cell));
        }
        cells.sort_by_key(|(column, _)| *column);
        for (column, cell) in cells {
            let may_be_lines = column != TableColumn::Other && !cell.contains(['/', '_']);
            match line_list(cell.trim_start_matches(['`', '*', ':']), Announced::Several) {
                Some((lines, _)) if may_be_lines => self.add_lines(lines),
                _ => self.read(cell),
            }
        }
    }

    pub fn read(&mut self, text: &str) {
        let text = without_links(text, self.paths);
        if self.field_file.is_some() && is_field(&text, "line|lines") {
            self.candidates.clear();
            self.file.clone_from(&self.field_file);
        }
        let mut rest: &str = &text;
        while let Some(start) = rest.find(|c| !ends_word(c)) {
            if self.found.len() > limits::FINDINGS {
                return;
            }
            rest = &rest[start..];
            rest = self.read_word(up_to(&text, rest), rest);
        }
        if is_field(&text, "file|path|location") {
            self.field_file = self.current_file();
        }
    }

    /// Reads the word that `text` starts with and any lines after it, and returns what is left.
    fn read_word<'a>(&mut self, before: &str, text: &'a str) -> &'a str {
        let (word, after) = text.split_at(word_length(head(text, LONGEST_WORD)));
        if word.contains("://") && !word.contains("file://") {
            return after;
        }
        if let Some((lines, rest)) = lines_in_words(before, text) {
            self.read_lines_of(lines, rest);
            return rest;
        }
        let Some((path, lines, rest)) = path_and_lines(word, text) else {
            self.note_candidate(before, word);
            return after;
        };
        if path.chars().all(|c| c == '(') {
            self.read_bare_colon(before, lines);
        } else if let Some(file) = self.paths.file_cited(before, path) {
            self.set_file(file);
            self.add_lines(lines);
        }
        rest
    }

    /// `:14` alone, or straight after a quoted path.
    fn read_bare_colon(&mut self, before: &str, lines: Vec<u32>) {
        let quoted = before.trim_end_matches(['`', '*', '"']);
        let follows_word = !quoted.is_empty() && !quoted.ends_with([' ', '(', ',', '/']);
        if follows_word {
            let word = tail(quoted, LONGEST_WORD).rsplit(ends_word).next().unwrap_or("");
            let Some(file) = self.paths.file_cited(up_to(quoted, word), word) else {
                return;
            };
            self.set_file(file);
        } else if mentions(tail(before, 24), "port listens listening binds bind")
            || lines.iter().any(|line| PORTS.contains(line))
        {
            return;
        }
        self.add_lines(lines);
    }

    /// Takes lines that were given in words. `rest` may go on with `of a.rs`, or with `of the
    /// input`, which makes them no citation.
    fn read_lines_of(&mut self, lines: Vec<u32>, rest: &str) {
        if let Some(owner) = after_phrase(rest.trim_start_matches(['`', '*', ')']), "of|in") {
            let owner = skip_phrases(head(owner, 300), "the|file");
            if starts_with_phrase(owner, "output|input|log|response|payload|csv|stack trace")
                && !looks_like_path(trimmed(&owner[..word_length(owner)]))
            {
                return;
            }
            if let Some(file) = self.paths.file_starting(owner) {
                self.set_file(file);
            }
        }
        self.add_lines(lines);
    }

    /// Remembers a word with no line, if it may name a file.
    fn note_candidate(&mut self, before: &str, word: &str) {
        let name = trimmed(word);
        let may_be_path = name.contains(['.', '/', '\\'])
            || name.ends_with("file")
            || before.ends_with(['`', '*']);
        if !may_be_path {
            return;
        }
        if self.early_lines.is_empty() {
            if self.candidates.len() == MOST_CANDIDATES {
                self.candidates.remove(0);
            }
            self.candidates.push((tail(before, 120).to_owned(), word.to_owned()));
        } else if let Some(file) = self.paths.file_mentioned(before, word) {
            self.set_file(file);
        }
    }

    fn set_file(&mut self, file: CitedFile) {
        self.candidates.clear();
        self.file = Some(file);
        let early_lines = std::mem::take(&mut self.early_lines);
        self.add_lines(early_lines);
    }

    /// Adds lines of the file named last, or keeps them for the first to be named.
    fn add_lines(&mut self, lines: Vec<u32>) {
        let Some(file) = self.current_file() else {
            self.early_lines.extend(lines);
            return;
        };
        for line in lines {
            let at = Location { file: file.path.clone(), line };
            if self.found.len() <= limits::FINDINGS && self.seen.insert(at.clone()) {
                self.found.push(CitedPlace { at, in_tree: file.in_tree });
            }
        }
    }
}

/// Whether `text` starts with one of `names` and a colon, as in `**File:**`.
fn is_field(text: &str, names: &str) -> bool {
    after_phrase(from_first_word(text), names)
        .is_some_and(|rest| rest.trim_start_matches('*').starts_with(':'))
}

/// Splits `a.rs:12` or `a.rs#L12` into the path, the lines and what follows. `word` is the start of
/// `text`, and the lines may go on beyond it.
fn path_and_lines<'a>(word: &'a str, text: &'a str) -> Option<(&'a str, Vec<u32>, &'a str)> {
    for (position, mark) in word.match_indices([':', '#']) {
        let path = &word[..position];
        let after_mark = &text[position + 1..];
        let Some((lines, rest)) = line_list(after_mark, Announced::One) else {
            continue;
        };
        let is_citation = if mark == "#" {
            after_mark.starts_with('L')
        } else if after_mark.starts_with([' ', '.']) {
            // `a.rs: 3 callers` cites no line.
            next_word(rest).is_empty() && looks_like_path(trimmed(path))
        } else {
            true
        };
        if is_citation {
            return Some((path, lines, rest));
        }
    }
    None
}

/// The lines of `line 12`, `Lines: 10-14` or `L12` at the start of `text`, and what follows them.
fn lines_in_words<'a>(before: &str, text: &'a str) -> Option<(Vec<u32>, &'a str)> {
    let text = &text[head(text, 4).find(|c| !"([~_@#".contains(c))?..];
    let (word, after) = split_word(head(text, 12));
    if !is_one_of(word, "line lines ln") || after.starts_with(['/', '-']) {
        return lines_after_l(text);
    }
    let after = text[word.len()..].trim_start_matches("(s)");
    let after = skip_phrases(after, "number|numbers|no|range");
    let ends_sentence = after.starts_with(". ") && !is_one_of(word, "ln");
    if ends_sentence || tail(before, 8).ends_with("command ") {
        return None;
    }
    let announced = if is_one_of(word, "lines") || after.starts_with([':', '*']) {
        Announced::Several
    } else {
        Announced::One
    };
    line_list(after.trim_start_matches([':', '*', '_', '`', '#', '=', ' ']), announced)
}

/// `L12`, but not `L2 cache`.
fn lines_after_l(text: &str) -> Option<(Vec<u32>, &str)> {
    let digits = text.strip_prefix('L').filter(|rest| starts_with_digit(rest))?;
    let (lines, rest) = line_list(digits, Announced::One)?;
    if is_one_of(next_word(rest), "cache caches norm load proxy regularization") {
        return None;
    }
    Some((lines, rest))
}

// Line numbers: `12`, `L12-L20`, `~12`, `12:5`, `10, 14 and 20`.

/// Words that show the number before them to count something else.
const UNITS: &str = "times ms s seconds minutes hours days bytes kb mb items rows others other more \
    places callers calls requests errors tests lines files of threads users retries entries";

/// Whether more than one line was announced, as by "lines" or a table's column.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Announced {
    One,
    Several,
}

/// The line that `text` starts with.
pub fn first_line_number(text: &str) -> Option<u32> {
    Some(line_range(text)?.0)
}

/// The first line of each number or range that `text` starts with, and the text after them.
fn line_list(text: &str, announced: Announced) -> Option<(Vec<u32>, &str)> {
    let (mut last, mut rest) = line_range(text)?;
    let mut lines = vec![last];
    while let Some((line, after)) = after_comma_or_and(rest, announced).and_then(line_range) {
        let noun = next_word(after);
        let counts_something_else = match announced {
            // `lines 3 and 4 of a.rs`
            Announced::Several => is_one_of(noun, UNITS) && !is_one_of(noun, "of"),
            // `a.rs:12, 3 handlers`
            Announced::One => {
                is_one_of(noun, UNITS)
                    || (line < last && !noun.is_empty() && !is_one_of(noun, "and"))
            }
        };
        if counts_something_else {
            break;
        }
        lines.push(line);
        last = line;
        rest = after;
    }
    Some((lines, rest))
}

fn after_comma_or_and(text: &str, announced: Announced) -> Option<&str> {
    let decoration: &[char] = match announced {
        Announced::One => &[' '],
        Announced::Several => &[' ', '`', '*'],
    };
    let text = text.trim_start_matches(decoration);
    let after_comma = text.strip_prefix([',', '&']);
    let after_and = after_phrase(after_comma.unwrap_or(text), "and");
    Some(after_and.or(after_comma)?.trim_start_matches(decoration))
}

/// The first line of the number or range that `text` starts with, and what follows it.
fn line_range(text: &str) -> Option<(u32, &str)> {
    const DASHES: [&str; 8] = ["..=", "..", "-", "–", "—", "‑", "‐", "−"];
    let text = skip_phrases(text, "around|about|approx|approximately|near");
    let (line, mut rest) = line_and_column(text.trim_start_matches(['~', '≈', '.', ' ']))?;
    let after_dash = DASHES.iter().find_map(|dash| rest.trim_start_matches(' ').strip_prefix(dash));
    if let Some(end) = after_dash.or_else(|| after_phrase(rest, "to|through"))
        && let Some((_, after_end)) = line_and_column(end.trim_start())
    {
        rest = after_end;
    }
    // `3.11`, `5s` and `8080/health` are versions, times and ports.
    let goes_on = rest.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '%')
        || rest.strip_prefix('.').is_some_and(starts_with_digit)
        || rest.strip_prefix('/').is_some_and(|path| path.starts_with(char::is_alphabetic));
    if line == 0 || goes_on { None } else { Some((line, rest)) }
}

/// A line, and what follows it and any column.
fn line_and_column(text: &str) -> Option<(u32, &str)> {
    let (line, rest) = split_number(text.strip_prefix('L').unwrap_or(text))?;
    match rest.strip_prefix([':', 'C']).and_then(split_number) {
        Some((_column, after)) => Some((line, after)),
        None => Some((line, rest)),
    }
}

/// Whether `text` seems to cite a line. It is a guess for laying out items, and looks nothing up.
pub fn seems_located(text: &str) -> bool {
    [":", "L", "ine ", "ines "].iter().any(|sign| text.split(sign).skip(1).any(starts_with_digit))
}

// Markdown links, each reduced to the one citation that it makes.

/// `text` with each link replaced by its target if that is a file of the tree, else by its words.
fn without_links<'a>(text: &'a str, paths: &mut PathResolver) -> Cow<'a, str> {
    let Some((mut before, rest)) = text.split_once("](") else {
        return Cow::Borrowed(text);
    };
    let mut plain = String::new();
    for piece in rest.split("](") {
        let open = first_unmatched(before.rmatch_indices(['[', ']']), "[");
        let close = first_unmatched(piece.match_indices(['(', ')']), ")");
        if let (Some(open), Some(close)) = (open, close) {
            let citation = link_as_citation(&before[open + 1..], &piece[..close], paths);
            plain.extend([&before[..open], " ", &citation, " "]);
            before = &piece[close + 1..];
        } else {
            plain.extend([before, "]("]);
            before = piece;
        }
    }
    Cow::Owned(plain + before)
}

/// The position of the first `wanted` bracket that has no partner among the `brackets` before it.
fn first_unmatched<'a>(
    brackets: impl Iterator<Item = (usize, &'a str)>,
    wanted: &str,
) -> Option<usize> {
    let mut depth = 0;
    for (position, bracket) in brackets {
        if bracket != wanted {
            depth += 1;
        } else if depth == 0 {
            return Some(position);
        } else {
            depth -= 1;
        }
    }
    None
}

fn link_as_citation(words: &str, target: &str, paths: &mut PathResolver) -> String {
    let without_title = target.split(" \"").next().unwrap_or(target);
    let target = without_title.trim_matches(['<', '>', ' ']);
    let target = percent_decode_str(target.strip_prefix("file://").unwrap_or(target));
    let target = target.decode_utf8_lossy();
    let (path, lines) = split_off_lines(&target);
    if path.contains("://") {
        return words.to_owned();
    }
    let Some(CitedFile { path, in_tree: true }) = paths.find(path) else {
        return words.to_owned();
    };
    match lines.or(split_off_lines(words).1) {
        Some(lines) => format!("`{path}:{}`", lines.trim_matches(['`', '*'])),
        // The lines may be among the link's words, or follow it.
        None => format!("`{path}` {words} `{path}`"),
    }
}

/// Splits a link's `a.rs:12` or `a.rs#L12` into the path and the lines.
fn split_off_lines(text: &str) -> (&str, Option<&str>) {
    for (position, _) in text.match_indices([':', '#']).take(4) {
        let lines = &text[position + 1..];
        if first_line_number(lines).is_some() {
            return (&text[..position], Some(lines));
        }
    }
    (text.split('#').next().unwrap_or(text), None)
}
