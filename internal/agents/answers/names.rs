//! Where a path begins and ends in running text.

use super::paths::{File, Paths, as_cited, looks_like_path};
use super::words::head;
use crate::base::text::tail;

/// The file that `text` starts by naming.
pub fn file_ahead(paths: &mut Paths, text: &str) -> Option<File> {
    let text = text.trim_start_matches(ends_word);
    let (word, after) = text.split_at(word_length(text));
    let spaced = after
        .strip_prefix(' ')
        .and_then(|next| paths.exact(trimmed(&text[..word.len() + 1 + word_length(next)])));
    spaced.or_else(|| named_file(paths, "", word))
}

/// The file that a word with no line names. A plain word must be a whole path to count.
pub fn named_file(paths: &mut Paths, before: &str, word: &str) -> Option<File> {
    match trimmed(word) {
        name if name.contains(['.', '/', '\\']) || looks_like_path(name) => {
            cited_file(paths, before, word)
        }
        name => paths.exact(name),
    }
}

/// The file that `word` names, with as much of the text before it as belongs to the path.
pub fn cited_file(paths: &mut Paths, before: &str, word: &str) -> Option<File> {
    let name = trimmed(word);
    if !name.contains(char::is_alphabetic) {
        return None;
    }
    let lead = tail(before, 120).rsplit(|c| c != ' ' && ends_word(c)).next().unwrap_or("");
    let starts = lead.trim_end().rmatch_indices(' ').map(|(at, _)| at + 1).chain([0]);
    let spaced: Vec<String> = starts
        .take(4)
        .filter(|_| lead.ends_with(' '))
        .map(|at| trimmed(&format!("{}{word}", &lead[at..])).to_owned())
        .collect();
    // `Location:a.rs`, `see(a.rs`, `_a.rs`.
    let inner = name
        .rsplit(|c: char| ":=([@".contains(c) || c >= '\u{2e80}')
        .next()
        .unwrap_or(name)
        .trim_matches('_');

    let mut whole = spaced.iter().rev().map(String::as_str).chain([name]);
    if let Some(file) = whole.find_map(|path| paths.exact(path)) {
        return Some(file);
    }
    let with_spaces = spaced.iter().take(2).filter(|_| looks_like_path(name)).map(String::as_str);
    let is_cut = inner.len() < name.len()
        && !name.rsplit_once(inner).is_some_and(|(cut, _)| cut.contains(['/', '\\']));
    let mut partial = [name].into_iter().chain(is_cut.then_some(inner)).chain(with_spaces);
    if let Some(file) = partial.find_map(|path| paths.known(path)) {
        return Some(file);
    }
    let is_one_span = before[..before.len() - lead.len()].ends_with('`')
        && lead.contains('/')
        && !lead.contains('.');
    let cited = match spaced.last() {
        Some(span) if is_one_span && !name.contains('/') => span,
        _ if is_cut && !name.contains("__") => inner,
        _ => name,
    };
    looks_like_path(cited).then(|| as_cited(cited))
}

pub fn ends_word(c: char) -> bool {
    c.is_whitespace()
        || !c.is_alphanumeric() && "`*\"<>|,;—–“”‘→，：（）【】".contains(c)
        || ('\u{2600}'..='\u{27bf}').contains(&c)
        || c >= '\u{1f000}'
}

pub fn word_length(text: &str) -> usize {
    text.find(ends_word).unwrap_or(text.len())
}

/// A word less the punctuation around it. Brackets stay where they are part of it, as in
/// `[id]/page.tsx`.
pub fn trimmed(word: &str) -> &str {
    let mut word = word
        .trim_end_matches(['.', ':', '!', '?', ')', ']', '\'', '’'])
        .trim_end_matches("'s")
        .trim_end_matches("’s");
    while let Some(inner) = word.strip_prefix(['(', '[', '\'', '{', '~']) {
        let closer = if word.starts_with('(') { ")/" } else { "]/" };
        let segment = head(inner, 60).split_inclusive('/').next().unwrap_or("");
        if word.starts_with(['(', '['])
            && segment.ends_with(closer)
            && !inner.starts_with(['(', '['])
        {
            break;
        }
        word = inner;
    }
    word
}
