//! The files and lines that one finding cites.

use std::collections::HashSet;

use super::lines::Line;
use super::links::without_links;
use super::names::{cited_file, ends_word, file_ahead, named_file, trimmed, word_length};
use super::numbers::{Expect, line_list};
use super::paths::{File, Paths, looks_like_path};
use super::words::{
    after_phrase, among, from_first_word, head, mentions, next_word, skip_phrases, split_word,
    starts_with_phrase,
};
use crate::base::text::tail;
use crate::base::{Location, limits};

/// A bare `:8080` is far more often a port than a line.
const PORTS: [u32; 12] = [443, 3000, 3306, 4000, 5000, 5432, 6379, 8000, 8080, 8443, 9000, 9090];

/// Collects the citations of one item, a line of text at a time.
pub struct Citations<'p, 't> {
    paths: &'p mut Paths<'t>,
    found: Vec<(Location, bool)>,
    seen: HashSet<Location>,
    /// The file that a line given apart from its path belongs to.
    file: Option<File>,
    /// The file of the item's `File:` field, which a `Line:` field belongs to.
    field: Option<File>,
    /// Words since `file` that may name a later one, each with the text before it. They are looked
    /// up only if a line needs them, since most are not paths and a lookup may walk the tree.
    unresolved: Vec<(String, String)>,
    /// Lines given before any file was named.
    early: Vec<u32>,
}

impl<'p, 't> Citations<'p, 't> {
    pub fn new(paths: &'p mut Paths<'t>, file: Option<File>) -> Self {
        Self {
            paths,
            file,
            found: Vec::new(),
            seen: HashSet::new(),
            field: None,
            unresolved: Vec::new(),
            early: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// Each distinct location, in order, and whether its file is in the tree.
    pub fn finish(self) -> Vec<(Location, bool)> {
        self.found
    }

    /// The file named last.
    pub fn current_file(&mut self) -> Option<File> {
        for (before, word) in std::mem::take(&mut self.unresolved).iter().rev() {
            if let Some(file) = named_file(self.paths, before, word) {
                self.file = Some(file);
                break;
            }
        }
        self.file.clone()
    }

    /// Reads a table's row: its file column, then its line column, then the rest.
    pub fn read_row(&mut self, header: Option<&Line>, row: &Line) {
        let names = header.into_iter().flat_map(Line::cells).chain(std::iter::repeat(""));
        let rank = |name: &str| match head(name, 40) {
            name if mentions(name, "file path location where") => 0,
            name if mentions(name, "line lines ln") => 1,
            _ => 2,
        };
        let mut cells: Vec<_> =
            row.cells().zip(names).map(|(cell, name)| (rank(name), cell)).collect();
        cells.sort_by_key(|(rank, _)| *rank);
        for (rank, cell) in cells {
            match line_list(cell.trim_start_matches(['`', '*', ':']), Expect::Several) {
                Some((lines, _)) if rank < 2 && !cell.contains(['/', '_']) => {
                    self.add_to_current(lines)
                }
                _ => self.read(cell),
            }
        }
    }

    pub fn read(&mut self, text: &str) {
        let text = without_links(text, self.paths);
        let field = from_first_word(&text);
        let is_field = |names| {
            after_phrase(field, names)
                .is_some_and(|rest| rest.trim_start_matches('*').starts_with(':'))
        };
        if is_field("line|lines") && self.field.is_some() {
            self.unresolved.clear();
            self.file.clone_from(&self.field);
        }
        let mut rest: &str = &text;
        while let Some(start) = rest.find(|c| !ends_word(c)) {
            if self.found.len() > limits::FINDINGS {
                return;
            }
            rest = self.read_word(&text[..text.len() - rest.len() + start], &rest[start..]);
        }
        if is_field("file|path|location") {
            self.field = self.current_file();
        }
    }

    /// Reads the word that `text` starts with and any lines after it, and returns what is left.
    fn read_word<'a>(&mut self, before: &str, text: &'a str) -> &'a str {
        // A word longer than any path is taken in pieces, so that each is looked at only once.
        let span = head(text, 1100);
        let (word, after) = text.split_at(word_length(span));
        if word.contains("://") && !word.contains("file://") {
            return after;
        }
        if let Some(rest) = self.read_lines_in_words(before, text) {
            return rest;
        }
        let anchor = word.match_indices([':', '#']).find_map(|(at, mark)| {
            let lines = &text[at + 1..];
            let is_glued =
                !lines.starts_with([' ', '.']) && (mark == ":" || lines.starts_with('L'));
            let (lines, rest) = line_list(lines, Expect::One)?;
            // `a.rs: 3 callers` cites no line.
            (is_glued
                || mark == ":"
                    && next_word(rest).is_empty()
                    && looks_like_path(trimmed(&word[..at])))
            .then_some((&word[..at], lines, rest))
        });
        let Some((path, lines, rest)) = anchor else {
            self.note(before, word);
            return after;
        };
        if path.chars().all(|c| c == '(') {
            self.read_bare_colon(before, lines);
        } else if let Some(file) = cited_file(self.paths, before, path) {
            self.name(file);
            self.add_to_current(lines);
        }
        rest
    }

    /// `:14` alone, or straight after a quoted path.
    fn read_bare_colon(&mut self, before: &str, lines: Vec<u32>) {
        let quoted = before.trim_end_matches(['`', '*', '"']);
        let is_glued = !quoted.is_empty() && !quoted.ends_with([' ', '(', ',', '/']);
        if is_glued {
            let (before, word) = quoted.split_at(
                tail(quoted, 1100)
                    .rsplit(ends_word)
                    .next()
                    .map_or(0, |word| quoted.len() - word.len()),
            );
            let Some(file) = cited_file(self.paths, before, word) else {
                return;
            };
            self.name(file);
        } else if mentions(tail(before, 24), "port listens listening binds bind")
            || lines.iter().any(|line| PORTS.contains(line))
        {
            return;
        }
        self.add_to_current(lines);
    }

    /// `line 12`, `Lines: 10-14`, `L12`, and `line 12 of a.rs`.
    fn read_lines_in_words<'a>(&mut self, before: &str, text: &'a str) -> Option<&'a str> {
        let text = &text[head(text, 4).find(|c| !"([~_@#".contains(c))?..];
        let (word, after) = split_word(head(text, 12));
        let (lines, rest) = if among(word, "line lines ln") && !after.starts_with(['/', '-']) {
            let after = text[word.len()..].trim_start_matches("(s)");
            let after = skip_phrases(after, "number|numbers|no|range");
            let expect = if among(word, "lines") || after.starts_with([':', '*']) {
                Expect::Several
            } else {
                Expect::One
            };
            let is_term = tail(before, 8).ends_with("command ")
                || after.starts_with(". ") && !among(word, "ln");
            line_list(after.trim_start_matches([':', '*', '_', '`', '#', '=', ' ']), expect)
                .filter(|_| !is_term)?
        } else {
            let is_layer =
                |rest| among(next_word(rest), "cache caches norm load proxy regularization");
            line_list(
                text.strip_prefix('L').filter(|r| r.starts_with(|c: char| c.is_ascii_digit()))?,
                Expect::One,
            )
            .filter(|(_, rest)| !is_layer(rest))?
        };
        if let Some(owner) = after_phrase(rest.trim_start_matches(['`', '*', ')']), "of|in") {
            let owner = skip_phrases(head(owner, 300), "the|file");
            if starts_with_phrase(owner, "output|input|log|response|payload|csv|stack trace")
                && !looks_like_path(trimmed(&owner[..word_length(owner)]))
            {
                return Some(rest);
            }
            if let Some(file) = file_ahead(self.paths, owner) {
                self.name(file);
            }
        }
        self.add_to_current(lines);
        Some(rest)
    }

    fn note(&mut self, before: &str, word: &str) {
        let name = trimmed(word);
        if !name.contains(['.', '/', '\\'])
            && !name.ends_with("file")
            && !before.ends_with(['`', '*'])
        {
            return;
        }
        if self.early.is_empty() {
            if self.unresolved.len() == 32 {
                self.unresolved.remove(0);
            }
            self.unresolved.push((tail(before, 120).to_owned(), word.to_owned()));
        } else if let Some(file) = named_file(self.paths, before, word) {
            self.name(file);
        }
    }

    fn name(&mut self, file: File) {
        self.unresolved.clear();
        self.file = Some(file);
        let early = std::mem::take(&mut self.early);
        self.add_to_current(early);
    }

    fn add_to_current(&mut self, lines: Vec<u32>) {
        let Some(file) = self.current_file() else {
            self.early.extend(lines);
            return;
        };
        for line in lines {
            let at = Location { file: file.path.clone(), line };
            if self.found.len() <= limits::FINDINGS && self.seen.insert(at.clone()) {
                self.found.push((at, file.in_tree));
            }
        }
    }
}
