//! Markdown links, each reduced to the one citation it makes.

use std::borrow::Cow;

use super::numbers::{Expect, line_list};
use super::paths::Paths;

/// `text` with each link replaced by its target if that is a file of the tree, else by its words.
pub fn without_links<'a>(text: &'a str, paths: &mut Paths) -> Cow<'a, str> {
    let mut pieces = text.split("](");
    let Some(first) = pieces.next().filter(|first| first.len() < text.len()) else {
        return text.into();
    };
    let mut out = String::new();
    let mut before = first;
    for piece in pieces {
        match (opening_bracket(before), closing_parenthesis(piece)) {
            (Some(open), Some(close)) => {
                let cited = citation(&before[open + 1..], &piece[..close], paths);
                out.extend([&before[..open], " ", &cited, " "]);
                before = &piece[close + 1..];
            }
            _ => {
                out.extend([before, "]("]);
                before = piece;
            }
        }
    }
    (out + before).into()
}

fn opening_bracket(text: &str) -> Option<usize> {
    unmatched(text.rmatch_indices(['[', ']']), "[")
}

fn closing_parenthesis(text: &str) -> Option<usize> {
    unmatched(text.match_indices(['(', ')']), ")")
}

fn unmatched<'a>(mut marks: impl Iterator<Item = (usize, &'a str)>, wanted: &str) -> Option<usize> {
    let mut depth = 0isize;
    let found = marks.find(|(_, mark)| {
        depth += if *mark == wanted { -1 } else { 1 };
        depth < 0
    });
    found.map(|(at, _)| at)
}

fn citation(words: &str, target: &str, paths: &mut Paths) -> String {
    let target = target.split(" \"").next().unwrap_or(target).trim_matches(['<', '>', ' ']);
    let target = decoded(target.strip_prefix("file://").unwrap_or(target));
    let (path, lines) = split_lines(&target);
    let file = (!path.contains("://")).then(|| paths.known(path)).flatten();
    let Some(file) = file.filter(|file| file.in_tree) else {
        return words.to_owned();
    };
    match lines.or(split_lines(words).1) {
        Some(lines) => format!("`{}:{}`", file.path, lines.trim_matches(['`', '*'])),
        None => format!("`{}` {words} `{0}`", file.path),
    }
}

/// Parts `a.rs:12` or `a.rs#L12` into the path and the lines.
fn split_lines(text: &str) -> (&str, Option<&str>) {
    let mut marks =
        text.match_indices([':', '#']).take(4).map(|(at, _)| (&text[..at], &text[at + 1..]));
    match marks.find(|(_, lines)| line_list(lines, Expect::One).is_some()) {
        Some((path, lines)) => (path, Some(lines)),
        None => (text.split('#').next().unwrap_or(text), None),
    }
}

/// A target with its `%20` escapes undone.
fn decoded(target: &str) -> String {
    let mut pieces = target.split('%');
    let mut bytes = pieces.next().unwrap_or("").as_bytes().to_vec();
    for piece in pieces {
        match piece.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece.bytes().skip(2))),
            None => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
