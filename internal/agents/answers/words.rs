//! Words and phrases in a line of Markdown, whatever their case and decoration, and whether two
//! findings are worded alike.
//!
//! A list of words is one string with spaces between them, and a list of phrases is one with `|`
//! between them. Both are in lower case and have no apostrophes, so `dont` matches `Don't`.

use std::collections::BTreeSet;

use crate::base::text::is_citation;

fn is_apostrophe(c: char) -> bool {
    matches!(c, '\'' | '’')
}

/// `word` as a list would spell it.
fn as_listed(word: &str) -> String {
    word.replace(is_apostrophe, "").to_ascii_lowercase()
}

/// Whether `word` is in the space-separated `list`.
pub fn is_one_of(word: &str, list: &str) -> bool {
    let word = as_listed(word);
    !word.is_empty() && list.split(' ').any(|listed| listed == word)
}

/// The word that `text` starts with, which may be empty, and what follows it.
pub fn split_word(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_alphanumeric() && !is_apostrophe(c));
    let word = text[..end.unwrap_or(text.len())].trim_end_matches(is_apostrophe);
    text.split_at(word.len())
}

/// The word that follows spaces alone; empty if punctuation comes first.
pub fn next_word(text: &str) -> &str {
    split_word(text.trim_start()).0
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !is_apostrophe(c))
        .map(|word| word.trim_matches(is_apostrophe))
        .filter(|word| !word.is_empty())
}

pub fn has_words(text: &str) -> bool {
    text.contains(char::is_alphanumeric)
}

/// Whether any word of `text` is in the space-separated `list`.
pub fn mentions(text: &str, list: &str) -> bool {
    words(text).any(|word| is_one_of(word, list))
}

/// `text` from its first letter or digit.
pub fn from_first_word(text: &str) -> &str {
    text.trim_start_matches(|c: char| !c.is_alphanumeric())
}

/// What follows the first of the `|`-separated `phrases` that `text` starts with.
pub fn after_phrase<'a>(text: &'a str, phrases: &str) -> Option<&'a str> {
    let (first, rest) = split_word(text.trim_start());
    if first.is_empty() {
        return None;
    }
    let first = as_listed(first);
    for phrase in phrases.split('|') {
        if let Some(others) = phrase.strip_prefix(&first)
            && (others.is_empty() || others.starts_with(' '))
            && let Some(after) = after_words(rest, others)
        {
            return Some(after);
        }
    }
    None
}

/// What follows the `wanted` words, which may be joined by spaces, hyphens or emphasis.
fn after_words<'a>(mut text: &'a str, wanted: &str) -> Option<&'a str> {
    for wanted in wanted.split_whitespace() {
        let ahead = text.trim_start_matches(|c: char| c.is_whitespace() || "*_`-‐‑".contains(c));
        let (word, rest) = split_word(ahead);
        if as_listed(word) != wanted {
            return None;
        }
        text = rest;
    }
    Some(text)
}

pub fn starts_with_phrase(text: &str, phrases: &str) -> bool {
    after_phrase(text, phrases).is_some()
}

/// `text` without every leading phrase that is one of `phrases`.
pub fn skip_phrases<'a>(mut text: &'a str, phrases: &str) -> &'a str {
    while let Some(rest) = after_phrase(text, phrases) {
        text = rest;
    }
    text.trim_start()
}

/// At most `most` bytes from the start. Looking no further keeps a search from every position linear.
pub fn head(text: &str, most: usize) -> &str {
    &text[..text.floor_char_boundary(most)]
}

/// The part of `text` that comes before `rest`, which is its end.
pub fn up_to<'a>(text: &'a str, rest: &str) -> &'a str {
    &text[..text.len() - rest.len()]
}

pub fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

/// The number that `text` starts with, and what follows it.
pub fn split_number(text: &str) -> Option<(u32, &str)> {
    let digits = text.bytes().take(11).take_while(u8::is_ascii_digit).count();
    Some((text[..digits].parse().ok()?, &text[digits..]))
}

/// The reason that follows a verdict or a status, without the punctuation that joined them.
pub fn reason_after(rest: &str) -> &str {
    rest.trim_start_matches(|c| "*_`])\":.!".contains(c))
        .trim_start_matches(|c: char| c.is_whitespace() || ":;,.!|-‐‑–—→=".contains(c))
        .trim_end()
}

/// `text` without emphasis, HTML tags and symbols.
pub fn without_markup(text: &str) -> String {
    let mut pieces = text.split('<');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        plain += piece.split_once('>').map_or(piece, |(_tag, after)| after);
    }
    plain.retain(|c| c.is_alphanumeric() || (c.is_ascii() && !"*_`".contains(c)));
    plain.trim().to_owned()
}

/// Whether two texts seem to make the same complaint. That is a guess, so it never unblocks
/// anything. One text may have a few more words than the other. A word in place of another, as
/// `null check` for `bounds check`, is allowed only among many.
pub fn is_same_complaint(one: &str, other: &str) -> bool {
    let ours = stems(one);
    let theirs = stems(other);
    let shared = ours.intersection(&theirs).count();
    let all = ours.union(&theirs).count();
    let least_percent = if shared == ours.len().min(theirs.len()) { 65 } else { 80 };
    one == other || (shared > 0 && 100 * shared >= least_percent * all)
}

/// The words that carry a text's meaning, without their endings. A citation is none of them.
fn stems(text: &str) -> BTreeSet<String> {
    const STOP_WORDS: &str = "a an the is are was be been it its this that of to in on at by for \
        with when if and as can may will would here line";
    let mut stems = BTreeSet::new();
    for word in text.split_whitespace().filter(|word| !is_citation(word)) {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
        if word.is_empty() || STOP_WORDS.split(' ').any(|stop_word| stop_word == word) {
            continue;
        }
        let endings = ["ing", "ed", "es", "s", "e"];
        let stem = match endings.into_iter().find_map(|ending| word.strip_suffix(ending)) {
            Some(stem) if stem.len() > 2 => stem,
            _ => &word,
        };
        stems.insert(stem.to_owned());
    }
    stems
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phrase_is_whole_words_in_any_case() {
        let cases = [
            ("Won't fix: fine", Some(": fine")),
            ("  WON’T-**fix** it", Some("** it")),
            ("wont fixate", None),
            ("fixed", Some("")),
            ("fix", None),
            ("- fixed", None),
        ];
        for (text, rest) in cases {
            assert_eq!(after_phrase(text, "wont fix|fixed"), rest, "{text}");
        }
    }

    #[test]
    fn another_defect_in_like_words_is_another_complaint() {
        let cases = [
            (
                "a.py:3 An empty basket divides by zero.",
                "a.py:9 Dividing by zero when the basket is empty",
                true,
            ),
            ("The token is logged", "The auth token is logged", true),
            ("Missing null check on user input", "Missing length check on user input", false),
            ("Divides by zero", "Divides by zero and leaks the token", false),
            ("x1 is unchecked", "x2 is unchecked", false),
            ("a.py:3", "a.py:4", false),
        ];
        for (one, other, expected) in cases {
            assert_eq!(is_same_complaint(one, other), expected, "{one} and {other}");
        }
    }
}
